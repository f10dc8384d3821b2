"""What the V8 and LLVM adapters cost, with a jitdump being written.

Each case is the wall time of a whole process, start included, with and without the adapter. The
runs alternate, and the fastest of each kind counts. Node compiles and runs 200 functions; ORC
compiles a module of 100 functions with debug information, and runs them.
"""

import os
import shutil
import subprocess
import time
from pathlib import Path

from common import BUILD, ROOT, row

ROUNDS = 7
LLVM = Path("/usr/lib/llvm-14")
LOOP = "for (i = 0; i < n; i++)\n sum = (sum * 31 + i) % 1009;\n return sum;"


def milliseconds(command: list[str]) -> float:
    env = {**os.environ, "JITSCOPE": "jitdump", "JITSCOPE_DIR": os.getcwd()}
    start = time.perf_counter()
    subprocess.run(command, env=env, stdout=subprocess.DEVNULL, check=True)
    return (time.perf_counter() - start) * 1000


def compare(name: str, adapted: list[str], plain: list[str]) -> None:
    rounds = [(milliseconds(adapted), milliseconds(plain)) for _ in range(ROUNDS)]
    ours, baseline = (min(times) for times in zip(*rounds))
    row(name, ours, baseline, "ms", "<=", 1.02)


def measure_node() -> None:
    loader = BUILD / "adapters/node/jitscope.js"
    if not loader.exists() or not shutil.which("node"):
        return
    functions = (f"function f{i}(n) {{ let i, sum = {i}; {LOOP} }} f{i}(1e6);" for i in range(200))
    Path("work.js").write_text("\n".join(functions))
    compare("node: with the addon", ["node", "-r", str(loader), "work.js"], ["node", "work.js"])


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
    compare("LLVM ORC: with the listener", host, [*host, "plain"])


if __name__ == "__main__":
    measure_node()
    measure_llvm()
