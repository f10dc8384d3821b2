"""Guest stacks: a VM declares its frames, and its profile is true of the program that it runs."""

import re
import signal
from collections import Counter
from pathlib import Path

import pytest

from harness import BUILD, PROGRAMS, ROOT, TOOL, need, report, run
from library_builds import sanitizer_flags
from recording import OUT, both_samplers, record, record_command, started, wait_until, warnings_of
from sampled import only_x86_64, stacks

pytestmark = only_x86_64

HOST = PROGRAMS / "guest_host"
EXAMPLE = BUILD / "examples/bytecode"
DUE = 0.95
ENOUGH = 30  # samples, of the 300 or so that a scene has
HOT_LINE, CALL_OF_HOT = "x.toy:13", "x.toy:23"

# Each spends nearly all of its time on one line, in the last function of a chain of calls.
TRUTH = """\
: inner
    5000 times 31 * 7 + 1000003 % end
    ;
: middle
    inner ;
: main
    1 5000 times
        middle
    end print ;
"""


def finish_when_read(tool):
    """Lets the scenes begin once the recorder has named a guest frame."""
    wait_until(lambda: any(b"Interpreter: warm" in dump.read_bytes()
                           for dump in OUT.glob("*/jit-*.dump")))
    Path("go").touch()
    assert tool.wait() == 0
    assert warnings_of(tool.stderr.read()) == []


def launch(shape, *scenes, sampler="perf", options=(), host=HOST):
    with started(*record_command(sampler, *options, "--", host, shape, *scenes)) as tool:
        finish_when_read(tool)


def scenes(*options):
    """The samples below `measure` by the text of their stack, such as "chain middle hot". The
    kernel's are left out, since their thread is not stopped."""
    kernel = {row.name for row in report(OUT) if row.kind == "kernel"}
    counts = Counter()
    for stack, count in stacks(OUT, *options).items():
        names = [re.sub(r"^Interpreter: | \(.*|\.(constprop|isra|part)\.\d+", "", name)
                 for name in stack if not re.match(r"run\b", name)]
        if stack[-1] not in kernel and ("measure" in names or names[0] == "[stack cut]"):
            counts[" ".join(names).rpartition("measure ")[2]] += count
    return counts


def check_stacks(counts, *expected):
    assert [text[:60] for text in expected if counts[text] < ENOUGH] == [], counts
    assert sum(counts[text] for text in expected) >= DUE * counts.total(), counts


def check_lines():
    exact = {row.name: row.self for row in report(OUT, "--by", "symbol")}
    lines = {row.name: row for row in report(OUT, "--by", "line")}
    assert lines[HOT_LINE].self >= DUE * exact["Interpreter: hot (x.toy:11)"] > ENOUGH
    assert lines[CALL_OF_HOT].total >= lines[HOT_LINE].self * DUE


@both_samplers
@pytest.mark.parametrize("shape", ["lua", "luau", "php"])
def test_each_shape_has_its_functions_stacks_and_lines(shape, sampler):
    launch(shape, "callback", "alternate", sampler=sampler)
    counts = scenes()
    check_stacks(counts, "callback call_back middle hot", "alternate left a", "alternate right b")
    assert counts["alternate right b"] > 1.5 * counts["alternate left a"]
    assert counts["alternate left b"] + counts["alternate right a"] <= 0.01 * counts.total()
    check_lines()


@both_samplers
def test_attached(sampler):
    with started(HOST, "lua", "coroutine") as host:
        with started(*record_command(sampler, "-p", int(host.stdout.readline()))) as tool:
            finish_when_read(tool)
    check_stacks(scenes(), "coroutine resume callback call_back middle hot")
    check_lines()


@both_samplers
def test_top(sampler):
    record_command(sampler)
    with started(HOST, "luau") as host:
        with started(TOOL, "top", "--sampler", sampler, "-i", "0.1", "-n", "600",
                     "-p", int(host.stdout.readline())) as tool:
            assert any(re.search(r"\b(9\d|100)\.\d%.* warm\b", line) for line in tool.stdout)
            tool.send_signal(signal.SIGINT)
            tool.wait()
        assert host.poll() is None


def test_threads_forks_and_deep_stacks():
    launch("luau", "threads", "fork", "deep", "too_deep")
    counts = scenes()
    cut = "[stack cut] " + "too_deep " * 1023 + "hot"
    moving = [text for text in counts if re.fullmatch(r".*deep( push)?", text)]
    for text in moving:  # on their way down or up
        del counts[text]
    check_stacks(counts, "chain middle hot", "callback call_back middle hot",
                 "deep " * 500 + "hot", cut)


def test_a_suspended_stack_is_not_shown_and_a_resumed_one_is():
    launch("lua", "suspended", "yielded")
    counts = scenes()
    [native] = [text for text in counts if text.endswith("measure")]
    check_stacks(counts, native, "sleep chain middle hot")


def test_with_no_interpreter_declared_the_guest_is_innermost():
    launch("bare", "callback")
    check_stacks(scenes(), "interpret call_back interpret callback middle hot")


