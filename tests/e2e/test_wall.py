"""`record --wall` shows where threads are blocked."""

import re
from pathlib import Path

import pytest

from harness import PROGRAMS, TOOL, need, report, run
from recording import (
    OUT, both_samplers, readable_node, record, record_command, started, stat_fields, wait_until,
)

WORKLOADS = PROGRAMS / "workloads"


def waits_under(name):
    """The samples of blocked time, about one a millisecond, whose stacks are whole and hold it."""
    folded = run(TOOL, "export", OUT, "--format", "folded", "-o", "/dev/stdout").stdout
    rows = (line.rpartition(" ") for line in folded.splitlines())
    return sum(
        int(count) for stack, _, count in rows
        if stack.endswith("[waiting]") and name in stack and "[stack cut]" not in stack
    )


NODE = """
function fetchPrice() { Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 100); }
for (let i = 0; i < 5; i++) fetchPrice();
"""


@both_samplers
def test_a_wait_is_weighed_like_cpu_time_and_helpers_are_left_out(sampler):
    record(sampler, "--wall", readable_node(), "-e", NODE)
    assert 300 < waits_under("fetchPrice") < 800
    assert waits_under("") < 2 * waits_under("fetchPrice")
    activities = {row.name: row.self for row in report(OUT, "--by", "activity")}
    assert activities["waiting"] >= waits_under("fetchPrice")


def test_a_wait_in_a_library_is_put_down_to_the_users_line():
    Path("rate.js").write_text(
        "function rate() {\n  require('child_process').execSync('sleep 0.3');\n}\nrate();\n")
    record("perf", "--wall", readable_node(), "rate.js")
    table = run(TOOL, "report", "--by", "line").stdout
    assert re.search(r"rate\.js:2 +\[waiting\] in rate\n", table)


PYTHON = """
import threading, time
def ask_server(): time.sleep(0.3)
def nap(): time.sleep(0.7)
threading.Thread(target=ask_server).start()
nap()
"""


@both_samplers
def test_python_threads_wait_in_their_own_functions(sampler):
    record(sampler, "--wall", "/usr/bin/python3", "-c", PYTHON)
    assert 100 < waits_under("ask_server") < 500 and 400 < waits_under("::nap") < 1000


JAVA = """
public class Locks {
    static synchronized void wantLock() {}
    public static void main(String[] words) throws Exception {
        Thread other = new Thread(Locks::wantLock);
        synchronized (Locks.class) { other.start(); Thread.sleep(500); }
        Thread.sleep(200);
    }
}
"""


def test_a_contended_java_lock_shows_under_the_method_that_wanted_it():
    Path("Locks.java").write_text(JAVA)
    run(need("javac"), "Locks.java")
    run(TOOL, "record", "--wall", need("java"), "Locks")
    assert 250 < waits_under("Locks.wantLock") < 800


@both_samplers
def test_attached_it_wakes_nobody_and_idle_threads_do_not_count(sampler):
    def switches():
        return [(task / "schedstat").read_text().split()[2] for task in tasks]

    with started(WORKLOADS, "late", 100) as target:
        target.stdout.readline()
        tasks = list(Path(f"/proc/{target.pid}/task").iterdir())
        wait_until(lambda: all(stat_fields(task.name)[0] == "S" for task in tasks))
        before = switches()
        with started(*record_command(sampler, "--wall", "-d", "500ms", "-p", target.pid)) as tool:
            assert "101 threads did little" in tool.stderr.read()
        assert switches() == before
    assert 100 < waits_under("main") == waits_under("")


@pytest.mark.parametrize("words", ["--call-graph fp", "-e page-faults"])
def test_what_it_does_not_go_with(words):
    assert "--wall" in run(TOOL, "record", "--wall", *words.split(), "true", status=2).stderr
