"""Stock perf and our own report show the example JIT's names, lines, IR and stacks."""

import itertools
import os
import re
import signal
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from harness import BUILD, DEMO, MINIJIT, TOOL, missing, need, report, run

# In a cache that holds main, outer and one more, `second` evicts `first` and so moves `outer`
# while that is running; then `third` takes the place of `second`.
CHURN = """\
fn first(n) { while n { n = n - 1; } }
fn second(n) { while n { n = n - 1; } }
fn third(n) { while n { n = n - 1; } }
fn outer(n) { second(n); third(n); while n { n = n - 1; } }
fn main() { first(40000000); outer(40000000); print 1; while %d {} }
"""
PHASES = ["first", "second", "third", "outer"]

DIVIDES = """\
fn nothing() {
    return 0;
}
fn main() {
    var n = 10000000;
    var x = 0;
    while n {
        x = (x + 9000000000000000000) / 7 / 3 / 5 / 9;
        n = n - 1;
    }
    while n < 40000000 {
        n = n + nothing() + 1;
    }
}
"""

# With no profile yet, the optimiser inlines the direct call and neither of the indirect ones.
# Callers come first, or gdb would move a pending breakpoint down into code that exists already.
NESTED = """\
fn main() {
    var f = outer;
    print f(inner, %d);
}
fn outer(f, n) {
    return f(n) + 1;
}
fn inner(n) {
    var x = 1;
    while n {
        x = step(x);
        n = n - 1;
    }
    return x;
}
fn step(x) {
    return x * 6364136223846793005 / 7 + 1;
}
"""


def minijit(program, *options):
    Path("x.mini").write_text(program)
    return [MINIJIT, *options, "x.mini"]


def outputs(names, **more):
    return {"JITSCOPE": names, "JITSCOPE_DIR": str(Path.cwd()), **more}


def bare(label):
    """The function in "tier: name (place)"."""
    return re.sub(r"^\w+: | \(.*", "", label)


@pytest.fixture
def perf():
    program = need("perf")
    if run(program, "stat", "-e", "cpu-clock:u", "true", status=None).returncode != 0:
        missing("permission to use perf")
    return program


def perf_record(perf, *options):
    return [perf, "record", "-B", "-N", "--no-bpf-event", "-k", "mono", "-e", "cpu-clock:u",
            "-F", "1000", "-o", "perf.data", *options, "--"]


def inject(perf):
    run(perf, "inject", "--jit", "-i", "perf.data", "-o", "jit.data")


def perf_rows(perf, data, key):
    text = run(perf, "report", "-i", data, "--stdio", "-q", "-F", f"sample,{key}").stdout
    rows = Counter()
    for count, name in re.findall(r"^ *(\d+) +(?:\[\.\] )?(.*?) *$", text, re.M):
        rows[name] += int(count)
    return rows


def loads(folder):
    """(function, start, size) for each load in the dumps below a folder."""
    rows = [row.split("\t") for dump in Path(folder).glob("jitscope-*/**/jit-*.dump")
            for row in run(TOOL, "list", dump, "--format", "tsv").stdout.splitlines()[1:]]
    return [(bare(name), int(start, 16), int(size)) for start, size, name in rows]


def churn(endless):
    Path("trial").mkdir()
    run(*minijit(CHURN.replace("40000000", "1") % 0, "--tier", "baseline"),
        env={"JITSCOPE": "jitdump", "JITSCOPE_DIR": "trial"})
    room = sum(size + 16 for name, _, size in loads("trial") if name in ("main", "outer", "first"))
    return minijit(CHURN % endless, "--tier", "baseline", "--cache", str(room))


