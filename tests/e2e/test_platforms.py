"""The two-file library builds for every platform, and passes its suites where they can run."""

import errno
import re
import shutil
from pathlib import Path

import pytest
from harness import DEPS, PROGRAMS, ROOT, need, run
from targets import STRICT, TARGETS, WINE, dist, platform

HOST = """
#include "jitscope.h"

int main(void)
{
    struct jitscope *scope;
    struct jitscope_hit hit = {.size = sizeof hit};
    static char code[16];
    return jitscope_open(NULL, &scope) || jitscope_add(scope, code, sizeof code, "f") ||
           jitscope_lookup(scope, code + 1, &hit) || hit.name[0] != 'f' || jitscope_close(scope);
}
"""
MINGW = TARGETS["windows"].compiler
WRAPPED = re.search(r"\(call ([^)]*)", (ROOT / "tests/CMakeLists.txt").read_text())[1].split()
SUITES = [
    (target, path.stem)
    for target in TARGETS
    for path in sorted(ROOT.glob("tests/lib/*_test.c"))
    if not set(TARGETS[target].lacks) & set(path.stem.split("_"))
]


def build_host(*compiler, **options):
    Path("host.c").write_text(HOST)
    done = run(*compiler, f"-I{dist()}", "host.c", dist() / "jitscope.c", "-o", "host",
               timeout=900, **options)
    assert "warning" not in done.stderr


def test_two_files_need_no_flags_and_export_only_public_names():
    assert sorted(path.name for path in dist().iterdir()) == ["jitscope.c", "jitscope.h"]
    build_host("gcc")
    run("./host")
    exported = run("nm", "--extern-only", "--defined-only", "host").stdout.split()
    assert "jitscope_add" in exported
    assert {name for name in exported if name.startswith("jscope_")} <= {"jscope_anchor"}


@pytest.mark.wide
@pytest.mark.parametrize("target", TARGETS)
def test_two_files_draw_no_warning(target):
    compiler = need(TARGETS[target].compiler)
    build_host(compiler)
    run(compiler, *STRICT, "-fsyntax-only", dist() / "jitscope.c")


@pytest.mark.wide
@pytest.mark.parametrize("compiler", ["gcc", "musl-gcc"])
def test_a_static_program_links_quietly_and_says_why_it_has_no_collector(compiler):
    build_host(need(compiler), "-static")
    run("./host")
    done = run("./host", env={"JITSCOPE": "vtune", "INTEL_JIT_PROFILER64": "/none.so"}, status=1)
    assert "vtune is off" in done.stderr and "linked statically" in done.stderr


@pytest.mark.wide
@pytest.mark.parametrize("target, suite", SUITES)
def test_suite(target, suite):
    flags = [f"-Wl,--wrap={call}" for call in WRAPPED] if suite == "faults_glibc_test" else []
    built = platform(target)
    assert "PASSED" in built.run(built.program(f"tests/lib/{suite}.c", *flags)).stderr


@pytest.mark.wide
@pytest.mark.parametrize("suite", ["etw", "stacks", "files"])
def test_windows(suite):
    Path("target").write_text("kept")
    Path("link").hardlink_to("target")
    windows = platform("windows")
    assert "PASSED" in windows.run(windows.program(f"tests/platforms/windows_{suite}.c")).stderr
    assert Path("target").read_text() == "kept"
    if suite == "files":
        assert Path("caf\u00e9-\U0001f600.map").read_text() == "1000 10 name\n"
        assert Path("na\u00efve.map").exists()


