"""JITSCOPE=gdb against the real GDB and LLDB, and unwinding records against the real perf."""

import re
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest
from harness import BUILD, PROGRAMS, ROOT, TOOL, missing, need, run
from library_builds import build_archive, sanitizer_flags

DEBUGGEE = PROGRAMS / "debuggee"
EXPORT = "-Wl,--export-dynamic-symbol=__jit_debug_*"
STACK = [
    "jit_c",
    "inner lib.toy:9",
    "middle lib.toy:5",
    "jit_b demo.toy:22",
    "jit_a demo.toy:12",
    "main",
]


@pytest.fixture(autouse=True)
def sources(clean_environment, monkeypatch):
    for name in ("demo", "lib"):
        Path(f"{name}.toy").write_text("".join(f"{name} text {n}\n" for n in range(1, 60)))
    monkeypatch.setenv("JITSCOPE", "gdb")
    monkeypatch.setenv("DEBUGINFOD_URLS", "")
    monkeypatch.setenv("ASAN_OPTIONS", "detect_leaks=0")  # that check cannot run under ptrace


def gdb(commands, *target):
    words = [word for command in commands for word in ("-ex", command)]
    # With the C library's debug files, each stop would take several times as long.
    settings = ("-iex", "set breakpoint pending on", "-iex", "set debug-file-directory")
    done = run(need("gdb"), "-nx", "-batch", *settings, *words, *target, timeout=600)
    assert not re.search("overlap|DWARF|Dwarf|BFD|re-setting|corrupt", done.stderr), done.stderr
    return done.stdout


def lldb(commands, *target):
    words = [word for command in commands for word in ("-o", command)]
    program = shutil.which("lldb-14") or need("lldb")
    return run(program, "--no-lldbinit", "--batch", *words, *target, timeout=600).stdout


def launch(*words):
    return ("--args", DEBUGGEE, *words)


def describe(name, line):
    """A frame's function with its position in a toy source, or None for a helper of the host."""
    position = re.search(r" at (\w+\.toy:\d+)", line)
    if position:
        return f"{name} {position[1]}"
    return name if name.startswith(("jit_", "??")) or name == "main" else None


def gdb_stack(output):
    frames = re.findall(r"^#\d+ +(?:0x\w+ in )?(\S+) (.*)", output, re.M)
    return [name for name in (describe(*frame) for frame in frames) if name]


def lldb_stack(output):
    pattern = r"frame #\d+: \w+ \S+?`(?:\w+ \[inlined\] )?(\w+)(.*)"
    frames = re.findall(pattern, output.split("(lldb) bt")[1])
    return [name for name in (describe(*frame) for frame in frames) if name]


def stops(output):
    return [describe(*stop) for stop in re.findall(r"^Breakpoint [\d.]+, (\S+) (.*)", output, re.M)]


