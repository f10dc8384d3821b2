"""`jitscope record` switches on what each runtime needs, and `report` then names its code."""

import os
import signal
from pathlib import Path

import pytest

from harness import BUILD, DEMO, MINIJIT, TOOL, missing, need, report, run
from recording import (
    OUT, both_samplers, container, injected_symbols, let_it_run, readable_node, record,
    record_command, started,
)

JAVASCRIPT = """
function hot(n) { let s = 0; for (let i = 0; i < n; i++) s = (s * 31 + i) | 0; return s; }
console.log(process.pid);
while (process.argv[2] || process.cpuUsage().user < 600000) hot(2e6);
"""

LUA = """
local function hot(n) local s = 0 for i = 1, n do s = (s * 31 + i) % 1009 end return s end
while os.clock() < 0.4 do hot(1e6) end
"""


def hottest():
    row = report(OUT)[0]
    assert row.kind == "jit", row
    return row.name


def environment(*options, env=None):
    """What the command sees, and what record says."""
    done = run(TOOL, "record", *options, "env", "-0", env=env)
    return dict(item.split("=", 1) for item in done.stdout.split("\0")[:-1]), done.stderr


def need_lua_module():
    if not (BUILD / "adapters/luajit/jitscope.so").exists():
        missing("the LuaJIT adapter")


@both_samplers
def test_node(sampler):
    Path("x.js").write_text(JAVASCRIPT)
    pid = int(record(sampler, "--", "sh", "-c", f"{readable_node()} x.js; exit").stdout)
    assert hottest().startswith("hot")
    assert sorted(os.listdir()) == [OUT.name, "x.js"]
    assert not Path(f"/tmp/perf-{pid}.map").exists()


@both_samplers
def test_node_is_named_although_ctrl_c_loses_its_buffer(sampler):
    Path("x.js").write_text(JAVASCRIPT)
    with started(*record_command(sampler, "--switches", need("node"), "x.js", "for ever")) as tool:
        let_it_run(int(tool.stdout.readline()), 0.5)
        os.killpg(tool.pid, signal.SIGINT)
        assert tool.wait(60) == 128 + signal.SIGINT
    assert hottest().startswith("hot")
    assert sorted(os.listdir()) == [OUT.name, "x.js"]


def test_what_the_user_asked_of_node_stays():
    script = "setTimeout(() => console.log(process.pid), 200)"
    options = {"NODE_OPTIONS": "--perf-basic-prof"}
    command = [need("node"), "--prof", "-e", script]
    pid = int(run(TOOL, "record", "--switches", *command, env=options).stdout)
    os.unlink(f"/tmp/perf-{pid}.map")
    assert list(Path().glob("isolate-*-v8.log"))


@both_samplers
def test_luajit(sampler):
    need_lua_module()
    Path("x.lua").write_text(LUA)
    record(sampler, "--", need("luajit"), "x.lua")
    assert "x.lua:2" in hottest()
    assert sorted(os.listdir()) == [OUT.name, "x.lua"]


@pytest.mark.parametrize("lua", ["luajit", pytest.param("lua5.1", marks=pytest.mark.wide)])
@pytest.mark.parametrize("init", ["greeting = 'hi' -- mine", "@init.lua"])
def test_the_users_lua_init_still_runs(lua, init):
    need_lua_module()
    Path("init.lua").write_text("greeting = 'hi'")
    done = run(TOOL, "record", need(lua), "-e", "print(greeting)", env={"LUA_INIT": init})
    assert done.stdout == "hi\n"


@both_samplers
def test_our_library(sampler, tmp_path):
    os.mkdir("temporary")
    record(sampler, MINIJIT, DEMO, env={"TMPDIR": tmp_path / "temporary"})
    assert hottest()
    assert not os.listdir("temporary")
    assert injected_symbols().most_common(1)[0][0] != "[unknown]"


@both_samplers
def test_our_library_in_a_container(sampler):
    record(sampler, *container(MINIJIT, "/dev/stdin"), input=DEMO.read_text())
    assert hottest()
    assert injected_symbols().most_common(1)[0][0] != "[unknown]"


