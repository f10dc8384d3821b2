"""A recording as one .tar.zst or .tar.gz file."""

import gzip
import io
import os
import signal
import subprocess
import tarfile
from pathlib import Path

import pytest

from harness import DEMO, MINIJIT, ROOT, TOOL, need, report, run
from recording import record, wait_until

FIRST = ROOT / "tests/released/1.0.0"


@pytest.fixture(autouse=True)
def nothing_is_left_behind(tmp_path, monkeypatch):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    yield
    assert not list(scratch.iterdir())


def packed(*entries):
    """An archive of a good recording and more entries, each a name and other fields."""
    with tarfile.open("in.tar.gz", "w:gz", compresslevel=1) as archive:
        archive.add(FIRST, "top")
        for name, fields in entries:
            entry = tarfile.TarInfo(name)
            for key, value in fields.items():
                setattr(entry, key, value)
            archive.addfile(entry, io.BytesIO())
    return "in.tar.gz"


@pytest.mark.parametrize("name", ["run.tar.zst", "run.tar.gz"])
def test_every_command_reads_what_tar_unpacks(name):
    assert f"jitscope report {name}" in record("ptrace", "-o", name, MINIJIT, DEMO).stderr
    assert {path.name for path in Path().iterdir()} == {name, "scratch"}
    assert Path(name).stat().st_mode & 0o077 == 0
    need("zstd" if name.endswith("zst") else "gzip")
    run(need("tar"), "xf", name)
    hottest = next(row.name for row in report("run", "--by", "symbol") if row.kind == "jit")
    for words in (["report", "--by", "line"], ["list"], ["annotate", hottest, "--format", "tsv"],
                  ["export", "--format", "folded", "-o", "-"], ["diff", "run", "--format", "tsv"],
                  ["export", "--format", "perfmap", "-o", "-"]):
        whole, unpacked = (run(TOOL, words[0], path, *words[1:]).stdout for path in (name, "run"))
        assert whole == unpacked and whole.count("\n") > 2
    assert "loads" in run(TOOL, "lint", name).stdout
    assert sum(row.self for row in report(name, name)) == 2 * sum(row.self for row in report(name))


@pytest.mark.parametrize("words", [[FIRST, "."], [FIRST.parent.parent, "released/1.0.0"]])
def test_an_archive_that_tar_made(words):
    run(need("tar"), "czf", "any name", "-C", *words)
    assert report("any name") == report(FIRST)


def test_an_older_archive_stays_until_the_new_one_is_whole():
    before = Path(packed()).read_bytes()
    record("ptrace", "-o", "in.tar.gz", "./no-such-program", status=127)
    assert Path("in.tar.gz").read_bytes() == before
    assert "being read" in run(TOOL, "export", "in.tar.gz", "--format", "pprof", "-o", "in.tar.gz",
                               status=1).stderr
    record("ptrace", "-o", "in.tar.gz", "sh", "-c", "exit 3", status=3)
    assert Path("in.tar.gz").read_bytes() != before
    assert {path.name for path in Path().iterdir()} == {"in.tar.gz", "scratch"}


def test_an_incomplete_recording_replaces_no_archive():
    before = Path(packed()).read_bytes()
    done = record("ptrace", "-o", "in.tar.gz", "sh", "-c", "rm -r in.tar.gz.*", status=1)
    assert "the recording is in the folder" in done.stderr
    assert Path("in.tar.gz").read_bytes() == before


def test_names_that_cannot_be_written():
    Path("notes.tar.gz").write_text("not an archive")
    assert "left alone" in record("ptrace", "-o", "notes.tar.gz", "true", status=1).stderr
    assert "-o" in record("ptrace", "-o", "missing/a.tar.gz", "true", status=1).stderr
    record("ptrace", "-o", "a.tar.gz", "--every", 1, "true", status=2)


def test_the_folder_stays_if_it_cannot_be_packed():
    done = record("ptrace", "-o", "a.tar.gz", "mkdir", "a.tar.gz", status=1)
    folder = done.stderr.split("the recording is in the folder ")[1].strip()
    assert (Path(folder) / "perf.data").is_file()


@pytest.mark.parametrize(
    "name, fields, reason",
    [
        ("../../../outside", {}, "leaves the folder"),
        ("top/../../../../outside", {}, "leaves the folder"),
        ("{here}/outside", {}, "leaves the folder"),
        ("a/" * 40 + "file", {}, "too deep"),
        ("top/link", {"type": tarfile.SYMTYPE, "linkname": "../../../.."}, "is a link"),
        ("top/link", {"type": tarfile.LNKTYPE, "linkname": "top/perf.data"}, "is a link"),
        ("top/pipe", {"type": tarfile.FIFOTYPE}, "special file"),
        ("top/perf.data", {}, "each name once"),
    ],
)
def test_entries_that_are_refused(name, fields, reason):
    done = run(TOOL, "report", packed((name.format(here=Path.cwd()), fields)), status=1)
    assert "in.tar.gz" in done.stderr and reason in done.stderr
    assert not Path("outside").exists()


def test_a_huge_entry_is_refused_before_it_is_written():
    entry = tarfile.TarInfo("perf.data")
    entry.size = 17 << 30
    Path("huge.tar.gz").write_bytes(gzip.compress(entry.tobuf() + bytes(1 << 16)))
    assert "over the limit of 16 GiB" in run(TOOL, "report", "huge.tar.gz", status=1).stderr


def test_a_cut_or_foreign_file():
    whole = Path(packed()).read_bytes()
    for damaged in (whole[: len(whole) // 2], gzip.compress(b"some text\n" * 100)):
        Path("in.tar.gz").write_bytes(damaged)
        assert "in.tar.gz is cut off, damaged" in run(TOOL, "report", "in.tar.gz", status=1).stderr


def test_the_temporary_folder_goes_even_if_the_tool_is_killed():
    os.mkfifo("never read")
    command = [TOOL, "export", packed(), "--format", "folded", "-o", "never read"]
    with subprocess.Popen(command) as process:
        wait_until(lambda: list(Path("scratch").glob("*/*/top/perf.data")))
        process.send_signal(signal.SIGKILL)
    wait_until(lambda: not os.listdir("scratch"))
