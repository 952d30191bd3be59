"""Adding counts files together by word."""

import dataclasses
import functools
import itertools
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from glove_ooc.counts.matrix import LISTED, CountsFile, Header, write_counts
from glove_ooc.counts.pairs import add_real, add_whole, pair_keys
from glove_ooc.errors import InputError
from glove_ooc.native import Array
from glove_ooc.runtime.budget import Share
from glove_ooc.runtime.execution import Runtime
from glove_ooc.sort.records import Records
from glove_ooc.sort.runs import RunFolder, write_run
from glove_ooc.storage.recipes import differences
from glove_ooc.text.words import MISSING, WordIndex
from glove_ooc.vocabulary import dictionary, selection
from glove_ooc.vocabulary.vocabulary import Vocabulary

SCRATCH_NAMES = (RunFolder.names("words"), RunFolder.names("pairs"))

# What gives a count its meaning. How the bytes were stored (--encoding, --json-field) may differ.
_MUST_AGREE = (
    "--unordered",
    "--window",
    "--context",
    "--weighting",
    "--subsample",
    "--tokenizer",
    "--lowercase",
    "--unicode",
)


def shared_settings(inputs: Sequence[CountsFile]) -> dict[str, Any]:
    first, *others = ({k: v for k, v in each.header.recipe.items() if k in _MUST_AGREE} for each in inputs)
    for other, settings in zip(inputs[1:], others, strict=True):
        if bool(first) != bool(settings):
            raise InputError(
                f"cannot merge {inputs[0].path} with {other.path}: only one of them was imported"
            )
        if changes := differences(settings, first):
            raise InputError(f"cannot merge: {other.path} was counted with {changes} like {inputs[0].path}")
        if other.header.symmetric != inputs[0].header.symmetric:
            raise InputError(
                f"cannot merge {inputs[0].path} with {other.path}: only one of them is symmetric"
            )
        if other.vocabulary.phrase_digest() != inputs[0].vocabulary.phrase_digest():
            donor, rest = (inputs[0], other) if inputs[0].vocabulary.phrase_bytes else (other, inputs[0])
            raise InputError(
                f"cannot merge: {other.path} and {inputs[0].path} have different phrases;"
                f" count the text of {rest.path} with --phrase-list {donor.path}"
            )
    preset, *other_presets = {each.header.recipe.get("--preset") for each in inputs}
    return first | ({"--preset": preset} if preset and not other_presets else {})


def shared_list(inputs: Sequence[CountsFile]) -> str | None:
    """The digest of the --vocab list, if all the inputs were counted with the same one."""
    first, *others = {each.header.recipe.get(LISTED) for each in inputs}
    return None if others else first


def merge_counts(
    inputs: Sequence[CountsFile],
    recipe: dict[str, Any],
    folder: Path,
    output: Path,
    runtime: Runtime,
) -> None:
    """Write the sum of `inputs`. The limits in `recipe` apply to the summed word counts."""
    runtime.require(4 * inputs[0].vocabulary.phrase_bytes, f"the phrases of {inputs[0].path}")
    phrases = inputs[0].vocabulary.phrases()
    runtime = runtime.less(phrases.nbytes)
    vocabulary = dataclasses.replace(_joint_vocabulary(inputs, recipe, folder, runtime), phrases=phrases)
    index = WordIndex(vocabulary.words, runtime)
    per_input = 12 * max(each.words for each in inputs)
    runtime.require(2 * (vocabulary.nbytes + 2 * per_input), f"merging {len(vocabulary):,} words")
    starts = [0, *itertools.accumulate(each.stored for each in inputs)]
    header, lock = inputs[0].header, threading.Lock()

    @functools.lru_cache(maxsize=2)  # the inputs are read in order, so few are needed at once
    def opened(number: int) -> tuple[CountsFile, Array]:
        counts = CountsFile(inputs[number].path)
        counts.reading(runtime)
        return counts, np.concatenate([index.find(part.words) for part in counts.vocabulary.parts()])

    def renumbered(number: int, start: int, stop: int) -> Records:
        with lock:
            counts, ids = opened(number)
        pairs = counts.read(max(start - starts[number], 0), min(stop - starts[number], counts.stored))
        rows, columns = ids[pairs.rows], ids[pairs.columns]
        kept = (rows != MISSING) & (columns != MISSING)
        if header.symmetric:
            rows, columns = np.maximum(rows, columns), np.minimum(rows, columns)
        return Records(pair_keys(rows[kept], columns[kept]), pairs.data[kept].view(np.uint64))

    def read(start: int, stop: int) -> Records:
        first, last = np.searchsorted(starts, [start, stop - 1], "right") - 1
        parts = [renumbered(number, start, stop) for number in range(first, last + 1)]
        return Records(*(np.concatenate(column) for column in zip(*parts, strict=True)))

    working = runtime.less(index.nbytes + 16 * len(vocabulary) + 2 * per_input)
    add = add_whole if header.scale else add_real
    batches = RunFolder(folder, "pairs").sort(starts[-1], read, add, working, "merging")
    tokens = sum(each.header.tokens for each in inputs)
    write_counts(output, batches, vocabulary, Header(recipe, header.symmetric, header.scale, tokens))


def _joint_vocabulary(
    inputs: Sequence[CountsFile], recipe: dict[str, Any], folder: Path, runtime: Runtime
) -> Vocabulary:
    least, most = recipe["--min-count"] or 0, recipe["--max-vocab"]
    if recipe[LISTED]:
        stored = inputs[0].vocabulary
        runtime.require(
            selection.room_needed(len(stored), stored.nbytes - 16 * len(stored)), "the vocabulary"
        )
        vocabulary = stored.read()
        for each in inputs[1:]:
            vocabulary.counts[:] += each.file.read("word_counts")
        return vocabulary
    if len({each.file.content_digest("words") for each in inputs}) > 1:
        runtime.report.warn(
            "the inputs have different vocabularies: the pairs of a word that was pruned from one of them"
            " cannot be recovered; count with a shared --vocab to avoid that"
        )
    runs = RunFolder(folder, "words")
    runs.clear()
    parts = 0
    for parts, part in enumerate((part for each in inputs for part in each.vocabulary.parts()), 1):
        runtime.stop.check()
        write_run(runs.path((parts - 1, parts)), [dictionary.to_records(part)[0]])
    totals = runs.merged(dictionary.add_counts, runtime.beside(Share.MERGED_WORDS), "vocabulary", parts)
    vocabulary, census = selection.select(map(dictionary.from_records, totals), least, most, runtime)
    runs.clear()
    if not len(vocabulary):
        raise InputError(f"no word occurs {least:,} times in all the inputs together: lower --min-count")
    runtime.report.say(f"kept {len(vocabulary):,} of the inputs' {census.distinct:,} words")
    return vocabulary
