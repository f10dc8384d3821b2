"""Profiles and coverage as files: where they go, and what LLVM's own tools make of them."""

import fcntl
import os
import re
import socket
import struct
import subprocess
from pathlib import Path

import pytest
from harness import DEPS, PROGRAMS, need, run

HOST = PROGRAMS / "profile_host"
RAW_VERSIONS = {14: 8, 18: 9, 19: 10, 22: 10}
releases = pytest.mark.parametrize("release", RAW_VERSIONS)

# What tests/support/profiles.h says of one run, a line of text a word.
SAMPLE = {
    "main": "1 2 3 7 2 0 1 3 foo:7 bar:3 **_External_Symbol_**:2 1 1 2 8:5 4096:2",
    "foo": "1 2 7 0 2 0 1 0 1 1 0",
    "bar": "1 2 3 0 2 0 1 0 1 1 0",
}
SOURCE = """\
func sign(x) {
    if (x < 0) {
        return -1
    } else {
        return 1
    }
    done()
}

func unused() {
    return 0
}
"""


def host(outputs, *steps, status=0):
    return run(HOST, *steps, env={"JITSCOPE": outputs, "JITSCOPE_DIR": Path.cwd()}, status=status)


def llvm(tool, release, *words):
    from_conda = release in (18, 22)
    path = DEPS / f"llvm-{release}/bin/llvm-{tool}" if from_conda else f"llvm-{tool}-{release}"
    done = run(need(path), *words)
    assert done.stderr == ""
    return done.stdout


def functions(text):
    """Each function of a text profile, with its other lines joined."""
    blocks = [re.findall(r"^[^#:\n].*", block, re.M) for block in text.split("\n\n")]
    return {b[0]: " ".join(line.replace(" ", "_") for line in b[1:]) for b in blocks if b}


def main_of(path):
    """The counts and sites of the sample's main, through our own reader."""
    host("proftext:loaded=yes:path=copy", f"load={path}")
    text = Path("copy").read_text()
    Path("copy").unlink()
    return functions(text)["main"]


def main_after(runs):
    counts = (3 * runs, 7 * runs, 7 * runs, 3 * runs, 2 * runs, 5 * runs, 2 * runs)
    return "1 2 {} {} 2 0 1 3 foo:{} bar:{} **_External_Symbol_**:{} 1 1 2 8:{} 4096:{}".format(
        *counts
    )


def files():
    return sorted(os.listdir())


@pytest.mark.parametrize("ending", [["close"], []])
def test_files_appear_at_close_and_at_exit(ending):
    pid = host("profraw,proftext,coverage", "sample", *ending).stdout.strip()
    stem = re.fullmatch(rf"(jit-{pid}-\w+)\.o", files()[0])[1]
    assert files() == [f"{stem}.o", f"{stem}.profraw", f"{stem}.proftext"]
    assert functions(Path(f"{stem}.proftext").read_text()) == SAMPLE
    assert main_of(f"{stem}.profraw") == SAMPLE["main"]


def test_a_path_is_a_pattern_and_survives_chdir():
    os.mkdir("elsewhere")
    pid = host("profraw:path=%h-%p-%%.raw", "sample", "cd=elsewhere").stdout.strip()
    assert set(files()) == {f"{socket.gethostname()}-{pid}-%.raw", "elsewhere"}


def test_a_child_writes_only_its_own_counts():
    pid = host("proftext:path=%p", "sample", "quiet-child").stdout.strip()
    (child,) = set(files()) - {pid}
    assert main_of(pid) == main_after(1)
    assert main_of(child) == "1 2 0 100 2 0 1 0 1 1 0"


@pytest.mark.parametrize("kind", ["profraw", "proftext"])
def test_many_processes_merge_into_one_file(kind):
    host(f"{kind}:merge=yes", "sample", "flush", "sample", "children=24", "flush", "sample")
    assert files() == [f"jit.{kind}"]
    assert main_of(f"jit.{kind}") == main_after(3 + 24 * 2)


