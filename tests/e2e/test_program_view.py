"""The program's view, and the options that choose frames."""

import json
import re
from pathlib import Path

import pytest
from harness import TOOL, need, report, run
from jitfiles import Dump
from perfdata import KERNEL_START, PerfData
from recording import readable_node
from sampled import by_tool, stacks

PID, MS = 3999201, 10**6
MAIN, SLOW, FAST, BUILTIN, HANDLER, NO_NAME = (0x1000 * n for n in range(1, 7))
NODE, LIBC, ADDON, KERNEL = 0x100000, 0x200000, 0x300000, KERNEL_START + 0x100
WORK, ENTRY = "work (/app/a.js:3:5)", "main (/app/a.js:9:1)"
PROGRAM = ("--frames", "program")


def write(*samples, step=MS):
    dump = Dump(pid=PID)
    dump.load(MAIN, 64, "JS:*main /app/a.js:9:1")
    dump.load(SLOW, 64, "JS:~work /app/a.js:3:5")
    dump.load(FAST, 64, "JS:*work /app/a.js:3:5")
    dump.load(BUILTIN, 64, "Builtin:ArraySort")
    dump.load(HANDLER, 64, "BytecodeHandler:Add")
    data = PerfData()
    data.exec(PID, 1, "node")
    data.marker(PID, 2, dump.write(Path("jitscope.out").absolute()))
    data.mmap(PID, 3, 0x1000, 0x10000)
    for start, name in [(NODE, "node"), (LIBC, "libc.so.6"), (ADDON, "addon.node")]:
        data.mmap(PID, 3, start, 0x1000, f"/gone/{name}")
    for number, stack in enumerate(samples):
        data.sample(PID, 10**9 + number * step, [address + 8 for address in stack])
    data.write(Path("jitscope.out/perf.data"))
    return "jitscope.out"


@pytest.mark.parametrize("stack, shown, activity", [
    ([FAST, MAIN, NODE, LIBC], (ENTRY, WORK), "program"),
    ([BUILTIN, FAST, MAIN, NODE], (ENTRY, WORK), "runtime"),
    ([FAST, BUILTIN, MAIN, NODE], (ENTRY, WORK), "program"),
    ([HANDLER, SLOW, MAIN], (ENTRY, WORK), "program"),
    ([LIBC, NODE, BUILTIN, MAIN], (ENTRY,), "runtime"),
    ([KERNEL, LIBC, NODE, MAIN], (ENTRY,), "kernel"),
    ([LIBC, ADDON + 16, ADDON, NODE, MAIN], (ENTRY, "[addon.node]"), "native"),
    ([FAST, NODE, ADDON, MAIN], (ENTRY, "[addon.node]", WORK), "program"),
    # Neither is known to be the work of the function above it.
    ([NO_NAME, MAIN], (ENTRY, "[unknown]"), "unknown"),
    ([HANDLER, MAIN], (ENTRY, "BytecodeHandler:Add"), "program"),
])
def test_a_stack_is_folded(stack, shown, activity):
    recording = write(stack)
    assert stacks(recording, *PROGRAM) == {shown: 1}
    assert [row.name for row in report(recording, "--by", "activity")] == [activity]


def test_tiers_are_one_frame():
    assert stacks(write([FAST, MAIN], [SLOW, MAIN]), *PROGRAM) == {(ENTRY, WORK): 2}


def test_all_frames_stay_the_default_for_scripts_and_for_runtimes_that_were_not_read():
    recording = write([BUILTIN, FAST, MAIN])
    assert report(recording)[0].name == "Builtin:ArraySort"
    assert "ArraySort" in run(TOOL, "report").stdout
    assert "ArraySort" not in run(TOOL, "report", *PROGRAM).stdout


def test_the_overview():
    write(*[[FAST, MAIN]] * 3, [SLOW, MAIN], *[[BUILTIN, MAIN]] * 3, [KERNEL, LIBC, MAIN])
    lines = run(TOOL, "report", *PROGRAM).stdout.splitlines()
    assert lines[1] == "Time:    50% program, 38% runtime, 12% kernel"
    assert lines[2] == "Program: 75% Turbofan, 25% Ignition"
    assert "--frames all" in lines[-1]


def test_a_run_that_mostly_waited_is_pointed_to_wall():
    write(*[[FAST]] * 20, step=100 * MS)
    assert "--wall" in run(TOOL, "report").stdout
    assert "--wall" not in run(TOOL, "report", "--time", "0-1").stdout


