"""Adding counts files together by word."""

import functools
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from glove_ooc.counts.file import BYTES_PER_ROW, LISTED, CountsFile, Header, write_counts
from glove_ooc.counts.pairs import add_real, add_whole, pair_keys
from glove_ooc.errors import InputError, UsageError
from glove_ooc.jobs.recipes import Recipe, differences
from glove_ooc.native import Array
from glove_ooc.runtime.execution import Runtime
from glove_ooc.settings import MergeOptions, flag
from glove_ooc.sort.records import Records
from glove_ooc.sort.runs import RunFolder, Sorted, sorted_batches
from glove_ooc.storage.checked_json import digest
from glove_ooc.vocabulary import dictionary, selection
from glove_ooc.vocabulary.lookup import Find, Lookup
from glove_ooc.vocabulary.vocabulary import StoredVocabulary, Vocabulary, store_words
from glove_ooc.words import MISSING, Words

SCRATCH_NAMES = (RunFolder.names("words"), RunFolder.names("pairs"), r"joint\.h5", *selection.SELECTION_NAMES)

# What gives a count its meaning. How the text was stored (--encoding, --column, --document) may differ.
_MUST_AGREE = (
    "--unordered",
    "--window",
    "--context",
    "--weighting",
    "--subsample",
    "--tokenizer",
    "--lowercase",
    "--unicode",
    "--hold-out",
)


def _shared_settings(inputs: Sequence[CountsFile]) -> dict[str, Any]:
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
            phrased, rest = (inputs[0], other) if inputs[0].vocabulary.phrase_bytes else (other, inputs[0])
            raise InputError(
                f"cannot merge: {other.path} and {inputs[0].path} have different phrases;"
                f" count the text of {rest.path} with --phrase-list {phrased.path}"
            )
    preset, *other_presets = {each.header.recipe.get("--preset") for each in inputs}
    return first | ({"--preset": preset} if preset and not other_presets else {})


def _require_one_session_gap(inputs: Sequence[CountsFile]) -> None:
    """Refuse event logs that were cut into sessions differently. Other inputs have no such setting."""
    logs, key = [each for each in inputs if each.header.recipe.get(flag("group_by"))], flag("session_gap")
    for one, other in itertools.pairwise(logs):
        if changes := differences({key: other.header.recipe.get(key)}, {key: one.header.recipe.get(key)}):
            raise InputError(f"cannot merge: {other.path} was counted with {changes} like {one.path}")


def merge_recipe(inputs: Sequence[CountsFile], limits: MergeOptions) -> Recipe:
    """Refuse inputs that cannot be added up, and return the recipe of their sum."""
    if not inputs:
        raise UsageError("give at least one counts file to merge")
    _require_one_session_gap(inputs)
    settings, seen = _shared_settings(inputs), dict[str, CountsFile]()
    for each in inputs:
        if (earlier := seen.setdefault(f"{each.identity()} {each.header.recipe}", each)) is not each:
            raise InputError(
                f"{earlier.path} and {each.path} hold the same counts, which would be doubled: give one"
            )
    listed, *other_lists = {each.header.recipe.get(LISTED) for each in inputs}
    return settings | {
        flag("min_count"): limits.min_count,
        flag("max_vocab"): limits.max_vocab,
        "inputs": f"{digest(' '.join(each.identity() for each in inputs).encode()):016x}",
        LISTED: None if other_lists or limits.min_count or limits.max_vocab else listed,
    }


