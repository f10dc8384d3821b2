"""Opens each export with the viewer that it is for."""

import json
import os
import re
import tempfile
from pathlib import Path

import pytest

import export_recording
from export_recording import HOSTILE
from harness import DEPS, ROOT, TOOL, missing, need, run

pytestmark = pytest.mark.wide

BROWSER_MODULES = DEPS / "browser/node_modules"
SPEEDSCOPE = DEPS / "speedscope/node_modules"
FLAMEGRAPH = Path("/usr/share/perl5/Devel/NYTProf/flamegraph.pl")
SCENES = ROOT / "tests/e2e/browser/scenes.cjs"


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
    """Runs a script, which may be a package's, with a node that is new enough for all of them."""
    program = Path(need(DEPS / "node24/bin/node"))
    env = {"NODE_PATH": BROWSER_MODULES, "PATH": f"{program.parent}:{os.environ['PATH']}"}
    return run(program, *words, env={**env, **options.pop("env", {})}, timeout=600, **options).stdout


def browse(scene, page, *files):
    need(BROWSER_MODULES / ".bin/playwright-core")
    return node(SCENES, need("chromium"), scene, page.as_uri(), *files)


@pytest.mark.parametrize("scene", ["flame", "table", "code", "timeline", "keyboard"])
def test_page(recording, scene):
    browse(scene, export(recording, "page.html"))


def test_page_shows_hostile_names_as_text(hostile):
    shown = json.loads(browse("names", export(hostile, "page.html")))
    assert sorted(shown) == sorted(HOSTILE.values())


def test_scripts_pass_eslint():
    eslint = need(BROWSER_MODULES / ".bin/eslint")
    config = "tool/write/html/eslint.config.cjs"
    node(eslint, "--max-warnings=0", "-c", config, "tool/write/html", SCENES, cwd=ROOT)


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


def firefox(file, *commands):
    """What Firefox Profiler's command line says to each command."""
    cli = need(DEPS / "firefox-profiler/node_modules/.bin/profiler-cli")
    # Its daemon's socket lies here, and the path of a socket must be short.
    with tempfile.TemporaryDirectory() as sessions:
        env = {"PROFILER_CLI_SESSION_DIR": sessions}
        node(cli, "load", file, env=env)
        try:
            return [node(cli, *command.split(), env=env) for command in commands]
        finally:
            node(cli, "stop", env=env)


def firefox_functions(answer):
    return {one["name"]: one["selfSamples"] for one in json.loads(answer)["functions"]}


def test_firefox(recording):
    functions, samples, markers = firefox(
        export(recording, "a.firefox.json"),
        "thread functions --thread t-0 --json",
        "thread samples --thread t-0",
        "thread markers --thread t-0 --list",
    )
    assert firefox_functions(functions) == {"fib": 70, "main": 10}
    assert re.search(r"Turbofan .*62\.5%", samples)
    assert re.search(r"Compile .*fib \(Turbofan\)", markers)
    assert re.search(r"Move .*work \(Maglev\)", markers)


def test_firefox_keeps_hostile_names(hostile):
    [answer] = firefox(export(hostile, "a.firefox.json"), "thread functions --json")
    assert set(firefox_functions(answer)) == set(HOSTILE.values())


def test_speedscope_schema(recording):
    schema = SPEEDSCOPE / "speedscope/dist/release/file-format-schema.json"
    file = export(recording, "a.speedscope.json")
    node(need(SPEEDSCOPE / ".bin/ajv"), "validate", "--strict=false", "-s", schema, "-d", file)


@pytest.mark.parametrize("name, own", [("a.speedscope.json", "50.00ms"), ("a.folded", "50 (")])
def test_speedscope_app(recording, name, own):
    need(SPEEDSCOPE / ".bin/speedscope")
    app = SPEEDSCOPE / "speedscope/dist/release/index.html"
    rows = json.loads(browse("speedscope", app, export(recording, name)))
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
