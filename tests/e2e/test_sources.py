"""The sources that a recording keeps, and source maps."""

import base64
import json
import os
import sys
from pathlib import Path

import pytest
from harness import DEMO, DEPS, MINIJIT, TOOL, need, report, run
from recording import readable_node
from sampled import instructions

BUSY = "for (const start = process.cpuUsage(); process.cpuUsage(start).user < 2e5; )"
HOT = f"""function churn(n) {{
  let x = 1;
  for (let i = 0; i < n; i++) x = (x * 5 + i) % 251;
  return x;
}}
{BUSY} churn(3e5);
"""
MINIFIED = f"function c(n){{let x=1;for(let i=0;i<n;i++)x=(x*5+i)%251;return x}}{BUSY}c(3e5);\n"
# Columns 0, 9 (the name), 14, 22, 56 and 65 come from lines 11, 11, 12, 13, 14 and 16.
MAP = {"version": 3, "sources": ["../src/hot.ts"], "names": ["churn"],
       "mappings": "AAUA,SAASA,KACT,QACA,kCACA,SAEA"}
INDEX = {"version": 3, "sections": [{"offset": {"line": 0, "column": 0}, "map": MAP}]}
TYPED = "// types\n" * 10 + HOT
PROGRAM = ("--frames", "program")


def record(*words):
    return run(TOOL, "record", *words).stderr


def hottest(*options):
    rows = [row for row in report("jitscope.out", *PROGRAM, *options) if "/hot." in row.name]
    return rows[0].name.replace(f"{Path.cwd()}/", "")


def listing(function, *options):
    return run(TOOL, "annotate", function, *options)


def minified(url, source_map=None):
    for folder in ("src", "dist"):
        Path(folder).mkdir()
    Path("src/hot.ts").write_text(TYPED)
    Path("dist/hot.js").write_text(f"{MINIFIED}//# sourceMappingURL={url}\n")
    if source_map:
        Path("dist/hot.js.map").write_bytes(source_map)
    return readable_node(), "dist/hot.js"


def inline(text):
    return "data:application/json;charset=utf-8;base64," + base64.b64encode(text.encode()).decode()


@pytest.mark.parametrize("url, source_map", [
    ("hot.js.map", json.dumps(MAP).encode()),
    ("hot.js.map", b"\xef\xbb\xbf" + json.dumps(MAP, indent=1).encode().replace(b"\n", b"\r\n")),
    ("hot.js.map", json.dumps(INDEX).encode()),
    (inline(json.dumps({**MAP, "sourcesContent": [TYPED]})), None),
], ids=["beside", "saved-on-windows", "index", "inline"])
def test_a_map_gives_the_authors_names_and_lines(url, source_map):
    record(*minified(url, source_map))
    Path("src/hot.ts").unlink()
    assert hottest() == "churn (src/hot.ts:11:10)"
    assert hottest("--by", "line") == "src/hot.ts:13"
    assert "hot.ts:13  for (let i = 0; i < n; i++) x = (x * 5" in listing("churn").stdout


def test_maps_can_be_left_alone():
    record("--no-source-maps", *minified("hot.js.map", json.dumps(MAP).encode()))
    assert hottest() == "c (dist/hot.js:1:11)"


@pytest.mark.parametrize("text, place", [
    (json.dumps(MAP)[:-9], "line 1, column"),
    (json.dumps({**MAP, "mappings": "AAAA,A!"}), "character 6")])
def test_a_damaged_map_is_named(text, place):
    said = record(*minified("hot.js.map", text.encode()))
    assert "dist/hot.js.map is not used" in said and place in said
    assert hottest("--by", "line") == "dist/hot.js:1"


def test_text_that_was_compiled_in_memory_gets_no_line_without_its_map():
    assert "no lines" in record(*minified(inline("{")))
    names = [row.name for row in report("jitscope.out", "--by", "line") if "hot.js" in row.name]
    assert names and all(name.startswith("JS:") for name in names)