def test_focus_hide_sort_and_files():
    recording = write([BUILTIN, FAST, MAIN], [FAST, MAIN], [ADDON, MAIN], [NODE])

    def own(*options):
        return {row.name: row.self for row in report(recording, *options) if row.self}

    assert own("--focus", "^work$", *PROGRAM) == {WORK: 2}
    assert own("--focus", "ArraySort", *PROGRAM) == {WORK: 1}
    assert own("--focus", r"gone/addon\.") == {"[addon.node]": 1}
    assert own("--focus", r"^\[runtime", *PROGRAM) == {"[runtime]": 1}
    assert own("--hide", "work|Builtin|/gone/") == {ENTRY: 3}
    assert own("--by", "file", *PROGRAM) == {"/app/a.js": 2, "/gone/addon.node": 1, "[runtime]": 1}
    assert report(recording, "--sort", "total")[0].name == ENTRY
    assert "--focus '('" in run(TOOL, "report", "--focus", "(", status=2).stderr


def test_samples_go_to_the_name_that_their_thread_had():
    data = PerfData()
    data.exec(PID, 1, "pool")
    for number, name in enumerate(["parse", "render", "a-name-that-is-", "a-name-that-is-long"]):
        data.comm(PID, 100 * number + 10, name, tid=PID + 1)
        data.sample(PID, 100 * number + 20, 0x1000, tid=PID + 1)
    data.comm(PID, 999, "idle", tid=PID + 1)
    path = data.write(Path("perf.data"))
    names = {row.name.split()[0]: row.self for row in report(path, "--by", "thread")}
    assert names == {"parse": 1, "render": 1, "a-name-that-is-long": 2}
    assert sum(row.self for row in report(path, "--thread", "render")) == 1


def test_rows_can_be_told_apart():
    dump = Dump(pid=PID)
    for address, name in [(MAIN, "JS:*f /a.js:1:5"), (FAST, "JS:*f /a.js:1:70"),
                          (SLOW, "JS:*g /a.js:1:90")]:
        dump.lines(address, [(0, "/a.js", 1)])
        dump.load(address, 64, name)
    data = PerfData()
    data.marker(PID, 2, dump.write(Path.cwd()))
    for number, address in enumerate([MAIN, FAST, SLOW, SLOW]):
        data.sample(PID, 10**9 + number, address + 8)
    data.write(Path("perf.data"))
    places = re.findall(r"/a\.js\S*", run(TOOL, "report").stdout)
    assert sorted(places) == ["/a.js:1", "/a.js:1:5", "/a.js:1:70"]
    assert run(TOOL, "report", "--by", "line").stdout.split()[-2:] == ["/a.js:1", "g"]


def test_long_native_names_are_shortened():
    Path("long.cc").write_text(
        "#include <ctime>\n#include <map>\n#include <string>\n"
        "template <class T> __attribute__((noinline)) void spin(T *, int)\n"
        "{ while (clock() < CLOCKS_PER_SEC / 8) for (volatile int i = 0; i < 999999; i++) {} }\n"
        "int main() { spin((std::map<std::string, int> *)0, 1); }\n")
    run(need("g++"), "-o", "long", "long.cc")
    recording = by_tool("./long")
    assert "void spin<...>(...)" in run(TOOL, "report", recording).stdout
    assert "std::map" in report(recording)[0].name


def test_collection_in_node_is_under_the_function_that_allocates():
    Path("fill.js").write_text(
        "let kept = [];\n"
        "function fill() { for (let i = 0; i < 2e5; i++) kept[i] = [{ i }, 'n' + i]; }\n"
        "while (process.cpuUsage().user < 8e5) fill();\n")
    recording = by_tool(readable_node(), "fill.js")
    table = run(TOOL, "report", recording).stdout
    assert "[gc]" in table and "v8::" not in table and "Builtin" not in table
    callers = report(recording, *PROGRAM, "--callers", "[gc]")
    assert callers[0].name.startswith("fill ")
    rows = json.loads(run(TOOL, "report", recording, "--by", "activity", "--format", "json").stdout)
    gc = next(row["self"] for row in rows["rows"] if row["name"] == "gc")
    assert gc == next(row.self for row in report(recording, *PROGRAM) if row.name == "[gc]")
    assert gc > 0.1 * rows["samples"]


def test_the_kernel_is_named_wherever_a_table_shows_it():
    def table(*options):
        return run(TOOL, "report", "--limit", 0, *options).stdout

    reads = """const fd = fs.openSync("/dev/zero"), buffer = Buffer.alloc(1 << 20);
               (function readAll() { for (let i = 0; i < 4000; i++) fs.readSync(fd, buffer); })()"""
    copy = f"dd if=/dev/zero of=/dev/null bs=1M count=4000; {readable_node()} -e '{reads}'"
    run(TOOL, "record", "--", "sh", "-c", copy)
    rows = report("jitscope.out", "--sort", "total")
    name = next((row.name for row in rows if row.kind == "kernel"), "[kernel]")
    if name == "[kernel]":
        pytest.skip("the kernel may not be profiled here")
    assert "Time: " in table() and f" {name} " in table()  # dd has no program's view
    assert " readAll " in table("--focus", f"^{name}$")
