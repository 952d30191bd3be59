"""Stored lists as they are handed out: named, and with the popular items in those that are empty."""

from collections.abc import Iterator

import numpy as np

from glove_ooc.exporting.tables import Column
from glove_ooc.recommending.histories import ITEM_BYTES
from glove_ooc.recommending.history_file import HistoryFile
from glove_ooc.recommending.popular import Popular
from glove_ooc.recommending.recommender import Recommender
from glove_ooc.search.keys import Found
from glove_ooc.search.lists import StoredLists
from glove_ooc.search.output import lists_at_once

Row = tuple[str | int, str, float]  # group, item and score

_ITEMS_AT_ONCE = 1 << 18


class FinishedLists:
    """Batches for `write_lists`. A group without a name gets its number, from 1."""

    def __init__(self, recommender: Recommender, file: HistoryFile, lists: StoredLists) -> None:
        self._recommender, self._file, self._lists = recommender, file, lists
        self.nbytes = ITEM_BYTES * max(_ITEMS_AT_ONCE, file.longest)
        self.popular = 0  # the lists so far that got the popular items

    def __iter__(self) -> Iterator[tuple[Column, Found]]:
        recommender, file = self._recommender, self._file
        popular = Popular(recommender.store, recommender.n + file.longest)
        for start, stop in file.ranges(lists_at_once(recommender.n), _ITEMS_AT_ONCE):
            keys = self._lists.between(start, stop)
            if popular.is_needed(keys):
                self.popular += popular.fill(keys, recommender.excluded(file.read(start, stop)))
            yield file.names(start, stop) if file.is_named else np.arange(start, stop) + 1, Found.of(keys)

    def rows(self) -> list[Row]:
        rows = list[Row]()
        for groups, found in self:
            names = groups.tolist() if isinstance(groups, np.ndarray) else list(groups)
            owners, places = np.nonzero(found.rows >= 0)
            items = self._recommender.store.words_at(found.rows[owners, places].astype(np.int64))
            rows += zip([names[k] for k in owners], items, found.scores[owners, places].tolist(), strict=True)
        return rows
