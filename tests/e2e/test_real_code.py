"""Code as JITs make it: patched, in pieces, and in a frame that a gate has made."""

import platform
import re
import shutil
import subprocess

import pytest
from harness import PROGRAMS, ROOT, TOOL, need, report, run
from recording import perf_is_allowed

HOST = PROGRAMS / "patching_jit"
RELEASED = ROOT / "tests/released/1.1.0-patches"

x86_only = pytest.mark.skipif(platform.machine() != "x86_64", reason="the host emits x86-64")


def calls_of_site(recording):
    """(target, suffix, samples in the callee, line) for each call in the listing of `site`."""
    text = run(TOOL, "annotate", recording, "site", "--format", "tsv").stdout
    head, *lines = (line.split("\t") for line in text.splitlines())
    rows = [dict(zip(head, line, strict=True)) for line in lines]
    return [
        (row["target"], row["instruction"].partition("(")[2], int(row["called"]), row["line"])
        for row in rows
        if row["instruction"].startswith("call")
    ]


def own_samples(recording):
    return {row.name: row.total for row in report(recording) if row.kind == "jit"}


def assert_each_call_has_its_callees_samples(recording):
    own = own_samples(recording)
    assert calls_of_site(recording) == [
        ("hit", "", own["hit"], "8"),
        ("miss", "before a patch)", own["miss"], "8"),
        ("late", "after a patch)", own["late"], "8"),
    ]


@x86_only
def test_annotate_shows_each_call_that_an_inline_cache_made():
    run(TOOL, "record", "-o", "out", "--", HOST, "patch")
    assert_each_call_has_its_callees_samples("out")
    assert "Patched 2 times" in run(TOOL, "annotate", "out", "site").stdout


def test_the_stored_recording_with_patches():
    assert_each_call_has_its_callees_samples(RELEASED)
    dump = next(RELEASED.glob("jitscope-*/jit-*.dump"))
    assert "-> late" in run(TOOL, "annotate", dump, "site").stdout
    assert "extension" not in run(TOOL, "lint", RELEASED).stdout


@x86_only
def test_an_attached_tool_sees_patches():
    with subprocess.Popen([HOST, "forever"], stdout=subprocess.PIPE) as host:
        try:
            assert host.stdout.readline() == b"ready\n"
            for seconds in (1, 4, 16):  # a loaded machine gives the host less of each second
                shutil.rmtree("out", ignore_errors=True)
                run(TOOL, "record", "-o", "out", "-p", host.pid, "-d", seconds)
                targets = {call[0] for call in calls_of_site("out")}
                if len(targets) == 3:
                    break
        finally:
            host.kill()
    assert targets == {"miss", "hit", "late"}


@x86_only
@pytest.mark.wide
def test_stock_perf_passes_over_patches():
    perf = need("perf")
    if not perf_is_allowed():
        pytest.skip("this machine forbids perf_event_open")
    command = (perf, "record", "-k1", "-e", "cpu-clock:u", "-o", "raw", HOST, "patch")
    run(*command, env={"JITSCOPE": "jitdump", "JITSCOPE_DIR": "."})
    assert run(perf, "inject", "--jit", "-i", "raw", "-o", "jitted").stderr == ""
    names = run(perf, "script", "-i", "jitted", "-F", "ip,sym").stdout.split()
    assert {"miss", "hit", "late"} <= set(names)


@x86_only
def test_pieces_are_one_row_and_namesakes_two():
    run(TOOL, "record", "-o", "out", "--", HOST, "pieces")
    rows = {row.name: row.self for row in report("out") if row.kind == "jit"}
    assert sorted(rows) == ["f (a.src:3)", "f (b.src:3)"]
    lines = {row.name: row.self for row in report("out", "--by", "line")}
    assert 0 < lines["a.src:9"] < rows["f (a.src:3)"]
    assert 0 < lines["b.src:9"] < rows["f (b.src:3)"]


@x86_only
@pytest.mark.parametrize("frames", ["gate", "block"])
def test_a_body_in_a_gates_frame_has_its_caller(frames):
    run(TOOL, "record", "-o", "out", "--", HOST, frames)
    stacks = run(TOOL, "export", "out", "--format", "folded", "--frames", "all", "-o", "-").stdout
    bodies = [line for line in stacks.splitlines() if re.search(r";body\S* \d+$", line)]
    assert bodies and all(";main;" in line for line in bodies)


@x86_only
@pytest.mark.wide
@pytest.mark.parametrize("frames", ["gate", "block"])
def test_debuggers_show_no_frame_between_a_body_and_its_caller(frames):
    env = {"JITSCOPE": "gdb", "DEBUGINFOD_URLS": "", "ASAN_OPTIONS": "detect_leaks=0"}
    lldb = shutil.which("lldb-14") or need("lldb")
    commands = ("-o", "b body", "-o", "run", "-o", "si", "-o", "bt", "-o", "kill")
    output = run(lldb, "--no-lldbinit", "--batch", *commands, "--", HOST, frames, env=env).stdout
    assert re.search(r"frame #0: \S+ JIT\S+`body.*\n +frame #1: \S+ patching_jit`", output)
    commands = ("-iex", "set breakpoint pending on", "-ex", "b body", "-ex", "run", "-ex", "bt")
    output = run(need("gdb"), "-nx", "-batch", *commands, "--args", HOST, frames, env=env).stdout
    assert re.search(r"#0 .* in body .*\n#1 .*patching_jit\.c", output)
