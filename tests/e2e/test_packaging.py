"""Each way of getting jitscope runs the main job from outside the checkout."""

import os
import re
import shutil
from pathlib import Path

import pytest
from harness import BUILD, ROOT, need, run

HEADER = ROOT / "include/jitscope.h"
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Werror"]
CONSUMER = """cmake_minimum_required(VERSION 3.16)
project(consumer C)
{find}
add_executable(hello hello.c)
target_link_libraries(hello jitscope::jitscope)
"""
FETCH = """include(FetchContent)
FetchContent_Declare(jitscope GIT_REPOSITORY {url} GIT_TAG main)
FetchContent_MakeAvailable(jitscope)"""


@pytest.fixture(autouse=True)
def hello(clean_environment):
    shutil.copy(ROOT / "examples/hello.c", ".")


def assert_main_job(program, tool=BUILD / "jitscope", env=None):
    run(tool, "record", "--", program, env=env)
    assert run(tool, "report", "--format", "tsv").stdout.split("\n")[1].split("\t")[2] == "jit"


def build_consumer(find, *flags):
    Path("CMakeLists.txt").write_text(CONSUMER.format(find=find))
    run("cmake", "-B", "out", *flags)
    run("cmake", "--build", "out", "-j", os.cpu_count(), timeout=900)
    return "out/hello"


def public_functions():
    return set(re.findall(r"^JITSCOPE_API [^(]*?(\w+)\(", HEADER.read_text(), re.M))


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    need("dpkg-deb")
    folder = tmp_path_factory.mktemp("dist")
    run(ROOT / "scripts/dist", folder, timeout=600)
    return folder


def test_the_static_library_links_as_the_readme_says():
    run("cc", "-I", HEADER.parent, "hello.c", BUILD / "libjitscope.a", "-pthread", "-o", "hello")
    assert_main_job("./hello")


def test_the_shared_library_exports_only_the_header():
    library = BUILD / "libjitscope.so"
    lines = run(need("nm"), "-D", "--defined-only", library).stdout.splitlines()
    symbols = {line.split()[-1] for line in lines if " A " not in line}
    debugger = {symbol for symbol in symbols if symbol.startswith("__jit_debug_")}
    added = re.findall(r"(jitscope_\w+);", (ROOT / "lib/exports.map").read_text())
    assert symbols - debugger == {
        f"{name}@@JITSCOPE_1.{int(name in added)}" for name in public_functions()
    }
    dynamic = run("readelf", "-d", library).stdout
    assert "[libjitscope.so.1]" in dynamic
    for needed in re.findall(r"NEEDED.*\[(.*)\]", dynamic):
        assert re.match(r"(libc|libpthread|libdl|ld-linux)\b", needed)


@pytest.mark.wide
def test_the_abi_keeps_its_baseline():
    compare = [need("abidiff"), "--no-added-syms", ROOT / "packaging/libjitscope.abi", "now.abi"]
    now = run(ROOT / "scripts/abi", BUILD / "libjitscope.so").stdout
    Path("now.abi").write_text(now)
    run(*compare)

    # The check must be able to fail.
    Path("now.abi").write_text(now.replace("offset-in-bits='64'", "offset-in-bits='96'"))
    assert "offset changed" in run(*compare, status=None).stdout


def test_the_header_compiles_as_cxx_and_its_structs_have_no_padding():
    for compiler, standard in ("cc", "c99"), ("c++", "c++11"), ("c++", "c++20"):
        language = standard.rstrip("0123456789")
        source = f'#include "{HEADER}"\nint main(void) {{ return (int)jitscope_wants(NULL); }}\n'
        for extra in [], ["-DJITSCOPE_DISABLE"]:
            flags = [f"-std={standard}", *STRICT, "-Wpadded", "-fsyntax-only", *extra]
            assert run(compiler, *flags, "-x", language, "-", input=source).stderr == ""


