"""The HTML page's size, and its speed in Chromium beside speedscope's; see page_timer.cjs."""

import json
import os
import random
import subprocess
from pathlib import Path
from typing import Any

from common import DEPS, ROOT, TOOL, row
from programs_bench import typescript
from report_bench import BASE, PID, SECOND, SIZE, start_recording

SPEEDSCOPE = DEPS / "speedscope/node_modules/speedscope/dist/release/index.html"
NATIVE = 0x400000  # at the root of each stack, so that the page has both of its views


def tool(*words: object) -> None:
    subprocess.run([TOOL, *map(str, words)], check=True, capture_output=True)


def time_in_browser(*words: object) -> Any:
    done = subprocess.run(["node", ROOT / "bench/page_timer.cjs", *map(str, words)], check=True,
                          stdout=subprocess.PIPE,
                          env={**os.environ, "NODE_PATH": str(DEPS / "puppeteer/node_modules")})
    return json.loads(done.stdout)


def export_page(recording: str, name: str, limit: int) -> Path:
    page = Path(f"{recording}.html").resolve()
    tool("export", recording, "-o", page)
    row(f"{name}: size, against the limit", page.stat().st_size / 1e6, limit, "MB", "<=", 1)
    return page


def real_program() -> None:
    tool("record", "-o", "tsc", "--", *typescript().command)
    page = export_page("tsc", "page of tsc", 3)
    other = Path("tsc.speedscope.json").resolve()
    tool("export", "tsc", "--frames", "program", "-o", other)
    times = time_in_browser("opening", page, SPEEDSCOPE, other)
    row("page of tsc: first drawn, against speedscope", times["page"], times["speedscope"], "ms",
        "<=", 1.5)


def million_samples(folder: Path) -> None:
    """Eight threads, 5,000 functions, and 50,000 paths of 5 to 40 calls with a long tail."""
    chance = random.Random(3)
    functions = 5000
    callees = [chance.sample(range(functions), 4) for _ in range(functions)]
    walks = []
    for _ in range(50_000):
        function, returns = 0, []
        for site in chance.choices(range(4), (40, 3, 1, 1), k=chance.randint(4, 39)):
            returns.append(BASE + function * SIZE + 32 * (site + 1))
            function = callees[function][site]
        walks.append((BASE + function * SIZE, [*returns[::-1], NATIVE + 8]))
    heat = [1 / (rank + 100) for rank in range(len(walks))]

    data = start_recording(folder, functions)
    data.mmap(PID, 4000, NATIVE, 4096, "/absent/vm")
    for number, (start, returns) in enumerate(chance.choices(walks, heat, k=10**6)):
        data.sample(PID, 2 * SECOND + number * 125_000 + chance.randrange(100_000),
                    [start + 16 * chance.randrange(8), *returns], tid=PID + chance.randrange(8))
        if number % 1000 == 999:
            data.round()
    data.write(folder / "perf.data")


def large_profile() -> None:
    million_samples(Path.cwd() / "million")
    name = "page of a million samples"
    for action, taken in time_in_browser("acting", export_page("million", name, 15)).items():
        row(f"{name}: {action}, against the limit", taken, 100, "ms", "<=", 1)


if __name__ == "__main__":
    real_program()
    large_profile()
