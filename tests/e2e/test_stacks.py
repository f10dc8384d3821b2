"""Whole stacks from `--call-graph dwarf`, through native and JIT frames."""

import re
from pathlib import Path

import pytest

from harness import DEMO, DEPS, MINIJIT, PROGRAMS, TOOL, need, report, run
from sampled import by_perf, by_tool, only_x86_64, stacks

pytestmark = only_x86_64
PACKED = PROGRAMS / "packed_jit"
CHAIN = ("jit_a", "jit_b", "jit_c")


def totals(recording):
    return {row.name: row.total for row in report(recording, "--by", "symbol")}


def leaf_stacks(recording):
    """The distinct stacks that end in `leaf`."""
    found = {stack: count for stack, count in stacks(recording).items() if stack[-1] == "leaf"}
    assert sum(found.values()) >= 10
    return found


def assert_chain(recording, *chain):
    for stack in leaf_stacks(recording):
        assert stack[-len(chain):] == chain
    counts = totals(recording)
    assert all(counts[name] >= counts["leaf"] for name in chain)


def test_packed_functions_without_frame_pointers():
    recording = by_perf(PACKED, "tables")
    assert_chain(recording, "main", *CHAIN, "leaf")
    assert totals(recording)["_start"] >= totals(recording)["leaf"]


@pytest.mark.parametrize("sampler", [[], ["--sampler", "ptrace"]], ids=["default", "ptrace"])
def test_our_own_samplers(sampler):
    recording = by_tool(PACKED, "tables", options=["--call-graph", "dwarf", *sampler])
    assert_chain(recording, "main", *CHAIN, "leaf")


def test_frame_notes_of_packed_functions():
    env = {"JITSCOPE": "jitdump", "JITSCOPE_DIR": Path.cwd()}
    assert_chain(by_perf(PACKED, "library", env=env), "main", *CHAIN, "leaf")


def test_frame_pointers_stand_in_for_tables():
    assert_chain(by_perf(PACKED, "frame-pointers"), "main", *CHAIN, "leaf")


def test_a_second_thread():
    assert_chain(by_perf(PACKED, "thread"), "worker", *CHAIN, "leaf")


def test_a_signal_frame_is_passed():
    for stack in leaf_stacks(by_perf(PACKED, "signal", stacks="dwarf,32768")):
        start = stack.index("main")
        assert stack[start:start + 5] == ("main", *CHAIN, "interrupted")
        assert stack[-2:] == ("handler", "leaf")


@pytest.mark.parametrize(
    "mode, outermost, reason",
    [("bare", "jit_c", "no unwinding record"), ("deep", "deep", "too short")],
)
def test_a_broken_stack_is_explained(mode, outermost, reason):
    recording = by_perf(PACKED, mode)
    for stack in leaf_stacks(recording):
        assert stack[-2:] == (outermost, "leaf")
        assert "main" not in stack
    assert reason in run(TOOL, "report", recording).stderr


def test_the_remedy_for_a_short_copy_gives_whole_stacks():
    advice = run(TOOL, "report", by_perf(PACKED, "deep")).stderr
    remedy = re.search(r"record with (--call-graph dwarf,\d+)", advice)[1]
    assert_chain(by_tool(PACKED, "deep", options=remedy.split()), "main", *CHAIN, "deep", "leaf")


def test_the_example_in_both_tiers():
    counts = stacks(by_tool(need(MINIJIT), DEMO, options=["--call-graph", "dwarf,32768"]))
    hot = {stack: count for stack, count in counts.items() if "demo.mini" in stack[-1]}
    assert sum(hot.values()) >= 50
    assert [stack for stack in hot if "_start" not in stack] == []


@pytest.mark.wide
def test_node():
    Path("app.js").write_text(
        "function inner(n) { let s = 0; for (let i = 0; i < n; i++) s += i % 7; return s; }\n"
        "function outer() { let s = 0; for (let i = 0; i < 300; i++) s += inner(1e6); return s; }\n"
        "outer();\n"
    )
    recording = by_perf(need("node"), "--perf-prof", "--perf-prof-unwinding-info", "app.js")
    hot = {stack: count for stack, count in stacks(recording).items() if "app.js" in stack[-1]}
    whole = sum(count for stack, count in hot.items() if "_start" in stack)
    assert whole >= 0.95 * sum(hot.values()) >= 20


@pytest.mark.wide
def test_cpython():
    python = need(DEPS / "python/bin/python3.14")
    Path("app.py").write_text(
        "import os, shutil\n"
        "def inner():\n"
        "    total = 0\n"
        "    for i in range(10_000_000):\n"
        "        total += i\n"
        "def middle(): inner()\n"
        "def outer(): middle()\n"
        "outer()\n"
        "shutil.move(f'/tmp/jit-{os.getpid()}.dump', '.')\n"
    )
    counts = stacks(by_perf(python, "-X", "perf_jit", "app.py"))
    hot = {stack: n for stack, n in counts.items() if any("inner" in name for name in stack)}
    assert sum(hot.values()) >= 20
    for stack in hot:
        functions = [name for name in stack if "app.py" in name]
        assert len(functions) == 4 and "_start" in stack, stack
        for name, expected in zip(functions, ["<module>", "outer", "middle", "inner"]):
            assert expected in name
