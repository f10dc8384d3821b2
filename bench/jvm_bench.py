"""What the JVM's agent costs a program.

The workload sorts, groups, formats and matches text with the standard library, so the JVM compiles
over a thousand methods. The measure is the wall time of the whole process, with its start and its
warm-up, where all of the agent's work falls. The agent writes a jitdump with lines, as it does
under `record`. Runs with and without it alternate for half a minute, and the fastest of each kind
counts.
"""

import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from common import BUILD, row

AGENT = BUILD / "adapters/libjitscope_jvmti.so"
SECONDS = 30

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


def run_ms(folder: str, *options: str) -> float:
    command = ["java", "-XX:-UsePerfData", *options, "-cp", folder, "Work"]
    environment = {**os.environ, "JITSCOPE_DIR": folder}
    start = time.perf_counter()
    subprocess.run(command, env=environment, stdout=subprocess.DEVNULL, check=True)
    return (time.perf_counter() - start) * 1000


def main() -> None:
    if not AGENT.exists():
        sys.exit(f"{AGENT} is missing: install a JDK, and build again")
    with TemporaryDirectory() as folder:
        end = time.monotonic() + SECONDS
        source = Path(folder, "Work.java")
        source.write_text(SOURCE)
        subprocess.run(["javac", str(source)], check=True)
        pairs: list[tuple[float, float]] = []
        while not pairs or time.monotonic() + sum(pairs[-1]) / 1000 < end:
            pairs.append((run_ms(folder, f"-agentpath:{AGENT}=jitdump"), run_ms(folder)))
        assert len(list(Path(folder).glob("*/jit-*.dump"))) == len(pairs)
    ours, baseline = (min(times) for times in zip(*pairs))
    row("JVM: a whole run with the agent, against none", ours, baseline, "ms", "<=", 1.02)


if __name__ == "__main__":
    main()