def test_compiled_frames_keep_their_place_and_are_not_doubled():
    launch("luau", "mixed")
    callers = "mixed Compiled: compiled_caller "
    check_stacks(scenes(), callers + "Baseline: jitted", callers + "Compiled: jitted hot")
    [jitted] = [row for row in report(OUT) if row.name.startswith("jitted")]
    assert jitted.total > jitted.self > ENOUGH


def test_a_function_whose_id_is_reused_has_the_name_of_its_moment():
    launch("php", "recycle")
    counts = scenes()
    check_stacks(counts, "recycle first of_first", "recycle second of_second")
    assert counts["recycle first of_second"] == counts["recycle second of_first"] == 0


@both_samplers
def test_a_corrupt_chain_ends_the_walk_and_says_so(sampler):
    launch("php", "corrupt", sampler=sampler)
    counts = scenes()
    cut = sum(n for text, n in counts.items() if re.fullmatch(
        r"\[stack cut\] (\[unknown guest function\] |victim )*victim damaged", text))
    assert cut >= DUE * counts.total() > ENOUGH, counts
    assert "incomplete stack" in run(TOOL, "report").stderr


def test_a_blocked_thread_is_read_without_a_stop():
    launch("lua", "sleep", options=["--wall"])
    waits = [row for row in report(OUT, "--frames", "program") if "[waiting] in" in row.name]
    assert waits[0].name.startswith("[waiting] in sleeper") and waits[0].self > ENOUGH


def test_the_program_view_hides_a_stripped_vm_in_a_library():
    flags = ["-O2", "-pthread", *sanitizer_flags()]
    run(need("cc"), *flags, "-D_GNU_SOURCE", "-Dmain=vm_main", "-fPIC", "-shared", "-s",
        f"-I{ROOT}/include", ROOT / "tests/programs/guest_host.c", BUILD / "libjitscope.a",
        "-o", "libvm.so")
    run("cc", *flags, "-xc", "-", "-L.", "-lvm", "-Wl,-rpath,$ORIGIN", "-o", "app",
        input="int vm_main(int, char **); int main(int n, char **v) { return vm_main(n, v); }")
    launch("php", "callback", host="./app")
    counts = Counter()
    for stack, count in stacks(OUT, "--frames", "program", "--focus", "^callback").items():
        counts[" ".join(re.sub(r"^\w+: | \(.*", "", name) for name in stack)] += count
    assert counts["callback middle hot"] >= DUE * counts.total() > ENOUGH, counts
    assert not any("libvm" in text for text in counts)
    assert re.search(r"%  hot +x.toy:11", run(TOOL, "report").stdout)


@pytest.mark.parametrize("shape", ["luau", "php"])
def test_a_signal_handler_gets_the_same_stack(shape):
    Path("go").touch()
    right, taken = map(int, run(HOST, shape, "signals").stdout.split()[1:])
    assert right >= 0.9 * taken  # the others fall between the calls


@both_samplers
def test_the_example_is_true_of_its_program(sampler):
    Path("truth.stack").write_text(TRUTH)
    record(sampler, "--", EXAMPLE, "truth.stack")
    seconds = float(re.search(r"in a run of ([\d.]+) s", run(TOOL, "report").stdout)[1])
    later = ["--time", f"{seconds / 2}-"]
    kernel = {row.name for row in report(OUT, *later) if row.kind == "kernel"}
    counts = {stack: n for stack, n in stacks(OUT, *later).items() if stack[-1] not in kernel}
    due = DUE * sum(counts.values())
    chain = tuple(f"Interpreter: {name} (truth.stack:{line})"
                  for name, line in [("main", 6), ("middle", 4), ("inner", 1)])
    assert sum(n for stack, n in counts.items() if stack[-4:] == ("main", *chain)) >= due > ENOUGH
    lines = {row.name: row for row in report(OUT, "--by", "line", *later)}
    assert min(lines["truth.stack:2"].self, lines["truth.stack:5"].total) >= due
    assert lines["truth.stack:8"].total >= due


def test_the_example_runs_its_demo_and_explains_a_mistake():
    Path("bad.stack").write_text(": main\n 1 plus ;\n")
    assert run(EXAMPLE, "bad.stack", status=1).stderr == "bad.stack:2: unknown word 'plus'\n"
    assert run(EXAMPLE, ROOT / "examples/bytecode.stack").stdout == "117377\n"


def test_a_stored_recording_opens_whole():
    """tests/released/1.1.0-guest is the example's demo. Never record it again."""
    stored = ROOT / "tests/released/1.1.0-guest"
    rows = report(stored, "--by", "line", "--frames", "program")
    assert [(row.name.removeprefix("bytecode.stack:"), row.self, row.total) for row in rows] == [
        ("4", 36, 36), ("8", 18, 18), ("7", 10, 10), ("15", 5, 73), ("11", 3, 39), ("12", 1, 29),
        ("[unknown guest function]", 1, 1)]
    assert "17 * 5 + 1000033 % ;" in run(TOOL, "annotate", stored, "stir").stdout