def test_one_macro_compiles_every_call_away():
    disabled = run("cc", "-E", "-dM", "-DJITSCOPE_DISABLE", HEADER).stdout
    assert public_functions() <= set(re.findall(r"#define (\w+)\(", disabled))
    sources = [path for path in ROOT.glob("examples/minijit/*.c") if path.stem != "cpu_aarch64"]
    flags = ["-DJITSCOPE_DISABLE", "-D_GNU_SOURCE", "-Wall", "-Wextra", "-Werror"]
    run("cc", *flags, "-I", HEADER.parent, *sources, "-o", "minijit")
    demo = ROOT / "examples/minijit/demo.mini"
    assert run("./minijit", demo).stdout == run(BUILD / "examples/minijit", demo).stdout


def test_pkg_config_and_the_installed_tool(prefix):
    folder = next(prefix.glob("**/jitscope.pc")).parent
    flags = run("pkg-config", "--cflags", "--libs", "jitscope", env={"PKG_CONFIG_PATH": folder})
    run("cc", "hello.c", *flags.stdout.split(), "-o", "hello")
    assert_main_job("./hello", prefix / "bin/jitscope", {"LD_LIBRARY_PATH": folder.parent})


def test_the_cmake_package(prefix):
    program = build_consumer("find_package(jitscope 1 REQUIRED)", f"-DCMAKE_PREFIX_PATH={prefix}")
    assert_main_job(program, prefix / "bin/jitscope")


def test_the_installed_tool_finds_its_adapters(prefix):
    Path("hot.lua").write_text("local n = 0\nfor i = 1, 2e8 do n = n + i end\n")
    tool = prefix / "bin/jitscope"
    done = run(tool, "record", "-v", "--", need("luajit"), "hot.lua")
    assert f"{prefix}/lib/jitscope/" in done.stderr
    assert "hot.lua" in run(tool, "report", "--format", "tsv").stdout.split("\n")[1]


def test_every_commands_help_has_an_example():
    commands = re.findall(r"^  (\w+)  ", run(BUILD / "jitscope", "--help").stdout, re.M)
    assert len(commands) == 10
    for command in commands:
        text = run(BUILD / "jitscope", command, "--help").stdout
        assert f"jitscope {command}" in text.partition("\nExample")[2]


@pytest.mark.wide
def test_every_man_page_renders(prefix):
    pages = sorted(prefix.glob("share/man/man?/*"))
    pages = [page for page in pages if "_" not in page.name]
    assert len(pages) == 12
    for page in pages:
        done = run(need("man"), "--warnings", "-l", page, env={"MANWIDTH": 110})
        assert done.stderr == "" and "SYNOPSIS" in done.stdout
        assert page.suffix == ".3" or "EXAMPLE" in done.stdout


@pytest.mark.wide
def test_man_finds_the_librarys_page_by_any_call(prefix):
    assert {page.stem for page in prefix.glob("share/man/man3/*_*")} == public_functions()
    assert "jitscope_move(" in run(need("man"), "-M", prefix / "share/man", "jitscope_move").stdout


@pytest.mark.wide
def test_the_two_file_library(dist):
    run("cc", "-I", dist, "hello.c", dist / "jitscope.c", "-o", "hello", timeout=600)
    assert_main_job("./hello")


@pytest.mark.wide
def test_the_deb(dist):
    package = next(dist.glob("*.deb"))
    assert "libdw1" in run("dpkg-deb", "-f", package, "Depends").stdout
    run("dpkg-deb", "-x", package, "root")
    usr = Path("root/usr").resolve()
    program = build_consumer("find_package(jitscope REQUIRED)", f"-DCMAKE_PREFIX_PATH={usr}")
    assert_main_job(program, usr / "bin/jitscope")


@pytest.mark.wide
def test_fetch_content_builds_the_source_archives_library_alone(dist):
    run("tar", "-xf", next(dist.glob("*.tar.gz")))
    source = next(Path().glob("jitscope-*")).resolve()
    git = [need("git"), "-C", source, "-c", "user.name=test", "-c", "user.email=test@localhost"]
    for command in ["init", "-b", "main"], ["add", "."], ["commit", "-m", "Import"]:
        run(*git, *command)
    # With no pkg-config, none of the tool's dependencies can be found.
    flags = ["-DCMAKE_DISABLE_FIND_PACKAGE_PkgConfig=ON"]
    assert_main_job(build_consumer(FETCH.format(url=source.as_uri()), *flags))
    assert not list(Path("out").glob("**/libjitscope_tool.a"))
