"""Writes perf.data files that this machine's perf cannot: other CPUs, branches, newer records."""

import struct

IP, TID, TIME, ADDR, READ, CALLCHAIN, ID, PERIOD, BRANCH_STACK = \
    1, 2, 4, 8, 16, 32, 64, 256, 2048
KERNEL, USER = 1, 2
CONTEXT_KERNEL, CONTEXT_USER, CONTEXT_USER_DEFERRED = 2**64 - 128, 2**64 - 512, 2**64 - 640
PID = 100


def zstd_blocks(data, first):
    """Part of an endless zstd frame, as perf writes one, made of a block that is not packed."""
    header = b"\x28\xb5\x2f\xfd\x00\x50" if first else b""
    return header + (len(data) << 3).to_bytes(3, "little") + data


class PerfData:
    """Records of one event and one process, each with a time."""

    def __init__(self, fields=0, order="<", config=0, period=1000, branch_type=0,
                 exclude_kernel=False, arch="x86_64"):
        self.order = order
        self.arch = arch
        bits = [18] + [5] * exclude_kernel
        flags = sum(1 << (bit if order == "<" else 63 - bit) for bit in bits)
        self.attribute = self.pack("IIQQQQQ24xQ", 0, 80, config, period, IP | TID | TIME | fields,
                                   0, flags, branch_type)
        self.records = bytearray()

    def pack(self, layout, *values):
        return struct.pack(self.order + layout, *values)

    def encode(self, kind, body, misc=0):
        return self.pack("IHH", kind, misc, 8 + len(body)) + body

    def add(self, kind, body, time=0, misc=USER, pid=PID):
        padded = body + bytes(-len(body) % 8)
        self.records += self.encode(kind, padded + self.pack("IIQ", pid, pid, time), misc)

    def name(self, name, time=0, pid=PID):
        self.add(3, self.pack("II", pid, pid) + name.encode() + b"\0", time, pid=pid)

    def map(self, path, start, size=0x1000, time=0):
        self.add(1, self.pack("IIQQQ", PID, PID, start, size, 0) + path.encode() + b"\0", time)

    def sample(self, ip, time, *words, misc=USER):
        body = self.pack(f"QIIQ{len(words)}Q", ip, PID, PID, time, *words)
        self.records += self.encode(9, body, misc)

    def compress(self, kind, piece):
        """Cuts the records into pieces of this size, whatever their own boundaries."""
        plain, self.records = self.records, bytearray()
        for start in range(0, len(plain), piece):
            packed = zstd_blocks(plain[start:start + piece], first=start == 0)
            if kind == 83:
                packed = self.pack("Q", len(packed)) + packed + bytes(-len(packed) % 8)
            self.records += self.encode(kind, packed) + self.encode(68, b"")

    def _magic(self):
        return self.pack("Q", int.from_bytes(b"PERFILE2", "little"))

    def _arch(self):
        return self.pack("I16s", 16, self.arch.encode())

    def pipe(self):
        return (self._magic() + self.pack("Q", 16) + self.encode(64, self.attribute)
                + self.encode(80, self.pack("Q", 6) + self._arch()) + self.records)

    def file(self):
        attributes = self.attribute + self.pack("QQ", 0, 0)
        start = 104 + len(attributes)
        header = self._magic() + self.pack("12Q", 104, len(attributes), 104, len(attributes),
                                           start, len(self.records), 0, 0, 1 << 6, 0, 0, 0)
        features = self.pack("QQ", start + len(self.records) + 16, len(self._arch()))
        return header + attributes + self.records + features + self._arch()
