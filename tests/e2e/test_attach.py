"""`list -p`, `export -p` and `record -p` on processes that embed the library."""

import json
import os
import shutil
import signal
from contextlib import contextmanager
from pathlib import Path

import pytest
from harness import BUILD, DEMO, MINIJIT, ROOT, TOOL, missing, need, page_data, report, run
from live import HOST, SRC, background, listed, read_until, slot, started, wait_for
from live import started_without_library

ENOUGH = 30
both_samplers = pytest.mark.parametrize("sampler", ["perf", "ptrace"])


@pytest.fixture
def host():
    with started() as running:
        yield running


def code_of(host):
    names, messages = listed("-p", host.pid)
    assert messages == ""
    return names


def test_list_gives_live_code_by_address(host):
    host.tell("open 0 vm", "add 3 last", "add 1 gone", "add 2 old", "add 2 new\x1b", "add 4 moved")
    host.tell("remove 1", "move 4 0")
    assert run(TOOL, "list", "-p", host.pid, "--format", "tsv").stdout.splitlines() == [
        "address\tsize\tname",
        "0x10000000\t16\tmoved",
        "0x10000080\t16\tnew\\x1b",
        "0x100000c0\t16\tlast",
    ]


def test_many_functions(host):
    host.tell("open 0 vm", "fill 50000 f")
    assert code_of(host) == {slot(i): f"f{i}" for i in range(50000)}


def test_several_scopes_and_copies_of_the_library(host):
    host.tell("open 0 a", "add 0 first", "open 0 b", "add 1 closed", "close", "open 0 c")
    host.tell("add 2 second")
    for number, name in ((3, "./one.so"), (4, "./two.so")):
        shutil.copy(BUILD / "libjitscope.so", name)
        host.tell(f"load {number} {name}")
    os.remove("two.so")
    expected = {slot(0): "first", slot(2): "second", slot(3): "./one.so", slot(4): "./two.so"}
    assert code_of(host) == expected


def test_a_process_whose_first_thread_has_exited(host):
    host.tell("open 0 vm", "leave", "add 0 orphan")
    wait_for(lambda: ") Z " in Path(f"/proc/{host.pid}/stat").read_text())
    assert code_of(host) == {slot(0): "orphan"}


def build_host(compiler, *flags, library=BUILD / "libjitscope.a"):
    sources = [library] if library else sorted(ROOT.glob("lib/*/*.c"))
    includes = [f"-I{ROOT}/include", f"-I{ROOT}/lib"]
    source = ROOT / "tests/programs/live_host.c"
    run(need(compiler), "-D_GNU_SOURCE", "-c", *includes, *flags, "-o", "host.o", source)
    run(compiler, *includes, *flags, "-o", "host", "host.o", *sources, "-pthread", timeout=900)
    return Path("host").resolve()


def check_built_host(program):
    with started(program) as host:
        program.unlink()
        host.tell(f"open {SRC} vm", "add 0 plain", "counters 7 Queue", "spin 1 detailed")
        assert sorted(code_of(host).values()) == ["detailed", "plain"]
        done = run(TOOL, "counters", "-p", host.pid, "--format", "json")
        values = {row["name"]: row["value"] for row in json.loads(done.stdout)["counters"]}
        assert (values["queue"], values["balance"], values["gc.pause"]) == (7, -5, 10)


@pytest.mark.parametrize("flags", ["-static -s -Wl,--gc-sections", "-no-pie -s", "-static-pie"])
def test_stripped_static_and_deleted_programs(flags):
    check_built_host(build_host("cc", *flags.split()))


def test_a_shared_library():
    check_built_host(build_host("cc", f"-Wl,-rpath,{BUILD}", library=BUILD / "libjitscope.so"))


@pytest.mark.wide
@pytest.mark.parametrize(
    "command", ["gcc -O1 -flto -s -Wl,--gc-sections", "i686-linux-gnu-gcc -static -s"]
)
def test_programs_that_compile_the_library_in(command):
    program = build_host(*command.split(), library=None)
    try:
        run(program)
    except OSError:
        pytest.skip("this kernel runs no 32-bit x86 programs")
    check_built_host(program)


