"""Sorted events as lines of text: one for each group, or for each session of a group.

A line also ends where a label changes, so that a line's labels hold for all its events.
"""

import itertools
from collections.abc import Iterable, Iterator

import numpy as np

from glove_ooc.corpus.events.keyed import Events
from glove_ooc.corpus.pieces import LineBatch
from glove_ooc.native import Array
from glove_ooc.words import NEWLINE, Words


def event_lines(blocks: Iterable[Events], named: bool, gap: float | None) -> Iterator[LineBatch]:
    """Write out sorted events. The text does not depend on where their blocks end.

    A pause of `gap` seconds starts a session. The labels of a `named` log start with the name of the group.
    """
    for events, following in itertools.pairwise(itertools.chain(blocks, [None])):
        assert events
        ends = np.append(_breaks(events, named, gap), True)
        if following:
            ends[-1] = _breaks(
                Events.join([events.slice(len(events) - 1, len(events)), following.slice(0, 1)]), named, gap
            )[0]
        *labels, tokens = events.fields() if named else [events.tokens]
        text = tokens.text.copy()
        text[tokens.offsets[1:] - 1] = np.where(ends, NEWLINE, ord(" "))
        starts = np.flatnonzero(np.append(True, ends[:-1]))
        yield LineBatch(text, True, tuple(each.take(starts) for each in labels))


def _breaks(events: Events, named: bool, gap: float | None) -> Array:
    """Tell for each event but the last whether the next starts a line."""
    breaks = events.group_changes()
    if gap:
        breaks |= events.pauses() >= gap
    if named and events.tokens.slice(0, 1).text.tobytes().count(b"\t") > 1:
        for labels in events.fields()[1:-1]:
            breaks |= _changes(labels)
    return breaks


def _changes(labels: Words) -> Array:
    hashes = labels.hashes()
    changes: Array = hashes[1:] != hashes[:-1]
    return changes
