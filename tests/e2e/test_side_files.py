"""What dumps, maps and offline maps make of an address, as `jitscope report` shows it."""

import subprocess

import pytest
from harness import TOOL, need, report, run
from jitfiles import V8, Dump, map_text, pe_image, r2r_map, save, write_map
from perfdata import PerfData

PID = 4200001  # above any real pid, so that no map in /tmp is taken for ours
CODE = 0x10000
BASE = 0x7F1200000000
LINES = [(0, "a.js", 10), (16, "a.js", 20), (32, "a.js", 30)]
SIGNATURE = bytes(range(0xA0, 0xB0))
GUID = "{9b23a437-049c-4837-ad73-1ad28ed95f43}"


def record(folder, address, dump=None, time=10**6, mapping=(CODE, 0x10000)):
    """Makes a recording with one sample."""
    data = PerfData()
    data.exec(PID, 1, "vm")
    data.mmap(PID, 2, *mapping)
    if dump:
        data.marker(PID, 3, dump.write(folder))
    data.sample(PID, time, address)
    data.write(folder / "perf.data")
    return folder


def leaf(folder, by="symbol"):
    (row,) = [row for row in report(folder, "--by", by) if row.self]
    return row.name if row.kind == "jit" else None


def line_at(folder, dump, offset):
    return leaf(record(folder, CODE + offset, dump), "line")


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("size", [48, 400])
@pytest.mark.parametrize(
    "header, bias", [({}, 0), ({}, 0x40), ({"reserved": V8}, 0x40), ({"reserved": V8}, 0)], ids=str
)
def test_lines_with_and_without_bias(tmp_path, order, size, header, bias):
    dump = Dump(PID, order, **header)
    dump.lines(CODE, LINES, bias=bias)
    dump.load(CODE, size, "f")
    found = [line_at(tmp_path, dump, offset) for offset in (0, 18, size - 1)]
    assert found == ["a.js:10", "a.js:20", "a.js:30"]


def test_a_table_that_merely_starts_late_has_no_bias(tmp_path):
    dump = Dump(PID)
    dump.lines(CODE, [(64, "a.js", 1), (100, "a.js", 2)])
    dump.load(CODE, 200, "f")
    dump.lines(CODE + 200, LINES)
    dump.load(CODE + 200, 48, "g")
    assert line_at(tmp_path, dump, 70) == "a.js:1"


def test_batched_tables_find_their_loads(tmp_path):
    dump = Dump(PID)
    for number in range(3):
        dump.lines(CODE + 16 * number, [(0, "a.c", number + 1)], bias=0x40)
    for number in range(3):
        dump.load(CODE + 16 * number, 6, f"f{number}")
    assert [line_at(tmp_path, dump, at) for at in (5, 21, 37)] == ["a.c:1", "a.c:2", "a.c:3"]


def test_stray_entries_never_reach_a_neighbour(tmp_path):
    dump = Dump(PID)
    dump.load(CODE - 48, 48, "before")
    dump.lines(CODE, [(48, "a.js", 99), (16, b"\xff", 20), (-8, "a.js", 10)])
    dump.load(CODE, 48, "f")
    dump.load(CODE + 48, 48, "after")
    assert [line_at(tmp_path, dump, at) for at in (0, 47, 48)] == ["a.js:10", "a.js:20", "after"]


@pytest.mark.parametrize("count", [1, 3, 20])
@pytest.mark.parametrize("junk", [b"?\xf6\1\0\0\0\0\0\x89\xc7JQ.js", b"\xf6\1\x89JQ\xff-dir/a.js"])
def test_junk_file_names_give_way_to_the_symbols(tmp_path, count, junk):
    dump = Dump(PID, reserved=V8)
    dump.lines(CODE, [(4 * i, junk, i + 1) for i in range(count)], bias=0x40, align=8)
    dump.load(CODE, 200, "JS:*f /some/dir/a.js:1:1")
    assert line_at(tmp_path, dump, 199) == f"/some/dir/a.js:{count}"