def test_processes_with_nothing_to_read(host):
    assert "no open scope" in listed("-p", host.pid)[1]
    with started_without_library() as other:
        assert "has not loaded the jitscope library" in listed("-p", other.pid, status=1)[1]
    assert "there is no process 2147483647" in listed("-p", 2**31 - 1, status=1)[1]
    host.process.kill()
    wait_for(lambda: ") Z " in Path(f"/proc/{host.pid}/stat").read_text())
    assert f"process {host.pid} has ended" in listed("-p", host.pid, status=1)[1]


@pytest.mark.parametrize("words", ["list", "counters", "export --format perfmap -o -"])
def test_a_missing_permission(host, words):
    host.tell("open 0 vm", "add 0 secret", "hide")
    unprivileged = [need("setpriv"), "--bounding-set=-all"] if os.geteuid() == 0 else []
    done = run(*unprivileged, TOOL, *words.split(), "-p", host.pid, status=1)
    assert "no permission" in done.stderr and "ptrace_scope" in done.stderr
    assert done.stdout == ""


@pytest.mark.parametrize(
    "damage, message",
    [("root 1 2", "layout version 2"), ("root 0 7", "is damaged"), ("root 2 8", "is damaged")],
)
def test_an_unknown_or_damaged_root(host, damage, message):
    host.tell("open 0 vm", "add 0 name", damage)
    names, messages = listed("-p", host.pid, status=1)
    assert names == {} and message in messages


def test_a_scribbled_name_is_left_out(host):
    host.tell("open 0 vm", "fill 3 f", "scribble 0 f1")
    names, messages = listed("-p", host.pid, status=1)
    assert names == {slot(0): "f0", slot(2): "f2"}
    assert "'vm'" in messages and "1 of its 3 functions cannot be read" in messages


@pytest.mark.parametrize(
    "words",
    [
        "list -p 1 file",
        "list -p 0",
        "export -p 1 -o a.html",
        "export -p 1 -o a.map recording",
        "export -p 1 -o a.map --time 1-2",
        "export -p 1 --follow --format perfmap -o -",
        "export --follow -o a.map",
        "top",
        "counters",
        "counters -p 1,x",
        "counters -p 1 --listen web",
        "counters -p 1 --listen 0 --format csv",
    ],
)
def test_wrong_usage(words):
    assert "--help" in run(TOOL, *words.split(), status=2).stderr


def test_a_perf_map_is_private_and_has_no_overlaps(host):
    host.tell("open 0 vm", "add 1 old", "add 1 new", "add 0 first")
    run(TOOL, "export", "-p", host.pid, "-o", "perf.map")
    assert Path("perf.map").read_text() == "10000000 10 first\n10000040 10 new\n"
    assert Path("perf.map").stat().st_mode & 0o777 == 0o600


def map_names():
    return [line.split(" ", 2)[2] for line in Path("perf.map").read_text().splitlines()]


@pytest.mark.parametrize("options, kept", [([], ["gone"]), (["--live-only"], [])])
def test_a_followed_map_stays_up_to_date(host, options, kept):
    host.tell("open 0 vm", "add 0 gone", "add 1 old")
    with background(TOOL, "export", "-p", host.pid, "--follow", *options, "-o", "perf.map") as tool:
        read_until(tool.stderr, "up to date")
        assert map_names() == ["gone", "old"]
        shutil.copy(BUILD / "libjitscope.so", "late.so")
        host.tell("remove 0", "add 1 new", "open 0 later", "add 2 other", "load 3 ./late.so")
        expected = [*kept, "new", "other", "./late.so"]
        wait_for(lambda: map_names() == expected)
        host.end()
        assert tool.wait(60) == 0
        assert map_names() == expected


