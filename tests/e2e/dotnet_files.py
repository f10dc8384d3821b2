"""Writes small portable PDBs, in which the code at IL offset N of any method is on line N + 1."""

import struct


def compressed(number):
    return bytes([number]) if number < 0x80 else struct.pack(">H", 0x8000 | number)


class Heap:
    def __init__(self):
        self.data = b"\0"

    def add(self, item):
        place = len(self.data)
        self.data += compressed(len(item)) + item
        return place


def metadata(tables, **streams):
    """`tables` maps a table's number to its rows, all of whose columns are of 2 bytes."""
    counts = [struct.pack("<I", len(tables[number])) for number in sorted(tables)]
    rows = [struct.pack(f"<{len(row)}H", *row)
            for number in sorted(tables) for row in tables[number]]
    header = struct.pack("<IBBBBQQ", 0, 2, 0, 0, 1, sum(1 << number for number in tables), 0)
    streams["~"] = b"".join([header, *counts, *rows])
    names = {name: f"#{name}".encode().ljust((len(name) + 5) // 4 * 4, b"\0") for name in streams}
    root = b"BSJB" + struct.pack("<HHII12sHH", 1, 1, 0, 12, b"PDB v1.0", 0, len(streams))
    start, body = len(root) + sum(8 + len(name) for name in names.values()), b""
    for name, data in streams.items():
        data += bytes(-len(data) % 4)
        root += struct.pack("<II", start + len(body), len(data)) + names[name]
        body += data
    return root + body


def portable_pdb(identity, file, methods, offsets):
    blobs = Heap()
    name = blobs.add(b"/" + b"".join(compressed(blobs.add(part)) for part in file.split(b"/")))
    points = blobs.add(bytes([0, 0, 0, 1, 1, 1]) + bytes([1, 0, 1, 2, 0]) * offsets)
    tables = {0x30: [(name, 0, 0, 0)], 0x31: [(1, points)] * methods}
    return metadata(tables, Pdb=identity + bytes(12), Strings=b"\0", GUID=bytes(16),
                    Blob=blobs.data)


def pdb_identity(image):
    """The GUID and the stamp that an assembly's PDB must have."""
    record = image.index(b"RSDS")
    entry = image.index(struct.pack("<HHI", 0x100, 0x504D, 2))
    return image[record + 4:record + 20] + image[entry - 4:entry]
