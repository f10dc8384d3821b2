"""Native names that take more than a symbol table, and stacks that begin in musl."""

import http.server
import os
import re
import shutil
import threading
from pathlib import Path

import pytest

from harness import DEPS, TOOL, need, report, run
from perfdata import PerfData
from recording import OUT, both_samplers, record, started
from sampled import only_x86_64, stacks
from test_binaries import build, native, record_until_it_has_run

BASE = 0x10000000
RUST_NAMES = {
    "_ZN64_$LT$r..geometry..Grid$LT$T$GT$$u20$as$u20$r..geometry..Walk$GT$"
    "4walk17h34d8862e3c32dcd0E":
        "<r::geometry::Grid<T> as r::geometry::Walk>::walk",
    "_ZN1r4main17h0123456789abcdefE.llvm.4242": "r::main",
    "_RNvNtCs1234_6shapes8geometry4area": "shapes::geometry::area",
    "_RINvCs1234_6shapes3summEB2_": "shapes::sum::<u32>",
    "_ZN2vm3runEv": "vm::run()",
    "_Rubbish": "_Rubbish",
}
MOVER = """\
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>
#define HUGE (2 << 20)
__attribute__((noinline, aligned(HUGE), section("moved"))) void spin(void) {
    for (volatile long i = 0; i < 1000000; i++) {}
}
__attribute__((noinline, section("other"))) void imposter(void) {
    for (volatile int i = 2000000; i > 0; i--) {}
}
__asm__(".pushsection moved,\\"ax\\"\\n.subsection 1\\n.balign 2097152\\n.popsection");
int main(int count, char **words) {
    static char copy[4096];
    void (*volatile at)(void) = spin;
    memcpy(copy, count > 2 ? imposter : at, count > 2 ? 64 : sizeof copy);
    mmap(at, HUGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    memcpy(at, copy, sizeof copy);
    mprotect(at, HUGE, PROT_READ | PROT_EXEC);
    write(1, "\\n", 1);
    while (clock() < atof(words[1]) * CLOCKS_PER_SEC)
        at();
    return 0;
}
"""
THREADS = """\
#include <pthread.h>
#include <time.h>
static __attribute__((noinline)) void *spin(void *until) {
    while (clock() < (clock_t)until)
        for (volatile long i = 0; i < 5000000; i++) {}
    return 0;
}
int main(void) {
    pthread_t thread;
    spin((void *)150000);
    pthread_create(&thread, 0, spin, (void *)300000);
    return pthread_join(thread, 0);
}
"""


def sample_symbols(program, names):
    """A perf.data with one sample in each of these functions, as `nm` finds them now."""
    places = {words[2]: int(words[0], 16) for line in run(need("nm"), program).stdout.splitlines()
              if len(words := line.split()) == 3}
    data = PerfData()
    data.mmap(1, 1, BASE, 1 << 20, program)
    for name in names:
        data.sample(1, 2, BASE + places[name])
    return data.write(Path("perf.data"))


def library_of(names):
    lines = (f'"{name}": nop\n.size "{name}", .-"{name}"\n' for name in names)
    run(need("gcc"), "-shared", "-xassembler", "-", "-o", "names.so", input="".join(lines))
    return Path("names.so").resolve()


def test_rust_names_in_both_manglings():
    rows = report(sample_symbols(library_of(RUST_NAMES), RUST_NAMES))
    assert {row.name for row in rows} == set(RUST_NAMES.values())


def test_a_rust_name_that_expands_without_end_stays_mangled():
    digits = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
    name, last = "INvC1a1fTmmE", 8
    for _ in range(50):  # each tuple holds the one before twice
        back = f"B{digits[(last - 1) // 62]}{digits[(last - 1) % 62]}_"
        name, last = f"{name}T{back}{back}E", len(name)
    name = f"_R{name}E"
    assert report(sample_symbols(library_of([name]), [name]))[0].name == name


def test_compressed_symbols_beside_the_exported_ones():
    library = build("spin", "-shared", "-fPIC", output="work.so")
    data = sample_symbols(library, ["spin", "work"])
    run(need("objcopy"), "--only-keep-debug", library, "debug")
    run("objcopy", "-S", "--keep-symbol=spin", "debug", "mini")
    run(need("xz"), "mini")
    run("objcopy", "-S", library, "stripped")
    for packed, names in [(Path("mini.xz").read_bytes(), {"spin", "work"}),
                          (Path("mini.xz").read_bytes()[:99], {"[work.so]", "work"})]:
        Path("section").write_bytes(packed)
        run("objcopy", "--add-section", ".gnu_debugdata=section", "stripped", library)
        os.utime(data)
        assert {row.name for row in report(data)} == names


