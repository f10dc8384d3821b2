"""What the benchmark scripts share. Each prints rows that run.py lays out and judges."""

import math
import os
import random
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).resolve().parents[1]
BUILD = Path(os.environ.get("BUILD_DIR", ROOT / "build")).resolve()
TOOL = BUILD / "jitscope"
DEPS = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "jitscope"


def row(name: str, ours: float, baseline: float, unit: str, relation: str,
        target: float | None) -> None:
    """With ">=" the target is for baseline / ours; with "<=" it is for ours / baseline.

    A row with no target is there for comparison.
    """
    print(name, ours, baseline, unit, relation, target, sep="\t", flush=True)


def overhead(name: str, pair: Callable[[], tuple[float, float]], seconds: float,
             target: float) -> None:
    """Takes pairs of milliseconds, ours and the baseline's, for so long. The median ratio counts.

    The two of a pair must take turns every few milliseconds, so that both meet the same changes in
    the machine's speed. How far the result can be trusted goes to standard error.
    """
    end = time.monotonic() + seconds
    pairs: list[tuple[float, float]] = []
    while len(pairs) < 6 or time.monotonic() < end:
        pairs.append(pair())
    ratios = sorted(ours / baseline for ours, baseline in pairs)
    baseline = statistics.median(baseline for _, baseline in pairs)
    row(name, baseline * statistics.median(ratios), baseline, "ms", "<=", target)
    outside = max(0, int(len(ratios) / 2 - 0.98 * math.sqrt(len(ratios)) - 0.5))
    print(f"{name}: {len(ratios)} pairs; with 95% confidence the ratio is between "
          f"{ratios[outside]:.3f} and {ratios[-1 - outside]:.3f}", file=sys.stderr)


def side_by_side(commands: list[list[str]], variables: dict[str, str]) -> list[float]:
    """Runs the commands at once on one CPU, and gives the CPU time of each in milliseconds."""
    cpu = random.choice(list(os.sched_getaffinity(0)))
    children = {
        index: subprocess.Popen(commands[index], env={**os.environ, **variables},
                                stdout=subprocess.DEVNULL,
                                preexec_fn=lambda: os.sched_setaffinity(0, {cpu}))
        for index in random.sample(range(len(commands)), len(commands))
    }
    times = []
    for _, child in sorted(children.items()):
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        times.append((usage.ru_utime + usage.ru_stime) * 1000)
    if failed := [child.args for child in children.values() if child.returncode != 0]:
        sys.exit(f"{failed[0]!r} failed")
    return times


def adapter_overhead(name: str, adapted: list[str], plain: list[str], seconds: float,
                     variables: dict[str, str] | None = None) -> None:
    """The CPU time of a whole process, start included, with an adapter that writes a jitdump."""
    def pair() -> tuple[float, float]:
        with TemporaryDirectory(dir=".") as folder:
            outputs = {"JITSCOPE": "jitdump", "JITSCOPE_DIR": folder}
            ours, baseline = side_by_side([adapted, plain], {**outputs, **(variables or {})})
            if len(list(Path(folder).glob("*/jit-*.dump"))) != 1:
                sys.exit(f"{name}: the run with the adapter must write a dump, and no other")
        return ours, baseline

    overhead(name, pair, seconds, 1.02)
