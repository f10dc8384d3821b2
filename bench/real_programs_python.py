"""A real Python program for the benchmarks: the standard library at work on its own sources.

Run as a script, it parses, compiles, unparses, tokenizes and compares some of them.
"""

import ast
import difflib
import io
import os
import sys
import tokenize
from pathlib import Path

DEPS = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "jitscope"
MODULES = ["argparse", "configparser", "dataclasses", "difflib", "doctest", "enum", "ftplib",
           "inspect", "ipaddress", "mailbox", "pickle", "pydoc", "subprocess", "tarfile", "typing"]


def python_command() -> list[str] | None:
    """About three seconds of work for CPython 3.14, or None if that is not installed."""
    python = DEPS / "python/bin/python3.14"
    return [str(python), "-B", __file__] if python.exists() else None


def py_spy_command(command: list[str], rate: int) -> list[str] | None:
    """The same command under py-spy, which writes py-spy.folded."""
    py_spy = DEPS / "py-spy/bin/py-spy"
    options = ["--rate", str(rate), "--format", "raw", "--output", "py-spy.folded"]
    return [str(py_spy), "record", *options, "--", *command] if py_spy.exists() else None


def rewrite(path: Path) -> int:
    """Gives the number of lines and tokens that it found."""
    source = path.read_text(encoding="utf-8")
    tree = ast.parse(source)
    compile(tree, path, "exec")
    rewritten = ast.unparse(tree)
    tokens = list(tokenize.generate_tokens(io.StringIO(rewritten).readline))
    changes = list(difflib.unified_diff(source.splitlines(), rewritten.splitlines()))
    return len(tokens) + len(changes)


if __name__ == "__main__":
    library = Path(ast.__file__).parent
    sys.stdout.write(f"{sum(rewrite(library / f'{name}.py') for name in MODULES * 2)}\n")
