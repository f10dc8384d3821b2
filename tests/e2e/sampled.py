"""Recordings of real programs, by stock perf or by the tool, and their stacks."""

import json
import platform
from collections import Counter
from pathlib import Path

import pytest

from harness import TOOL, need, run

only_x86_64 = pytest.mark.skipif(platform.machine() != "x86_64", reason="the code is for x86-64")


def by_perf(*command, stacks="dwarf", options=(), env=None):
    """Gives the recording, which is the current folder."""
    call_graph = ["--call-graph", stacks] if stacks else []
    done = run(
        need("perf"), "record", "-q", "--no-buildid-cache", "-e", "cpu-clock:u", "-F", "499",
        "-k", "mono", *call_graph, *options, "-o", "perf.data", "--", *command,
        env=env, status=None,
    )
    if done.returncode != 0 and "perf_event_paranoid" in done.stderr:
        pytest.skip("perf may not sample here")
    assert done.returncode == 0, done.stderr
    return Path.cwd()


def by_tool(*command, options=()):
    run(TOOL, "record", "-o", "recording", *options, "--", *command)
    return Path.cwd() / "recording"


def stacks(recording, *options):
    """The number of samples of each stack, as a tuple of names from the outermost."""
    run(TOOL, "export", recording, "--format", "folded", "-o", "stacks.folded", *options)
    counts = Counter()
    for line in Path("stacks.folded").read_text().splitlines():
        names, count = line.rsplit(" ", 1)
        counts[tuple(names.split(";"))] += int(count)
    return counts


def instructions(*words):
    """The rows of `jitscope annotate`, each a dictionary."""
    return json.loads(run(TOOL, "annotate", *words, "--format", "json").stdout)
