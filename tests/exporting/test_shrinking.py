"""`--dtype`, `--reduce` and `--top` make an export smaller, and keep what they say."""

from dataclasses import replace

import numpy as np
import pytest
from gensim.models.fasttext import ft_ngram_hashes, load_facebook_vectors

import glove_ooc
from glove_ooc.errors import UsageError
from glove_ooc.exporting.fewer_ngrams import fewer_ngrams
from glove_ooc.vectors.gvt.reader import read_gvt
from glove_ooc.vectors.ngrams import NgramScheme
from glove_ooc.vectors.store import StoredNgrams
from tests.helpers.common import DIM
from tests.helpers.vectors import RUNTIME, read_all, write_store

WORDS = [f"wörd{k}" for k in range(400)]
UNKNOWN = ["wörd4000", "xyzzy"]


@pytest.fixture
def store(tmp_path):
    """Vectors and n-grams of 12 dimensions that span only five, with lengths of many sizes."""
    rng = np.random.default_rng(1)
    rows = rng.standard_normal((2400, 5)) * [9, 7, 5, 3, 1] @ np.linalg.qr(rng.standard_normal((12, 5)))[0].T
    vectors = rows[:400] * np.logspace(-2, 0, 400)[:, None]
    vectors[7] = 0
    ngrams = StoredNgrams(NgramScheme(3, 5, 2000), np.float32(rows[400:]))
    return write_store(tmp_path / "full.gvt", WORDS, vectors, ngrams=ngrams)


def exported(source, path, **options):
    glove_ooc.export(source, path, **options)
    return glove_ooc.Vectors(path)


def test_a_store_of_int8_keeps_every_row_to_its_own_scale(store, tmp_path):
    full, small = glove_ooc.Vectors(store), exported(store, tmp_path / "v.gvt", dtype="int8")
    exact = full[WORDS]
    assert (np.abs(small[WORDS] - exact) <= np.abs(exact).max(axis=1, keepdims=True) / 253).all()
    assert small[UNKNOWN] == pytest.approx(full[UNKNOWN], abs=0.05)
    assert small.similar("wörd5")[0].word == full.similar("wörd5")[0].word
    assert np.array_equal(read_all(tmp_path / "v.gvt")[1], small[WORDS])
    described = [glove_ooc.info(path) for path in (store, tmp_path / "v.gvt")]
    assert [(each["format_version"], each["dtype"]) for each in described] == [(1, "float32"), (2, "int8")]
    assert described[1]["file_bytes"] < described[0]["file_bytes"] / 1.7
    assert np.array_equal(exported(tmp_path / "v.gvt", tmp_path / "back.gvt")[WORDS], small[WORDS])


def test_npy_in_small_types(store, tmp_path):
    exact, path = glove_ooc.Vectors(store)[WORDS], tmp_path / "v.npy"
    assert np.array_equal(exported(store, path, dtype="float16")[WORDS], np.float16(exact))
    with pytest.raises(UsageError, match="add `unit_length`"):
        glove_ooc.export(store, path, dtype="int8")
    back = exported(store, path, dtype="int8", unit_length=True)[WORDS]
    assert np.load(path).dtype == np.int8 and np.array_equal(back, np.load(path))
    assert np.abs(back - 127 * exact / np.linalg.norm(exact, axis=1, keepdims=True).clip(1e-9)).max() < 0.501


@pytest.mark.parametrize("name", ["v.gvt", "v.txt", "v.npy", "v.parquet"])
def test_reduced_vectors_are_those_of_the_svd(store, tmp_path, name):
    left, sizes, _ = np.linalg.svd(glove_ooc.Vectors(store)[WORDS], full_matrices=False)
    found, expected = exported(store, tmp_path / name, reduce=3)[WORDS], (left * sizes)[:, :3]
    assert found * np.sign((found * expected).sum(axis=0)) == pytest.approx(expected, abs=1e-3)


def test_ngrams_are_reduced_with_the_words(store, tmp_path):
    full, names = glove_ooc.Vectors(store), [*WORDS[-9:], *UNKNOWN]
    glove_ooc.export(store, tmp_path / "v.bin", reduce=5, format="fasttext")
    for small in exported(store, tmp_path / "v.gvt", reduce=5), load_facebook_vectors(tmp_path / "v.bin"):
        assert small[names] @ small[names].T == pytest.approx(full[names] @ full[names].T, abs=1e-2)


def test_a_model_is_reduced_after_whitening_and_before_scaling(counts, tmp_path):
    model = glove_ooc.train(counts, tmp_path / "model", dim=DIM, epochs=1)
    glove_ooc.export(model, tmp_path / "white.gvt", whiten=0.5)
    options = {"reduce": 2, "unit_length": True}
    glove_ooc.export(tmp_path / "white.gvt", tmp_path / "a.txt", **options)
    glove_ooc.export(model, tmp_path / "b.txt", whiten=0.5, threads=3, **options)
    assert (tmp_path / "a.txt").read_bytes() == (tmp_path / "b.txt").read_bytes()
    assert np.linalg.norm(read_all(tmp_path / "b.txt")[1], axis=1) == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize("room", [RUNTIME.room, 8000])
def test_fewer_rows_hold_the_means_of_the_old_ones(store, tmp_path, room):
    old, sums, links = read_gvt(store), np.zeros((300, 12)), np.zeros((300, 1))
    for word in WORDS:
        for source, target in zip(*(ft_ngram_hashes(word, 3, 5, rows) for rows in (2000, 300)), strict=True):
            sums[target] += old.ngrams.rows[source : source + 1][0]
            links[target] += 1
    found, roomy = (
        np.vstack(list(fewer_ngrams(old.ngrams, 300, old, tmp_path, replace(RUNTIME, room=each)).batches()))
        for each in (room, 1 << 30)
    )
    assert found == pytest.approx(sums / links.clip(1), abs=1e-4) and np.array_equal(found, roomy)


def test_ngrams_shrink_with_the_words(counts, tmp_path):
    model = glove_ooc.train(counts, tmp_path / "model", dim=DIM, epochs=1)
    full = exported(model, tmp_path / "full.gvt", subwords=True)
    words, top = list(full), len(full) // 2
    direct = exported(model, tmp_path / "a.gvt", subwords=True, top=top)
    converted = exported(tmp_path / "full.gvt", tmp_path / "b.gvt", top=top)
    glove_ooc.export(model, tmp_path / "v.bin", subwords=True, top=top, format="fasttext")
    assert glove_ooc.info(tmp_path / "a.gvt")["subwords"]["buckets"] == -(-10_000 * top // len(full))
    assert np.array_equal(direct[words[:top]], full[words[:top]])
    assert np.array_equal(direct[words], converted[words])
    assert load_facebook_vectors(tmp_path / "v.bin")[words] == pytest.approx(direct[words], abs=1e-5)
    exported(tmp_path / "full.gvt", tmp_path / "c.gvt", buckets=77)
    assert glove_ooc.info(tmp_path / "c.gvt")["subwords"]["buckets"] == 77


@pytest.mark.parametrize(
    ("name", "options", "problem"),
    [
        ("v.txt", {"reduce": 13}, "more than the vectors' 12 dimensions"),
        ("v.bin", {"dtype": "int8"}, "only for a vector store, Parquet"),
        ("v.txt", {"buckets": 9}, "holds no n-grams"),
        ("v.gvt", {"buckets": 2001}, "has only 2,000"),
    ],
)
def test_what_cannot_act_is_refused(store, tmp_path, name, options, problem):
    with pytest.raises(UsageError, match=problem):
        glove_ooc.export(store, tmp_path / name, **options)
