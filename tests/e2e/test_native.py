"""Names and lines of native code, from programs that are built, stripped and replaced here."""

import os
import re
import shutil
from pathlib import Path

import pytest

from harness import TOOL, need, report, run
from perfdata import PerfData
from sampled import by_perf, instructions

SOURCE = """\
#include <unistd.h>
volatile unsigned counter;
namespace vm {
static inline __attribute__((always_inline)) void step(unsigned i) {
    counter += i * i;
}
template <class T> __attribute__((noinline)) void spin(T n) {
    for (T i = 0; i < n; i++)
        step(i);
    counter += getpid();
}
}
int main() { for (int i = 0; i < 2000; i++) vm::spin<long>(50000 + counter % 2); }
"""
SPIN = "void vm::spin<long>(long)"


def build(*flags, compiler="g++"):
    Path("app.cc").write_text(SOURCE)
    run(need(compiler), "-O1", "-g", "-Wl,--build-id", *flags, "app.cc", "-o", "app")
    return Path("app").resolve()


def hottest(recording, *options):
    return report(recording, *options)[0].name


def assert_unnamed(recording, reason):
    assert hottest(recording) == "[app]"
    assert reason in run(TOOL, "report", recording).stderr


@pytest.mark.parametrize(
    "compiler, flags",
    [
        ("g++", []),
        ("g++", ["-no-pie", "-gdwarf-4", "-gz"]),
        pytest.param("g++", ["-gsplit-dwarf"], marks=pytest.mark.wide),
        pytest.param("clang++", [], marks=pytest.mark.wide),
    ],
)
def test_names_lines_and_inlined_calls(compiler, flags):
    recording = by_perf(build(*flags, compiler=compiler), stacks=None)
    first = report(recording)[0]
    assert (first.name, first.kind) == (SPIN, "native")
    assert re.search(r"app\.cc:[58]$", hottest(recording, "--by", "line"))

    rows = instructions(recording, "spin")
    assert sum(row["self"] for row in rows) == first.self
    assert {row["line"] for row in rows if "step" in (row["inlined"] or "")} - {None} == {5}
    assert "getpid@plt" in [row["target"] for row in rows]
    listing = run(TOOL, "annotate", recording, "vm::spin").stdout
    assert re.search(r"app\.cc:9  step\(i\);\n +inlined .*step", listing)
    assert re.search(r"inlined .*step.*, app\.cc:5  counter \+= i", listing)


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_a_separate_debug_file(build_id):
    program = build(f"-Wl,--build-id={build_id}")
    run(need("objcopy"), "--only-keep-debug", program, "app.debug")
    run("objcopy", "--strip-all", "--add-gnu-debuglink=app.debug", program)
    recording = by_perf(program, stacks=None)
    assert hottest(recording) == SPIN
    assert "app.cc:" in hottest(recording, "--by", "line")

    run("g++", "-O0", "-g", f"-Wl,--build-id={build_id}", "app.cc", "-o", "app.debug")
    assert_unnamed(recording, "stripped")


def test_a_rebuilt_or_missing_binary_gives_no_names():
    program = build()
    recording = by_perf(program, stacks=None)
    Path("moved").mkdir()
    shutil.copy(recording / "perf.data", "moved")
    shutil.copy(program, "original")

    build("-O0")
    assert_unnamed("moved", "build id")
    program.unlink()
    assert_unnamed("moved", "missing")
    shutil.copy("original", "moved/app")
    assert hottest("moved") == SPIN


def test_a_replaced_binary_is_noticed_without_build_ids():
    program = build()
    recording = by_perf(program, stacks=None, options=["--no-buildid"])
    assert hottest(recording) == SPIN
    shutil.copy(program, "copy")
    os.replace("copy", program)
    assert_unnamed(recording, "replaced")


def assert_same_as_objdump(program, objdump):
    """Puts one sample on each instruction of the PLT and the code, and compares the names."""
    headers = run(need("readelf"), "-lW", program).stdout
    load = re.search(r"LOAD +(\w+) (\w+) \w+ (\w+) \w+ R E", headers)
    offset, start, size = (int(word, 16) for word in load.groups())
    data, expected, name = PerfData(), {}, None
    data.mmap(1, 1, 0x10000000 + start, size, program, offset)
    for line in run(need(objdump), "-dC", program).stdout.splitlines():
        if label := re.fullmatch(r"\w+ <(.*)>:", line):
            name = label[1]
        elif (code := re.match(r" +(\w+):\t.*\t", line)) and (
            "@plt" in name or not re.search(r"nop|xchg", line)  # padding is in no function
        ):
            if re.fullmatch(r"\w+@plt|main|.*spin.*", name):
                expected[name] = expected.get(name, 0) + 1
                data.sample(1, 2, 0x10000000 + int(code[1], 16))
    assert "getpid@plt" in expected
    assert {row.name: row.self for row in report(data.write(Path("perf.data")))} == expected


@pytest.mark.parametrize("flags", [[], ["-Wl,-z,now,-z,ibtplt"]], ids=["lazy", "ibt"])
def test_plt_entries(flags):
    assert_same_as_objdump(build("-Os", *flags), "objdump")


@pytest.mark.wide
def test_an_aarch64_binary():
    Path("app.c").write_text("#include <unistd.h>\nint main(void) { return getpid() < 0; }\n")
    run(need("aarch64-linux-gnu-gcc"), "-O1", "app.c", "-o", "app")
    assert_same_as_objdump(Path("app").resolve(), "aarch64-linux-gnu-objdump")
    calls = [row for row in instructions("perf.data", "main") if row["target"]]
    assert [(row["instruction"][:2], row["target"]) for row in calls] == [("bl", "getpid@plt")]
