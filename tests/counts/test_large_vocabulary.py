"""Vocabularies that stay on disk. A room of a few kilobytes makes one of a few hundred words."""

import random

import numpy as np
import pytest

import glove_ooc
from glove_ooc.counts import row_starts, window_rows
from glove_ooc.runtime.execution import Runtime
from glove_ooc.vocabulary import lookup, ranking, spool
from glove_ooc.words import Words
from tests.helpers.common import (
    DIM,
    naive_pairs,
    naive_vocabulary,
    pairs_of,
    room,
    state_of,
    words_of,
    write_lines,
)

SMALL = {"memory": room(40_000)}


def some_lines(seed):
    chance = random.Random(seed)
    stems = ["", "a" * 7, "a" * 8, "item-" * 5, "é"]
    words = [
        chance.choice(stems) + "".join(chance.choices("ab한\x01", k=chance.randint(1, 5))) for _ in range(900)
    ]
    weights = [1 / (k + 20) for k in range(len(words))]
    return [" ".join(chance.choices(words, weights, k=chance.randint(0, 40))) for _ in range(120)]


@pytest.fixture(autouse=True)
def joins(any_budget, monkeypatch):
    """The labels of the sorts by hash that have run."""
    labels, by_hash = [], lookup._by_hash
    monkeypatch.setattr(lookup, "_by_hash", lambda *given: (labels.append(given[-1]), by_hash(*given))[1])
    monkeypatch.setattr(ranking, "_BUCKETS", 16)
    monkeypatch.setattr(spool, "piece_bytes", lambda *_: 8000)
    monkeypatch.setattr(spool, "_APART", 100)
    monkeypatch.setattr(window_rows, "_DENSE_COLUMNS", 50)
    monkeypatch.setattr(row_starts, "CHUNK_ITEMS", 64)
    return labels


@pytest.fixture
def corpus(tmp_path):
    return write_lines(tmp_path / "corpus.txt", some_lines(1))


def assert_as_in_memory(function, *inputs, folder, joins, **options):
    small = function(*inputs, folder / "small.h5", **options, **SMALL)
    assert joins
    joins.clear()
    large = function(*inputs, folder / "large.h5", **options)
    assert not joins and small.read_bytes() == large.read_bytes()
    assert not list(folder.glob("*.work"))
    return small


@pytest.mark.parametrize(("context", "most"), [("both", None), ("left", 450)])
def test_counts_are_those_of_a_naive_counter(context, most, corpus, tmp_path, joins):
    options = {"min_count": 1, "max_vocab": most, "window": 3, "context": context}
    counts = assert_as_in_memory(glove_ooc.count, corpus, folder=tmp_path, joins=joins, **options)
    words = naive_vocabulary(some_lines(1), 1, most)
    assert words_of(counts) == words
    assert pairs_of(counts) == pytest.approx(naive_pairs(some_lines(1), dict(words), 3, context))


def test_subsampled_sets(corpus, tmp_path, joins):
    options = {"min_count": 1, "unordered": True, "subsample": 1e-3}
    assert_as_in_memory(glove_ooc.count, corpus, folder=tmp_path, joins=joins, **options)


def test_words_with_the_same_hash_get_their_own_ids(corpus, tmp_path, joins, monkeypatch):
    hashes = Words.hashes
    monkeypatch.setattr(Words, "hashes", lambda words: hashes(words) | np.uint64(2**58 - 1))
    assert_as_in_memory(glove_ooc.count, corpus, folder=tmp_path, joins=joins, min_count=1, window=1)


def test_a_long_list_keeps_its_order_and_may_not_repeat_a_word(corpus, tmp_path, joins):
    counted = dict(naive_vocabulary(some_lines(1)))
    listed = sorted(dict(naive_vocabulary(some_lines(2))))
    vocab = write_lines(tmp_path / "vocab.txt", listed)
    counts = assert_as_in_memory(glove_ooc.count, corpus, folder=tmp_path, joins=joins, vocab=vocab, window=1)
    assert words_of(counts) == [(word, counted.get(word, 0)) for word in listed]
    write_lines(vocab, [*listed, listed[6]])
    with pytest.raises(glove_ooc.InputError, match=f"line {len(listed) + 1}: .* repeats line 7"):
        glove_ooc.count(corpus, tmp_path / "again.h5", vocab=vocab, **SMALL)


def test_merging(tmp_path, joins):
    shards = [
        glove_ooc.count(iter(some_lines(k)), tmp_path / f"{k}.h5", min_count=1, window=1) for k in (1, 2)
    ]
    merged = assert_as_in_memory(glove_ooc.merge, shards, folder=tmp_path, joins=joins)
    assert words_of(merged) == naive_vocabulary(both := some_lines(1) + some_lines(2))
    assert pairs_of(merged) == naive_pairs(both, " ".join(both).split(), 1)


def test_importing_a_table(tmp_path, joins):
    table = write_lines(tmp_path / "pairs.csv", (f"a{k % 400},b{7 * k % 307},{k + 1}" for k in range(900)))
    counts = assert_as_in_memory(glove_ooc.import_counts, table, folder=tmp_path, joins=joins, min_count=1)
    assert pairs_of(counts) == {(f"a{k % 400}", f"b{7 * k % 307}"): k + 1 for k in range(900)}


def test_a_warm_start(corpus, tmp_path, joins, monkeypatch):
    counts = glove_ooc.count(corpus, tmp_path / "c.h5", min_count=1, window=1)
    words = [word for word, _ in naive_vocabulary(some_lines(2))]
    initial = write_lines(tmp_path / "v.txt", (word + f" {k / 9999}" * DIM for k, word in enumerate(words)))
    options = {"init_from": initial, "dim": DIM, "epochs": 1}
    expected = state_of(glove_ooc.train(counts, tmp_path / "large", **options))
    announce = lookup.Lookup.announce
    monkeypatch.setattr(lookup.Lookup, "announce", lambda *given: announce(*given[:2], Runtime(20_000, 2)))
    assert (
        np.array_equal(state_of(glove_ooc.train(counts, tmp_path / "small", **options)), expected) and joins
    )


def test_a_count_that_is_stopped_at_every_step_ends_alike_under_changing_budgets(corpus, tmp_path):
    options, stages = {"min_count": 1, "window": 1}, set()
    expected = glove_ooc.count(corpus, tmp_path / "whole.h5", **options).read_bytes()
    for attempt in range(200):
        try:
            memory = room([40_000, 30_000, 50_000][attempt % 3])
            glove_ooc.count(corpus, tmp_path / "c.h5", memory=memory, max_time=1e-9, **options)
            break
        except glove_ooc.Stopped:
            stages |= {path.name.split("-")[0] for path in tmp_path.glob("c.h5.work/counting/*")}
    assert (tmp_path / "c.h5").read_bytes() == expected
    assert stages >= {"kept", "ranked", "asked", "answers", "ids", "pairs"}
