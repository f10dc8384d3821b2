"""The limits that docs/report.md and docs/lint.md state, each from both sides, and inputs on which
a square law would show. Nothing is timed: the tool runs under caps on CPU time and address space
that are far above what it needs, and far below what a wrong algorithm would."""

import os
import random
import resource
import struct

import pytest

from harness import BUILD, TOOL, run
from jitfiles import LOAD, Dump, save, write_map
from perfdata import PerfData

PID = 5000001  # above any real pid
BASE = 0x7E0000000000
MIB = 1 << 20
LATE = 10**9


def capped(*words, seconds=20, mebibytes=512, **options):
    # A sanitizer reserves terabytes of address space, and is many times slower.
    sanitized = "-fsanitize=" in (BUILD / "compile_commands.json").read_text()

    def cap():
        resource.setrlimit(resource.RLIMIT_CPU, (seconds * (10 if sanitized else 1),) * 2)
        if not sanitized:
            resource.setrlimit(resource.RLIMIT_AS, (mebibytes * MIB,) * 2)

    if sanitized and mebibytes < 512:
        pytest.skip("a sanitizer cannot run under a cap on address space")
    return run(TOOL, *words, preexec_fn=cap, timeout=600, **options)


def rows(done):
    return [line.split("\t") for line in done.stdout.splitlines()[1:]]


def sparse(path, start, size):
    save(path, start)
    try:
        os.truncate(path, size)
    except OSError:
        pytest.skip("this file system has no such large files")
    return path


def recording_of(folder, dump):
    data = PerfData()
    data.exec(PID, 1, "vm")
    data.marker(PID, 2, dump.write(folder))
    return data


# ---- Past a limit ----


@pytest.mark.parametrize("command", ["report", "list", "lint"])
def test_a_file_above_the_limit(tmp_path, command):
    path = sparse(tmp_path / "huge", b"PERFILE2", 2**40 + 1)
    assert "above the limit of 1 TiB" in capped(command, path, seconds=2, status=1).stderr
    path.unlink()


def test_a_file_above_the_address_space_names_the_remedy(tmp_path):
    path = sparse(tmp_path / "jit-1.dump", Dump().data, 1024 * MIB)
    error = capped("list", path, seconds=2, mebibytes=256, status=1).stderr
    assert "jit-1.dump" in error and "ulimit -v" in error


def test_a_pipe_above_the_address_space_names_the_remedy():
    error = capped("list", "-", input="1000 10 f\n" * (7 * MIB), mebibytes=64, status=1).stderr
    assert "(standard input)" in error and "Copy it to a file" in error


def test_the_longest_name_in_a_dump(tmp_path):
    dump = Dump()
    for number, name in enumerate(["a" * MIB, "b" * (MIB + 1), "after"]):
        dump.load(BASE + 16 * number, 16, name)
    done = capped("list", dump.write(tmp_path), "--format", "tsv", seconds=2)
    assert [row[2] for row in rows(done)] == ["a" * MIB, "after"]
    assert "a name of over 1 MiB" in done.stderr


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_the_longest_name_in_a_map(tmp_path, encoding):
    text = f"1000 10 first\n1010 10 {'a' * MIB}\n1020 10 {'b' * (MIB + 1)}\n1030 10 after\n"
    path = save(tmp_path / "perf-1.map", text.encode(encoding))
    done = capped("list", path, "--format", "tsv", seconds=2)
    assert [row[2] for row in rows(done)] == ["first", "a" * MIB, "after"]
    assert "line 3 has a name of over 1 MiB" in done.stderr


def test_sizes_that_a_record_only_claims_take_no_memory(tmp_path):
    dump = Dump()
    dump.record(2, struct.pack("<QQ", BASE, 2**60) + bytes(32))  # so many line entries
    dump.load(BASE, 16, "whole")
    dump.data += struct.pack("<IIQ", LOAD, 2**32 - 1, 2000) + bytes(64)
    path = dump.write(tmp_path)
    done = capped("list", path, "--format", "tsv", seconds=2, mebibytes=128)
    assert [row[2] for row in rows(done)] == ["whole"]
    found = capped("lint", path, "--format", "tsv", seconds=2, mebibytes=128, status=1)
    assert {"cut-off", "lines-malformed"} <= {row[3] for row in rows(found)}


@pytest.mark.parametrize("depth", [255, 100_000])
def test_inlined_calls_are_cut_at_the_outer_end(tmp_path, depth):
    dump = Dump(PID)
    calls = [(number, f"callee{number}", "a.js", 1, 1) for number in range(depth)]
    dump.detail(BASE, "outer", calls=calls, inlined=[(0, depth)])
    dump.load(BASE, 16, "outer")
    data = recording_of(tmp_path, dump)
    data.sample(PID, LATE, BASE)
    data.write(tmp_path / "perf.data")
    names = [row[3].split()[0] for row in rows(capped("report", tmp_path, "--format", "tsv"))]
    assert names[0] == f"callee{depth - 1}"
    assert len(names) == 256 and "outer" in names


