"""Times `jitscope report` against perf and samply.

The inputs are generated, with fixed seeds, by the builders of the end-to-end tests:

    functions   100,000 functions of 256 bytes with 48-byte names, and 10,000 samples spread
                evenly over them, each with a short stack
    samples     250,000 samples from 4 CPUs over 2,000 functions. Their stacks are 2,000 different
                walks, 2 to 9 calls deep, through a random call graph; a few are much hotter than
                the rest. Deeper stacks would slow perf and samply more than they slow us
    overlaps    1,000,000 loads with no bytes, each at a random place and up to half as long as all
                the code, with a sample after every tenth. It has no baseline

Times are the wall time of whole processes with a warm page cache: the least of several interleaved
runs, but one run for perf. perf is `perf inject --jit` and then `perf report --stdio`, with their
defaults and a scratch home folder for the build-id cache. samply is `samply import --save-only`,
which leaves the symbols for later. Memory is the peak resident size. Growth compares each input
with one a tenth of its size.
"""

import importlib
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, Callable

from common import DEPS, ROOT, TOOL, row
from programs_bench import typescript

sys.path.append(str(ROOT / "tests/e2e"))
perfdata = importlib.import_module("perfdata")
jitfiles = importlib.import_module("jitfiles")

PID = 4242
BASE = 0x7E0000000000
SIZE = 256
SECOND = 10**9
RUNS = 7


def start_recording(folder: Path, functions: int) -> Any:
    """Writes the dump, and gives a perf.data that is ready for samples from 2 s on."""
    dump = jitfiles.Dump(pid=PID)
    for number in range(functions):
        place = f"/srv/app/m{number % 997:03}/util.js:{number % 90 + 10}:10"
        name = f"JS:*function_{number:07} {place}"
        dump.load(BASE + number * SIZE, SIZE, name, time=SECOND + number)
    data = perfdata.PerfData()
    data.exec(PID, 1000, "vm")
    data.marker(PID, 2000, dump.write(folder))
    data.mmap(PID, 3000, BASE, functions * SIZE)
    return data


def many_functions(folder: Path, tenths: int) -> None:
    chance = random.Random(1)
    functions = 10_000 * tenths
    data = start_recording(folder, functions)
    for number in range(1000 * tenths):
        stack = [BASE + chance.randrange(functions * SIZE), BASE + SIZE + 40, BASE + 40]
        data.sample(PID, 2 * SECOND + number * 10**6, stack)
    data.write(folder / "perf.data")


def many_samples(folder: Path, tenths: int) -> None:
    chance = random.Random(2)
    functions, cpus, batch = 2000, 4, 250
    callees = [chance.sample(range(functions), 4) for _ in range(functions)]
    walks = []
    for _ in range(200 * tenths):
        function, returns = 0, []
        for _ in range(chance.randint(2, 9)):
            site = chance.choices(range(4), (27, 3, 1, 1))[0]
            returns.append(BASE + function * SIZE + 32 * (site + 1))
            function = callees[function][site]
        walks.append((BASE + function * SIZE, returns[::-1]))
    heat = [1 / (rank + 1) for rank in range(len(walks))]

    data = start_recording(folder, functions)
    for number, (start, returns) in enumerate(chance.choices(walks, heat, k=25_000 * tenths)):
        # Each round holds one batch from each CPU in turn, as perf writes them.
        turn, within = divmod(number, cpus * batch)
        cpu, tick = divmod(within, batch)
        when = 2 * SECOND + (turn * batch + tick) * 10**6 + cpu
        data.sample(PID, when, [start + 16 * chance.randrange(8), *returns], tid=PID + cpu)
        if within == cpus * batch - 1:
            data.round()
    data.write(folder / "perf.data")


