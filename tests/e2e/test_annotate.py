"""`jitscope annotate` on dumps and recordings that are made here, and on real ones."""

import os
import pty
import re
import struct
import subprocess
from pathlib import Path

import pytest

from harness import DEMO, MINIJIT, PROGRAMS, TOOL, need, report, run
from jitfiles import Dump, write_map
from perfdata import PerfData
from sampled import by_perf, by_tool, instructions, only_x86_64

PID = 4100000
# push rbp; call 0x2000; dec eax; jnz back to the call; call rax; pop rbp; ret
LOOP = bytes.fromhex("55 e8fa0f0000 ffc8 75f7 ffd0 5d c3")


def annotate(*words, **options):
    return run(TOOL, "annotate", *words, **options)


def loop_dump(name="loop", file="loop.src"):
    dump = Dump(PID)
    dump.lines(0x1000, [(0, file, 1), (6, file, 2), (len(LOOP), file, 2)])
    dump.load(0x1000, LOOP, name)
    dump.load(0x2000, b"\xc3", "callee")
    dump.load(0x3000, b"\xc3", "indirect")
    return dump


def record(dump, stacks):
    """A recording in the current folder; each stack is a time and its addresses."""
    data = PerfData()
    data.mmap(PID, 1, 0x1000, 0x10000)
    if dump:
        data.marker(PID, 2, dump.write(Path.cwd()))
    for time, *stack in stacks:
        data.sample(PID, time, stack)
    data.write(Path("perf.data"))
    return Path.cwd()


def test_a_bare_dump_at_real_addresses_with_named_targets():
    rows = instructions(loop_dump().write("."), "loop")
    assert [(row["address"], row["instruction"], row["target"], row["line"]) for row in rows] == [
        ("0x1000", "push rbp", None, 1),
        ("0x1001", "call 0x2000", "callee", 1),
        ("0x1006", "dec eax", None, 2),
        ("0x1008", "jnz 0x1001", "+0x1", 2),
        ("0x100a", "call rax", None, 2),
        ("0x100c", "pop rbp", None, 2),
        ("0x100d", "ret", None, 2),
    ]
    listing = annotate(f"jit-{PID}.dump", "loop", "--syntax", "att", "--bytes").stdout
    assert re.search(r"1000 +55 +push %rbp", listing)
    assert re.search(r"1001 +e8fa0f0000 +\+0x1: call.*-> callee", listing)


def test_samples_fall_on_instructions_and_calls():
    stacks = [(5000, 0x1006)] * 5 + [(5000, 0x2000, 0x1006)] * 3 + [(5000, 0x3000, 0x100C)] * 2
    recording = record(loop_dump(), stacks)
    rows = {row["address"]: row for row in instructions(recording, "loop")}
    counts = {at: (row["self"], row["called"]) for at, row in rows.items()}
    assert {at: pair for at, pair in counts.items() if any(pair)} == {
        "0x1001": (0, 3), "0x1006": (5, 0), "0x100a": (0, 2),
    }
    assert rows["0x100a"]["target"] == "indirect (sampled)"
    listing = annotate("loop").stdout
    assert "5 samples (50.0% of all), 10 with callees" in listing
    assert re.search(r"50\.0% +1006 +dec eax", listing)


def test_recursion_counts_once():
    rows = instructions(record(loop_dump(), [(5000, 0x1006, 0x100C, 0x100C, 0x100C)]), "loop")
    assert [sum(row[column] for row in rows) for column in ("self", "called")] == [1, 1]


