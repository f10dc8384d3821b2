"""A host whose frame notes nobody wanted, attached to later, gets no wrong caller in silence."""

import signal

import pytest

from harness import PROGRAMS, TOOL, run
from recording import OUT, let_it_run, started, wait_until
from sampled import only_x86_64

pytestmark = only_x86_64


def callers_of_inner(call_graph, *environment):
    with started("env", *environment, PROGRAMS / "pushing_host") as host:
        pid = int(host.stdout.readline().split()[0])
        with started(TOOL, "record", "--call-graph", call_graph, "-p", pid) as tool:
            wait_until(lambda: any(OUT.glob("*/jit-*.dump")) and (OUT / "perf.data").exists())
            let_it_run(pid)
            tool.send_signal(signal.SIGINT)
            assert tool.wait() == 0
    return run(TOOL, "report", "--format", "tsv", "--callers", "inner")


@pytest.mark.parametrize("call_graph", ["auto", "dwarf", "fp"])
def test_the_report_names_the_remedy(call_graph):
    said = callers_of_inner(call_graph).stderr
    assert "may skip callers: JIT code (inner)" in said and "JITSCOPE_DETAIL=src" in said


@pytest.mark.parametrize("call_graph", ["auto", "dwarf"])
def test_the_remedy_works(call_graph):
    done = callers_of_inner(call_graph, "JITSCOPE_DETAIL=src")
    assert done.stdout.splitlines()[1].endswith("\touter") and "callers" not in done.stderr
