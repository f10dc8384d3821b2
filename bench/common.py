"""What the benchmark scripts share. Each prints rows that run.py lays out and judges."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BUILD = Path(os.environ.get("BUILD_DIR", ROOT / "build")).resolve()
TOOL = BUILD / "jitscope"
DEPS = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "jitscope"


def row(name: str, ours: float, baseline: float, unit: str, relation: str, target: float) -> None:
    """With ">=" the target is for baseline / ours; with "<=" it is for ours / baseline."""
    print(name, ours, baseline, unit, relation, target, sep="\t", flush=True)
