"""Debuggers and the process's unwinder, against registering one object for each function.

debug_host.cc reports functions with four lines and frame notes, one call each, at rising addresses.
The baseline registers the same tables one by one. All times are CPU times. A baseline is cut off
once it has taken 1.25 times what the target asks of it, and 10 s at least; its row then says so,
and understates the ratio. GDB reads no scripts and no separate debug files.

Attach     `gdb -p` until it has printed a backtrace and detached, with 10,000 functions.
Run        The host under GDB until a pending breakpoint on the last of 10,000 functions is hit.
Exceptions With 100,000 functions: the first through generated code; and, as the best of 21 rounds
           of 20, the slower of later ones through generated and through native code. Their
           baseline is the same process before it had generated code. The first needs libgcc 12
           or older to mean anything, since later versions are quick either way.
Growth     Time and peak memory for each function, with 100,000 against 10,000: the worst ratio of
           both outputs at falling addresses, at scattered ones, and with half removed at random.
           Quadratic work would give 10. The target leaves room for outgrowing the CPU's caches.
"""

import math
import resource
import signal
import subprocess
from collections.abc import Callable
from typing import NamedTuple

from common import BUILD, ROOT, row

GDB = ["gdb", "-nx", "-batch", "-iex", "set auto-load off", "-iex", "set debug-file-directory"]
FUNCTIONS = 10_000
LAST = f"jit_{FUNCTIONS - 1}"


class Timing(NamedTuple):
    seconds: float
    is_cut_off: bool


def children_time() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def time_gdb(words: list[str], limit: int) -> Timing:
    def set_limits() -> None:
        resource.setrlimit(resource.RLIMIT_CPU, (limit, limit + 10))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

    before = children_time()
    done = subprocess.run([*GDB, *words], capture_output=True, preexec_fn=set_limits, check=False)
    timing = Timing(children_time() - before, done.returncode == -signal.SIGXCPU)
    assert timing.is_cut_off or f"{LAST} ()".encode() in done.stdout, done
    return timing


def attach(who: str, limit: int) -> Timing:
    command = ["./host", who, "gdb", str(FUNCTIONS), "wait"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as host:
        assert host.stdout and host.stdout.readline() == b"ready\n"
        timing = time_gdb(["-p", str(host.pid), "-ex", "bt"], limit)
        host.kill()
    return timing


def run(who: str, limit: int) -> Timing:
    commands = ["-ex", "set breakpoint pending on", "-ex", f"break {LAST}", "-ex", "run"]
    return time_gdb([*commands, "--args", "./host", who, "gdb", str(FUNCTIONS), "run"], limit)


def host_figures(*words: object) -> list[float]:
    output = subprocess.check_output(["./host", *map(str, words)])
    return [float(word) for word in output.split()]


def first_exception(who: str, limit: int) -> Timing:
    try:
        return Timing(host_figures(who, "unwind", 100_000, "throw", limit)[0] / 1e6, False)
    except subprocess.CalledProcessError as error:
        if error.returncode != -signal.SIGPROF:
            raise
        return Timing(limit, True)


def compare(name: str, measure: Callable[[str, int], Timing], rounds: int, target: int) -> None:
    ours = min(measure("ours", 120) for _ in range(rounds))
    assert not ours.is_cut_off, f"{name}: ours did not finish"
    baseline = measure("each", max(10, math.ceil(ours.seconds * target * 1.25)))
    note = " (baseline cut off)" if baseline.is_cut_off else ""
    row(name + note, ours.seconds, baseline.seconds, "s", ">=", target)


def later_exceptions() -> None:
    runs = [host_figures("ours", "unwind", 100_000, "throw") for _ in range(3)]
    later, without_jit = (min(times[i] for times in runs) for i in (1, 2))
    row("Later exceptions, against no generated code", later, without_jit, "µs", "<=", 10)


def cost_of_each(output: str, pattern: str, count: int) -> list[float]:
    runs = [host_figures("ours", output, count, pattern) for _ in range(2)]
    return [min(figures) / count for figures in zip(*runs)]


def growth() -> None:
    costs = [
        (cost_of_each(output, pattern, 100_000), cost_of_each(output, pattern, 10_000))
        for output in ("gdb", "unwind")
        for pattern in ("falling", "scattered", "churn")
    ]
    for i, (what, unit) in enumerate([("time", "µs"), ("memory", "B")]):
        _, large, small = max((large[i] / small[i], large[i], small[i]) for large, small in costs)
        name = f"`gdb` and `unwind`: {what} a function at ten times the size, worst order"
        row(name, large, small, unit, "<=", 3)


def main() -> None:
    sources = [str(ROOT / "bench/debug_host.cc"), str(BUILD / "libjitscope.a")]
    includes = [f"-I{ROOT / folder}" for folder in ("include", "lib")]
    flags = ["-O2", "-pthread", "-Wl,--strip-debug", *includes]
    subprocess.run(["g++", *flags, *sources, "-o", "host"], check=True)

    compare("First exception, 100,000 functions", first_exception, 3, 100)
    later_exceptions()
    growth()
    compare("Attaching GDB, 10,000 functions", attach, 3, 50)
    compare("Running under GDB, 10,000 functions", run, 1, 8)


if __name__ == "__main__":
    main()