def test_falling_behind_is_told_and_made_good(host):
    host.tell("open 0 vm", "fill 100 old")
    with background(TOOL, "export", "-p", host.pid, "--follow", "-o", "perf.map") as tool:
        read_until(tool.stderr, "up to date")
        tool.send_signal(signal.SIGSTOP)
        wait_for(lambda: ") T " in Path(f"/proc/{tool.pid}/stat").read_text())
        host.tell("fill 9000 new")
        tool.send_signal(signal.SIGCONT)
        assert "rescans" in read_until(tool.stderr, "fell behind")
        tool.terminate()
        assert tool.wait(60) == 0
    assert map_names() == [f"new{i}" for i in range(9000)]


def need_perf_events():
    done = run(TOOL, "record", "--sampler", "perf", "-o", "probe", "--", "true", status=None)
    if done.returncode != 0:
        pytest.skip("perf_event_open is forbidden here")


def test_stock_perf_reads_an_exported_map(host):
    need_perf_events()
    host.tell("open 0 vm", "loop 0 hot_in_map")
    path = Path(f"/tmp/perf-{host.pid}.map")
    try:
        run(TOOL, "export", "-p", host.pid, "-o", path)
        options = ["-q", "--no-buildid-cache", "-e", "cpu-clock:u", "-o", "perf.data"]
        run(need("perf"), "record", *options, "-p", host.pid, "--", "sleep", "1")
        assert "hot_in_map" in run("perf", "report", "-i", "perf.data", "--stdio").stdout
    finally:
        path.unlink(missing_ok=True)


@contextmanager
def recording(host, sampler="perf", *options):
    if sampler == "perf":
        need_perf_events()
    words = ["record", "--sampler", sampler, *options, "-o", "out", "-p", host.pid]
    with background(TOOL, *words) as tool:
        read_until(tool.stderr, "recording process")
        yield tool
        tool.send_signal(signal.SIGINT)
        assert tool.wait(60) == 0, tool.stderr.read()


def samples(*options):
    return {row.name: row.self for row in report("out", "--by", "symbol", *options)}


def samples_so_far(name):
    """While the recording is under way, and so may not be readable yet."""
    rows = run(TOOL, "report", "out", "--by", "symbol", "--format", "tsv", status=None).stdout
    return sum(int(row.split()[0]) for row in rows.splitlines() if row.endswith(f"\t{name}"))


def injected(*options):
    run(need("perf"), "inject", "--jit", "-i", "out/perf.data", "-o", "injected.data")
    return run("perf", "report", "-i", "injected.data", "--stdio", "-g", "none", *options).stdout


@both_samplers
def test_record_follows_code_that_is_replaced(host, sampler):
    host.tell(f"open {SRC} vm", "add 0 cold", "spin 1 before")
    with recording(host, sampler):
        host.tell("spin 200 first", "spin 200 second")
    counts = samples()
    assert min(counts["first"], counts["second"]) > ENOUGH
    assert "before" not in counts and "[unknown]" not in counts
    assert report("out", "--by", "line")[0].name == "eval-1:2"
    assert "while (--n) {}" in run(TOOL, "annotate", "out", "second").stdout
    assert run(TOOL, "lint", "out").stdout.endswith("clean\n")
    (dump,) = Path("out").glob("*/jit-*.dump")
    assert listed(dump)[0][slot(0)] == "cold"
    stock = injected()
    assert "first" in stock and "second" in stock


def test_record_keeps_the_ir():
    with started(env={"JITSCOPE_DETAIL": "ir"}) as host:
        host.tell("open 0 vm")
        with recording(host):
            host.tell("spin 200 hot")
    assert "CountDown" in run(TOOL, "annotate", "out", "hot").stdout
    assert f"ir-{host.pid}.txt:2" in injected("--sort", "srcline")


def test_record_finds_later_scopes_and_children(host):
    with recording(host):
        host.tell("open 0 late", "spin 200 in_parent", "fork 0 in_child")
        wait_for(lambda: samples_so_far("in_child") > ENOUGH)
        host.tell("stop")
    assert samples()["in_parent"] > ENOUGH
    stock = injected()
    assert "in_parent" in stock and "in_child" in stock


