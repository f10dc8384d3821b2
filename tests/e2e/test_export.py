"""The exact content of each export, and how its file is written."""

import gzip
import json
import os
import resource
import time
from collections import Counter, defaultdict

import pytest

import export_recording
from export_recording import COUNTERS_HEADER, FOLDED, HOSTILE, MS, START
from harness import PROGRAMS, TOOL, page_data, run
from jitfiles import Dump
from perfdata import IDENTIFIER, USUAL, Event, PerfData

FORMATS = ["html", "pprof", "firefox", "speedscope", "folded", "perfmap"]


@pytest.fixture
def recording(tmp_path):
    return export_recording.usual(tmp_path / "run")


def export(source, form, *options, **more):
    return run(TOOL, "export", source, "--format", form, "-o", "-", *options, **more)


def varints(raw):
    number = shift = 0
    for byte in raw:
        number |= (byte & 0x7F) << shift
        shift += 7
        if byte < 0x80:
            yield number
            number = shift = 0


def protobuf(raw):
    """The values of each field: numbers, or bytes."""
    fields, stream = defaultdict(list), iter(raw)
    numbers = varints(stream)
    for key in numbers:
        value = next(numbers)
        fields[key >> 3].append(bytes(next(stream) for _ in range(value)) if key & 7 else value)
    return fields


def read_pprof(source):
    """Rows of (stack of name:line, innermost first; values; labels)."""
    top = protobuf(gzip.decompress(export(source, "pprof", errors=None).stdout))
    strings = [raw.decode() for raw in top[6]]
    assert strings[0] == ""
    names = {one[1][0]: strings[one[2][0]] for one in map(protobuf, top[5])}
    locations = {
        one[1][0]: [f"{names[line[1][0]]}:{sum(line[2])}" for line in map(protobuf, one[4])]
        for one in map(protobuf, top[4])
    }
    return [
        (
            [locations[number] for number in varints(sample[1][0])],
            list(varints(sample[2][0])),
            {strings[label[1][0]]: strings[label[2][0]] for label in map(protobuf, sample[3])},
        )
        for sample in map(protobuf, top[2])
    ]


def test_folded(recording):
    assert sorted(export(recording, "folded").stdout.splitlines()) == sorted(
        f"{';'.join(stack)} {count}" for stack, count in FOLDED.items()
    )


def test_filters_apply(recording):
    assert export(recording, "folded", "--thread", "8").stdout == "JS:+work app.js:9:1 20\n"
    data = page_data(export(recording, "html", "--time", "45ms-60ms").stdout)
    assert data["changes"]["type"] == [2]
    failed = export(recording, "folded", "--thread", "99", status=1)
    assert "no samples" in failed.stderr


def test_speedscope(recording):
    data = json.loads(export(recording, "speedscope").stdout)
    frames = data["shared"]["frames"]
    assert {"name": "JS:+work app.js:9:1", "file": "app.js", "line": 9, "col": 1} in frames
    assert [(one["name"], one["unit"], one["endValue"]) for one in data["profiles"]] == [
        ("vm (pid 7)", "nanoseconds", 80 * MS),
        ("worker (pid 7, tid 8)", "nanoseconds", 20 * MS),
    ]
    stacks = (stack for one in data["profiles"] for stack in one["samples"])
    assert Counter(tuple(frames[i]["name"] for i in stack) for stack in stacks) == FOLDED


def test_pprof(recording):
    rows = read_pprof(recording)
    labels = {"pid": "7", "process": "vm", "tid": "7", "thread": "vm", "tier": "Turbofan"}
    assert ([["fib:3"], ["main:0"]], [40, 40 * MS], labels) in rows
    by_tier = Counter()
    for _, values, labels in rows:
        by_tier[labels["tid"], labels["tier"]] += values[0]
    assert by_tier == {
        ("7", "Ignition"): 10, ("7", "Sparkplug"): 20, ("7", "Turbofan"): 50, ("8", "Maglev"): 20
    }


def test_inlined_calls(tmp_path):
    source = export_recording.inlined(tmp_path / "run")
    assert export(source, "folded").stdout == "outer;inner 1\n"
    assert [stack for stack, _, _ in read_pprof(source)] == [[["inner:20", "outer:5"]]]
    frames = page_data(export(source, "html").stdout)["frames"]
    assert (frames["line"], frames["listing"], frames["offset"]) == ([5, 20], [0, 0], [4, 4])


def test_functions_that_share_a_name_stay_apart(tmp_path):
    source = export_recording.named(tmp_path / "run", [b"JS:*f a.js:1:1", b"JS:*f b.js:2:1"])
    assert [stack for stack, _, _ in read_pprof(source)] == [
        [["f (a.js:1:1):0"]], [["f (b.js:2:1):0"]]
    ]