@pytest.fixture
def server(monkeypatch):
    """A stand-in for debuginfod on loopback, which serves the folder `served`."""
    requests = []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_request(self, *_):
            requests.append(self.path)

    Path("served").mkdir()
    folder = Path("served").resolve()
    with http.server.HTTPServer(("127.0.0.1", 0), lambda *a: Handler(*a, directory=folder)) as own:
        thread = threading.Thread(target=own.serve_forever, args=(0.02,))
        thread.start()
        monkeypatch.setenv("DEBUGINFOD_URLS", f"http://127.0.0.1:{own.server_port}")
        monkeypatch.setenv("DEBUGINFOD_CACHE_PATH", str(Path("cache").resolve()))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield requests
        own.shutdown()
        thread.join()


def test_debuginfod_is_asked_only_with_the_option(server):
    program = build("spin", "-Wl,--build-id=0xabcdef0123456789")
    served = Path("served/buildid/abcdef0123456789")
    served.mkdir(parents=True)
    run(need("objcopy"), "--only-keep-debug", program, served / "debuginfo")
    run("objcopy", "-S", program)
    record("ptrace", program)
    shutil.move(program, "stripped")
    assert native()[0].name == "[app]"
    assert "--debuginfod" in run(TOOL, "report").stderr
    assert not server

    done = run(TOOL, "report", "--debuginfod", env={"DEBUGINFOD_URLS": ""})
    assert "no server to ask" in done.stderr
    assert native(OUT, "--debuginfod")[0].name == "spin"
    assert f"/buildid/{served.name}/debuginfo" in server
    server.clear()
    assert re.search(r"work\.c:[478]$", native(OUT, "--by", "line")[0].name)  # from the cache
    assert not server


def test_debuginfod_gives_a_missing_binary_but_not_another_build(server):
    program = build("spin", "-Wl,--build-id=0xabcdef0123456789")
    served = Path("served/buildid/abcdef0123456789")
    served.mkdir(parents=True)
    record("ptrace", program)
    (OUT / "binaries.bin").unlink()
    shutil.move(program, served / "executable")
    assert native(OUT, "--debuginfod")[0].name == "spin"
    shutil.rmtree("cache")
    shutil.move(build("other"), served / "executable")
    assert native(OUT, "--debuginfod")[0].name == "[app]"


def build_mover():
    run(need("gcc"), "-O0", "-no-pie", "-xc", "-", "-o", "mover", input=MOVER)


@only_x86_64
@both_samplers
def test_text_that_moves_to_huge_pages(sampler):
    build_mover()
    record(sampler, "./mover", 0.3)
    assert stacks(OUT).most_common(1)[0][0][-2:] == ("main", "spin")
    record(sampler, "./mover", 0.3, "with other code")
    assert report(OUT)[0].name == "[unknown]"


@only_x86_64
def test_text_that_moved_before_attaching():
    build_mover()
    with started("./mover", 60) as process:
        process.stdout.readline()
        record_until_it_has_run(process, "perf")
    assert report(OUT)[0].name == "spin"


@pytest.mark.wide
def test_node_on_large_pages():
    script = "while (process.cpuUsage().user < 4e5) JSON.stringify(Array(9999).fill({a: 1.5}))"
    record("perf", need(DEPS / "node22/bin/node"), "--use-largepages=on", "-e", script)
    rows = report(OUT, "--frames", "all")
    assert sum(row.self for row in rows if row.kind == "unknown") < sum(r.self for r in rows) / 20
    assert any("JsonStringifier" in row.name for row in rows)


@pytest.mark.wide
@only_x86_64
@pytest.mark.parametrize("flags", [[], ["-static"]], ids=["shared", "static"])
def test_stacks_that_begin_in_musl_are_whole(flags):
    run(need("musl-gcc"), "-O0", *flags, "-xc", "-", "-o", "threads", input=THREADS)
    record("ptrace", "./threads")
    spinning = [stack for stack in stacks(OUT) if stack[-1] == "spin"]
    assert {"main" in stack for stack in spinning} == {True, False}
    assert not [stack for stack in spinning if stack[0] == "[stack cut]"]
