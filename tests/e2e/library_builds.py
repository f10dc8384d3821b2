"""Builds the library alone with other compilers and flags."""

import os
import re
from concurrent.futures import ThreadPoolExecutor

from harness import BUILD, ROOT, need, run


def build_archive(folder, compiler, *flags):
    """Gives the path of a static library in `folder`."""
    folder.mkdir(exist_ok=True)

    def compile_layer(layer):
        objects = folder / layer
        objects.mkdir()
        sources = sorted((ROOT / "lib" / layer).glob("*.c"))
        includes = ("-I", ROOT / "lib", "-I", ROOT / "include")
        run(need(compiler), "-std=c11", *flags, *includes, "-c", *sources, cwd=objects, timeout=900)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(compile_layer, {path.parent.name for path in ROOT.glob("lib/*/*.c")}))
    archive = folder / "libjitscope.a"
    run(need("gcc-ar"), "qcs", archive, *sorted(folder.glob("*/*.o")))
    return archive


def sanitizer_flags():
    """What it takes to link with the library in the build folder."""
    chosen = re.search(r"^JITSCOPE_SANITIZE:\w+=(.+)", (BUILD / "CMakeCache.txt").read_text(), re.M)
    return [f"-fsanitize={chosen[1]}"] if chosen else []
