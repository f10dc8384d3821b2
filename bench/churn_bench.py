"""The recorder's memory over ten minutes in which node, a JVM and CPython make and drop code, and a
shell starts brief children. It is flat if the end has at most a tenth more than the third minute."""

import os
import shlex
import subprocess
import sys
import time
from pathlib import Path

from common import ROOT, TOOL, row

SECONDS = int(os.environ.get("SECONDS_OF_CHURN", 600))
PROGRAMS = ROOT / "bench/churn"


def megabytes(pid: int, field: str) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.split(f"{field}:")[1].split()[0]) / 1024


def main() -> None:
    subprocess.run(["javac", "-d", ".", PROGRAMS / "Churn.java"], check=True)
    script = (f"node {shlex.quote(str(PROGRAMS / 'churn.js'))} & java -cp . Churn & "
              f"{shlex.join([sys.executable, str(PROGRAMS / 'churn.py')])} & "
              "while sleep 0.1; do :; done")
    command = [str(TOOL), "record", "-d", str(SECONDS + 1), "--", "sh", "-c", script]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as recorder:
        time.sleep(0.3 * SECONDS)
        early = megabytes(recorder.pid, "VmRSS")
        time.sleep(0.7 * SECONDS)
        late, peak = megabytes(recorder.pid, "VmRSS"), megabytes(recorder.pid, "VmHWM")
    row("record: peak memory under code churn, against the limit", peak, 150, "MB", "<=", 1)
    row("record: memory after ten minutes of it, against three", late, early, "MB", "<=", 1.1)


if __name__ == "__main__":
    main()
