"""What the tests of `jitscope record` share."""

import os
import re
import signal
import subprocess
import time
from collections import Counter
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from harness import PROGRAMS, TOOL, missing, need, run

JIT = PROGRAMS / "plain_jit"
OUT = Path("jitscope.out")
# LeakSanitizer stops threads through ptrace, which a traced process cannot do.
TRACEABLE = {"ASAN_OPTIONS": "detect_leaks=0"}
both_samplers = pytest.mark.parametrize("sampler", ["perf", "ptrace"])


@cache
def perf_is_allowed():
    with TemporaryDirectory() as folder:
        done = run(TOOL, "record", "-o", folder, "--sampler", "perf", "true", status=None)
    return "perf_event_paranoid" not in done.stderr


def readable_node():
    """The node on PATH, for tests of the reader. Debian's and Ubuntu's own are stripped."""
    node = need("node")
    library = re.search(r"=> (\S*/libnode\.so\S*)", run("ldd", node, status=None).stdout)
    if ".symtab" not in run(need("readelf"), "-SW", library[1] if library else node).stdout:
        missing("a node with symbols, such as nodejs.org's")
    return node


def record_command(sampler, *words):
    if sampler == "perf" and not perf_is_allowed():
        pytest.skip("this machine forbids perf_event_open")
    return [TOOL, "record", "--sampler", sampler, *words]


def record(sampler, *words, env=None, **options):
    return run(*record_command(sampler, *words), env={**TRACEABLE, **(env or {})}, **options)


def warnings_of(stderr):
    """All but the one about CPU time without samples, which ptrace earns on a busy machine."""
    return [line for line in stderr.splitlines()
            if "warning" in line and "the sampler waited for a CPU" not in line]


@contextmanager
def started(*command, preexec_fn=lambda: None, **options):
    """Runs a command in a process group of its own, which is ended afterwards."""
    with subprocess.Popen(
        [str(word) for word in command],
        env={**os.environ, **TRACEABLE},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: (os.setpgrp(), preexec_fn()),
        **options,
    ) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def stat_fields(pid):
    """The fields of /proc/PID/stat, from the state on."""
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()


def let_it_run(pid, seconds=0.2):
    """Waits until a process has used so much more CPU time."""
    def used():
        return sum(map(int, stat_fields(pid)[11:13])) / os.sysconf("SC_CLK_TCK")

    start = used()
    wait_until(lambda: used() >= start + seconds)


def perf_counts(field, data=OUT / "perf.data"):
    """How many samples stock perf finds for each value of a field."""
    lines = run(need("perf"), "script", "-i", data, "-G", "-F", field).stdout.splitlines()
    return Counter(line.strip().split(maxsplit=field.count(","))[-1] for line in lines if line)


def injected_symbols(folder=OUT):
    run(need("perf"), "inject", "--jit", "-i", folder / "perf.data", "-o", "injected.data")
    return perf_counts("ip,sym", "injected.data")


def container(*command):
    """A command line that runs a command in new pid and mount namespaces, with an empty /tmp."""
    unshare = [need("unshare"), "--map-root-user", "--pid", "--fork", "--mount", "--mount-proc"]
    # The program is opened first, since it may be under /tmp itself.
    script = 'exec 9<"$1" && shift && mount -t tmpfs none /tmp && exec /proc/self/fd/9 "$@"'
    prefix = [*unshare, "sh", "-c", script, "sh"]
    if run(*prefix, need("sh"), "-c", ":", status=None).returncode != 0:
        pytest.skip("this machine forbids new namespaces")
    return [*prefix, *command]
