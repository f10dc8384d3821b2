"""The example JIT's language gives the right results, however it is compiled."""

import re
import struct
import subprocess
from pathlib import Path

import pytest
from harness import DEMO, MINIJIT, TOOL, run
from jitfiles import LOAD, UNWINDING_INFO

MODES = {
    "tiered": [],
    "baseline": ["--tier", "baseline"],
    "optimised": ["--tier", "optimised"],
    "tiny cache": ["--cache", "1"],
    "small cache": ["--cache", "2000"],
}
LOWEST = -(2**63)
VALUES = [0, 1, -1, 7, -13, 64, 2**31, 2**63 - 1, LOWEST]


def wrap(number):
    return (number - LOWEST) % 2**64 + LOWEST


def quotient(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def operator_case(operator):
    """A program that applies the operator to all pairs of VALUES, and its output."""
    special = {
        "/": quotient,
        "%": lambda a, b: a - quotient(a, b) * b,
        "<<": lambda a, b: a << b % 64,
        ">>": lambda a, b: a >> b % 64,
    }
    apply = special.get(operator, lambda a, b: eval(f"a {operator} b"))
    pairs = [(a, b) for a in VALUES for b in VALUES if b or operator not in "/%"]
    calls = "".join(f"print f({a}, {b});" for a, b in pairs).replace(str(LOWEST), "1 << 63")
    program = f"fn f(a, b) {{ return a {operator} b; }} fn main() {{ {calls} }}"
    return program, [wrap(apply(a, b)) for a, b in pairs]


def churn_case():
    """Forty functions, with recursion and indirect calls, so that running code has to move."""
    program = "".join(f"fn f{i}(x) {{ return x * {i} + 1; }}\n" for i in range(40))
    program += """
        fn down(f, n) { if n == 0 { return f(3); } return down(f, n - 1) + 1; }
        fn repeat(f) {
            var sum = 0; var i = 0;
            while i < 2500 { sum = sum + down(f, 2); i = i + 1; }
            return sum;
        }
        fn main() { var f = 0; while f < 80 { print repeat(f % 40); f = f + 1; } }"""
    return program, [2500 * (3 * (f % 40) + 3) for f in range(80)]


CASES = {
    "precedence": ("fn main() { print 1 + 2 * 3 == 7; print 10 - 3 - 2; print -(1 + 2) * -4; }",
                   [1, 5, 12]),
    "branches": ("""fn sign(x) { if x < 0 { return -1; } else { if x { return 1; } } }
                    fn main() { print sign(-5); print sign(0); print sign(9); }""", [-1, 0, 1]),
    "scopes": ("fn main() { var x = 1; if x { var x = x + 1; print x; } print x; }", [2, 1]),
    "arguments": ("""fn f(a, b, c, d) { a = a * 1000; return a + b * 100 + c * 10 + d; }
                     fn main() { var a = 1; print f(a, 2, f(0, 0, 0, 3), 4); print a; }""",
                  [1234, 1]),
    "guard that misses": ("""
        fn one() { return 1; } fn ten() { return 10; } fn call(f) { return f(); }
        fn main() {
            var i = 0; var sum = 0;
            while i < 5000 { sum = sum + call(one); i = i + 1; }
            print sum + call(ten);
        }""", [5010]),
    "churn": churn_case(),
}
OPERATORS = "+ - * / % & | ^ << >> == != < <= > >=".split()


def numbers(*command):
    return [int(line) for line in run(*command).stdout.split()]


def stats(*arguments):
    text = run(MINIJIT, "--stats", *arguments).stderr
    return {name: int(count) for name, count in re.findall(r"(\w+)=(\d+)", text)}


def check_language(*minijit):
    for name, (program, expected) in CASES.items():
        for mode, options in MODES.items():
            assert numbers(*minijit, *options, "-e", program) == expected, (name, mode)
        run(*minijit, "--write-image", "x.img", "-e", program)
        assert numbers(*minijit, "--image", "x.img", "-e", program) == expected, name
    for operator in OPERATORS:
        program, expected = operator_case(operator)
        for tier in ("baseline", "optimised"):
            options = ["--tier", tier]
            assert numbers(*minijit, *options, "-e", program) == expected, (operator, tier)


def test_results():
    check_language(MINIJIT)


def test_the_demo_tiers_up_inlines_evicts_and_compacts():
    assert all(count > 0 for count in stats(DEMO).values())


def test_a_tiny_cache_evicts_and_moves():
    counts = stats("--cache", "2000", "-e", CASES["churn"][0])
    assert counts["evicted"] > 40 and counts["moved"] > 0


def test_moved_code_keeps_the_tables_that_stock_perf_unwinds_with():
    done = run(MINIJIT, "--stats", "--cache", "2000", "-e", CASES["churn"][0],
               env={"JITSCOPE": "jitdump", "JITSCOPE_DIR": "."})
    assert "moved=0" not in done.stderr
    data = next(Path().glob("*/jit-*.dump")).read_bytes()
    at, previous, unwinds = 40, None, []
    while at < len(data):
        kind, size = struct.unpack_from("=II", data, at)
        if kind == LOAD and b"_stub\0" not in data[at:at + size]:
            unwinds.append(previous == UNWINDING_INFO)
        at, previous = at + size, kind
    assert unwinds and all(unwinds)


def test_a_warm_start_inlines_without_a_baseline_run():
    program = CASES["guard that misses"][0]
    cold = stats("--save-profile", "x.profraw", "-e", program)
    warm = stats("--load-profile", "x.profraw", "-e", program)
    assert cold["compiled"] > 4
    # main takes in `call`, and `one` behind its guard. Only `call` and `ten` are compiled later.
    assert (warm["compiled"], warm["optimised"], warm["inlined"]) == (3, 2, 3)


@pytest.mark.parametrize(
    "program, message",
    [
        ("fn main() {\n  print 1\n}", "3:1: expected ';', but found '}'"),
        ("fn main() { print 1 +", "1:22: expected an expression, but the program ends"),
        ("fn main() { print x; }", "1:19: 'x' is not defined"),
        ("fn main() { x = 1; }", "1:13: 'x' is not a variable; declare it with var"),
        ("fn main() { main(1); }", "1:13: 'main' takes 0 arguments, not 1"),
        ("fn main() {} fn main() {}", "1:17: 'main' is already defined"),
        ("fn f() {}", "1:1: the program needs a 'fn main()'"),
        ("fn main() { print 12ab; }", "1:19: '12ab' is not a 64-bit decimal number"),
        ("fn main() { \x1b }", "1:13: unexpected byte 0x1b"),
        ("fn main() { print " + "(" * 5000, "1:1018: nested more than 1000 deep"),
        ("fn main() { print 1 / 0; }", "1:21: division by zero"),
        ("fn main() { var f = 9; f(); }", "1:24: 9 is not a function"),
        ("fn main() { var f = main; f(1); }", "1:27: 'main' takes 0 arguments, not 1"),
        ("fn main() { main(); }", "1:4: stack overflow in 'main'"),
    ],
    ids=lambda value: value[:30],
)
def test_errors_give_their_place(program, message):
    assert run(MINIJIT, "-e", program, status=1).stderr == f"eval:{message}\n"


def test_bad_options_and_files():
    assert "usage:" in run(MINIJIT, status=2).stderr
    assert "--cache takes" in run(MINIJIT, "--cache", "-1", DEMO, status=2).stderr
    Path("huge.mini").write_text("fn main() {" + "print 1 / 1;" * 30000 + "}")
    assert "raise --cache" in run(MINIJIT, "huge.mini", status=1).stderr
    assert "cannot read absent.mini" in run(MINIJIT, "absent.mini", status=1).stderr
    assert "not an image" in run(MINIJIT, "--image", DEMO, DEMO, status=1).stderr
    run(MINIJIT, "--write-image", "x.img", "-e", "fn main() {}")
    assert "another program" in run(MINIJIT, "--image", "x.img", DEMO, status=1).stderr


def test_it_runs_until_stopped_and_publishes_counters():
    command = [MINIJIT, "--forever", "--tier", "baseline", "-e", "fn main() { print 1; }"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as minijit:
        try:
            assert minijit.stdout.read(6) == b"1\n1\n1\n"
            text = run(TOOL, "counters", "-p", minijit.pid, "--format", "openmetrics").stdout
        finally:
            minijit.terminate()
    values = dict(re.findall(r"^(\w+)(?:\{.*\})? (\S+)", text, re.M))

    def value(name):
        (found,) = (float(number) for metric, number in values.items() if metric.endswith(name))
        return found

    assert value("recompilation_queue_length") == 0
    assert value("address_table_leaf_bytes") == 16 * 8
    assert value("address_table_bytes") == (64 + 16) * 8
    assert value("compile_time_seconds_count") == 1
    assert value("runs_total") >= 2
