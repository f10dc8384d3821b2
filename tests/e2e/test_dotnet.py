""".NET 8 and 10, read from outside with their default settings."""

import json
import os
import re
import shutil
import signal
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import pytest

from dotnet_files import pdb_identity, portable_pdb
from harness import DEPS, ROOT, TOOL, need, report, run
from recording import OUT, let_it_run, record, record_command, started, wait_until
from sampled import only_x86_64, stacks

pytestmark = [pytest.mark.wide, only_x86_64]
both_versions = pytest.mark.parametrize("version", [8, 10])

SOURCE = ROOT / "tests/runtimes/dotnet/Shapes.cs"
LINES = {line.rpartition("// ")[2]: number
         for number, line in enumerate(SOURCE.read_text().splitlines(), 1) if "; // " in line}
# The program's own frames above each leaf, as a pattern. A lambda goes by <METHOD>.
ALL = "Main All Repeat "
CHAINS = {
    "<Closure>": "Main All Closure Repeat ",
    "Callback": ALL + "Query ",
    "Bottom": ALL + "<All> (Recurse ){30}",
    "OnThread": "<All> Repeat ",
    "<Async>": "",
    "Catch": ALL + "<All> Catch ",  # a handler runs on top of the frame that threw
    "Finally": ALL + "<All> ",
    "Generic": ALL + "<All> ",
    "Größe名前": ALL,
    "Replaced": "Main All ",
    "Fill": ALL + "<All> OnStack ",
    "Compare": ALL + "Native (qsort )?",
}


def host(version):
    return Path(need(DEPS / ("dotnet8" if version == 8 else "dotnet") / "lib/dotnet/dotnet"))


def framework(version):
    [folder] = host(version).parent.glob(f"shared/Microsoft.NETCore.App/{version}.*")
    return folder


def compile_program(folder, source, debug):
    [compiler] = host(10).parent.glob("sdk/*/Roslyn/bincore/csc.dll")
    names = "Private.CoreLib Runtime Console Linq Diagnostics.StackTrace Collections".split()
    references = [f"-r:{framework(8)}/System.{name}.dll" for name in names]
    run(host(10), compiler, "-nologo", "-optimize", "-unsafe", f"-debug:{debug}", *references,
        f"-out:{folder}/App.dll", source, env={"DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": 1})
    needs = {"name": "Microsoft.NETCore.App", "version": "8.0.0"}
    settings = {"runtimeOptions": {"framework": needs, "rollForward": "Major"}}
    (folder / "App.runtimeconfig.json").write_text(json.dumps(settings))
    return folder / "App.dll"


@pytest.fixture(scope="session")
def app(tmp_path_factory):
    return compile_program(tmp_path_factory.mktemp("dotnet"), SOURCE, "portable")


