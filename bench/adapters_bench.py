"""What the collector for Intel's JIT API and the LuaJIT adapter cost, with a jitdump being written.

Both workloads compile and run 100 loops. common.py has the method.
"""

import shutil
from pathlib import Path

from common import BUILD, adapter_overhead

SECONDS = 30
FUNCTIONS = 100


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
    adapter_overhead("PHP: with the Intel collector", [*php, "-dopcache.jit_debug=128", "work.php"],
                     [*php, "work.php"], SECONDS, {"INTEL_JIT_PROFILER64": str(collector)})


def measure_luajit() -> None:
    module = BUILD / "adapters/luajit/jitscope.so"
    if not module.exists() or not shutil.which("luajit"):
        return
    loop = "for i = 1, n do sum = (sum * 31 + i) % 1009 end return sum"
    functions = (f"function f{i}(n) local sum = {i} {loop} end f{i}(4e5)" for i in range(FUNCTIONS))
    Path("work.lua").write_text("\n".join(functions))
    adapter_overhead("LuaJIT: with the module", ["luajit", "-ljitscope", "work.lua"],
                     ["luajit", "work.lua"], SECONDS, {"LUA_CPATH": f"{module.parent}/?.so"})


if __name__ == "__main__":
    measure_php()
    measure_luajit()
