"""The library's files, seen from other processes and by stock perf."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from harness import BUILD, PROGRAMS, ROOT, TOOL, missing, need, report, run
from sampled import by_perf, only_x86_64

HOST = PROGRAMS / "writer_host"
BOTH = {"JITSCOPE": "jitdump,perfmap", "JITSCOPE_DIR": "."}


def names(path):
    rows = run(TOOL, "list", path, "--format", "tsv").stdout.split("\n")[1:-1]
    return [row.split("\t")[2] for row in rows]


def dumps(pid):
    return sorted(Path().glob(f"jitscope-{pid}-*/jit-{pid}.dump"))


@pytest.fixture
def map_of():
    """Gives a process's perf map, and deletes it after the test."""
    paths = set()

    def path_of(pid):
        paths.add(path := Path(f"/tmp/perf-{pid}.map"))
        return path

    yield path_of
    for path in paths:
        path.unlink(missing_ok=True)


def test_a_report_is_readable_at_once_and_after_sigkill(map_of):
    with subprocess.Popen([HOST, "wait"], env=os.environ | BOTH, stdout=subprocess.PIPE) as host:
        try:
            pid = int(host.stdout.readline())
            while_alive = names(dumps(pid)[0]), map_of(pid).read_bytes()
        finally:
            host.kill()
    assert (names(dumps(pid)[0]), map_of(pid).read_bytes()) == while_alive
    assert while_alive[0] == [r'a\x0ab\x0d\x09;"\x1b[31m\xff']
    assert re.fullmatch(rb'[0-9a-f]+ 10 a\\x0ab\\x0d\\x09;"\\x1b\[31m\\xff\n', while_alive[1])


@pytest.mark.parametrize("kills", [30, pytest.param(1000, marks=pytest.mark.wide)])
def test_kills_at_random_moments_lose_nothing(kills):
    assert f"{kills} kills lost none" in run(PROGRAMS / "kill_writers", kills, timeout=900).stdout


def test_with_no_output_there_is_no_file_and_no_system_call(tmp_path):
    run(need("strace"), "-o", "trace", HOST, "quiet", env={"TMPDIR": tmp_path})
    trace = Path("trace").read_text()
    calls = set(re.findall(r"^(\w+)\(", trace.split("getppid")[1], re.M))
    assert calls <= {"brk", "mmap", "munmap", "madvise"}
    assert "O_CREAT" not in trace and "mkdir" not in trace


@pytest.mark.parametrize("mode, last", [("return", "from atexit"), ("_exit", "before _exit")])
def test_reports_at_the_edges_of_life_arrive(map_of, mode, last):
    pid = int(run(HOST, mode, env=BOTH | {"REPORT_AT_EDGES": 1}).stdout)
    assert names(map_of(pid)) == names(dumps(pid)[0]) == ["from a constructor", last]


def test_a_fork_that_runs_no_handlers_is_noticed(map_of):
    parent, child = map(int, run(HOST, "bare-fork", env=BOTH).stdout.split())
    assert names(map_of(parent)) == names(dumps(parent)[0]) == ["parent's"]
    assert names(map_of(child)) == names(dumps(child)[0]) == ["parent's", "child's"]


def record_host(mode):
    """Gives the pids that the host prints."""
    by_perf("sh", "-c", 'exec "$@" >pids', "sh", HOST, mode, stacks=None, env=BOTH)
    return map(int, Path("pids").read_text().split())


def injected_shares():
    """The percentage of each symbol in stock perf."""
    assert run("perf", "inject", "--jit", "-i", "perf.data", "-o", "jit.data").stderr == ""
    table = run("perf", "report", "-i", "jit.data", "--stdio", "--sort", "sym").stdout
    return {name: float(share) for share, name in re.findall(r"([\d.]+)%\s+\[\.\] (\S+)", table)}


@only_x86_64
def test_a_child_runs_inherited_code_under_its_name(map_of):
    parent, child = record_host("fork")
    assert names(map_of(parent)) == names(dumps(parent)[0]) == ["inherited"]
    assert names(map_of(child)) == names(dumps(child)[0]) == ["inherited", "own"]
    assert {row.name for row in report(".", "--pid", child)[:2]} == {"inherited", "own"}
    map_of(child).unlink()
    shares = injected_shares()
    assert shares["inherited"] > 10 and shares["own"] > 10


@only_x86_64
def test_another_jit_in_the_process_is_unharmed(map_of):
    (pid,) = record_host("foreign")
    ours, theirs = ([f"{who}_{i:04}" for i in range(1000)] for who in ("ours", "theirs"))
    assert sorted(names(map_of(pid))) == ours + theirs
    assert names(f"jit-{pid}.dump") == theirs
    assert names(dumps(pid)[0]) == ours
    map_of(pid).unlink()
    shares = injected_shares()
    assert shares["ours_0000"] > 10 and shares["theirs_0000"] > 10


MODULE = """
#include "jitscope.h"
static struct jitscope *scope;
static char code[16];
void start(void) { jitscope_open(0, &scope); }
void report(const char *name) { jitscope_add(scope, code, sizeof code, name); }
void stop(void) { jitscope_close(scope); }
"""
LOADER = """
import _ctypes, ctypes, os
a, b = ctypes.CDLL("./a.so"), ctypes.CDLL("./b.so")
a.start(); a.report(b"in a"); b.start(); b.report(b"in b")
a.stop(); _ctypes.dlclose(a._handle)
if os.fork() == 0:
    os._exit(0)
assert os.wait()[1] == 0
b.report(b"in b again")
print(os.getpid())
"""


def test_two_copies_of_the_library_share_a_process(map_of):
    for module in "a.so", "b.so":
        library = BUILD / "libjitscope.a"
        flags = ["-shared", "-fPIC", "-I", ROOT / "include", "-pthread", "-o", module]
        run("cc", "-x", "c", "-", "-x", "none", library, *flags, input=MODULE)
    pid = int(run(need("python3"), "-c", LOADER, env=BOTH).stdout)
    assert names(map_of(pid)) == ["in a", "in b", "in b again"]
    assert sorted(names(dump) for dump in dumps(pid)) == [["in a"], ["in b", "in b again"]]


@pytest.mark.parametrize(
    "options, advice",
    [("size=400k", "free some space"), ("ro", "permissions"), ("noexec", "not mounted noexec")],
)
def test_a_full_or_restricted_file_system_is_explained(options, advice):
    private = [need("unshare"), "--map-root-user", "--mount"]
    if run(*private, "true", status=None).returncode != 0:
        missing("the right to make namespaces")
    Path("small").mkdir()
    check = f"{TOOL} lint small/*/jit-*.dump" if "size" in options else "true"
    script = f"mount -t tmpfs -o {options} none small && {HOST} quiet && {check}"
    done = run(*private, "sh", "-c", script, env={"JITSCOPE": "jitdump", "JITSCOPE_DIR": "small"})
    messages = done.stderr.splitlines()
    assert "small" in messages[0] and advice in messages[0]
    assert sum(advice in message for message in messages) == 1
