"""The runtimes that are named through switches or GDB's list, and the switches' side effects."""

import os
import re
import shutil
from pathlib import Path

import pytest

from harness import BUILD, DEPS, PROGRAMS, ROOT, TOOL, need, report, run
from recording import OUT, TRACEABLE, both_samplers, record, started
from sampled import only_x86_64

wide = pytest.mark.wide


@pytest.fixture(autouse=True)
def work_folder(monkeypatch):
    shutil.copytree(ROOT / "tests/runtimes", "work")
    monkeypatch.chdir("work")
    yield
    for saved in OUT.glob("perf*-*.map"):
        Path("/tmp", saved.name).unlink(missing_ok=True)


def installed(folder, program=None):
    return need(DEPS / folder / "bin" / (program or folder))


def jit_rows(*options):
    return [row for row in report(OUT, *options) if row.kind == "jit"]


def named_share():
    rows = report(OUT)
    named, unknown = (sum(row.self for row in rows if row.kind == kind)
                      for kind in ("jit", "unknown"))
    return named / (named + unknown)


def advice():
    return run(TOOL, "report").stderr


def documented_php_options():
    row = re.search(r"\| PHP \| `php (.*) app.php`", (ROOT / "docs/runtimes.md").read_text())
    return [*row[1].split(), "-dopcache.file_update_protection=0"]


def php(version):
    return [need("php") if version == "system" else installed("php"), *documented_php_options()]


def without_yjits_line(output):
    return re.sub(r"^YJIT perf map: .*\n", "", output)


COMMANDS = {
    "deno": (lambda: [installed("deno"), "run", "x.js"], r"hot \(/.*/x.js:3:\d+\)"),
    "bun": (lambda: [installed("bun"), "x.js"], r"hot#\w{6}"),
    "ruby": (lambda: [installed("ruby"), "--yjit", "x.rb"], r"hot \(x.rb:1\)"),
    "php": (lambda: [*php("new"), "x.php"], "hot"),
    "system-php": (lambda: [*php("system"), "x.php"], "hot"),
}


@wide
@both_samplers
@pytest.mark.parametrize("runtime", COMMANDS)
def test_the_hot_function_is_named_and_the_program_is_unchanged(runtime, sampler, monkeypatch):
    make_command, hot = COMMANDS[runtime]
    monkeypatch.setenv("DENO_NO_UPDATE_CHECK", "1")
    before = os.listdir()
    output = record(sampler, "-o", "a b,c:d", "--", *make_command(), status=3).stdout
    os.rename("a b,c:d", OUT)
    output = without_yjits_line(output)
    assert re.fullmatch(r"\d+\n", output) and sorted(os.listdir()) == sorted([*before, OUT.name])
    assert re.fullmatch(hot, jit_rows()[0].name) and named_share() > 0.99
    for dump in OUT.glob("jit-*.dump"):
        pid = dump.stem.split("-")[1]
        assert not [*Path("/tmp").glob(f"jit-{pid}.*"), *Path("/tmp").glob(f"jit-*-{pid}-*")]


@wide
@pytest.mark.parametrize(
    "options, variables, enabled",
    [([], {}, False), (["--", "--jitless"], {}, False), ([], {"RUBY_YJIT_ENABLE": "0"}, False),
     (["--yjit-disable"], {}, False), ([], {"RUBY_YJIT_ENABLE": "1"}, True),
     ([], {"RUBYOPT": "-w --yjit"}, True)], ids=str,
)
def test_yjit_is_on_only_if_the_user_turned_it_on(options, variables, enabled):
    done = run(TOOL, "record", installed("ruby"), "-e", "p RubyVM::YJIT.enabled?", *options,
               env=variables)
    assert without_yjits_line(done.stdout) == f"{enabled}\n".lower()
    assert not enabled or "YJIT perf map" in done.stdout
    assert "YJIT perf map" not in done.stdout or "on standard output" in done.stderr


@pytest.mark.parametrize(
    "name, variable",
    [("deno", "DENO_V8_FLAGS"), ("bun", "BUN_JSC_useJITDump"), ("ruby", "RUBYOPT")],
)
def test_a_version_that_would_refuse_a_switch_gets_none(name, variable):
    Path(name).write_text("#!/bin/sh\nenv\n")
    Path(name).chmod(0o755)
    assert f"{variable}=" not in run(TOOL, "record", f"./{name}", "--yjit", env=TRACEABLE).stdout


@wide
def test_bun_runs_without_a_tmpdir():
    run(TOOL, "record", installed("bun"), "x.js", env={"TMPDIR": "/proc/absent"}, status=3)


@wide
@pytest.mark.parametrize("version", ["system", "new"])
def test_phps_workers_share_their_names(version):
    if "pcntl" not in run(php(version)[0], "-m").stdout:
        pytest.skip("this PHP cannot fork")
    run(TOOL, "record", "--", *php(version), "workers.php")
    assert jit_rows()[0].name == "hot" and named_share() > 0.99


