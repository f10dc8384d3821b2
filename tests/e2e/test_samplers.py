"""The samplers never harm their target, miss none of it, and say what stands in their way."""

import os
import re
import resource
import shutil
import signal
import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from harness import PROGRAMS, TOOL, need, report, run
from recording import (
    OUT, TRACEABLE, both_samplers, let_it_run, perf_counts, perf_is_allowed, record,
    record_command, started, stat_fields, wait_until,
)

WORKLOADS = PROGRAMS / "workloads"
ENOUGH = 10


def samples_in(name):
    return sum(row.self for row in report(OUT) if row.name == name)


def status_of(pid, key):
    return re.search(rf"^{key}:\s*(\S+)", Path(f"/proc/{pid}/status").read_text(), re.M)[1]


def is_traced(pid):
    return status_of(pid, "TracerPid") != "0"


def finish(tool):
    tool.send_signal(signal.SIGINT)
    assert tool.wait(60) == 0
    return tool.stderr.read()


def test_killing_the_tracer_corrupts_no_write():
    with started(WORKLOADS, "stream") as target:
        target.stdout.readline()
        for _ in range(5):
            with started(*record_command("ptrace", "-F", 10000, "-p", target.pid)) as tool:
                tool.stderr.readline()
                time.sleep(0.1)
                tool.kill()
        target.send_signal(signal.SIGUSR1)
        assert float(target.stdout.readline()) == 0


def test_idle_threads_are_never_woken_and_one_that_wakes_is_found():
    with started(WORKLOADS, "late", 300) as target:
        target.stdout.readline()
        sleepers = sorted(map(int, os.listdir(f"/proc/{target.pid}/task")))[-20:]
        wait_until(lambda: all(stat_fields(tid)[0] == "S" for tid in sleepers))
        before = [status_of(tid, "voluntary_ctxt_switches") for tid in sleepers]
        record("ptrace", "-d", "100ms", "-p", target.pid)
        assert [status_of(tid, "voluntary_ctxt_switches") for tid in sleepers] == before
        with started(*record_command("ptrace", "-p", target.pid)) as tool:
            tool.stderr.readline()
            target.send_signal(signal.SIGUSR1)
            assert tool.wait(60) == 0
    assert samples_in("work") > ENOUGH


def test_on_one_cpu_no_time_goes_to_a_sleep():
    cpu = min(os.sched_getaffinity(0))
    record("ptrace", WORKLOADS, "bursts", preexec_fn=lambda: os.sched_setaffinity(0, {cpu}))
    asleep = sum(row.self for row in report(OUT) if "sleep" in row.name)
    assert samples_in("work") > max(ENOUGH, 5 * asleep)


def test_time_without_a_sample_is_said():
    done = record("ptrace", "-F", 100000, WORKLOADS, "bursts")
    assert re.search(r"warning: \d+% of the CPU time \(.* s\) has no sample", done.stderr)


@pytest.mark.parametrize("number", [signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU])
def test_a_suspended_record_lets_go_and_comes_back(number):
    with started(WORKLOADS, "relay") as target:
        target.stdout.readline()
        with started(*record_command("ptrace", "-p", target.pid)) as tool:
            tool.stderr.readline()
            tool.send_signal(number)
            wait_until(lambda: stat_fields(tool.pid)[0] == "T")
            assert not is_traced(target.pid)
            let_it_run(target.pid, 0.05)
            tool.send_signal(signal.SIGCONT)
            wait_until(lambda: is_traced(target.pid))
            let_it_run(target.pid)
            finish(tool)
    assert samples_in("work") > ENOUGH


def test_a_suspended_top_lets_go():
    with started(WORKLOADS, "relay") as target:
        target.stdout.readline()
        with started(TOOL, "top", "--sampler", "ptrace", "-i", "50ms", "-p", target.pid) as tool:
            tool.stdout.readline()
            tool.send_signal(signal.SIGTSTP)
            wait_until(lambda: stat_fields(tool.pid)[0] == "T")
            let_it_run(target.pid, 0.05)
            tool.send_signal(signal.SIGCONT)
            wait_until(lambda: is_traced(target.pid))


def test_a_command_that_has_left_the_job_runs_on_while_that_is_suspended():
    script = 'setsid "$1" relay & echo $! >&2; wait'
    command = record_command("ptrace", "--no-env", "sh", "-c", script, "sh", WORKLOADS)
    with started(*command) as tool:
        daemon = int(tool.stderr.readline())
        try:
            tool.stdout.readline()
            os.killpg(tool.pid, signal.SIGTSTP)
            wait_until(lambda: stat_fields(tool.pid)[0] == "T")
            let_it_run(daemon, 0.05)
            os.killpg(tool.pid, signal.SIGCONT)
            wait_until(lambda: is_traced(daemon))
        finally:
            os.kill(daemon, signal.SIGKILL)


def test_sigstop_cannot_freeze_the_target():
    with started(WORKLOADS, "relay") as target:
        target.stdout.readline()
        with started(*record_command("ptrace", "-p", target.pid)) as tool:
            tool.stderr.readline()
            tool.send_signal(signal.SIGSTOP)
            let_it_run(target.pid, 0.1)
            finish(tool)