def test_code_is_inherited_through_256_forks_of_a_long_chain(tmp_path):
    dump, forks = Dump(PID), 100_000
    dump.load(BASE, 16, "inherited")
    data = recording_of(tmp_path, dump)
    data.mmap(PID, 3, BASE, 4096)
    for number in range(1, forks + 1):
        data.fork(PID + number, LATE + 2 * number, PID + number - 1)
        if number <= 300 or number % 4 == 0:
            data.sample(PID + number, LATE + 2 * number + 1, BASE)
    data.write(tmp_path / "perf.data")
    found = rows(capped("report", tmp_path, "--format", "tsv", seconds=5))
    assert ["256", "256", "jit", "inherited"] in found


# ---- Below the limits ----

COUNT = 100_000
PATTERNS = {
    "descending": lambda chance, i: (BASE - 64 * i, 64),
    "random": lambda chance, i: (BASE + 64 * chance.randrange(2**30), 64),
    "tiny": lambda chance, i: (BASE + i, 1),
    "one address": lambda chance, i: (BASE, 64),
    "in a huge range": lambda chance, i: (BASE + 64 * i, 32) if i else (BASE, 2**32 - 1),
    "nested": lambda chance, i: (BASE - (COUNT - i), 2 * (COUNT - i)),
    "lopsided": lambda chance, i: (BASE - i, i + 1) if i % 2 else (BASE, i + 1),
}


@pytest.mark.wide
@pytest.mark.parametrize("source", ["dump", "map"])
@pytest.mark.parametrize("pattern", PATTERNS)
def test_awkward_addresses(tmp_path, pattern, source):
    chance = random.Random(1)
    ranges = [PATTERNS[pattern](chance, i) for i in range(COUNT)]
    if source == "dump":
        dump = Dump(PID)
        for i, (start, size) in enumerate(ranges):
            fields = dump.pack("II4Q", PID, PID, start, start, size, i)
            dump.record(LOAD, fields + b"code%d\0" % i, time=1000 + i)
        data, path = recording_of(tmp_path, dump), tmp_path / f"jit-{PID}.dump"
    else:
        data = PerfData()
        path = write_map(tmp_path, PID, ((*ranges[i], f"code{i}") for i in range(COUNT)))
    sampled = range(0, COUNT, 4)
    for i in sampled:
        data.sample(PID, 1000 + i, ranges[i][0])
    data.write(tmp_path / "perf.data")

    found = rows(capped("report", tmp_path, "--format", "tsv", seconds=5))
    assert sum(int(row[0]) for row in found if row[2] == "jit") == len(sampled)
    if source == "dump":
        assert {row[3] for row in found} == {f"code{i}" for i in sampled}
    assert len(rows(capped("list", path, "--format", "tsv", seconds=5))) == COUNT
    flat = capped("export", path, "--format", "perfmap", "-o", "-", seconds=5).stdout
    assert f" code{COUNT - 1}\n" in flat
    assert capped("lint", path, seconds=5, status=None).returncode in (0, 1)
    capped("export", tmp_path, "-o", tmp_path / "page.html", seconds=10)


@pytest.mark.wide
def test_many_processes_with_a_dump_each(tmp_path):
    data, pids = PerfData(), range(PID, PID + 20_000)
    for pid in pids:
        dump = Dump(pid)
        dump.load(BASE, 16, "f")
        data.marker(pid, 2, dump.write(tmp_path))
        data.sample(pid, LATE, BASE)
    data.write(tmp_path / "perf.data")
    found = rows(capped("report", tmp_path, "--format", "tsv", seconds=4))
    assert found == [[str(len(pids)), str(len(pids)), "jit", "f"]]
    assert capped("lint", tmp_path, seconds=4).stdout.endswith("\nclean\n")


def test_many_images_with_a_map_each(tmp_path):
    data, log, images = PerfData(), "", 8000
    for number in range(images):
        base = BASE + 0x10000 * number
        log += f"ImageLoad;{tmp_path}/lib{number}.so;1;{base:x};\n"
        save(tmp_path / f"lib{number}.ni.1.map", f"0 10 code{number}\n")
        data.sample(PID, LATE, base)
    save(tmp_path / f"perfinfo-{PID}.map", log)
    data.write(tmp_path / "perf.data")
    found = rows(capped("report", tmp_path, "--format", "tsv", seconds=4))
    assert {row[3] for row in found} == {f"code{number}" for number in range(images)}
