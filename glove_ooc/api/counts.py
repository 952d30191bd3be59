"""`Counts`, which opens a counts file."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from glove_ooc.api.public import public, takes
from glove_ooc.counts.contexts import Contexts, contexts
from glove_ooc.counts.file import CountsFile, Pairs
from glove_ooc.jobs.call import Call
from glove_ooc.native import Array
from glove_ooc.settings import PathName, ResourceOptions, whole_number


@public
class Counts:
    """A counts file, read from disk within the memory budget. `len` is its number of words."""

    @takes(ResourceOptions)
    def __init__(self, path: PathName, **options: Any) -> None:
        self._call, self._file = Call(options, ResourceOptions), CountsFile(Path(path))

    def __len__(self) -> int:
        return self._file.words

    def words(self) -> Iterator[tuple[str, int]]:
        """Each word with its count. A word's id is its place here."""
        for part in self._file.vocabulary.parts():
            yield from zip(part.words, part.counts.tolist(), strict=True)

    def batches(self) -> Iterator[tuple[Array, Array, Array]]:
        """Every directed pair once, in no set order, as arrays of row ids, column ids and X."""

        def convert(stored: Pairs) -> tuple[Array, Array, Array]:
            pairs = self._file.directed(stored)
            return pairs.rows, pairs.columns, self._file.values(pairs)

        yield from self._file.scan(convert, self._call.runtime, "reading")

    def pairs(self, word: str, other: str | None = None, n: int = 10) -> Contexts:
        """A word's `n` strongest contexts; with `other`, those that best tell the two apart."""
        with self._call.reading() as runtime:
            return contexts(
                self._file, [word] if other is None else [word, other], whole_number("n", n, 1), runtime
            )