def test_each_compilation_has_its_own_samples():
    dump = Dump(PID)
    dump.load(0x1000, b"\x90\xc3", "JS:~fib a.js:1:1", time=50)
    dump.load(0x2000, b"\x90\xc3", "JS:^fib a.js:1:1", time=100)
    dump.load(0x2000, b"\xf8\xc3", "JS:*fib a.js:1:1", time=200)
    recording = record(dump, [(150, 0x2000), (250, 0x2000), (251, 0x2000)])

    def first_rows(*options):
        rows = instructions(recording, "fib", *options)
        return [(row["name"][3], row["instruction"], row["self"]) for row in rows[::2]]

    assert first_rows() == [("*", "clc", 2), ("^", "nop", 1)]
    assert first_rows("--all") == [("*", "clc", 2), ("^", "nop", 1), ("~", "nop", 0)]
    assert first_rows("--tier", "turbofan") == [("*", "clc", 2)]
    assert "--all shows 1 more compilation" in annotate(recording, "fib").stderr


@pytest.mark.parametrize(
    "text, start",
    [
        ("run a.js:1", "0x1000"), ("b.js:7", "0x2000"), ("0x2000", "0x2000"),
        ("run (a.js:1:1)", "0x1000"),
        ("next", "0x3000"), ("Token", "0x4000"), ("nexttoken", "0x4000"),
    ],
)
def test_ways_to_name_a_function(text, start):
    assert instructions(several_functions(), text)[0]["start"] == start


def test_mistakes_with_a_bare_dump_are_named():
    path = loop_dump().write(Path.cwd())
    assert "FUNCTION is missing" in annotate(path, status=2).stderr
    assert "filters are ignored" in annotate(path, "loop", "--time", "1-2").stderr


def several_functions():
    dump = Dump(PID)
    names = ["JS:*run /x/a.js:1:1", "JS:*run /x/b.js:7:1", "Parser::next(int)", "nextToken"]
    for number, name in enumerate(names, 1):
        dump.load(0x1000 * number, b"\xc3", name)
    return dump.write(".")


def test_an_ambiguous_name_lists_candidates_that_work():
    path = several_functions()
    done = annotate(path, "run", status=1)
    candidates = re.findall(r"^ +0  (0x\w+) +(.*)$", done.stderr, re.M)
    assert len(candidates) == 2 and done.stdout == ""
    for address, name in candidates:
        assert instructions(path, name)[0]["start"] == address
    assert "matches `absent`" in annotate(path, "absent", status=1).stderr
    annotate(status=2)


def test_source_ir_and_inlined_calls_from_the_dump():
    dump = Dump(PID)
    dump.source("<eval>", "def outer\r\n\tinner()\r\nreturn 7")
    dump.detail(
        0x1000, "outer",
        lines=[(0, "<eval>", 1, 0), (1, "<eval>", 3, 0), (3, "<eval>", 2, 0)],
        calls=[(0, "inner", "<eval>", 2, 0)],
        inlined=[(1, 1), (3, 0)],
        ir=[(0, 0xFFFFFFFF, "enter"), (1, 0xFFFFFFFF, "v1 = 0")],
    )
    dump.load(0x1000, bytes.fromhex("55 31c0 c3"), "outer")
    recording = record(dump, [(5000, 0x1001)])
    listing = annotate(recording, "inner").stdout
    assert listing.startswith("inner") and " is inlined in outer" in listing
    assert [" ".join(line.split()) for line in listing.splitlines()[-9:]] == [
        "<eval>:1 def outer",
        "; enter",
        "1000 push rbp",
        "<eval>:2 inner()",
        "inlined inner, <eval>:3 return 7",
        "; v1 = 0",
        "100.0% 1001 xor eax, eax",
        "<eval>:2 inner()",
        "1003 ret",
    ]


def test_source_beside_a_moved_dump():
    Path("moved").mkdir()
    Path("moved/loop.src").write_text("first\nsecond \x1b[2J" + "x" * 100000)
    listing = annotate(loop_dump(file="/gone/loop.src").write("moved"), "loop").stdout
    assert "loop.src:1  first\n" in listing and "loop.src:2  second \\x1b[2Jxxx" in listing
    assert len(listing) < 2000


