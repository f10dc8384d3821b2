"""Checks the values that SOURCES.md states for other projects' test files.

usage: check_public.py FOLDER [JITSCOPE]

FOLDER is the shared folder's `public`. JITSCOPE defaults to build/jitscope.
"""

import json
import shutil
import struct
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PID = 4200001  # above any real pid, so that no map in /tmp is taken for ours

LOADS = {
    "jitdump/dotnet.dump": 1106,
    "jitdump/jitlink.dump": 3,
    "jitdump/julia.dump": 21,
    "jitdump/nodejs.dump": 1740,
    "jitdump/php.dump": 39,
    "jitdump/wasmtime.dump": 246,
    "jitdump/jit-dotnet-partial.dump": 8424,
    "jitdump/jit-simple-julia.dump": 13,
    "perf-map/nodejs-perf-map": 28,
    "perf-map/perf-42.map": 2268,
}
CONTENTS = {
    "jitlink.dump": ["3 line tables", "1 unwinding record", "a close record"],
    "julia.dump": ["13 line tables"],
    "nodejs.dump": ["16 line tables", "1740 unwinding records"],
    "jit-simple-julia.dump": ["8 line tables"],
}
SAMPLES = {
    "singleprocess-3.8": 13,
    "remmap-3.2": 198,
    "callgraph-3.8": 1768,
    "i686-3.4": 703,
    "lost_samples-4.4": 191,
    "group_desc-4.14": 13,
    "branch-4.14": 13,
    "piped.header_features_aligned-6.12": 9,
}

Check = tuple[str, object, object]  # what it is, what was found, what is expected


def one_sample(address: int) -> bytes:
    """A perf.data in pipe form, with one sample that is later than any load."""
    attr = struct.pack("<IIQQQQQ44xi32x", 1, 128, 0, 1, 7, 0, 1 << 25, 1)
    sample = struct.pack("<QIIQ", address, PID, PID, 1 << 62)
    header = b"PERFILE2" + struct.pack("<Q", 16)
    records = [(64, 0, attr), (9, 2, sample)]
    return header + b"".join(
        struct.pack("<IHH", kind, misc, 8 + len(body)) + body for kind, misc, body in records
    )


class Checker:
    def __init__(self, folder: Path, tool: Path) -> None:
        self.folder, self.tool = folder, tool

    def run(self, command: str, name: str | Path, *options: str) -> tuple[int, str, str]:
        words = [str(self.tool), command, str(self.folder / name), *options]
        done = subprocess.run(words, capture_output=True, errors="replace", timeout=60, check=False)
        return done.returncode, done.stdout, done.stderr

    def rows(self, command: str, name: str | Path, *options: str) -> list[list[str]]:
        status, output, errors = self.run(command, name, "--format", "tsv", *options)
        if status != 0:
            raise ValueError(f"status {status}: {errors}")
        return [line.split("\t") for line in output.split("\n")[1:-1]]

    def cases(self, name: str, finding: str) -> int:
        findings = json.loads(self.run("lint", name, "--format", "json")[1])
        return sum(int(row["count"]) for row in findings if row["id"] == finding)

    def resolve(self, name: str, address: int, by: str = "symbol") -> str:
        """What `report` calls a sample at that address, or "" if it is no JIT code."""
        with tempfile.TemporaryDirectory() as scratch:
            copy = f"jit-{PID}.dump" if name.endswith(".dump") else f"perf-{PID}.map"
            shutil.copy(self.folder / name, Path(scratch) / copy)
            (Path(scratch) / "perf.data").write_bytes(one_sample(address))
            _, _, kind, found = self.rows("report", Path(scratch), "--by", by)[0]
        return found if kind == "jit" else ""

    def samples(self, name: str) -> int:
        return sum(int(row[0]) for row in self.rows("report", f"perf-data/{name}"))

    def contents(self, name: str) -> set[str]:
        """The counts that `lint` gives before its findings."""
        return set(self.run("lint", name)[1].split("\n")[0].rpartition(": ")[2].split(", "))


