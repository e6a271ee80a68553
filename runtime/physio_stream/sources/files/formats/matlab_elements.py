"""Check the elements of a MATLAB 5 file, since SciPy ends the process on some damaged ones."""

import math
import struct
import zlib
from collections.abc import Iterator

from physio_stream.errors import FileError
from physio_stream.sources.files import limits

HEADER_BYTES = 128
MATRIX, COMPRESSED = 14, 15  # types of element
NUMBER_TYPES = (1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18)
TEXT, SPARSE, OPAQUE = 4, 5, 17  # classes of array
NESTING_CLASSES = (1, 2, 3, 16, OPAQUE)
COMPLEX = 0x800


def check(content: bytes) -> None:
    """Raise FileError if the file would expand too far, or an array lacks what it announces."""
    order = "<" if content[HEADER_BYTES - 2 : HEADER_BYTES] == b"IM" else ">"
    variables = list(_elements(memoryview(content)[HEADER_BYTES:], order, alignment=1))
    packed = (bytes(body) for kind, body in variables if kind == COMPRESSED)
    limits.check_deflated(packed, len(content))
    for kind, body in variables:
        if kind == COMPRESSED:
            kind, body = next(_elements(memoryview(zlib.decompressobj().decompress(body)), order))
        if kind == MATRIX:
            _check_array(body, order)


def _elements(
    content: memoryview, order: str, alignment: int = 8
) -> Iterator[tuple[int, memoryview]]:
    at = 0
    while at < len(content):
        kind, size = struct.unpack_from(f"{order}II", content, at)
        at += 8
        if small_size := kind >> 16:  # up to four bytes lie within the tag
            yield kind & 0xFFFF, content[at - 4 : at][:small_size]
            continue
        if at + size > len(content):
            raise FileError("it is cut short: one of its variables is not whole")
        yield kind, content[at : at + size]
        at += size + -size % alignment


def _check_array(body: memoryview, order: str) -> None:
    if not body:
        return
    (_, flags), (_, shape), _name, *parts = _elements(body, order)
    word, _ = struct.unpack(f"{order}II", flags)
    array_class, is_complex = word & 0xFF, bool(word & COMPLEX)
    if array_class not in (SPARSE, OPAQUE):
        lengths = struct.unpack(f"{order}{len(shape) // 4}I", shape)
        if len(lengths) < 2 or math.prod(lengths) > len(body):
            raise FileError("it is damaged: one of its arrays has an impossible shape")
    if array_class in NESTING_CLASSES:
        for kind, part in parts:
            if kind == MATRIX:
                _check_array(part, order)
        return
    count = 1 + 2 * (array_class == SPARSE) + (is_complex and array_class != TEXT)
    if len(parts) != count or any(kind not in NUMBER_TYPES for kind, _ in parts):
        raise FileError("it is damaged: one of its arrays lacks its numbers")