def test_firefox(recording):
    data = json.loads(export(recording, "firefox").stdout)
    categories = data["meta"]["categories"]
    assert {one["name"]: one["color"] for one in categories} == {
        "Ignition": "magenta", "Sparkplug": "yellow", "Turbofan": "green", "Maglev": "orange",
        "Other": "grey",
    }
    main, worker = data["threads"]
    assert [row[1] for row in worker["samples"]["data"]] == list(range(80, 100))
    assert worker["stackTable"]["data"] == [[None, 0]]
    [frame] = worker["frameTable"]["data"]
    assert worker["stringTable"][frame[0]] == "work (app.js:9:1)"
    assert categories[frame[7]]["name"] == "Maglev"
    markers = [
        (main["stringTable"][name], start, about["function"], about["address"])
        for name, start, _, _, _, about in main["markers"]["data"]
    ]
    assert markers == [
        ("Compile", 0, "main", "0x10000"),
        ("Compile", 0, "fib", "0x11000"),
        ("Compile", 0, "work", "0x13000"),
        ("Compile", 29.9, "fib", "0x12000"),
        ("Unload", 50, "fib", "0x11000"),
        ("Move", 89.5, "work", "0x14000"),
    ]


def test_the_librarys_moves_are_moves(tmp_path):
    run(PROGRAMS / "export_mover", env={"JITSCOPE": "jitdump", "JITSCOPE_DIR": tmp_path})
    [dump] = tmp_path.glob("jitscope-*/jit-*.dump")
    pid = int(dump.stem.split("-")[1])
    data = PerfData()
    data.marker(pid=pid, time=1, path=dump)
    data.sample(pid=pid, time=time.monotonic_ns(), stack=0x1000)
    data.write(tmp_path / "perf.data")
    [thread] = json.loads(export(tmp_path, "firefox").stdout)["threads"]
    rows = thread["markers"]["data"]
    markers = [f"{thread['stringTable'][row[0]]} {row[5]['function']}" for row in rows]
    assert sorted(markers) == ["Compile a", "Compile b", "Move a", "Move b", "Unload a"]


def test_one_of_several_events(tmp_path):
    fields = USUAL | IDENTIFIER
    data = PerfData(events=(Event(fields=fields), Event("cycles", 0, 0, fields)))
    for i, event in enumerate([1, 0, 1, 1]):
        data.sample(pid=7, time=START + i, stack=0x1000, event=event, period=5)
    source = data.write(tmp_path / "perf.data")
    first = export(source, "folded")
    assert first.stdout == "[unknown] 1\n" and "--event" in first.stderr
    [other] = json.loads(export(source, "speedscope", "--event", "cycles").stdout)["profiles"]
    assert (other["unit"], other["weights"]) == ("none", [5, 5, 5])


def test_hostile_names_stay_text(tmp_path):
    source = export_recording.named(tmp_path / "run", HOSTILE)
    shown = list(HOSTILE.values())
    page = export(source, "html", errors="strict").stdout
    assert [name for name, _, _ in page_data(page)["functions"]] == shown
    assert "<img" not in page and "<!--" not in page
    frames = json.loads(export(source, "speedscope", errors="strict").stdout)["shared"]["frames"]
    assert [frame["name"] for frame in frames] == shown
    [thread] = json.loads(export(source, "firefox", errors="strict").stdout)["threads"]
    assert thread["stringTable"][-len(shown):] == [f"{name} (in jit)" for name in shown]
    assert [stack for stack, _, _ in read_pprof(source)] == [[[f"{name}:0"]] for name in shown]
    folded = export(source, "folded", errors="strict").stdout
    assert folded == "".join(f"{name.replace(';', ':')} 1\n" for name in shown)
    lines = export(source, "perfmap", errors="strict").stdout.split("\n")[:-1]
    assert [line.split(" ", 2)[2] for line in lines] == shown


@pytest.mark.parametrize("inside", ["", "jit-7.dump"])
def test_perf_map_of_a_recording_or_a_dump(recording, inside):
    lines = [
        "10000 10 JS:~main app.js:7:1",
        "11000 10 JS:^fib app.js:1:1",
        "12000 10 JS:*fib app.js:1:1",
        "13000 10 JS:+work app.js:9:1",
        "14000 10 JS:+work app.js:9:1",
    ]
    assert export(recording / inside, "perfmap").stdout.splitlines() == lines
    assert export(recording / inside, "perfmap", "--live-only").stdout.splitlines() == lines[::2]


def test_perf_map_has_no_overlaps(tmp_path):
    source = tmp_path / "perf-7.map"
    source.write_text("2000 10 hidden\n1000 100 old\n1040 20 new\n2000 10 last\n")
    assert export(source, "perfmap").stdout == (
        "1000 40 old\n1040 20 new\n1060 a0 old\n2000 10 last\n"
    )
    assert "no samples" in export(source, "html", status=1).stderr


