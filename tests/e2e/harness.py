"""What the end-to-end tests share: where things are, and how to run them."""

import base64
import json
import os
import re
import shutil
import subprocess
import zlib
from collections import namedtuple
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("BUILD_DIR", ROOT / "build")).resolve()
TOOL = BUILD / "jitscope"
MINIJIT = BUILD / "examples/minijit"
DEMO = ROOT / "examples/minijit/demo.mini"
PROGRAMS = BUILD / "tests/programs"
# Where scripts/setup puts conda-forge and npm packages, one folder each.
DEPS = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "jitscope"

Row = namedtuple("Row", "self total kind name")


def missing(what):
    """Skips the test for lack of something. In CI that is a failure."""
    if os.environ.get("CI"):
        pytest.fail(f"{what} is missing")
    pytest.skip(f"{what} is missing")


def need(program):
    """The full path of a program, given by name or by path."""
    return shutil.which(str(program)) or missing(program)


def run(*command, env=None, status=0, timeout=120, **options):
    """Runs a command with extra variables, and checks its exit status unless that is None."""
    options.setdefault("errors", "replace")
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    done = subprocess.run(
        [str(word) for word in command],
        env={**os.environ, **{name: str(value) for name, value in (env or {}).items()}},
        capture_output=True,
        timeout=timeout,
        check=False,
        **options,
    )
    if status is not None:
        assert done.returncode == status, f"{done.args}\n{done.stdout}\n{done.stderr}"
    return done


def report(recording, *options):
    """The rows of `jitscope report`, in its order."""
    lines = run(TOOL, "report", recording, "--format", "tsv", *options).stdout.split("\n")
    assert lines[0] == "self\ttotal\tkind\tname"
    cells = (line.split("\t") for line in lines[1:-1])
    return [Row(int(own), int(total), kind, name) for own, total, kind, name in cells]


def page_data(page):
    """The data that an exported HTML page holds, with that of each view under its name."""
    data = {}
    for name, kind, text in re.findall(r'id="data-(\w+)" type="application/(\w+)">(.*?)</', page):
        block = json.loads(text if kind == "json" else zlib.decompress(base64.b64decode(text)))
        data.update({name: block} if name in ("program", "all") else block)
    return data
