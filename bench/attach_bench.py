"""What reading a process from outside costs, for the reader and for the host.

Listing: the wall time of `list --format tsv` on a process with 100,000 functions, against the same
on its dump, which is in the page cache. The runs alternate, and the fastest of each kind counts.

A watched host: attach_workload.c times a fixed amount of work. Its watchers are stopped and
continued, so that watched and unwatched rounds alternate, and the median ratio of neighbouring
rounds counts. The rounds are short enough for a stopped watcher to miss changes, so it gets time to
rescan before its round.
"""

import signal
import statistics
import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from common import BUILD, TOOL, row

FUNCTIONS = 100_000


def listing_ms(*source: str) -> float:
    start = time.perf_counter()
    command = [str(TOOL), "list", *source, "--format", "tsv"]
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    return (time.perf_counter() - start) * 1000


def time_listing(pid: str, dump: Path) -> None:
    rows = subprocess.check_output([str(TOOL), "list", "-p", pid, "--format", "tsv"]).count(b"\n")
    assert rows == FUNCTIONS + 1
    rounds = [(listing_ms("-p", pid), listing_ms(str(dump))) for _ in range(15)]
    outside, dumped = (min(times) for times in zip(*rounds))
    row("attach: list 100,000 functions, against a dump", outside, dumped, "ms", "<=", 2)


def work_ms(host: "subprocess.Popen[str]") -> float:
    assert host.stdin and host.stdout
    print(file=host.stdin, flush=True)
    return float(host.stdout.readline())


def time_watching(host: "subprocess.Popen[str]", name: str, words: list[str]) -> None:
    command = [str(TOOL), *words, "-p", str(host.pid)]
    pairs = []
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as tool:
        time.sleep(0.5)
        for _ in range(25):
            watched = work_ms(host)
            tool.send_signal(signal.SIGSTOP)
            pairs.append((watched, work_ms(host)))
            tool.send_signal(signal.SIGCONT)
            time.sleep(0.3)
        assert tool.poll() is None
        tool.terminate()
    alone = statistics.median(unwatched for _, unwatched in pairs)
    ratio = statistics.median(watched / unwatched for watched, unwatched in pairs)
    row(f"attach: a host {name}, against none", alone * ratio, alone, "ms", "<=", 1.02)


def main() -> None:
    workload, pipe = BUILD / "bench/attach_workload", subprocess.PIPE
    with TemporaryDirectory() as folder:
        with subprocess.Popen([workload], cwd=folder, stdin=pipe, stdout=pipe, text=True) as host:
            assert host.stdout and host.stdout.readline() == "ready\n"
            time_listing(str(host.pid), Path(folder, f"jit-{host.pid}.dump"))
            time_watching(host, "whose counters are read at 100 Hz", ["counters", "-i", "10ms"])
            follow = ["export", "--follow", "-o", f"{folder}/perf.map"]
            time_watching(host, "whose code is followed", follow)


if __name__ == "__main__":
    main()
