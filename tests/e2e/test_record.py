"""The samplers and the recording, judged by stock perf."""

import os
import platform
import re
import resource
import shutil
import signal
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from harness import PROGRAMS, ROOT, TOOL, need, run
from recording import (
    JIT, OUT, TRACEABLE, both_samplers, container, injected_symbols, let_it_run, perf_counts,
    perf_is_allowed, record, record_command, started, stat_fields, wait_until,
)

HOT = [JIT, "dump", "add", "hot"]
ENOUGH = 10  # samples, of the 200 that a quiet machine gives


def listing():
    """Leaves out what is kept of native code, which is there only if a sample met some."""
    return sorted(set(os.listdir(OUT)) - {"binaries.bin", "sources.bin"})


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@both_samplers
def test_threads_and_children_are_followed(sampler):
    steps = ["sleeper", "spin", 200, "add", "in_thread", "thread", 200, "add", "in_child", "child"]
    record(sampler, "sh", "-c", '"$@"; exit', "sh", *HOT, *steps, 200)
    assert os.listdir() == [OUT.name]
    symbols = injected_symbols()
    assert min(symbols["hot"], symbols["in_thread"], symbols["in_child"]) > ENOUGH
    assert sum(count > ENOUGH for count in perf_counts("tid").values()) == 3


@both_samplers
def test_only_cpu_time_is_sampled_at_the_rate_asked_for(sampler):
    record(sampler, "-F", 100, "sh", "-c", '"$@"; sleep 1', "sh", *HOT, "spin", 800)
    # 80 are due. Half or twice the rate, or samples of the sleep, would be far outside.
    assert 56 <= perf_counts("comm").total() <= 104


@both_samplers
def test_stock_perf_reads_the_features(sampler):
    record(sampler, *HOT, "spin", 50)
    perf, data = need("perf"), OUT / "perf.data"
    done = run(perf, "report", "-i", data, "--header", "--stdio")
    assert "clockid: monotonic" in done.stdout and "name = cpu-clock" in done.stdout
    assert f"jitscope record --sampler {sampler} {JIT}" in done.stdout
    build_id = re.search(r"Build ID: (\w+)", run(need("readelf"), "-n", JIT).stdout)[1]
    assert f"{build_id} {JIT.resolve()}" in run(perf, "buildid-list", "-i", data).stdout


CALLERS = """
#include <time.h>
__attribute__((noinline)) void leaf(void) { for (volatile int i = 0; i < 1000000; i++); }
__attribute__((noinline)) void inner(void) { leaf(); __asm__(""); }
__attribute__((noinline)) void outer(void) { inner(); __asm__(""); }
int main(void) { while (clock() < CLOCKS_PER_SEC / 5) outer(); }
"""


@both_samplers
@pytest.mark.parametrize("graph, flags", [("fp", "-O0"), ("dwarf", "-O2"), ("dwarf,4096", "-O2")])
def test_stacks_are_whole(sampler, graph, flags):
    run(need("cc"), flags, "-xc", "-", "-o", "callers", input=CALLERS)
    record(sampler, "--call-graph", graph, "./callers")
    script = run(need("perf"), "script", "-i", OUT / "perf.data", "-F", "ip,sym").stdout
    assert len(re.findall(r"leaf\n.* inner\n.* outer\n.* main\n", script)) > ENOUGH


def test_ptrace_takes_over_where_perf_is_forbidden():
    forbidden = [PROGRAMS / "forbid_perf", TOOL, "record"]
    done = run(*forbidden, *HOT, "spin", 200, env=TRACEABLE)
    assert sum("ptrace" in line for line in done.stderr.splitlines()) == 1
    assert injected_symbols()["hot"] > ENOUGH
    for refused in ["--sampler", "perf"], ["-e", "page-faults"]:
        assert "perf_event_paranoid" in run(*forbidden, *refused, "true", status=1).stderr


