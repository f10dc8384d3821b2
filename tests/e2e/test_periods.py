"""`record --every`, and `report` of several recordings."""

import re
import shutil
import signal
import struct
import sys
from collections import Counter
from pathlib import Path

import export_recording
import pytest
from harness import PROGRAMS, TOOL, need, report, run
from recording import (
    JIT, OUT, both_samplers, container, injected_symbols, let_it_run, readable_node, record,
    record_command, started, wait_until, warnings_of,
)
from sampled import only_x86_64

CHURN = PROGRAMS / "churn_host"
EVERY = ["--every", "200ms"]


def periods(folder=OUT):
    return sorted(path.parent for path in folder.glob("*Z/perf.data"))


def own_samples(recording, *options):
    counts = Counter()
    for row in report(recording, *options):
        counts[row.name] += row.self
    return +counts


def sample_times(period):
    raw = (period / "perf.data").read_bytes()
    at, size = struct.unpack_from("QQ", raw, 40)
    end = at + size
    while at < end:
        kind, _, length = struct.unpack_from("IHH", raw, at)
        if kind == 9:
            yield struct.unpack_from("Q", raw, at + 24)[0]
        at += length


def record_periods(sampler, pid, count, *words):
    """Records until a process has run in so many periods, or launches if there is no pid."""
    target = ["-p", pid] if pid else []
    with started(*record_command(sampler, *EVERY, *target, *words)) as tool:
        pid = pid or int(tool.stdout.readline())
        for _ in range(count):
            before = len(periods())
            wait_until(lambda: len(periods()) > before)
            let_it_run(pid, 0.1)
        tool.send_signal(signal.SIGTERM)
        return tool.communicate(timeout=60)[1]


def busy_periods():
    """Those after the first, by their number of samples. A loaded machine makes many idle ones."""
    return sorted(periods()[1:], key=lambda period: -len(list(sample_times(period))))


def assert_each_has(name, least, *options):
    """Each on its own, in another place. In the last two, a loaded machine may let the process end
    before it is read."""
    found, last = 0, periods()[-2:]
    for number, period in enumerate(busy_periods()):
        if number >= least + 4 and found >= least:  # a runtime's start may be its busiest time
            break
        moved = Path(shutil.move(period, "moved"))
        counts = own_samples(moved, *options)
        kinds = Counter()
        for row in report(moved):
            kinds[row.kind] += row.self
        assert kinds["unknown"] <= 2 + kinds.total() // 20 or period in last, (period, counts)
        found += any(re.search(name, key) for key in counts)
        shutil.rmtree(moved)
    assert found >= least


@both_samplers
def test_no_sample_is_lost_or_doubled(sampler):
    done = record(sampler, "--every", "100ms", "-F", 250, JIT, "dump", "add", "hot", "spin", 1000)
    assert len(periods()) >= 3 and "lost" not in done.stderr
    times = [time for period in periods() for time in sorted(sample_times(period))]
    assert times == sorted(set(times))
    assert f"{len(times)} samples in {len(periods())} periods" in done.stderr
    counts = own_samples(OUT)
    assert counts.total() == len(times) and counts["hot"] > 0 == counts["[unknown]"]
    if sampler == "perf":  # ptrace misses time on a busy machine
        assert 200 < len(times) < 300
    assert [path.name for path in OUT.iterdir() if path not in periods()] == []


@both_samplers
@pytest.mark.parametrize("side_file", ["dump", "map"])
def test_a_runtimes_own_files_reach_each_period(sampler, side_file):
    with started(JIT, side_file, "add", "hot", "ready", "spin", 0) as jit:
        pid = int(jit.stdout.readline())
        try:
            record_periods(sampler, pid, 3)
        finally:
            Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)
    if side_file == "dump":
        Path(f"jit-{pid}.dump").unlink()
        busiest = busy_periods()[0]
        assert injected_symbols(busiest)["hot"] == own_samples(busiest)["hot"]
    assert_each_has("^hot$", 2)


@both_samplers
def test_a_fork_keeps_its_parents_code(sampler):
    record(sampler, *EVERY, JIT, "dump", "add", "hot", "child", 700)
    assert_each_has("^hot$", 2)


@both_samplers
@pytest.mark.parametrize("attached", [False, True])
def test_hosts_of_the_library(sampler, attached):
    if attached:
        with started(CHURN) as host:
            record_periods(sampler, int(host.stdout.readline()), 3)
    else:
        record_periods(sampler, None, 3, CHURN)
    # Its code is replaced at every turn, so each name runs for one span of time.
    numbers = [[int(name[5:]) for name in own_samples(period) if name.startswith("made_")]
               for period in sorted(busy_periods()[:5])]
    spans = [(min(some), max(some)) for some in numbers if some]
    assert len(spans) >= 2 and all(a[1] <= b[0] for a, b in zip(spans, spans[1:]))
    assert_each_has("^keeper$", 2)


def test_dead_code_is_not_carried_on(tmp_path):
    def listed(period):
        rows = run(TOOL, "list", period, "--format", "tsv").stdout.splitlines()[1:]
        return {row.split("\t")[2] for row in rows}

    (tmp_path / "tmp").mkdir()
    command = ["env", f"TMPDIR={tmp_path}/tmp", TOOL, "record", *EVERY, CHURN, 0, 50, 20]
    with started(*command) as tool:
        tool.stdout.readline()
        wait_until(lambda: len(periods()) > 2 and "made_0" not in listed(periods()[-2]))
        assert "keeper" in listed(periods()[-2])
        [original] = tmp_path.glob("tmp/*/jit-*.dump")
        wait_until(lambda: original.stat().st_blocks * 512 < original.stat().st_size / 2)
        tool.send_signal(signal.SIGTERM)
        tool.communicate(timeout=60)
    assert list((tmp_path / "tmp").iterdir()) == []


