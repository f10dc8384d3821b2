"""`jitscope lint`: each trap gives its finding, at its offset, and no other."""

import json
import os
import re
import struct

import pytest
from harness import DEMO, MINIJIT, ROOT, TOOL, run
from jitfiles import DETAIL, LOAD, UNWINDING_INFO, V8, Dump, save, write_map
from perfdata import PerfData

CODE = 0x10000
LINES = [(0, "a.js", 10), (16, "a.js", 20), (32, "a.js", 30), (48, "a.js", 30)]
SECOND = 10**9
DAY = 86400 * SECOND


def lint(path):
    """The findings by id. The exit status must say whether there is an error."""
    done = run(TOOL, "lint", path, "--format", "json", status=None)
    findings = json.loads(done.stdout)
    assert done.returncode == any(finding["severity"] == "error" for finding in findings)
    assert all(finding["effect"] and finding["remedy"] for finding in findings)
    return {finding["id"]: finding for finding in findings}


def offsets(path):
    return {name: finding["offset"] for name, finding in lint(path).items()}


@pytest.mark.parametrize("order", "<>")
def test_a_sound_dump_is_clean(tmp_path, order):
    dump = Dump(order=order)
    dump.detail(CODE, "f", "Opt", calls=[(0, "g", "a.js", 1, 1)], inlined=[(16, 1)])
    dump.lines(CODE, LINES, align=8)
    dump.unwinding(48)
    dump.load(CODE, 48, "f")
    dump.move(CODE, CODE + 0x1000, 48, index=1)
    dump.load(CODE + 48, 8, "where the tables were")
    dump.close()
    path = dump.write(tmp_path)
    contents = "2 loads, 1 move, 1 line table, 1 unwinding record, a close record"
    assert run(TOOL, "lint", path).stdout == f"{path}: {contents}\nclean\n"


@pytest.mark.parametrize(
    "header, expected",
    [
        ({"version": 2}, {"version": 4}),
        ({"flags": 0xABC000}, {"flags": 32}),
        ({"flags": 1}, {"counter-time": 32}),
        ({"size": 48}, {"header-size": 8}),
        ({"size": 0}, {"bad-header": 8}),
        ({"machine": 0}, {"machine": 12}),
    ],
    ids=str,
)
def test_header(tmp_path, header, expected):
    dump = Dump(**header)
    dump.load(CODE, 48, "f")
    assert offsets(dump.write(tmp_path)) == expected


def patched_load(dump, field, value):
    offset = dump.load(CODE, 48, "f")
    struct.pack_into("<Q", dump.data, offset + field, value)
    return offset


def appended(dump, raw):
    dump.data += raw
    return len(dump.data) - len(raw)


def before_load(dump, offset):
    dump.load(CODE, 48, "f")
    return offset


def overstated_table(dump):
    offset = dump.lines(CODE, LINES)
    struct.pack_into("<Q", dump.data, offset + 24, 5)
    return before_load(dump, offset)


def batched_tables(dump):
    offset = dump.lines(CODE, LINES)
    dump.lines(CODE + 48, LINES)
    dump.load(CODE, 48, "f")
    dump.load(CODE + 48, 48, "g")
    return offset


def packed_functions(dump):
    offset = len(dump.data)
    for number in range(3):
        dump.unwinding(16)
        dump.load(CODE + 16 * number, 16, f"f{number}")
    return offset