@both_samplers
def test_an_ordinary_user_can_record(sampler):
    if os.geteuid() != 0:
        pytest.skip("every other test already runs as an ordinary user")
    if sampler == "perf" and int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
        pytest.skip("this machine keeps perf_event_open from ordinary users")
    with TemporaryDirectory() as home:
        os.chown(home, 65534, 65534)
        tool, jit = shutil.copy(TOOL, home), shutil.copy(JIT, home)
        options = record_command(sampler, "--call-graph", "dwarf")[1:]
        run(tool, *options, jit, *HOT[1:], "spin", 200, env=TRACEABLE, cwd=home, user=65534)
        os.chown(home / OUT / "perf.data", 0, 0)
        assert injected_symbols(home / OUT)["hot"] > ENOUGH


def test_events():
    record("perf", "-e", "page-faults", *HOT)
    assert list(perf_counts("event")) == ["page-faults:"]
    done = record("perf", "-e", "cycles", *HOT, "spin", 50, status=None)
    if done.returncode == 0:
        assert [event.split(":")[0] for event in perf_counts("event")] == ["cycles"]
    else:  # most virtual machines have no such counter
        assert done.returncode == 1 and "cannot sample cycles" in done.stderr
    assert "CPU time only" in record("ptrace", "-e", "cycles", "true", status=1).stderr


def test_lost_samples_are_reported():
    command = record_command("perf", "--call-graph", "dwarf", *HOT, "ready", "spin", 0)
    with started(*command) as tool:
        pid = int(tool.stdout.readline())
        tool.send_signal(signal.SIGSTOP)
        let_it_run(pid, 1)
        os.kill(pid, signal.SIGKILL)
        tool.send_signal(signal.SIGCONT)
        assert re.search(r"\d+ samples or other records were lost", tool.stderr.read())


@both_samplers
def test_the_exit_status_and_output_are_the_commands(sampler):
    done = record(sampler, "sh", "-c", "cat; ls /proc/$$/fd; exit 7", input="in\n", status=7)
    assert done.stdout == run("sh", "-c", "cat; ls /proc/$$/fd; :", input="in\n").stdout
    signals = ["grep", "^Sig[BI]", "/proc/self/status"]
    assert record(sampler, *signals).stdout == run(*signals).stdout


@both_samplers
def test_a_crash_leaves_a_whole_recording(sampler):
    done = record(sampler, *HOT, "spin", 200, "crash", status=128 + signal.SIGSEGV)
    assert "Segmentation fault" in done.stderr
    assert injected_symbols()["hot"] > ENOUGH


@both_samplers
@pytest.mark.parametrize(
    "send, number",
    [(os.killpg, signal.SIGINT), (os.kill, signal.SIGINT), (os.kill, signal.SIGTERM)],
)
def test_a_signal_leaves_a_whole_recording(sampler, send, number):
    wrapped = ["sh", "-c", '"$@"; exit', "sh", *HOT, "ready", "spin", 0]
    default = [need("env"), "--default-signal"]
    with started(*default, *record_command(sampler, *wrapped)) as tool:
        let_it_run(int(tool.stdout.readline()))
        send(tool.pid, number)
        assert tool.wait(60) == 128 + number
    assert os.listdir() == [OUT.name]
    assert injected_symbols()["hot"] > ENOUGH


COUNTS_INTERRUPTS = """
import signal
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
print(flush=True)
signal.sigwait([signal.SIGINT])
print(signal.sigtimedwait([signal.SIGINT], 0.3))
"""


@both_samplers
@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_the_command_gets_a_signal_once(sampler, send):
    with started(*record_command(sampler, "/usr/bin/python3", "-c", COUNTS_INTERRUPTS)) as tool:
        tool.stdout.readline()
        send(tool.pid, signal.SIGINT)
        assert tool.stdout.read() == "None\n"
        assert tool.wait(60) == 0


def is_stopped(pid):
    """Whether it stays stopped, rather than being sampled."""
    return all(stat_fields(pid)[0] in "Tt" for _ in range(2000))


