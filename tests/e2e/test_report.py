"""The views of `jitscope report`, and `jitscope diff`."""

import fcntl
import json
import os
import pty
import struct
import subprocess
import termios
from pathlib import Path

import pytest
from harness import TOOL, report, run
from jitfiles import Dump, write_map
from perfdata import KERNEL_START, Event, PerfData

PID = 3999101
MAIN, SLOW_FIB, BASELINE_FIB, FAST_FIB, LIBC = 0x1000, 0x2000, 0x3000, 0x4000, 0x90000
FIB, MS = "fib (/app/a.js:3:5)", 10**6


def begin(folder, dump, **options):
    data = PerfData(**options)
    data.exec(dump.pid, 1, "vm")
    data.marker(dump.pid, 2, dump.write(folder))
    data.mmap(dump.pid, 3, 0x1000, 0x10000)
    data.mmap(dump.pid, 3, LIBC, 0x1000, "/gone/libc.so")
    return data


@pytest.fixture
def recording(tmp_path):
    """One sample a millisecond. The last two are of a second thread."""
    dump = Dump(pid=PID)
    dump.load(MAIN, 64, "JS:~main /app/a.js:9:1")
    dump.load(SLOW_FIB, 64, "JS:~fib /app/a.js:3:5")
    dump.load(BASELINE_FIB, 64, "JS:^fib /app/a.js:3:5")
    dump.lines(FAST_FIB, [(0, "/app/a.js", 10), (16, "/app/a.js", 20), (32, "/app/a.js", 30)])
    dump.load(FAST_FIB, 64, "JS:*fib /app/a.js:3:5")
    data = begin(tmp_path / "jitscope.out", dump)
    data.fork(PID, 4, PID, tid=PID + 1)
    data.comm(PID, 5, "worker", tid=PID + 1)
    stacks = [[MAIN], [SLOW_FIB, MAIN + 8], [BASELINE_FIB, SLOW_FIB + 8, MAIN + 8]]
    stacks += [[FAST_FIB + 18, FAST_FIB + 40, MAIN + 8]] * 4 + [[LIBC, FAST_FIB + 8, MAIN + 8]]
    stacks += [[KERNEL_START, LIBC], [LIBC]]
    for number, stack in enumerate(stacks):
        data.sample(PID, (1 + number) * MS, stack, tid=PID + (number >= 8))
    return data.write(tmp_path / "jitscope.out/perf.data").parent


def selves(recording, *options):
    return {row.name: row.self for row in report(recording, *options) if row.self}


def test_tiers_merge_and_recursion_counts_once(recording):
    assert report(recording) == [
        (6, 7, "jit", FIB),
        (2, 3, "native", "[libc.so]"),
        (1, 8, "jit", "main (/app/a.js:9:1)"),
        (1, 1, "kernel", "[kernel]"),
    ]


def test_other_views(recording):
    assert report(recording, "--by", "symbol")[0] == (4, 5, "jit", "JS:*fib /app/a.js:3:5")
    assert report(recording, "--by", "line")[0] == (4, 4, "jit", "/app/a.js:20")
    assert selves(recording, "--by", "line")["JS:^fib /app/a.js:3:5"] == 1
    tiers = report(recording, "--by", "tier")
    assert [row.self for row in tiers if row.kind == "jit"] == [4, 2, 1]
    assert tiers[0].name == "Turbofan"
    assert report(recording, "--by", "process") == [(10, 10, "jit", f"vm ({PID})")]
    assert selves(recording, "--by", "thread") == {
        f"vm ({PID}/{PID})": 8,
        f"worker ({PID}/{PID + 1})": 2,
    }


def test_callers_and_callees(recording):
    assert report(recording, "--callers", "fib") == [
        (1, 7, "jit", "main (/app/a.js:9:1)"),
        (5, 5, "jit", FIB),
    ]
    for name in ("fib", FIB, "fib a.js:3", "a.js:3", "fi"):
        assert selves(recording, "--callees", name) == {FIB: 5, "[libc.so]": 1}
    assert "'absent'" in run(TOOL, "report", "--callers", "absent", status=1).stderr


@pytest.mark.parametrize(
    "options, count",
    [
        (["--pid", f"1,{PID}"], 10),
        (["--pid", "1"], 0),
        (["-e", "cpu-clock"], 10),
        (["--thread", PID], 8),
        (["--thread", "worker"], 2),
        (["--time", "2ms-5ms"], 3),
        (["--time", "0-0.0025"], 3),
        (["--time", "7ms-"], 3),
    ],
)
def test_filters(recording, options, count):
    assert sum(selves(recording, *options).values()) == count
    assert ("the filters leave none" in run(TOOL, "report", *options).stderr) == (count == 0)


def test_credit_jit(recording):
    counts = selves(recording, "--credit-jit")
    assert (counts[FIB], counts["[libc.so]"]) == (7, 1)


