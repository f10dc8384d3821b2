"""Debuggers and the process's unwinder, against registering one object for each function.

debug_host.cc reports functions with four lines and frame notes, one call each, at rising addresses.
The baseline registers the same tables unfolded. All times are wall times.

Attach     `gdb -p` until it has printed a backtrace and detached, with 10,000 functions.
Run        The host under GDB until a backtrace through the last of 10,000 functions.
           GDB reads no scripts and no separate debug files. A baseline is cut off at 1.25 times
           what the target asks of it, so a row that says so understates the ratio.
Exceptions With 100,000 functions: the first through generated code; and, as the best of 21 rounds
           of 20, the slower of later ones through generated and through native code. Their
           baseline is the same process before it had generated code. The first needs libgcc 12
           or older to mean anything, since later versions are quick either way.
"""

import subprocess
import time
from collections.abc import Callable

from common import BUILD, ROOT, row

GDB = ["gdb", "-nx", "-batch", "-iex", "set auto-load off", "-iex", "set debug-file-directory"]
FUNCTIONS = 10_000
CUT_OFF = 1.25


def time_gdb(words: list[str], limit: float) -> float:
    """Seconds until GDB has named the last function, or the limit."""
    start = time.monotonic()
    try:
        done = subprocess.run([*GDB, *words], capture_output=True, timeout=limit, check=True)
    except subprocess.TimeoutExpired:
        return limit
    assert f"jit_{FUNCTIONS - 1} ()".encode() in done.stdout, done
    return time.monotonic() - start


def attach(who: str, limit: float) -> float:
    command = ["./host", who, "gdb", str(FUNCTIONS), "wait"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as host:
        assert host.stdout and host.stdout.readline() == b"ready\n"
        seconds = time_gdb(["-p", str(host.pid), "-ex", "bt"], limit)
        host.kill()
    return seconds


def run(who: str, limit: float) -> float:
    commands = ["-ex", "break *leaf", "-ex", "run", "-ex", "bt"]
    return time_gdb([*commands, "--args", "./host", who, "gdb", str(FUNCTIONS), "run"], limit)


def compare(name: str, measure: Callable[[str, float], float], rounds: int, target: int) -> None:
    ours = min(measure("ours", 600) for _ in range(rounds))
    limit = ours * target * CUT_OFF
    baseline = measure("each", limit)
    note = " (baseline cut off)" if baseline == limit else ""
    row(f"{name}, 10,000 functions{note}", ours, baseline, "s", ">=", target)


def throw(who: str) -> list[float]:
    output = subprocess.check_output(["./host", who, "unwind", "100000", "throw"])
    return [float(word) for word in output.split()]


def main() -> None:
    sources = [str(ROOT / "bench/debug_host.cc"), str(BUILD / "libjitscope.a")]
    includes = [f"-I{ROOT / folder}" for folder in ("include", "lib")]
    flags = ["-O2", "-pthread", "-Wl,--strip-debug", *includes]
    subprocess.run(["g++", *flags, *sources, "-o", "host"], check=True)

    runs = [throw("ours") for _ in range(3)]
    first, later, without_jit = (min(times[i] for times in runs) for i in range(3))
    unfolded = throw("each")[0]
    row("First exception, 100,000 functions", first / 1000, unfolded / 1000, "ms", ">=", 100)
    row("Later exceptions, against no generated code", later, without_jit, "µs", "<=", 10)
    compare("Attaching GDB", attach, 3, 50)
    compare("Running under GDB", run, 1, 8)


if __name__ == "__main__":
    main()