def test_moved_code_keeps_its_lines_and_leaves_nothing_behind(tmp_path):
    dump = Dump(PID)
    dump.lines(CODE, LINES)
    dump.load(CODE, 48, "f", time=100)
    dump.move(CODE, CODE + 0x100, 48, index=1, time=200)
    dump.move(CODE + 0x100, CODE + 0x200, 48, index=1, time=300)
    found = [line_at(tmp_path, dump, at + 18) for at in (0, 0x100, 0x200)]
    assert found == [None, None, "a.js:20"]
    assert leaf(record(tmp_path, CODE + 0x100, dump, time=250)) == "f"


@pytest.mark.parametrize("order", "<>")
def test_our_detail_gives_inlined_calls_and_lines_beside_a_listing(tmp_path, order):
    dump = Dump(PID, order)
    calls, inlined = [(0, "inner", "a.js", 2, 1)], [(16, 1), (32, 0)]
    dump.detail(CODE, "outer", "Opt", lines=[(16, "b.js", 7, 1)], calls=calls, inlined=inlined)
    dump.lines(CODE, [(0, "ir.txt", 1), (48, "ir.txt", 1)])
    dump.load(CODE, 48, "Opt: outer")
    assert line_at(tmp_path, dump, 18) == "b.js:7"
    totals = {row.name.split()[0]: (row.self, row.total) for row in report(tmp_path)}
    assert totals == {"inner": (1, 1), "outer": (0, 1)}


def test_samplys_inlined_frames(tmp_path):
    dump = Dump(PID)
    ranges = dump.pack("4I", 0, 0, 16, 1)
    positions = dump.pack("14i", -1, 0, 2, 1, 1, 5, 1, 0, 1, 2, 8, 1, 9, 1)
    body = dump.pack("4Q", CODE, 2, 2, 3) + ranges + positions + b"outer\0inner\0a.js\0"
    dump.record(827346260, body)
    dump.load(CODE, 48, "outer")
    assert [line_at(tmp_path, dump, at) for at in (0, 18)] == ["a.js:5", "a.js:9"]
    rows = [(row.name.split()[0], row.self) for row in report(tmp_path)]
    assert rows == [("inner", 1), ("outer", 0)]


def test_an_unload_in_both_files_does_not_undo_the_load_after_it(tmp_path):
    dump = Dump(PID)
    dump.load(CODE, 48, "old", time=100)
    drained = dump.unload(CODE, 48, time=200)
    dump.load(CODE, 48, "new", time=200)
    save(tmp_path / f"staging/jit-{PID}.dump", dump.data[:40] + dump.data[drained:] + bytes(16))
    assert leaf(record(tmp_path, CODE, dump)) == "new"


def test_a_load_without_bytes_is_not_taken_for_one_with_a_wide_tid(tmp_path):
    """Read 8 bytes late, its index would pass for its size, and the name's end for its code."""
    dump = Dump(pid=PID)
    dump.record(0, dump.pack("II4Q", PID, PID, 0x1000, 0x1000, 0x100, 1) + b"a_longer_name\0")
    done = run(TOOL, "list", dump.write(tmp_path), "--format", "tsv")
    assert (done.stdout.splitlines()[1:], done.stderr) == (["0x1000\t256\ta_longer_name"], "")


def test_a_later_map_line_wins_only_where_it_overlaps(tmp_path):
    write_map(tmp_path, PID, [(CODE, 0x100, "old"), (CODE + 0x40, 0x20, "new")])
    found = [leaf(record(tmp_path, CODE + at)) for at in (0x10, 0x50, 0x60)]
    assert found == ["old", "new", "old"]


def test_a_fifo_among_the_side_files_does_not_block(tmp_path):
    run("mkfifo", tmp_path / f"perf-{PID}.map")
    assert leaf(record(tmp_path, CODE)) is None


