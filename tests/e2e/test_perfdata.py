"""Every form of perf.data gives the same profile, and a bad one gives a clear message."""

import json
import resource
from pathlib import Path

import perfdata
import pytest
from harness import TOOL, need, report, run
from jitfiles import write_map
from perfdata import Event, PerfData

PID = 3999001  # no process of this machine is likely to have left a map with it
EXPECTED = [(30, 30, "jit", "inner"), (10, 40, "jit", "outer")]


def workload(folder, **options):
    write_map(folder, PID, [(0x1000, 0x100, "outer"), (0x1100, 0x100, "inner")])
    data = PerfData(**options)
    data.exec(PID, 1, "vm")
    data.mmap(PID, 2, 0x1000, 0x1000)
    for time in range(100, 140):
        data.sample(PID, time, [0x1110, 0x1020] if time % 4 else [0x1010])
    return data


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("pipe", [False, True])
@pytest.mark.parametrize("compression", [None, 81, 83])
def test_forms(tmp_path, order, pipe, compression):
    data = workload(tmp_path, order=order)
    if compression:
        data.compress(compression, chunk=37)  # so that records straddle the chunks
    data.write(tmp_path / "perf.data", pipe=pipe)
    assert report(tmp_path) == EXPECTED


@pytest.mark.parametrize("pipe", [False, True])
def test_standard_input(tmp_path, pipe):
    raw = workload(tmp_path).write(tmp_path / "elsewhere", pipe=pipe).read_bytes()
    done = run(TOOL, "report", "-", "--format", "tsv", input=raw, errors=None)
    assert done.stdout.split(b"\n")[1:] == [b"30\t30\tjit\tinner", b"10\t40\tjit\touter", b""]


@pytest.mark.parametrize("size", [64, 72, 96, 128])
def test_old_attribute_sizes(tmp_path, size):
    workload(tmp_path).write(tmp_path / "perf.data", attr_size=size)
    assert report(tmp_path) == EXPECTED


def test_folder_of_pieces(tmp_path):
    data = workload(tmp_path)
    (tmp_path / "perf.data").mkdir()
    for number in range(2):
        (tmp_path / f"perf.data/data.{number}").write_bytes(b"".join(data.records[2 + number::2]))
    del data.records[2:]
    data.features[24] = data.pack("Q", 1)
    data.write(tmp_path / "perf.data/data")
    assert report(tmp_path) == report(tmp_path / "perf.data") == EXPECTED


def test_unknown_records_and_trace_data_are_skipped(tmp_path):
    data = workload(tmp_path)
    data.records[5:5] = [data.encode(200, b"odd"), data.encode(66, data.pack("I", 24)), bytes(24)]
    data.write(tmp_path / "perf.data")
    assert report(tmp_path) == EXPECTED


@pytest.mark.parametrize("id_field", [perfdata.ID, perfdata.IDENTIFIER])
def test_several_events(tmp_path, id_field):
    fields = perfdata.USUAL | id_field
    events = [Event("cycles:u", 0, 0, fields), Event("misses", 0, 3, fields & ~perfdata.CALLCHAIN)]
    data = workload(tmp_path, events=events)
    for time in range(200, 205):
        data.sample(PID, time, 0x1010, event=1)
    data.write(tmp_path / "perf.data")
    assert sum(row.self for row in report(tmp_path)) == 45
    assert "--event" in run(TOOL, "report", tmp_path).stderr
    assert report(tmp_path, "--event", "cycles") == EXPECTED
    assert report(tmp_path, "--event", "misses") == [(5, 5, "jit", "outer")]
    assert "cycles:u, misses" in run(TOOL, "report", "--event", "nope", status=1).stderr


def test_samples_weigh_their_period(tmp_path):
    data = workload(tmp_path)
    data.sample(PID, 500, 0x1010, period=60_000_000)
    data.write(tmp_path / "perf.data")
    rows = json.loads(run(TOOL, "report", "--format", "json").stdout)["rows"]
    assert [(row["name"], row["self"], row["self_weight"]) for row in rows] == [
        ("outer", 11, 70_000_000),
        ("inner", 30, 30_000_000),
    ]


