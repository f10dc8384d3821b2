"""Each row of the table in docs/runtimes.md, against the real runtime.

The workloads in tests/runtimes print a number and exit with status 3.
"""

import json
import os
import shlex
import shutil
from collections import namedtuple
from pathlib import Path

import pytest

from harness import BUILD, DEPS, ROOT, TOOL, missing, need, report, run
from recording import OUT, both_samplers, record

pytestmark = pytest.mark.wide

# `caller` is None where the runtime's stacks do not show one.
Workload = namedtuple("Workload", "command source hot caller", defaults=["hot", "caller"])
PHP_JIT = ["-dopcache.enable_cli=1", "-dopcache.jit_buffer_size=16M",
           "-dopcache.file_update_protection=0"]


@pytest.fixture(autouse=True)
def work_folder(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "tests/runtimes", "work")
    monkeypatch.chdir("work")
    (tmp_path / "temporary").mkdir()
    for name, value in {
        "TMPDIR": tmp_path / "temporary",
        "DOTNET_CLI_TELEMETRY_OPTOUT": 1,
        "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": 1,
        "DOTNET_LTTNG": 0,
        "OMP_NUM_THREADS": 1,
        "OPENBLAS_NUM_THREADS": 1,
        "npm_config_update_notifier": "false",
    }.items():
        monkeypatch.setenv(name, str(value))
    yield
    for saved in OUT.glob("perf*-*.map"):
        Path("/tmp", saved.name).unlink(missing_ok=True)


def need_adapter(name):
    if not (BUILD / "adapters" / name).exists():
        missing(name)
    if "-fsanitize=" in (BUILD / "compile_commands.json").read_text():
        pytest.skip("a runtime cannot load an adapter that was built with sanitizers")


def node():
    return Workload([need("node"), "x.js"], "x.js")


def dotnet():
    program = Path(need(DEPS / "dotnet/lib/dotnet/dotnet"))
    [compiler] = program.parent.glob("sdk/*/Roslyn/bincore/csc.dll")
    [libraries] = program.parent.glob("shared/Microsoft.NETCore.App/*")
    references = [f"-r:{libraries}/System.{name}.dll"
                  for name in ("Private.CoreLib", "Runtime", "Console")]
    run(program, compiler, "-nologo", "-optimize", *references, "-out:x.dll", "x.cs")
    framework = {"name": "Microsoft.NETCore.App", "version": libraries.name}
    settings = {"runtimeOptions": {"framework": framework}}
    Path("x.runtimeconfig.json").write_text(json.dumps(settings))
    return Workload([program, "x.dll"], "x.cs")


def cpython():
    return Workload([need(DEPS / "python/bin/python3.14"), "x.py"], "x.py")


def erlang():
    run(need("erlc"), "x.erl")
    quiet = "+S 1 +sbwt none +sbwtdcpu none +sbwtdio none -noshell"
    return Workload([need("erl"), *quiet.split(), "-s", "x", "main"], "x.erl")


def julia():
    return Workload([need(DEPS / "julia/bin/julia"), "--startup-file=no", "x.jl"], "x.jl")


def luajit():
    need_adapter("luajit/jitscope.so")
    return Workload([need("luajit"), "x.lua"], "x.lua", caller=None)


def php(mode="tracing"):
    need_adapter("libjitscope_itt.so")
    return Workload([need("php"), *PHP_JIT, f"-dopcache.jit={mode}", "x.php"], "x.php", caller=None)


def php_functions():
    return php("function")


def onednn():
    need_adapter("libjitscope_itt.so")
    if not Path("/usr/include/dnnl.h").exists():
        missing("libdnnl-dev")
    run("gcc", "-O1", "dnnl.c", "-ldnnl", "-o", "dnnl")
    return Workload(["./dnnl"], "dnnl.c", hot="gemm", caller=None)


def lli():
    run(need("clang-14"), "-O1", "-g", "-fno-omit-frame-pointer", "-S", "-emit-llvm", "lli.c")
    return Workload([need("lli-14"), "-jit-kind=mcjit", "lli.ll"], "lli.c")