RUNTIMES = {
    "node": ("x.js", "function grind() { let x = 1; for (let i = 0; i < 1e7; i++) x = (x * 7 + i)"
                     " | 0; return x; }\nconsole.log(String(process.pid)); for (;;) grind();"),
    "java": ("X.java", "class X { static int x; static void grind() { for (int i = 0; i < 1e7; i++)"
                       " x = x * 7 + i; } public static void main(String[] a) { grind(); System.out"
                       ".println(ProcessHandle.current().pid()); for (;;) grind(); } }"),
    "python3": ("x.py", "import os\ndef grind():\n  for i in range(10**6): pass\n"
                        "print(os.getpid(), flush=True)\nwhile True: grind()"),
}


@only_x86_64
@pytest.mark.parametrize("runtime, sampler", [
    ("node", "perf"), ("python3", "perf"), ("python3", "ptrace"),
    pytest.param("node", "ptrace", marks=pytest.mark.wide),
    pytest.param("java", "perf", marks=pytest.mark.wide),
])
def test_runtimes_that_are_read_from_outside(runtime, sampler):
    file, source = RUNTIMES[runtime]
    Path(file).write_text(source)
    program = readable_node() if runtime == "node" else runtime
    program = sys.executable if runtime == "python3" else need(program)
    assert warnings_of(record_periods(sampler, None, 3, program, file)) == []
    tiers = own_samples(OUT, "--by", "tier")
    assert tiers["Python, approximate"] <= tiers["Python"]
    assert_each_has("grind", 2, "--frames", "program")


def test_only_our_own_oldest_are_removed():
    run(TOOL, "record", *EVERY, "true")
    [earlier] = periods()
    (earlier / "jit-1.dump").touch()  # as of a process that ended just as the period began
    (earlier / "notes.txt").write_text("mine")
    foreign = OUT / "20200101T000000.000Z"
    export_recording.usual(foreign)
    (OUT / "other").mkdir()
    done = run(TOOL, "record", "--every", "100ms", "--keep", 2, JIT, "dump", "add", "a",
               "spin", 600)
    assert "keeps the last 2" in done.stderr
    assert len(periods()) == 3 and periods()[0] == foreign
    assert [path.name for path in earlier.iterdir()] == ["notes.txt"]
    assert len(list(OUT.iterdir())) == 5


def test_descriptors_do_not_pile_up():
    script = f"exec >/dev/null; {CHURN} 0 1 20 & while sleep 0.02; do {CHURN} 1; done"
    with started(TOOL, "record", "--every", "100ms", "sh", "-c", script) as tool:
        def usual_at(count):
            wait_until(lambda: len(periods()) >= count)
            seen = []
            wait_until(lambda: seen.append(len(list(Path(f"/proc/{tool.pid}/fd").iterdir())))
                       or len(periods()) >= count + 3)
            return sorted(seen)[len(seen) // 2]

        early = usual_at(3)
        assert usual_at(30) < early + 20
        tool.send_signal(signal.SIGTERM)
        tool.communicate(timeout=60)


@pytest.mark.parametrize("words, status, hint", [
    ("--keep 3 true", 2, "--every"),
    ("--every 1ms true", 2, "100ms"),
    ("--every 1 --keep 0 true", 2, "--keep"),
    ("--every 1 ./absent", 127, "./absent"),
])
def test_wrong_usage_leaves_nothing(words, status, hint):
    assert hint in run(TOOL, "record", *words.split(), status=status).stderr
    assert not OUT.exists()


def test_one_recording_and_periods_do_not_mix():
    run(TOOL, "record", "-o", "one", "true")
    assert "is one recording" in run(TOOL, "record", "-o", "one", *EVERY, "true", status=1).stderr
    run(TOOL, "record", "-o", "many", *EVERY, "true")
    assert "left alone" in run(TOOL, "record", "-o", "many", "true", status=1).stderr


@pytest.mark.parametrize("by", "function symbol line tier process thread activity".split())
def test_several_recordings_add_up(tmp_path, by):
    parts = [export_recording.usual(tmp_path / "a"), export_recording.usual(tmp_path / "b"),
             export_recording.inlined(tmp_path / "c"), export_recording.forked(tmp_path / "d")]
    own, total = Counter(), Counter()
    for row in (row for part in parts for row in report(part, "--by", by)):
        own[row.name] += row.self
        total[row.name] += row.total
    rows = report(*parts, "--by", by)
    assert sorted((row.name, row.self, row.total) for row in rows) == sorted(
        (name, own[name], total[name]) for name in total)


def test_what_several_recordings_cannot_do(tmp_path):
    first, second = (export_recording.usual(tmp_path / name) for name in "ab")
    assert "200 samples" in run(TOOL, "report", first, second).stdout
    assert "--time" in run(TOOL, "report", first, second, "--time", "1-2", status=2).stderr
    failed = run(TOOL, "report", first, "absent", status=1)
    assert "absent" in failed.stderr and failed.stdout == ""


@both_samplers
def test_a_container(sampler):
    record(sampler, *EVERY, *container(CHURN, 700))
    assert_each_has("^keeper$", 2)
