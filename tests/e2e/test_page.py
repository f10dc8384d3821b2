"""The HTML page in Chromium and in Firefox. browser/scenes.cjs has the steps and what they show."""

import json
import re

import pytest

import export_recording
from export_recording import HOSTILE
from harness import DEMO, DEPS, MINIJIT, ROOT, TOOL, missing, need, run
from perfdata import Event

pytestmark = pytest.mark.wide

MODULES = DEPS / "puppeteer/node_modules"
TYPESCRIPT = DEPS / "typescript/node_modules/typescript/lib"
SCRIPT = ROOT / "tests/e2e/browser/scenes.cjs"
SCENES = re.findall(r"^  async (\w+)\(user\)", SCRIPT.read_text(), re.MULTILINE)


def export(folder, name, *options):
    run(TOOL, "export", folder / name, "-o", folder / f"{name}.html", *options)


def record(folder, name, *words):
    run(TOOL, "record", "-o", name, *words, cwd=folder, timeout=600)
    export(folder, name)
    rows = run(TOOL, "report", folder / name, "--frames", "program", "--format", "json").stdout
    (folder / f"{name}.json").write_text(rows)


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    for name in ["usual", "recursive", "many", "deep"]:
        getattr(export_recording, name)(folder / name)
        export(folder, name)
    export_recording.inlined(folder / "inlined", outer=3, lost=3)
    export(folder, "inlined")
    export_recording.slower(folder / "slower")
    export(folder, "slower", "--base", folder / "usual")
    export_recording.slower(folder / "cycles", event=Event("cycles", 0, 0))
    export(folder, "cycles", "--base", folder / "usual")
    source = '</script><img src=x onerror="alert(1)">'
    export_recording.named(folder / "hostile", HOSTILE, source=source)
    export(folder, "hostile")
    (folder / "hostile.json").write_text(json.dumps(list(HOSTILE.values())))
    usual = (folder / "usual.html").read_text()
    (folder / "damaged.html").write_text(usual[:usual.index('id="data-common"') + 60])

    if not TYPESCRIPT.exists():
        missing(TYPESCRIPT)
    (folder / "a.ts").write_text("export const a: number = 1;\n")
    record(folder, "typescript", "--", need("node"), TYPESCRIPT / "tsc.js", "--noEmit", "--lib",
           "es2020", "a.ts")
    threads = ROOT / "tests/runtimes/jvm/Threads.java"
    (folder / threads.name).write_text(threads.read_text())
    run(need("javac"), threads.name, cwd=folder)
    record(folder, "java", "--", need("java"), "Threads", 40)
    record(folder, "agent", "--switches", "--", need("java"), "Threads", 1)
    record(folder, "demo", "--", need(MINIJIT), DEMO)
    return folder


@pytest.fixture(scope="module", params=["chromium", "firefox-esr"])
def faults(request, pages):
    """What went wrong in each scene. A browser is slow to start, so one plays them all."""
    if not MODULES.exists():
        missing(MODULES)
    home = pages / request.param
    home.mkdir()
    done = run(need("node"), SCRIPT, need(request.param), pages, *SCENES,
               env={"NODE_PATH": MODULES, "HOME": home}, timeout=1800)
    return json.loads(done.stdout)


@pytest.mark.parametrize("scene", SCENES)
def test_page(faults, scene):
    assert faults[scene] is None, faults[scene]