@contextmanager
def waiting(program=DEBUGGEE):
    command = [program, "chain", "wait", "300"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as host:
        assert host.stdout.readline() == b"ready\n"
        yield host.pid


def link(*words):
    source = ROOT / "tests/programs/debuggee.c"
    flags = ("-O2", "-D_GNU_SOURCE", "-I", ROOT / "include", "-pthread", *sanitizer_flags())
    run(need("cc"), *flags, source, *words, "-o", "host", timeout=900)
    return Path("host").resolve()


@pytest.mark.parametrize("fillers", [0, 70])
def test_pending_breakpoints_are_hit_on_the_first_call(fillers):
    commands = ["break jit_a", "break demo.toy:21", "run", "continue", "break leaf", "continue"]
    output = gdb([*commands, "bt"], *launch("chain", "return", fillers))
    assert stops(output)[:2] == ["jit_a demo.toy:10", "jit_b demo.toy:21"]
    assert gdb_stack(output) == STACK


def test_step_list_and_disassemble():
    commands = ["break jit_a", "run", "list", "disassemble", "echo steps\\n", *["step"] * 7]
    before, steps = gdb(commands, *launch("chain")).split("steps\n")
    assert "14\tdemo text 14" in before
    assert re.search(r"function jit_a:\n=> \w+ <\+0>:.*\sret\b.*\nEnd of assembler", before, re.S)
    lines = re.findall(r"^\d+\t(\w+) text (\d+)", steps, re.M)
    assert [int(line) for _, line in lines] == [11, 12, 20, 21, 22, 5, 9]
    assert [name for name, _ in lines[-3:]] == ["demo", "lib", "lib"]


def test_a_breakpoint_in_an_inlined_function():
    output = gdb(["break inner", "run", "bt"], *launch("chain"))
    assert gdb_stack(output) == STACK[1:]


def test_the_backtrace_is_whole_at_every_single_step():
    commands = ["break jit_a", "run", "set $steps = 0", "source steps.gdb"]
    Path("steps.gdb").write_text("while $steps++ < 150\n echo step\\n\n bt\n stepi\n end\n")
    stacks = []
    for step in gdb(commands, *launch("chain")).split("step\n")[1:]:
        stack = [frame.split()[0] for frame in gdb_stack(step)]
        if stack == ["main"]:
            break
        stacks.append(tuple(frame for frame in stack if frame not in ("inner", "middle")))
    else:
        pytest.fail("jit_a never returned")
    whole = ("jit_c", "jit_b", "jit_a", "main")
    assert set(stacks) == {whole, whole[1:], whole[2:]}


def test_attach_and_core_file():
    commands = ["bt", "list jit_b", "disassemble jit_a"]
    with waiting() as pid:
        attached = gdb([*commands, "gcore core"], "-p", pid)
    for output in (attached, gdb(commands, DEBUGGEE, "core")):
        assert gdb_stack(output)[-len(STACK):] == STACK
        assert "20\tdemo text 20" in output
        assert re.search(r"function jit_a:.*\sret\b", output, re.S)


def test_break_and_step_after_attaching():
    with waiting() as pid:
        wake = f"shell echo > /proc/{pid}/fd/0"
        output = gdb(["break demo.toy:23", wake, "continue", "step", "bt", "detach"], "-p", pid)
    assert stops(output) == ["jit_b demo.toy:23"]
    assert gdb_stack(output) == ["jit_a demo.toy:13", "main"]


def test_a_breakpoint_on_existing_code_survives_merging():
    commands = ["break jit_again", "run", "delete", "break leaf", "continue", "delete"]
    commands += ["break filler_0", "break jitscope_close", "continue", "info break"]
    output = gdb(commands, *launch("recompile", "return", 20))
    assert re.search(r"keep y +\w+ in filler_0 at demo.toy:50", output)


@pytest.mark.parametrize("fillers", [0, 100])
def test_moves_and_removals_are_followed(fillers):
    commands = ["break leaf", "run", *["bt 2", "continue"] * 4]
    output = gdb(commands, *launch("lifetime", "return", fillers))
    assert gdb_stack(output) == [*["jit_old demo.toy:12"] * 2, "jit_new demo.toy:22", "??"]
    first, moved, reused, removed = re.findall(r"^#1 +(0x\w+)", output, re.M)
    assert first == reused != moved == removed


def test_a_breakpoint_follows_its_function():
    commands = ["break jit_old", "break jit_again", "run", "continue", "continue"]
    moved = gdb(commands[:-1], *launch("lifetime", "return", 40))
    assert stops(moved) == ["jit_old demo.toy:10"] * 2
    recompiled = gdb(commands, *launch("recompile", "return", 10))
    assert stops(recompiled) == ["jit_again demo.toy:10"] * 3


@pytest.mark.parametrize("fillers", [0, 16])
def test_breakpoints_are_lifted_before_their_place_is_reused(fillers):
    commands = ["break jit_old", "run", "continue", "continue"]
    output = gdb(commands, *launch("overwrite", "return", fillers))
    assert stops(output) == ["jit_old demo.toy:10"] * 2 and "intact" in output


def test_each_batch_is_one_stop_and_one_sound_image():
    commands = ["break __jit_debug_register_code", "ignore 1 1000", "break leaf", "run"]
    commands += ["info break", "maint info jit", "maint info sections -all-objects", "bt 4"]
    output = gdb(commands, *launch("batches", "return", 1000))
    assert "breakpoint already hit 5 times" in output
    assert len(set(re.findall(r"^0x\w+ +(0x\w+) +\d+ *$", output, re.M))) == 5
    assert not re.search(r"0x0+->.*ALLOC", output)
    assert gdb_stack(output) == [*STACK[1:3], "jit_batched demo.toy:12"]


@pytest.mark.wide
def test_single_functions_are_merged_into_few_sound_images():
    commands = ["break jit_b", "run", "maint info sections -all-objects", "bt"]
    output = gdb(commands, *launch("chain", "return", 2500))
    assert gdb_stack(output) == ["jit_b demo.toy:20", "jit_a demo.toy:12", "main"]
    images = [part for part in output.split("Object file: ") if part.startswith("`<in-memory")]
    extents = sorted((int(start, 16), int(end, 16)) for image in images
                     for start, end in re.findall(r"(0x\w+)->(0x\w+) .*ALLOC", image))
    assert 0 < len(images) <= 50 and extents[0][0] > 0
    assert all(end <= start for (_, end), (start, _) in zip(extents, extents[1:]))


def stack_of_many_files():
    stack = ["main"]
    for i in range(12):
        stack += ["jit_plain", f"jit_{i} own{i % 3}.toy:{i + (10 if i % 2 else 30)}"]
        stack += [] if i % 2 else [f"inner lib{i // 8 + i % 4}.toy:{i + 50}"]
    return stack[::-1]


def test_neighbours_from_one_file_share_a_compilation_unit():
    commands = ["break own1.toy:17", "break leaf", "run", "continue", "bt", "maint info symtabs"]
    output = gdb(commands, *launch("files"))
    assert stops(output)[0] == "jit_7 own1.toy:17"
    assert gdb_stack(output) == stack_of_many_files()
    assert output.count("symtab own0.toy") == 2  # for four functions, of which three are merged


def dump_image():
    first = "set $entry = ((long **)&__jit_debug_descriptor)[2]"
    dump = "dump binary memory image $entry[2] $entry[2]+$entry[3]"
    gdb(["break leaf", "run", first, dump], *launch("batches", "return", 300))
    return "image"


def test_binutils_find_no_fault_in_an_image():
    done = run(need("readelf"), "--all", "--debug-dump=info,rawline,frames,Ranges", dump_image())
    assert done.stderr == ""
    assert done.stdout.count("DW_TAG_inlined_subroutine") == 600


@pytest.mark.wide
def test_llvm_finds_no_fault_in_an_image():
    assert "No errors." in run(need("llvm-dwarfdump-14"), "--verify", dump_image()).stdout


def test_names_stay_text():
    commands = ["break Point::norm", "break java.util.Map.get", "break leaf", "run"]
    output = gdb([*commands, "continue", "continue", "bt"], *launch("names"))
    assert stops(output)[:2] == ["Point::norm demo.toy:10", "java.util.Map.get demo.toy:20"]
    assert gdb_stack(output)[0] == r"red\x1b[31m\x0a demo.toy:32"


@pytest.mark.parametrize("arrangement", ["before", "after", "shared"])
def test_beside_another_jit(arrangement):
    Path("other.c").write_text("void other_function(void) {}")
    run("cc", "-nostdlib", "-static", "-Wl,-Ttext-segment=0x20000000,-e0", "other.c", "-oother.elf")
    other = ("-DADDRESS=0x20000000", ROOT / "tests/programs/debuggers/other_jit.c")
    archive = BUILD / "libjitscope.a"
    words = {
        "before": (*other, archive),
        "after": (archive, *other),
        "shared": (*other, BUILD / "libjitscope.so", f"-Wl,-rpath,{BUILD}"),
    }
    host = link(*words[arrangement])
    commands = ["bt", "info address other_function"]
    launched = gdb(["break leaf", "run", *commands], "--args", host, "chain", "return", 40)
    with waiting(host) as pid:
        attached = gdb(commands, "-p", pid)
    for output in (launched, attached):
        assert gdb_stack(output)[-len(STACK):] == STACK
        assert '"other_function" is at 0x2000' in output


def assert_breakpoint_is_hit(host):
    output = gdb(["break jit_b", "run", "bt 2"], "--args", host, "chain")
    assert gdb_stack(output) == ["jit_b demo.toy:20", "jit_a demo.toy:12"]


def test_a_stripped_host():
    assert_breakpoint_is_hit(link(BUILD / "libjitscope.a", "-s", "-Wl,--gc-sections", EXPORT))


def test_a_stripped_shared_library():
    shared = (BUILD / "libjitscope.so").resolve()
    soname = re.search(r"soname: \[(.*)\]", run("readelf", "-d", shared).stdout)[1]
    run(need("strip"), shared, "-o", soname)
    assert_breakpoint_is_hit(link(soname, "-s", "-Wl,-rpath,$ORIGIN"))


@pytest.mark.wide
def test_a_stripped_static_host():
    host = link(BUILD / "libjitscope.a", "-static")
    run(need("strip"), "--wildcard", "--keep-symbol=__jit_debug_*", host)
    assert_breakpoint_is_hit(host)


@pytest.mark.wide
def test_link_time_optimisation(tmp_path):
    flags = ("-O2", "-flto", "-fvisibility=hidden", "-fPIC")
    archive = build_archive(tmp_path / "lto", "gcc", *flags)
    assert_breakpoint_is_hit(link(archive, *flags, "-Wl,--gc-sections"))
    assert_breakpoint_is_hit(link(archive, *flags, "-s", EXPORT))


def test_the_symbols_can_be_left_out():
    switch = ("-DJITSCOPE_NO_GDB_SYMBOLS", "-I", ROOT / "lib", ROOT / "lib/os/debugger.c")
    host = link(*switch, BUILD / "libjitscope.a")
    assert "__jit_debug" not in run(need("nm"), host).stdout
    assert "JITSCOPE_NO_GDB_SYMBOLS" in run(host, "chain", status=None).stderr


@pytest.mark.wide
def test_lldb_launched():
    commands = ["b jit_a", "b demo.toy:21", "run", "step", "disassemble", "continue", "b leaf"]
    output = lldb([*commands, "continue", "bt", "kill"], "--", DEBUGGEE, "chain", "return", 20)
    for place in ("jit_a at demo.toy:10", "jit_a at demo.toy:11", "jit_b at demo.toy:21"):
        assert place in output
    assert "demo text 13" in output and "`jit_a:" in output
    assert lldb_stack(output) == STACK


@pytest.mark.wide
def test_lldb_with_many_files():
    Path("own2.toy").write_text("own text\n" * 20)
    commands = ["b own1.toy:17", "b leaf", "run", "source list -n jit_5", "continue", "bt"]
    output = lldb([*commands, "kill"], "--", DEBUGGEE, "files")
    assert "jit_7 at own1.toy:17" in output and "own text" in output
    assert lldb_stack(output) == stack_of_many_files()


@pytest.mark.wide
def test_lldb_follows_moves_and_removals():
    commands = ["b leaf", "run", *["bt 2", "continue"] * 4]
    output = lldb(commands, "--", DEBUGGEE, "lifetime", "return", 20)
    callers = re.findall(r"frame #1: \w+ JIT\S+?`(\w+)", output)
    assert output.count("stop reason = breakpoint") == 8  # at each stop, and in its backtrace
    assert callers == ["jit_old", "jit_old", "jit_new"]


@pytest.mark.wide
@pytest.mark.parametrize("fillers", [0, 16])
def test_lldb_lifts_breakpoints_before_their_place_is_reused(fillers):
    commands = ["b jit_old", "run", "continue", "continue"]
    output = lldb(commands, "--", DEBUGGEE, "overwrite", "return", fillers)
    assert output.count("jit_old at demo.toy:10") == 2 and "intact" in output


@pytest.mark.wide
def test_lldb_attached_and_on_a_core_file():
    with waiting() as pid:
        assert lldb_stack(lldb(["bt", "detach"], "-p", pid)) == STACK
        gdb(["gcore core"], "-p", pid)
    assert lldb_stack(lldb(["bt"], DEBUGGEE, "-c", "core")) == STACK


def record_with_perf(scene):
    options = ("-q", "-B", "-k", "1", "-e", "cpu-clock:u", "-F", "200", "--call-graph", "dwarf")
    options += ("-o", "perf.data")
    if run(need("perf"), "record", *options, "true", status=None).returncode != 0:
        missing("permission to use perf")
    env = {"JITSCOPE": "jitdump", "JITSCOPE_DIR": Path.cwd()}
    run("perf", "record", *options, DEBUGGEE, scene, "spin", env=env)
    run("perf", "inject", "--jit", "-i", "perf.data", "-o", "named.data")


def test_perf_unwinds_through_code_with_no_frame_pointer():
    record_with_perf("chain")
    script = run("perf", "script", "-i", "named.data", "--no-inline", "-F", "ip,sym").stdout
    stacks = [re.findall(r"^\s*\w+ (\w+)", sample, re.M) for sample in script.split("\n\n")]
    in_leaf = [stack for stack in stacks if stack[:1] == ["leaf"]]
    assert in_leaf
    for stack in in_leaf:
        assert stack[1:4] == ["jit_c", "jit_b", "jit_a"] and "main" in stack


def test_packed_functions_keep_their_names_in_perf_and_their_stacks_in_our_report():
    record_with_perf("packed")
    script = run("perf", "script", "-i", "named.data", "--show-mmap-events", "-F", "pid").stdout
    mapped = re.findall(r"\[(0x\w+)\((0x\w+)\).*jitted-", script)
    extents = sorted({(int(start, 16), int(size, 16)) for start, size in mapped})
    assert len(extents) == 3
    assert all(start + size <= after for (start, size), (after, _) in zip(extents, extents[1:]))
    script = run("perf", "script", "-i", "named.data", "--no-inline", "-F", "ip,sym").stdout
    assert set(re.findall(r" leaf\n\s*\w+ (\S+)", script)) == {"jit_c"}

    run(TOOL, "export", "perf.data", "--format", "folded", "-o", "folded")
    in_leaf = re.findall(r"^.*;leaf \d+$", Path("folded").read_text(), re.M)
    assert in_leaf
    assert all(re.search(r"main;.*jit_a.*;jit_b.*;jit_c.*;leaf", line) for line in in_leaf)
