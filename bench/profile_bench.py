"""Recording values and writing profiles; profile_workload.c has the method.

This links that workload with Clang's profile runtime, and with one function that Clang has
instrumented, so that the baseline records to a site of the compiler's own making.
"""

import shutil
import subprocess
import sys
from pathlib import Path

from common import BUILD, ROOT

CASES = [("call", 1), ("call", 4), ("call", 64), ("value", 1), ("value", 4), ("value", 64)]


def main() -> None:
    if not shutil.which("clang"):
        sys.exit("profile_bench needs clang; run scripts/setup bench")
    Path("site.c").write_text("void site(void (*target)(void)) { target(); }\n")
    # By default the runtime would have room for fewer values than it means to keep.
    instrument = ["-fprofile-generate", "-mllvm", "-vp-counters-per-site=64"]
    flags = ["-O2", "-D_GNU_SOURCE", f"-I{ROOT}/include", f"-I{ROOT}/lib"]
    objects = ["profile_workload.o", "site.o", f"{BUILD}/libjitscope.a"]
    for command in (
        ["clang", "-O2", *instrument, "-c", "site.c"],
        ["clang", *flags, "-c", f"{ROOT}/bench/profile_workload.c"],
        ["clang", "-fprofile-generate", *objects, "-pthread", "-ldl", "-o", "workload"],
        *(["./workload", kind, str(values)] for kind, values in CASES),
        ["./workload", "write"],
    ):
        subprocess.run(command, check=True)


if __name__ == "__main__":
    main()
