"""Replays each fuzzer's starting inputs under the sanitizers."""

import pytest
from harness import BUILD, ROOT, need, run

NAMES = sorted(path.stem.removesuffix("_fuzz") for path in ROOT.glob("fuzz/*_fuzz.c"))


@pytest.mark.wide
@pytest.mark.parametrize("name", NAMES)
def test_seeds_replay_cleanly(name):
    need("clang")
    seeds = list((ROOT / "fuzz/seeds" / name).iterdir())
    log = run(ROOT / "fuzz/run", name, 0, env={"BUILD_DIR": BUILD}, timeout=1200).stderr
    assert log.count("Executed ") == len(seeds) > 0
