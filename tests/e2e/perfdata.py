"""Builds perf.data files for tests.

    data = PerfData()
    data.exec(pid=7, time=1, name="vm")
    data.mmap(pid=7, time=2, start=0x1000, length=0x1000)
    data.marker(pid=7, time=3, path=folder / "jit-7.dump")
    data.sample(pid=7, time=10, stack=[0x1010, 0x1100])     # innermost first
    data.write(folder / "perf.data")

Times are nanoseconds. The stack's later addresses are return addresses, looked up minus one.
"""

import struct
from collections import namedtuple

IP, TID, TIME, CALLCHAIN, ID, CPU, PERIOD, IDENTIFIER = 1, 2, 4, 32, 64, 128, 256, 1 << 16
USUAL = IP | TID | TIME | CALLCHAIN | PERIOD
KERNEL_CONTEXT, USER_CONTEXT, DEFERRED_CONTEXT = 2**64 - 128, 2**64 - 512, 2**64 - 640
KERNEL_START = 0xFFFF800000000000
MONOTONIC = 1
CHUNK = 60000

Event = namedtuple("Event", "name type config fields", defaults=("cpu-clock", 1, 0, USUAL))


def padded(text):
    """A NUL-ended text, padded to 8 bytes."""
    raw = text if isinstance(text, bytes) else str(text).encode()
    return raw + bytes(8 - len(raw) % 8)


def zstd_stored(raw):
    """A zstd frame that holds `raw` in uncompressed blocks, left open as perf leaves it."""
    blocks = (raw[at:at + CHUNK] for at in range(0, len(raw), CHUNK))
    return b"\x28\xb5\x2f\xfd\x00\x58" + b"".join(
        (len(block) << 3).to_bytes(3, "little") + block for block in blocks
    )


