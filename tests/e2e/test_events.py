"""Compiler events: from the library and the runtimes, to `jitscope events` and the exports."""

import json
import os
import re
import shutil
import signal
import subprocess
from collections import namedtuple
from pathlib import Path

import pytest
from harness import BUILD, DEMO, DEPS, MINIJIT, PROGRAMS, ROOT, TOOL, missing, need, run
from live import background, started, wait_for
from recording import OUT, injected_symbols, readable_node
from sampled import only_x86_64
from test_dotnet import compile_program, host
from test_export_viewers import firefox  # noqa: F401

Event = namedtuple("Event", "count kind name position reason")
HOST = PROGRAMS / "event_host"
SOURCES = ROOT / "tests/runtimes/events"
wide = pytest.mark.wide

# What the host reports for each line of its input, as TSV has it.
ROUND = [
    Event(100000, "bailout", "flaky", "job.x:2", "overflow"),
    Event(24, "deopt", "flaky", "job.x:2", "not an integer"),
    Event(1, "invalidated", "flaky", "job.x:1", "a global changed"),
    Event(25, "compiled", "flaky", "job.x:1", "Opt"),
    Event(1, "failed", r"\x3dodd\x1b[2J", "job.x:9", r"tab\x09here"),
]


def events(*options, recording=OUT, status=0):
    done = run(TOOL, "events", recording, "--format", "tsv", *options, status=status)
    lines = done.stdout.splitlines()
    assert done.returncode != 0 or lines[0] == "count\tkind\tname\tposition\treason"
    return [Event(int(count), *rest) for count, *rest in (line.split("\t") for line in lines[1:])]


def await_event(**wanted):
    """Reads the recording while it is being made."""
    def find():
        return [event for event in events(status=None)
                if all(re.search(text, getattr(event, key)) for key, text in wanted.items())]
    return wait_for(find, 120)[0]


def place(file, comment):
    text = (SOURCES / file).read_text(encoding="utf-8")
    return f"{file}:{text[:text.index(comment)].count(chr(10)) + 1}"


# ---- The library ----


@pytest.fixture
def recorded_host():
    run(TOOL, "record", "--", HOST, input="\n")


def test_a_storm_keeps_its_count_in_a_small_dump(recorded_host):
    assert events() == ROUND
    assert sum(path.stat().st_size for path in OUT.rglob("*.dump")) < 100000
    assert run(TOOL, "lint", OUT).stdout.endswith("clean\n")


def test_the_table_has_the_finding_and_the_source_line(recorded_host):
    finding = ("flaky (job.x:1) was compiled and thrown away 25 times, most often: "
               "not an integer at job.x:2")
    table = run(TOOL, "events").stdout
    assert f"\n! {finding}\n" in table and "\x1b" not in table
    assert re.search(r"24 +deopt +not an integer, at job.x:2\n +\| return a \+ 1\n", table)
    assert run(TOOL, "report").stderr.count(f"{finding}; see `jitscope events`\n") == 1
    assert "thrown away" not in run(TOOL, "report", "--format", "tsv").stderr


def test_filters_and_json(recorded_host):
    assert events("--kind", "deopt", "--kind", "failed") == [ROUND[1], ROUND[4]]
    assert events("-n", "2") == ROUND[:2]
    assert events("--pid", "1") == events("--time", "1000-") == []
    [row] = json.loads(run(TOOL, "events", "--kind", "compiled", "--format", "json").stdout)
    assert row["duration"] == 25 * 1500000
    assert (row["source"], row["finding"]) == ("fn flaky(a) {", "thrown away")


def test_firefox_gets_markers():
    # The host's first samples may come after its events.
    run(TOOL, "record", "--", HOST, input="\n\n")
    run(TOOL, "export", "--format", "firefox", "-o", "out.json")
    thread = json.loads(Path("out.json").read_text())["threads"][0]
    markers, names = thread["markers"]["data"], thread["stringTable"]
    deopts = [row[5] for row in markers if names[row[0]] == "Deopt"]
    assert sum(marker["count"] for marker in deopts) in range(24, 49)
    assert {(one["function"], one["reason"], one["position"]) for one in deopts} == {
        ("flaky", "not an integer", "job.x:2")}


@wide
def test_firefox_profiler_shows_them(firefox):  # noqa: F811
    run(TOOL, "record", "--", HOST, input="\n\n")
    run(TOOL, "export", "--format", "firefox", "-o", "out.json")
    markers = firefox(Path("out.json").resolve())("thread markers --thread t-0 --list")
    assert re.search(r"Deopt .*flaky: not an integer", markers)


