"""`info`, and the objects that open counts and vectors."""

import contextlib
import dataclasses
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from glove_ooc import vectors
from glove_ooc.api.call import Call
from glove_ooc.api.options import PathName, ResourceOptions
from glove_ooc.cooccurrence.contexts import Contexts, contexts
from glove_ooc.cooccurrence.counts import COUNTS, CountsFile, Pairs
from glove_ooc.settings import whole_number
from glove_ooc.system.arrays import Array
from glove_ooc.system.errors import UsageError
from glove_ooc.training.manifest import MODEL, Manifest
from glove_ooc.training.model import open_model


def info(path: PathName) -> dict[str, Any]:
    """Describe a counts file, or the latest checkpoint of a model, as `glove-ooc info --json` does."""
    if not Path(path).is_dir():
        counts = CountsFile(Path(path))
        return {
            "kind": COUNTS.kind,
            "format_version": COUNTS.version,
            "words": counts.words,
            "pairs": counts.pairs,
            "tokens": counts.header.tokens,
            "symmetric": counts.header.symmetric,
            "settings": _options(counts.header.recipe),
            "summary": counts.header.summary,
        }
    manifest = Manifest.read(Path(path))
    if manifest.files:
        with open_model(Path(path)) as model:  # refuses missing and truncated files
            manifest = model.manifest
    return {
        "kind": MODEL.kind,
        "format_version": MODEL.version,
        "words": manifest.plan.words,
        "pairs": manifest.pairs,
        "dim": manifest.plan.shape.dim,
        "epochs": manifest.epochs,
        "epochs_done": len(manifest.history),
        "epoch_fraction": manifest.position.so_far.updates / manifest.pairs,
        "finished": manifest.finished,
        "state_bytes": manifest.plan.state_bytes,
        "partitions": manifest.plan.partitions,
        "resident": manifest.plan.resident,
        "settings": _options(manifest.recipe),
        "counts_settings": _options(manifest.counts_recipe),
        "history": [dataclasses.asdict(epoch) for epoch in manifest.history],
    }


def _options(recipe: dict[str, Any]) -> dict[str, Any]:
    return {key[2:].replace("-", "_"): value for key, value in recipe.items() if key.startswith("--")}


def _words(words: str | Sequence[str]) -> list[str]:
    return [words] if isinstance(words, str) else list(words)


class Counts:
    """A counts file, read from disk within the memory budget. `len` is its number of words."""

    def __init__(self, path: PathName, **options: Unpack[ResourceOptions]) -> None:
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


class Vectors:
    """A model folder or a vector file. Each question streams over it within the memory budget."""

    def __init__(self, path: PathName, **options: Unpack[ResourceOptions]) -> None:
        self._call, self._path = Call(options, ResourceOptions), Path(path)
        with self._source() as source:
            self.dim: int = source.dim

    @contextlib.contextmanager
    def _source(self) -> Iterator[vectors.Source]:
        with self._call.reading() as runtime, vectors.open_source(self._path, runtime) as source:
            yield source

    def batches(self) -> Iterator[tuple[list[str], Array]]:
        """All the words in their stored order, with a float32 row for each."""
        with vectors.open_source(self._path, self._call.runtime) as source:
            for batch in source.batches():
                yield list(batch.words), batch.values

    def lookup(self, words: str | Sequence[str]) -> Array:
        """A word's vector, or a row for each of several words."""
        with self._source() as source:
            rows = vectors.lookup(source, _words(words), self._call.runtime)
        return np.asarray(rows[0]) if isinstance(words, str) else rows

    def similar(
        self, words: str | Sequence[str], minus: str | Sequence[str] = (), n: int = 10
    ) -> list[vectors.Neighbour]:
        """The `n` words nearest to the sum of `words`, less those of `minus`."""
        with self._source() as source:
            return vectors.similar(source, _words(words), _words(minus), n, self._call.runtime)

    def evaluate(self, *sets: PathName, restrict_vocab: int | None = None) -> list[vectors.Score]:
        """Score analogy and similarity sets among the first `restrict_vocab` words (300,000 if None)."""
        with self._source() as source:
            return vectors.evaluate(source, [Path(name) for name in sets], restrict_vocab, self._call.runtime)

    def plot(
        self, words: str | Sequence[str], output: PathName, n: int = 10, font: PathName | None = None
    ) -> None:
        """Draw a map of `words`, each with its `n` nearest neighbours. Needs the `plot` extra."""
        self._call.check_outputs([Path(output)], [self._path])
        with self._source() as source:
            vectors.plot_map(
                source, _words(words), Path(output), n, Path(font) if font else None, self._call.runtime
            )

    def plot_history(self, output: PathName) -> None:
        """Draw a model's cost, throughput and disk wait by epoch. Needs the `plot` extra."""
        if not self._path.is_dir():
            raise UsageError(f"only a model folder has a history, and {self._path} is a vector file")
        self._call.check_outputs([Path(output)])
        with self._call.reading(), open_model(self._path) as model:
            vectors.plot_history(model, Path(output))