# Each adds to a dump that has one sound load, and gives the offset of its fault.
TRAPS = {
    "wide-tid": lambda d: d.load(CODE, 48, "f", ids="I4xQ"),
    "padded-load": lambda d: d.load(CODE, 48, "f", padding=6),
    "missing-code": lambda d: d.record(LOAD, d.pack("II4Q", 1, 1, CODE, CODE, 48, 9) + b"f\0"),
    "empty-range": lambda d: d.load(CODE, 0, "f"),
    "wrapping-range": lambda d: d.load(2**64 - 2, 48, "f"),
    "vma": lambda d: patched_load(d, 24, 0),
    "wrong-pid": lambda d: d.load(CODE, 48, "f", pid=2),
    "repeated-index": lambda d: d.load(CODE, 48, "f", index=1),
    "equal-code": lambda d: d.load(CODE, b"\xc3", "f"),
    "name-encoding": lambda d: d.load(CODE, 48, b"\xfff"),
    "time-order": lambda d: d.load(CODE, 48, "f", time=5),
    "wrong-clock": lambda d: d.load(CODE, 48, "f", time=1_700_000_000 * SECOND),
    "unknown-move": lambda d: d.move(CODE, CODE + 64, 48, index=9),
    "unknown-record": lambda d: d.record(77, b"body"),
    "after-close": lambda d: before_load(d, d.close()),
    "repeated-record": lambda d: appended(d, d.data[40:]),
    "cut-off": lambda d: appended(d, d.data[40:70]),
    "damaged": lambda d: before_load(d, appended(d, b"some junk")),
    "zero-tail": lambda d: appended(d, bytes(100)),
    "bad-extension": lambda d: before_load(d, d.extension(DETAIL, CODE, bytes(64))),
    "lines-batched": batched_tables,
    "lines-bias": lambda d: before_load(d, d.lines(CODE, LINES, bias=0x40)),
    "lines-unsorted": lambda d: before_load(d, d.lines(CODE, LINES[::-1])),
    "lines-no-end": lambda d: before_load(d, d.lines(CODE, LINES[:-1])),
    "lines-outside": lambda d: before_load(d, d.lines(CODE, LINES + [(49, "a.js", 1)])),
    "lines-same-file": lambda d: before_load(d, d.lines(CODE, [LINES[0], (48, b"\xff", 1)])),
    "lines-junk-names": lambda d: before_load(d, d.lines(CODE, [(0, "?\0\0\1js", 1), LINES[3]])),
    "lines-malformed": overstated_table,
    "unwind-malformed": lambda d: before_load(d, d.record(UNWINDING_INFO, d.pack("3Q", 99, 0, 0))),
    "unwind-order": lambda d: before_load(d, d.unwinding(48, header_first=True)),
    "unwind-unmapped": lambda d: before_load(d, d.unwinding(48, mapped=False)),
    "unwind-pointers": lambda d: before_load(d, d.unwinding(48, skew=8)),
    "unwind-overlap": packed_functions,
}


@pytest.mark.parametrize("trap", TRAPS)
def test_dump_trap(tmp_path, trap):
    dump = Dump()
    dump.load(0x8000, b"\xc3", "sound")
    offset = TRAPS[trap](dump)
    assert offsets(dump.write(tmp_path)) == {trap: offset}


def test_the_bias_of_32_bit_v8(tmp_path):
    dump = Dump(machine=3, reserved=V8)
    before_load(dump, dump.lines(CODE, LINES, bias=0x34))
    assert "0x34" in lint(dump.write(tmp_path))["lines-bias"]["message"]


def test_misnamed_files(tmp_path):
    assert offsets(save(tmp_path / "jit-2.dump", Dump(pid=1).data)) == {"file-name": 20}
    assert offsets(save(tmp_path / "a.map", "1000 10 name\n")) == {"file-name": None}


@pytest.mark.parametrize(
    "line, trap",
    [
        (b"zz 10 name\n", "bad-line"),
        (b"2000 1", "cut-off"),
        (b"2000 10 name", "no-newline"),
        (b"2000 10 ab\n", "short-name"),
        (b"2000\t10 name\n", "spacing"),
        (b"2000  10 name\n", "spacing"),
        (b"2000 10 name\r\n", "carriage-return"),
        (b"2000 0 name\n", "empty-range"),
        (b"fffffffffffffffe 100 name\n", "wrapping-range"),
        (b"2000 10 na\xffme\n", "invalid-utf8"),
        (b"2000 10 na\x1bme\n", "control-character"),
        (b"# a comment\n", "comment"),
        (b"\0\0\0", "nul-bytes"),
        (b"1040 20 new\n", "overlap"),
    ],
)
def test_map_trap(tmp_path, line, trap):
    sound = b"0x1000 100 old\n"
    assert offsets(save(tmp_path / "perf-1.map", sound + line)) == {trap: len(sound)}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_map_encoding(tmp_path, encoding):
    path = save(tmp_path / "perf-1.map", "1000 10 name\n".encode(encoding))
    assert offsets(path) == {"encoding": 0}


def test_overlaps_are_counted_but_repeats_are_not(tmp_path):
    entries = [(0x1000, 0x100, "old"), (0x1040, 0x20, "new"), (0x1040, 0x20, "newer")]
    path = write_map(tmp_path, 1, entries + [(0x2000, 8, "same")] * 2)
    assert lint(path)["overlap"]["count"] == 2
    text = run(TOOL, "lint", path).stdout
    assert "offset 13: note: line 2 overlaps line 1 [overlap, 2 cases]\n  effect: " in text


# ---- Recordings ----

PID = 4200001  # above any real pid, so that no map in /tmp is taken for ours
START = 5 * DAY


