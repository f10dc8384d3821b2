"""Ten minutes in which node, a JVM, CPython and a host of the library make and drop code, and a
shell starts brief children. Two recorders each run their own copy: one makes a single recording,
and the other keeps six periods of ten seconds. A figure is flat if its median over the last two
minutes is at most a tenth above that over the third and fourth."""

import os
import shlex
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from common import BUILD, ROOT, TOOL, row

SECONDS = int(os.environ.get("SECONDS_OF_CHURN", 600))
PROGRAMS = ROOT / "bench/churn"


def megabytes(pid: int, field: str) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.split(f"{field}:")[1].split()[0]) / 1024


def disk_megabytes(folder: str) -> float:
    blocks = 0
    for place, _, names in os.walk(folder):
        for name in names:
            with suppress(FileNotFoundError):
                blocks += os.lstat(f"{place}/{name}").st_blocks
    return blocks / 2048


def start(name: str, *options: str) -> subprocess.Popen[bytes]:
    """All that it writes, the host's own dump included, goes below a folder of that name."""
    Path(name, "tmp").mkdir(parents=True)
    host = shlex.quote(str(BUILD / "bench/churn_host"))
    script = (f"node {shlex.quote(str(PROGRAMS / 'churn.js'))} & java -cp . Churn & "
              f"{shlex.join([sys.executable, str(PROGRAMS / 'churn.py')])} & {host} 0 20 50 & "
              f"while sleep 0.2; do {host} 1; done")
    command = [str(TOOL), "record", "-o", f"{name}/out", "-d", str(SECONDS + 2), *options]
    variables = {**os.environ, "TMPDIR": f"{Path.cwd()}/{name}/tmp"}
    with open(f"{name}.log", "w") as log:
        return subprocess.Popen([*command, "--", "sh", "-c", script], stdout=subprocess.DEVNULL,
                                stderr=log, env=variables)


def main() -> None:
    subprocess.run(["javac", "-d", ".", PROGRAMS / "Churn.java"], check=True)
    early: dict[str, list[float]] = defaultdict(list)
    late: dict[str, list[float]] = defaultdict(list)
    began = time.monotonic()
    with start("single") as single, start("periods", "--every", "10", "--keep", "6") as periods:
        while (done := (time.monotonic() - began) / SECONDS) < 1:
            figures = early if 0.2 < done < 0.4 else late if done > 0.8 else defaultdict(list)
            figures["single"].append(megabytes(single.pid, "VmRSS"))
            figures["memory"].append(megabytes(periods.pid, "VmRSS"))
            figures["descriptors"].append(len(os.listdir(f"/proc/{periods.pid}/fd")))
            figures["disk"].append(disk_megabytes("periods"))
            peaks = megabytes(single.pid, "VmHWM"), megabytes(periods.pid, "VmHWM")
            time.sleep(0.7)
    if single.returncode or periods.returncode:
        sys.exit(Path("single.log").read_text() + Path("periods.log").read_text())

    def flat(name: str, key: str, unit: str) -> None:
        row(name, statistics.median(late[key]), statistics.median(early[key]), unit, "<=", 1.1)

    row("record: peak memory under code churn, against the limit", peaks[0], 150, "MB", "<=", 1)
    flat("record: memory after ten minutes of it, against three", "single", "MB")
    row("record --every: peak memory under churn, against the limit", peaks[1], 150, "MB", "<=", 1)
    flat("record --every: memory after ten minutes, against three", "memory", "MB")
    flat("record --every: descriptors after ten minutes, against three", "descriptors", "open")
    flat("record --every --keep: disk after ten minutes, against three", "disk", "MB")


if __name__ == "__main__":
    main()
