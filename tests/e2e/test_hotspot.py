"""HotSpot, read from outside."""

import re
import shutil
import signal
import time
from collections import Counter
from pathlib import Path

import pytest
from harness import BUILD, DEPS, ROOT, TOOL, missing, need, report, run
from live import background, started
from recording import OUT, record, record_command, stat_fields, wait_until

pytestmark = pytest.mark.wide

SOURCES = ROOT / "tests/runtimes/jvm"
SPIN = "Shapes.spin(int)"

# The frames that each thread's stack must hold, outermost first.
CHAINS = {
    "lambda": ["Shapes.lambda(int)", "Shapes$$Lambda", "Shapes.lambda$lambda$0(int, int)", SPIN],
    "stream": ["Shapes.stream(int)", "java.util.stream.IntPipeline.sum()", SPIN],
    "recursion": ["Shapes.recurse(int)"] * 41 + [SPIN],
    "exception": ["Shapes.handle(int)", SPIN],
    "größe𠮷": ["Shapes.größe𠮷(long[][], Map$Entry, boolean)", SPIN],
    "native": ["Shapes.descend(int)", "Java_Shapes_descend", "call_java", "Shapes.ascend(", SPIN],
    "copy": ["Shapes.copy(int)"],
    "calls": ["Shapes.lambda$main$", "Shapes.fibonacci(int)"],
}


def java(version=None):
    return need(DEPS / f"jdk{version}/bin/java" if version else "java")


def line_of(file, comment):
    source = (SOURCES / file).read_text(encoding="utf-8")
    return f"{file}:{source[:source.index(comment)].count(chr(10)) + 1}"


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("classes")
    javac = Path(need("javac")).resolve()
    run(javac, "--release", 8, "-encoding", "UTF-8", "-d", folder, *SOURCES.glob("*.java"))
    include = javac.parents[1] / "include"
    run(need("cc"), "-O2", "-fomit-frame-pointer", "-shared", "-fPIC", f"-I{include}",
        f"-I{include}/linux", "-o", folder / "shapes.so", SOURCES / "shapes.c")
    return folder


def stacks(*options):
    """Each stack, outermost frame first, with its count."""
    folded = run(TOOL, "export", OUT, "--format", "folded", "-o", "-", *options).stdout
    lines = (line.rpartition(" ") for line in folded.splitlines())
    return [(stack.split(";"), int(count)) for stack, _, count in lines]


def share(some_stacks, holds):
    return sum(n for frames, n in some_stacks if holds(frames)) / sum(n for _, n in some_stacks)


def has_chain(frames, chain):
    rest = iter(frames)
    return all(any(wanted in frame for frame in rest) for wanted in chain)


def check_shapes(classes, program, *options, sampler="perf"):
    done = record(sampler, "--", program, *options, "-cp", classes, "Shapes", classes / "shapes.so")
    assert done.stdout == "done\n" and "Picked up" not in done.stderr
    for shape, chain in CHAINS.items():
        found = stacks("--thread", f"the thread that runs {shape}")
        whole = ["java.lang.Thread.run()", "Shapes.repeat(IntUnaryOperator)", *chain]
        assert share(found, lambda frames: has_chain(frames, whole)) > 0.8, shape
        assert share(found, lambda frames: "[stack cut]" in frames) < 0.05, shape
        assert all(sum("Shapes.recurse" in frame for frame in frames) <= 41 for frames, _ in found)
    lines = {row.name: row for row in report(OUT, "--by", "line")}
    in_spin = next(row.self for row in report(OUT) if row.name.startswith(SPIN))
    assert lines[line_of("Shapes.java", "// looping")].self > 0.95 * in_spin
    for comment in "// applying", "// handling":
        assert lines[line_of("Shapes.java", comment)].total > in_spin / 15


@pytest.mark.parametrize("version", [None, 8, 11, 21, 25])
def test_each_shape_of_program_has_its_true_stack(classes, version):
    check_shapes(classes, java(version))
    symbols = {row.name for row in report(OUT, "--by", "symbol")}
    assert any(re.fullmatch(r"Stub: \w*_arraycopy\w*", symbol) for symbol in symbols)
    assert re.search(r"(?m)^(C1|C2).*: Shapes.fibonacci\(int\) \(Shapes.java:\d+\)$",
                     "\n".join(symbols))


@pytest.mark.parametrize("version", [8, 25])
def test_interpreted_methods_have_their_names_and_lines(classes, version):
    check_shapes(classes, java(version), "-Xint")
    assert report(OUT, "--by", "tier")[0].name == "Interpreter"


def test_the_ptrace_sampler_gives_the_same_even_with_no_counters(classes):
    check_shapes(classes, java(), "-XX:-UsePerfData", sampler="ptrace")


def guests():
    """The samples of each guest under its own host, and the number of those under another."""
    right, wrong = Counter(), 0
    for frames, count in stacks():
        if found := re.search(r"Unloading\.host(\d).*Guest(\d+)\.run", ";".join(frames)):
            host, guest = map(int, found.groups())
            right[guest] += count * (guest % 3 == host)
            wrong += count * (guest % 3 != host)
    return +right, wrong


