"""The examples work on AArch64, under qemu."""

from pathlib import Path

import pytest
from harness import ROOT, need, run
from test_minijit import check_language
from test_minijit_profilers import NESTED

pytestmark = pytest.mark.wide

# minijit flushes after each print. This then shows the stack: J for generated code, else C.
SHIM = """
#define _GNU_SOURCE
#include <dlfcn.h>
#include <execinfo.h>
#include <stdio.h>

int fflush(FILE *file)
{
    void *frames[32];
    Dl_info info;
    for (int i = 0, count = backtrace(frames, 32); i < count; i++)
        fputc(dladdr(frames[i], &info) ? 'C' : 'J', stderr);
    fputc('\\n', stderr);
    return 0;
}
"""


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    build = tmp_path_factory.mktemp("aarch64")
    run("cmake", "-S", ROOT, "-B", build, "-DCMAKE_SYSTEM_NAME=Linux",
        "-DCMAKE_SYSTEM_PROCESSOR=aarch64", f"-DCMAKE_C_COMPILER={need('aarch64-linux-gnu-gcc')}",
        "-DJITSCOPE_TOOL=OFF", "-DJITSCOPE_TESTS=OFF", "-DJITSCOPE_WERROR=ON",
        "-DCMAKE_BUILD_TYPE=Debug")
    run("cmake", "--build", build, "-j2", timeout=900)
    return build / "examples"


@pytest.fixture
def qemu():
    return [need("qemu-aarch64"), "-L", "/usr/aarch64-linux-gnu"]


def test_results(qemu, examples):
    check_language(*qemu, examples / "minijit")


def test_the_short_examples(qemu, examples):
    run(*qemu, examples / "hello")
    assert "heavy" in run(*qemu, examples / "sigprof").stdout
    assert "in checkout" in run(*qemu, examples / "crash", status=139).stderr


@pytest.mark.parametrize("tier, frames", [("baseline", 6), ("optimised", 5)])
def test_backtrace_passes_through_generated_code(qemu, examples, tier, frames):
    """The frames are two stubs, main, outer and inner, and step unless it is inlined."""
    Path("shim.c").write_text(SHIM)
    run("aarch64-linux-gnu-gcc", "-shared", "-fPIC", "shim.c", "-o", "shim.so")
    program = (NESTED % 1).replace("return x *", "print x *")
    done = run(*qemu, "-E", "LD_PRELOAD=./shim.so", examples / "minijit", "--tier", tier,
               "-e", program, env={"JITSCOPE": "unwind"})
    assert done.stderr.startswith("CC" + "J" * frames + "CCC")
