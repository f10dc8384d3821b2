"""Ubuntu's /usr/bin/perf is a script that fails unless perf is installed for the running kernel."""

import os
import shutil
import subprocess
from pathlib import Path


def works(program):
    return subprocess.run([program, "--version"], capture_output=True, check=False).returncode == 0


def path_with_working_perf(scratch, installed=Path("/usr/lib")):
    """A PATH on which `perf` runs, or else is not found. It may use the empty `scratch`."""
    path = os.environ["PATH"]
    wrapper = shutil.which("perf")
    if not wrapper or works(wrapper):
        return path
    candidates = [*installed.glob("linux-tools/*/perf"), *installed.glob("linux-*tools-*/perf")]
    real = next(filter(works, sorted(filter(Path.exists, candidates), reverse=True)), None)
    if real:
        (scratch / "perf").symlink_to(real)
        return f"{scratch}:{path}"
    folder = Path(wrapper).parent.resolve()
    for program in folder.iterdir():
        if program.name != "perf":
            (scratch / program.name).symlink_to(program)
    return ":".join(str(scratch) if Path(it).resolve() == folder else it for it in path.split(":"))
