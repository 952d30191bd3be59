"""Vocabularies that outgrow the room give what those do that fit in it."""

from collections import Counter

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import glove_ooc
from glove_ooc.model.reader import Model
from glove_ooc.runtime.budget import Share
from glove_ooc.storage import spills
from glove_ooc.units import KIB
from glove_ooc.vectors.formats.repeats import repeated
from tests.helpers.common import DIM, random_lines, room, write_lines


@pytest.mark.parametrize("space", [200, 5000, 1 << 20])
@pytest.mark.parametrize("highest", [3, 2000, 2**64])
def test_hashes_are_sorted_and_their_repeats_found(tmp_path, monkeypatch, space, highest):
    monkeypatch.setattr(spills, "_KEYS_AT_ONCE", 7)
    monkeypatch.setattr(spills, "MIB", 100)
    hashes = np.random.default_rng(1).integers(0, highest, 900, np.uint64)
    parts = np.split(hashes, [0, 1, *range(20, 900, 20)])
    assert_array_equal(np.concatenate(list(spills.sorted_hashes(parts, space, tmp_path))), np.sort(hashes))
    twice = sorted(each for each, count in Counter(hashes.tolist()).items() if count > 1)
    assert repeated(parts, space, 900).tolist() == twice and not any(tmp_path.iterdir())


@pytest.fixture
def model(tmp_path, partitioned):
    partitioned(7, 7)
    corpus = write_lines(tmp_path / "corpus.txt", random_lines(2, lines=400, words=900))
    phrases = write_lines(tmp_path / "phrases.txt", ["w0 w1"])
    counts = glove_ooc.count(corpus, tmp_path / "counts.h5", window=2, min_count=1, phrase_list=phrases)
    return glove_ooc.train(counts, tmp_path / "model", dim=DIM, epochs=1)


def test_partitions_are_read_in_long_stretches(model, tmp_path, monkeypatch, any_budget):
    def export(name, **options):
        glove_ooc.export(model, tmp_path / name, biases=tmp_path / "b.txt", unk=True, whiten=0.5, **options)
        return (tmp_path / name).read_bytes(), (tmp_path / "b.txt").read_bytes()

    whole, lengths, read = export("v.bin"), [], Model.dealt_rows
    monkeypatch.setattr(
        Model, "dealt_rows", lambda m, ids: lengths.append(ids.stop - ids.start) or read(m, ids)
    )
    assert export("v.bin", memory=room(500 * KIB), threads=2) == whole
    assert 300 < max(lengths) < len(glove_ooc.Vectors(model)), "a batch has about ten words"


@pytest.mark.parametrize("name", ["model", "v.bin"])
def test_vectors_that_do_not_fit_embed_the_same(model, tmp_path, monkeypatch, name):
    glove_ooc.export(model, tmp_path / "v.bin")
    glove_ooc.embed(tmp_path / name, tmp_path / "corpus.txt", tmp_path / "rows.npy")
    expected, before = np.load(tmp_path / "rows.npy"), set(tmp_path.iterdir())
    monkeypatch.setattr(Share.STORE, "of", lambda room: 1000)
    glove_ooc.embed(tmp_path / name, tmp_path / "corpus.txt", tmp_path / "rows.npy")
    assert_array_equal(np.load(tmp_path / "rows.npy"), expected)
    vectors, lines = glove_ooc.Vectors(tmp_path / name), (tmp_path / "corpus.txt").read_text().splitlines()
    assert len(vectors) == glove_ooc.info(model)["words"]
    assert_array_equal(vectors.embed(lines), expected)
    assert set(tmp_path.iterdir()) == before
