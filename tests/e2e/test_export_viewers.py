"""Opens each export with the viewer that it is for."""

import contextlib
import json
import os
import re
import subprocess
import tempfile
from pathlib import Path

import pytest

import export_recording
from export_recording import HOSTILE
from harness import DEPS, ROOT, TOOL, missing, need, run
from live import wait_for

pytestmark = pytest.mark.wide

NODE = DEPS / "node24/bin/node"
BROWSER_MODULES = DEPS / "puppeteer/node_modules"
SPEEDSCOPE = DEPS / "speedscope/node_modules"
FLAMEGRAPH = Path("/usr/share/perl5/Devel/NYTProf/flamegraph.pl")
DRIVER = ROOT / "tests/e2e/browser/speedscope.cjs"


@pytest.fixture
def recording(tmp_path):
    return export_recording.usual(tmp_path / "run")


@pytest.fixture
def hostile(tmp_path):
    return export_recording.named(tmp_path / "hostile", HOSTILE)


def export(source, name):
    run(TOOL, "export", source, "-o", name)
    return Path(name).resolve()


def node(*words, **options):
    """Runs a script, which may be a package's."""
    return run(need(NODE), *words, env={"NODE_PATH": BROWSER_MODULES}, timeout=600, **options)


def pprof(*words):
    # The first run compiles pprof, so its cache outlives the test.
    env = {"GOCACHE": DEPS / "go/cache", "GOTOOLCHAIN": "local", "CGO_ENABLED": 0}
    done = run(need(DEPS / "go/bin/go"), "tool", "pprof", *words, env=env, timeout=1200)
    assert done.stderr == ""
    return done.stdout


def pprof_top(*words):
    rows = pprof("-top", "-sample_index=samples", *words).split("cum%\n")[1].split("\n")[:-1]
    cells = (row.split(None, 5) for row in rows)
    return {name: (int(flat), int(total)) for flat, _, _, total, _, name in cells}


def test_pprof(recording, hostile):
    file = export(recording, "cpu.pb.gz")
    assert pprof_top(file) == {"fib": (70, 70), "work": (20, 20), "main": (10, 80)}
    assert pprof_top("-tagfocus=tier=Sparkplug", file) == {"fib": (20, 20), "main": (0, 20)}
    assert pprof_top("-tagfocus=thread=worker", file) == {"work": (20, 20)}
    assert pprof_top("-lines", file)["fib app.js:3"] == (50, 50)
    assert "Total samples = 100ms" in pprof("-top", file)
    assert set(pprof_top(export(hostile, "hostile.pprof"))) == set(HOSTILE.values())


@pytest.fixture
def firefox(monkeypatch):
    """Loads a file, and gives a function that puts commands to Firefox Profiler.

    Its `load` command gives the daemon only half a second to start, so this starts it directly.
    """
    cli = need(DEPS / "firefox-profiler/node_modules/.bin/profiler-cli")
    session = ["--session", "test"]

    def load(file):
        words = [need(NODE), cli, "--daemon", file, *session]
        daemon = cleanup.enter_context(subprocess.Popen(words))
        cleanup.callback(daemon.kill)
        # A command that comes too early can take the session for a stale one, and remove it.
        log = Path(sessions, "test.log")
        wait_for(lambda: log.exists() and "Profile loaded successfully" in log.read_text())
        return lambda command: node(cli, *command.split(), *session).stdout

    with contextlib.ExitStack() as cleanup:
        # The daemon's socket lies here, and the path of a socket must be short.
        sessions = cleanup.enter_context(tempfile.TemporaryDirectory(dir="/tmp"))
        monkeypatch.setenv("PROFILER_CLI_SESSION_DIR", sessions)
        yield load


def firefox_functions(answer):
    return {one["name"]: one["selfSamples"] for one in json.loads(answer)["functions"]}


def test_firefox(firefox, recording):
    ask = firefox(export(recording, "a.firefox.json"))
    assert firefox_functions(ask("thread functions --thread t-0 --json")) == {"fib": 70, "main": 10}
    assert re.search(r"Turbofan .*62\.5%", ask("thread samples --thread t-0"))
    markers = ask("thread markers --thread t-0 --list")
    assert re.search(r"Compile .*fib \(Turbofan\)", markers)
    assert re.search(r"Move .*work \(Maglev\)", markers)


def test_firefox_keeps_hostile_names(firefox, hostile):
    ask = firefox(export(hostile, "a.firefox.json"))
    assert set(firefox_functions(ask("thread functions --json"))) == set(HOSTILE.values())


def test_speedscope_schema(recording):
    schema = SPEEDSCOPE / "speedscope/dist/release/file-format-schema.json"
    file = export(recording, "a.speedscope.json")
    node(need(SPEEDSCOPE / ".bin/ajv"), "validate", "--strict=false", "-s", schema, "-d", file)


@pytest.mark.parametrize("name, own", [("a.speedscope.json", "50.00ms"), ("a.folded", "50 (")])
def test_speedscope_app(recording, name, own):
    need(SPEEDSCOPE / ".bin/speedscope")
    app = SPEEDSCOPE / "speedscope/dist/release/index.html"
    if not BROWSER_MODULES.exists():
        missing(BROWSER_MODULES)
    rows = json.loads(node(DRIVER, need("chromium"), app.as_uri(), export(recording, name)).stdout)
    assert {row[2]: row[1] for row in rows}["JS:*fib app.js:1:1"].startswith(own)


def test_flamegraph_script(recording):
    if not FLAMEGRAPH.exists():
        missing(FLAMEGRAPH)
    picture = run(need("perl"), FLAMEGRAPH, export(recording, "a.folded")).stdout
    assert "JS:*fib app.js:1:1 (50 samples, 50.00%)" in picture
    assert "all (100 samples, 100%)" in picture


def test_perf_reads_the_map(tmp_path):
    source = export_recording.named(tmp_path / "run", HOSTILE, pid=os.getpid())
    place = Path(f"/tmp/perf-{os.getpid()}.map")
    try:
        export(source, place)
        done = run(need("perf"), "script", "-i", source / "perf.data", "-G", "-F", "ip,sym")
    finally:
        place.unlink(missing_ok=True)
    names = [line.split(None, 1)[1] for line in done.stdout.split("\n")[:-1]]
    assert names == list(HOSTILE.values())
