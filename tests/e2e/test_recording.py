"""Side files are found and merged by time, and whatever stays unnamed is explained."""

import os
import time
from pathlib import Path

import pytest
from harness import TOOL, report, run
from jitfiles import Dump, write_map
from perfdata import PerfData

PID = 3000000 + os.getpid() % 900000  # also names files in /tmp, so it differs between runs
SECOND = 10**9


def start(marker=None, program="vm", **options):
    data = PerfData(**options)
    data.exec(PID, SECOND, program)
    data.mmap(PID, SECOND, 0x1000, 0x10000)
    if marker:
        data.marker(PID, SECOND, marker)
    return data


def dump_of(*loads, pid=PID, **options):
    """Loads are (seconds, address, name)."""
    dump = Dump(pid=pid, **options)
    for seconds, address, name in loads:
        dump.load(address, 0x100, name, time=int(seconds * SECOND))
    return dump


def finish(data, *samples, pid=PID):
    """Samples are (seconds, stack). Gives the self counts by name, and the explanations."""
    for seconds, stack in samples:
        data.sample(pid, int(seconds * SECOND), stack)
    data.write(Path("perf.data"))
    counts = {row.name: row.self for row in report(".", "--by", "symbol") if row.self}
    return counts, run(TOOL, "report").stderr


@pytest.fixture
def tmp_map():
    path = write_map("/tmp", PID, [(0x1000, 0x100, "from_tmp")])
    yield path
    path.unlink()


def test_reuse_move_and_unload(tmp_path):
    dump = dump_of((1, 0x1000, "first"), (3, 0x1000, "second"))
    dump.move(0x1000, 0x2000, 0x100, index=2, time=5 * SECOND)
    dump.unload(0x2000, 0x100, time=7 * SECOND)
    write_map(tmp_path, PID, [(0x2000, 0x100, "second")])
    samples = [(8, 0x2010), (2, 0x1010), (6, 0x2010), (4, 0x1010)]
    counts, told = finish(start(dump.write(tmp_path)), *samples)
    assert counts == {"first": 1, "second": 2, "[unknown]": 1}
    assert "1 sample (25.0%) in JIT code that had been unloaded" in told


def test_a_shared_stack_follows_its_callers_reuse(tmp_path):
    dump = dump_of((1, 0x2000, "leaf"), (1, 0x1000, "old"), (3, 0x1000, "new"))
    finish(start(dump.write(tmp_path)), *[(when, [0x2000, 0x1100]) for when in (2, 4, 5)])
    assert [(row.name, row.total) for row in report(".")] == [("leaf", 3), ("new", 2), ("old", 1)]


def test_code_that_comes_after_a_miss_is_named(tmp_path):
    write_map(tmp_path, PID, [])
    data = start(dump_of((3, 0x1000, "late")).write(tmp_path))
    counts, told = finish(data, (2, 0x1010), (4, 0x1010), (5, 0x1010))
    assert counts == {"late": 2, "[unknown]": 1}
    assert "reported only later" in told


@pytest.mark.parametrize("path", ["/memfd:code (deleted)", "/dev/zero (deleted)", "/gone/node"])
def test_any_executable_mapping(tmp_path, path):
    write_map(tmp_path, PID, [(0x90000, 0x100, "mapped")])
    data = start()
    data.mmap(PID, SECOND, 0x90000, 0x1000, path)
    counts, _ = finish(data, (2, 0x90010), (2, 0x90200))
    assert counts == {"mapped": 1, "[node]" if "node" in path else "[unknown]": 1}


def test_a_mapping_splits_an_older_one():
    data = start()
    data.mmap(PID, SECOND, 0x90000, 0x3000, "/gone/a.so")
    data.mmap(PID, 3 * SECOND, 0x91000, 0x1000, "/gone/b.so")
    counts, _ = finish(data, (2, 0x91000), (4, 0x90FFF), (4, 0x91000), (4, 0x92000))
    assert counts == {"[a.so]": 3, "[b.so]": 1}


def test_fork_inherits_and_exec_forgets(tmp_path):
    child = PID + 1
    data = start(dump_of((1, 0x1000, "shared"), (3, 0x1000, "parents")).write(tmp_path))
    data.fork(child, 2 * SECOND, PID)
    data.marker(child, 2 * SECOND, dump_of((3, 0x2000, "childs"), pid=child).write(tmp_path))
    data.exec(child, 5 * SECOND, "other")
    data.sample(PID, 4 * SECOND, 0x1010)
    counts, _ = finish(data, (4, 0x1010), (4, 0x2010), (6, 0x1010), (6, 0x2010), pid=child)
    assert counts == {"parents": 1, "shared": 1, "childs": 1, "[unknown]": 2}
    assert [row.name for row in report(".", "--pid", child, "--time", "-1")] == ["childs", "shared"]


