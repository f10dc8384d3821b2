"""JITSCOPE=vtune, as a collector sees it."""

import errno
import json
from collections import namedtuple
from pathlib import Path

import pytest
from harness import DEPS, PROGRAMS, ROOT, missing, run
from targets import TARGETS, platform

HOST = PROGRAMS / "vtune_host"
INTEL = DEPS / "ittapi/include/jitprofiling.h"
Event = namedtuple("Event", "type id parent name start size file lines")

# Each is the index of its parent, and then name, offset, size, file and (end, line) rows.
NESTED = [
    (None, "outer", 0, 64, "outer.js",
     [[4, 0], [8, 1], [24, 2], [32, 3], [40, 2], [48, 0], [64, 4]]),
    (0, "middle", 8, 16, "middle.js", [[8, 20], [16, 21]]),
    (1, "inner", 16, 8, "inner.js", [[4, 30], [8, 31]]),
    (0, "middle", 32, 8, "middle.js", [[8, 21]]),
    (3, "inner", 32, 8, "inner.js", [[8, 32]]),
]


def check_nested(events, start):
    *loads, unload = events
    assert [event.type for event in loads] == ["load"] + ["inline"] * 4
    for event, (parent, name, offset, *rest) in zip(loads, NESTED):
        assert event.parent == (0 if parent is None else loads[parent].id)
        assert list(event[3:]) == [name, start + offset, *rest]
    assert (unload.type, unload.id, unload.start) == ("unload", loads[0].id, start)


@pytest.mark.wide
@pytest.mark.parametrize("target", TARGETS)
def test_four_threads_lines_inlined_calls_moves_and_unloads(target):
    if not INTEL.exists():
        missing(INTEL)
    built = platform(target)
    collector = Path("collector.dll").resolve()
    built.compile("-shared", "-fPIC", "-idirafter", INTEL.parent, "-o", collector,
                  ROOT / "tests/platforms/vtune_collector.c")
    path = f"Z:{collector}" if target == "windows" else collector
    variable = "INTEL_JIT_PROFILER32" if target == "i686" else "INTEL_JIT_PROFILER64"
    done = built.run(built.program("tests/programs/vtune_host.c"), "vtune", env={variable: path})

    *lines, status = done.stdout.splitlines()
    assert status == f"error=0 dropped=0 path={path}"
    events = [Event(*json.loads(line)) for line in lines]
    assert len(events) == 1013
    assert events[0][3:] == ("early", 0x500, 64, "", [])
    assert [event[3:] for event in sorted(events[1:1001], key=lambda event: event.start)] == [
        (f"f{n}", 0x100000 + n * 64, 64, "many.js", [[10, n + 1], [64, n + 2]]) for n in range(1000)
    ]
    check_nested(events[1001:1007], 0x1000)
    check_nested(events[1007:], 0x2000)
    ids = [event.id for event in events if event.type != "unload"]
    assert len(set(ids)) == len(ids) and min(ids) >= 1000


def run_with_collector(source):
    run("gcc", "-shared", "-fPIC", "-xc", "-", "-o", "collector.so", input=source)
    return run(HOST, "vtune", env={"INTEL_JIT_PROFILER64": "./collector.so"})


@pytest.mark.parametrize("value, words", [("", "start the program from VTune"),
                                          ("./absent.so", "./absent.so: cannot open")])
def test_a_missing_collector_is_a_status(value, words):
    done = run(HOST, "vtune", env={"INTEL_JIT_PROFILER64": value})
    assert done.stdout.startswith(f"error={-errno.ENOENT} ")
    assert words in done.stderr and "INTEL_JIT_PROFILER64" in done.stderr


@pytest.mark.parametrize("source, error, words", [
    ("int Initialize(void) { return 1; }", errno.ENOEXEC, "is no collector"),
    ("int Initialize(void) { return 0; } void NotifyEvent(void) {}", errno.ENODEV, "no profiler"),
])
def test_a_collector_that_does_not_work_is_a_status(source, error, words):
    done = run_with_collector(source)
    assert done.stdout.startswith(f"error={-error} ") and words in done.stderr


def test_refused_functions_are_counted():
    done = run_with_collector("int Initialize(void) { return 1; } int NotifyEvent() { return 0; }")
    assert done.stdout == "error=0 dropped=1003 path=./collector.so\n"
