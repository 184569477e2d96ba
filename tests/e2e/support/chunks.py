"""A recording's chunks, as docs/format.md gives them."""

import struct

INDEX, TOTALS = 2, 4
FILE_HEADER_SIZE = 20
HEADER = struct.Struct("<4s6I")


def copy_without_totals(source, target):
    """The copy has no index either, so it reads as cut off. Gives the bytes of totals left out."""
    left_out = 0
    with open(source, "rb") as original, open(target, "wb") as copy:
        copy.write(original.read(FILE_HEADER_SIZE))
        while True:
            header = original.read(HEADER.size)
            _, kind, head_size, stored_size, *_ = HEADER.unpack(header)
            chunk = header + original.read(head_size + stored_size)
            if kind == INDEX:
                return left_out
            if kind == TOTALS:
                left_out += len(chunk)
            else:
                copy.write(chunk)