def test_perf_map_of_a_child_has_what_it_inherited(tmp_path):
    source = export_recording.forked(tmp_path / "run")
    assert export(source, "perfmap", "--pid", "9").stdout == "10000 10 early\n12000 10 own\n"
    parent = export(source, "perfmap")
    assert parent.stdout == "10000 10 early\n11000 10 late\n"
    assert "pid 7" in parent.stderr and "--pid" in parent.stderr
    assert "JIT code" in export(source, "perfmap", "--pid", "5", status=1).stderr


def test_the_page_has_source_that_a_child_inherited(tmp_path):
    dump, data = Dump(7), PerfData()
    dump.source("[eval 1]", "return inherited;")
    dump.lines(0x1000, [(0, "[eval 1]", 1)])
    dump.load(0x1000, 16, "f")
    data.marker(7, 1, dump.write(tmp_path))
    data.fork(8, 5000, 7)
    data.sample(8, 6000, 0x1008)
    data.write(tmp_path / "perf.data")
    [source] = page_data(export(tmp_path, "html").stdout)["sources"]
    assert source == {"path": "[eval 1]", "lines": ["return inherited;"]}


def test_the_page_tells_apart_sources_of_one_name(tmp_path):
    data = PerfData()
    for pid in (7, 8):
        dump = Dump(pid)
        dump.source("[eval 1]", f"return {pid};")
        dump.lines(0x1000, [(0, "[eval 1]", 1)])
        dump.load(0x1000, 16, "f")
        data.marker(pid, 1, dump.write(tmp_path))
        data.sample(pid, 6000 + pid, 0x1008)
    data.write(tmp_path / "perf.data")
    sources = page_data(export(tmp_path, "html").stdout)["sources"]
    assert [source["lines"] for source in sources] == [["return 7;"], ["return 8;"]]


def test_the_page_only_counts_code_without_samples(tmp_path):
    data, dump = export_recording.begin(tmp_path / "run")
    for i in range(50_000):
        dump.load(0x10000 + 16 * i, 16, f"query_{i}", time=START + 1000 * i)
    for i in (0, 49_999):
        data.sample(7, START + 1000 * i + 1, 0x10000 + 16 * i)
    page = export(export_recording.finish(tmp_path / "run", data, dump), "html").stdout
    found = page_data(page)
    assert sum(found["changes"]["count"]) == 50_000
    assert len(found["changed"]) == 2001 and "query_49999" in found["changed"]
    assert len(page) < 200_000


def test_code_that_is_described_again_did_not_move(tmp_path):
    data, dump = export_recording.begin(tmp_path / "run")
    dump.load(0x10000, 16, "f", time=100)
    dump.unload(0x10000, 16, time=200)
    dump.load(0x10000, 16, "f", time=201)
    data.sample(7, START, 0x10004)
    page = export(export_recording.finish(tmp_path / "run", data, dump), "html").stdout
    assert page_data(page)["changes"]["type"] == [0, 2, 0]


def test_both_views_of_the_page_have_the_same_samples(tmp_path):
    data, dump = export_recording.begin(tmp_path / "run")
    for i, name in enumerate(["JS:*a a.js:1:1", "JS:*b a.js:2:1", "Builtin:Add"]):
        dump.load(0x10000 + 16 * i, 16, name)
    for i, stack in enumerate([[0x10024, 0x10007], [0x10014], [0x10004]]):
        data.sample(7, START + i * MS, stack)
    source = export_recording.finish(tmp_path / "run", data, dump)
    page = page_data(export(source, "html", "--frames", "program", "--focus", "Add").stdout)
    assert page["views"] == ["program", "all"]
    assert [len(page[view]["samples"]["stack"]) for view in page["views"]] == [1, 1]
    assert [len(page[view]["stacks"]["frame"]) for view in page["views"]] == [1, 2]


def test_a_base_is_checked_and_never_overwritten(recording, tmp_path):
    newer = export_recording.slower(tmp_path / "newer")
    assert "absent" in export(newer, "html", "--base", "absent", status=1).stderr
    failed = export(recording, "html", "--base", newer, "--thread", "8", status=1)
    assert "newer/perf.data: there are no samples" in failed.stderr
    before = (recording / "perf.data").read_bytes()
    run(TOOL, "export", newer, "--base", recording, "--format=html", "-o", recording / "perf.data",
        status=1)
    assert (recording / "perf.data").read_bytes() == before


def tracks(recording, text):
    (recording / "counters.tsv").write_bytes(text.encode())
    done = export(recording, "html")
    return page_data(done.stdout)["tracks"], done.stderr


