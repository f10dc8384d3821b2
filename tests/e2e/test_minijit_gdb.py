"""gdb shows the example JIT's lines, inlined calls and whole stacks, in both tiers."""

import re
from pathlib import Path

import pytest
from harness import need, run
from test_minijit_profilers import NESTED, minijit


def gdb(tier, *commands):
    Path("x.gdb").write_text("\n".join(["set breakpoint pending on", *commands]) + "\n")
    # LeakSanitizer cannot run under a debugger.
    return run(need("gdb"), "-nx", "-batch", "-x", "x.gdb", "--args",
               *minijit(NESTED % 1, "--tier", tier),
               env={"JITSCOPE": "gdb", "ASAN_OPTIONS": "detect_leaks=0"}).stdout


def backtraces(text):
    """For each backtrace, its frames as (function, file:line or None)."""
    frame = r"^#\d+ +(?:0x\w+ in )?(?:\w+: )?(\S+) .*?(?: at (\S+))?$"
    return [re.findall(frame, "#0" + part, re.M) for part in re.split("^#0", text, flags=re.M)[1:]]


@pytest.mark.parametrize("tier", ["baseline", "optimised"])
def test_gdb_shows_lines_and_inlined_frames(tier):
    (frames,) = backtraces(gdb(tier, "break x.mini:17", "run", "bt"))
    assert [(name, Path(place).name) for name, place in frames[:4]] == [
        ("step", "x.mini:17"), ("inner", "x.mini:11"), ("outer", "x.mini:6"), ("main", "x.mini:3")]
    assert [name for name, _ in frames[4:]] == ["enter_stub", "run_main", "main"]


@pytest.mark.parametrize("tier", ["baseline", "optimised"])
def test_gdb_has_a_whole_stack_at_every_instruction(tier):
    text = gdb(tier, "break inner", "run", "delete", "up-silently", "set $caller = $sp",
               "down-silently", "while $sp < $caller", "bt", "nexti", "end")
    stacks = [[name for name, _ in frames if name != "step"] for frames in backtraces(text)]
    assert len(stacks) > 30
    assert all(stack == ["inner", "outer", "main", "enter_stub", "run_main", "main"]
               for stack in stacks)
