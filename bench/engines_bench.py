"""What the V8 and LLVM adapters cost, with a jitdump being written.

Node compiles and runs 200 functions; ORC compiles a module of 100 functions with debug information,
and runs them. common.py has the method.
"""

import shutil
import subprocess
from pathlib import Path

from common import BUILD, ROOT, adapter_overhead

SECONDS = 45
LLVM = Path("/usr/lib/llvm-14")
LOOP = "for (i = 0; i < n; i++)\n sum = (sum * 31 + i) % 1009;\n return sum;"


def measure_node() -> None:
    loader = BUILD / "adapters/node/jitscope.js"
    if not loader.exists() or not shutil.which("node"):
        return
    functions = (f"function f{i}(n) {{ let i, sum = {i}; {LOOP} }} f{i}(1e6);" for i in range(200))
    Path("work.js").write_text("\n".join(functions))
    adapter_overhead("node: with the addon", ["node", "-r", str(loader), "work.js"],
                     ["node", "work.js"], SECONDS)


def measure_llvm() -> None:
    if not (LLVM / "include/llvm/ExecutionEngine").exists() or not shutil.which("clang-14"):
        return
    lines = [
        f"__attribute__((noinline)) long f{i}(long n) {{ long i, sum = {i}; {LOOP} }}"
        for i in range(100)
    ]
    calls = " + ".join(f"f{i}(n)" for i in range(100))
    Path("work.c").write_text("\n".join([*lines, f"long entry(long n) {{ return {calls}; }}"]))
    subprocess.run(["clang-14", "-O1", "-g", "-S", "-emit-llvm", "work.c"], check=True)
    includes = [f"-I{ROOT}/include", f"-I{ROOT}/adapters/llvm", f"-isystem{LLVM}/include"]
    inputs = [f"{ROOT}/tests/programs/llvm_host.cc", f"{BUILD}/libjitscope.a"]
    libraries = [f"-L{LLVM}/lib", "-lLLVM", "-pthread"]
    subprocess.run(["g++", "-O1", *includes, *inputs, *libraries, "-o", "host"], check=True)
    host = ["./host", "orc", "work.ll", "2000000"]
    adapter_overhead("LLVM ORC: with the listener", host, [*host, "plain"], SECONDS)


if __name__ == "__main__":
    measure_node()
    measure_llvm()