class PerfData:
    """`clock` is None for perf's default clock. `order` is "<" or ">"."""

    def __init__(self, events=(Event(),), clock=MONOTONIC, order="<"):
        self.events, self.clock, self.order = events, clock, order
        self.records = []
        self.features = {3: self.string("host"), 6: self.string("x86_64")}

    def pack(self, layout, *values):
        return struct.pack(self.order + layout, *values)

    def string(self, text):
        return self.pack("I", len(padded(text))) + padded(text)

    def encode(self, kind, body, misc=0):
        return self.pack("IHH", kind, misc, 8 + len(body)) + body

    def record(self, kind, body=b"", misc=0):
        self.records.append(self.encode(kind, body, misc))

    def fields(self, event, *choices):
        return b"".join(raw for bit, raw in choices if self.events[event].fields & bit)

    def timed(self, kind, body, pid, tid, time, misc=0):
        """A kernel record, with the identifying fields at its end."""
        own_id = self.pack("Q", 100)
        trailer = self.fields(
            0,
            (TID, self.pack("II", pid, tid)),
            (TIME, self.pack("Q", time)),
            (ID, own_id),
            (CPU, bytes(8)),
            (IDENTIFIER, own_id),
        )
        self.record(kind, body + trailer, misc)

    def comm(self, pid, time, name, tid=None, misc=0):
        self.timed(3, self.pack("II", pid, tid or pid) + padded(name), pid, tid or pid, time, misc)

    def exec(self, pid, time, name):
        self.comm(pid, time, name, misc=0x2000)

    def fork(self, pid, time, parent, tid=None):
        """A new process, or with `tid` and pid == parent a new thread."""
        body = self.pack("IIIIQ", pid, parent, tid or pid, parent, time)
        self.timed(7, body, parent, parent, time)

    def mmap(self, pid, time, start, length, path="//anon", offset=0):
        body = self.pack("IIQQQ24xII", pid, pid, start, length, offset, 5, 2) + padded(path)
        self.timed(10, body, pid, pid, time, misc=2)

    def marker(self, pid, time, path):
        """The mapping by which a runtime announces its jitdump."""
        self.mmap(pid, time, 0x7F0000000000 + 0x1000 * len(self.records), 0x1000, path)

    def lost(self, count):
        self.timed(2, self.pack("QQ", 100, count), 0, 0, 0)

    def round(self):
        self.record(68)

    def wall_clock(self, time, seconds):
        """Says that `time` was `seconds` after 1970."""
        self.features[29] = self.pack("IIQQ", 1, self.clock, int(seconds * 1e9), time)

    def sample(self, pid, time, stack, tid=None, period=1000000, event=0, tail=()):
        """`stack` is an address or a list of them. `tail` is more raw words for the chain."""
        stack = [stack] if isinstance(stack, int) else list(stack)
        kernel = [address for address in stack if address >= KERNEL_START]
        user = stack[len(kernel):]
        chain = [KERNEL_CONTEXT] * bool(kernel) + kernel + [USER_CONTEXT] * bool(user) + user
        chain += tail
        own_id = self.pack("Q", 100 + event)
        body = self.fields(
            event,
            (IDENTIFIER, own_id),
            (IP, self.pack("Q", stack[0])),
            (TID, self.pack("II", pid, tid or pid)),
            (TIME, self.pack("Q", time)),
            (ID, own_id),
            (CPU, bytes(8)),
            (PERIOD, self.pack("Q", period)),
            (CALLCHAIN, self.pack(f"{len(chain) + 1}Q", len(chain), *chain)),
        )
        self.record(9, body, misc=1 if kernel else 2)

    def compress(self, kind=81, chunk=CHUNK):
        """Packs the records so far into compressed records of type 81 or 83."""
        packed, self.records = zstd_stored(b"".join(self.records)), []
        for at in range(0, len(packed), chunk):
            piece = packed[at:at + chunk]
            if kind == 83:
                piece = self.pack("Q", len(piece)) + piece + bytes(-len(piece) % 8)
            self.record(kind, piece)

    def attr(self, event, size=128):
        flags = bytearray(8)
        for bit in [8, 9, 10, 18, 23] + [25] * (self.clock is not None):
            flags[bit // 8] |= 1 << (bit % 8 if self.order == "<" else 7 - bit % 8)
        front = self.pack("IIQQQQ", event.type, size, event.config, 1000, event.fields, 0)
        return (front + flags + self.pack("44xi32x", self.clock or 0))[:size]

    def all_features(self):
        names = self.pack("II", len(self.events), 128)
        for number, event in enumerate(self.events):
            names += self.attr(event) + self.pack("I", 1) + self.string(event.name)
            names += self.pack("Q", 100 + number)
        return sorted({**self.features, 12: names}.items())

    def as_pipe(self):
        parts = [self.pack("QQ", 0x32454C4946524550, 16)]
        for number, event in enumerate(self.events):
            parts.append(self.encode(64, self.attr(event) + self.pack("Q", 100 + number)))
        parts += [self.encode(80, self.pack("Q", bit) + raw) for bit, raw in self.all_features()]
        return b"".join(parts + self.records)

    def as_file(self, killed=False, attr_size=128):
        """With `killed`, the file is as perf leaves it when it cannot finish."""
        count = len(self.events)
        ids = self.pack(f"{count}Q", *range(100, 100 + count))
        attrs = b"".join(
            self.attr(event, attr_size) + self.pack("QQ", 104 + 8 * number, 8)
            for number, event in enumerate(self.events)
        )
        data, start = b"".join(self.records), 104 + len(ids) + len(attrs)
        features = [] if killed else self.all_features()
        table, at = b"", start + len(data) + 16 * len(features)
        for _, raw in features:
            table += self.pack("QQ", at, len(raw))
            at += len(raw)
        header = self.pack(
            "7Q16xQ24x",
            0x32454C4946524550, 104, attr_size + 16,
            104 + len(ids), len(attrs),
            start, 0 if killed else len(data),
            sum(1 << bit for bit, _ in features),
        )
        return header + ids + attrs + data + table + b"".join(raw for _, raw in features)

    def write(self, path, pipe=False, **options):
        path.write_bytes(self.as_pipe() if pipe else self.as_file(**options))
        return path
