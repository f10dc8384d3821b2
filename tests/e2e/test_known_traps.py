"""Mistakes that other JITs and profilers have made, replayed with real processes and stock perf."""

import json
import os
import struct
from pathlib import Path

import pytest
from harness import TOOL, need, report, run
from jitfiles import save
from recording import JIT, OUT, both_samplers, injected_symbols, perf_is_allowed, record

HOT_SCRIPT = """
function hot(n) { let s = 0; for (let i = 0; i < n; i++) s = (s * 31 + i) % 1009; return s; }
for (let i = 0; i < 30; i++) hot(2000000);
"""


def hottest(recording):
    return next(row.name for row in report(recording) if row.kind == "jit")


@both_samplers
@pytest.mark.parametrize("side_file", ["dump", "map"])
def test_a_side_file_that_is_empty_at_first_is_read_later(sampler, side_file):
    record(sampler, JIT, side_file, "sleep", 1000, "add", "late", "spin", 300)
    assert report(OUT)[0][2:] == ("jit", "late")


@pytest.mark.parametrize("clock", [["-k", "mono"], []], ids=["mono", "default"])
def test_stock_perf_on_node_needs_no_inject_step(clock):
    Path("x.js").write_text(HOT_SCRIPT)
    if not perf_is_allowed():
        pytest.skip("this machine forbids perf_event_open")
    run(need("perf"), "record", "-qBN", "-e", "cpu-clock:u", *clock, "-o", "perf.data", "--",
        need("node"), "--perf-prof", "x.js")
    assert hottest(".").startswith("hot")
    assert ("-k mono" in run(TOOL, "report").stderr) == (not clock)


@pytest.mark.parametrize("finding, offset, value", [("version", 4, 2), ("flags", 32, 0xABC000)])
def test_perf_refuses_the_headers_that_lint_says_it_will(finding, offset, value):
    record("perf", JIT, "dump", "add", "hot", "spin", 200)
    assert injected_symbols()["hot"] > 0
    (dump,) = OUT.glob("jit-*.dump")
    data = bytearray(dump.read_bytes())
    struct.pack_into("<I", data, offset, value)
    dump.write_bytes(data)

    found = json.loads(run(TOOL, "lint", dump, "--format", "json", status=1).stdout)
    assert "perf" in {row["id"]: row["effect"] for row in found}[finding]
    run("perf", "inject", "--jit", "-i", OUT / "perf.data", "-o", "refused.data", status=None)
    shown = run("perf", "script", "-i", "refused.data", "-F", "ip,sym", status=None).stdout
    assert "hot" not in shown
    assert hottest(OUT) == "hot"


def test_one_map_may_mix_dialects():
    lines = "0x00001000 0x0020 int a.B.c(long, int)\r\n20AB 1F upper case\nnot a line\n3000 8 c\r\n"
    done = run(TOOL, "list", save(Path("perf-1.map"), lines), "--format", "tsv")
    assert done.stdout.split("\n")[1:-1] == [
        "0x1000\t32\tint a.B.c(long, int)", "0x20ab\t31\tupper case", "0x3000\t8\tc"]
    assert "line 3 was rejected" in done.stderr


def test_report_gives_the_path_owner_and_remedy_of_an_unreadable_map():
    record("ptrace", JIT, "map", "add", "hot", "spin", 100)
    (path,) = OUT.glob("perf-*.map")
    path.chmod(0)
    # Root reads anything, unless it gives up that power.
    as_user = [need("setpriv"), "--bounding-set=-all"] if os.geteuid() == 0 else []
    told = run(*as_user, TOOL, "report").stderr
    assert f"uid {os.geteuid()}" in told and "chmod u+r" in told and path.name in told
