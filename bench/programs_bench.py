"""What `jitscope record` costs real programs, beside each runtime's own profiler.

In a round, the program runs four times at once, so that all meet the same changes in the machine's
speed: alone, recorded at 999 Hz, recorded at 99 Hz, and under the other profiler at about 1000 Hz.
Times are CPU time, user and system, and the median ratio of the rounds counts.
"""

import os
import statistics
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from common import DEPS, TOOL, row
from real_programs_java import javac_command, jfr_command
from real_programs_python import py_spy_command, python_command

ROUNDS = int(os.environ.get("ROUNDS", 5))


class Program(NamedTuple):
    name: str
    command: list[str]
    other_name: str
    other: list[str]  # the same work under the other profiler
    own_target: float
    total_target: float


def typescript() -> Program:
    """The compiler checks its own declarations, and those of the DOM."""
    package = DEPS / "typescript/node_modules/typescript/lib"
    work = [str(package / "tsc.js"), "--noEmit", "--lib", "esnext,dom",
            str(package / "typescript.d.ts")]
    return Program("tsc", ["node", *work], "--cpu-prof", ["node", "--cpu-prof", *work], 1.04, 1.08)


def javac() -> Program:
    command = javac_command(Path.cwd()) or sys.exit("javac is missing")
    return Program("javac", command, "JFR", jfr_command(command, 999), 1.04, 1.08)


def python() -> Program:
    command = python_command() or sys.exit("Python 3.14 is missing")
    spy = py_spy_command(command, 999) or sys.exit("py-spy is missing")
    return Program("Python", command, "py-spy", spy, 1.09, 1.15)


def run_at_once(commands: list[list[str]]) -> list[float]:
    null = subprocess.DEVNULL
    children = [subprocess.Popen(command, stdout=null, stderr=null) for command in commands]
    times = []
    for child in children:
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        times.append((usage.ru_utime + usage.ru_stime) * 1000)
    # py-spy often fails to reap its program, after it has written its profile.
    if failed := [child.args for child in children[:3] if child.returncode != 0]:
        sys.exit(f"{failed[0]!r} failed")
    return times


def median_ratio(rounds: list[dict[str, float]], key: str) -> float:
    return statistics.median(one[key] / one["alone"] for one in rounds)


def one_round(program: Program) -> dict[str, float]:
    timed = ["/usr/bin/time", "-f", "%U %S", "-o", "own.txt"]
    times = run_at_once([
        program.command,
        [str(TOOL), "record", "-o", "fast.out", "--", *timed, *program.command],
        [str(TOOL), "record", "-o", "slow.out", "-F", "99", "--", *program.command],
        program.other,
    ])
    own = sum(map(float, Path("own.txt").read_text().split())) * 1000
    size = sum(path.stat().st_size for path in Path("fast.out").rglob("*") if path.is_file())
    notes = subprocess.run([TOOL, "report", "fast.out"], capture_output=True, text=True, check=True)
    if "were lost" in notes.stderr:
        sys.exit(f"{program.name}: samples were lost")
    return {**dict(zip(["alone", "fast", "slow", "other"], times)), "own": own,
            "rate": size / own / 1000}


def whole_share() -> float:
    folded = subprocess.run([TOOL, "export", "fast.out", "--format", "folded", "-o", "-"],
                            capture_output=True, text=True, check=True).stdout
    counts = [(line, int(line.rpartition(" ")[2])) for line in folded.splitlines()]
    cut = sum(count for line, count in counts if line.startswith("[stack cut]"))
    return 100 - 100 * cut / sum(count for _, count in counts)


def measure(program: Program) -> None:
    rounds = [one_round(program) for _ in range(ROUNDS)]
    alone = statistics.median(one["alone"] for one in rounds)
    for key, what, target in [
        ("own", "its CPU time at 999 Hz", program.own_target),
        ("fast", "with the recorder's", program.total_target),
        ("slow", "in all at 99 Hz", 1.02),
        ("other", f"in all under {program.other_name}", None),
    ]:
        row(f"{program.name}: {what}", alone * median_ratio(rounds, key), alone, "ms", "<=", target)
    rate = statistics.median(one["rate"] for one in rounds)
    row(f"{program.name}: recording for a second of CPU, against the limit", rate, 1, "MB", "<=", 1)
    row(f"{program.name}: cut stacks, against the limit", 100 - whole_share(), 5, "%", "<=", 1)


def main() -> None:
    for program in (typescript, javac, python):
        if os.environ.get("PROGRAM", program.__name__) == program.__name__:
            measure(program())


if __name__ == "__main__":
    main()
