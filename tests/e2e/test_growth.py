"""The library's work and memory grow in step with awkward input. Nothing here is timed."""

import re
from pathlib import Path

import pytest
from harness import PROGRAMS, ROOT, need, run
from library_builds import sanitizer_flags

HOST = PROGRAMS / "growth_host"
PATTERNS = re.findall(r"PATTERN\((\w+)\),", (ROOT / "tests/programs/growth_host.c").read_text())
OUTPUTS = {"JITSCOPE": "jitdump,perfmap:buffer=64k,gdb,unwind"}
# Ten times the input. Sorting and doubling tables take more than 10; quadratic work takes 100.
MOST_GROWTH = 16


@pytest.mark.parametrize("pattern", PATTERNS)
def test_memory(pattern):
    small, large = map(int, run(HOST, pattern, 3000, 30000, env=OUTPUTS).stdout.split())
    assert large < MOST_GROWTH * small and large < 2000 * 30000


@pytest.mark.wide
@pytest.mark.parametrize("pattern", PATTERNS)
def test_instructions(pattern):
    if sanitizer_flags():
        pytest.skip("valgrind cannot run a program that was built with sanitizers")
    run(need("valgrind"), "--tool=callgrind", "--callgrind-out-file=calls", "--dump-after=measure",
        "--zero-before=measure", HOST, pattern, 500, 5000, env=OUTPUTS, timeout=600)
    small, large = (int(re.search(r"^totals: (\d+)", Path(name).read_text(), re.M)[1])
                    for name in ("calls.1", "calls.2"))
    assert 3 * small < large < MOST_GROWTH * small