@pytest.mark.wide
def test_clang_cl_builds_what_msvc_would_see():
    """With mingw-w64's headers and C library, since Microsoft's are not packaged."""
    headers = ["windows", "evntprov", "errno", "inttypes", "stdio", "stdlib"]
    Path("first.h").write_text("".join(f"#include <{name}.h>\n" for name in headers)
                               + "#undef __GNUC__\n")
    run(need("clang"), "--driver-mode=cl", "--target=x86_64-pc-windows-msvc", "/std:c11", "/W4",
        "/WX", "/GS-", "/Zl", "/clang:-fgnuc-version=4.2.1", "/FIfirst.h", "/imsvc",
        "/usr/x86_64-w64-mingw32/include", "/c", "--", dist() / "jitscope.c", timeout=900)
    Path("host.c").write_text(HOST)
    run(need(MINGW), f"-I{dist()}", "host.c", "jitscope.obj", "-Wl,--defsym,__chkstk=___chkstk_ms",
        "-Wl,-u,___chkstk_ms", "-o", "host.exe")
    run(need("wine"), "host.exe", env={**WINE, "JITSCOPE": "etw,unwind"}, timeout=900)


@pytest.mark.wide
def test_the_dll_exports_the_headers_calls_and_no_others():
    run("cmake", "-S", ROOT, "-B", "out", "-DCMAKE_SYSTEM_NAME=Windows",
        f"-DCMAKE_C_COMPILER={need(MINGW)}", "-DCMAKE_BUILD_TYPE=None", "-DCMAKE_UNITY_BUILD=ON")
    run("cmake", "--build", "out", "--target", "jitscope_shared", timeout=900)
    dll = shutil.copy(next(Path("out").glob("**/*jitscope.dll")), ".")
    table = run("objdump", "-p", dll).stdout.partition("[Ordinal/Name Pointer] Table")[2]
    calls = re.findall(r"^JITSCOPE_API [^(]*?(\w+)\(", (dist() / "jitscope.h").read_text(), re.M)
    assert re.findall(r"(\w+)$", table.partition("\n\n")[0], re.M) == sorted(calls)
    Path("host.c").write_text(HOST)
    run(MINGW, f"-I{dist()}", "host.c", "out/libjitscope_import.dll.a", "-o", "host.exe")
    run(need("wine"), "host.exe", env=WINE, timeout=900)


def test_etw_is_refused_outside_windows():
    done = run(PROGRAMS / "vtune_host", "etw")
    assert done.stdout.startswith(f"error={-errno.ENOTSUP} ")
    assert "etw is off: only Windows has it" in done.stderr


@pytest.mark.wide
@pytest.mark.parametrize("cpu", ["aarch64", "x86_64"])
def test_macos_compiles_and_links_with_its_own_clock_and_thread_ids(cpu):
    cache = {name: DEPS / "zig-cache" for name in ("ZIG_GLOBAL_CACHE_DIR", "ZIG_LOCAL_CACHE_DIR")}
    build_host(need(DEPS / "zig/bin/zig"), "cc", "-target", f"{cpu}-macos", "-O0",
               "-fno-sanitize=undefined", *STRICT, env=cache)
    program = Path("host").read_bytes()
    assert b"_mach_absolute_time\0" in program and b"_pthread_threadid_np\0" in program


@pytest.mark.wide
def test_on_android_the_perf_map_is_in_the_scopes_folder():
    """With glibc, since Android's C library is not packaged."""
    build_host("gcc", *STRICT, "-D__ANDROID__")
    assert b"/data/local/tmp\0" in Path("host").read_bytes()
    Path("app").mkdir()
    run("./host", env={"JITSCOPE": "perfmap", "JITSCOPE_DIR": "app"})
    assert [path.read_text().split()[2] for path in Path("app").glob("perf-*.map")] == ["f"]


@pytest.mark.wide
def test_the_tool_compiles_for_aarch64():
    """The files that depend on the CPU, with this machine's headers of the tool's libraries."""
    marks = re.compile(r"__aarch64__|__x86_64__|<sys/(user|ptrace|syscall)\.h>|<asm/")
    sources = [path for path in ROOT.glob("tool/**/*.c") if marks.search(path.read_text())]
    assert ROOT / "tool/linux/cpu.c" in sources
    includes = [f"-I{ROOT / folder}" for folder in ("tool", "lib", "include")]
    flags = [flag for flag in STRICT if flag != "-Wpedantic"]
    run(need("aarch64-linux-gnu-gcc"), *flags, "-D_GNU_SOURCE", *includes, "-c", *sources,
        timeout=600)
