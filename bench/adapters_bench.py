"""What the collector for Intel's JIT API and the LuaJIT adapter cost, with a jitdump being written.

Each case is the CPU time of a whole process, start included, with and without the adapter. The
runs alternate, and the fastest of each kind counts. Both workloads compile and run 100 loops.
"""

import os
import resource
import shutil
import subprocess
from pathlib import Path

from common import BUILD, row

ROUNDS = 9
FUNCTIONS = 100


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def milliseconds(command: list[str], variables: dict[str, str]) -> float:
    env = {**os.environ, "JITSCOPE": "jitdump", "JITSCOPE_DIR": os.getcwd(), **variables}
    start = children_seconds()
    subprocess.run(command, env=env, stdout=subprocess.DEVNULL, check=True)
    return (children_seconds() - start) * 1000


def compare(name: str, adapted: list[str], plain: list[str], variables: dict[str, str]) -> None:
    dumps = len(list(Path().glob("*/jit-*.dump")))
    rounds = [(milliseconds(adapted, variables), milliseconds(plain, {})) for _ in range(ROUNDS)]
    if len(list(Path().glob("*/jit-*.dump"))) != dumps + ROUNDS:
        raise SystemExit(f"{name}: the adapter wrote no dump, so its cost is unknown")
    ours, baseline = (min(times) for times in zip(*rounds))
    row(name, ours, baseline, "ms", "<=", 1.02)


def measure_php() -> None:
    collector = BUILD / "adapters/libjitscope_itt.so"
    if not collector.exists() or not shutil.which("php"):
        return
    loop = "for ($i = 0; $i < $n; $i++) $sum = ($sum * 31 + $i) % 1009; return $sum;"
    functions = (f"function f{i}($n) {{ $sum = {i}; {loop} }} f{i}(250000);"
                 for i in range(FUNCTIONS))
    Path("work.php").write_text("\n".join(["<?php", *functions]))
    php = ["php", "-dopcache.enable_cli=1", "-dopcache.jit_buffer_size=16M",
           "-dopcache.jit=tracing", "-dopcache.file_update_protection=0"]
    compare("PHP: with the Intel collector", [*php, "-dopcache.jit_debug=128", "work.php"],
            [*php, "work.php"], {"INTEL_JIT_PROFILER64": str(collector)})


def measure_luajit() -> None:
    module = BUILD / "adapters/luajit/jitscope.so"
    if not module.exists() or not shutil.which("luajit"):
        return
    loop = "for i = 1, n do sum = (sum * 31 + i) % 1009 end return sum"
    functions = (f"function f{i}(n) local sum = {i} {loop} end f{i}(4e5)" for i in range(FUNCTIONS))
    Path("work.lua").write_text("\n".join(functions))
    compare("LuaJIT: with the module", ["luajit", "-ljitscope", "work.lua"], ["luajit", "work.lua"],
            {"LUA_CPATH": f"{module.parent}/?.so"})


if __name__ == "__main__":
    measure_php()
    measure_luajit()