def many_overlaps(folder: Path, tenths: int) -> None:
    chance = random.Random(3)
    loads, space = 100_000 * tenths, 1 << 30
    dump, data = jitfiles.Dump(pid=PID), perfdata.PerfData()
    for number in range(loads):
        start, length = BASE + chance.randrange(space), chance.randrange(1, space // 2)
        fields = dump.pack("II4Q", PID, PID, start, start, length, number)
        dump.record(jitfiles.LOAD, fields + b"trace_%07d\0" % number, time=SECOND + number * 1000)
    data.exec(PID, 1000, "vm")
    data.marker(PID, 2000, dump.write(folder))
    data.mmap(PID, 3000, BASE, 2 * space)
    for number in range(0, loads, 10):
        data.sample(PID, SECOND + number * 1000, BASE + chance.randrange(space))
    data.write(folder / "perf.data")


def long_map(folder: Path) -> None:
    with open(folder / f"perf-{PID}.map", "w") as out:
        for first in range(0, 5_000_000, 1000):
            out.writelines(f"{BASE + i * SIZE:x} 100 trace_{first + i}\n" for i in range(1000))
    data = perfdata.PerfData()
    data.mmap(PID, 1000, BASE, 1000 * SIZE)
    for number in range(1000):
        data.sample(PID, SECOND + number, BASE + number * SIZE)
    data.write(folder / "perf.data")


def measure(folder: Path, *command: object) -> float:
    """In milliseconds."""
    started = time.perf_counter()
    subprocess.run(
        [str(word) for word in command],
        cwd=folder,
        env={**os.environ, "HOME": str(folder)},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        check=True,
    )
    return (time.perf_counter() - started) * 1000


def peak_memory(folder: Path, *command: object) -> float:
    """In MiB. A child of ours would start with our own peak, so GNU time starts the command."""
    measure(folder, "/usr/bin/time", "-f", "%M", "-o", "peak", *command)
    return int((folder / "peak").read_text()) / 1024


def make_both(scratch: Path, make: Callable[[Path, int], None]) -> tuple[Path, Path]:
    full, tenth = scratch / "full", scratch / "tenth"
    for folder, tenths in ((full, 10), (tenth, 1)):
        folder.mkdir()
        make(folder, tenths)
    return full, tenth


def grow(scratch: Path, name: str, make: Callable[[Path, int], None]) -> None:
    folders = make_both(scratch, make)
    runs = [[measure(folder, TOOL, "report", ".") for folder in folders] for _ in range(RUNS)]
    full, tenth = min(run[0] for run in runs), min(run[1] for run in runs)
    row(f"report, {name}: ten times the input", full, tenth, "ms", "<=", 12)


def compare(scratch: Path, name: str, make: Callable[[Path, int], None], perf_target: int) -> None:
    full, tenth = make_both(scratch, make)
    samply = shutil.which("samply", path=f"{DEPS}/samply/bin:{os.environ['PATH']}")
    report = (TOOL, "report", ".")
    imports = (samply, "import", "--save-only", "-o", "samply.json", "perf.data")
    ours, small, theirs = [], [], []
    for _ in range(RUNS):
        ours.append(measure(full, *report))
        small.append(measure(tenth, *report))
        if samply:
            theirs.append(measure(full, *imports))

    row(f"report, {name}: ten times the input", min(ours), min(small), "ms", "<=", 12)
    if samply:
        row(f"report, {name}: against samply", min(ours), min(theirs), "ms", ">=", 4)
        memory = peak_memory(full, *report), peak_memory(full, *imports)
        row(f"report, {name}: memory against samply", *memory, "MiB", "<=", 1)
    if shutil.which("perf"):
        stock = measure(full, "perf", "inject", "--jit", "-i", "perf.data", "-o", "injected.data")
        stock += measure(full, "perf", "report", "--stdio", "-i", "injected.data")
        row(f"report, {name}: against perf inject", min(ours), stock, "ms", ">=", perf_target)


def compare_on_typescript(folder: Path) -> None:
    samply = shutil.which("samply", path=f"{DEPS}/samply/bin:{os.environ['PATH']}")
    measure(folder, TOOL, "record", "-o", "tsc", "--", *typescript().command)
    imports = (samply, "import", "--save-only", "-o", "samply.json", "tsc/perf.data")
    times = [(measure(folder, TOOL, "report", "tsc"), measure(folder, *imports))
             for _ in range(RUNS if samply else 0)]
    if times:
        ours, theirs = min(pair[0] for pair in times), min(pair[1] for pair in times)
        row("report, TypeScript's compiler: against samply", ours, theirs, "ms", ">=", 6)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        compare_on_typescript(Path(scratch))
    with tempfile.TemporaryDirectory() as scratch:
        compare(Path(scratch), "250,000 samples", many_samples, 20)
    with tempfile.TemporaryDirectory() as scratch:
        grow(Path(scratch), "1,000,000 overlapping loads", many_overlaps)
    with tempfile.TemporaryDirectory() as scratch:
        long_map(Path(scratch))
        peak = peak_memory(Path(scratch), TOOL, "report", ".")
        row("report, 5,000,000 map lines: memory", peak, 64, "MiB", "<=", 1)
    with tempfile.TemporaryDirectory() as scratch:
        compare(Path(scratch), "100,000 functions", many_functions, 200)


if __name__ == "__main__":
    main()