def recording(folder, dump=None, load_time=START + 5, marker=PID, backing="//anon", **options):
    data = PerfData(**options)
    data.exec(PID, START, "vm")
    data.mmap(PID, START + 1, CODE, 0x1000, backing)
    if marker:
        data.marker(PID, START + 2, f"/gone/jit-{marker}.dump")
    data.sample(PID, START + 10, CODE + 4)
    data.sample(PID, START + 11, CODE + 0x104)
    data.write(folder / "perf.data")
    if dump:
        dump.load(CODE, 48, "f", time=load_time)
        dump.write(folder)
    return folder


def test_a_sound_recording_is_clean(tmp_path):
    assert lint(recording(tmp_path, Dump(PID))) == lint(tmp_path / "perf.data") == {}


@pytest.mark.parametrize(
    "header, options, expected",
    [
        ({}, {"marker": None}, {"no-marker"}),
        ({}, {"clock": None}, {"sample-clock"}),
        ({}, {"load_time": START + 3 * DAY}, {"wrong-clock"}),
        ({}, {"load_time": START // 1000}, {"wrong-clock"}),
        ({"flags": 1}, {}, {"clock-mismatch", "counter-time"}),
        ({"machine": 183}, {}, {"machine"}),
        ({"pid": 7}, {"marker": 7}, {"marker-pid"}),
    ],
    ids=lambda value: "+".join(sorted(value)),  # in the same order in every worker
)
def test_dump_against_its_recording(tmp_path, header, options, expected):
    assert set(lint(recording(tmp_path, Dump(**{"pid": PID, **header}), **options))) == expected


def test_two_faults_give_two_diagnoses(tmp_path):
    dump = Dump(PID)
    dump.load(0x8000, 8, "wide", time=START + 3 * DAY, ids="I4xQ")
    findings = lint(recording(tmp_path, dump, load_time=START + 3 * DAY + 1))
    assert set(findings) == {"wide-tid", "wrong-clock"}
    assert "3.0 days after the last sample" in findings["wrong-clock"]["message"]


def test_missing_and_unreadable_files(tmp_path):
    save(tmp_path / f"perf-{PID}.map", "not a map\n")
    assert set(lint(recording(tmp_path))) == {"missing-dump", "unreadable"}


def test_maps_that_perf_does_not_use(tmp_path):
    write_map(tmp_path, PID, [(CODE + 0x100, 16, "mapped")])
    assert lint(recording(tmp_path, marker=None)) == {}
    assert set(lint(recording(tmp_path, marker=None, backing="/memfd:code"))) == {"map-unused"}
    assert set(lint(recording(tmp_path, Dump(PID)))) == {"map-hidden"}


def test_a_map_that_is_older_than_its_process(tmp_path):
    pid = PID + os.getpid()
    data = PerfData()
    data.exec(pid, START, "vm")
    data.mmap(pid, START + 1, CODE, 0x1000)
    data.sample(pid, START + 10, CODE + 4)
    stale = write_map("/tmp", pid, [(CODE, 16, "old")])
    try:
        os.utime(stale, (1000, 1000))
        assert set(lint(data.write(tmp_path / "perf.data"))) == {"map-stale"}
    finally:
        stale.unlink()


def test_damaged_samples(tmp_path):
    data = PerfData()
    data.sample(PID, START, CODE)
    data.sample(PID, START + 1, CODE)
    assert set(lint(save(tmp_path / "perf.data", data.as_pipe()[:-4]))) == {"samples-damaged"}


def test_every_finding_is_in_the_manual():
    rules = (ROOT / "tool/model/finding_rules.h").read_text()
    found = re.findall(r'^FINDING\(\w+, "([\w-]+)", (\w+)', rules, re.MULTILINE)
    manual = re.findall(r"^\| `([\w-]+)` \| (\w+) \|", (ROOT / "docs/lint.md").read_text(), re.M)
    assert sorted(manual) == sorted((name, severity.lower()) for name, severity in found)


@pytest.mark.parametrize("outputs, detail", [("jitdump", "src"), ("jitdump:mode=direct", "ir-ops")])
def test_our_own_dump_is_clean(tmp_path, outputs, detail):
    settings = {"JITSCOPE": outputs, "JITSCOPE_DETAIL": detail, "JITSCOPE_DIR": tmp_path}
    run(MINIJIT, DEMO, env=settings)
    (dump,) = tmp_path.glob("*/jit-*.dump")
    contents, verdict = run(TOOL, "lint", dump).stdout.splitlines()
    assert "unloads" in contents and "line tables" in contents and verdict == "clean"


def test_our_own_recording_is_clean(tmp_path):
    run(TOOL, "record", "-o", tmp_path / "out", "--", MINIJIT, DEMO)
    assert ".dump: " in run(TOOL, "lint", tmp_path / "out").stdout
    assert set(lint(tmp_path / "out")) <= {"overlap"}
