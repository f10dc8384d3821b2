"""Stacks that `record` walks while it records, as it does by default."""

import shutil
from pathlib import Path

import pytest

from harness import DEMO, MINIJIT, PROGRAMS, TOOL, need, report, run
from recording import OUT, both_samplers, injected_symbols, record
from sampled import only_x86_64, stacks

pytestmark = only_x86_64
PACKED = PROGRAMS / "packed_jit"
CHAIN = ("jit_a", "jit_b", "jit_c")
CUT = "[stack cut]"
RECURSION = """
#include <stdlib.h>
#include <time.h>
__attribute__((noinline)) void leaf(void)
{ while (clock() < CLOCKS_PER_SEC / 4) for (volatile int i = 0; i < 200000; i++) {} }
__attribute__((noinline)) int down(int depth)
{
    volatile char frame[FRAME];
    frame[0] = 1;
    if (depth) down(depth - 1); else leaf();
    return frame[0];
}
int main(int argc, char **argv) { return down(atoi(argv[1])) - 1; }
"""


def leaf_stacks():
    found = [stack for stack, count in stacks(OUT).items() for _ in range(count)
             if stack[-1] == "leaf"]
    assert len(found) >= 10
    return set(found)


def recursion(frame_bytes, *flags):
    run(need("cc"), "-O1", f"-DFRAME={frame_bytes}", *flags, "-xc", "-", "-o", "down",
        input=RECURSION)
    return "./down"


@both_samplers
@pytest.mark.parametrize("mode", ["tables", "library", "frame-pointers"])
def test_generated_code_needs_no_option(sampler, mode):
    record(sampler, PACKED, mode)
    for stack in leaf_stacks():
        assert stack[0] == "_start" and stack[-5:] == ("main", *CHAIN, "leaf")


@both_samplers
def test_native_code_with_no_frame_pointers_past_the_kernels_limit(sampler):
    record(sampler, recursion(8, "-fomit-frame-pointer"), 500)
    for stack in leaf_stacks():
        assert stack[0] == "_start" and stack.count("down") == 501


def test_a_signal_frame_is_passed():
    record("perf", PACKED, "signal")
    for stack in leaf_stacks():
        assert stack[0] == "_start" and "interrupted" in stack and stack[-2] == "handler"


@pytest.mark.parametrize("frame_bytes, depth, reason", [(4096, 40, "60 KiB"), (8, 1500, "1024")])
def test_a_cut_stack_is_marked_and_counted(frame_bytes, depth, reason):
    record("perf", recursion(frame_bytes, "-fomit-frame-pointer"), depth)
    assert {stack[0] for stack in leaf_stacks()} == {CUT}
    cut = next(row for row in report(OUT) if row.name == CUT)
    assert cut.self == 0
    note = next(line for line in run(TOOL, "report").stderr.splitlines() if reason in line)
    assert 0.95 * cut.total <= int(note.split()[1]) <= cut.total


def test_frame_pointers_go_on_where_the_copy_ends():
    record("perf", recursion(4096, "-fno-omit-frame-pointer", "-O0"), 40)
    for stack in leaf_stacks():
        assert "main" in stack and stack.count("down") == 41


def test_code_with_no_rules_is_cut_and_not_guessed():
    record("perf", PACKED, "bare")
    assert leaf_stacks() == {(CUT, "jit_c", "leaf")}
    assert "no unwinding record" in run(TOOL, "report").stderr


@both_samplers
def test_no_byte_of_the_stack_is_stored(sampler):
    record(sampler, recursion(8), 1, env={"SECRET": "kept-out-of-the-recording"})
    assert leaf_stacks()
    for path in OUT.rglob("*"):
        assert path.is_dir() or b"kept-out-of" not in path.read_bytes()


def test_stock_perf_reads_the_chains():
    record("perf", MINIJIT, DEMO)
    assert any("is_prime" in symbol for symbol in injected_symbols())
    script = run(need("perf"), "script", "-i", "injected.data", "-F", "ip,sym").stdout
    hot = [sample for sample in script.split("\n\n") if "is_prime" in sample]
    assert sum(sample.split()[-1] == "_start" for sample in hot) >= 0.95 * len(hot) > 0


def test_stacks_stay_whole_when_the_binary_is_gone():
    Path("bin").mkdir()
    shutil.move(recursion(8, "-fomit-frame-pointer"), "bin/down")
    record("perf", "bin/down", 3)
    shutil.rmtree("bin")
    deepest = max(stacks(OUT).items(), key=lambda item: item[1])[0]
    assert CUT not in deepest and deepest[-6:] == ("main", *["down"] * 4, "leaf")