def test_an_attached_tool_gets_old_and_new_events():
    with started(HOST, "detail") as target:
        target.tell("")
        with background(TOOL, "record", "-p", target.pid) as recorder:
            # It takes no samples, and so reads no events, of a process that is idle.
            rounds = 1
            while not events(status=None):
                assert rounds < 3000, "no event came"
                target.tell("")
                rounds += 1
            recorder.send_signal(signal.SIGINT)
            assert recorder.wait(60) == 0
            assert "fell behind" not in recorder.stderr.read()
    assert events() == [event._replace(count=rounds * event.count) for event in ROUND]


def test_a_damaged_event_is_reported_and_the_rest_kept(recorded_host):
    [dump] = OUT.glob("*/jit-*.dump")
    data = dump.read_bytes()
    kind = data.index(b"flaky\0Opt\0job.x\0job.x\0a global changed") - 24
    dump.write_bytes(data[:kind] + b"\x09" + data[kind + 1:])
    assert events() == ROUND[:2] + ROUND[3:]
    assert "extension record is malformed" in run(TOOL, "events").stderr


def test_the_probe_needs_no_listener():
    Path("input").write_text("\n")
    show = 'printf "probe %u %s %s:%u\\n", $_probe_arg0, $_probe_arg3, $_probe_arg4, $_probe_arg5'
    script = ["break -probe jitscope:event", "ignore 1 25", "run < input", show]
    text = run(need("gdb"), "-nx", "-batch", *(f"-ex={line}" for line in script), HOST).stdout
    assert "probe 2 not an integer job.x:2\n" in text


def test_the_demo():
    run(TOOL, "record", "--", MINIJIT, DEMO)
    found = {(one.kind, one.name, Path(one.position).name, one.reason) for one in events()}
    assert ("failed", "fib", "demo.mini:61", "a recursive call is not inlined") in found
    assert ("invalidated", "collatz", "demo.mini:22", "the code cache is full") in found
    assert ("compiled", "collatz", "demo.mini:22", "it is hot") in found
    samples = [row["samples"] for row in json.loads(run(TOOL, "events", "--format", "json").stdout)]
    assert samples == sorted(samples, reverse=True) and samples[0] > 0


def test_a_stored_recording():
    """Never record it again: it is the host above, with extension records of version 1."""
    assert events(recording=ROOT / "tests/released/events-1") == ROUND


# ---- Runtimes ----


def record_until_deopt(command, compiled, expected_output):
    """The program must print, and leave, only what it would without us."""
    before = {*os.listdir(), OUT.name}
    with background(TOOL, "record", "--events", "--", *command, stdin=subprocess.PIPE) as tool:
        await_event(kind="compiled", **compiled)
        print(file=tool.stdin, flush=True)
        deopt = await_event(kind="deopt", name=compiled["name"])
        output, errors = tool.communicate(timeout=120)
    assert (tool.returncode, output) == (0, expected_output)
    assert re.fullmatch(r"jitscope: \d+ samples in .*\n", errors)
    assert set(os.listdir()) == before
    return deopt


def node(version):
    return need(DEPS / f"node{version}/bin/node") if version else readable_node()


@only_x86_64
@pytest.mark.parametrize("version", [None, *(pytest.param(n, marks=wide) for n in (18, 26))])
def test_node(version):
    compiled = {"name": "größe", "reason": "Turbofan"}
    deopt = record_until_deopt([node(version), SOURCES / "deopt.js"], compiled, "1a\n")
    position = f"{SOURCES}/" + place("deopt.js", "// not a Smi")
    assert deopt == Event(1, "deopt", "größe", position, "not a Smi")
    assert "| return a + b; // not a Smi\n" in run(TOOL, "events", "-n", "0").stdout


@only_x86_64
def test_node_behind_a_script_with_an_odd_name():
    Path("a, é.js").write_text("#!/usr/bin/env node\n" + (SOURCES / "deopt.js").read_text())
    Path("a, é.js").chmod(0o755)
    readable_node()
    deopt = record_until_deopt(["./a, é.js"], {"name": "größe", "reason": "Turbofan"}, "1a\n")
    assert deopt.position == f"{Path.cwd()}/a, é.js:6"


@wide
@only_x86_64
def test_node_places_follow_source_maps():
    loader = DEPS / "tsx/node_modules/tsx/dist/loader.mjs"
    need(DEPS / "tsx/node_modules/.bin/tsx")
    Path("typed.ts").write_text("type Unused = number;\n\n" + (SOURCES / "deopt.js").read_text())
    command = [readable_node(), "--import", loader, "typed.ts"]
    deopt = record_until_deopt(command, {"name": "größe", "reason": "Turbofan"}, "1a\n")
    assert deopt.position == f"{Path.cwd()}/typed.ts:7"


