"""Events in memory: tokens, each with a key whose bytes sort as the events must."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from glove_ooc.corpus.decoding import from_utf8, to_utf8
from glove_ooc.corpus.events.sort_keys import Moments, Scale, moments
from glove_ooc.native import Array
from glove_ooc.native.hashing import hash_bytes, mix
from glove_ooc.native.jit import kernel
from glove_ooc.sort.records import Records, sort
from glove_ooc.tabular.rows import SKIPPED, TableRows, cells_of, each_cell
from glove_ooc.words import NEWLINE, Words

KEY = np.dtype("S24")
# A group is known by a hash of 96 bits: among a billion, the chance that any two share it is 1e-11.
_FIELDS = np.dtype([("group", ">u8"), ("check", ">u4"), ("coarse", ">u8"), ("fine", ">u4")])
_TOKEN, _GROUP, _ORDER = range(3)  # the columns, as TextSettings.columns lists them
_RADIX_BITS = 22
_TAB, _SPACE = b"\t "


@dataclass(frozen=True)
class Events:
    keys: Array  # KEY
    tokens: Words

    @staticmethod
    def join(parts: Sequence["Events"]) -> "Events":
        starts = np.cumsum([0, *(len(part.tokens.text) for part in parts)])
        ends = (part.tokens.offsets[1:] + start for part, start in zip(parts, starts, strict=False))
        text = np.concatenate([np.empty(0, np.uint8), *(part.tokens.text for part in parts)])
        keys = np.concatenate([np.empty(0, KEY), *(part.keys for part in parts)])
        return Events(keys, Words(text, np.concatenate([np.zeros(1, np.int64), *ends])))

    def __len__(self) -> int:
        return len(self.keys)

    @property
    def nbytes(self) -> int:
        return self.keys.nbytes + self.tokens.nbytes

    @property
    def hashes(self) -> Array:
        """The first 64 bits of each event's group."""
        return self.keys.view(_FIELDS)["group"].astype(np.uint64)

    def slice(self, start: int, stop: int) -> "Events":
        return Events(self.keys[start:stop], self.tokens.slice(start, stop))

    def take(self, indices: Array) -> "Events":
        return Events(self.keys.take(indices), self.tokens.take(indices))

    def order(self) -> Array:
        """The indices that sort the events, with ties as they stand.

        A radix sort on the groups' first bits that differ leaves NumPy's merge sort little to do.
        """
        hashes = self.hashes
        differing = int(hashes.min(initial=2**64 - 1) ^ hashes.max(initial=0)).bit_length()
        records = Records(hashes, np.arange(len(self), dtype=np.uint64))
        rough = sort(records, max(0, differing - _RADIX_BITS)).values.astype(np.int64)
        del records, hashes
        return rough[self.keys.take(rough).argsort(kind="stable")]

    def group_changes(self) -> Array:
        """For each event but the last, whether the next is of another group."""
        fields = self.keys.view(_FIELDS)
        changes: Array = (np.diff(fields["group"]) != 0) | (np.diff(fields["check"]) != 0)
        return changes


def keyed_events(rows: TableRows, first: int, named: bool) -> tuple[Events, int, frozenset[Scale]]:
    """The events of the rows from `first` on, how many had no group, and what their order is by.

    If they are `named`, each token comes after its group's name and a tab, which `apart` undoes.
    """
    tokens, groups = rows.tokens(_TOKEN), rows.tokens(_GROUP)
    if rows.settings.unicode == "nfc" and groups.text.max(initial=0) >= 0x80:
        groups = Words.from_bytes(to_utf8(unicodedata.normalize("NFC", from_utf8(groups.text.tobytes()))))
    hashes, fields = np.empty((2, len(rows)), np.uint64), np.empty(len(rows), _FIELDS)
    _hash_groups(groups.text, groups.offsets, *hashes)
    fields["group"], fields["check"] = hashes[0], hashes[1] >> np.uint64(32)
    unordered = Moments(np.zeros(len(rows)), np.zeros(len(rows), np.int32), frozenset())
    when = moments(rows, _ORDER) if rows.settings.order_by else unordered
    bits = (when.coarse + 0.0).view(np.int64)  # adding zero turns -0.0 into 0.0
    fields["coarse"] = (bits ^ ((bits >> 63) | np.int64(-(2**63)))).view(np.uint64)
    fields["fine"] = when.fine.view(np.uint32) ^ np.uint32(2**31)
    if rows.settings.errors == "skip":
        bad = np.isnan(when.coarse) | (groups.text[groups.offsets[:-1]] == SKIPPED[0])
        if bad.any():
            tokens = cells_of(
                SKIPPED if b else token for b, token in zip(bad, each_cell(tokens), strict=True)
            )
    events = Events(fields.view(KEY), _together(groups, tokens) if named else tokens)
    kept = first + np.flatnonzero(np.diff(groups.offsets[first:]) > 1)
    return events if len(kept) == len(rows) else events.take(kept), len(rows) - first - len(kept), when.scales


def _together(names: Words, tokens: Words) -> Words:
    both = Words.join([names, tokens]).take(np.arange(2 * len(names)).reshape(2, -1).T.ravel())
    both.text[both.text == _TAB] = _SPACE
    both.text[both.offsets[1::2] - 1] = _TAB
    return Words(both.text, both.offsets[::2].copy())


def apart(events: Events) -> tuple[Words, Events]:
    """The names that named events carry, and the events without them."""
    both = Words.from_text(np.where(events.tokens.text == _TAB, np.uint8(NEWLINE), events.tokens.text))
    return both.take(np.arange(0, len(both), 2)), Events(events.keys, both.take(np.arange(1, len(both), 2)))


@kernel
def _hash_groups(text: Array, offsets: Array, first: Array, second: Array) -> None:
    for k in range(len(first)):
        state = np.uint64(0)
        for at in range(offsets[k], offsets[k + 1]):
            state = ((state >> np.uint64(29)) ^ state ^ np.uint64(text[at])) * np.uint64(0x9E3779B97F4A7C15)
        first[k], second[k] = hash_bytes(text, offsets[k], offsets[k + 1]), mix(state)