def jit_rows(*options):
    return [row for row in report(OUT, "--credit-jit", *options) if row.kind == "jit"]


def check_nearly_all_is_named():
    rows = report(OUT)
    unknown = sum(row.self for row in rows if row.kind == "unknown" or "memfd:" in row.name)
    assert unknown <= 0.01 * sum(row.self for row in jit_rows()), rows[:10]


def check_hot_line(source):
    for number, line in enumerate(Path(source).read_text().splitlines(), 1):
        if "the hot line" in line:
            lines = [row.name for row in jit_rows("--by", "line") if f"{source}:" in row.name]
            assert lines[0].endswith(f"{source}:{number}"), lines


def files_under(folder):
    return {path for path in folder.rglob("*") if OUT.name not in path.parts}


@both_samplers
@pytest.mark.parametrize(
    "prepare", [node, dotnet, cpython, erlang, julia, luajit, php, php_functions, onednn, lli]
)
def test_the_hot_function_is_found(prepare, sampler, tmp_path):
    workload = prepare()
    plain = run(*workload.command, status=3)
    before = files_under(tmp_path)
    assert record(sampler, "--", *workload.command, status=3).stdout == plain.stdout != ""
    assert files_under(tmp_path) == before
    for dump in OUT.glob("jit-*.dump"):
        assert not Path("/tmp", dump.name).exists()

    # CPython's named code is only a trampoline, so its time is in the interpreter below that.
    rows = jit_rows() if prepare is cpython else [row for row in report(OUT) if row.kind == "jit"]
    assert workload.hot in rows[0].name, rows[:5]
    check_nearly_all_is_named()
    check_hot_line(workload.source)
    if workload.caller:
        callers = [row for row in jit_rows() if workload.caller in row.name]
        assert sum(row.total for row in callers) >= 0.9 * rows[0].self, callers


def test_several_runtimes_behind_npm_and_a_script():
    workloads = [node(), php(), luajit(), erlang()]
    lines = [shlex.join(workload.command) for workload in workloads]
    Path("all.sh").write_text(" &\n".join(lines[:2]) + "\nwait\n" + "\n".join(lines[2:]))
    Path("package.json").write_text(json.dumps({"scripts": {"test": "sh all.sh"}}))
    before = os.listdir()
    done = run(TOOL, "record", "--", need("npm"), "test", "--silent", status=3)
    assert sorted(done.stdout.split()) == sorted(run("sh", "all.sh", status=3).stdout.split())
    assert sorted(os.listdir()) == sorted([*before, OUT.name])
    hot = [row.name for row in report(OUT, "--by", "symbol") if "hot" in row.name and row.self > 20]
    for mark in "x.js", "TRACE-", "x.lua", "x:hot/2":
        assert any(mark in name for name in hot), hot
    check_nearly_all_is_named()


@pytest.fixture
def tool_without_adapters(tmp_path):
    (tmp_path / "bin").mkdir()
    return shutil.copy(TOOL, tmp_path / "bin")


def test_the_jvm_is_named_without_its_agent(tool_without_adapters):
    run(need("javac"), "X.java")
    run(tool_without_adapters, "record", "--switches", need("java"), "-XX:-Inline", "X", status=3)
    assert "hot" in jit_rows()[0].name


def test_php_is_named_without_the_collector(tool_without_adapters):
    run(tool_without_adapters, "record", "--", *php().command, status=3)
    assert "hot" in jit_rows()[0].name


@pytest.mark.parametrize("flag", ["-XX:+Mistyped", "-XX:+DebugNonSafepoints"])
def test_the_jvm_still_refuses_a_wrong_or_locked_flag(flag, tool_without_adapters):
    command = [need("java"), flag, "-version"]
    plain = run(*command, status=1)
    for tool in TOOL, tool_without_adapters:
        assert run(tool, "record", "--switches", *command, status=1).stdout == plain.stdout
