"""The JVM's agent, loaded at the start and into a running JVM."""

import re
import signal
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from harness import BUILD, TOOL, missing, need, report, run
from live import background, listed, read_until, started, wait_for
from recording import both_samplers, record_command
from test_top import Terminal

pytestmark = pytest.mark.wide

AGENT = BUILD / "adapters/libjitscope_jvmti.so"
WITH_AGENT = f"-agentpath:{AGENT}"
HOT, CALLER, INLINED = "app.Work.hot(int)", "app.Work.caller(int)", "app.Work.mix(int)"

SOURCE = """package app;
import java.net.*;
public class Work {
    static volatile int sink;
    static int mix(int s) {
        return ((s * 31 + 7) % 1009 * 8191 + 3) % 10007 * 127 % 65521; // mixing
    }
    static int hot(int n) {
        int s = n;
        for (int i = 0; i < n; i++) s = ((s * 31 + i) % 1009 * 8191 + 3) % 10007; // looping
        return s;
    }
    static int outer(int n) {
        int s = n;
        for (int i = 0; i < n; i++) s = mix(s);
        return s;
    }
    static int caller(int n) {
        return n > 0 ? hot(n) : outer(-n);
    }
    static void shapes(long[][] a, String b, java.util.Map.Entry<?, ?>[] c, boolean d) {}
    static void visit() throws Exception {
        URL[] path = {Work.class.getProtectionDomain().getCodeSource().getLocation()};
        try (URLClassLoader loader = new URLClassLoader(path, null)) {
            Runnable guest = (Runnable) loader.loadClass("app.Work$Guest")
                .getConstructor().newInstance();
            for (int i = 0; i < 20000; i++) guest.run();
            System.out.println("ok");
            System.in.read();
            guest.run();
        }
    }
    public static class Guest implements Runnable {
        int runs;
        public void run() { runs++; }
    }
    public static void main(String[] words) throws Exception {
        int sign = words[0].equals("inline") ? -1 : 1, sum = 0;
        for (int i = 0; i < 20000; i++) {
            sum += caller(sign * 20);
            shapes(null, null, null, true);
        }
        if (words[0].equals("unload"))
            for (visit(); ; Thread.sleep(50)) System.gc();
        if (words[0].equals("forever"))
            for (System.out.println("ok"); ; ) sink = caller(100000);
        for (int i = 0; i < (words[0].equals("brief") ? 1 : 600); i++)
            sum += caller(sign * 100000);
        System.out.println(sum);
        System.exit(7);
    }
}
"""


def line_of(comment):
    return f"app/Work.java:{SOURCE[:SOURCE.index(comment)].count(chr(10)) + 1}"


@pytest.fixture(scope="module")
def java(tmp_path_factory):
    """The command up to its options. It waits for each compilation, and inlines only `mix`."""
    if not AGENT.exists():
        missing("the JVM's agent")
    folder = tmp_path_factory.mktemp("classes")
    (folder / "Work.java").write_text(SOURCE)
    run(need("javac"), "-J-XX:-UsePerfData", "-d", folder, folder / "Work.java")
    apart = ["app.Work::hot", "app.Work::outer", "app.Work::caller", "app.Work::shapes"]
    rules = ["quiet", *(f"dontinline,{method}" for method in apart)]
    options = ["-Xbatch", "-XX:-UsePerfData", *(f"-XX:CompileCommand={rule}" for rule in rules)]
    return [need("java"), *options, "-cp", folder]


@contextmanager
def running(java, *options, mode="forever"):
    with started(*java, *options, "app.Work", mode) as jvm:
        try:
            yield jvm
        finally:
            Path(f"/tmp/.java_pid{jvm.pid}").unlink(missing_ok=True)


def names(jvm):
    return list(listed("-p", jvm.pid)[0].values())


def has(text, among):
    return any(text in name for name in among)


def record(java, sampler, mode):
    words = [*java, "app.Work", mode]
    return run(*record_command(sampler, "--switches", "-o", "out", "--", *words), status=7)


def record_running(jvm, sampler):
    return run(*record_command(sampler, "--switches", "-o", "out", "-p", jvm.pid, "-d", 1.5)).stderr


def hottest(*options):
    return report("out", *options)[0].name


def check_hot_method():
    rows = report("out")
    assert rows[0].name.startswith(HOT) and rows[0].kind == "jit"
    assert hottest("--callers", HOT).startswith(CALLER)
    assert hottest("--by", "line") == line_of("// looping")
    assert hottest("--by", "tier") == "C2"
    named, unnamed = (sum(r.self for r in rows if r.kind == kind) for kind in ("jit", "unknown"))
    assert named >= 99 * unnamed