@only_x86_64
def test_the_logs_go_unless_node_lives_on():
    show = "console.log(process.execArgv.find((word) => word.startsWith('--logfile=')))"
    done = run(TOOL, "record", "--events", "--", readable_node(), "-e", show)
    assert not Path(done.stdout.split("=")[1]).parents[1].exists()

    script = "node -e 'console.log(process.pid); setTimeout(() => {}, 60000)' > pid 2>&- &\n"
    script += "until [ -s pid ]; do sleep 0.05; done"
    done = run(TOOL, "record", "--events", "-d", "60", "--", "sh", "-c", script)
    os.kill(int(Path("pid").read_text()), signal.SIGKILL)
    [folder] = re.findall(r"still logs its events in (/tmp/jitscope-events-\w+);", done.stderr)
    shutil.rmtree(folder)


@only_x86_64
def test_the_users_own_log_is_left_alone():
    done = run(TOOL, "record", "--events", "--", readable_node(), "--prof", "-e", "")
    assert "since --prof needs the same log" in done.stderr
    assert len(list(Path().glob("isolate-*.log"))) == 1
    done = run(TOOL, "record", "--events", "--switches", "true", status=2)
    assert "does not go with" in done.stderr


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    """Huge.spin has over 8000 bytes of bytecode, which HotSpot never compiles."""
    folder = tmp_path_factory.mktemp("classes")
    (folder / "Huge.java").write_text("""public class Huge {
        static int spin(int x) { %s return x; }
        static int small(int x) { for (int i = 0; i < 20000; i++) x = x * 31 + i; return x; }
        public static void main(String[] arguments) throws Exception {
            java.lang.management.ThreadMXBean threads =
                java.lang.management.ManagementFactory.getThreadMXBean();
            for (int x = 0; threads.getCurrentThreadCpuTime() < 1000000000L; x = small(x))
                for (int i = 0; i < 10; i++) x = spin(x);
        }}""" % ("x = x * 31 + 7; " * 1200))
    run(need("javac"), "--release", "8", "-encoding", "UTF-8", "-d", folder,
        SOURCES / "Deopt.java", folder / "Huge.java")
    return folder


@wide
@only_x86_64
@pytest.mark.parametrize("version", [8, None, 25])
def test_hotspot(classes, version):
    java = need(DEPS / f"jdk{version}/bin/java" if version else "java")
    compiled = {"name": r"^Deopt\.sum", "reason": "^C2$"}
    deopt = record_until_deopt([java, "-cp", classes, "Deopt"], compiled, "1495504\n")
    # The line is that of the inlined callee.
    position = place("Deopt.java", "// unstable_if")
    assert deopt == Event(1, "deopt", "Deopt.sum(int)", position, "unstable_if")


@wide
@only_x86_64
def test_a_hot_method_that_stays_interpreted(classes):
    run(TOOL, "record", "--", need("java"), "-cp", classes, "Huge")
    finding = r"Huge.spin\(int\) \(Huge.java:2\) has \d+% of the samples, and never left the interp"
    assert re.search(finding, run(TOOL, "report").stderr)
    assert len(re.findall("^! ", run(TOOL, "events").stdout, re.M)) == 1


@wide
def test_luajit():
    if not (BUILD / "adapters/luajit/jitscope.so").exists():
        missing("the LuaJIT adapter")
    done = run(TOOL, "record", "--events", "--", need("luajit"), SOURCES / "abort.lua")
    assert done.stdout == "4500001500000\n" and os.listdir() == [OUT.name]
    position = f"{SOURCES}/" + place("abort.lua", "-- NYI")
    assert ("failed", "closures", position, "NYI: bytecode FNEW") in [one[1:] for one in events()]


@wide
@only_x86_64
def test_dotnet(tmp_path_factory):
    app = compile_program(tmp_path_factory.mktemp("dotnet"), SOURCES / "Tiers.cs", "portable")
    command = [TOOL, "record", "--events", "--", "env", "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1"]
    with background(*command, host(10), app, stdin=subprocess.PIPE) as tool:
        event = await_event(name="Tiers::Scale", reason="OptimizedTier1$")
        assert tool.communicate(timeout=120)[0] == "42\n"
    assert event.kind == "compiled"
    assert event.position == f"{SOURCES}/" + place("Tiers.cs", "// moves")
    assert os.listdir() == [OUT.name]


@wide
def test_stock_perf_passes_over_events():
    run(TOOL, "record", "--", MINIJIT, DEMO)
    assert any("fib" in symbol for symbol in injected_symbols())