@both_samplers
def test_job_control(sampler):
    with started(*record_command(sampler, *HOT, "ready", "until-usr1")) as tool:
        pid = int(tool.stdout.readline())
        os.kill(pid, signal.SIGSTOP)
        wait_until(lambda: is_stopped(pid))
        os.kill(pid, signal.SIGCONT)
        let_it_run(pid, 0.05)
        os.killpg(tool.pid, signal.SIGTSTP)
        wait_until(lambda: is_stopped(tool.pid) and is_stopped(pid))
        os.killpg(tool.pid, signal.SIGCONT)
        let_it_run(pid, 0.05)
        os.kill(pid, signal.SIGUSR1)
        assert tool.wait(60) == 0


@pytest.mark.skipif(platform.machine() != "x86_64", reason="calls are repaired on x86-64 only")
def test_ptrace_leaves_system_calls_alone():
    done = record("ptrace", "-F", 5000, PROGRAMS / "fragile_calls")
    assert done.stdout == "waits 0 reads 0 writes 0 signals 0\n"


@both_samplers
def test_a_duration_ends_the_command(sampler):
    done = record(sampler, "-d", "1s", "sh", "-c", '"$@"; exit', "sh", *HOT, "ready", "spin", 0)
    assert os.listdir() == [OUT.name]
    assert (OUT / f"jit-{int(done.stdout)}.dump").exists()


@both_samplers
def test_maps_are_copied_and_dumps_are_moved(sampler):
    pid = int(record(sampler, JIT, "map", "unmarked", "add", "hot", "ready", "spin", 200).stdout)
    original = Path(f"/tmp/perf-{pid}.map")
    text = original.read_text()
    original.unlink()
    assert (OUT / original.name).read_text() == text
    assert not Path(f"/tmp/jit-{pid}.dump").exists()
    assert injected_symbols()["hot"] > ENOUGH


@pytest.mark.parametrize("make", ["touch -d yesterday", "ln -s /etc/hostname", "mkfifo"])
def test_stale_and_irregular_maps_are_ignored(make):
    pid = int(run(TOOL, "record", "sh", "-c", f"{make} /tmp/perf-$$.map; echo $$").stdout)
    os.unlink(f"/tmp/perf-{pid}.map")
    assert listing() == ["perf.data"]


@both_samplers
def test_files_are_saved_from_a_container(sampler):
    record(sampler, *container(JIT, "tmp-dump", "map", "add", "hot", "spin", 500))
    [(pid, _)] = perf_counts("pid").most_common(1)
    assert listing() == [f"jit-{pid}.dump", f"perf-{pid}.map", "perf.data"]
    assert injected_symbols()["hot"] > ENOUGH


@both_samplers
@pytest.mark.parametrize("contained", [False, True])
def test_a_running_process_is_recorded_and_left_as_it_was(sampler, contained):
    steps = ["dump", "map", "sleeper", "add", "early", "ready", "until-usr1", "add", "late"]
    command = [JIT, *steps, "thread", 200, "ready", "spin", 0]
    with started(*(container(*command) if contained else command)) as host:
        inner = pid = int(host.stdout.readline())
        if contained:
            pid = int(run(need("pgrep"), "-P", host.pid).stdout)
        with started(*record_command(sampler, "-p", pid)) as tool:
            assert "Ctrl-C" in tool.stderr.readline()
            let_it_run(pid)
            os.kill(pid, signal.SIGUSR1)
            host.stdout.readline()
            tool.send_signal(signal.SIGINT)
            assert tool.wait(60) == 0
        let_it_run(pid, 0.05)
        os.unlink(f"/proc/{pid}/root/tmp/perf-{inner}.map")
    wait_until(lambda: not Path(f"/proc/{pid}/ns/mnt").exists())
    assert Path(f"jit-{inner}.dump").exists()
    assert (OUT / f"perf-{pid}.map").read_text().split()[2::3] == ["early", "late"]
    symbols = injected_symbols()
    assert min(symbols["early"], symbols["late"]) > ENOUGH


@both_samplers
def test_attaching_ends_with_the_time_or_the_process(sampler):
    with started(*HOT, "ready", "until-usr1") as host:
        host.stdout.readline()
        record(sampler, "-d", "100ms", "-p", host.pid)
        with started(*record_command(sampler, "-p", host.pid)) as tool:
            tool.stderr.readline()
            host.send_signal(signal.SIGUSR1)
            assert tool.wait(60) == 0
        assert host.wait(60) == 0
    assert "no process" in record(sampler, "-p", host.pid, status=1).stderr


