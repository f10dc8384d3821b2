"""Builds jitdumps and perf maps for tests, sound or faulty.

    dump = Dump(pid=7)
    dump.lines(0x1000, [(0, "a.js", 10), (16, "a.js", 20), (32, "a.js", 20)])
    dump.load(0x1000, 32, "f", time=500)
    path = dump.write(folder)  # folder/jit-7.dump

Each record method appends one record and gives its offset. A record with no `time` comes 1 ns
after the one before it. `dump.data` is the file so far, for tests that damage it.
"""

import struct
from pathlib import Path

LOAD, MOVE, DEBUG_INFO, CLOSE, UNWINDING_INFO = range(5)
DETAIL, UNLOAD, SOURCE, IMAGE, UNWINDING = range(1, 6)
V8 = 0xDEADBEEF  # the header's reserved word in V8's dumps


def encode(text):
    return text if isinstance(text, bytes) else text.encode()


class Dump:
    def __init__(self, pid=1, order="<", version=1, flags=0, machine=62, reserved=0, size=40):
        self.pid, self.order = pid, order
        self.time, self.index = 1000, 0
        header = self.pack("6I2Q", 0x4A695444, version, size, machine, reserved, pid, 1, flags)
        self.data = bytearray(header.ljust(size, b"\0"))

    def pack(self, layout, *values):
        return struct.pack(self.order + layout, *values)

    def record(self, kind, body=b"", time=None):
        self.time = self.time + 1 if time is None else time
        offset = len(self.data)
        self.data += self.pack("IIQ", kind, 16 + len(body), self.time) + body
        return offset

    def load(self, address, code, name, time=None, index=None, pid=None, padding=0, ids="II"):
        """`code` is the bytes, or a size. `ids` is the layout of pid and tid."""
        self.index += 1
        if isinstance(code, int):
            code = self.pack("I", self.index).ljust(code, b"\x90")[:code]
        pid = self.pid if pid is None else pid
        index = self.index if index is None else index
        fields = self.pack(ids + "4Q", pid, pid, address, address, len(code), index)
        return self.record(LOAD, fields + encode(name) + b"\0" + code + bytes(padding), time)

    def move(self, old, new, size, index, time=None):
        body = self.pack("II5Q", self.pid, self.pid, new, old, new, size, index)
        return self.record(MOVE, body, time)

    def lines(self, address, entries, bias=0, time=None, align=1):
        """Entries are (offset, file, line) or (offset, file, line, column)."""
        body = self.pack("QQ", address, len(entries))
        for offset, file, line, *column in entries:
            body += self.pack("Qii", address + offset + bias, line, column[0] if column else 0)
            body += encode(file) + b"\0"
        return self.record(DEBUG_INFO, body + bytes(-len(body) % align), time)

    def unwinding(self, code_size, mapped=True, header_first=False, skew=0, extension_at=None):
        """Tables for x86-64 code that starts with `push rbp; mov rbp, rsp`."""
        padded = (code_size + 7) // 8 * 8 + skew
        cie = self.pack("II", 20, 0) + bytes.fromhex("017a520001781001 1b0c070890010000")
        fde = self.pack("IIiI", 24, len(cie) + 4, -(padded + len(cie) + 8), code_size)
        frame = cie + fde + bytes.fromhex("00410e108602430d06000000") + bytes(4)
        size = len(frame)
        header = b"\x01\x1b\x03\x3b"
        header += self.pack("iIii", -(size + 4), 1, -(padded + size), len(cie) - size)
        data = header + frame if header_first else frame + header
        body = self.pack("3Q", len(data), len(header), len(data) if mapped else 0) + data
        if extension_at is not None:
            return self.extension(UNWINDING, extension_at, body)
        return self.record(UNWINDING_INFO, body)

    def close(self):
        return self.record(CLOSE)

    def extension(self, kind, address, body, time=None, version=1):
        start = self.pack("QQIHH", address, 0, 0x5043534A, version, kind)
        return self.record(DEBUG_INFO, start + body, time)

    def unload(self, address, size, time=None):
        return self.extension(UNLOAD, address, self.pack("Q", size), time)

    def source(self, name, text):
        name, text = encode(name) + b"\0", encode(text)
        return self.extension(SOURCE, 0, self.pack("II", len(name), len(text)) + name + text)

    def image(self, base, size, path, signature, time=None):
        path, signature = encode(str(path)) + b"\0", encode(signature) + b"\0"
        body = self.pack("QII", size, len(path), len(signature)) + path + signature
        return self.extension(IMAGE, base, body, time)

    def detail(self, address, name, tier="", position=("", 0, 0), kind=0, **tables):
        """The tables are `lines`, `calls`, `inlined` and `ir`, with rows as in docs/formats.md and
        strings in place of their offsets. Giving `lines` sets the flag for an IR listing."""
        strings = bytearray(1)

        def word(value):
            if isinstance(value, int):
                return value
            strings.extend(encode(value) + b"\0")
            return len(strings) - len(encode(value)) - 1

        parts = [tables.get(part, []) for part in ("lines", "calls", "inlined", "ir")]
        head = [word(value) for value in (int("lines" in tables), kind, name, tier, *position)]
        rows = [word(value) for part in parts for row in part for value in row]
        words = head + [len(part) for part in parts] + [0, len(strings)] + rows
        size = 4 + 4 * len(words) + len(strings)
        body = self.pack(f"{len(words) + 1}I", size, *words) + strings
        return self.extension(DETAIL, address, body)

    def write(self, folder):
        return save(Path(folder) / f"jit-{self.pid}.dump", self.data)


def save(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data if isinstance(data, bytearray) else encode(data))
    return path


def map_text(entries):
    """Entries are (address, size, name)."""
    return b"".join(b"%x %x %s\n" % (start, size, encode(name)) for start, size, name in entries)


def write_map(folder, pid, entries):
    return save(Path(folder) / f"perf-{pid}.map", map_text(entries))


def pe_image(signature, text_rva=0x10000, text_offset=0x1000):
    """A PE file with one code section, whose debug directory holds a map's 16-byte signature."""
    image = bytearray(text_offset + 0x1000)
    image[:2] = b"MZ"
    struct.pack_into("<I4sHH", image, 0x3C, 0x40, b"PE", 0x8664, 1)
    struct.pack_into("<HHH", image, 0x54, 240, 0, 0x20B)
    struct.pack_into("<II", image, 0x58 + 112 + 6 * 8, text_rva, 28)
    section = (b".text", 0x1000, text_rva, 0x1000, text_offset, 0x60000020)
    struct.pack_into("<8s4I12xI", image, 0x58 + 240, *section)
    entry = (21, 24, text_rva + 28, text_offset + 28, b"R2RM", signature, 1)
    struct.pack_into("<12x4I4s16sI", image, text_offset, *entry)
    return image


def r2r_map(signature, entries, version=1):
    header = [signature.hex().upper(), version, 2, 3, 1]
    text = "".join(f"{0xFFFFFFFF - i:08X} 00 {value}\n" for i, value in enumerate(header))
    return text + "".join(f"{rva:08X} {size:02X} {name}\n" for rva, size, name in entries)
