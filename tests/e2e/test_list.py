"""`jitscope list FILE`, and through it the readers of dumps and maps."""

import json
import os
import subprocess

import pytest
from harness import TOOL, need, run
from jitfiles import Dump, map_text, r2r_map, save, write_map

ROWS = [
    ("0x10000", "16", "one"),
    ("0x20ab0", "11", "int a.B.c(long, int)"),
    ("0x30000", "1", "é𝄞!"),
]
ENTRIES = [(int(address, 16), int(size), name) for address, size, name in ROWS]
NAMES = [name for _, _, name in ROWS]
TEXT = map_text(ENTRIES).decode()


def listed(path, status=0):
    """The rows, and what was said on standard error."""
    done = run(TOOL, "list", path, "--format", "tsv", status=status)
    lines = done.stdout.split("\n")
    assert status != 0 or lines[0] == "address\tsize\tname"
    return [tuple(line.split("\t")) for line in lines[1:-1]], done.stderr


def names(path):
    rows, warnings = listed(path)
    return [name for _, _, name in rows], warnings


def three_loads(dump=None, **options):
    """The dump, and the offsets at which its loads begin."""
    dump = dump or Dump()
    return dump, [dump.load(*entry, **options) for entry in ENTRIES]


@pytest.mark.parametrize("header", [{}, {"order": ">"}, {"size": 56}, {"machine": 3}], ids=str)
def test_dump_dialects(tmp_path, header):
    assert listed(three_loads(Dump(**header))[0].write(tmp_path)) == (ROWS, "")


@pytest.mark.parametrize(
    "header, load, warning",
    [
        ({"version": 2}, {}, "version 2"),
        ({"flags": 0xABC000}, {}, "flags 0xabc000"),
        ({}, {"ids": "I4xQ"}, "8-byte tid"),
        ({}, {"ids": "IQ"}, "8-byte tid"),
        ({}, {"padding": 5}, ""),
    ],
)
def test_faulty_dumps_are_still_listed(tmp_path, header, load, warning):
    rows, warnings = listed(three_loads(Dump(**header), **load)[0].write(tmp_path))
    assert rows == ROWS and warning in warnings


def test_other_records_hide_nothing(tmp_path):
    dump = Dump()
    dump.load(*ENTRIES[0])
    dump.move(0x10000, 0x50000, 16, index=1)
    dump.record(77, b"unknown")
    dump.close()
    dump.load(*ENTRIES[1])
    dump.unload(0x20AB0, 11)
    dump.extension(99, 0, b"later")
    dump.load(*ENTRIES[2])
    dump.data += bytes(5000)
    assert listed(dump.write(tmp_path)) == (ROWS, "")


def test_dump_cut_at_every_length(tmp_path):
    dump, starts = three_loads()
    bounds = starts + [len(dump.data)]
    for length in range(1, len(dump.data)):
        path = save(tmp_path / "jit-1.dump", dump.data[:length])
        rows, warnings = listed(path, status=int(length < 40))
        whole = sum(end <= length for end in bounds[1:])
        assert rows == ROWS[:whole]
        if length in bounds:
            assert warnings == ""
        else:
            assert f"jit-1.dump, offset {min(length, bounds[whole])}: " in warnings
            assert "cut off" in warnings


def test_map_cut_at_every_length(tmp_path):
    text = TEXT.encode()
    for length in range(1, len(text)):
        rows, warnings = listed(save(tmp_path / "perf-1.map", text[:length]))
        whole, tail = text[:length].count(b"\n"), text[:length].rfind(b"\n") + 1
        assert rows[:whole] == ROWS[:whole] and len(rows) <= whole + 1
        assert (f"offset {tail}: " in warnings and "cut off" in warnings) == (tail < length)


@pytest.mark.parametrize("junk", [b"x", b"junk" * 100, bytes(64), b"\2\0\0\0\xff\xff\xff\x7f" * 3])
def test_reading_resumes_after_junk(tmp_path, junk):
    dump, starts = three_loads()
    dump.data[starts[1]:starts[1]] = junk
    rows, warnings = listed(dump.write(tmp_path))
    assert rows == ROWS
    assert f"offset {starts[1]}: " in warnings and f"{len(junk)} bytes were skipped" in warnings


@pytest.mark.parametrize("claimed", [100, 100000])
def test_a_torn_record_does_not_swallow_later_ones(tmp_path, claimed):
    dump = Dump()
    torn = dump.load(0x90000, claimed, "torn")
    del dump.data[torn + 70:]
    found, warnings = names(three_loads(dump)[0].write(tmp_path))
    assert found[-3:] == NAMES and f"offset {torn}: " in warnings


def test_records_that_a_fork_repeated_are_listed_once(tmp_path):
    dump, starts = three_loads()
    dump.data += dump.data[starts[0] + 30:]
    dump.load(0x40000, 8, "after")
    assert names(dump.write(tmp_path))[0] == NAMES + ["after"]


def test_a_dump_mangled_as_text_is_refused(tmp_path):
    data = three_loads(Dump(pid=0xC0DE))[0].data.decode(errors="replace")
    assert "text conversion" in listed(save(tmp_path / "a.dump", data), status=1)[1]


def test_staging_completes_a_dump_torn_anywhere(tmp_path):
    dump, starts = three_loads()
    stale = Dump()
    stale.load(0x90000, 8, "stale")
    staged = dump.data[:40] + dump.data[starts[1]:] + bytes(8) + stale.data[40:]
    staging = save(tmp_path / "staging/jit-1.dump", staged)
    for length in range(starts[1], len(dump.data) + 1, 3):
        assert listed(save(tmp_path / "jit-1.dump", dump.data[:length])) == (ROWS, "")
    assert listed(staging) == (ROWS[1:], "")
    found, warnings = names(save(tmp_path / "jit-1.dump", dump.data[: starts[0] + 30]))
    assert found == NAMES[1:] and "cut off" in warnings