@pytest.mark.wide
def test_five_million_map_lines_fit_in_64_mib(tmp_path):
    path = tmp_path / f"perf-{PID}.map"
    with path.open("wb") as out:
        block = map_text((CODE + i * 64, 64, f"JS:*f{i}_@ /a.js:1:1") for i in range(1000))
        for turn in range(5000):
            out.write(block.replace(b"@", b"%d" % turn).replace(b" 40 ", b" %x " % (1 + turn % 64)))
    command = [need("/usr/bin/time"), "-f", "%M", TOOL, "report", record(tmp_path, CODE)]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    path.unlink()
    assert "f0_4999" in done.stdout and int(done.stderr.split()[-1]) < 64 * 1024


# ---- Offline maps ----


def record_in_image(folder, image, dump=None):
    """The sample is at RVA 0x10010, in a section that lies at 0x1000 in the file."""
    return record(folder, BASE + 0x10010, dump, mapping=(BASE + 0x10000, 0x1000, image, 0x1000))


def warnings(folder):
    return run(TOOL, "report", folder).stderr


@pytest.mark.parametrize("place", ["app", "."])
def test_our_map_beside_the_image_or_in_the_recording(tmp_path, place):
    image, dump = save(tmp_path / "app/a.b.bin", "code"), Dump(PID)
    dump.image(BASE, 0x20000, image, "build-1")
    save(tmp_path / place / "a.b.ni.build-1.map", "10000 20 ahead\n")
    assert leaf(record_in_image(tmp_path, image, dump)) == "ahead"


def test_a_later_image_replaces_an_earlier_one(tmp_path):
    dump = Dump(PID)
    for time, name in [(100, "one"), (200, "two"), (300, "one")]:
        dump.image(BASE, 0x20000, tmp_path / f"{name}.bin", "s", time=time)
        save(tmp_path / f"{name}.ni.s.map", f"10000 20 {name}\n")
    found = [
        leaf(record(tmp_path, BASE + 0x10010, dump, time, mapping=(BASE, 0x20000)))
        for time in (150, 250, 350)
    ]
    assert found == ["one", "two", "one"]


def test_a_map_of_another_build_is_refused(tmp_path):
    image = save(tmp_path / "a.bin", "code")
    save(tmp_path / f"perfinfo-{PID}.map", f"ImageLoad;{image};build-2;{BASE:x};\n")
    save(tmp_path / "a.ni.build-1.map", "10000 20 ahead\n")
    assert leaf(record_in_image(tmp_path, image)) is None
    assert "a.ni.build-1.map was refused" in warnings(tmp_path) and "build-2" in warnings(tmp_path)


@pytest.mark.parametrize("base", [f"{BASE:016X};", f"{BASE:#x};", ""])
def test_old_crossgen(tmp_path, base):
    image = save(tmp_path / "se;mi/A.dll", pe_image(SIGNATURE))
    save(tmp_path / f"perfinfo-{PID}.map", f"ImageLoad;{image};{GUID};{base}\r\n")
    save(image.with_name(f"A.ni.{GUID.upper()}.map"), "00010000 20 void A::M()\n")
    assert leaf(record_in_image(tmp_path, image)) == "void A::M()"


@pytest.mark.parametrize(
    "signature, version, refusal",
    [(SIGNATURE, 1, None), (bytes(16), 1, "its signature is 0000"), (SIGNATURE, 2, "its format")],
)
def test_r2rmap_of_an_image_that_was_never_logged(tmp_path, signature, version, refusal):
    image = save(tmp_path / "app/A.dll", pe_image(SIGNATURE))
    save(image.with_name("A.ni.r2rmap"), r2r_map(signature, [(0x10000, 32, "A.M (int)")], version))
    assert leaf(record_in_image(tmp_path, image)) == (None if refusal else "A.M (int)")
    assert not refusal or f"A.ni.r2rmap was refused: {refusal}" in warnings(tmp_path)


def test_r2rmap_without_its_image_is_refused(tmp_path):
    save(tmp_path / "A.ni.r2rmap", r2r_map(SIGNATURE, [(0x10000, 32, "A.M")]))
    write_map(tmp_path, PID, [])
    assert leaf(record_in_image(tmp_path, "/gone/A.dll")) is None
    assert "signature cannot be checked" in warnings(tmp_path)
    save(tmp_path / "A.dll", pe_image(SIGNATURE))
    assert leaf(tmp_path) == "A.M"
