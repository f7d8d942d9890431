"""A real PNG, for a server to answer with."""

import struct
import zlib

WIDTH, HEIGHT = 480, 300


def _chunk(content):
    return struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))


_rows = b"".join(b"\0" + bytes([y % 256]) * WIDTH for y in range(HEIGHT))
_parts = (
    b"IHDR" + struct.pack(">2I5B", WIDTH, HEIGHT, 8, 0, 0, 0, 0),
    b"IDAT" + zlib.compress(_rows),
    b"IEND",
)
PICTURE = b"\x89PNG\r\n\x1a\n" + b"".join(map(_chunk, _parts))