def test_a_new_recording_replaces_only_the_old_one():
    run(TOOL, "record", *HOT, "spin", 100, env=TRACEABLE)
    injected_symbols()
    (OUT / "notes.txt").write_text("mine")
    run(TOOL, "record", "true")
    assert listing() == ["notes.txt", "perf.data"]


def test_a_command_that_cannot_start_costs_nothing():
    assert "./absent" in run(TOOL, "record", "./absent", status=127).stderr
    assert not OUT.exists()
    run(TOOL, "record", *HOT, "spin", 100, env=TRACEABLE)
    before = contents(OUT)
    run(TOOL, "record", "./absent", status=127)
    run(TOOL, "record", "/dev/null", status=126)
    run(TOOL, "record", "-p", 2**31 - 1, status=1)
    assert contents(OUT) == before and len(os.listdir(OUT)) == len(before) and len(listing()) == 2


@pytest.mark.parametrize("name", ["thesis.txt", "perf.data"])
def test_another_folder_is_never_overwritten(name):
    Path(name).write_text("PERFILE2" * 100)
    before = contents(".")
    assert "not a recording" in run(TOOL, "record", "-o", ".", "touch", "ran", status=1).stderr
    assert "Not a directory" in run(TOOL, "record", "-o", name, "touch", "ran", status=1).stderr
    assert contents(".") == before and os.listdir() == [name]


def test_two_recorders_cannot_share_a_folder():
    assert "another" in run(TOOL, "record", TOOL, "record", "true", env=TRACEABLE, status=1).stderr


def test_a_failed_write_spares_the_command_and_the_samples_so_far():
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (16384, 16384))

    command = [TOOL, "record", *HOT, "spin", 1500 if perf_is_allowed() else 3000, "ready"]
    done = run(*command, env=TRACEABLE, preexec_fn=limit, status=1)
    assert "File too large" in done.stderr and int(done.stdout)
    count = int(re.search(r"(\d+) samples? in", done.stderr)[1])
    assert perf_counts("pid").total() == count


@pytest.mark.parametrize(
    "words",
    ["", "-p 1 true", "-p x", "-F 0 true", "-d soon true", "-e x true", "--sampler x true",
     "--call-graph lbr true", "--call-graph dwarf,99999 true"],
)
def test_wrong_usage(words):
    assert "--help" in run(TOOL, "record", *words.split(), status=2).stderr
    assert not os.listdir()


@pytest.mark.wide
def test_the_samplers_compile_for_aarch64():
    names = ["cpu", "proc", "records", "sampler", "merge", "perf_*", "ptrace_*"]
    sources = [path for name in names for path in ROOT.glob(f"tool/*/{name}.c")]
    sources.remove(ROOT / "tool/unwind/cpu.c")
    warnings = ["-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-Werror"]
    compiler = need("aarch64-linux-gnu-gcc")
    includes = [f"-I{ROOT / folder}" for folder in ("tool", "lib", "include")]
    run(compiler, "-std=c11", "-D_GNU_SOURCE", *warnings, *includes, "-c", *sources)
    assert len(os.listdir()) == len(sources)


def test_the_kernels_events_ask_for_the_level_that_they_need():
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) <= 1:
        pytest.skip("this machine lets everyone profile the kernel")
    command = [PROGRAMS / "forbid_perf", TOOL, "record", "-e", "context-switches", "true"]
    assert "must be 1 or less" in run(*command, status=1).stderr


def test_list_takes_a_recording():
    run(TOOL, "record", JIT, "dump", "add", "older")
    run(TOOL, "record", "sh", "-c", f"{JIT} dump add one && {JIT} dump add two")
    rows = run(TOOL, "list", OUT, "--format", "tsv").stdout.splitlines()
    assert sorted(row.split("\t")[2] for row in rows) == ["name", "one", "two"]
    Path("empty").mkdir()
    assert "no jit-PID.dump" in run(TOOL, "list", "empty", status=1).stderr