def test_record_outlives_its_process(host):
    host.tell("open 0 vm")
    with recording(host) as tool:
        host.tell("spin 200 hot")
        wait_for(lambda: samples_so_far("hot") > ENOUGH)
        host.process.kill()
        assert tool.wait(60) == 0
    assert samples()["hot"] > ENOUGH


def test_a_process_with_its_own_dump_is_not_saved_twice():
    with started(env={"JITSCOPE": "jitdump", "JITSCOPE_DIR": os.getcwd()}) as host:
        host.tell("open 0 vm")
        with recording(host):
            host.tell("spin 200 hot")
    assert samples()["hot"] > ENOUGH
    assert len(list(Path("out").glob("jitscope-*"))) == 1


@pytest.mark.parametrize(
    "options", ["--pid --fork --kill-child --mount-proc", "--time --monotonic 86400 --fork"]
)
def test_other_namespaces(options):
    wrapper = [need("unshare"), "--map-root-user", *options.split()]
    if run(*wrapper, "true", status=None).returncode != 0:
        pytest.skip("such namespaces cannot be made here")
    with started(*wrapper, HOST) as host:
        host.tell("open 0 vm", "add 0 inside")
        assert code_of(host) == {slot(0): "inside"}
        with recording(host):
            host.tell("spin 200 first", "spin 200 second")
        host.end()
    assert min(samples()["first"], samples()["second"]) > ENOUGH
    assert "second" in injected()


def page_tracks():
    page = run(TOOL, "export", "out", "--format", "html", "-o", "-")
    assert page.stderr.count("counters.tsv") == 0
    data = page_data(page.stdout)
    return {track["name"]: track for track in data["tracks"]}


def test_counters_become_tracks(host):
    host.tell("open 0 vm", "counters 7 Compile queue")
    with recording(host):
        host.tell("loop 0 hot")
        file = Path("out/counters.tsv")
        wait_for(lambda: file.exists() and file.read_text().count("\tloops\ttotal") > 5)
        host.tell("spin 100 hot")
    tracks = page_tracks()
    assert set(tracks["Compile queue"]["value"]) == {7}
    assert tracks["loops"]["kind"] == "total" and max(tracks["loops"]["value"]) > 0
    assert "answer" not in tracks and "Failed outputs" not in tracks


def test_a_recorded_command_has_tracks_too():
    if not MINIJIT.exists():
        missing("minijit")
    run(TOOL, "record", "-o", "out", "--", MINIJIT, DEMO)
    assert max(page_tracks()["Address table, in all"]["value"]) > 0
    run(TOOL, "record", "-o", "out", "--", "true")
    assert not Path("out/counters.tsv").exists()


SPIN_JAVA = """
public class Spin {
    static long spin(long x) {
        for (int i = 0; i < 1000; i++) x = x * 31 + (x >> 7);
        return x;
    }
    public static void main(String[] arguments) {
        long x = 1;
        for (long round = 0; ; round++) {
            x = spin(x);
            if (round == 50000) System.out.println(x == 0 ? "zero" : "ok");
        }
    }
}
"""


@pytest.mark.wide
@pytest.mark.parametrize("command", ["record", "top"])
def test_a_running_jvm_gets_the_agent(command):
    if not list(BUILD.glob("adapters/*jvmti*.so")):
        missing("the JVM agent")
    Path("Spin.java").write_text(SPIN_JAVA)
    run(need("javac"), "Spin.java")
    with started(need("java"), "-XX:-UsePerfData", "-cp", ".", "Spin") as jvm:
        try:
            assert "has not loaded the jitscope library" in listed("-p", jvm.pid, status=1)[1]
            if command == "top":
                with background(TOOL, "top", "--switches", "-p", jvm.pid, "-i", "0.2") as tool:
                    read_until(tool.stdout, "Spin.")
            else:
                with recording(jvm, "perf", "--switches"):
                    wait_for(lambda: "Spin." in run(TOOL, "report", "out", status=None).stdout)
            assert any("Spin.spin" in name for name in listed("-p", jvm.pid)[0].values())
        finally:
            jvm.process.terminate()  # so that it removes its socket
            jvm.process.wait(60)