MAP_VARIANTS = {
    "plain": TEXT,
    "crlf": TEXT.replace("\n", "\r\n"),
    "cr": TEXT.replace("\n", "\r"),
    "bom": "\ufeff" + TEXT,
    "utf-16": TEXT.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": ("\ufeff" + TEXT).encode("utf-16-be"),
    "utf-16-unmarked": TEXT.encode("utf-16-le") + bytes(10),
    "comments": "# a map\n\n" + TEXT.replace("\n", "\n \t\n// more\n"),
    "spacing": "".join(f" \t{a:x}\t {size:x}\t{name} \n" for a, size, name in ENTRIES),
    "prefixed": "".join(f"0x{a:016X} 0X{size:04X} {name}\n" for a, size, name in ENTRIES),
    "nul-tail": TEXT + "\0" * 5000,
    "nul-hole": "\0" * 100000 + TEXT,
}


@pytest.mark.parametrize("variant", MAP_VARIANTS)
def test_map_variants_read_the_same(tmp_path, variant):
    assert listed(save(tmp_path / "perf-1.map", MAP_VARIANTS[variant])) == (ROWS, "")


def test_half_a_surrogate_pair_in_utf16_spoils_only_itself(tmp_path):
    text = "10 1 a\U0001f600b\n20 1 c\udc00d\n30 1 end\ud800\n40 1 next\n"
    path = save(tmp_path / "perf-1.map", text.encode("utf-16", "surrogatepass") + b"!")
    names = [row[2] for row in listed(path)[0]]
    assert names == ["a\U0001f600b", "c\ufffdd", "end\ufffd", "next"]


@pytest.mark.parametrize("tail", ["", "\0\0\0"])
def test_map_without_its_last_newline(tmp_path, tail):
    assert listed(save(tmp_path / "perf-1.map", TEXT[:-1] + tail))[0] == ROWS


def test_rejected_map_lines_are_counted(tmp_path):
    bad = "5000 10 RegExp:a\nb|c\n5g00 10 digit\n11112222333344445 1 long\n"
    found, warnings = names(save(tmp_path / "perf-1.map", bad + TEXT))
    assert found == ["RegExp:a"] + NAMES
    assert "offset 17: line 2 was rejected" in warnings and "first of 3" in warnings


def test_r2rmap_header_is_not_code(tmp_path):
    assert listed(save(tmp_path / "A.ni.r2rmap", r2r_map(bytes(16), ENTRIES))) == (ROWS, "")


def test_names_stay_text(tmp_path):
    dump = Dump()
    dump.load(0x1000, 8, b'a\n\r\t;"\x1b[2J\xff\\x')
    path = dump.write(tmp_path)
    assert names(path)[0] == ['a\\x0a\\x0d\\x09;"\\x1b[2J\\xff\\x5cx']
    assert "\x1b" not in run(TOOL, "list", path).stdout
    rows = json.loads(run(TOOL, "list", path, "--format", "json").stdout)
    assert rows == [{"address": "0x1000", "size": 8, "name": 'a\n\r\t;"\x1b[2J\\xff\\x'}]


def test_standard_input():
    assert "int a.B.c(long, int)" in run(TOOL, "list", "-", input=TEXT).stdout


@pytest.mark.parametrize("command", ["list", "lint"])
def test_unusable_files_get_a_clear_message(tmp_path, command):
    cases = {
        tmp_path / "missing": "no such file",
        save(tmp_path / "empty", ""): "empty",
        save(tmp_path / "prose", "Not a map\nat all\n"): "neither a jitdump nor a perf map",
        save(tmp_path / "zeros", bytes(4096)): "neither a jitdump nor a perf map",
        TOOL: "neither a jitdump nor a perf map",
        "/dev/null": "device",
    }
    for path, reason in cases.items():
        message = run(TOOL, command, path, status=1).stderr
        assert str(path) in message and reason in message


def test_an_unreadable_file_names_its_owner_and_the_remedy(tmp_path):
    path = write_map(tmp_path, 1, ENTRIES)
    path.chmod(0)
    # Root reads anything, unless it gives up that power.
    as_user = [need("setpriv"), "--bounding-set=-all"] if os.geteuid() == 0 else []
    message = run(*as_user, TOOL, "list", path, status=1).stderr
    assert f"uid {os.geteuid()}" in message and f"chmod u+r {path}" in message
    if os.geteuid() == 0:
        os.chown(path, 12345, -1)
        path.chmod(0o600)
        message = run(*as_user, TOOL, "list", path, status=1).stderr
        assert "uid 12345" in message and f"chown 0 {path}" in message
        assert listed(path) == (ROWS, "")


@pytest.mark.wide
def test_millions_of_map_lines_need_little_memory(tmp_path):
    block = map_text((0x10000 + i * 256, 200, f"JS:*function{i} /a.js:1:1") for i in range(1000))
    path = save(tmp_path / "perf-1.map", block * 2500)
    command = ["/usr/bin/time", "-f", "%M", TOOL, "list", path, "--format", "tsv"]
    need(command[0])
    done = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=True)
    path.unlink()
    assert int(done.stderr) < 64 * 1024


def test_an_emptied_dump_still_lists_what_is_staged(tmp_path):
    staged = Dump(pid=7)
    staged.load(0x1000, 16, "newest")
    staged.write(tmp_path / "staging")
    (tmp_path / "jit-7.dump").touch()
    assert "newest" in run(TOOL, "list", "jit-7.dump").stdout
