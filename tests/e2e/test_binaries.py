"""A recording names native code after its files have been rebuilt, replaced or deleted."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest

from harness import DEPS, ROOT, TOOL, need, report, run
from recording import OUT, both_samplers, container, let_it_run, record, record_command, started
from sampled import instructions, only_x86_64, stacks

# It works by CPU time, so it has its samples on a loaded machine too.
WORK = """\
#include <time.h>
volatile unsigned counter;
static inline __attribute__((always_inline)) void step(unsigned i) {
    counter += i * i;
}
static __attribute__((noinline)) void SPIN(void) {
    for (unsigned i = 0; i < 1000000; i++)
        step(i);
    counter += (unsigned)time(0);
}
void work(double seconds) {
    for (clock_t end = clock() + seconds * CLOCKS_PER_SEC; clock() < end;)
        SPIN();
}
"""
MAIN = """\
#include <stdlib.h>
void work(double);
int main(int count, char **words) { work(count > 1 ? atof(words[1]) : 0.2); return 0; }
"""
LOADER = """\
#include <dlfcn.h>
#include <stdlib.h>
#include <unistd.h>
int main(int count, char **words) {
    void *library = dlopen("./work.so", RTLD_NOW);
    unlink("work.so");
    write(1, "\\n", 1);
    ((void (*)(double))dlsym(library, "work"))(atof(words[1]));
    return 0;
}
"""
STORED = ROOT / "tests/released/binaries-1.tar.zst"


def build(spin="spin", *flags, output="app"):
    Path("work.c").write_text(WORK)
    Path("main.c").write_text(MAIN)
    main = [] if "-shared" in flags else ["main.c"]
    run(need("gcc"), "-O1", "-g", f"-DSPIN={spin}", *flags, "work.c", *main, "-o", output)
    return Path(output).resolve()


def build_loader():
    build("spin", "-shared", "-fPIC", output="work.so")
    run("gcc", "-O1", "-xc", "-", "-o", "loader", "-ldl", input=LOADER)


def native(recording=OUT, *options):
    return [row for row in report(recording, *options) if row.kind == "native"]


def record_until_it_has_run(process, sampler, prefix=()):
    with started(*prefix, *record_command(sampler, "-p", process.pid)) as recorder:
        if not any("recording process" in line for line in recorder.stderr):
            pytest.skip("this machine forbids attaching")
        let_it_run(process.pid, 0.4)
        recorder.terminate()
        assert recorder.wait() == 0


def without_map_files():
    """Starts a command line that may not open /proc/PID/map_files, like any ordinary user."""
    drop = ["--bounding-set", "-sys_admin,-checkpoint_restore", "--inh-caps", "-all"]
    if os.geteuid() != 0:
        return []
    if run(need("setpriv"), *drop, "true", status=None).returncode != 0:
        pytest.skip("capabilities cannot be dropped here")
    return ["setpriv", *drop]


def may_open_map_files():
    try:
        next(Path("/proc/self/map_files").iterdir()).open("rb").close()
    except OSError:
        return False
    return True


@both_samplers
@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_all_is_the_same_after_a_rebuild(sampler, build_id):
    record(sampler, build("spin", f"-Wl,--build-id={build_id}"))

    def views():
        return (native(), native(OUT, "--by", "line", "--inline"), instructions(OUT, "spin"),
                run(TOOL, "annotate", OUT, "spin").stdout)

    before = views()
    assert before[0][0].name == "spin"
    assert {"step", "time@plt"} <= {row[key] for row in before[2] for key in ("inlined", "target")}
    assert "counter += i * i;" in before[3]
    build("other", "-O0", f"-Wl,--build-id={build_id}")
    Path("work.c").write_text("")
    os.utime(OUT / "perf.data")  # as copying the recording does
    assert views() == before
    Path("app").unlink()
    assert views() == before


def test_only_what_was_sampled_is_kept():
    Path("cold.c").write_text(
        "".join(f"int cold_{i}(int x) {{ return x * {i} + {i * i}; }}\n" for i in range(1000))
    )
    program = build("spin", "cold.c", "-O0")
    record("ptrace", "--no-sources", program)
    assert (OUT / "binaries.bin").stat().st_size < program.stat().st_size / 20
    assert not (OUT / "sources.bin").exists()


def test_recording_again_keeps_nothing_of_the_old_binaries():
    record("ptrace", build())
    record("ptrace", "true")
    assert not any(b"/app" in path.read_bytes() for path in OUT.iterdir())


def test_a_source_that_is_newer_than_its_binary_is_not_kept():
    program = build()
    Path("work.c").write_text("edited\n" * 20)
    os.utime("work.c", (program.stat().st_mtime + 10,) * 2)
    record("ptrace", program)
    Path("work.c").unlink()
    assert "edited" not in run(TOOL, "annotate", OUT, "spin").stdout


def test_diff_across_a_rebuild():
    record("ptrace", "-o", "old", build("first"))
    record("ptrace", "-o", "new", build("second"))
    text = run(TOOL, "diff", "old", "new", "--format", "json").stdout
    assert {"first", "second", "work"} <= {row["name"] for row in json.loads(text)["rows"]}
    assert "[app]" not in text


@both_samplers
def test_two_builds_at_one_path_in_one_recording(sampler):
    build("first")
    build("second", "-O0", output="next")
    record(sampler, "sh", "-c", "./app && rm app && cp next app && ./app && rm app next")
    assert {row.name for row in native()[:2]} == {"first", "second"}


def test_a_binary_that_is_overwritten_in_place_gets_no_other_ones_names():
    build("first")
    build("second", output="next")
    record("ptrace", "sh", "-c", "./app 0.4 && cat next > app && ./app 0.1")
    rows = native()
    assert [row.name for row in rows[:2]] == ["[app]", "second"]
    assert "overwritten" in run(TOOL, "report", OUT).stderr


@both_samplers
def test_a_deleted_library(sampler):
    if not may_open_map_files():
        pytest.skip("only a privileged user can open a deleted file")
    build_loader()
    record(sampler, "./loader", 0.3)
    assert native()[0].name == "spin"
    assert stacks(OUT).most_common(1)[0][0][-3:] == ("main", "work", "spin")


@only_x86_64
def test_a_deleted_library_is_read_from_memory_without_privilege():
    build_loader()
    prefix = without_map_files()
    with started(*prefix, "./loader", 60) as process:
        process.stdout.readline()
        record_until_it_has_run(process, "ptrace", prefix)
    stack = stacks(OUT).most_common(1)[0][0]
    assert stack[-3:] == ("main", "work", "[work.so (deleted)]") and stack[0] == "_start"
    assert "only its exported names" in run(TOOL, "report").stderr


@both_samplers
def test_a_binary_that_exists_only_in_a_container(sampler):
    program = build()
    script = 'cp /proc/self/fd/8 /tmp/inner && exec /tmp/inner 0.3'
    record(sampler, "sh", "-c", 'exec "$@" 8<app', "sh", *container(need("sh"), "-c", script))
    program.unlink()
    assert native()[0].name == "spin"


def test_each_period_stands_alone():
    record("ptrace", "--every", "200ms", build(), 0.7)
    Path("app").unlink()
    names = {row.name for row in native()}
    assert "spin" in names and "[app]" not in names
    assert len(list(OUT.glob("*/binaries.bin"))) >= 2


def test_more_files_than_are_held_open():
    build()
    for number in range(80):
        shutil.copy("app", f"app{number}")
    record("perf", "sh", "-c", 'for one in app?*; do "./$one" 0.01; done')
    before = native()
    for program in Path().glob("app*"):
        program.unlink()
    assert native() == before and sum(row.name == "spin" for row in before) > 70


@pytest.mark.wide
def test_the_kernels_names_are_kept_in_a_long_recording():
    busy = "ulimit -t 2; exec dd if=/dev/zero of=/dev/null bs=1M"
    record("perf", "-F", 10000, "sh", "-c", busy, status=None)
    before = [row for row in report(OUT) if row.kind == "kernel"]
    if sum(row.self for row in before) < 10000 or before[0].name == "[kernel]":
        pytest.skip("the kernel may not be profiled here, or not so often")
    store = bytearray((OUT / "binaries.bin").read_bytes())
    store[store.index(b"[kernel.kallsyms]") - 32] ^= 1  # its build id, as on another machine
    (OUT / "binaries.bin").write_bytes(store)
    assert [row for row in report(OUT) if row.kind == "kernel"] == before


def test_a_damaged_store_is_told_of_and_the_files_are_used():
    record("ptrace", build())
    whole = (OUT / "binaries.bin").read_bytes()
    for damaged in (whole[:40], b"JSCPBIN2" + whole[8:], whole.replace(b"\x28\xb5\x2f", b"???")):
        (OUT / "binaries.bin").write_bytes(damaged)
        assert native()[0].name == "spin"
    Path("app").unlink()
    assert native()[0].name == "[app]"
    assert re.search(r"binaries.bin: its part for \S*app is damaged", run(TOOL, "report").stderr)


def test_the_stored_recording_of_version_1():
    """Never record it again."""
    assert native(STORED)[0].name == "spin"
    assert native(STORED, "--by", "line", "--inline")[0].name.endswith("work.c:4")
    listing = run(TOOL, "annotate", STORED, "spin").stdout
    assert "counter += i * i;" in listing and "time@plt" in listing


@pytest.mark.wide
def test_a_jvm_that_was_upgraded_while_it_ran():
    if not may_open_map_files():
        pytest.skip("only a privileged user can open a deleted file")
    home = Path(need(DEPS / "jdk21/bin/java")).resolve().parents[1]
    run("cp", "-rs", home, "jdk")
    for name in ("bin/java", "lib/libjli.so", "lib/server/libjvm.so"):
        Path("jdk", name).unlink()
        shutil.copy(home / name, Path("jdk", name))
    source = ROOT / "tests/runtimes/jvm/Server.java"
    with started("jdk/bin/java", "-XX:-UsePerfData", source) as jvm:
        assert jvm.stdout.readline() == "ok\n"
        shutil.rmtree("jdk")
        record_until_it_has_run(jvm, "perf")
    assert any(row.name.startswith("Server.spin(int)") for row in report(OUT))
