"""JITSCOPE=unwind: exceptions and backtrace() pass through generated code."""

import platform
from collections import namedtuple
from pathlib import Path

import pytest
from harness import BUILD, DEPS, PROGRAMS, ROOT, missing, need, run
from library_builds import build_archive, sanitizer_flags

SOURCES = ROOT / "tests/programs/debuggers"
UNWIND = {"JITSCOPE": "unwind"}
Host = namedtuple("Host", "command env cpu tools")


def wide(*values):
    return [pytest.param(value, marks=pytest.mark.wide) for value in values]


def existing(*paths):
    return next((path for path in paths if path.exists()), None) or missing(paths[0])


def compile_thrower(compiler, folder):
    run(need(compiler), "-O1", "-I", ROOT / "include", "-c", SOURCES / "thrower.cc", cwd=folder)
    return folder / "thrower.o"


@pytest.fixture(scope="module")
def thrower_object(tmp_path_factory):
    return compile_thrower("g++", tmp_path_factory.mktemp("thrower"))


def build_for_aarch64(folder):
    tools = "aarch64-linux-gnu-"
    archive = build_archive(folder / "lib", tools + "gcc", "-O1")
    main = compile_thrower(tools + "g++", folder)
    run(tools + "g++", main, archive, "-pthread", "-o", folder / "thrower")
    command = [need("qemu-aarch64"), "-L", "/usr/aarch64-linux-gnu", folder / "thrower"]
    return Host(command, UNWIND, "aarch64", tools)


@pytest.fixture(
    scope="module",
    params=["libgcc", *wide("static", "static-libgcc", "shared", "new-libgcc", "llvm", "aarch64")],
)
def host(request, tmp_path_factory, thrower_object):
    folder = tmp_path_factory.mktemp(request.param)
    if request.param == "aarch64":
        return build_for_aarch64(folder)
    env, link = dict(UNWIND), [BUILD / "libjitscope.a"]
    if request.param == "static":
        link.append("-static")
    elif request.param == "static-libgcc":
        link += ["-static-libgcc", "-static-libstdc++"]
    elif request.param == "shared":
        link = [BUILD / "libjitscope.so", f"-Wl,-rpath,{BUILD}"]
    elif request.param == "new-libgcc":
        env["LD_PRELOAD"] = existing(DEPS / "libgcc/lib/libgcc_s.so.1")
    elif request.param == "llvm":
        found = sorted(Path("/usr/lib").glob("llvm-*/lib/libunwind.so.1"))
        link.append(found[0] if found else missing("LLVM's libunwind"))
    run("g++", thrower_object, *link, *sanitizer_flags(), "-pthread", "-o", folder / "thrower")
    return Host([folder / "thrower"], env, platform.machine(), "")


@pytest.mark.parametrize(
    "scene",
    ["orders 64", "orders 16384", "moves", "threads 20000", "two-scopes", "fork", "asks-too"],
)
def test_exceptions_pass_through(host, scene):
    assert run(*host.command, *scene.split(), env=host.env).stderr == ""


@pytest.mark.parametrize(
    "scene", ["own-table early 0", "own-table late 0", "own-table early 1024", "native"]
)
def test_the_variable_leaves_the_hosts_own_tables_working(host, scene):
    log = run(*host.command, *scene.split(), env=host.env).stderr
    # Only the 1024 other functions lose their frames, and only libgcc makes that necessary.
    loses_frames = scene.endswith("1024") and "llvm" not in str(host.command[0])
    assert log.count("\n") == log.count("unwind stands down") == loses_frames


def test_exceptions_need_the_output(host):
    done = run(*host.command, "moves", env={**host.env, "JITSCOPE": ""}, status=None)
    assert done.returncode != 0 and "terminate called" in done.stderr


@pytest.mark.wide
def test_a_module_from_llvm_catches_exceptions(host):
    triple = f"-mtriple={host.cpu}-linux-gnu"
    options = ("-relocation-model=pic", "-filetype=obj")
    run(need("llc-14"), triple, *options, SOURCES / "module.ll", "-o", "module.o")
    Path("flat.ld").write_text(
        "SECTIONS { .text : { *(.text) } .gcc_except_table : { *(.gcc_except_table) }"
        " .data : { *(.data*) } .eh_frame : { frames = .; *(.eh_frame) frames_end = .; } }"
        " __gxx_personality_v0 = 0;"
    )
    run(host.tools + "ld", "-T", "flat.ld", "module.o", "-o", "module")
    run(host.tools + "objcopy", "-O", "binary", "module", "module.bin")
    rows = [line.split() for line in run(host.tools + "nm", "-P", "module").stdout.splitlines()]
    symbols = {row[0]: [int(number, 16) for number in row[2:]] for row in rows}
    slot, frames, end = (
        symbols[name][0] for name in ("DW.ref.__gxx_personality_v0", "frames", "frames_end")
    )
    functions = symbols["catches"] + symbols["passes"]
    run(*host.command, "module", "module.bin", slot, frames, end - frames, *functions, env=host.env)


def test_backtrace_passes_through_in_a_plain_c_host():
    names = run(PROGRAMS / "debuggee", "backtrace", env=UNWIND).stdout.split()
    assert names[:5] == ["native", "jit_b", "jit_a", "native", "native"]
    assert "jit_a" not in run(PROGRAMS / "debuggee", "backtrace").stdout


@pytest.mark.parametrize("binary", [PROGRAMS / "debuggee", BUILD / "libjitscope.so"])
def test_no_unwinder_is_linked_in(binary):
    needed = run(need("readelf"), "-d", binary).stdout
    assert "libc.so" in needed
    assert "libgcc_s" not in needed or "san.so" in needed
