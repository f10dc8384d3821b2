"""What the JVM's agent costs a program.

The workload sorts, groups, formats and matches text with the standard library, so the JVM compiles
over a thousand methods. All of the agent's work falls in that warm-up. It writes a jitdump with
lines, as it does under `record`. With -Xbatch every run compiles much the same methods, which
otherwise moves a run's time by 5% or more. common.py has the method.
"""

import subprocess
import sys
from pathlib import Path

from common import BUILD, adapter_overhead

AGENT = BUILD / "adapters/libjitscope_jvmti.so"
SECONDS = 100

SOURCE = """
import java.util.*;
import java.util.regex.*;
import java.util.stream.*;

public class Work {
    static final Pattern PAIR = Pattern.compile("([a-f]+)(\\\\d+)");

    static long round(Random random) {
        List<String> words = new ArrayList<>();
        for (int i = 0; i < 5000; i++)
            words.add(String.format("%x-%d", random.nextInt(), i));
        Collections.sort(words);
        Map<String, Long> counts = words.stream().map(PAIR::matcher).filter(Matcher::find)
            .collect(Collectors.groupingBy(m -> m.group(1), TreeMap::new, Collectors.counting()));
        return counts.toString().hashCode();
    }

    public static void main(String[] words) {
        Random random = new Random(1);
        long sum = 0;
        for (int i = 0; i < 200; i++)
            sum += round(random);
        System.out.println(sum);
    }
}
"""


def main() -> None:
    if not AGENT.exists():
        sys.exit(f"{AGENT} is missing: install a JDK, and build again")
    Path("Work.java").write_text(SOURCE)
    subprocess.run(["javac", "Work.java"], check=True)
    java = ["java", "-Xbatch", "-XX:-UsePerfData", "-cp", "."]
    adapter_overhead("JVM: a whole run with the agent, against none",
                     [*java, f"-agentpath:{AGENT}", "Work"], [*java, "Work"], SECONDS)


if __name__ == "__main__":
    main()
