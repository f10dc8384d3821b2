"""Taking the library in: from C++, with parts left out or hidden, and by the guide's recipes."""

import platform
import re
import shutil
from pathlib import Path

import pytest
from harness import BUILD, PROGRAMS, ROOT, TOOL, need, report, run
from library_builds import sanitizer_flags
from targets import STRICT, dist

SOURCES = ROOT / "tests/programs/embedding"
INCLUDE = f"-I{ROOT}/include"
PARTS = set(re.findall(r"#ifndef JITSCOPE_WITH_(\w+)", (ROOT / "lib/os/parts.h").read_text()))
NEEDS = {"FRAMES": {"NOTES"}, "GDB": {"FRAMES", "NOTES"}, "UNWIND": {"FRAMES", "NOTES"}}
CXX_OUTPUT = """\
wants 1
plain [] :0 in plain
none
added 0, spare 1
outer [Base] a.src:3 in outer
outer [Base] b.src:7 in inner
out [Base] b.src:7 in inner
outer [Base] b.src:7 in inner
1: name of 5, ou, op9 in
2: name of 3, op9 in
3: name of 255
4: name of 256
5: name of 999
source eval: 1 +
event 2 in outer: wrong
5 seconds, level 42
5 seconds, level 42
guest 1: main at a.src:5
after the thread has left: -2
outputs 0 0 0
0 bytes left
"""
x86_64 = pytest.mark.skipif(platform.machine() != "x86_64", reason="it is for x86-64")


def link(compiler, *arguments):
    run(need(compiler), *sanitizer_flags(), INCLUDE, *arguments, BUILD / "libjitscope.a",
        "-pthread", "-ldl", "-o", "host", timeout=600)
    return "./host"


def exported(library):
    return run(need("nm"), "-Dj", "--defined-only", library).stdout.split()


@x86_64
@pytest.mark.parametrize("compiler", [
    "g++ -std=c++17 -fno-exceptions -fno-rtti -fsanitize=undefined",
    pytest.param("clang++ -std=c++20 -O2", marks=pytest.mark.wide),
])
def test_the_cxx_header(compiler):
    done = run(link(*compiler.split(), *STRICT[1:], SOURCES / "cxx_host.cc"))
    assert (done.stdout, done.stderr) == (CXX_OUTPUT, "")
    assert Path("snapshot.map").read_text().endswith(" 8 plain\n")


def test_the_cxx_header_is_installed_and_compiles_away(prefix):
    sample = re.search(r"```cpp\n(.*?)```", (ROOT / "docs/library.md").read_text(), re.S)[1]
    Path("sample.cc").write_text(
        "#include <jitscope.hpp>\n"
        f"void f(void *code, size_t length, std::string name, std::string_view file) {{{sample}}}")
    run("g++", "-std=c++17", *STRICT[1:], "-DJITSCOPE_DISABLE", f"-I{prefix}/include", "sample.cc",
        SOURCES / "cxx_host.cc", "-o", "host", timeout=600)
    assert "added 0, spare 0\n" in run("./host").stdout


def parts_that_work(*flags):
    run("gcc", *STRICT, *flags, "-c", dist() / "jitscope.c", timeout=600)
    run("gcc", INCLUDE, SOURCES / "parts_host.c", "jitscope.o", "-pthread", "-ldl", "-o", "host")
    Path("out").mkdir()
    parts = set(run("./host", env={"JITSCOPE": "jitdump", "JITSCOPE_DIR": "out"}).stdout.split())
    dump = next(Path("out").glob("*/jit-*.dump"))
    assert "Baseline: f (a.src:3)" in run(TOOL, "list", dump).stdout
    return parts | ({"PATCHES"} if dump.read_bytes().count(b"the bytes of a patch") > 1 else set())


@x86_64
def test_the_minimal_library_is_small_and_names_code():
    assert parts_that_work("-O2", "-DJITSCOPE_MINIMAL") == {"CORE"}
    assert int(run("size", "jitscope.o").stdout.split()[6]) <= 60_000
    assert "__jit_debug" not in run("nm", "jitscope.o").stdout

    done = run("./host", env={"JITSCOPE": "gdb"})
    assert "gdb is off: this build of jitscope leaves it out" in done.stderr
    run("gcc", INCLUDE, ROOT / "examples/hello.c", "jitscope.o", "-pthread", "-ldl", "-o", "hello")
    run(TOOL, "record", "--", "./hello")
    assert report("jitscope.out")[0].name == "count_down"


@x86_64
@pytest.mark.wide
@pytest.mark.parametrize("half", [0, 1])
def test_each_part_has_its_switch(half):
    """Linux has no ETW. Two builds switch every other part both ways."""
    chosen = set(sorted(PARTS - {"ETW", *NEEDS, "NOTES"})[half::2])
    chosen.add(["NOTES", "UNWIND"][half])
    flags = [f"-DJITSCOPE_WITH_{part}=1" for part in chosen]
    expected = {"CORE"}.union(chosen, *(NEEDS.get(part, ()) for part in chosen))
    assert parts_that_work("-DJITSCOPE_MINIMAL", *flags) == expected