def merge_counts(
    inputs: Sequence[CountsFile],
    limits: MergeOptions,
    recipe: Recipe,
    folder: Path,
    output: Path,
    runtime: Runtime,
) -> None:
    """Write the sum of `inputs`. The limits apply to the summed word counts."""
    most_words = max(each.words for each in inputs)
    selection.require_words(most_words, runtime)
    vocabulary = _joint_vocabulary(inputs, limits, bool(recipe[LISTED]), folder, runtime)
    selection.require_words(len(vocabulary), runtime)
    starts = [0, *itertools.accumulate(each.stored for each in inputs)]
    header, runs = inputs[0].header, RunFolder(folder, "pairs")
    add = add_whole if header.scale else add_real

    lookup = None if recipe[LISTED] else Lookup(vocabulary, folder, "inputs")
    if lookup:
        lookup.announce(lambda _: (part.words for part in _parts(inputs)), runtime)
    held = (lookup.nbytes if lookup else 0) + BYTES_PER_ROW * max(most_words, len(vocabulary))
    working, done = runtime.less(held), runs.reached()

    def batches(number: int, find: Find) -> Iterator[Sorted]:
        counts, first = inputs[number], starts[number]
        ids = _joint_ids(counts.vocabulary, find, sum(each.words for each in inputs[:number]))

        def renumbered(start: int, stop: int) -> Records:
            pairs = counts.read(start - first, stop - first)
            rows, columns = ids[pairs.rows], ids[pairs.columns]
            kept = (rows != MISSING) & (columns != MISSING)
            if header.symmetric:
                rows, columns = np.maximum(rows, columns), np.minimum(rows, columns)
            return Records(pair_keys(rows[kept], columns[kept]), pairs.data[kept].view(np.uint64))

        return sorted_batches((max(first, done), starts[number + 1]), renumbered, add, working)

    find = lookup.opened(runtime) if lookup else functools.partial(_same_ids, len(vocabulary))
    remaining = (batches(number, find) for number in range(len(inputs)) if starts[number + 1] > done)
    merged = runs.collect(itertools.chain.from_iterable(remaining), add, working, "merging", starts[-1])
    tokens = sum(each.header.tokens for each in inputs)
    write_counts(output, merged, vocabulary, Header(dict(recipe), header.symmetric, header.scale, tokens))


def _parts(inputs: Sequence[CountsFile]) -> Iterator[Vocabulary]:
    return (part for each in inputs for part in each.vocabulary.parts())


def _same_ids(listed: int, words: Words, before: int) -> Array:
    """`Find` for inputs that all have the same list of so many words."""
    return np.arange(len(words), dtype=np.int32) + before % listed


def _joint_ids(vocabulary: StoredVocabulary, find: Find, before: int) -> Array:
    """The new id of each word of an input, which follows `before` words of other inputs."""
    ids = np.empty(len(vocabulary), np.int32)
    for start, part in vocabulary.placed_parts():
        ids[start : start + len(part)] = find(part.words, before + start)
    return ids


def _joint_vocabulary(
    inputs: Sequence[CountsFile], limits: MergeOptions, same_list: bool, folder: Path, runtime: Runtime
) -> StoredVocabulary:
    if (path := folder / "joint.h5").exists():
        return StoredVocabulary.at(path)
    runtime.require(4 * inputs[0].vocabulary.phrase_bytes, f"the phrases of {inputs[0].path}")
    phrases = inputs[0].vocabulary.phrases()
    if same_list:
        return store_words(path, _added_by_place(inputs), phrases)
    if len({each.file.content_digest("words") for each in inputs}) > 1 and any(map(_is_pruned, inputs)):
        runtime.report.warn(
            "the inputs have different vocabularies: the pairs of a word that was pruned from one of them"
            " cannot be recovered; count with a shared --vocab to avoid that"
        )
    runs, least, most = RunFolder(folder, "words"), limits.min_count or 0, limits.max_vocab

    def totals(working: Runtime) -> Iterator[Vocabulary]:
        added = dictionary.sort_words(_parts(inputs), runs, working, "vocabulary", dictionary.add_counts)
        return map(dictionary.from_records, added)

    parts, census = selection.select(totals, least, most, folder, runtime.less(phrases.nbytes))
    if not len(vocabulary := store_words(path, parts, phrases)):
        raise InputError(f"no word occurs {least:,} times in all the inputs together: lower --min-count")
    runtime.stop.progressed = True
    runs.clear()
    selection.clear_selection(folder)
    runtime.report.say(f"kept {len(vocabulary):,} of the inputs' {census.distinct:,} words")
    return vocabulary


def _is_pruned(counts: CountsFile) -> bool:
    """Tell whether some tokens were read and not kept."""
    return sum(int(part.counts.sum()) for part in counts.vocabulary.parts()) < counts.header.tokens


def _added_by_place(inputs: Sequence[CountsFile]) -> Iterator[Vocabulary]:
    """The words that all the inputs list alike, with the sums of their counts."""
    for start, part in inputs[0].vocabulary.placed_parts():
        for each in inputs[1:]:
            part.counts[:] += each.file.read("word_counts", start, start + len(part))
        yield part
