"""node, read from outside."""

import re
import shutil
from collections import Counter
from pathlib import Path

import pytest

from harness import DEPS, ROOT, TOOL, need, report, run
from recording import (
    OUT, both_samplers, let_it_run, readable_node, record, record_command, started,
)

VERSIONS = ["default", *(pytest.param(n, marks=pytest.mark.wide) for n in (18, 22, 24, 26))]
ENDS = [VERSIONS[0], VERSIONS[1], VERSIONS[-1]]  # with the oldest and the newest
CUT = "[stack cut]"
UNKNOWN = "[unknown JavaScript]"
# The shapes of shapes.js, and the function that does the work of each.
SHAPES = {
    "closure": "counted",
    "callback": "compared",
    "recursion": "bottom",
    "unicode": "計算𠮷",
    "native": "toJSON",
    "asynchronous": "awaited",
    "worker": "threaded",
}


@pytest.fixture(autouse=True)
def work_folder(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "tests/runtimes/node", tmp_path / "work")
    monkeypatch.chdir(tmp_path / "work")


def node(version):
    return readable_node() if version == "default" else need(DEPS / f"node{version}/bin/node")


def function_of(symbol):
    match = re.match(r"(?:JS|LazyCompile|Function):(?:o?[~^+*]'?)?(.*?)( \S*:\d+|-[a-z]+)$", symbol)
    return match[1] if match else symbol


def stacks():
    """Each stack, outermost frame first and without the functions' places, with its samples."""
    found = Counter()
    for line in run(TOOL, "export", OUT, "--format", "folded", "-o", "-").stdout.splitlines():
        stack, count = line.rsplit(" ", 1)
        found[tuple(map(function_of, stack.split(";")))] += int(count)
    return found


def samples(found, holds):
    return sum(count for stack, count in found.items() if holds(stack))


def check_share(found, among, holds, share=0.9):
    chosen = Counter({stack: count for stack, count in found.items() if among(stack)})
    assert chosen.total() >= 20, [stack[-4:] for stack, _ in found.most_common(5)]
    others = [(stack[-6:], count) for stack, count in chosen.most_common() if not holds(stack)]
    assert samples(chosen, holds) >= share * chosen.total(), others[:5]


def line_of(mark, file):
    lines = Path(file).read_text().splitlines()
    return 1 + next(number for number, line in enumerate(lines) if line.endswith(mark))


@pytest.mark.parametrize("version", VERSIONS)
def test_every_shape_of_program(version):
    record("perf", node(version), "shapes.js", env={"TIME": 120})
    found = stacks()
    for shape, worker in SHAPES.items():
        # Compiling and collecting are C++ under the shape, and no fault of ours.
        check_share(found, lambda stack: shape in stack and "::" not in stack[-1],
                    lambda stack: worker in stack[stack.index(shape):], 0.8)
        check_share(found, lambda stack: worker in stack,
                    lambda stack: shape in stack and CUT not in stack, 0.95)
    check_share(found, lambda stack: "bottom" in stack, lambda stack: stack.count("descend") == 31)
    check_share(found, lambda stack: "compared" in stack,
                lambda stack: "Builtin:ArrayPrototypeSort" in stack)
    check_share(found, lambda stack: "toJSON" in stack,
                lambda stack: any("JsonStringif" in frame and "::" in frame for frame in stack))
    check_share(found, lambda stack: "(?:a|b)+é" in stack[-1], lambda stack: "regexp" in stack)
    check_share(found, lambda stack: stack[-1] == "spin-1", lambda stack: "wasm" in stack)

    lines = Counter({row.name: row.self for row in report(OUT, "--by", "line", "--credit-jit")})
    here = Path("shapes.js").resolve()
    hot = [f"{here}:{line_of('// ' + shape, here)}" for shape in SHAPES]
    assert all(lines[line] > 0 for line in hot), lines.most_common(12)
    in_file = sum(count for name, count in lines.items() if re.fullmatch(rf"{here}:\d+", name))
    assert sum(lines[line] for line in hot) >= 0.9 * in_file, lines.most_common(20)

    made = [row for row in report(OUT, "--credit-jit") if "[eval-" in row.name and row.self > 5]
    assert len(made) == 2 and made[0].self > made[1].self, made
    assert "i < 300000" in run(TOOL, "annotate", OUT, made[0].name).stdout


def check_callers(found):
    check_share(found, lambda stack: "spend" in stack, lambda stack: UNKNOWN not in stack)
    for callee, caller in ("load", "step"), ("store", "step"), ("step", "loop"), ("loop", "spend"):
        def follows(stack):
            named = [frame for frame in stack if not frame.startswith("Builtin:")]
            return named[named.index(callee) - 1] in (caller, UNKNOWN)

        check_share(found, lambda stack: callee in stack, follows, 0.99)


