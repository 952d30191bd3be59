"""Reading and checking UTF-8 in kernels."""

import numpy as np

from glove_ooc.native import Array
from glove_ooc.native.instructions import load8
from glove_ooc.native.jit import inline, kernel

_LOW_BITS, _HIGH_BITS = np.uint64(0x0101010101010101), np.uint64(0x8080808080808080)


def first_bad(text: bytes | bytearray | Array, allow_nul: bool = False) -> int | None:
    """Return the place of the first NUL or undecodable byte, if there is one."""
    raw = np.frombuffer(text, np.uint8)
    raw.flags.writeable = False  # so that one compiled kernel serves all
    return at if (at := _good_bytes(raw, allow_nul)) < len(raw) else None


@kernel
def _good_bytes(raw: Array, allow_nul: bool) -> int:
    at = 0
    while at < len(raw):
        if 0 < raw[np.uint64(at)] < 0x80:
            at += 1
            while at + 8 <= len(raw) and all_ascii(load8(raw, at)):
                at += 8
            continue
        code, width = code_at(raw, at)
        if code == 0 and (raw[at] or not allow_nul):
            break
        at += width
    return at


@inline
def all_ascii(eight: np.uint64) -> bool:
    """Tell whether none of eight bytes is 0, or above 127."""
    return not (eight | eight - _LOW_BITS) & _HIGH_BITS


@inline
def code_at(raw: Array, at: int) -> tuple[int, int]:
    """Return the code point of several bytes at `at`, and their number; (0, 1) if there is none."""
    lead = int(raw[np.uint64(at)])
    width = 2 if lead < 0xE0 else 3 if lead < 0xF0 else 4
    if lead < 0xC2 or lead > 0xF4 or at + width > len(raw):
        return 0, 1
    code = lead & (0x7F >> width)
    for k in range(1, width):
        byte = int(raw[np.uint64(at + k)])
        if byte & 0xC0 != 0x80:
            return 0, 1
        code = code << 6 | byte & 0x3F
    overlong = width > 2 and code < 1 << (5 * width - 4)
    if overlong or code > 0x10FFFF or 0xD800 <= code < 0xE000:
        return 0, 1
    return code, width
