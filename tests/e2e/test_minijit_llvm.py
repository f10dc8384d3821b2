"""LLVM's tools read the example JIT's profiles, and give counts that are known beforehand."""

import re
from pathlib import Path

import pytest
from harness import DEMO, MINIJIT, need, run

pytestmark = pytest.mark.wide

# Hot enough that `apply` and `pick` are optimised midway, with `twice` inlined behind a guard.
PROGRAM = """\
fn twice(x) {
    return 2 * x;
}
fn half(x) {
    var two = 2;
    return x / two;
}
fn unused(x) {
    return x;
}
fn apply(f, x) {
    return f(x);
}
fn pick(i) {
    if i < 0 {
        return unused;
    }
    if i % 4 == 0 {
        return half;
    }
    return twice;
}
fn main() {
    var i = 0;
    while i < 10000 {
        apply(pick(i), i);
        i = i + 1;
    }
    return 0;
    print i;
}
"""
COUNTS = {
    "twice": [7500],
    "half": [2500],
    "unused": [0],
    "apply": [10000],
    "pick": [10000, 0, 10000, 2500, 7500],
    "main": [1, 10000, 1, 0],
}
UNEXECUTED = [8, 9, 10, 16, 30, 31]
RAW_VERSIONS = {14: 8, 19: 10}


def record(llvm, *arguments):
    """Gives the raw profile and the coverage object."""
    outputs = f"profraw:version={RAW_VERSIONS[llvm]},coverage"
    run(MINIJIT, *arguments, env={"JITSCOPE": outputs, "JITSCOPE_DIR": Path.cwd()})
    (profile,) = Path().rglob("*.profraw")
    (coverage,) = Path().rglob("*.o")
    return profile, coverage


def show(llvm, profile):
    """By function, the text that llvm-profdata shows."""
    text = run(need(f"llvm-profdata-{llvm}"), "show", "--all-functions", "--counts", "--ic-targets",
               "--memop-sizes", profile).stdout
    return dict(re.findall(r"^  (\w+):\n((?:[ \t]{4}.*\n|\t.*\n)+)", text, re.M))


def counts(text):
    entry = re.findall(r"Function count: (\d+)", text)
    blocks = re.findall(r"\d+", re.search(r"Block counts: \[(.*)\]", text)[1])
    return [int(count) for count in entry + blocks]


def site_values(text):
    return {value: int(count) for value, count in re.findall(r"\[ *\d+, +(\w+), +(\d+) \]", text)}


@pytest.mark.parametrize("llvm", RAW_VERSIONS)
@pytest.mark.parametrize("options", [[], ["--tier", "baseline"], ["--cache", "1300"]], ids=str)
def test_counts_and_targets_are_exact(llvm, options):
    profile, _ = record(llvm, *options, "-e", PROGRAM)
    run(need(f"llvm-profdata-{llvm}"), "merge", profile, profile, "-o", "twice.profdata")
    for path, runs in ((profile, 1), ("twice.profdata", 2)):
        functions = show(llvm, path)
        assert {name: counts(text) for name, text in functions.items()} == {
            name: [runs * count for count in blocks] for name, blocks in COUNTS.items()}
        assert site_values(functions["apply"]) == {"twice": 7500 * runs, "half": 2500 * runs}
        assert site_values(functions["half"]) == {"2": 2500 * runs}


@pytest.mark.parametrize("llvm", RAW_VERSIONS)
def test_coverage_marks_exactly_the_unexecuted_lines(llvm):
    Path("x.mini").write_text(PROGRAM)
    profile, coverage = record(llvm, "x.mini")
    run(need(f"llvm-profdata-{llvm}"), "merge", profile, "-o", "x.profdata")
    text = run(need(f"llvm-cov-{llvm}"), "show", coverage, "-instr-profile", "x.profdata").stdout
    lines = {int(line): count for line, count in re.findall(r"^ *(\d+)\| *(\S*)\|", text, re.M)}
    assert [line for line, count in lines.items() if count == "0"] == UNEXECUTED
    assert (lines[2], lines[19], lines[26]) == ("7.50k", "2.50k", "10.0k")


def test_the_demo_gives_call_targets_and_a_coverage_object():
    profile, coverage = record(14, DEMO)
    assert set(site_values(show(14, profile)["sum_of"])) == {"square", "cube"}
    run(need("llvm-profdata-14"), "merge", profile, "-o", "x.profdata")
    text = run(need("llvm-cov-14"), "report", coverage, "-instr-profile", "x.profdata").stdout
    assert "demo.mini" in text