def check_dumps(tool: Checker) -> Iterator[Check]:
    for name, parts in CONTENTS.items():
        yield f"{name} lacks", set(parts) - tool.contents(f"jitdump/{name}"), set()
    name = "jitdump/jitlink.dump"
    yield f"{name}: batched tables", tool.cases(name, "lines-batched"), 3
    yield f"{name}: biased tables", tool.cases(name, "lines-bias"), 3
    yield f"{name}: line", tool.resolve(name, 0x7F847ACC8000, "line"), "/app/example.c:2"
    name = "jitdump/julia.dump"
    yield f"{name}: biased tables", tool.cases(name, "lines-bias"), 13
    name = "jitdump/jit-dotnet-partial.dump"
    yield f"{name}: warns", "cut off 352 bytes" in tool.run("list", name)[2], True
    name = "jitdump/jit-simple-julia.dump"
    yield f"{name}: name", tool.resolve(name, 0x7BEA23B00390), "julia_b_11"
    name = "jitdump/jit-julia-partial.dump"
    status, _, errors = tool.run("list", name)
    yield f"{name}: refused", (status, "offset 20: the dump was mangled" in errors), (1, True)


def check_maps(tool: Checker) -> Iterator[Check]:
    name = "perf-map/nodejs-perf-map"
    found = tool.resolve(name, 0x4EDD4F16, "function")
    yield f"{name}: function", found, "remove (internal/linkedlist.js:15)"
    name = "perf-map/perf-1.map"
    yield f"{name}: resolves", tool.resolve(name, 0x7FB06149E6A0) != "", True
    yield f"{name}: wrapping range", tool.resolve(name, 0xFFFFFFFFFFFFFFFE), ""
    name = "perf-map/perf-42.map"
    found = tool.resolve(name, 0x7FB0614BB980)
    yield f"{name}: name", "RuntimeEnvironmentInfo::get_OsPlatform" in found, True


def check_counts(tool: Checker) -> Iterator[Check]:
    for name, count in LOADS.items():
        yield f"{name}: rows", len(tool.rows("list", name)), count
    for name, count in SAMPLES.items():
        yield f"perf.data.{name}: samples", tool.samples(f"perf.data.{name}"), count


def check_samples(tool: Checker) -> Iterator[Check]:
    for name in ("sleep.data", "sleep.compressed.data", "sleep.compressed2.data"):
        yield f"{name}: has samples", tool.samples(name) > 0, True
    name = "fibo.compressed2.pipe.data"
    yield f"{name}: has over 500 samples", tool.samples(name) > 500, True
    name = "perf-data/perf.data.lost_samples-4.4"
    yield f"{name}: tells of the loss", "lost" in tool.run("report", name)[2], True
    name = "perf-data/perf.data.remmap-3.2"
    child = [row[3] for row in tool.rows("report", name, "--pid", "5645") if row[2] != "kernel"]
    yield f"{name}: the child is in its parent's library", child, ["[libfoo.so]"]


def main() -> int:
    if len(sys.argv) not in (2, 3):
        print(__doc__, file=sys.stderr)
        return 2
    program = Path(sys.argv[2]) if len(sys.argv) == 3 else ROOT / "build/jitscope"
    tool = Checker(Path(sys.argv[1]).resolve(), program.resolve())
    results = []
    for group in (check_counts, check_dumps, check_maps, check_samples):
        try:
            for what, found, expected in group(tool):
                results.append(found == expected)
                if found != expected:
                    print(f"FAILED {what}: {found!r}, not {expected!r}")
        except (OSError, ValueError, IndexError, subprocess.TimeoutExpired) as error:
            results.append(False)
            print(f"FAILED {group.__name__}: {error}")
    print(f"public: {results.count(True)} passed, {results.count(False)} failed")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