def test_credit_jit_is_offered_where_jit_code_only_calls(tmp_path):
    dump = Dump(pid=PID)
    dump.load(MAIN, 64, "py::work:a.py")
    data = begin(tmp_path, dump)
    data.sample(PID, MS, [LIBC, MAIN + 8])
    data.write(tmp_path / "perf.data")
    assert "--credit-jit" in run(TOOL, "report").stderr
    assert "--credit-jit" not in run(TOOL, "report", "--credit-jit").stderr


@pytest.mark.parametrize(
    "options",
    [["--by", "x"], ["--time", "3"], ["--time", "2-1"], ["--pid", "a"], ["-n", "-1"]],
)
def test_wrong_usage(options):
    assert "--help" in run(TOOL, "report", *options, status=2).stderr


@pytest.mark.parametrize(
    "words, hint",
    [
        (["report", "--call", "f"], "--call could be --callers or --callees"),
        (["report", "--inline=3"], "--inline takes no value"),
        (["report", "--outline"], "unknown option --outline"),
        (["top", "123"], "-p PID"),
        (["counters", "123"], "-p PID"),
    ],
)
def test_a_mistake_is_named(words, hint):
    assert hint in run(TOOL, *words, status=2).stderr


def test_table(recording):
    lines = run(TOOL, "report", "-n", "2").stdout.splitlines()
    assert lines == [
        "10 samples of cpu-clock (0.01 s): 70.0% jit, 20.0% native, 10.0% kernel",
        "",
        " self  total  function   where",
        "60.0%  70.0%  fib        /app/a.js:3",
        "20.0%  30.0%  [libc.so]  libc.so",
        "... and 2 more rows (20.0% self); --limit 0 shows all",
    ]


def test_a_default_table_leaves_out_minor_native_rows(tmp_path):
    dump = Dump(pid=PID)
    dump.load(MAIN, 64, "hot")
    dump.load(SLOW_FIB, 64, "rare")
    data = begin(tmp_path, dump)
    for number, address in enumerate([MAIN] * 196 + [LIBC] * 2 + [SLOW_FIB, KERNEL_START]):
        data.sample(PID, (1 + number) * MS, address)
    data.write(tmp_path / "perf.data")
    *rows, last = run(TOOL, "report").stdout.splitlines()[3:]
    assert [row.split()[2] for row in rows] == ["hot", "[libc.so]", "rare"]
    assert last == "... and 1 more row (0.5% self); --limit 0 shows all"
    assert "[kernel]" in run(TOOL, "report", "--limit", "9").stdout
    assert "[kernel]" not in run(TOOL, "diff", ".", ".").stdout
    assert "[kernel]" in run(TOOL, "diff", ".", ".", "--limit", "0").stdout


def test_minor_rows_that_add_up_are_shown(tmp_path):
    dump = Dump(pid=PID)
    dump.load(MAIN, 64, "hot")
    data = begin(tmp_path, dump)
    libraries = [LIBC + 0x1000 * number for number in range(1, 26)]
    for address in libraries:
        data.mmap(PID, 4, address, 0x1000, f"/gone/{address}.so")
    for number, address in enumerate([MAIN] * 175 + libraries):
        data.sample(PID, (1 + number) * MS, address)
    data.write(tmp_path / "perf.data")
    assert run(TOOL, "report").stdout.count(".so]") == 25


@pytest.mark.parametrize("limit", [1, 30, 100])
def test_a_limit_keeps_the_first_rows(tmp_path, limit):
    dump = Dump(pid=PID)
    for number in range(200):
        dump.load(MAIN + 16 * number, 16, f"f{number}")
    data = begin(tmp_path, dump)
    for number in range(1000):
        data.sample(PID, (1 + number) * MS, MAIN + 16 * (number**2 % 199))
    data.write(tmp_path / "perf.data")
    assert report(".", "--limit", str(limit)) == report(".")[:limit]


def test_a_side_file_is_no_recording(tmp_path):
    for path in Dump().write(tmp_path), write_map(tmp_path, PID, [(MAIN, 64, "f")]):
        assert "no samples; try 'jitscope list'" in run(TOOL, "report", path, status=1).stderr


def test_json(recording):
    result = json.loads(run(TOOL, "report", "--format", "json").stdout)
    assert (result["samples"], result["weight"], result["unit"]) == (10, 10 * MS, "nanoseconds")
    first = result["rows"][0]
    assert [first[key] for key in ("self", "total", "function", "line")] == [6, 7, "fib", 3]


