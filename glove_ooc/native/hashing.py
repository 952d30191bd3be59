"""Hashes and random numbers, for kernels to call."""

import numpy as np

from glove_ooc.native import Array
from glove_ooc.native.jit import inline


@inline
def mix(bits: np.uint64) -> np.uint64:
    """Scramble 64 bits (the finaliser of SplitMix64)."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inline
def draw(stream: np.uint64, place: int) -> np.uint64:
    """Return the random bits at a place of a stream, whatever else has been drawn."""
    return mix(stream + np.uint64(place) * np.uint64(0x9E3779B97F4A7C15))


@inline
def hash_bytes(text: Array, start: int, stop: int) -> np.uint64:
    """Return the 64-bit hash of `text[start:stop]`."""
    state = np.uint64(0xCBF29CE484222325)  # FNV-1a
    for at in range(start, stop):
        state = (state ^ np.uint64(text[at])) * np.uint64(0x100000001B3)
    return mix(state)
