"""The text of a comparison as it is stored: pieces of known tokens, with each line's group and document."""

from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np

from glove_ooc.corpus import Cursor
from glove_ooc.native import Array
from glove_ooc.sort.runs import RunFolder
from glove_ooc.storage.arrays import ArrayFile, write_flat
from glove_ooc.storage.checked_json import Format, parsed

RUN_NAME = "tokens"
BUCKETS = 1024  # for the documents of each group
END = -1  # the id that ends a line
_PIECE = Format("compared piece", 1)


@dataclass(frozen=True)
class KnownTokens:
    """A piece, without the tokens that the vectors lack and the lines that are in no group.

    A line may have begun in an earlier piece. Its last tokens there are then `carried` over, to be the
    contexts of the first tokens here, and to have those as theirs.
    """

    ids: Array  # int32: a place in `rows`, or END
    rows: Array  # int64: of the vectors
    buckets: Array  # int32: for each line, group * BUCKETS + the bucket of its document
    carried: int
    before: tuple[int, ...]  # each group's tokens in earlier pieces


@dataclass(frozen=True)
class Bookmark:
    """All that is needed to carry on reading after a piece, and the totals so far."""

    corpus: int = 0
    cursor: Cursor = field(default_factory=Cursor)
    consumed: int = 0  # bytes of that corpus
    taken: int = 0  # the tokens after the piece that its last phrase has used
    tail: tuple[int, ...] = ()  # the rows of the tokens to carry over
    files: int = 0  # that have ended
    groups: tuple[str, ...] = ()  # in the order of their numbers
    left_out: tuple[str, ...] = ()  # a few groups that --between does not name
    tokens: tuple[int, ...] = ()  # known ones, by group
    unknown_tokens: int = 0
    ungrouped_tokens: int = 0  # known ones, in rows that have no value for --by
    bad_lines: int = 0
    most_ids: int = 0  # of any piece
    most_rows: int = 0


class StoredPieces:
    """The pieces in a scratch folder, numbered from 0."""

    def __init__(self, folder: Path) -> None:
        self._runs = RunFolder(folder, RUN_NAME)

    def count(self) -> int:
        """Count the pieces before the first gap, and remove any that a thread finished beyond it."""
        return self._runs.reached()

    def path(self, number: int) -> Path:
        return self._runs.path((number, number + 1))

    def store(self, number: int, piece: KnownTokens, after: Bookmark) -> None:
        """Store a piece with its counts, so that the census need not read the tokens."""
        own = piece.ids[piece.carried :]
        known, buckets = own[own != END], np.repeat(piece.buckets, line_lengths(own))
        sizes, first = np.bincount(buckets), buckets < BUCKETS
        arrays = {
            "ids": piece.ids,
            "rows": piece.rows,
            "buckets": piece.buckets,
            "first_counts": np.bincount(known[first], minlength=len(piece.rows)).astype(np.int32),
            "other_counts": np.bincount(known[~first], minlength=len(piece.rows)).astype(np.int32),
            "used_buckets": np.flatnonzero(sizes),
            "bucket_tokens": sizes[sizes > 0],
        }
        dtypes = {name: array.dtype for name, array in arrays.items()}
        with write_flat(self.path(number), _PIECE, dtypes) as writer:
            for name, array in arrays.items():
                writer.append(**{name: array})
            writer.header = {"carried": piece.carried, "before": piece.before, "after": asdict(after)}

    def open(self, number: int) -> ArrayFile:
        return ArrayFile(self.path(number), _PIECE)

    def load(self, number: int) -> KnownTokens:
        file = self.open(number)
        ids, rows, buckets = map(file.read, ("ids", "rows", "buckets"))
        return KnownTokens(ids, rows, buckets, file.header["carried"], tuple(file.header["before"]))

    def bookmark(self, pieces: int) -> Bookmark:
        """Return where reading stood after so many pieces."""
        if not pieces:
            return Bookmark()
        return parsed(Bookmark, self.open(pieces - 1).header["after"], self.path(pieces - 1))


def line_lengths(ids: Array) -> Array:
    """Count the tokens of each line, the unfinished last one included."""
    return np.diff(np.flatnonzero(ids == END), prepend=-1, append=len(ids)) - 1
