"""The LuaJIT adapter names traces, and leaves the program alone."""

import re
import struct
from pathlib import Path

import pytest
from harness import BUILD, TOOL, missing, need, run

MODULE = BUILD / "adapters/luajit/jitscope.so"
UNLOAD = struct.pack("4sHH", b"JSCP", 1, 2)  # the tag, version and type of that extension record
HOT = """\
local function hot(n)
    local sum = 0
    for i = 1, n do
        if i > 500 then
            sum = sum + 2
        end
    end
    return sum
end
"""


@pytest.fixture(autouse=True)
def adapter(monkeypatch):
    if not MODULE.exists():
        missing("the LuaJIT adapter")
    if "-fsanitize=" in (BUILD / "compile_commands.json").read_text():
        pytest.skip("luajit cannot load a module that was built with sanitizers")
    monkeypatch.setenv("LUA_CPATH", f"{MODULE.parent}/?.so;;")
    monkeypatch.delenv("LUA_INIT", raising=False)


def luajit(program, *options, **keywords):
    Path("x.lua").write_text(program)
    env = {"JITSCOPE": "jitdump", "JITSCOPE_DIR": Path.cwd()}
    return run(need("luajit"), *options, "x.lua", env=env, **keywords)


def find_dump():
    (dump,) = Path().glob("jitscope-*/jit-*.dump")
    return dump


def dumped():
    rows = run(TOOL, "list", find_dump(), "--format", "tsv").stdout.splitlines()[1:]
    return [row.split("\t")[2] for row in rows]


def test_traces_are_named_by_function_file_and_line():
    done = luajit(HOT + "print(hot(1000))", "-l", "jitscope")
    assert (done.stdout, done.stderr) == ("1000\n", "")
    assert dumped() == ["Trace: hot (x.lua:3)", "Side trace: hot (x.lua:5)"]


@pytest.mark.parametrize(
    "program, name",
    [
        ("for i = 1, 999 do end", "main chunk (x.lua:1)"),
        ("local t = {}\nfunction t:spin() for i = 1, 999 do end end t:spin()", "t:spin (x.lua:2)"),
        ("local spin = function() for i = 1, 999 do end end spin()", "spin (x.lua:1)"),
        ("pcall(function() for i = 1, 999 do end end)", "anonymous (x.lua:1)"),
        ("function a() end function b() for i = 1, 999 do end end b()", "anonymous (x.lua:1)"),
        (r"load('function f()\nfor i = 1, 999 do end end f()')()", "f ([string 1]:2)"),
    ],
)
def test_names(program, name):
    luajit(program, "-l", "jitscope")
    assert dumped() == [f"Trace: {name}"]


def test_earlier_traces_are_replayed():
    luajit(HOT + "hot(1000) require 'jitscope'")
    assert dumped() == ["Trace: hot (x.lua:3)", "Trace: trace 2"]


def test_a_flush_removes_every_trace():
    luajit(HOT + "hot(1000) jit.flush() hot(400)", "-l", "jitscope")
    data = find_dump().read_bytes()
    offset, events = 40, []
    while offset < len(data):
        kind, size = struct.unpack_from("II", data, offset)
        if kind == 0:
            events.append("load")
        elif data[offset + 32:offset + 40] == UNLOAD:
            events.append("unload")
        offset += size
    assert events == ["load", "load", "unload", "unload", "load"]


@pytest.mark.parametrize("options", [["-jv", "-l", "jitscope"], ["-l", "jitscope", "-jv"]])
def test_the_programs_own_handler_still_runs(options):
    done = luajit(HOT + "hot(400) require('jit.v').off() hot(1000)", *options)
    assert re.findall(r"TRACE +\d+ (\S+)", done.stderr) == ["x.lua:3"]
    assert len(dumped()) == 2


def test_a_program_that_wrecks_its_globals_is_unharmed():
    program = "require 'jitscope' string.find, pcall, pairs = nil, nil, nil " + HOT
    done = luajit(program + "hot(400) jit.flush() print(hot(400))")
    assert (done.stdout, done.stderr) == ("0\n", "")
    assert dumped() == ["Trace: hot (x.lua:3)"] * 2


def test_a_failure_to_start_is_told_once():
    done = luajit("""package.preload['jit.util'] = nil
                     require 'jitscope'
                     package.loaded.jitscope = nil
                     print(require('jitscope').error)""")
    assert "no trace compiler" in done.stdout
    assert done.stderr == f"jitscope: LuaJIT's traces will have no names: {done.stdout}"