@wide
def test_php_without_its_jit_is_told_how_to_turn_it_on():
    run(TOOL, "record", installed("php"), "x.php", status=3)
    assert "opcache.jit=tracing" in advice()


@wide
def test_pypy_is_told_that_it_cannot_be_named():
    run(TOOL, "record", installed("pypy", "python"), "-c", "for i in range(10**8): pass")
    assert "PyPy has no switch" in advice() and "jitscope record" not in advice()


# ---- GDB's list ----


@only_x86_64
@both_samplers
def test_gdbs_list_names_code_for_as_long_as_it_lists_it(sampler):
    record(sampler, PROGRAMS / "gdb_list_host", "first", "_Z6secondB2v1l", "", "third")
    counts = {row.name: row.self for row in report(OUT)
              if row.self and row.kind in ("jit", "unknown")}
    assert set(counts) == {"first", "second(long)", "[unknown]", "third"}
    assert min(counts.values()) > max(counts.values()) / 3


@wide
@pytest.mark.parametrize("attach", [False, True])
def test_numba(attach):
    command = [installed("numba", "python"), "with_numba.py"]
    if attach:
        with started(*command, 100) as python:
            python.stdout.readline()
            run(TOOL, "record", "-d", "0.5", "-p", python.pid)
    else:
        run(TOOL, "record", *command, 0.5, status=3)
    assert any(row.name == "__main__::hot(long long)" and row.self > 50 for row in jit_rows())
    assert named_share() > 0.99


# ---- The addon ----


@wide
@pytest.mark.parametrize("version", [25, 26])
def test_the_addon_works_in_the_newest_nodes(version):
    node = installed(f"node{version}", "node")
    if "-fsanitize=" in (BUILD / "compile_commands.json").read_text():
        pytest.skip("node cannot load an addon that was built with sanitizers")
    run(need("g++"), "-std=c++20", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC", "-fno-rtti",
        "-isystem", Path(node).parents[1] / "include/node", "-I", ROOT / "include",
        ROOT / "adapters/v8/addon.cc", BUILD / "libjitscope.a", "-o", "addon.node")
    run(node, "-r", "./addon.node", "x.js", env={"JITSCOPE": "jitdump", "JITSCOPE_DIR": Path.cwd()},
        status=3)
    names = run(TOOL, "list", *Path().glob("jitscope-*/jit-*.dump"), "--format", "tsv").stdout
    assert re.search(r"\tTurbofan: hot \(.*/x.js:3:\d+\)\n", names), re.findall(".*hot.*", names)


# ---- The switches of node and the JVM ----


def test_v8_prints_no_log_in_a_folder_that_it_cannot_write_to(tmp_path):
    done = run(TOOL, "record", "--switches", "-o", tmp_path / "out", need("node"), "-p", 1,
               cwd="/proc/self", env=TRACEABLE)
    assert done.stdout == "1\n"
    remedy = re.search("or give it (.*)", done.stderr)[1].split()
    done = run(TOOL, "record", "-o", tmp_path / "out", "--switches", need("node"), *remedy, "-p",
               "process.pid", cwd="/proc/self", env=TRACEABLE)
    os.unlink(f"/tmp/perf-{int(done.stdout)}.map")


@both_samplers
@pytest.mark.parametrize("script", ["node -e 0", "mkdir in; cd in; node -e 0; cd ..; sleep 0.1"])
def test_v8_leaves_nothing_in_the_folder(sampler, script):
    need("node")
    record(sampler, "--switches", "sh", "-c", script)
    assert not [path for path in Path().rglob("*[.-]*") if OUT.name not in path.parts
                and path.suffix in (".log", ".dump")]


@wide
def test_a_jvm_that_writes_an_archive_starts():
    run(need("javac"), "X.java")
    run(need("jar"), "cf", "x.jar", "X.class")
    run(TOOL, "record", "--switches", "java", "-XX:ArchiveClassesAtExit=x.jsa", "-cp", "x.jar", "X",
        status=3)
    assert Path("x.jsa").exists() and any("X." in row.name for row in jit_rows())


@pytest.mark.parametrize("word", ["-Xshare:dump", "@options", "options"])
def test_an_archive_is_noticed_in_a_file_too(word):
    Path("options").write_text("-XX:+AutoCreateSharedArchive")
    done = run(TOOL, "record", "--switches", "sh", "-c", "echo $JAVA_TOOL_OPTIONS", word,
               env=TRACEABLE)
    assert done.stdout == "-XX:+PreserveFramePointer\n"


@pytest.mark.parametrize("options", [[], ["--no-env"]])
def test_who_used_record_is_not_told_to(options):
    run(TOOL, "record", *options, PROGRAMS / "gdb_list_host", "", env=TRACEABLE)
    assert "with no name" in advice() and "jitscope record" not in advice()
    assert ("leave out --no-env" in advice()) == bool(options)