@pytest.mark.parametrize("place", [".", "run/a", "some/other/depth"])
def test_moved_recording(tmp_path, place):
    dump_of((1, 0x1000, "found")).write(tmp_path / place)
    assert finish(start(f"/gone/run/a/jit-{PID}.dump"), (2, 0x1010))[0] == {"found": 1}


def test_two_dumps_of_one_process(tmp_path):
    data = start()
    for folder, address in (("a", 0x1000), ("b", 0x2000)):
        dump_of((1, address, f"in_{folder}")).write(tmp_path / "deep" / folder)
        data.marker(PID, SECOND, f"/gone/{folder}/jit-{PID}.dump")
    assert finish(data, (2, 0x1010), (2, 0x2010))[0] == {"in_a": 1, "in_b": 1}


def test_inner_pid_comes_from_the_marker(tmp_path):
    dump_of((1, 0x1000, "dumped"), pid=7).write(tmp_path / "files")
    write_map(tmp_path, 7, [(0x2000, 0x100, "mapped")])
    counts, _ = finish(start("/container/jit-7.dump"), (2, 0x1010), (2, 0x2010))
    assert counts == {"dumped": 1, "mapped": 1}


def test_dump_with_no_marker(tmp_path):
    dump_of((1, 0x1000, "found")).write(tmp_path)
    counts, told = finish(start(), (2, 0x1010))
    assert counts == {"found": 1}
    assert f"jit-{PID}.dump" in told and "marker" in told


def test_missing_dump():
    counts, told = finish(start(f"/gone/jit-{PID}.dump"), (2, 0x1010))
    assert counts == {"[unknown]": 1}
    assert f"/gone/jit-{PID}.dump is gone; put it in the working folder" in told


def test_cut_dump(tmp_path):
    dump = dump_of((1, 0x1000, "whole"), (1, 0x2000, "torn"))
    del dump.data[-300:]
    counts, told = finish(start(dump.write(tmp_path)), (2, 0x1010), (2, 0x2010))
    assert counts == {"whole": 1, "[unknown]": 1}
    assert f"jit-{PID}.dump is cut off" in told


def test_dump_from_days_later(tmp_path):
    dump = dump_of((2 + 3 * 86400, 0x1000, "never"))
    counts, told = finish(start(dump.write(tmp_path)), (2, 0x1010))
    assert counts == {"[unknown]": 1}
    assert "259200.0 s after the last sample" in told and "clock" in told


@pytest.mark.parametrize("offset", [0, 500, -0.9])
@pytest.mark.parametrize("samples", [1, 200])
def test_default_clock(tmp_path, offset, samples):
    dump = dump_of((1.001 + offset, 0x1000, "first"), (2 + offset, 0x1000, "second"))
    times = [base + 0.004 * i for base in (1.01, 2.02) for i in range(samples)]
    data = start(dump.write(tmp_path), clock=None)
    counts, told = finish(data, *[(when, 0x1010) for when in times])
    assert counts == {"first": samples, "second": samples}
    assert "clock" in told and "-k mono" in told


@pytest.mark.parametrize("cycles_per_ns", [4, 1])
def test_counter_time(tmp_path, cycles_per_ns):
    """The second dump claims the CPU's counter, and holds nanoseconds."""
    loads = [(1 * cycles_per_ns, 0x1000, "first"), (3 * cycles_per_ns, 0x1000, "second")]
    data = start(dump_of(*loads, flags=1).write(tmp_path), clock=None if cycles_per_ns > 1 else 1)
    data.record(79, data.pack("3Q", 10, 256, 0))
    counts, told = finish(data, (2, 0x1010), (4, 0x1010))
    assert counts == {"first": 1, "second": 1}
    assert "clock" not in told


def test_overlapping_map_lines_are_counted(tmp_path):
    write_map(tmp_path, PID, [(0x1000, 0x100, "old"), (0x1040, 0x20, "new")])
    counts, told = finish(start(), (2, 0x1050), (2, 0x1010))
    assert counts == {"new": 1, "old": 1}
    assert "1 sample (50.0%) with an ambiguous name" in told


def test_map_in_tmp_yields_to_the_recordings_own(tmp_path, tmp_map):
    assert finish(start(), (2, 0x1010))[0] == {"from_tmp": 1}
    write_map(tmp_path, PID, [(0x1000, 0x100, "own")])
    assert finish(start(), (2, 0x1010))[0] == {"own": 1}


