"""Small recordings with known contents, for the tests of `jitscope export`."""

from jitfiles import Dump
from perfdata import Event, PerfData

MS = 1_000_000
START = 1000 * MS
COUNTERS_HEADER = "time\tpid\tscope\tname\tkind\tunit\tscale\tvalue\tdisplay_name"

MAIN, SLOW_FIB, FAST_FIB, WORK = (
    "JS:~main app.js:7:1", "JS:^fib app.js:1:1", "JS:*fib app.js:1:1", "JS:+work app.js:9:1"
)
# The stacks of usual(), outermost first.
FOLDED = {
    (MAIN,): 10,
    (MAIN, SLOW_FIB): 20,
    (MAIN, FAST_FIB, FAST_FIB): 10,
    (MAIN, FAST_FIB): 40,
    (WORK,): 20,
}
SOURCE = "function fib(n) {\n  if (n < 2) return n;\n  return fib(n - 1) + fib(n - 2);\n}\n"
# push rbp; mov rbp, rsp; add rax, rdi; pop rbp; ret
CODE = bytes.fromhex("55 4889e5 4801f8 5d c3").ljust(16, b"\x90")

# Each name, and how it must be shown.
HOSTILE = {
    b"</script><img src=x onerror=alert(1)>": "</script><img src=x onerror=alert(1)>",
    b"<!--<script>": "<!--<script>",
    b"line\nbreak\r\ttab": "line\\x0abreak\\x0d\\x09tab",
    b"semi;colon 5": "semi;colon 5",
    b"\"quote' \\ &amp; %s": "\"quote' \\ &amp; %s",
    b"\x1b[31mred\xff": "\\x1b[31mred\\xff",
    b"Foo::leaf<T>(int)": "Foo::leaf<T>(int)",
    b"__proto__": "__proto__",
    b"ends:12": "ends:12",
    "naïve🔥".encode(): "naïve🔥",
}


def begin(folder, pid=7, event=Event()):
    folder.mkdir()
    data = PerfData(events=(event,))
    data.exec(pid=pid, time=1, name="vm")
    data.mmap(pid=pid, time=2, start=0x10000, length=0x100000)
    data.marker(pid=pid, time=3, path=folder / f"jit-{pid}.dump")
    return data, Dump(pid=pid)


def finish(folder, data, *dumps):
    data.write(folder / "perf.data")
    for dump in dumps:
        dump.write(folder)
    return folder


def usual(folder):
    """A sample each millisecond for 100 ms, while fib is optimised and work is moved."""
    data, dump = begin(folder)
    data.fork(pid=7, time=4, parent=7, tid=8)
    data.comm(pid=7, time=5, name="worker", tid=8)
    dump.source("app.js", SOURCE)
    dump.load(0x10000, CODE, MAIN)
    dump.load(0x11000, CODE, SLOW_FIB)
    dump.load(0x13000, CODE, WORK)
    dump.lines(0x12000, [(0, "app.js", 1), (4, "app.js", 3), (7, "app.js", 4)])
    dump.load(0x12000, CODE, FAST_FIB, time=START + 29_900_000)
    dump.unload(0x11000, len(CODE), time=START + 50 * MS)
    dump.move(0x13000, 0x14000, len(CODE), index=3, time=START + 89_500_000)

    stacks = [[0x10004]] * 10 + [[0x11004, 0x10007]] * 20 + [[0x12004, 0x12008, 0x10007]] * 10
    stacks += [[0x12004, 0x10007]] * 40 + [[0x13004]] * 10 + [[0x14004]] * 10
    for i, stack in enumerate(stacks):
        data.sample(pid=7, time=START + i * MS, stack=stack, tid=7 if i < 80 else 8)

    (folder / "counters.tsv").write_text(
        f"{COUNTERS_HEADER}\n"
        f"{START}\t7\tvm\tqueue\tgauge\t\t1\t2\tCompile queue\n"
        f"{START}\t7\tvm\tallocated\ttotal\tMB\t0.001\t0\t\n"
        f"{START + 20 * MS}\t7\tvm\tqueue\tgauge\t\t1\t5\tCompile queue\n"
        f"{START + 20 * MS}\t7\tvm\tallocated\ttotal\tMB\t0.001\t40\t\n"
    )
    return finish(folder, data, dump)


