"""Runs the benchmarks named on the command line, or all, and prints a Markdown table."""

import subprocess
import sys
import tempfile
from pathlib import Path

from common import BUILD, ROOT


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def show(line: str) -> bool:
    """Prints one row, and says whether it met its target."""
    name, ours_text, baseline_text, unit, relation, target = line.rstrip("\n").split("\t")
    ours, baseline = float(ours_text), float(baseline_text)
    if target == "None":
        met, result, goal = True, f"{ours / baseline:.3f} of it", ""
    elif relation == ">=":
        ratio = baseline / ours
        met = ratio >= float(target)
        result, goal = f"{figure(ratio)}x as good", f"at least {target}"
    else:
        ratio = ours / baseline
        met = ratio <= float(target)
        result, goal = f"{ratio:.3f} of it", f"at most {target}"
    cells = [name, f"{figure(ours)} {unit}", f"{figure(baseline)} {unit}", result, goal]
    verdict = "" if not goal else "met" if met else "MISSED"
    print("|", " | ".join(cells), "|", verdict, "|", flush=True)
    return met


def run(source: Path) -> bool:
    script = source.suffix == ".py"
    command = [sys.executable, str(source)] if script else [str(BUILD / "bench" / source.stem)]
    with tempfile.TemporaryDirectory(prefix="jitscope-bench-") as scratch:
        with subprocess.Popen(command, cwd=scratch, stdout=subprocess.PIPE, text=True) as child:
            met = [show(line) for line in child.stdout or []]
    if child.returncode != 0:
        print(f"{source.name} failed with status {child.returncode}", file=sys.stderr)
    return all(met) and child.returncode == 0


def main() -> int:
    found = {path.stem.removesuffix("_bench"): path for path in ROOT.glob("bench/*_bench.*")}
    names = sys.argv[1:] or sorted(found)
    if unknown := [name for name in names if name not in found]:
        sys.exit(f"no benchmark {unknown[0]}; choose from: {' '.join(sorted(found))}")
    print("| Case | Ours | Baseline | Ratio | Target | |\n|---|--:|--:|--:|---|---|")
    results = [run(found[name]) for name in names]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