def test_deferred_user_chain(tmp_path):
    data = workload(tmp_path)
    data.sample(PID, 500, perfdata.KERNEL_START + 8, tail=[perfdata.DEFERRED_CONTEXT, 77])
    data.timed(22, data.pack("4Q", 77, 2, 0x1110, 0x1020), PID, PID, 501)
    data.write(tmp_path / "perf.data")
    assert report(tmp_path) == [
        (30, 31, "jit", "inner"),
        (10, 41, "jit", "outer"),
        (1, 1, "kernel", "[kernel]"),
    ]


def test_junk_that_looks_like_a_context_ends_a_user_stack(tmp_path):
    data = workload(tmp_path)
    data.sample(PID, 500, [0x1110, 0x1020], tail=[2**64 - 1, 0x5000])
    data.write(tmp_path / "perf.data")
    assert report(tmp_path) == [(31, 31, "jit", "inner"), (10, 41, "jit", "outer")]


def test_lost_samples_are_told_once(tmp_path):
    data = workload(tmp_path)
    data.lost(10)
    data.timed(13, data.pack("Q", 10), 0, 0, 0)
    data.write(tmp_path / "perf.data")
    assert "10 samples (20.0%) were lost" in run(TOOL, "report").stderr


def test_killed_recorder(tmp_path):
    workload(tmp_path).write(tmp_path / "perf.data", killed=True)
    assert report(tmp_path) == EXPECTED
    assert "never finished" in run(TOOL, "report").stderr


@pytest.mark.parametrize("pipe", [False, True])
def test_cut_anywhere_keeps_the_whole_samples(tmp_path, pipe):
    data = workload(tmp_path)
    del data.records[5:]
    raw = data.as_pipe() if pipe else data.as_file()
    ends = [raw.index(sample) + len(sample) for sample in data.records[2:]]
    for length in range(0, len(raw), 13):
        (tmp_path / "perf.data").write_bytes(raw[:length])
        done = run(TOOL, "report", "--format", "tsv", status=None)
        counted = sum(int(line.split("\t")[0]) for line in done.stdout.splitlines()[1:])
        assert counted == sum(end <= length for end in ends)
        assert done.returncode == 0 or (done.returncode == 1 and "perf.data" in done.stderr)
        if ends[0] < length < ends[-1] and length not in ends:
            assert "cut off" in done.stderr


def test_damage_is_placed(tmp_path):
    data = workload(tmp_path)
    data.records[6] = bytes(len(data.records[6]))
    raw = data.write(tmp_path / "perf.data").read_bytes()
    offset = raw.index(data.records[5]) + len(data.records[5])
    assert f"offset {offset} is damaged; the 4 samples" in run(TOOL, "report").stderr


@pytest.mark.parametrize(
    "content, words",
    [(b"", "empty"), (b"plain text\n", "not a perf.data"), (b"DTiJ" + bytes(36), "jitscope list")],
)
def test_other_files(tmp_path, content, words):
    (tmp_path / "thing").write_bytes(content)
    done = run(TOOL, "report", "thing", status=1)
    assert "thing" in done.stderr and words in done.stderr and not done.stdout


@pytest.mark.parametrize("order", "<>")
def test_samples_are_never_taken_for_a_map(tmp_path, order):
    data = PerfData(order=order)
    data.mmap(7, 1, 0x1000, 0x1000, "/a\n1000 10 forged\n")
    path = data.write(tmp_path / "perf.data")
    assert "It is a perf.data" in run(TOOL, "list", path, status=1).stderr
    assert run(TOOL, "export", path, "--format", "perfmap", "-o", "-", status=1).stdout == ""


def test_no_recording(tmp_path):
    assert "jitscope record" in run(TOOL, "report", status=1).stderr
    assert "no perf.data" in run(TOOL, "report", tmp_path, status=1).stderr
    assert "absent" in run(TOOL, "report", "absent", status=1).stderr