def test_stale_map_in_tmp(tmp_map):
    os.utime(tmp_map, (time.time() - 3600,) * 2)
    data = start()
    data.wall_clock(SECOND, time.time())
    counts, told = finish(data, (2, 0x1010))
    assert counts == {"[unknown]": 1}
    assert f"{tmp_map} is a stale map" in told


def test_map_of_another_owner(tmp_path):
    path = write_map(tmp_path, PID, [(0x1000, 0x100, "theirs")])
    if os.geteuid() == 0:
        os.chown(path, 65534, 65534)
        assert finish(start(), (2, 0x1010))[0] == {"theirs": 1}
    else:
        path.chmod(0)
        counts, told = finish(start(), (2, 0x1010))
        assert counts == {"[unknown]": 1}
        assert f"{path.name} could not be read" in told


@pytest.mark.parametrize(
    "program, switch", [("node", "--perf-prof"), ("java", "-XX:"), ("vm", "JITSCOPE")]
)
def test_each_runtime_gets_its_switch(program, switch):
    _, told = finish(start(program=program), (2, 0x1010))
    assert "left no jitdump or perf map" in told and switch in told


@pytest.mark.parametrize(
    "program, adapter",
    [("node", "jitscope-115.node"), ("java", "libjitscope_jvmti.so"), ("luajit", "jitscope.so")],
)
def test_a_loaded_adapter_needs_only_an_output(program, adapter):
    data = start(program=program)
    data.mmap(PID, SECOND, 0x90000, 0x1000, f"/gone/{adapter}")
    _, told = finish(data, (2, 0x1010))
    assert "left no jitdump or perf map" in told and "set JITSCOPE=jitdump" in told


def test_interpreter_with_its_switch_off():
    data = start(program="python3")
    data.mmap(PID, SECOND, 0x90000, 0x1000, "/gone/python3")
    _, told = finish(data, (2, 0x90010))
    assert "reported no code" in told and "-X perf" in told
    assert "with no name in /gone/python3" in told


def test_broken_stacks(tmp_path):
    write_map(tmp_path, PID, [(0x1000, 0x100, "frameless")])
    data = start(program="java")
    _, told = finish(data, (2, [0x1010, 0xDEAD0000]))
    assert "stops in JIT code (frameless)" in told and "PreserveFramePointer" in told
    assert [row.name for row in report(".")] == ["frameless"]


@pytest.mark.parametrize(
    "stack, count, told",
    [
        ([0x1010], 100, False),
        ([0x1000], 5, False),
        ([0x1000], 6, True),
        ([0x2010, 0x1002], 50, True),
    ],
)
def test_code_with_no_frame_pointer_is_told_of(tmp_path, stack, count, told):
    """The tables show a frame from the fifth byte on."""
    dump = Dump(pid=PID)
    dump.unwinding(0x100)
    dump.load(0x1000, 0x100, "leaf", time=SECOND)
    dump.load(0x2000, 0x100, "other", time=SECOND)
    data = start(dump.write(tmp_path))
    data.mmap(PID, SECOND, 0x90000, 0x1000, "/gone/libc.so.6")
    stacks = [stack] * count + [[0x2010]] * (100 - count)
    _, by_report = finish(data, *[(2, [*frames, 0x90010]) for frames in stacks])
    by_export = run(TOOL, "export", "--format", "folded", "-o", "out.folded").stderr
    for text in by_report, by_export:
        assert (f"{count} samples ({count}.0%) with callers missing" in text) == told
        assert ("(leaf) runs with no frame pointer; record with --call-graph dwarf" in text) == told


def test_the_vdso_of_a_32_bit_process_is_not_ours():
    data = start()
    data.features[4] = data.string(os.uname().release)
    data.mmap(PID, SECOND, 0xF7F00000, 0x2000, "[vdso]")
    counts, told = finish(data, *[(2, 0xF7F00000 + at) for at in range(0, 0x2000, 16)])
    assert counts == {"[vdso32]": 0x200} and "32-bit process" in told


def test_whole_recording_gets_no_remarks(tmp_path):
    data = start(dump_of((1, 0x1000, "fine")).write(tmp_path))
    data.mmap(PID, SECOND, 0x90000, 0x1000, "/gone/libc.so.6")
    assert finish(data, (2, [0x1010, 0x90010])) == ({"fine": 1}, "")


def test_200000_loads_leave_no_files(tmp_path):
    dump = Dump(pid=PID)
    for number in range(200000):
        dump.load(0x100000 + 16 * number, 16, f"f{number}")
    counts, _ = finish(start(dump.write(tmp_path)), (2, 0x100000 + 16 * 199999))
    assert counts == {"f199999": 1}
    assert sorted(path.name for path in tmp_path.iterdir()) == [f"jit-{PID}.dump", "perf.data"]