def check_phases(perf):
    """Each sample has the name of the function that was running at its time."""
    inject(perf)
    lines = run(perf, "script", "-i", "jit.data", "-F", "ip,sym").stdout.splitlines()
    samples = [(bare(name), int(ip, 16)) for ip, name in (line.split(None, 1) for line in lines)]
    runs = [(name, len(list(group))) for name, group in
            itertools.groupby(name for name, _ in samples if name in PHASES)]
    assert [name for name, length in runs if length > 5] == PHASES
    assert sum(name == "[unknown]" for name, _ in samples) <= 5
    places = {phase: {ip for name, ip in samples if name == phase} for phase in PHASES}
    assert places["second"] & places["third"], "no address was reused"
    (start, size), *earlier = sorted({(start, size) for name, start, size in loads(".")
                                      if name == "outer"})
    assert earlier, "nothing moved"
    assert [ip for name, ip in samples if name == "outer"][-1] in range(start, start + size)
    assert perf_rows(perf, "jit.data", "sym")["Baseline: outer (x.mini:4:4)"] > 5


def test_perf_follows_reuse_and_moves(perf):
    run(*perf_record(perf), *churn(endless=0), env=outputs("jitdump"))
    check_phases(perf)


def test_perf_names_code_after_sigkill(perf):
    command = [*perf_record(perf), "sh", "-c", 'echo $$; exec "$@"', "sh", *churn(endless=1)]
    with subprocess.Popen(command, env={**os.environ, **outputs("jitdump")},
                          stdout=subprocess.PIPE) as recorder:
        pid = int(recorder.stdout.readline())
        recorder.stdout.readline()
        os.kill(pid, signal.SIGKILL)
    check_phases(perf)


def test_perf_names_code_from_the_map(perf):
    done = run(*perf_record(perf), "sh", "-c", 'echo $$; exec "$@"', "sh",
               *minijit(CHURN % 0, "--tier", "baseline"), env=outputs("perfmap"))
    try:
        rows = perf_rows(perf, "perf.data", "sym")
    finally:
        Path(f"/tmp/perf-{done.stdout.split()[0]}.map").unlink()
    assert {bare(name) for name, _ in rows.most_common(4)} == set(PHASES)


def annotated(perf, symbol):
    """Rows of (samples, instruction, the text of its line) from perf annotate."""
    done = run(perf, "annotate", "-i", "jit.data", "--stdio", "-n", "-s", symbol, status=None)
    if done.returncode == -signal.SIGSEGV:  # as Debian 13's does, with node's dumps too
        missing("a perf that can annotate injected code")
    assert done.returncode == 0, done.stderr
    text = done.stdout
    rows, line = [], None
    for row in text.splitlines():
        if found := re.match(r" *(\d+) +: +[0-9a-f]+: +(\w+)", row):
            rows.append((int(found[1]), found[2], line))
        elif found := re.match(r" +: \d+ +(.*\S)", row):
            line = found[1]
    return rows


def test_perf_gives_source_lines(perf):
    run(*perf_record(perf), *minijit(DIVIDES, "--tier", "baseline"), env=outputs("jitdump"))
    inject(perf)
    rows = perf_rows(perf, "jit.data", "srcline")
    assert rows["x.mini:8"] > 3 * rows["x.mini:9"] + 5

    main = annotated(perf, "Baseline: main (x.mini:4:4)")
    assert {line for _, instruction, line in main if "div" in instruction} == {
        DIVIDES.splitlines()[7].strip()}
    # perf drops a table's last row unless another follows. Few samples fall on that row, so ask
    # the file that perf made.
    [(image, start, size)] = [
        (image, *(int(word, 16) for word in found.groups()))
        for image in Path().rglob("jitted-*.so")
        if (found := re.search(r"(\w+) (\w+) t Baseline: nothing ", run("nm", "-S", image).stdout))
    ]
    assert "x.mini:3" in run("addr2line", "-e", image, hex(start + size - 1)).stdout


