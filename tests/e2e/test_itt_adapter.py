"""The collector for Intel's JIT API. test_runtime_table.py runs it under PHP and oneDNN."""

import re
import subprocess
from pathlib import Path

import pytest
from harness import BUILD, PROGRAMS, TOOL, need, run

COLLECTOR = BUILD / "adapters/libjitscope_itt.so"
HOST = [PROGRAMS / "itt_host", COLLECTOR]
RESULTS = "1" * 15 + " " + "0" * 6 + "\n"


def names(*what):
    rows = run(TOOL, "list", *what, "--format", "tsv").stdout.splitlines()[1:]
    return [row.split("\t")[2].split(" (")[0] for row in rows]


def dump_of(*command, outputs="jitdump"):
    env = {"JITSCOPE": outputs, "JITSCOPE_DIR": Path.cwd(), "INTEL_JIT_PROFILER64": COLLECTOR}
    done = run(*command, env=env)
    assert done.stderr == ""
    [dump] = Path().glob("jitscope-*/jit-*.dump")
    return dump


def test_it_exports_only_its_entry_points():
    symbols = run(need("nm"), "-D", "--defined-only", "--format=just-symbols", COLLECTOR).stdout
    assert symbols.split() == ["Initialize", "NotifyEvent"]


def test_what_is_live_after_every_kind_of_event():
    with subprocess.Popen(HOST, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as host:
        assert host.stdout.readline() == RESULTS
        assert names("-p", host.pid) == ["v1", "v2", "v3", "split", "split", "outer", "successor"]


@pytest.mark.parametrize("version", ["v1", "v2", "v3"])
def test_a_line_ends_at_its_offset(version):
    listing = run(TOOL, "annotate", dump_of(*HOST), version).stdout
    assert re.findall(r"v\d\.src:\d+|nop", listing) == [
        f"{version}.src:10", "nop", "nop", f"{version}.src:20", "nop", "nop",
    ]


def test_inlined_calls_may_come_in_any_order():
    listing = run(TOOL, "annotate", dump_of(*HOST), "outer").stdout
    assert re.findall(r"(?:inlined \w+, )?\w\.c:\d+|nop", listing)[:15] == [
        "o.c:1", "nop", "nop",
        "o.c:2", "inlined mid, m.c:11", "nop",
        "inlined mid, m.c:12", "inlined inner, i.c:21", "nop", "nop",
        "inlined mid, m.c:12", "nop",
        "o.c:3", "nop", "nop",
    ]


@pytest.mark.parametrize("outputs", ["vtune,jitdump", "jitdump,vtune"])
def test_it_does_not_report_to_itself(outputs):
    assert names(dump_of(*HOST, outputs=outputs)).count("v1") == 1


def test_a_host_with_the_library_is_not_reported_twice():
    assert names(dump_of(PROGRAMS / "vtune_host", "vtune")).count("f999") == 1