def run_capped(status):
    def cap():
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))

    return run(TOOL, "report", "--format", "tsv", status=status, preexec_fn=cap)


def test_too_many_events(tmp_path):
    PerfData(events=[Event()] * 257).write(tmp_path / "perf.data")
    assert "limit of 256 events" in run_capped(1).stderr


def test_compression_bomb(tmp_path):
    data = PerfData()
    run_of_ones = ((0x10100 << 3) | 2).to_bytes(3, "little") + b"\x01"
    data.record(81, perfdata.zstd_stored(b"") + run_of_ones * 16000)
    data.write(tmp_path / "perf.data")
    assert "the limit" in run_capped(1).stderr


def test_deepest_stack(tmp_path):
    data = workload(tmp_path)
    data.sample(PID, 500, [0x1010] * 8000)
    data.write(tmp_path / "perf.data")
    assert report(tmp_path)[1] == (11, 41, "jit", "outer")


def test_many_mappings_and_forks_take_linear_time(tmp_path):
    data = PerfData()
    for number in range(50000):
        data.mmap(PID, 1 + number, 0x70000000 - 0x1000 * number, 0x1000, f"/gone/{number % 2}.so")
    for child in range(PID + 1, PID + 2001):
        data.fork(child, child, PID)
        data.mmap(child, child, 0x1000, 0x1000)
        data.sample(child, child, 0x70000000)
    data.write(tmp_path / "perf.data")
    assert run_capped(0).stdout.splitlines()[1:] == ["2000\t2000\tnative\t[0.so]"]


def test_order_holds_across_batches(tmp_path):
    """Over 32 MiB of stacks are played in batches. A mapping may still come a round late."""
    data = PerfData()
    for turn in range(12):
        for number in range(60):
            time = turn * 1000 + 10 + number
            data.sample(PID, time, [0x1000, 0x1001 + time] + [0x1001] * 7000)
        data.round()
        data.mmap(PID, turn * 1000 + 1, 0x1000, 0x10000, f"/gone/{turn:02}.so")
    data.write(tmp_path / "perf.data")
    assert report(tmp_path) == [(60, 60, "native", f"[{turn:02}.so]") for turn in range(12)]


@pytest.mark.wide
@pytest.mark.parametrize("options", [[], ["-z"], ["--call-graph", "dwarf"], ["-e", "task-clock"]])
def test_counts_agree_with_perf(tmp_path, options):
    perf = need("perf")
    loop = "i=0; while [ $i -lt 100000 ]; do i=$((i + 1)); done"
    command = [perf, "record", "-No", "perf.data", "-e", "cpu-clock", "-F", "499", "-g", *options]
    if run(*command, "--", "sh", "-c", loop, status=None).returncode != 0:
        pytest.skip("perf may not record here")
    theirs = run(perf, "script", "-i", "perf.data", "-F", "tid", "-G").stdout.split()
    assert sum(row.self for row in report("perf.data")) == len(theirs) > 0


@pytest.mark.parametrize("spelling", ["cpu_{}/{}/P", "cpu_{}/{}:P/"])
def test_the_kinds_of_core_of_a_hybrid_cpu_share_one_event(spelling):
    names = [spelling.format(kind, name) for name in ("cycles", "instructions")
             for kind in ("atom", "core")]
    data = PerfData([Event(name, 0, 0, perfdata.USUAL | perfdata.IDENTIFIER) for name in names])
    for event, count in enumerate([7, 64, 2, 3]):
        for time in range(count):
            data.sample(1, time + 1, 0x1000, event=event)
    path = data.write(Path("perf.data"))
    for wanted, count in [("cycles", 71), ("cycles:P", 71), ("instructions", 5), (names[1], 64)]:
        assert sum(row.self for row in report(path, "-e", wanted)) == count
    assert run(TOOL, "export", path, "--format", "folded", "-o", "-").stdout == "[unknown] 71\n"
    assert "it has cycles:P, instructions:P\n" in run(TOOL, "report", "-e", "x", status=1).stderr
