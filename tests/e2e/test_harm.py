"""The tool removes and follows nothing that is not its own, and tells the truth when it fails."""

import csv
import errno
import os
import re
import resource
import shutil
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import BUILD, DEMO, MINIJIT, TOOL, missing, need, report, run
from jitfiles import Dump, write_map
from perfdata import PerfData
from recording import (
    JIT, OUT, TRACEABLE, both_samplers, let_it_run, record, record_command, started, wait_until,
    warnings_of,
)

HOT = [JIT, "dump", "add", "hot"]
PID = 4200001
NOBODY = 65534
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can make another user's files")


def tool(*words, env=None, **options):
    return run(TOOL, *words, env={**TRACEABLE, **(env or {})}, **options)


def jit_names(folder=OUT):
    return [row.name for row in report(folder) if row.kind == "jit"]


def contents(folder):
    return {path.relative_to(folder): path.read_bytes()
            for path in Path(folder).rglob("*") if path.is_file()}


def made_up_recording(folder, names):
    data = PerfData()
    data.exec(PID, 1, "vm")
    data.mmap(PID, 2, 0x10000, 0x10000)
    for number in range(len(names)):
        data.sample(PID, 10 + number, 0x10000 + 16 * number)
    data.write(folder / "perf.data")
    write_map(folder, PID, [(0x10000 + 16 * at, 16, name) for at, name in enumerate(names)])
    return folder


# ---- The user's files ----


def test_recording_again_removes_only_what_was_recorded():
    tool("record", MINIJIT, DEMO)
    [dumps] = OUT.glob("jitscope-*")
    mine = ["jitscope-2026-12-25.html", "jitscope-1.0-notes/draft.txt", "perf-1st-try.map",
            "jitscope-2026-12/jit-7.dump", f"perf-{PID}.map", f"jit-{PID}.dump", "jitted-1.so",
            f"{dumps.name}/notes.txt", ".scratch/notes.txt", ".previous/notes.txt"]
    for name in mine:
        (OUT / name).parent.mkdir(exist_ok=True)
        (OUT / name).write_text("mine")
    (OUT / "jitscope-2026-01").mkdir()
    tool("record", "true")
    assert set(map(str, contents(OUT))) - {"binaries.bin"} == {*mine, "perf.data"}
    assert (OUT / "jitscope-2026-01").is_dir()


def test_export_overwrites_no_file_of_its_recording():
    tool("record", MINIJIT, DEMO, env={"JITSCOPE_DETAIL": "ir"})
    before = contents(OUT)
    assert {path.suffix for path in before} == {".bin", ".data", ".dump", ".txt", ".tsv"}
    for path in before:
        os.symlink(OUT / path, "link")
        for output in OUT / path, "link":
            done = tool("export", "--format", "folded", "-o", output, status=1)
            assert "choose another name" in done.stderr
        os.unlink("link")
    [staging] = OUT.glob("*/staging/*.dump")
    tool("export", staging.parents[1] / staging.name, "--format", "perfmap", "-o", staging,
         status=1)
    assert contents(OUT) == before
    for _ in range(2):
        tool("export", "-o", OUT / "mine.folded")


@as_root
@pytest.mark.parametrize("output", ["link", "folder-link/victim", "file", "my-link", "fifo"])
def test_export_refuses_what_another_user_planted(tmp_path, output):
    recording = made_up_recording(tmp_path, ["f"])
    os.mkdir("sticky")
    os.chmod("sticky", 0o1777)
    Path("victim").write_text("precious")
    Path("sticky/file").touch()
    os.mkfifo("sticky/fifo")
    os.symlink("../victim", "sticky/link")
    os.symlink("..", "sticky/folder-link")
    for name in os.listdir("sticky"):
        os.lchown(f"sticky/{name}", NOBODY, NOBODY)
    os.symlink("link", "sticky/my-link")
    done = tool("export", recording, "--format", "folded", "-o", f"sticky/{output}", status=1)
    assert f"belongs to user {NOBODY}" in done.stderr
    assert Path("victim").read_text() == "precious" and not Path("sticky/file").read_text()
    tool("record", "-o", "sticky/folder-link/new", "true", status=1)
    assert not Path("new").exists()


