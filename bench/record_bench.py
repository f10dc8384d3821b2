"""What `jitscope record` costs.

Start and stop: the wall time of recording `true`, the median of several runs, against the limit of
50 ms and against `perf record true`. Runs are a second and more apart, because the kernel takes
longer over the first perf event after a pause, and that is the case that users meet.

Overhead: a fixed amount of work in a process that times itself, alone and recorded at the default
rate with no runtime's switches set. The runs alternate, and the fastest of each kind counts.
"""

import shutil
import statistics
import subprocess
import sys
import time

from common import TOOL, row

RECORD = [str(TOOL), "record"]
WORK = """
import time
def work():
    start, total = time.perf_counter(), 0
    for i in range(4_000_000):
        total = (total * 31 + i) % 1009
    return time.perf_counter() - start
print(work() * 1000)
"""


def output_of(command: list[str]) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def start_and_stop(command: list[str], runs: int) -> float:
    times = []
    for _ in range(runs):
        time.sleep(1.2)
        start = time.perf_counter()
        output_of([*command, "true"])
        times.append((time.perf_counter() - start) * 1000)
    return statistics.median(times)


def main() -> None:
    ours = start_and_stop([*RECORD, "--sampler", "perf"], 5)
    row("record: start and stop, against the limit", ours, 50, "ms", "<=", 1)
    traced = start_and_stop([*RECORD, "--sampler", "ptrace"], 3)
    row("record: start and stop through ptrace", traced, 50, "ms", "<=", 1)
    if shutil.which("perf"):
        stock = start_and_stop(["perf", "record", "--no-buildid-cache", "-o", "stock.data"], 3)
        row("record: start and stop, against perf record", ours, stock, "ms", ">=", 10)

    work = [sys.executable, "-c", WORK]
    quiet = [*RECORD, "--no-env", "--call-graph", "fp", "--sampler"]
    commands = [work, [*quiet, "perf", *work], [*quiet, "ptrace", *work]]
    rounds = [[float(output_of(command)) for command in commands] for _ in range(20)]
    alone, sampled, interrupted = (min(times[i] for times in rounds) for i in range(len(commands)))
    row("record: a workload at 999 Hz, against none", sampled, alone, "ms", "<=", 1.03)
    row("record: a workload through ptrace", interrupted, alone, "ms", "<=", 1.17)


if __name__ == "__main__":
    main()