@both_samplers
def test_a_thread_that_starts_during_the_attach_is_sampled_once(sampler):
    """By the time that 300 threads have been seen to, the relay has changed hands."""
    with started(WORKLOADS, "relay", 300) as target:
        target.stdout.readline()
        with started(*record_command(sampler, "-p", target.pid)) as tool:
            tool.stderr.readline()
            let_it_run(target.pid)
            finish(tool)
    assert samples_in("work") > ENOUGH
    counts = perf_counts("tid")
    assert counts.total() < 1.7 * len(counts)  # each works for one period and a little


def test_attaching_to_a_process_that_execs_never_hangs():
    with started(WORKLOADS, "execs", 50) as target:
        target.stdout.readline()
        for _ in range(5):
            record("ptrace", "-d", "10ms", "-p", target.pid, timeout=30)
        assert target.poll() is None


@both_samplers
def test_a_low_limit_on_descriptors_costs_only_idle_threads(sampler):
    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (100 + 2 * os.cpu_count(),) * 2)

    with started(WORKLOADS, "idle", 300) as target:
        target.stdout.readline()
        with started(*record_command(sampler, "-p", target.pid), preexec_fn=limit) as tool:
            first = tool.stderr.readline()
            let_it_run(target.pid, 0.3)
            assert tool.poll() is None
            finish(tool)
    assert ("ulimit -n" in first) == (sampler == "perf")
    assert samples_in("work") > ENOUGH


@both_samplers
def test_several_processes_and_the_children_that_they_have(sampler):
    family = ["sh", "-c", """sh -c '"$1" idle; :' sh "$1"; :""", "sh", WORKLOADS]
    with started(*family) as parent, started(WORKLOADS, "idle") as other:
        parent.stdout.readline()
        other.stdout.readline()
        pids = f"{other.pid},{parent.pid}"
        top = run(TOOL, "top", "--sampler", sampler, "-n", 1, "-i", "300ms", "-p", parent.pid)
        assert " work" in top.stdout
        with started(*record_command(sampler, "-p", pids)) as tool:
            assert "2 processes" in tool.stderr.readline()
            let_it_run(other.pid)
            other.kill()
            other.wait()
            with pytest.raises(subprocess.TimeoutExpired):
                tool.wait(0.1)
            os.killpg(parent.pid, signal.SIGKILL)
            assert tool.wait(60) == 0
    assert sum(count > ENOUGH for count in perf_counts("pid").values()) == 2


@pytest.mark.parametrize("pids", ["1,", ",1", "1,,2", "1,x"])
def test_a_wrong_list_of_pids(pids):
    assert "-p takes" in run(TOOL, "record", "-p", pids, status=2).stderr


def test_a_process_that_is_traced_already_is_refused():
    with started(*record_command("ptrace", "sh", "-c", "echo $$; exec sleep 60")) as tool:
        pid = int(tool.stdout.readline())
        done = record("ptrace", "-o", "second", "-p", pid, status=1)
        assert f"process {tool.pid} already traces it" in done.stderr


@pytest.fixture
def as_nobody():
    """Runs a copy of the tool as an ordinary user."""
    if os.geteuid() != 0:
        pytest.skip("only root can change users")
    with TemporaryDirectory() as home:
        os.chown(home, 65534, 65534)
        tool = shutil.copy(TOOL, home)
        shutil.copy(WORKLOADS, home)
        yield lambda *words, **options: run(
            tool, *words, env=TRACEABLE, cwd=home, user=65534, **options
        )


@both_samplers
def test_another_users_process_is_refused_by_name(sampler, as_nobody):
    with started(WORKLOADS, "late") as target:
        done = as_nobody("record", "--sampler", sampler, "-p", target.pid, status=1)
    assert re.search(r"error: .* another user \(0\).* CAP_SYS_PTRACE", done.stderr)


def test_rings_fit_what_any_user_may_lock(as_nobody):
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
        pytest.skip("this machine keeps perf_event_open from ordinary users")
    done = as_nobody(
        "record", "--sampler", "perf", "./workloads", "bursts",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_MEMLOCK, (0, 0)),
    )
    assert int(re.search(r"(\d+) samples in", done.stderr)[1]) > ENOUGH


def test_only_online_cpus_get_rings():
    if not perf_is_allowed():
        pytest.skip("this machine forbids perf_event_open")
    Path("possible").write_text("0-239\n")
    unshare = [need("unshare"), "--map-root-user", "--mount", "sh", "-c"]
    disguise = "mount --bind possible /sys/devices/system/cpu/possible"
    if run(*unshare, disguise, status=None).returncode != 0:
        pytest.skip("this machine forbids new namespaces")
    count = ["sh", "-c", "grep -c perf_event /proc/$PPID/maps"]
    done = run(*unshare, f'{disguise} && exec "$@"', "sh", *record_command("perf", *count))
    assert int(done.stdout) == os.sysconf("SC_NPROCESSORS_ONLN")


def test_python_is_let_go_of_by_the_perf_sampler_too():
    with started("/usr/bin/python3", "-c", "print(flush=True)\nwhile True: pass") as target:
        target.stdout.readline()
        with started(*record_command("perf", "-p", target.pid)) as tool:
            wait_until(lambda: is_traced(target.pid))
            tool.send_signal(signal.SIGTSTP)
            wait_until(lambda: stat_fields(tool.pid)[0] == "T")
            let_it_run(target.pid, 0.05)
            tool.send_signal(signal.SIGCONT)
            wait_until(lambda: is_traced(target.pid))
            let_it_run(target.pid, 0.05)
            tool.kill()
        let_it_run(target.pid, 0.05)
