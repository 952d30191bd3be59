"""Events in memory: tokens, each with a key whose bytes sort as the events must."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from glove_ooc.native import Array
from glove_ooc.native.hashing import hash_bytes, mix
from glove_ooc.native.jit import kernel
from glove_ooc.sort.records import Records, sort
from glove_ooc.storage.decoding import from_utf8, to_utf8
from glove_ooc.tabular import Rows
from glove_ooc.tabular.arrays import Arrow, lengths_of, pc, replaced, string, words_of
from glove_ooc.tabular.cells import as_labels, underscored
from glove_ooc.tabular.times import SortKeys, TimeColumn, in_seconds
from glove_ooc.units import MIB
from glove_ooc.words import NEWLINE, Words

KEY = np.dtype("S24")
# A group is known by a hash of 96 bits: among a billion, the chance that any two share it is 1e-11.
_FIELDS = np.dtype([("group", ">u8"), ("check", ">u4"), ("coarse", ">u8"), ("fine", ">u4")])
_SIGN = np.int64(-(2**63))
_RADIX_BITS = 22
_TAB = ord("\t")
_LARGEST_EVENT = MIB


@dataclass(frozen=True)
class Events:
    keys: Array  # KEY
    tokens: Words  # of a named log, each comes after its group's name and its labels, with a tab after each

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
        """Return the indices that sort the events, with ties as they stand.

        A radix sort on the groups' first bits that differ leaves NumPy's merge sort little to do.
        """
        hashes = self.hashes
        differing = int(hashes.min(initial=2**64 - 1) ^ hashes.max(initial=0)).bit_length()
        records = Records(hashes, np.arange(len(self), dtype=np.uint64))
        rough = sort(records, max(0, differing - _RADIX_BITS)).values.astype(np.int64)
        del records, hashes
        return rough[self.keys.take(rough).argsort(kind="stable")]

    def group_changes(self) -> Array:
        """Tell for each event but the last whether the next is of another group."""
        fields = self.keys.view(_FIELDS)
        changes: Array = (fields["group"][1:] != fields["group"][:-1]) | (
            fields["check"][1:] != fields["check"][:-1]
        )
        return changes

    def pauses(self) -> Array:
        """Return the seconds from each event but the last to the next. NaN if neither has a time."""
        fields = self.keys.view(_FIELDS)
        bits = fields["coarse"].astype(np.uint64).view(np.int64)
        seconds = (bits ^ ((~bits >> 63) | _SIGN)).view(np.float64)
        nanoseconds: Array = np.diff(fields["fine"].astype(np.int64))
        with np.errstate(invalid="ignore"):
            pauses: Array = np.round(np.diff(seconds) + nanoseconds * 1e-9, 9)
        return pauses

    def fields(self) -> list[Words]:
        """Split the events of a named log into their groups' names, their labels and their tokens."""
        text = self.tokens.text
        every = Words.from_text(np.where(text == _TAB, np.uint8(NEWLINE), text))
        width = len(every) // len(self)
        return [every.take(np.arange(k, len(every), width)) for k in range(width)]


@dataclass(frozen=True)
class Keyed:
    """The events of some rows, and what was left out of them."""

    events: Events
    ungrouped: int  # rows without a group
    missing: int  # other rows without a token
    bad: int  # bad records whose group is unknown; each other one has a NUL for its token
    scales: frozenset[str]


def keyed_events(rows: Rows, times: TimeColumn, named: bool) -> Keyed:
    """Make events of rows whose columns are the token, the groups, any order, and any labels."""
    settings, first_label = rows.settings, len(rows.settings.columns)
    tokens, parts = rows.tokens(0), [rows.names_in(1 + k).text for k in range(len(settings.groups))]
    labels = [as_labels(rows.ids(k).text) for k in range(first_label, len(rows.columns))]
    when = SortKeys(np.zeros(len(rows)), np.zeros(len(rows), np.int32), frozenset())
    if settings.order_by:
        when = times.keys(rows)
        when = in_seconds(when, rows, first_label - 1) if settings.session_gap else when
    sizes = np.sum([lengths_of(each) for each in (tokens, *parts, *labels)], axis=0)
    rows.reject(sizes > _LARGEST_EVENT, lambda _: f"is an event of over {_LARGEST_EVENT // MIB} MiB")
    grouped = np.all([lengths_of(part) > 0 for part in parts], axis=0) & (sizes <= _LARGEST_EVENT)
    missing = np.count_nonzero((lengths_of(tokens) == 0) & grouped & ~rows.bad)
    tokens = replaced(tokens, rows.bad, "\0")
    if named:
        tokens = _joined([as_labels(_joined(parts, "/")), *labels, tokens], "\t")
    events = Events(_keys(_joined(parts, "\0"), when, settings.unicode == "nfc"), words_of(tokens))
    left_out = (int(np.count_nonzero(~grouped & which)) for which in (~rows.bad, rows.bad))
    events = events.take(np.flatnonzero(grouped))  # a copy, since pyarrow is slow to give memory back
    return Keyed(events, next(left_out), int(missing), next(left_out), when.scales)


def _joined(columns: Sequence[Arrow], between: str) -> Arrow:
    return pc.binary_join_element_wise(*columns, string(between)) if len(columns) > 1 else columns[0]


def _keys(groups: Arrow, when: SortKeys, composes: bool) -> Array:
    """Make sort keys. Groups are ordered by their names as tokens, and told apart by them as written."""
    names = (words_of(underscored(groups)), words_of(groups))
    if composes and names[1].text.max(initial=0) >= 0x80:
        as_token, written = (unicodedata.normalize("NFC", from_utf8(each.text.tobytes())) for each in names)
        names = (Words.from_bytes(to_utf8(as_token)), Words.from_bytes(to_utf8(written)))
    hashes, fields = np.empty((2, len(groups)), np.uint64), np.empty(len(groups), _FIELDS)
    _hash_groups(names[0].text, names[0].offsets, names[1].text, names[1].offsets, *hashes)
    fields["group"], fields["check"] = hashes[0], hashes[1] >> np.uint64(32)
    bits = (when.coarse + 0.0).view(np.int64)  # adding zero turns -0.0 into 0.0
    fields["coarse"] = (bits ^ ((bits >> 63) | _SIGN)).view(np.uint64)
    fields["fine"] = when.fine.view(np.uint32) ^ np.uint32(2**31)
    return fields.view(KEY)


@kernel
def _hash_groups(
    tokens: Array, token_offsets: Array, names: Array, name_offsets: Array, first: Array, second: Array
) -> None:
    for k in range(len(first)):
        state = np.uint64(0)
        for at in range(name_offsets[k], name_offsets[k + 1]):
            state = ((state >> np.uint64(29)) ^ state ^ np.uint64(names[at])) * np.uint64(0x9E3779B97F4A7C15)
        first[k], second[k] = hash_bytes(tokens, token_offsets[k], token_offsets[k + 1]), mix(state)