def test_the_users_own_links_are_followed(tmp_path):
    export = ["export", made_up_recording(tmp_path, ["f"]), "--format", "folded", "-o"]
    os.mkdir("sticky")
    os.chmod("sticky", 0o1777)
    os.symlink("../kept", "sticky/link")
    Path("kept").touch(0o640)
    tool(*export, "sticky/link")
    assert Path("kept").read_text() == tool(*export, "/dev/stdout").stdout != ""
    assert Path("sticky/link").is_symlink() and Path("kept").stat().st_mode & 0o777 == 0o640
    os.symlink("loop", "loop")
    assert "symbolic links" in tool(*export, "loop", status=1).stderr


# ---- Failures ----


def limited(kind, most):
    return lambda: resource.setrlimit(kind, (most, most))


@pytest.mark.parametrize("most", [0, 100, 1000])
def test_a_file_limit_keeps_the_previous_recording(most):
    tool("record", *HOT, "spin", 50)
    before = contents(OUT)
    done = tool("record", *HOT, "spin", 100, preexec_fn=limited(resource.RLIMIT_FSIZE, most),
                status=1)
    assert "ulimit -f" in done.stderr
    kept = OUT / ".previous" if "is kept in" in done.stderr else OUT
    assert contents(kept) == before and jit_names(kept) == ["hot"]
    tool("record", "true")
    assert not list(OUT.glob(".*"))


def test_a_second_failure_still_keeps_the_last_whole_recording():
    tool("record", *HOT, "spin", 50)
    before = contents(OUT)
    for _ in range(2):
        tool("record", *HOT, "spin", 100, preexec_fn=limited(resource.RLIMIT_FSIZE, 1000), status=1)
    assert contents(OUT / ".previous") == before


@pytest.mark.parametrize("most", range(5, 24, 2))
def test_too_few_descriptors_are_named_as_the_cause(most):
    done = tool("record", *HOT, "spin", 100, preexec_fn=limited(resource.RLIMIT_NOFILE, most),
                status=None)
    if done.returncode:
        assert done.returncode == 1 and "ulimit -n" in done.stderr
    else:
        assert jit_names() == ["hot"]


@both_samplers
@pytest.mark.parametrize("removal", [f"rm -r {OUT}", f"rm {OUT}/*", f"mv {OUT} elsewhere"])
def test_a_removed_folder_is_saved_again_and_said(sampler, removal):
    script = f'{removal}; "$@"; sleep 0.1'
    done = record(sampler, "sh", "-c", script, "sh", *HOT, "spin", 100, status=1)
    assert "was removed while recording" in done.stderr
    assert jit_names() == ["hot"]


@both_samplers
def test_a_killed_record_leaves_names_and_the_previous_recording(sampler):
    record(sampler, JIT, "dump", "add", "old", "spin", 50)
    with started(*record_command(sampler, *HOT, "ready", "spin", 0)) as recorder:
        let_it_run(int(recorder.stdout.readline()))
        wait_until(lambda: "hot" in tool("report", status=None).stdout)
        recorder.kill()
    assert jit_names() == ["hot"] and jit_names(OUT / ".previous") == ["old"]
    assert "was killed" in tool("report").stderr


def test_a_dump_with_a_suffix_is_gathered():
    script = """if 1:
        import mmap, os, sys, time
        path = f"theirs/jit-{os.getpid()}-7.dump"
        os.rename(sys.argv[1], path)
        marker = mmap.mmap(os.open(path, os.O_RDONLY), 0, mmap.MAP_PRIVATE, mmap.PROT_EXEC | 1)
        while time.process_time() < 0.2: pass
        print(os.getpid())"""
    os.mkdir("theirs")
    original = Dump(PID).write(Path("theirs"))
    written = Path(original).read_bytes()
    pid = int(tool("record", "/usr/bin/python3", "-c", script, original).stdout)
    assert (OUT / f"jit-{pid}.dump").read_bytes() == written and not os.listdir("theirs")


