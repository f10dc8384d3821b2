"""What a release stored must open whole in every later one. Never record these files again.

tests/released/1.0.0 is two runs of minijit under `record --call-graph dwarf,256`, at the level
ir-ops: one of a program given as text, with evictions and moves, and one of an image. Its dumps
hold every type of extension record of version 1.

tests/released/1.1.0 is minijit's demo and a sleep under `record --wall`, with walked stacks,
events, sources and kept binaries. The files that it ran from are gone.
"""

from harness import ROOT, TOOL, page_data, report, run

FIRST = ROOT / "tests/released/1.0.0"
SECOND = ROOT / "tests/released/1.1.0"


def jit_rows(by):
    rows = report(FIRST, "--by", by)
    return {row.name: (row.self, row.total) for row in rows if row.kind == "jit"}


def test_names_inlined_calls_and_the_offline_map():
    assert jit_rows("symbol") == {
        "enter_stub": (0, 36),
        "Baseline: main (eval:1:4)": (0, 17),
        "Baseline: total (eval:2:4)": (0, 17),
        "Optimised: steps (eval:7:4)": (3, 17),
        "mix": (14, 14),
        "AOT: main (job.mini:1:4)": (0, 19),
        "AOT: total (job.mini:2:4)": (0, 19),
        "AOT: steps (job.mini:7:4)": (5, 18),
        "AOT: mix (job.mini:12:4)": (14, 14),
    }


def test_lines_source_text_and_ir():
    lines = jit_rows("line")
    assert (lines["eval:9"], lines["eval:12"]) == ((3, 17), (14, 14))
    listing = run(TOOL, "annotate", FIRST, "eval:7").stdout
    assert "fn mix(n) { return (n * 31 + 7) % 1000003; }" in listing
    assert "mod v3, v3, v4" in listing


def test_every_record_is_understood():
    findings = run(TOOL, "lint", FIRST).stdout
    assert "20 loads, 7 unloads, 12 line tables, 20 unwinding records" in findings
    assert "8 loads, 8 unwinding records" in findings


def test_counters():
    page = run(TOOL, "export", FIRST, "--format", "html", "-o", "-").stdout
    data = page_data(page)
    assert {"Compile time", "Functions moved"} <= {track["name"] for track in data["tracks"]}


def test_walked_stacks_waits_and_kept_names():
    rows = {row.name: (row.self, row.total) for row in report(SECOND)}
    assert rows["sum_of (demo.mini:69:4)"] == (3, 4)
    assert rows["run_main"] == (0, 15)
    assert rows["[waiting]"] == (29, 29) and rows["clock_nanosleep"] == (0, 29)
    assert ": 34.1% jit, 65.9% waiting\n" in run(TOOL, "report", SECOND).stdout


def test_events_with_their_sources():
    events = run(TOOL, "events", SECOND).stdout
    assert "38 events: 25 compiled, 4 failed, 9 invalidated" in events
    assert "return fib(n - 1) + fib(n - 2);" in events
    assert run(TOOL, "lint", SECOND).stdout.endswith("clean\n")