@pytest.mark.parametrize("kind", ["fifo", "folder", "huge", "binary"])
def test_only_plain_text_files_are_read_as_source(kind):
    source = Path("loop.src").resolve()
    if kind == "fifo":
        os.mkfifo(source)
    elif kind == "folder":
        source.mkdir()
    else:
        source.write_bytes(b"secret\n\0")
        os.truncate(source, 1 << 40 if kind == "huge" else 8)
    listing = annotate(loop_dump(file=str(source)).write("."), "loop", timeout=20).stdout
    assert "loop.src:1\n" in listing


def test_an_aarch64_dump():
    words = [0xA9BF7BFD, 0x940003FF, 0xB4FFFFE0, 0xFFFFFFFF, 0xD65F03C0]
    dump = Dump(PID, machine=183)
    dump.load(0x1000, struct.pack("<5I", *words) + b"\x01", "f")
    dump.load(0x2000, struct.pack("<I", words[-1]), "g")
    assert [(row["instruction"], row["target"]) for row in instructions(dump.write("."), "f")] == [
        ("stp x29, x30, [sp, #-0x10]!", None),
        ("bl #0x2000", "g"),
        ("cbz x0, #0x1004", "+0x4"),
        (".inst 0xffffffff", None),
        ("ret", None),
        (".byte 0x01", None),
    ]


def test_a_sample_puts_decoding_back_in_step_after_data():
    dump = Dump(PID)
    dump.load(0x1000, bytes.fromhex("eb01 b8 62f17c4858c1 c3"), "f")
    rows = instructions(record(dump, [(5000, 0x1003)]), "f")
    assert [(row["instruction"], row["self"]) for row in rows[1:]] == [
        (".byte 0xb8", 0), ("vaddps zmm0, zmm0, zmm1", 1), ("ret", 0),
    ]


def test_code_that_cannot_be_shown_is_explained():
    write_map(".", PID, [(0x1000, 0x100, "mapped")])
    listing = annotate(record(None, [(5000, 0x1010)]), "mapped").stdout
    assert "write a jitdump" in listing and re.search(r"100\.0% +1010\n", listing)
    dump = Dump(PID, machine=0x1234)
    dump.load(0x1000, 4, "odd")
    assert "no CPU" in annotate(dump.write("."), "odd").stdout


@pytest.mark.parametrize("no_colour", [False, True])
def test_colour_only_on_a_terminal_that_wants_it(no_colour):
    path = loop_dump("loop\x1b[2J").write(".")
    assert "\x1b" not in annotate(path, "loop").stdout
    reader, terminal = pty.openpty()
    env = {"TERM": "xterm", **({"NO_COLOR": "1"} if no_colour else {})}
    subprocess.run([TOOL, "annotate", path, "loop"], stdout=terminal, env=env, check=True)
    shown = b""
    while b"ret" not in shown:
        shown += os.read(reader, 65536)
    os.close(terminal)
    os.close(reader)
    assert (b"\x1b[1m" in shown) != no_colour and b"\x1b[2J" not in shown


@only_x86_64
def test_calls_in_a_real_recording():
    recording = by_perf(PROGRAMS / "packed_jit")
    for function, callee in [("jit_a", "jit_b"), ("jit_c", "leaf (sampled)")]:
        assert [row["target"] for row in instructions(recording, function) if row["called"]] == [
            callee
        ]


def test_the_example_has_source_and_ir(monkeypatch):
    monkeypatch.setenv("JITSCOPE_DETAIL", "ir")
    recording = by_tool(need(MINIJIT), DEMO)
    hottest = next(row for row in report(recording, "--by", "symbol") if "demo.mini" in row.name)
    rows = instructions(recording, hottest.name)
    assert sum(row["self"] for row in rows) >= hottest.self > 0
    hot = max(rows, key=lambda row: row["self"])
    assert hot["ir"] and hot["file"].endswith("demo.mini")
    line = DEMO.read_text().splitlines()[hot["line"] - 1].strip()
    assert line in annotate(recording, hottest.name).stdout