def test_a_merge_waits_for_the_lock():
    env = {**os.environ, "JITSCOPE": "profraw:merge=yes:path=all"}
    with open("all.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        waiting = subprocess.Popen([HOST, "sample"], env=env, stdout=subprocess.PIPE)
        waiting.stdout.readline()
        host("profraw:path=all", "sample", "sample")
    waiting.communicate(timeout=60)
    assert main_of("all") == main_after(3)
    assert files() == ["all"]


def test_a_damaged_file_is_not_merged_into():
    Path("all").write_text("notes\nof mine\n")
    done = host("profraw:merge=yes:path=all", "sample", "flush", status=1)
    assert re.search(r"cannot merge into \S*all: it is damaged at line 2", done.stderr)
    assert Path("all").read_text() == "notes\nof mine\n"
    assert files() == ["all"]


@pytest.mark.parametrize("output", ["profraw", "profraw:merge=yes", "proftext", "coverage"])
def test_a_failed_write_leaves_the_earlier_file(output):
    host(f"{output}:path=out", "sample", "covered")
    earlier = Path("out").read_bytes()
    done = host(f"{output}:path=out", "sample", "limit=100", "flush", status=1)
    assert "File too large" in done.stderr
    assert Path("out").read_bytes() == earlier
    assert files() == ["out"]


def test_version_11_has_its_layout():
    """No reader of version 11 is at hand, so this spells out InstrProfData.inc of LLVM 23."""
    host("profraw:version=11:path=out", "sample")
    data = Path("out").read_bytes()
    header = struct.unpack_from("=19Q", data)
    assert header == (0xFF6C70726F667281, 11, 0, 3, 0, 6, *[0] * 6, 14, *[0] * 5, 2)
    foo = struct.unpack_from("=QQqqqQQI3HHI", data, 152 + 72)
    assert foo == (0x5CF8C24CDB18BDAC, 1, 16 - 72, 0, 0, foo[0], 0, 2, 1, 1, 0, 0, 0)
    assert struct.unpack_from("=6Q", data, 152 + 3 * 72) == (3, 7, 7, 0, 3, 0)


@pytest.mark.wide
@releases
@pytest.mark.parametrize("kind", ["profraw", "proftext"])
def test_llvm_shows_and_merges(release, kind):
    output = f"profraw:version={RAW_VERSIONS[release]}" if kind == "profraw" else kind
    host(f"{output}:path=one", "sample")
    host(f"{output}:path=empty")
    shown = llvm("profdata", release, "show", "--function=main", "--counts", "--ic-targets", "one")
    assert "Function count: 3\n" in shown and "Block counts: [7]" in shown
    assert re.findall(r"\[ *0, (foo|bar), *(\d+) \]", shown) == [("foo", "7"), ("bar", "3")]
    assert functions(llvm("profdata", release, "merge", "--text", "one", "-o", "-")) == SAMPLE

    llvm("profdata", release, "merge", "one", "one", "empty", "-o", "indexed")
    llvm("profdata", release, "merge", "--text", "indexed", "-o", "text")
    assert functions(Path("text").read_text())["main"] == main_after(2)
    assert main_of("text") == main_after(2)
    assert "merge --text" in host("proftext", "load=indexed", status=1).stderr


@pytest.mark.wide
@releases
def test_hostile_names_stay_names(release):
    names = ["é", "#a", "12", "$1", ":ir", "a\1b", "a\n9\n1\n9", "a\\x01b", " ", "0x10"]
    written = ["é", r"\x23a", "12", "$1", r"\x3air", r"a\x01b", r"a\x0a9\x0a1\x0a9", r"a\x5cx01b"]
    outputs = f"profraw:version={RAW_VERSIONS[release]}:path=raw,proftext:path=text,coverage:path=o"
    host(outputs, *(f"function={name}" for name in names))
    llvm("profdata", release, "merge", "raw", "text", "-o", "indexed")
    lcov = llvm("cov", release, "export", "-format=lcov", "o", "-instr-profile=indexed")
    found = {name: int(count) for count, name in re.findall(r"^FNDA:(\d+),(.*)", lcov, re.M)}
    assert found == {name: 2 * (i + 1) for i, name in enumerate(written + names[-2:])}


@pytest.mark.wide
@releases
def test_coverage_marks_exactly_the_lines_that_never_ran(release):
    Path("sign.x").write_text(SOURCE)
    os.mkdir("out")
    outputs = f"profraw:version={RAW_VERSIONS[release]}:path=out/raw,coverage:path=out/map.o"
    host(outputs, "sample", "covered", "function=other", "cd=/")
    os.chdir("out")
    llvm("profdata", release, "merge", "raw", "-o", "indexed")
    words = ["map.o", "-instr-profile=indexed", Path("../sign.x").resolve()]
    lines = re.findall(r"^ *\d+\| *(\d*)\|", llvm("cov", release, "show", *words), re.M)
    assert lines == ["5", "5", "0", "5", "5", "5", "5", "5", "", "0", "0", "0"]
    assert re.search(r"TOTAL +4 +2 +50.00% +2 +1 ", llvm("cov", release, "report", *words))


def test_coverage_warns_of_functions_that_share_a_name():
    assert "latest function named 'f'" in host("coverage", "function=f", "function=f").stderr


@pytest.mark.wide
def test_a_profile_from_clang_loads():
    Path("a.c").write_text("int main(void) { for (int i = 0; i < 7; i++); return 0; }")
    flags = ["-fprofile-instr-generate", "-mllvm", "-enable-name-compression=false"]
    run(need("clang"), *flags, "a.c", "-o", "a")
    run("./a", env={"LLVM_PROFILE_FILE": "raw"})
    assert main_of("raw").endswith(" 2 1 7")