@pytest.mark.parametrize("version", ENDS)
@pytest.mark.parametrize(
    "tier, flags", [("Ignition", ["--no-opt", "--no-sparkplug"]), ("Sparkplug", ["--no-opt"])]
)
def test_code_without_a_frame_hides_no_caller(tier, flags, version):
    maglev = ["--no-maglev"] if version == 26 else []
    record("perf", node(version), *flags, *maglev, "calls.js", env={"TIME": 400})
    found = stacks()
    check_callers(found)
    check_share(found, lambda stack: re.search("FindOrderedHashMapEntry|StoreIC", "".join(stack)),
                lambda stack: {"load", "store", UNKNOWN} & set(stack) or "loop" not in stack, 0.99)
    credited = report(OUT, "--credit-jit")
    assert credited[0].name.startswith(("load ", "store ", "step ")), credited[:5]
    assert any(row.name == tier and row.total > 200 for row in report(OUT, "--by", "tier"))


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("program, callers, marks", [
    ("resumed.js", ("drive", "outer", "middle", "inner"), ["middle"]),
    ("abandoned.js", ("drive", "middle", "change"), ["drive", "middle"]),
])
def test_deoptimised_frames_keep_their_functions_and_lines(program, callers, marks, version):
    record("perf", node(version), program, env={"TIME": 150})
    chain = (*callers, "spend", "work")
    check_share(stacks(), lambda stack: "work" in stack,
                lambda stack: stack[:stack.index("work") + 1][-len(chain):] == chain, 0.95)
    here = Path(program).resolve()
    lines = {row.name: row.total for row in report(OUT, "--by", "line", "--focus", "^work$")}
    for mark in marks:
        assert lines[f"{here}:{line_of('// ' + mark, here)}"] >= 100, lines


@both_samplers
def test_attaching_gives_the_same(sampler):
    with started("env", "TIME=60000", readable_node(), "calls.js") as program:
        let_it_run(int(program.stdout.readline()))
        run(*record_command(sampler, "-p", program.pid, "-d", "1"))
        assert program.poll() is None
    check_share(stacks(), lambda stack: "loop" in stack or "step" in stack,
                lambda stack: "spend" in stack and "loop" in stack and CUT not in stack, 0.95)
    assert report(OUT, "--credit-jit")[0].name.startswith(("load ", "store "))


@pytest.mark.parametrize("version", VERSIONS)
def test_reused_code_keeps_no_old_name(version):
    record("perf", node(version), "--expose-gc", "churn.js", env={"ROUNDS": 12})
    found = stacks()
    for caller, other in ("even", "odd"), ("odd", "even"):
        def runs(stack, prefix):
            return any(re.match(rf"{prefix}\d", frame) for frame in stack)

        assert samples(found, lambda stack: caller in stack and runs(stack, caller)) >= 50
        assert samples(found, lambda stack: caller in stack and runs(stack, other)) == 0


@pytest.mark.parametrize("version", ENDS)
def test_names_are_those_of_nodes_own_dump(version):
    names = []
    for folder, options in ("read", []), ("dumped", ["--switches"]):
        record("perf", "-o", folder, *options, node(version), "calls.js", env={"TIME": 200})
        names.append({row.name for row in report(folder) if re.search(r"calls\.js:\d", row.name)})
    assert len(names[0] & names[1]) >= 2 and len(names[0] | names[1]) <= 6, names


def test_sparkplug_has_no_lines_in_nodes_own_dump():
    flags = ["--no-opt", "--always-sparkplug"]
    record("perf", "--switches", need("node"), *flags, "calls.js", env={"TIME": 200})
    done = run(TOOL, "report", OUT, "--by", "line", "--credit-jit", "--format", "tsv")
    assert not re.search(r"\t\S*calls\.js:\d+$", done.stdout, re.MULTILINE)
    assert re.search(r"%\) .*no line.*Sparkplug", done.stderr)


@pytest.mark.wide
def test_maglev_gives_inlined_functions_and_says_why_lines_are_missing():
    record("perf", node(24), "--no-turbofan", "shapes.js", env={"TIME": 100})
    check_share(stacks(), lambda stack: "closure" in stack and "::" not in stack[-1],
                lambda stack: "counted" in stack, 0.8)
    assert re.search(r"no line.*Maglev", run(TOOL, "report", OUT, "--by", "line").stderr)


@pytest.mark.wide
@pytest.mark.parametrize("flags", [[], ["--no-maglev-loop-peeling"]])
def test_maglev_does_not_give_a_loops_body_the_line_of_its_head(flags):
    record("perf", node(26), "--no-turbofan", *flags, "peeled.js", env={"TIME": 300})
    here = Path("peeled.js").resolve()
    lines = Counter({row.name: row.total for row in report(OUT, "--by", "line")})
    head, body = (lines[f"{here}:{line_of(mark, here)}"] for mark in ("// head", "// body"))
    said = run(TOOL, "report", OUT, "--by", "line").stderr
    assert head < 60, lines.most_common(8)
    assert body > 150 if flags else re.search(r"no line.*--no-maglev-loop-peeling", said)


@pytest.mark.wide
def test_a_stripped_node_gets_its_switches():
    home = Path(node(24)).parents[1]
    [library] = home.glob("lib/libnode.so.*")
    Path("bin").mkdir()
    Path("lib").mkdir()
    shutil.copy(node(24), "bin")
    run(need("strip"), "-o", Path("lib", library.name), library)
    env = {"TIME": 200, "LD_LIBRARY_PATH": f"{Path('lib').resolve()}:{home}/lib"}
    assert "NODE_OPTIONS" in record("perf", "-v", "bin/node", "calls.js", env=env).stderr
    assert any("calls.js" in row.name for row in report(OUT))
    said = record("perf", "env", "bin/node", "calls.js", env=env).stderr
    assert "stripped" in said and "--switches" in said