def test_inlined_callee_is_under_its_caller_and_one_with_itself(tmp_path):
    dump = Dump(pid=PID)
    dump.detail(0x2000, "inner", "Base", ("a.x", 7, 1))
    dump.load(0x2000, 48, "Base: inner (a.x:7:1)")
    calls, inlined = [(0, "inner", "a.x", 2, 1)], [(16, 1), (32, 0)]
    dump.detail(0x1000, "outer", "Opt", ("a.x", 1, 1), calls=calls, inlined=inlined)
    dump.lines(0x1000, [(0, "a.x", 1), (16, "a.x", 8), (32, "a.x", 3), (48, "a.x", 3)])
    dump.load(0x1000, 48, "Opt: outer (a.x:1:1)")
    data = begin(tmp_path, dump)
    for address in (0x1010, 0x101F, 0x1020, 0x2000):
        data.sample(PID, MS, address)
    data.write(tmp_path / "perf.data")
    assert report(".") == [(3, 3, "jit", "inner (a.x:7:1)"), (1, 3, "jit", "outer (a.x:1:1)")]
    assert report(".", "--callers", "inner") == [(2, 2, "jit", "outer (a.x:1:1)")]
    lines = {row.name: (row.self, row.total) for row in report(".", "--by", "line")}
    assert (lines["a.x:8"], lines["a.x:2"]) == ((2, 2), (0, 2))


def one_function(name):
    dump = Dump(pid=PID)
    dump.load(MAIN, 64, name)
    data = begin(Path("."), dump)
    data.sample(PID, MS, MAIN)
    data.write(Path("perf.data"))


def test_names_stay_text():
    one_function(b'a\n\t\x1b[2J"\\x\xff')
    escaped = 'a\\x0a\\x09\\x1b[2J"\\x5cx\\xff'
    assert report(".")[0].name == escaped
    done = run(TOOL, "report")
    assert escaped in done.stdout and "\x1b" not in done.stdout + done.stderr
    row = json.loads(run(TOOL, "report", "--format", "json").stdout)["rows"][0]
    assert row["name"] == 'a\n\t\x1b[2J"\\x\\xff'


def on_terminal(columns, **variables):
    master, slave = pty.openpty()
    fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
    subprocess.run([TOOL, "report"], stdout=slave, env={"TERM": "xterm", **variables}, check=True)
    os.write(slave, b"END")
    text = b""
    while not text.endswith(b"END"):
        text += os.read(master, 4096)
    os.close(slave)
    os.close(master)
    return text.decode()


def test_terminal_width_and_colour():
    one_function(f"JS:*{'long' * 40} /{'deep/' * 30}file.js:3:5")
    assert "\x1b[" in on_terminal(60)
    row = on_terminal(60, NO_COLOR="1").splitlines()[3]
    assert len(row) == 60 and "\x1b" not in row
    assert row.split()[2].startswith("longlong") and row.endswith("/file.js:3")


def build_run(folder, pid, line, period, counts, event=Event()):
    dump = Dump(pid=pid)
    for number, name in enumerate(counts):
        dump.load(0x1000 + 64 * number, 64, f"JS:*{name} /{folder}/a.js:{line + number}:1")
    data = begin(folder, dump, events=[event])
    for number, count in enumerate(counts.values()):
        for _ in range(count):
            data.sample(pid, MS, 0x1000 + 64 * number, period=period)
    data.write(Path(folder) / "perf.data")


def test_diff_compares_time_across_rates_folders_and_lines():
    build_run("old", PID, 1, MS, {"slower": 100, "steady": 100, "gone": 60})
    build_run("new", PID + 1, 20, 2 * MS, {"slower": 150, "steady": 51, "fresh": 40})
    rows = json.loads(run(TOOL, "diff", "old", "new", "--format", "json").stdout)["rows"]
    assert [(row["name"].split()[0], row["change"] / MS) for row in rows] == [
        ("slower", 200),
        ("fresh", 80),
        ("gone", -60),
        ("steady", 2),
    ]
    table = run(TOOL, "diff", "old", "new").stdout.splitlines()
    assert table[1].endswith("+85.4%")
    assert [line.split()[2] for line in table[4:]] == ["slower", "slower", "faster", "noise"]
    assert run(TOOL, "diff", "old", "new", "--by", "process", "--format", "tsv").stdout == (
        "old_self\tnew_self\told_total\tnew_total\tchange\tkind\tname\n"
        f"260\t241\t260\t241\t222000000\tjit\tvm ({PID + 1})\n"
    )


def test_diff_of_different_events_compares_shares():
    build_run("old", PID, 1, MS, {"a": 50, "b": 50})
    build_run("new", PID, 1, 7, {"a": 150, "b": 50}, Event("cycles", 0, 0))
    rows = json.loads(run(TOOL, "diff", "old", "new", "--format", "json").stdout)["rows"]
    assert [row["change"] for row in rows] == [25, -25]


def test_diff_needs_two_recordings(recording):
    assert "NEW is missing" in run(TOOL, "diff", recording, status=2).stderr
    assert "absent" in run(TOOL, "diff", recording, "absent", status=1).stderr
