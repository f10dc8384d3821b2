"""How `jitscope diff` pairs functions, and how it judges a build."""

import json
from pathlib import Path

import pytest
from harness import TOOL, run
from jitfiles import Dump
from perfdata import PerfData

PID = 3999301


def write(folder, counts):
    """`counts` has the samples of each stack, whose symbols are separated by semicolons."""
    dump, data, addresses = Dump(pid=PID), PerfData(), {}
    for name in dict.fromkeys(name for stack in counts for name in stack.split(";")):
        addresses[name] = 0x1000 + 0x100 * len(addresses)
        dump.load(addresses[name], 64, name)
    data.exec(PID, 1, "vm")
    data.marker(PID, 2, dump.write(Path(folder).absolute()))
    data.mmap(PID, 3, 0x1000, 0x100000)
    for stack, count in counts.items():
        for _ in range(count):
            chain = [addresses[name] + 8 for name in reversed(stack.split(";"))]
            data.sample(PID, 10**9 + len(data.records) * 10**6, chain)
    data.write(Path(folder, "perf.data"))
    return folder


def diff(*words, status=0):
    return json.loads(run(TOOL, "diff", "--format", "json", *words, status=status).stdout)


def pairs(old, new):
    rows = diff(write("old", old), write("new", new))["rows"]
    return sorted((row["old_self"], row["new_self"]) for row in rows)


def anonymous(line, column=15, file="/app/a.js"):
    return f"JS:* {file}:{line}:{column}"


def test_a_new_line_moves_namesakes_together():
    old = {anonymous(1): 500, anonymous(2): 50, anonymous(9): 2}
    new = {anonymous(2): 510, anonymous(3): 45, anonymous(10): 1}
    assert pairs(old, new) == [(2, 1), (50, 45), (500, 510)]


@pytest.mark.parametrize("name", ["", "visit"])
def test_namesakes_that_few_samples_met_are_not_paired(name):
    old = {f"JS:*{name} /a.js:{line}:3": count for line, count in [(10, 2), (20, 3)]}
    new = {f"JS:*{name} /a.js:{line}:3": count for line, count in [(20, 2), (30, 3)]}
    assert pairs(old, new) == [(0, 3), (2, 0), (3, 2)]


def test_files_of_one_name_in_two_folders_are_not_paired():
    both = {"JS:*a /x/lib.js:1:1": 9, "JS:*b /y/lib.js:1:1": 9}
    found = pairs({**both, "JS:*f /x/index.js:1:1": 3}, {**both, "JS:*f /y/index.js:1:1": 4})
    assert found == [(0, 4), (3, 0), (9, 9), (9, 9)]


@pytest.mark.parametrize("old, new", [
    ("int A$$Lambda$1/0x00007f01c0000a08.run(int)", "int A$$Lambda$2/0x00007f77c8000c10.run(int)"),
    ("int A$$Lambda/0x00007f01c0000a08.run(int)", "int A$$Lambda/0x00007f77c8000c10.run(int)"),
    ("int A$$Lambda$1/471910020.run(int)", "int A$$Lambda$1/1418481495.run(int)"),
])
def test_a_number_that_each_run_makes_up_is_ignored(old, new):
    assert pairs({old: 30}, {new: 32}) == [(30, 32)]


def test_the_function_that_gained_a_costly_call_comes_first():
    old = write("old", {"main;save": 100, "main;load;copy": 50})
    new = write("new", {"main;save": 98, "main;load;copy": 52, "main;save;copy": 400})
    rows = [line.split() for line in run(TOOL, "diff", old, new).stdout.splitlines()[4:6]]
    assert [(row[2], row[-2]) for row in rows] == [("slower", "save"), ("slower", "copy")]
    assert diff(old, new)["rows"][0]["name"] == "copy"
    assert diff(old, new, "--sort", "total")["rows"][1]["name"] == "main"


@pytest.mark.parametrize("old, new, limit, verdict, status", [
    (1000, 1300, "20", "slower", 1),
    (1000, 1300, "35%", "slower", 0),
    (1300, 1000, "0", "faster", 0),
    (20, 26, "20", "noise", 0),
])
def test_fail_above(old, new, limit, verdict, status):
    found = diff("--fail-above", limit, write("old", {"f": old}), write("new", {"f": new}),
                 status=status)
    assert (found["verdict"], found["failed"]) == (verdict, bool(status))
    assert found["percent"] == pytest.approx(100 * new / old - 100, abs=0.01)


@pytest.mark.parametrize("old, new, status", [
    ([1000, 1010, 990], [1200, 1190, 1210], 1),
    ([700, 1000, 1300], [900, 1200, 1500], 0),
])
def test_several_runs_are_judged_by_their_spread(old, new, status):
    sides = [[write(f"{side}{count}", {"f": count}) for count in counts]
             for side, counts in [("old", old), ("new", new)]]
    found = diff("--fail-above", "5", *sides[0], "--", *sides[1], status=status)
    assert found["old"]["runs"] == found["new"]["runs"] == 3
    assert (found["rows"][0]["old_self"], found["rows"][0]["new_self"]) == (1000, 1200)


@pytest.mark.parametrize("words, advice", [
    (["a", "b", "c"], "put -- between"), (["--fail-above", "2,5", "a", "b"], "such as 5 or 2.5")])
def test_wrong_usage(words, advice):
    assert advice in run(TOOL, "diff", *words, status=2).stderr
