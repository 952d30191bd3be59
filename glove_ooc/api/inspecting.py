"""`info`, and `Counts`, which opens a counts file."""

import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from glove_ooc.api.call import Call
from glove_ooc.api.surface import public, takes
from glove_ooc.counts.contexts import Contexts, contexts
from glove_ooc.counts.matrix import COUNTS, CountsFile, Pairs
from glove_ooc.model.manifest import MODEL, Manifest
from glove_ooc.model.reader import open_model
from glove_ooc.native import Array
from glove_ooc.settings import PathName, ResourceOptions, whole_number
from glove_ooc.vectors.table import TABLE, Table, is_table


def info(path: PathName) -> dict[str, Any]:
    """Describe a counts file, a table or a model's latest checkpoint, as `glove-ooc info --json` does."""
    if is_table(Path(path)):
        return _table_info(Table.open(Path(path), 0))
    if not Path(path).is_dir():
        counts = CountsFile(Path(path))
        return {
            "kind": COUNTS.kind,
            "format_version": counts.file.header["version"],
            "words": counts.words,
            "pairs": counts.pairs,
            "tokens": counts.header.tokens,
            "phrases": len(counts.vocabulary.phrases()),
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
        "format_version": manifest.version,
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


def _table_info(table: Table) -> dict[str, Any]:
    made = table.header["made"]
    return {
        "kind": TABLE.kind,
        "format_version": table.header["version"],
        "words": len(table),
        "dim": table.dim,
        "dtype": str(table.vectors.dtype),
        "tokens": table.tokens,
        "file_bytes": table.path.stat().st_size,
        "epochs_done": made.get("epochs_done"),
        "export_settings": _options(made.get("export", {})),
        "conversion": _options(made.get("conversion", {})),
        "settings": _options(made.get("training", {})),
        "counts_settings": _options(made.get("counting", {})),
    }


def _options(recipe: dict[str, Any]) -> dict[str, Any]:
    return {key[2:].replace("-", "_"): value for key, value in recipe.items() if key.startswith("--")}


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
