"""CPython, read from outside with its default settings."""

import os
import re
import signal
from collections import Counter
from functools import cache
from pathlib import Path

import pytest

from harness import DEPS, ROOT, TOOL, need, report, run
from recording import (
    OUT, both_samplers, container, let_it_run, record, record_command, started, wait_until,
)
from sampled import only_x86_64, stacks

pytestmark = [pytest.mark.wide, only_x86_64]

SHAPES = ROOT / "tests/runtimes/python/shapes.py"
NEWEST = DEPS / "python/bin/python3.14"
STRIPPED = "/usr/bin/python3"
VERSIONS = {
    **{name: DEPS / f"python{name.replace('.', '')}/bin/python3"
       for name in ("3.9", "3.10", "3.11", "3.12", "3.13", "3.14t")},
    "3.14": NEWEST,
    "system": STRIPPED,
}
ENOUGH = 20  # samples, of the 100 or so that a shape has

# The calls that lead from each shape to `work`.
CHAINS = {
    "closure": ["inner", "burn"],
    "constructor": ["__init__", "burn"],
    "callback": ["key"],
    "generator": ["relay", "produce"],
    "coroutine": ["serve", "fetch", "burn"],
    "unicode": ["café", "计算", "𠮷", "burn"],
    "recursion": ["descend"] * 601 + ["burn"],
    "recursion_through_c": ["bounce"] * 151 + ["burn"],
}


def line_of(text):
    [number] = [n for n, line in enumerate(SHAPES.read_text().splitlines(), 1) if text in line]
    return number


def profile(python, *shapes, sampler="perf", env=None):
    return record(sampler, "--", need(python), SHAPES, *shapes, env=env)


def attach(sampler, program):
    """Records the shape `forever` for some of its CPU time."""
    pid = int(program.stdout.readline())
    with started(*record_command(sampler, "-p", pid)) as tool:
        wait_until((OUT / "perf.data").exists)
        let_it_run(pid, 0.3)
        tool.send_signal(signal.SIGINT)
        assert tool.wait() == 0


@cache
def own_function(symbol):
    found = re.fullmatch(r"py::(.*):(.*shapes\.py|<string>|<script>)", symbol)
    return found and found[1] != "<module>" and found[1].split(".")[-1]


def own_functions(stack):
    """The program's own functions in a stack, without their classes."""
    return [name for name in map(own_function, stack) if name]


def chains(leaf="work"):
    """The samples in a function, by the chain of the program's own calls that leads to it."""
    counts = Counter()
    for stack, count in stacks(OUT).items():
        names = own_functions(stack)
        if names[-1:] == [leaf]:
            counts[tuple(names[:-1])] += count
    return counts


def check_chains(*expected):
    counts = chains()
    assert [chain[:3] for chain in expected if counts[tuple(chain)] < ENOUGH] == [], counts
    assert sum(counts[tuple(chain)] for chain in expected) >= 0.98 * counts.total(), counts


def check_hot_line():
    [work] = [row for row in report(OUT) if row.name.startswith("work (")]
    lines = {row.name: row.total for row in report(OUT, "--by", "line")}
    # Some versions give a loop's jump no line, and nor has a sample in the kernel.
    assert lines[f"{SHAPES}:{line_of('the hot line')}"] >= 0.75 * work.total > ENOUGH
    others = [lines.get(f"{SHAPES}:{line_of('def work') + n}", 0) for n in (0, 1, 3)]
    assert sum(others) <= 0.05 * work.total
    return lines


@pytest.mark.parametrize("version", VERSIONS)
def test_each_shape_has_its_calls_and_lines(version):
    profile(VERSIONS[version], *CHAINS, "threads")
    check_chains(*([shape, *calls] for shape, calls in CHAINS.items()),
                 ["left", "burn"], ["right", "burn"])
    assert check_hot_line()[f"{SHAPES}:{line_of('the call of work')}"] > 7 * ENOUGH

    counts = stacks(OUT)
    in_work = Counter({stack: n for stack, n in counts.items() if "work" in own_functions(stack)})
    for stack in in_work:
        assert stack[0] != "[stack cut]"
    # The evaluator is gone, so its own time is the function's.
    left = sum(n for stack, n in in_work.items() if "_PyEval_EvalFrameDefault" in stack)
    assert left <= 0.02 * in_work.total()
    if version != "system":
        keys = [(stack, n) for stack, n in in_work.items() if "key" in own_functions(stack)]
        in_order = r"py::callback:.*;(builtin_sorted|list_sort)[^;]*;.*py::key:"
        assert sum(n for stack, n in keys if re.search(in_order, ";".join(stack))) >= (
            0.95 * sum(n for _, n in keys))


@both_samplers
def test_native_code_is_under_the_function_that_called_it(sampler):
    profile(NEWEST, "alternation", sampler=sampler)
    callers = Counter()
    for stack, count in stacks(OUT).items():
        if "deflate" in stack:
            callers[tuple(own_functions(stack[:stack.index("deflate")]))] += count
    assert callers["alternation", "squeeze"] >= max(ENOUGH, 0.97 * callers.total()), callers
    check_chains(["alternation", "count"])