@pytest.mark.parametrize("version, options", [(None, []), (25, ["-Xint"])])
def test_an_unloaded_class_does_not_lend_its_name_to_the_next(classes, version, options):
    done = record("perf", "--", java(version), *options, "-cp", classes, "Unloading",
                  classes / "Guest00.class")
    assert int(done.stdout) >= 10
    right, wrong = guests()
    assert wrong == 0
    assert len(right) >= 10  # of 16; a starved recorder leaves some unnamed


def test_a_sample_that_is_read_late_does_not_get_the_next_class_s_name(classes):
    command = [java(25), "-Xint", "-cp", classes, "Unloading", classes / "Guest00.class"]
    with background(*record_command("perf", "-F", 300, "--", *command)) as tool:
        while tool.poll() is None:
            for number, pause in (signal.SIGSTOP, 0.15), (signal.SIGCONT, 0.1):
                tool.send_signal(number)
                time.sleep(pause)
    right, wrong = guests()
    assert right and wrong == 0


def test_nor_does_one_that_is_read_after_the_jvm_has_ended(classes):
    command = [java(25), "-Xint", "-cp", classes, "Unloading", classes / "Guest00.class"]
    with background(*record_command("perf", "-F", 99, "--", *command)) as tool:
        wait_until(lambda: any(b"Guest14" in dump.read_bytes() for dump in OUT.glob("*/*.dump")))
        tool.send_signal(signal.SIGSTOP)
        [jvm] = re.findall(r"\d+", next(OUT.glob("*/*.dump")).name)
        wait_until(lambda: stat_fields(jvm)[0] == "Z")
        tool.send_signal(signal.SIGCONT)
        tool.wait(60)
    right, wrong = guests()
    assert right and wrong == 0


def attach(classes, program, *options):
    with started(program, *options, "-cp", classes, "Server") as jvm:
        record("perf", "-p", jvm.pid, "-d", 1)
        assert "jitscope" not in Path(f"/proc/{jvm.pid}/maps").read_text().replace(str(DEPS), "")
        jvm.process.terminate()  # so that it removes its counters' file
        assert jvm.process.stdout.read() == ""
    found = stacks("--thread", "a server with a long name")
    assert share(found, lambda frames: has_chain(frames, ["Thread.run()", "Server.serve()"])) > 0.9
    return {row.name.split(" (")[0]: row for row in report(OUT)}, report(OUT, "--by", "line")


@pytest.mark.parametrize("version", [None, 8, 25])
def test_attaching_gives_callers_their_lines_and_says_why_a_leaf_has_none(classes, version):
    functions, lines = attach(classes, java(version), "-XX:TieredStopAtLevel=1")
    # C1 inlines spin, and the part of its loop after the safepoint passes for serve.
    spin, serve = functions["Server.spin(int)"], functions["Server.serve()"]
    for by in "function", "line":
        said = run(TOOL, "report", OUT, "--by", by).stderr
        doubtful = re.search(r"(\d+) samples.* approximate.*DebugNonSafepoints", said)
        assert int(doubtful[1]) >= 0.9 * (spin.self + serve.self)
    assert spin.self > 0
    calling = next(row for row in lines if row.name == line_of("Server.java", "// calling"))
    assert calling.total >= 0.9 * spin.self


def test_the_remedy_gives_an_attached_jvm_its_lines(classes):
    functions, lines = attach(classes, java(), "-XX:+UnlockDiagnosticVMOptions",
                              "-XX:+DebugNonSafepoints")
    assert functions["Server.spin(int)"].total > 0.9 * functions["Server.serve()"].total
    assert lines[0].name == line_of("Server.java", "// looping")
    assert "approximate" not in run(TOOL, "report", OUT).stderr


def test_names_are_spelled_as_the_agent_spells_them(classes):
    if not (BUILD / "adapters/libjitscope_jvmti.so").exists():
        missing("the JVM's agent")
    command = [java(), "-cp", classes, "Shapes", classes / "shapes.so"]
    record("perf", "-o", "agent", "--switches", "--", *command)
    record("perf", "--", *command)
    for by in "function", "tier":
        theirs = {row.name for row in report("agent", "--by", by)
                  if row.kind == "jit" and row.self > 60 and row.name != "Interpreter"}
        assert theirs and theirs <= {row.name for row in report(OUT, "--by", by)}
    assert SPIN.split("(")[0] in run(TOOL, "annotate", OUT, "Shapes.spin").stdout


@pytest.mark.parametrize("release, is_read", [('JAVA_VERSION="21.0.1"', True),
                                              ('JAVA_VERSION="1.8.0_472"', True),
                                              ('JAVA_VERSION="1.7.0_80"', False),
                                              ('JAVA_VERSION="99"', False),
                                              ('JVM_VARIANT="Openj9"', False)])
def test_a_jvm_that_cannot_be_read_gets_the_switches(release, is_read):
    Path("jdk/bin").mkdir(parents=True)
    Path("jdk/release").write_text(release + "\n")
    shutil.copy(need("env"), "jdk/bin/java")
    environment = record("perf", "--", "jdk/bin/java").stdout
    assert ("PreserveFramePointer" not in environment) == is_read