@both_samplers
def test_record_names_the_hot_method(java, sampler):
    output = record(java, sampler, "plain").stdout
    check_hot_method()
    assert output == run(*java, "app.Work", "plain", status=7).stdout


@both_samplers
def test_an_inlined_method_has_its_own_frame(java, sampler):
    record(java, sampler, "inline")
    assert hottest().startswith(INLINED)
    assert hottest("--callers", INLINED).startswith("app.Work.outer(int)")
    assert hottest("--by", "line") == line_of("// mixing")


@both_samplers
def test_record_loads_the_agent_once(java, sampler):
    with running(java, "-XX:+PreserveFramePointer") as jvm:
        assert "loaded libjitscope_jvmti.so" in record_running(jvm, sampler)
        check_hot_method()
        assert has(HOT, names(jvm))
        assert "libjitscope_jvmti" not in record_running(jvm, sampler)
        check_hot_method()
        jvm.process.terminate()
        assert jvm.process.stdout.read() == ""  # a stray SIGQUIT would print the threads
        assert jvm.process.wait(60) == 128 + signal.SIGTERM


def test_top_on_a_running_jvm(java):
    with running(java) as jvm, TemporaryDirectory(dir="/tmp") as folder:
        terminal = Terminal(f"{folder}/tmux")
        try:
            terminal.type(f"{TOOL} top --switches -p {jvm.pid} -i 0.2")
            wait_for(lambda: re.search(rf"% +C2 +{re.escape(HOT)}", terminal.text()))
            terminal.tmux("send-keys", "q")
            wait_for(lambda: not terminal.is_taken())
        finally:
            terminal.tmux("kill-server")
        assert jvm.process.poll() is None


def test_methods_and_stubs_are_listed_and_a_second_load_is_harmless(java):
    with running(java, WITH_AGENT, WITH_AGENT) as jvm:
        wait_for(lambda: has("app.Work.shapes(long[][], String, Map$Entry[], boolean)", names(jvm)))
        assert has("Interpreter", names(jvm)) and has("arraycopy", names(jvm))
        loaded = run(need("jcmd"), jvm.pid, "JVMTI.agent_load", AGENT)
        assert "return code: 0" in loaded.stdout
        assert sum(name.endswith("Interpreter") for name in names(jvm)) == 1


def test_a_replay_gives_the_stubs(java):
    with running(java) as jvm:
        run(need("jcmd"), jvm.pid, "JVMTI.agent_load", AGENT)
        found = names(jvm)
        assert has(HOT, found) and has("Interpreter", found) and has("arraycopy", found)


def test_unloaded_code_is_removed(java):
    with running(java, WITH_AGENT, mode="unload") as jvm:
        wait_for(lambda: has("Guest.run()", names(jvm)))
        print(file=jvm.process.stdin, flush=True)
        wait_for(lambda: not has("Guest.run()", names(jvm)))
        assert has("Interpreter", names(jvm))


@pytest.mark.parametrize(
    "option, reason",
    [("-Xrs", "does not handle SIGQUIT"), ("-XX:+DisableAttachMechanism", "DisableAttach")],
)
def test_a_jvm_that_cannot_take_the_signal_gets_none(java, option, reason):
    with running(java, option) as jvm:
        # Under -Xrs it listens from the start, until something cleans /tmp.
        socket = Path(f"/tmp/.java_pid{jvm.pid}")
        if option == "-Xrs":
            wait_for(socket.exists)
            socket.unlink()
        options = "--switches", "-o", "out", "-p", jvm.pid, "-d", 0.1
        with background(TOOL, "record", *options) as tool:
            assert "-agentpath:" in read_until(tool.stderr, reason)
            tool.communicate(timeout=60)
        jvm.process.terminate()
        assert jvm.process.stdout.read() == ""
        assert jvm.process.wait(60) != -signal.SIGQUIT


def test_options_name_outputs(java):
    run(*java, f"{WITH_AGENT}=jitdump", "app.Work", "brief", env={"JITSCOPE_DIR": "."}, status=7)
    (dump,) = Path().glob("*/jit-*.dump")
    assert has("Interpreter", listed(dump)[0].values())
    run(TOOL, "lint", dump)


def test_the_program_runs_on_after_a_bad_option(java):
    done = run(*java, f"{WITH_AGENT}=nonsense", "app.Work", "brief", status=7)
    assert done.stdout == run(*java, "app.Work", "brief", status=7).stdout
    assert done.stderr.count("jitscope:") == 1 and "nonsense" in done.stderr


@pytest.mark.usefixtures("java")
def test_it_exports_only_its_entry_points():
    symbols = run(need("nm"), "-D", "--defined-only", "--format=just-symbols", AGENT).stdout
    assert symbols.split() == ["Agent_OnAttach", "Agent_OnLoad"]