def test_counter_tracks(recording):
    rows = [
        f"{START + moment * MS}\t7\tv\\x09m\t{counter}\t{value}\t{label}\textra\r\n"
        for counter, label, readings in [
            ("level\tgauge\tKiB\t0.5", "A \\x3cb>", [(-9, 1), (-5, -4), (10, 8), (500, 9)]),
            ("sum\ttotal\t\t1", "", [(0, 100), (10, 110), (30, 4)]),
            ("times\tdistribution\t\t1", "", [(0, 0), (50, 2)]),
        ]
        for moment, value in readings
    ]
    found, warnings = tracks(recording, COUNTERS_HEADER + "\tnew\r\n" + "".join(rows))
    assert "counters.tsv" not in warnings
    assert [(one["name"], one.get("total"), one["time"], one["value"]) for one in found] == [
        ("A <b>", None, [0, 10 * MS], [-2, 4]),
        ("sum", 114, [0, 10 * MS], [1000, 200]),
        ("times", 2, [0], [40]),
    ]
    assert (found[0]["unit"], found[0]["origin"]) == ("KiB", "level in v\\x09m, pid 7")


@pytest.mark.parametrize(
    "line, reason",
    [
        ("2\t7\tvm\tn\n", "too few columns"),
        ("-2\t7\tvm\tn\tgauge\t\t1\t1\t\n", "whole number"),
        ("2\t7\tvm\tn\tmeter\t\t1\t1\t\n", "its kind"),
        ("2\t7\tvm\tn\tgauge\t\t1e300\t1e300\t\n", "finite"),
        ("2\t7\tvm\tn\tgauge\t\t1\tnan\t\n", "finite"),
        ("1\t7\tvm\tn\tgauge\t\t1\t1\t\n", "not later"),
        ("2\t7\tvm\tn\tgauge\t\t1\t1\tCut", "cut off"),
        pytest.param("x" * 70000 + "\n", "64 KiB", id="long"),
    ],
)
def test_a_bad_counter_line_costs_only_itself(recording, line, reason):
    found, warnings = tracks(recording, f"{COUNTERS_HEADER}\n1\t7\tvm\tn\tgauge\t\t1\t5\t\n{line}")
    assert [one["value"] for one in found] == [[5]]
    assert "counters.tsv:3:" in warnings and reason in warnings


def test_counters_with_another_header(recording):
    found, warnings = tracks(recording, "a\tb\n1\t2\n")
    assert found == [] and "counters.tsv:1:" in warnings


@pytest.mark.parametrize(
    "form, name",
    zip(FORMATS, "a.HTML a.pb.gz a.firefox.json a.speedscope.json a.folded perf-7.map".split()),
)
def test_the_name_implies_the_format(recording, tmp_path, form, name):
    assert run(TOOL, "export", recording, "-o", name).stdout == ""
    assert (tmp_path / name).read_bytes() == export(recording, form, errors=None).stdout
    assert sorted(os.listdir(tmp_path)) == sorted([name, "run"])


@pytest.mark.parametrize(
    "words, hint",
    [
        ("--format html", "-o FILE"),
        ("-o a.json", "--format"),
        ("--format svg -o a", "speedscope"),
        ("--live-only -o a.html", "perfmap"),
        ("--base run -o a.folded", "html"),
    ],
)
def test_wrong_usage(recording, words, hint):
    assert hint in run(TOOL, "export", recording, *words.split(), status=2).stderr


@pytest.mark.parametrize("form", FORMATS)
def test_a_failed_write_keeps_the_old_file(recording, tmp_path, form):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (16, 16))

    (tmp_path / "out").write_text("old")
    command = [TOOL, "export", recording, "--format", form, "-o", "out"]
    assert "cannot write out" in run(*command, status=1, preexec_fn=limit_files).stderr
    assert (tmp_path / "out").read_text() == "old"
    assert sorted(os.listdir(tmp_path)) == ["out", "run"]


@pytest.mark.parametrize("name", ["run/perf.data", "run/jit-7.dump", "missing/a", "run"])
def test_places_that_cannot_be_written(recording, name):
    before = {path: path.read_bytes() for path in recording.iterdir()}
    done = run(TOOL, "export", recording, "--format", "folded", "-o", name, status=1)
    assert name in done.stderr and "-o" in done.stderr
    assert {path: path.read_bytes() for path in recording.iterdir()} == before


def test_a_link_is_followed_and_the_mode_kept(recording, tmp_path):
    target = tmp_path / "target"
    target.touch(0o600)
    (tmp_path / "link.folded").symlink_to(target)
    run(TOOL, "export", recording, "-o", "link.folded")
    assert target.read_text() == export(recording, "folded").stdout
    assert target.stat().st_mode & 0o777 == 0o600