def test_the_ir_listing_is_where_the_dump_says():
    record("ptrace", MINIJIT, DEMO, env={"JITSCOPE_DETAIL": "ir"})
    [listing] = OUT.resolve().glob("*/ir-*.txt")
    [dump] = listing.parent.glob("jit-*.dump")
    assert bytes(listing) in dump.read_bytes()


def test_dumps_stay_in_a_folder_of_the_users_choice(tmp_path):
    os.mkdir("mine")
    record("ptrace", MINIJIT, DEMO, env={"JITSCOPE_DIR": tmp_path / "mine"})
    dumps = [path.relative_to("mine") for path in Path("mine").rglob("*.dump")]
    assert dumps and all((OUT / dump).exists() for dump in dumps)


def test_the_users_settings_are_kept():
    mine = {
        "JITSCOPE": "gdb",
        "NODE_OPTIONS": "--perf-prof --max-old-space-size=99",
        "JAVA_TOOL_OPTIONS": "-XX:-PreserveFramePointer",
        "COMPlus_PerfMapEnabled": "3",
        "PYTHONPERFSUPPORT": "0",
        "PHP_INI_SCAN_DIR": "/etc/mine",
    }
    seen, said = environment("--verbose", "--call-graph", "dwarf", env=mine)
    assert seen["JITSCOPE"] == "gdb,jitdump"
    assert seen["NODE_OPTIONS"].endswith(" " + mine["NODE_OPTIONS"])
    assert seen["NODE_OPTIONS"].split().count("--perf-prof") == 1
    assert seen["JAVA_TOOL_OPTIONS"].endswith(" " + mine["JAVA_TOOL_OPTIONS"])
    assert seen["COMPlus_PerfMapEnabled"] == "3" and "DOTNET_PerfMapEnabled" not in seen
    assert seen["PYTHONPERFSUPPORT"] == "0" and "PYTHON_PERF_JIT_SUPPORT" not in seen
    assert seen["PHP_INI_SCAN_DIR"].startswith("/etc/mine:")
    assert "NODE_OPTIONS" in said and "PYTHONPERFSUPPORT" not in said
    direct = {"JITSCOPE": "jitdump:mode=direct"}
    assert environment(env=direct)[0]["JITSCOPE"] == direct["JITSCOPE"]


def test_it_says_what_it_set_and_can_set_nothing():
    assert "JITSCOPE=jitdump" in environment("-v")[1]
    seen, said = environment("--no-env")
    assert seen == dict(os.environ) and "set" not in said.split()


@pytest.mark.parametrize("version, knows", [(10, False), (20, True)])
def test_a_switch_is_kept_from_a_runtime_that_would_refuse_it(version, knows, tmp_path):
    files = {
        "bin/node": "",
        "bin/erl": "",
        "include/node/node_version.h": f"#define NODE_MAJOR_VERSION {version}\n",
        "erts-1/bin/beam.smp": "/tmp/jit-%d.dump" if knows else "an interpreter",
    }
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
        Path(name).chmod(0o755)
    seen, _ = environment("--switches", env={"PATH": f"{tmp_path}/bin:{os.environ['PATH']}"})
    assert ("--interpreted-frames-native-stack" in seen["NODE_OPTIONS"]) == knows
    assert ("ERL_AFLAGS" in seen) == knows


JAVA = """
public class X {
    static int hot(int n) { int s = 0; for (int i = 0; i < n; i++) s = s * 31 + i % 7; return s; }
    public static void main(String[] words) {
        int sum = 0;
        for (int i = 0; i < 500; i++) sum += hot(2000000);
        System.out.println(sum);
    }
}
"""


@pytest.mark.wide
@both_samplers
def test_java(sampler):
    Path("X.java").write_text(JAVA)
    command = [need("java"), "X.java"]
    output = record(sampler, *command).stdout
    for saved in OUT.glob("perf-*.map"):
        Path("/tmp", saved.name).unlink(missing_ok=True)
    assert output == run(*command).stdout
    assert "hot" in hottest()
