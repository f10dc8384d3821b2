"""Running processes for the tool to attach to."""

import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

from harness import PROGRAMS, TOOL, run

HOST = PROGRAMS / "live_host"
GAUGE, TOTAL, DISTRIBUTION = range(3)
SRC = 2


def slot(number):
    return 0x10000000 + 64 * number


def wait_for(condition, seconds=60):
    """Gives the condition's first true result."""
    end = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < end, "waited in vain"
        time.sleep(0.02)
    return result


@contextmanager
def background(*command, **options):
    options = {"stdin": subprocess.DEVNULL, "stderr": subprocess.PIPE, **options}
    words = [str(word) for word in command]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def read_until(stream, text):
    """Gives the line that has the text."""
    seen = []
    for line in stream:
        if text in line:
            return line
        seen.append(line)
    raise AssertionError(f"no {text!r} in {seen}")


class Host:
    """Sends commands to tests/programs/live_host.c."""

    def __init__(self, process):
        self.process, self.pid = process, process.pid
        assert process.stdout.readline() == "ok\n"
        # Behind a wrapper such as `unshare --fork`, the host is its child.
        while children := Path(f"/proc/{self.pid}/task/{self.pid}/children").read_text().split():
            self.pid = int(children[0])

    def tell(self, *lines):
        for line in lines:
            print(line, file=self.process.stdin, flush=True)
            assert self.process.stdout.readline() == "ok\n", line

    def end(self):
        self.process.stdin.close()
        assert self.process.wait(60) == 0


@contextmanager
def started(*command, **options):
    with background(*(command or [HOST]), stdin=subprocess.PIPE, stderr=None, **options) as process:
        yield Host(process)


def started_without_library():
    """A busy process that, like the host, lets others than its parent read it."""
    let_read = "import ctypes; ctypes.CDLL(None).prctl(0x59616d61, ctypes.c_long(-1))"
    return started(sys.executable, "-u", "-c", f"{let_read}\nprint('ok')\nwhile True: pass")


def listed(*what, status=0):
    """The name at each address that `jitscope list` gives, and its messages."""
    done = run(TOOL, "list", *what, "--format", "tsv", status=status)
    rows = [line.split("\t") for line in done.stdout.splitlines()[1:]]
    return {int(address, 16): name for address, _, name in rows}, done.stderr
