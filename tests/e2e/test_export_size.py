"""Outputs grow with what they say, and not with the length of the recording."""

import json
import random
from collections import Counter

from export_recording import CODE, MS, START, begin, finish
from harness import TOOL, run


def long_recording(folder, leaves):
    """Each sample has 500 frames."""
    data, dump = begin(folder)
    dump.load(0x10000, CODE, "outer")
    for leaf in set(leaves):
        dump.load(0x11000 + 16 * leaf, CODE, f"leaf{leaf}")
    for i, leaf in enumerate(leaves):
        data.sample(pid=7, time=START + i * MS, stack=[0x11004 + 16 * leaf] + [0x10007] * 499)
    return finish(folder, data, dump)


def speedscope_leaves(recording):
    done = run(TOOL, "export", recording, "--format", "speedscope", "-o", "-")
    data = json.loads(done.stdout)
    [profile] = data["profiles"]
    assert all(len(stack) == 500 for stack in profile["samples"])
    names = [data["shared"]["frames"][stack[-1]]["name"] for stack in profile["samples"]]
    return [(int(name[4:]), weight // MS) for name, weight in zip(names, profile["weights"])], done


def test_speedscope_merges_runs_of_one_stack(tmp_path):
    leaves = [0] * 3000 + [1, 0] * 2 + [1] * 2000
    entries, done = speedscope_leaves(long_recording(tmp_path / "run", leaves))
    assert entries == [(0, 3000), (1, 1), (0, 1), (1, 1), (0, 1), (1, 2000)]
    assert "merged" not in done.stderr


def test_speedscope_keeps_weights_and_rough_order(tmp_path):
    choose = random.Random(1).randrange
    leaves = [choose(10) + 10 * (i >= 6000) for i in range(12000)]
    entries, done = speedscope_leaves(long_recording(tmp_path / "run", leaves))
    assert len(entries) <= 4000 and "merged" in done.stderr
    weights = Counter()
    for leaf, weight in entries:
        weights[leaf] += weight
    assert weights == Counter(leaves)
    halves = [leaf // 10 for leaf, _ in entries]
    assert halves == sorted(halves)
