"""The Node addon names V8's code, and leaves the program alone."""

import shutil
import subprocess
from pathlib import Path

import pytest
from harness import BUILD, TOOL, missing, need, report, run

LOADER = BUILD / "adapters/node/jitscope.js"
SWITCHES = ["--allow-natives-syntax", "--interpreted-frames-native-stack"]
HOT = """\
function hot(n) {
  let sum = 0;
  for (let i = 0; i < n; i++) sum = (sum * 31 + i) % 1009;
  return sum;
}
%PrepareFunctionForOptimization(hot); hot(9); %OptimizeFunctionOnNextCall(hot); hot(9);
"""
WASM = "0061736d010000000105016000017f03020100070501016600000a06010400412a0b"


@pytest.fixture(autouse=True)
def adapter():
    abi = run(need("node"), "-p", "process.versions.modules").stdout.strip()
    if not LOADER.with_name(f"jitscope-{abi}.node").exists():
        missing("the addon, which needs node's headers,")
    if "-fsanitize=" in (BUILD / "compile_commands.json").read_text():
        pytest.skip("node cannot load an addon that was built with sanitizers")


def node(program, *options, file="x.js", **keywords):
    Path(file).write_text(program)
    env = {"JITSCOPE": "jitdump", "JITSCOPE_DIR": Path.cwd()}
    return run("node", *SWITCHES, *options, file, env=env, **keywords)


def listed(*source):
    source = source or Path().glob("jitscope-*/jit-*.dump")
    rows = run(TOOL, "list", *source, "--format", "tsv").stdout.splitlines()[1:]
    return [row.split("\t")[2] for row in rows]


def count(names, start):
    return sum(name.startswith(start) for name in names)


@pytest.mark.parametrize("file", ["x.js", "a b \U0001f600.js", "a b.mjs"])
def test_tiers_and_positions(file):
    done = node(HOT + "console.log(hot(3))", "-r", LOADER, file=file)
    assert (done.stdout, done.stderr) == ("33\n", "")
    names = listed()
    for tier in "Ignition", "Turbofan":
        assert count(names, f"{tier}: hot ({Path.cwd() / file}:1")


def test_regular_expressions_wasm_and_evals():
    program = f"""
        for (let i = 0; i < 5; i++) /a+b.c/.test('aab-c');
        new WebAssembly.Instance(new WebAssembly.Module(Buffer.from('{WASM}', 'hex'))).exports.f();
        eval('(function made() {{ return "ne" + "edle" }})')();
    """
    node(program, "-r", LOADER)
    names = listed()
    assert any(name.startswith("RegExp: ") and "a+b.c" in name for name in names)
    assert count(names, "Liftoff: ") and count(names, "Ignition: made ([eval ")
    files = [path for path in Path().glob("jitscope-*/**/*") if path.is_file()]
    assert any(b'"ne" + "edle"' in path.read_bytes() for path in files)


def test_earlier_code_is_replayed():
    node(HOT + f"require('{LOADER}')")
    names = listed()
    assert count(names, "Turbofan: hot (") and "Builtin: ArrayMap" in names


@pytest.mark.parametrize("ending", ["process.exit(3)", "process.exitCode = 3; worker.terminate()"])
def test_workers_that_compile_until_the_end(ending):
    Path("w.js").write_text(HOT + """
        require('worker_threads').parentPort.postMessage(0);
        for (let i = 0; ; i++) eval(`(() => ${i})`)();
    """)
    program = "const worker = new (require('worker_threads').Worker)('./w.js');"
    done = node(program + f"worker.on('message', () => {{ {ending} }})", "-r", LOADER, status=3)
    assert done.stderr == ""
    assert count(listed(), "Turbofan: hot (")


def test_moves_are_followed():
    program = HOT + "gc(); gc(); gc();"
    node(program, "-r", LOADER, "--expose-gc", "--stress-compaction")
    names = listed()
    assert count(names, "Turbofan: hot (") + count(names, "Ignition: hot (") > 2


def test_another_version_is_told_once():
    loader = Path(shutil.copy(LOADER, ".")).resolve()
    program = "new (require('worker_threads').Worker)('console.log(1)', {eval: true})"
    done = node(program, "-r", loader)
    assert (done.stdout, done.stderr.count("was not built for node")) == ("1\n", 1)


def test_a_running_node_is_listed():
    Path("x.js").write_text(HOT + "console.log(); process.stdin.resume()")
    command = ["node", *SWITCHES, "-r", LOADER, "x.js"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        child.stdout.readline()
        assert count(listed("-p", child.pid), "Turbofan: hot (") == 1


@pytest.mark.parametrize("options", [["--no-env"], []])
def test_report(options):
    Path("x.js").write_text(HOT + "function caller() { hot(1e8) } caller()")
    command = ["node", *SWITCHES, "-r", LOADER, "x.js"]
    run(TOOL, "record", *options, "-o", "out", "--", *command, env={"JITSCOPE": "jitdump"})
    rows = report("out")
    jit = [row for row in rows if row.kind == "jit"]
    assert jit[0].name.startswith("hot")
    assert any(row.name.startswith("caller") and row.total >= 0.9 * jit[0].self for row in jit)
    assert sum(row.self for row in rows if row.kind == "unknown") <= 0.01 * jit[0].self
    lines = [row for row in report("out", "--by", "line") if row.kind == "jit"]
    assert lines[0].name.endswith("x.js:3")
