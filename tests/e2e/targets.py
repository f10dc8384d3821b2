"""Builds the two-file library for other platforms, once each, and runs programs on them."""

import atexit
import functools
import os
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from harness import DEPS, ROOT, need, run

STRICT = ["-std=c11", "-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Wshadow", "-Werror"]
TEST_FLAGS = ["-D_GNU_SOURCE", "-DTESTS_WITHOUT_CMOCKA", f"-I{ROOT}/tests", f"-I{ROOT}/lib"]
WINE = {
    "WINEPREFIX": DEPS / "wine",  # making one takes long, so it is kept
    "WINEDEBUG": "-all",
    "WINEDLLOVERRIDES": "mscoree,mshtml=",
    "LC_ALL": "C.UTF-8",
}


@dataclass(frozen=True)
class Target:
    compiler: str
    link: tuple = ()
    runner: tuple = ()
    lacks: tuple = ()  # the words, in a suite's name, for what it does not have


TARGETS = {
    "gcc": Target("gcc"),
    "clang": Target("clang"),
    "musl": Target("musl-gcc", lacks=("glibc",)),
    "i686": Target(
        "i686-linux-gnu-gcc",
        link=(
            "-Wl,--dynamic-linker=/usr/i686-linux-gnu/lib/ld-linux.so.2",
            "-Wl,--disable-new-dtags,-rpath=/usr/i686-linux-gnu/lib",
        ),
    ),
    "aarch64": Target(
        "aarch64-linux-gnu-gcc", runner=("qemu-aarch64", "-L", "/usr/aarch64-linux-gnu")
    ),
    "windows": Target(
        "x86_64-w64-mingw32-gcc", link=("-static",), runner=("wine",), lacks=("posix", "glibc")
    ),
}


class Platform:
    """One target's build of the library and of the tests' support files."""

    def __init__(self, name):
        self.name, self.target, self.folder = name, TARGETS[name], scratch() / name
        self.folder.mkdir(exist_ok=True)
        self.compiler = need(self.target.compiler)
        self.flags = [*TEST_FLAGS, f"-I{dist()}", "-pthread"]
        self.compile("-O1", *STRICT, "-DJSCOPE_INTERNAL=", "-c", dist() / "jitscope.c")
        self.compile(*self.flags, "-c", *ROOT.glob("tests/support/*.c"))
        run(self.compile("-print-prog-name=ar").stdout.strip(), "rcs", "all.a",
            *self.folder.glob("*.o"), cwd=self.folder)

    def compile(self, *arguments):
        return run(self.compiler, *arguments, cwd=self.folder, timeout=900)

    def program(self, source, *flags):
        path = self.folder / (Path(source).stem + (".exe" if self.name == "windows" else ""))
        self.compile(*self.flags, ROOT / source, "all.a", *self.target.link, *flags, "-o", path)
        return path

    def run(self, *command, env=None):
        if self.target.runner:
            need(self.target.runner[0])
        if self.name == "windows":
            os.makedirs(DEPS, exist_ok=True)
        return run(*self.target.runner, *command, env={**WINE, **(env or {})}, timeout=900)


@functools.cache
def scratch():
    folder = tempfile.mkdtemp(prefix="jitscope-targets-")
    atexit.register(shutil.rmtree, folder)
    return Path(folder)


@functools.cache
def dist():
    """The folder with jitscope.c and jitscope.h."""
    run(ROOT / "scripts/amalgamate", scratch() / "dist")
    return scratch() / "dist"


@functools.cache
def platform(name):
    return Platform(name)