def test_the_switches_are_documented_and_checked():
    table = (ROOT / "docs/library.md").read_text().partition("| `PART` |")[2].partition("\n\n")[0]
    assert set(re.findall(r"`([A-Z]+)`", table)) == PARTS
    done = run("gcc", "-E", "-DJITSCOPE_WITH_FRAMES=0", ROOT / "lib/os/parts.h", status=1)
    assert "define JITSCOPE_WITH_UNWIND as 0 too" in done.stderr


def test_a_disabled_library_is_empty():
    run("gcc", *STRICT, "-DJITSCOPE_DISABLE", "-c", dist() / "jitscope.c")
    assert run(need("nm"), "jitscope.o").stdout == ""


@pytest.mark.wide
def test_a_cmake_project_can_shrink_and_hide_the_library():
    shutil.copy(SOURCES / "parts_host.c", ".")
    Path("CMakeLists.txt").write_text(f"""cmake_minimum_required(VERSION 3.16)
        project(engine C)
        set(CMAKE_C_VISIBILITY_PRESET hidden)
        set(JITSCOPE_MINIMAL ON)
        set(JITSCOPE_WITH_COUNTERS ON)
        add_subdirectory({ROOT} jitscope EXCLUDE_FROM_ALL)
        add_executable(host parts_host.c)
        target_link_libraries(host jitscope::jitscope -rdynamic)""")
    run("cmake", "-B", "out", "-DCMAKE_UNITY_BUILD=ON", "-DCMAKE_C_FLAGS=-D_GNU_SOURCE")  # faster
    run("cmake", "--build", "out", timeout=900)
    assert run("out/host").stdout.split() == ["CORE", "COUNTERS"]
    assert not [name for name in exported("out/host") if "jitscope" in name]


@pytest.fixture
def recipes(clean_environment):
    """The flags that build the guide's recipes into their host."""
    guide = (ROOT / "docs/guide.md").read_text().partition("\n## Recipes\n")[2]
    Path("recipes.inc").write_text("".join(re.findall(r"^```c\n(.*?)^```$", guide, re.M | re.S)))
    return ["-I.", "-Wall", "-Wextra", "-Werror", SOURCES / "recipes_host.c"]


@x86_64
def test_stacks_get_through_each_recipe(recipes):
    run("c++", "-std=c++20", "-Wpedantic", "-Werror", INCLUDE, "-include", "jitscope.h",
        "-fsyntax-only", "-x", "c++", "recipes.inc")
    host = link("cc", *recipes, "-lgcc_s")

    def stacks(recipe, outputs):
        return run(host, recipe, env={"JITSCOPE": outputs, "JITSCOPE_DETAIL": "src"}).stdout

    assert stacks("gate", "") == "body:0 cut\n"
    assert stacks("gate", "unwind") == "body:0 whole\n"
    assert stacks("buffer", "unwind") == "first:10 whole\nsecond:11 whole\n"
    assert stacks("guest", "") == "script:7\n" * 2
    assert stacks("own", "") == stacks("own", "unwind") == "own:0 whole\n"
    run(TOOL, "record", "--", host, "buffer")
    rows = run(TOOL, "events", "--format", "tsv").stdout.splitlines()[1:]
    assert [row.split("\t")[2:] for row in rows] == [["second", "module.src:11", "not an integer"]]
    assert stacks("own", "gbd").startswith("engine: JITSCOPE: there is no output 'gbd'")


@x86_64
def test_two_libraries_keep_their_own_copies(recipes):
    run("cc", "-fPIC", "-fvisibility=hidden", "-shared", f"-I{dist()}", *recipes,
        dist() / "jitscope.c", "-o", "a.so", timeout=600)
    run("cc", "-fPIC", "-shared", *sanitizer_flags(), INCLUDE, *recipes, BUILD / "libjitscope.a",
        "-Wl,--exclude-libs,libjitscope.a", "-o", "b.so")
    assert {name for name in exported("a.so") if "__jit_debug_" not in name} == {"plugin_run"}
    assert set(exported("b.so")) == {"plugin_run", "main"}

    env = {"JITSCOPE": "jitdump,unwind", "JITSCOPE_DIR": "."}
    done = run(PROGRAMS / "plugin_loader", "gate", "./a.so", "./b.so", env=env)
    assert done.stdout == "body:0 whole\n" * 2
    dumps = [run(TOOL, "list", dump).stdout for dump in Path().glob("*/jit-*.dump")]
    assert len(dumps) == 2 and all("body" in text for text in dumps)
