"""The short examples and the guide's program do what they say."""

import platform
import re
from pathlib import Path

import pytest
from harness import BUILD, ROOT, TOOL, report, run
from library_builds import sanitizer_flags

EXAMPLES = BUILD / "examples"


def test_hello_is_named_in_a_profile():
    run(TOOL, "record", "--", EXAMPLES / "hello")
    top = report("jitscope.out")[0]
    assert (top.kind, top.name) == ("jit", "count_down")


def test_the_sigprof_profiler_finds_the_heavy_function():
    lines = run(EXAMPLES / "sigprof").stdout.splitlines()
    shares = {name: int(share[:-1]) for share, name in map(str.split, lines)}
    assert shares["heavy"] > shares["light"] > 0
    assert sum(shares.values()) >= 99


def test_the_crash_handler_prints_jit_frames():
    assert run(EXAMPLES / "crash", status=139).stderr.splitlines() == [
        "crashed",
        "  in price at shop.toy:3 (inlined)",
        "  in total at shop.toy:12",
        "  in checkout at shop.toy:20",
    ]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the guide's machine code is x86-64")
def test_the_guide_compiles_and_runs():
    guide = (ROOT / "docs/guide.md").read_text().partition("\n## Recipes\n")[0]

    def blocks(language):
        return "".join(re.findall(rf"^```{language}\n(.*?)^```$", guide, re.M | re.S))

    Path("toy.c").write_text(blocks("c"))
    run("cc", "-Wall", "-Wextra", "-Werror", *sanitizer_flags(), f"-I{ROOT}/include", "toy.c",
        BUILD / "libjitscope.a", "-pthread", "-o", "toy")
    run("c++", "-std=c++20", "-Wall", "-Wpedantic", "-Werror", f"-I{ROOT}/include", "-fsyntax-only",
        "-x", "c++", "toy.c")
    done = run("./toy")
    assert (done.stdout, done.stderr) == (blocks("text"), "")

    run(TOOL, "record", "--", "./toy", env={"JITSCOPE_DETAIL": "ir"})
    names = {row.name.split()[0] for row in report("jitscope.out") if row.kind == "jit"}
    assert {"warm_up", "count_down"} <= names
    assert "v0 = sub v0, 1" in run(TOOL, "annotate", "count_down").stdout
    run(TOOL, "lint", "jitscope.out")