@pytest.mark.parametrize("version", ["3.9", "system", "3.14"])
def test_code_that_is_freed_never_lends_its_name(version):
    # This sampler stops the thread for every sample, so not one may be wrong.
    profile(VERSIONS[version], "churn", sampler="ptrace")
    assert chains("made_0").keys() == {("churn", "even", "run_new_function")}
    assert chains("made_1").keys() == {("churn", "odd", "run_new_function")}
    assert min(chains("made_0").total(), chains("made_1").total()) > ENOUGH


def test_namesakes_are_told_apart():
    profile(NEWEST, "namesakes")
    names = {row.name for row in report(OUT) if row.total > ENOUGH}
    first = line_of("for function in (") + 1
    assert names >= {
        f"Box.value ({SHAPES})",
        f"Box.value ({SHAPES}:{line_of('@value.setter')})",
        f"namesakes.<locals>.<lambda> ({SHAPES}:{first})",
        f"namesakes.<locals>.<lambda> ({SHAPES}:{first + 1})",
    }


def test_names_are_those_of_cpythons_own_map():
    def names(*options):
        record("perf", *options, "--", need(NEWEST), SHAPES, "closure", "unicode")
        return [{row.name for row in report(OUT, "--by", by) if row.kind == "jit"
                 and row.total > ENOUGH and (by == "tier" or "shapes.py" in row.name)}
                for by in ("symbol", "function", "tier")]

    symbols, functions, tiers = names()
    assert f"py::closure.<locals>.inner:{SHAPES}" in symbols and "Python" in tiers
    assert [symbols, functions, {"Python"}] == names("--switches")


def test_a_stack_that_is_too_deep_is_marked():
    profile(NEWEST, "too_deep")
    deep = {stack: n for stack, n in stacks(OUT).items() if "work" in own_functions(stack)}
    assert sum(deep.values()) > ENOUGH
    assert {stack[:2] for stack in deep} == {("[stack cut]", f"py::descend:{SHAPES}")}


@both_samplers
def test_forks_pools_and_exec(sampler):
    profile(NEWEST, "forked_pool", "spawned_pool", "replaced", sampler=sampler)
    check_chains(["forked_pool", "pool", "task", "burn"], ["task", "burn"],
                 ["replaced", "left", "burn"], ["right", "burn"])


def test_a_subinterpreter_is_under_its_caller():
    profile(NEWEST, "subinterpreter")
    counts = chains("guest")
    assert counts["subinterpreter",] >= max(ENOUGH, 0.98 * counts.total()), counts


@pytest.mark.parametrize("version", ["3.13", "3.14"])
def test_the_jit_stays_on_and_its_code_has_a_function_but_no_line(version):
    profile(VERSIONS[version], "callback", "closure", env={"PYTHON_JIT": 1})
    check_chains(["callback", "key"], ["closure", "inner", "burn"])
    tiers = {row.name: row for row in report(OUT, "--by", "tier")}
    assert tiers["Python JIT"].total > 0.8 * chains().total()
    assert sum(row.self for row in report(OUT) if row.kind == "unknown") <= 0.02 * chains().total()
    assert "PYTHON_JIT=0" in run(TOOL, "report", OUT, "--by", "line").stderr


def test_the_users_own_trampolines_do_not_double_the_frames():
    with started(need(NEWEST), "-X", "perf", SHAPES, "forever") as python:
        attach("perf", python)
    Path(f"/tmp/perf-{python.pid}.map").unlink()
    check_chains(["forever", "burn"])


@both_samplers
def test_attaching_gives_the_same(sampler):
    with started(need(STRIPPED), SHAPES, "forever") as python:
        attach(sampler, python)
        assert "TracerPid:\t0\n" in Path(f"/proc/{python.pid}/status").read_text()
        assert python.poll() is None
    check_chains(["forever", "burn"])
    check_hot_line()


def test_a_script_in_a_folder_that_is_not_utf8_and_ended_by_a_signal():
    folder = Path(os.fsdecode(b"caf\xe9"))
    folder.mkdir()
    script = folder / "shapes.py"
    script.write_text(f"#!/usr/bin/env {need(NEWEST)}\n{SHAPES.read_text()}")
    script.chmod(0o755)
    with started(*record_command("perf", "--", script, "forever"), errors="replace") as tool:
        pid = int(tool.stdout.readline())
        let_it_run(pid, 0.1)
        os.kill(pid, signal.SIGTERM)
        tool.wait()
    [work] = [row for row in report(OUT) if row.name.startswith("work (")]
    assert work.name.endswith(r"caf\xe9/shapes.py)") and work.total > ENOUGH


def test_threads_in_a_container():
    record("perf", "--", *container(need(STRIPPED), "-c", SHAPES.read_text(), "threads"))
    check_chains(["left", "burn"], ["right", "burn"])


def test_a_process_that_is_already_traced_is_approximate_and_says_so():
    tracer = [need("strace"), "-o", "/dev/null", "-e", "trace=none"]
    with started(*tracer, need(NEWEST), SHAPES, "forever") as strace:
        attach("perf", strace)
    check_chains(["forever", "burn"])
    tiers = {row.name: row.total for row in report(OUT, "--by", "tier")}
    assert tiers["Python, approximate"] >= chains().total()
    lines = run(TOOL, "report", OUT, "--by", "line")
    assert "approximate" in lines.stderr
    assert f"shapes.py:{line_of('the hot line')}" not in lines.stdout