def test_perf_gives_ir(perf):
    run(*perf_record(perf), *minijit(DIVIDES.replace("40000000", "0"), "--tier", "baseline"),
        env=outputs("jitdump", JITSCOPE_DETAIL="ir-ops"))
    inject(perf)
    rows = annotated(perf, "Baseline: main (x.mini:4:4)")
    assert {line for _, instruction, line in rows if "div" in instruction} == {"div v2, v2, v3"}
    assert max(rows)[2] == "div v2, v2, v3"
    assert rows[-1][1:] == ("ret", "leave")


def test_perf_unwinds_the_frameless_tier(perf):
    run(*perf_record(perf, "--call-graph", "dwarf,4096"),
        *minijit(NESTED % 20000000, "--tier", "optimised"), env=outputs("jitdump"))
    inject(perf)
    text = run(perf, "script", "-i", "jit.data", "--no-inline", "-F", "ip,sym").stdout
    stacks = [[bare(line.split(None, 1)[1]) for line in sample.strip().splitlines()]
              for sample in text.split("\n\n") if sample.strip()]
    hot = [stack[:6] for stack in stacks if stack[0] == "inner"]
    assert len(hot) > 10
    assert all(stack == ["inner", "outer", "main", "enter_stub", "run_main", "main"]
               for stack in hot), hot[0]


def stacks_of_step(*record_options):
    """Outermost first, and without the kernel's frames after `step`."""
    run(TOOL, "record", *record_options, "--", *minijit(NESTED % 20000000, "--tier", "optimised"))
    run(TOOL, "export", "--format", "folded", "-o", "x.folded")
    lines = (line.rsplit(" ", 1)[0] for line in Path("x.folded").read_text().splitlines())
    stacks = ([bare(frame) for frame in line.split(";")] for line in lines)
    return [stack[: stack.index("step") + 1] for stack in stacks if "step" in stack]


def test_report_puts_an_inlined_callee_under_its_caller():
    stacks = stacks_of_step()
    assert stacks and all(stack[-2:] == ["inner", "step"] for stack in stacks)
    # Frameless code leaves the frame pointer alone, so the chain goes on below it.
    assert all("run_main" in stack for stack in stacks)
    rows = {bare(row.name): row for row in report("jitscope.out") if row.kind == "jit"}
    assert rows["inner"].total >= rows["inner"].self + rows["step"].total > rows["inner"].self


@pytest.mark.parametrize("sampler", ["perf", "ptrace"])
def test_report_unwinds_the_frameless_tier(sampler, request):
    if sampler == "perf":
        request.getfixturevalue("perf")
    stacks = stacks_of_step("--sampler", sampler, "--call-graph", "dwarf")
    whole = ["main", "run_main", "enter_stub", "main", "outer", "inner", "step"]
    assert stacks and all(stack[-7:] == whole for stack in stacks)


def test_the_demos_report_places_each_function():
    run(TOOL, "record", "--", MINIJIT, DEMO)
    rows = report("jitscope.out")
    placed = [row for row in rows if re.search(r"demo\.mini:\d+", row.name)]
    native = sum(row.self for row in rows if row.kind == "native")
    sanitized = "-fsanitize=" in (BUILD / "compile_commands.json").read_text()
    assert sanitized or sum(row.self for row in placed) > 8 * native
    assert {"collatz", "is_prime", "fib", "square", "times"} <= {bare(row.name) for row in placed}


def test_report_uses_an_offline_map_only_if_its_signature_fits():
    program = NESTED % 20000000
    run(*minijit(program, "--write-image", "x.img"))
    (offline_map,) = Path().glob("x.ni.*.map")
    run(TOOL, "record", "--", *minijit(program, "--image", "x.img"))
    names = [row.name for row in report("jitscope.out", "--by", "symbol")]
    assert "AOT: step (x.mini:16:4)" in names

    offline_map.rename("x.ni.0123456789abcdef.map")
    run(TOOL, "record", "--", *minijit(program, "--image", "x.img"))
    done = run(TOOL, "report")
    assert "step" not in done.stdout
    assert "signature" in done.stderr