@pytest.fixture(autouse=True)
def temporary(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setenv("DOTNET_SYSTEM_GLOBALIZATION_INVARIANT", "1")


@contextmanager
def running(*command):
    with started(*command) as process:
        assert process.stdout.readline() == "ready\n"
        yield process


def short_name(name):
    """Of a method of the program, or None."""
    found = re.search(r"\[App\] (.*)::(.*?)\(", name)
    if not found or "IL_STUB" in name:
        return None
    made_by_compiler = re.search(r"<\w+>", found[1] + found[2])
    return made_by_compiler[0] if made_by_compiler else found[2]


def chains_by_leaf(all_stacks):
    """For each method of the program, the program's frames above it when it is innermost."""
    found = {}
    for stack, count in all_stacks.items():
        callers = "".join(f"{name} " for name in map(short_name, stack[:-1]) if name)
        is_whole = not any("stack cut" in name or "[unknown]" in name for name in stack)
        found.setdefault(short_name(stack[-1]), Counter())[callers if is_whole else "?"] += count
    return found


def check_leaves(chains):
    """Gives the recording's stacks."""
    found, rows = stacks(OUT), report(OUT, "--by", "line")
    by_leaf = chains_by_leaf(found)
    for leaf, chain in chains.items():
        callers = by_leaf[leaf]
        right = sum(count for names, count in callers.items() if re.fullmatch(chain, names))
        on_line = sum(row.self for row in rows if row.name.endswith(f"Shapes.cs:{LINES[leaf]}"))
        assert right >= max(15, 0.97 * callers.total()), (leaf, callers)
        assert 0.85 * right <= on_line <= callers.total(), (leaf, on_line, callers)
    return found


def loads(dump):
    rows = run(TOOL, "list", dump, "--format", "tsv").stdout.splitlines()[1:]
    return [tuple(row.split("\t")) for row in rows]


def our_loads():
    [dump] = OUT.glob("*/jit-*.dump")
    return loads(dump)


def session_threads(pid):
    """The diagnostics server is one, and each session has another."""
    names = (run("cat", *Path(f"/proc/{pid}/task").glob("*/comm"), status=None)).stdout
    return names.count(".NET EventPipe")


@pytest.mark.parametrize("version, sampler", [(8, "perf"), (10, "perf"), (10, "ptrace")])
def test_every_shape_has_its_true_stack_and_line(app, version, sampler):
    assert "warning: process" not in record(sampler, "--", host(version), app, "all", 70).stderr
    assert os.listdir() == [OUT.name]
    assert "warning" not in run(TOOL, "lint", OUT).stdout.replace("0 warnings", "")
    found = check_leaves(CHAINS)
    assert any("::Replaced(int32)[OptimizedTier1OSR]" in name for _, _, name in our_loads())
    in_linq = [count for stack, count in found.items()
               if "::Callback(" in stack[-1] and "[System.Linq]" in stack[-2]]
    assert sum(in_linq) >= 15

    # Step's caller may have left by a tail call. A stub has no name of the program's.
    tiny = Counter()
    for stack, count in found.items():
        names = " ".join(filter(None, map(short_name, stack)))
        if re.search("Pushing|Frameless|Tail|Step", names):
            chain = ALL + "Tiny Pushing( Frameless( Tail)?( Step)?)?"
            tiny[bool(re.fullmatch(chain, names))] += count
    assert tiny[True] >= 100 and tiny[False] <= 0.01 * tiny[True], tiny


@both_versions
def test_symbols_are_those_of_the_runtimes_own_dump(app, version):
    own = {"DOTNET_PerfMapEnabled": 2, "DOTNET_PerfMapStubGranularity": 2,
           "DOTNET_PerfMapJitDumpPath": Path.cwd()}
    record("perf", "-F", "4000", "--", host(version), app, "all", 5, env=own)
    [dump] = [*Path().glob("jit-*.dump"), *OUT.glob("jit-*.dump")][:1]
    theirs = {address: (size, name) for address, size, name in loads(dump)}
    pairs = [((size, name), theirs[address]) for address, size, name in our_loads()
             if address in theirs and not re.search("^stub|dynamicClass", name)]
    assert [pair for pair in pairs if pair[0] != pair[1]] == []
    names = "\n".join(name for (_, name), _ in pairs)
    for part in ("[PreJIT]", "[QuickJitted]", "List`1<!!0>,int32[0...,0...]", "Größe名前"):
        assert part in names


@both_versions
def test_a_freed_dynamic_method_does_not_keep_its_name(app, version):
    record("perf", "--", host(version), app, "churn", 60, 15000000, 1)
    made = [address for address, _, name in our_loads() if "::made" in name]
    assert len(set(made)) < len(made) / 2, "no memory was reused"
    named = Counter()
    for stack, count in stacks(OUT).items():
        caller = re.search(r"::Call(\d)", stack[-2]) if len(stack) > 1 else None
        if caller and ("::made" in stack[-1] or stack[-1] == "[unknown]"):
            number = re.search(r"::made(\d+)", stack[-1])
            named[number and int(number[1]) % 5 == int(caller[1])] += count
    assert named[False] == 0 and named[True] >= max(50, 20 * named[None]), named


@both_versions
def test_precompiled_code_has_the_line_that_the_runtime_finds(app, version):
    library = Path(shutil.copy(framework(version) / "System.Linq.dll", Path.cwd()))
    pdb = portable_pdb(pdb_identity(library.read_bytes()), b"/src/Linq.cs", 5000, 1000)
    library.with_suffix(".pdb").write_bytes(pdb)
    line = int(record("perf", "--", host(version), app, "precompiled", library).stdout)
    assert line > 1
    assert any(re.search(r"::Max\(.*\[PreJIT\]", name) for _, _, name in our_loads())
    totals = {row.name: row.total for row in report(OUT, "--by", "line") if "Linq.cs:" in row.name}
    assert totals.get(f"/src/Linq.cs:{line}", 0) >= 100, (line, totals)


def test_an_embedded_pdb_gives_lines(tmp_path):
    embedded = compile_program(tmp_path, SOURCE, "embedded")
    assert not list(tmp_path.glob("*.pdb"))
    record("perf", "--", host(10), embedded, "once")
    check_leaves({"OnThread": "Main Repeat "})


@pytest.mark.parametrize("fault, reason", [("missing", "has no PDB"), ("stale", "of another build"),
                                           ("cut", "damaged")])
def test_without_the_right_pdb_there_are_no_lines_and_a_reason(app, fault, reason):
    shutil.copytree(app.parent, "copy")
    image, pdb = Path("copy/App.dll"), Path("copy/App.pdb")
    # The place where it was built would serve instead.
    image.write_bytes(image.read_bytes().replace(b"/App.pdb", b"/Not.pdb"))
    data = pdb.read_bytes()
    pdb.write_bytes(data[:300] if fault == "cut" else
                    data.replace(pdb_identity(image.read_bytes()), bytes(20)))
    if fault == "missing":
        pdb.unlink()
    record("perf", "--", host(10), image, "once")
    done = run(TOOL, "report", "--by", "line")
    assert "::OnThread()" in done.stdout and "Shapes.cs" not in done.stdout
    assert reason in done.stderr


@pytest.mark.parametrize("version, sampler", [(8, "perf"), (10, "ptrace")])
def test_attaching_gives_the_same_and_leaves_nothing(app, version, sampler):
    with running(host(version), app, "forever") as target:
        before = session_threads(target.pid), sorted([*os.listdir(), OUT.name])
        with started(*record_command(sampler, "-p", target.pid)) as recorder:
            wait_until(lambda: session_threads(target.pid) > before[0])
            let_it_run(target.pid, 0.4)
            recorder.send_signal(signal.SIGINT)
            assert "warning: process" not in recorder.communicate()[1]
        wait_until(lambda: (session_threads(target.pid), sorted(os.listdir())) == before)
    check_leaves({"Bottom": "Main (Recurse ){30}"})


def test_a_process_in_a_container_is_read_from_outside(app):
    if run(need("unshare"), "-rpfm", "true", status=None).returncode != 0:
        pytest.skip("namespaces are not allowed here")
    Path("inner").mkdir()
    script = (f"mount -t tmpfs none inner && cp {app.parent}/App.* inner && "
              f"TMPDIR=$PWD/inner exec {host(10)} $PWD/inner/App.dll forever")
    with running("unshare", "-rpfm", "--mount-proc", "--kill-child", "sh", "-c", script) as outer:
        pid = Path(f"/proc/{outer.pid}/task/{outer.pid}/children").read_text().strip()
        with started(*record_command("perf", "-p", pid)) as recorder:
            wait_until(lambda: session_threads(pid) > 1)
            let_it_run(pid, 0.4)
            recorder.send_signal(signal.SIGINT)
            recorder.wait()
    check_leaves({"Bottom": "Main (Recurse ){30}"})


def test_killing_the_recorder_ends_its_session(app):
    with running(host(10), app, "forever") as target:
        with started(*record_command("perf", "-p", target.pid)) as recorder:
            wait_until(lambda: session_threads(target.pid) > 1)
            os.killpg(recorder.pid, signal.SIGKILL)
        wait_until(lambda: session_threads(target.pid) == 1)
        let_it_run(target.pid, 0.05)


def test_a_suspended_recorder_does_not_hold_the_program(app):
    # Its events are several times what a socket holds, and it sends them all before it exits.
    with running(host(10), app, "churn", 3000, 1, 1000, "go") as target:
        with started(*record_command("perf", "-p", target.pid)) as recorder:
            wait_until(lambda: session_threads(target.pid) > 1)
            os.killpg(recorder.pid, signal.SIGSTOP)
            Path("go").touch()
            assert target.wait(timeout=60) == 0
            os.killpg(recorder.pid, signal.SIGCONT)
            assert recorder.wait(timeout=60) == 0


def test_a_stopped_process_is_reported_and_runs_on(app):
    with running(host(10), app, "forever") as target:
        target.send_signal(signal.SIGSTOP)
        done = record("perf", "-p", target.pid, "-d", "0.2", status=None)
        assert "does not answer on its diagnostics socket" in done.stderr
        target.send_signal(signal.SIGCONT)
        let_it_run(target.pid, 0.3)
        wait_until(lambda: session_threads(target.pid) == 1)


def test_a_socket_that_is_switched_off_is_reported(app):
    done = record("perf", "--", host(10), app, "once", env={"DOTNET_EnableDiagnostics_IPC": 0})
    assert ".NET has no diagnostics socket" in done.stderr