def test_the_library_is_named_without_a_tmpdir():
    tool("record", MINIJIT, DEMO, env={"TMPDIR": "/proc/absent"})
    assert report(OUT)[0].kind == "jit"


ERRORS = {
    errno.EMFILE: "openat openat2 socketpair pidfd_open perf_event_open eventfd2 pipe2 fcntl",
    errno.ENOSPC: "pwrite64 mkdir mkdirat rename renameat renameat2 symlink sendfile",
    errno.EAGAIN: "clone clone3",
}
# A sound kernel never fails these, or the C library could not go on if it did.
INFALLIBLE = """brk mmap munmap mprotect mremap madvise exit_group execve rt_sigaction close
    rt_sigprocmask rt_sigreturn futex getpid gettid geteuid getpgrp uname clock_gettime
    set_robust_list"""
SEARCHES = ["access", "readlink"]  # by the hundred: along PATH, and for each part of a path


def system_calls(command):
    """Each system call of the tool's first thread, from its `main` on, as a name and a number.

    Of the calls that differ only in numbers, as a loop's do, the first and the last stand for all.
    """
    run(need("strace"), "-o", "calls.txt", "-y", "-s", 0, *command, env=TRACEABLE)
    counts, first, last, in_main = Counter(), {}, {}, False
    for line in Path("calls.txt").read_text().splitlines():
        name = line.partition("(")[0]
        counts[name] += 1
        in_main |= "SIGXFSZ" in line
        if in_main and name.isidentifier() and name not in INFALLIBLE.split():
            shape = name if name in SEARCHES else re.sub(r"0x\w+|\d+", "", line)
            first.setdefault(shape, (name, counts[name]))
            last[shape] = name, counts[name]
    return sorted({*first.values(), *last.values()})


def with_each_fault(command, fault_for, check):
    """Runs the command in a copy of the folder `model`, once for each of its system calls."""
    def attempt(call):
        folder = Path(shutil.copytree("model", "%s-%d" % call))
        injection = f"inject={call[0]}:{fault_for(call[0])}:when={call[1]}"
        done = run("strace", "-o", "/dev/null", "-e", f"trace={call[0]}", "-e", injection, *command,
                   cwd=folder, env=TRACEABLE, status=None, timeout=30)
        problem = check(call[0], folder / OUT, done)
        shutil.rmtree(folder)
        return problem and f"{call}: {problem}: {done.returncode}: {done.stderr}"

    os.chdir(shutil.copytree("model", "trial"))
    calls = [call for call in system_calls(command) if fault_for(call[0])]
    os.chdir("..")
    assert len(calls) > 10
    with ThreadPoolExecutor(4) as pool:
        problems = list(filter(None, pool.map(attempt, calls)))
    assert not problems, "\n".join(problems)


@pytest.fixture
def previous():
    """The files of a recording in the folder `model`, which also holds one of the user's."""
    os.mkdir("model")
    tool("record", JIT, "dump", "add", "old", cwd="model")
    files = contents("model" / OUT)
    ("model" / OUT / "notes.txt").write_text("mine")
    return files


def holds(out, files):
    return any(files.items() <= contents(place).items() for place in (out, out / ".previous"))


def test_each_system_call_may_fail(previous):
    def error_for(name):
        return next((error for error, names in ERRORS.items() if name in names.split()), errno.EIO)

    def check(name, out, done):
        if not (out / "notes.txt").exists():
            return "the user's file is lost"
        error = error_for(name)
        is_named = ("open files" if error == errno.EMFILE else os.strerror(error)) in done.stderr
        if done.returncode and (done.returncode not in (1, 126) or not is_named):
            return "the cause is not named"
        if is_named and (done.returncode == 0 or holds(out, previous)):
            return None
        dumps = [path for path in out.glob("jit-*.dump") if not path.is_symlink()]
        has_samples = " 0 samples" not in done.stderr
        if not (has_samples and dumps and b"hot" in dumps[0].read_bytes()
                and bytes(dumps[0].resolve()) in (out / "perf.data").read_bytes()):
            return "the previous recording is lost" if done.returncode else "no names, in silence"
        return None

    command = record_command("perf", *HOT, "spin", 20)
    with_each_fault(command, lambda name: f"error={errno.errorcode[error_for(name)]}", check)