def slower(folder, event=Event()):
    """A later version of usual(), ten lines further down: fib takes longer, and work is gone."""
    data, dump = begin(folder, event=event)
    dump.load(0x10000, CODE, "JS:~main app.js:17:1")
    dump.load(0x12000, CODE, "JS:*fib app.js:11:1")
    for i, stack in enumerate([[0x10004]] * 10 + [[0x12004, 0x10007]] * 190):
        data.sample(pid=7, time=START + i * MS, stack=stack)
    return finish(folder, data, dump)


def named(folder, names, pid=7, source=None):
    """One function and one sample for each name. With a source, that is the line of each."""
    data, dump = begin(folder, pid)
    if source:
        dump.source("a.js", source)
    for i, name in enumerate(names):
        if source:
            dump.lines(0x10000 + 16 * i, [(0, "a.js", 1)])
        dump.load(0x10000 + 16 * i, CODE, name)
        data.sample(pid=pid, time=START + i * MS, stack=0x10004 + 16 * i)
    return finish(folder, data, dump)


def many(folder):
    """300 functions in 100 files."""
    return named(folder, [f"JS:*f{i:03} /srv/lib/part{i % 100}.js:{i + 1}:1" for i in range(300)])


def recursive(folder):
    """One sample, in which fib is at its third line five times."""
    data, dump = begin(folder)
    dump.source("app.js", SOURCE)
    dump.lines(0x12000, [(0, "app.js", 1), (4, "app.js", 3), (7, "app.js", 4)])
    dump.load(0x12000, CODE, FAST_FIB)
    data.sample(pid=7, time=START, stack=[0x12004] + [0x12007] * 4)
    return finish(folder, data, dump)


def deep(folder):
    """Most time is in line 180 of `hot`, 2,000 frames down, and a little on many lines above it."""
    data, dump = begin(folder)
    dump.source("long.js", "".join(f"line {i}\n" for i in range(1, 201)))
    dump.load(0x10000, CODE, SLOW_FIB)
    dump.load(0x11000, CODE, MAIN)
    dump.lines(0x12000, [(i, "long.js", 20 * i) for i in range(1, 10)])
    dump.load(0x12000, CODE, "JS:*hot long.js:1:1")
    for i, offset in enumerate([*range(1, 10), 9, 9]):
        stack = [0x12000 + offset] + [0x10007] * 1998 + [0x11007]
        data.sample(pid=7, time=START + i * MS, stack=stack)
    return finish(folder, data, dump)


def inlined(folder, outer=0, lost=0):
    """One sample in `inner`, which was inlined into `outer`, and so many in that."""
    data, dump = begin(folder)
    calls = [(0, "inner", "a.js", 5, 0)]
    dump.detail(0x10000, "outer", "opt", calls=calls, inlined=[(4, 1), (7, 0)])
    dump.lines(0x10000, [(0, "a.js", 4), (4, "b.js", 20), (7, "a.js", 6)])
    dump.load(0x10000, CODE, "outer")
    for i, address in enumerate([0x10004] + [0x10007] * outer):
        data.sample(pid=7, time=START + i * MS, stack=address)
    if lost:
        data.lost(lost)
    return finish(folder, data, dump)


def forked(folder):
    """Process 7 loads `early`, forks process 9, and loads `late`. Process 9 loads `own`."""
    data, parent = begin(folder)
    child = Dump(pid=9)
    parent.load(0x10000, CODE, "early", time=100)
    data.fork(pid=9, time=200, parent=7)
    data.marker(pid=9, time=210, path=folder / "jit-9.dump")
    parent.load(0x11000, CODE, "late", time=300)
    child.load(0x12000, CODE, "own", time=300)
    for i, pid in enumerate([7, 7, 9]):
        data.sample(pid=pid, time=START + i * MS, stack=0x10004)
    return finish(folder, data, parent, child)