@pytest.mark.wide
@pytest.mark.parametrize("how", ["tsx", "esbuild"])
def test_real_compilers(how):
    Path("hot.ts").write_text(TYPED.replace("(n)", "(n: number)"))
    tools = DEPS / "tsx/node_modules/.bin"
    if how == "tsx":
        record(need(tools / "tsx"), "hot.ts")
    else:
        run(need(tools / "esbuild"), "hot.ts", "--bundle", "--minify", "--sourcemap",
            "--outdir=dist")
        record(readable_node(), "dist/hot.js")
    assert hottest().startswith("churn (hot.ts:11:")
    assert hottest("--by", "line") == "hot.ts:13"


def test_a_module_in_a_folder_that_needs_escapes():
    Path("my 50% é").mkdir()
    Path("my 50% é/hot.mjs").write_text(HOT)
    record(readable_node(), "my 50% é/hot.mjs")
    assert hottest("--by", "line") == "my 50% é/hot.mjs:3"
    assert "x * 5 + i" in listing("churn").stdout


def test_each_version_of_a_reloaded_file_keeps_its_text():
    Path("main.js").write_text(
        "for (const [name, factor] of [['early', 5], ['late', 9]]) {\n"
        "  require('fs').writeFileSync('m.js', `exports.f = function ${name}() {\\n"
        "for (let i = 0, x = 0; i < 1e8; i++) x = x * ${factor} + i & 255 }`);\n"
        "  require('./m.js').f();\n"
        "  delete require.cache[require.resolve('./m.js')];\n"
        "}\n")
    record(readable_node(), "main.js")
    assert "x * 5" in listing("early").stdout and "x * 9" in listing("late").stdout


def test_an_interpreted_function_is_listed_by_line_after_an_edit():
    Path("hot.py").write_text(
        "import time\ndef churn():\n    x = 0\n    while time.process_time() < 0.4:\n"
        "        for i in range(9999): x = (x * 5 + i) % 251\nchurn()\n")
    record(sys.executable, "hot.py")
    Path("hot.py").write_text("# gone\n" * 9)
    assert listing("churn").stdout.count("hot.py:5  for i in range(9999)") == 1
    hot = max(instructions("churn"), key=lambda row: row["self"] + row["called"])
    assert (hot["file"], hot["line"]) == (os.path.abspath("hot.py"), 5)


def test_the_sources_of_a_hosts_own_dump_are_kept_unless_refused():
    Path("moved").mkdir()
    for options, kept in [([], True), (["--no-sources"], False)]:
        Path("demo.mini").write_text(DEMO.read_text())
        record(*options, MINIJIT, "demo.mini")
        Path("demo.mini").rename("moved/demo.mini")
        assert Path("jitscope.out/sources.bin").exists() == kept
        assert ("--source-path" in listing("is_prime").stderr) != kept
    found = listing("is_prime", "--source-path", "/nowhere:moved")
    assert "--source-path" not in found.stderr and "return" in found.stdout


def test_a_store_that_is_cut_off_is_named():
    Path("hot.js").write_text(HOT)
    record(readable_node(), "hot.js")
    os.truncate("jitscope.out/sources.bin", 50)
    done = listing("churn")
    assert "sources.bin is cut off" in done.stderr and "x * 5 + i" in done.stdout


@pytest.mark.wide
def test_java_sources_are_found_by_their_package():
    source = Path("src/main/java/shop/Cart.java")
    source.parent.mkdir(parents=True)
    source.write_text(
        "package shop;\npublic class Cart {\n  static int x;\n"
        "  public static void main(String[] a) {\n"
        "    for (int i = 0; i < 2e8; i++) x = (x * 5 + i) % 251;\n  }\n}\n")
    run(need("javac"), "-d", "classes", source)
    record(need("java"), "-cp", "classes", "shop.Cart")
    source.unlink()
    assert "x * 5 + i" in listing("Cart.main").stdout
