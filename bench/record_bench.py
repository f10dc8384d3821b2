"""What `jitscope record` costs.

Start and stop: the wall time of recording `true`, the median of several runs, against the limit of
50 ms and against `perf record true`. Runs are a second and more apart, because the kernel takes
longer over the first perf event after a pause, and that is the case that users meet.

Overhead: the wall time of a fixed amount of work in two processes that time themselves, of which
one is recorded at the default rate with no runtime's switches set. They take turns of some 20 ms.
common.py has the method.

Threads, through ptrace: the same for one busy thread among 1,000 that sleep, which must keep 80% of
its speed; and the median wall time of recording a program that starts 2,000 threads, against 200.
"""

import shutil
import statistics
import subprocess
import sys
import time

from common import BUILD, TOOL, overhead, row

RECORD = [str(TOOL), "record"]
WORKLOADS = str(BUILD / "tests/programs/workloads")
WORK = """
import sys, time
def work():
    start, total = time.perf_counter(), 0
    for i in range(200_000):
        total = (total * 31 + i) % 1009
    return time.perf_counter() - start
for _ in sys.stdin:
    print(work() * 1000, flush=True)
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


def launch(command: list[str]) -> "subprocess.Popen[bytes]":
    pipe = subprocess.PIPE
    return subprocess.Popen(command, bufsize=0, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)


def turn_ms(worker: "subprocess.Popen[bytes]") -> float:
    assert worker.stdin and worker.stdout
    worker.stdin.write(b"\n")
    return float(worker.stdout.readline())


def recorded_and_alone(sampler: str) -> tuple[float, float]:
    """New processes for each pair, since the layout of its memory makes a process fast or slow."""
    work = [sys.executable, "-c", WORK]
    with launch([*RECORD, "--no-env", "--sampler", sampler, *work]) as ours, launch(work) as alone:
        turns = [(turn_ms(ours), turn_ms(alone)) for _ in range(11)][1:]
    return sum(turn[0] for turn in turns), sum(turn[1] for turn in turns)


def among_idle_threads(count: int, *options: str) -> tuple[float, float]:
    work = [WORKLOADS, "turns", str(count)]
    with launch([*RECORD, *options, *work]) as ours, launch(work) as alone:
        assert ours.stdout and alone.stdout and ours.stdout.readline() and alone.stdout.readline()
        turns = [(turn_ms(ours), turn_ms(alone)) for _ in range(11)][1:]
    return sum(turn[0] for turn in turns), sum(turn[1] for turn in turns)


def launch_threads_ms(count: int) -> float:
    times = []
    for _ in range(5):
        start = time.perf_counter()
        output_of([*RECORD, "--sampler", "ptrace", WORKLOADS, "start", str(count)])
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

    overhead("record: a C loop at 999 Hz, against none", lambda: among_idle_threads(0), 15, 1.03)
    overhead("record: a Python loop at 999 Hz, against none", lambda: recorded_and_alone("perf"),
             40, 1.03)
    overhead("record: the same through ptrace", lambda: recorded_and_alone("ptrace"), 15, 1.17)
    overhead("record: one busy thread among 1,000, through ptrace",
             lambda: among_idle_threads(1000, "--sampler", "ptrace"), 5, 1.25)
    overhead("record: one busy thread among 1,000, with --wall",
             lambda: among_idle_threads(1000, "--wall"), 5, 1.10)
    row("record: ten times the threads, through ptrace", launch_threads_ms(2000),
        launch_threads_ms(200), "ms", "<=", 15)


if __name__ == "__main__":
    main()