def test_record_may_be_killed_at_each_change_to_its_folder(previous):
    def check(_, out, __):
        new = tool("report", out, status=None).stdout
        done = tool("record", "-o", out, "./absent", status=None)
        if done.returncode != 127:
            return f"the folder is refused ({done.stderr})"
        return None if "hot" in new or holds(out, previous) else "both recordings are lost"

    changes = "mkdir mkdirat rename renameat symlink unlink unlinkat rmdir pwrite64".split()
    command = record_command("perf", *HOT, "spin", 20)
    with_each_fault(command, lambda name: name in changes and "signal=KILL", check)


@pytest.mark.wide
def test_a_failed_attach_loads_no_agent():
    if not (BUILD / "adapters/libjitscope_jvmti.so").exists():
        missing("the JVM agent")
    Path("Idle.java").write_text("""class Idle { public static void main(String[] words)
        throws Exception { System.out.println(); Thread.sleep(60000); } }""")
    with started(need("java"), "-XX:-UsePerfData", "Idle.java") as jvm:
        jvm.stdout.readline()
        record("ptrace", "--call-graph", "fp", "-e", "cycles", "-p", jvm.pid, status=1)
        assert "jitscope" not in Path(f"/proc/{jvm.pid}/maps").read_text()
    assert "agent" in tool("record", "--help").stdout


# ---- Names ----

ODD_NAMES = ["a b:c,d=e", "it's \"$HOME\" `x` {scratch}", "-x*[%s]\\x41", "new\nline\u202e é"]


@both_samplers
@pytest.mark.parametrize("name", ODD_NAMES)
def test_any_folder_name_works_and_the_suggested_command_runs(sampler, name):
    Path("x.mini").write_text(DEMO.read_text())
    done = record(sampler, "-o", name, "-d", "0.3", MINIJIT, "x.mini",
                  env={"JITSCOPE_DETAIL": "ir"})
    assert warnings_of(done.stderr) == []
    suggestion = re.search("see them with `jitscope (.*)`$", done.stderr)[1]
    assert "\tjit\t" in run("bash", "-c", f'"$0" {suggestion} --format tsv', TOOL).stdout


@pytest.mark.parametrize("name", ODD_NAMES)
def test_runtimes_get_a_folder_that_needs_no_quotes(name):
    script = 'test -d "$JITDUMPDIR" && printf %s "$JITDUMPDIR"'
    scratch = tool("record", "-o", name, "sh", "-c", script).stdout
    assert re.fullmatch(r"[\w/.+-]+", scratch) and not Path(scratch).exists()


def test_a_spreadsheet_takes_each_name_as_text(tmp_path):
    names = ["=1+1", "+a", "-b", "@c", '"d', "'e", "f=-\"'"]
    text = tool("report", made_up_recording(tmp_path, names), "--by", "symbol", "--format", "tsv")
    rows = list(csv.reader(text.stdout.splitlines(), delimiter="\t"))[1:]
    assert sorted(row[3] for row in rows) == sorted(
        [r"\x3d1+1", r"\x2ba", r"\x2db", r"\x40c", r"\x22d", r"\x27e", "f=-\"'"])


@pytest.mark.parametrize("form", ["table", "tsv", "json"])
def test_no_name_changes_the_terminals_layout(tmp_path, form):
    controls = "\u061c\u200e\u200f\u2028\u2029\u202a\u202e\u2066\u2069"
    recording = made_up_recording(tmp_path, [f"é{control}z" for control in controls])
    for words in ["report", recording], ["list", recording / f"perf-{PID}.map"]:
        shown = tool(*words, "--format", form).stdout
        assert shown.count("é") >= len(controls) and not set(controls) & set(shown)
