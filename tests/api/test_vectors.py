"""`Vectors` as a notebook uses it, over every way in which it holds its vectors."""

import multiprocessing
import os
import pickle
import sys
import warnings
from collections.abc import Mapping
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from gensim.models import KeyedVectors
from numpy.testing import assert_array_equal

import glove_ooc
from glove_ooc import InputError, UnknownWordError, UsageError, Vectors
from glove_ooc.runtime.budget import Share
from glove_ooc.search import exact
from glove_ooc.vectors import indexing
from glove_ooc.vectors.ngrams import NgramScheme
from glove_ooc.words import Words
from tests.helpers.common import write_lines
from tests.helpers.vectors import read_all, write_store


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, chance = tmp_path_factory.mktemp("vectors"), np.random.default_rng(5)
    lines = [" ".join(f"w{k}" for k in chance.integers(0, 2500, 20)) + " New York, ok" for _ in range(600)]
    corpus, phrases = write_lines(folder / "c.txt", lines), write_lines(folder / "p.txt", ["new york"])
    options = {"min_count": 1, "tokenizer": "words", "lowercase": True, "phrase_list": phrases}
    glove_ooc.train(glove_ooc.count(corpus, folder / "c.h5", **options), folder / "model", dim=8, epochs=1)
    for name in ("v.gvt", "v.bin"):
        glove_ooc.export(folder / "model", folder / name)
    return folder


@pytest.fixture(scope="module")
def gensim(folder):
    return KeyedVectors.load_word2vec_format(folder / "v.bin", binary=True)


@pytest.fixture(params=["v.gvt", "v.bin", "model", "small v.gvt", "small v.bin", "small model"])
def vectors(request, folder, monkeypatch):
    size, _, name = request.param.rpartition(" ")
    if size:  # the .gvt is not mapped, the file goes to disk, and of the model only the index is kept
        monkeypatch.setattr(Share.STORE, "of", lambda room: 50_000)
    return Vectors(folder / name, threads=2)


def assert_same(found, expected):
    assert [near.word for near in found] == [word for word, _ in expected]
    assert [near.similarity for near in found] == pytest.approx([score for _, score in expected], abs=1e-6)


def test_it_is_a_mapping(vectors, gensim):
    assert len(vectors) == len(gensim) and list(vectors) == gensim.index_to_key
    assert "w7" in vectors and "absent" not in vectors and "w7\nw8" not in vectors
    assert_array_equal(vectors["w7"], gensim["w7"])
    assert_array_equal(vectors[gensim.index_to_key[::-7]], gensim.vectors[::-7])
    assert vectors.rows(["w7", "absent"]).tolist() == [gensim.key_to_index["w7"], -1]
    assert_array_equal(vectors.lookup(["absent", "w7"], unknown="zeros"), [np.zeros(8), gensim["w7"]])
    assert vectors.lookup([]).shape == (0, 8) and vectors.neighbours([]) == []
    with pytest.raises(KeyError, match=r"^'absent' is not in"):
        vectors["absent"]
    with pytest.raises(UnknownWordError, match="close spellings: 'w7'"):
        vectors.lookup(["w8", "ww7"])
    vectors["w7"][:] = 0
    assert_array_equal(pickle.loads(pickle.dumps(vectors))["w7"], vectors["w7"])


def test_questions_get_the_answers_of_gensim(vectors, gensim):
    assert vectors.similarity("w7", gensim["w8"]) == pytest.approx(gensim.similarity("w7", "w8"), abs=1e-6)
    for words, minus, n in [(["w1"], [], 10), (["w2", "w3"], ["w4"], 3), (["w5"], [], 50)]:
        assert_same(vectors.similar(words, minus, n), gensim.most_similar(words, minus, topn=n))
    assert_same(vectors.similar(gensim["w7"]), gensim.similar_by_vector(gensim["w7"]))
    for word, found in zip(["w1", "w9"], vectors.neighbours(["w1", "w9"], 4), strict=True):
        assert_same(found, gensim.most_similar(word, topn=4))
    for products, found in zip(
        gensim.vectors[:3] @ gensim.vectors.T, vectors.neighbours(gensim.vectors[:3], 4, "dot"), strict=True
    ):
        assert_same(found, [(gensim.index_to_key[k], products[k]) for k in np.argsort(-products)[:4]])


@pytest.mark.parametrize("dim", [1, 3, 70])
def test_every_way_to_search_gives_the_very_same_answers(tmp_path, dim, monkeypatch):
    """The vectors are crowded, repeated, zero and of very unlike lengths, which tries every shortcut."""
    chance = np.random.default_rng(dim)
    values = 1 + chance.standard_normal((400, dim)) * 10.0 ** chance.integers(-7, 1, (400, 1))
    values = values[chance.integers(0, 400, 1500)] * chance.choice(
        [0, 1e-25, 1e-12, 1, 1, 1, 1e12, 1e18], (1500, 1)
    )
    np.save(tmp_path / "v.npy", values.astype(np.float32))
    write_lines(tmp_path / "v.words.txt", map(str, range(1500)))
    monkeypatch.setattr(exact, "_TILE_BYTES", 4 * dim * 200)
    vectors, words = Vectors(tmp_path / "v.npy"), list(map(str, np.flatnonzero(values.any(axis=1))[:12]))
    for metric in ("dot", "cosine"):  # by kernels; by NumPy; and for cosines then by the quantised copy
        together = vectors.neighbours(words, 7, metric)
        assert together == [Vectors(tmp_path / "v.npy").neighbours([word], 7, metric)[0] for word in words]
        assert together == [vectors.neighbours([word], 7, metric)[0] for word in words]
        assert all(values[int(near.word)].any() for own in together for near in own)


@pytest.mark.parametrize("name", ["v.gvt", "model"])
def test_text_is_cut_as_the_corpus_was(folder, name):
    vectors = Vectors(folder / name)
    assert vectors.tokenize("In NEW York, new\nyork!") == ["in", "new_york", "new", "york"]
    assert vectors.tokenize("") == [] and "New_York" in vectors


def test_a_vector_file_splits_at_whitespace(folder):
    assert Vectors(folder / "v.bin").tokenize("In NEW York,") == ["In", "NEW", "York,"]


def test_unknown_words_are_spelled_where_there_are_ngrams(tmp_path, folder):
    scheme, rows = NgramScheme(2, 4, 50), np.random.default_rng(1).standard_normal((50, 3), np.float32)
    ngrams = SimpleNamespace(scheme=scheme, batches=lambda: [rows])
    vectors = Vectors(write_store(tmp_path / "t.gvt", "ab", np.eye(2, 3), ngrams=ngrams))
    spelled = rows[scheme.hashes(Words.of(["서울"])).buckets].mean(axis=0)
    np.testing.assert_allclose(vectors[["a", "서울"]], [[1, 0, 0], spelled], atol=1e-6)
    assert "서울" not in vectors and len(vectors.similar("서울")) == 2
    with pytest.raises(UnknownWordError):
        vectors.lookup("서울", unknown="error")
    with pytest.raises(UsageError, match="subwords"):
        Vectors(folder / "v.gvt", unknown="spelling")


def test_a_file_is_parsed_once_until_it_changes(tmp_path, monkeypatch):
    opened, copied = [], indexing.copied
    monkeypatch.setattr(indexing, "copied", lambda *given: opened.append(1) or copied(*given))
    vectors = Vectors(write_lines(tmp_path / "v.txt", ["a 1 2", "b 3 4"]))
    assert vectors["a"].tolist() == [1, 2] and vectors.similar("a")[0].word == "b" and len(opened) == 1
    write_lines(tmp_path / "v.txt", ["a 5 6"])
    assert vectors["a"].tolist() == [5, 6]


def test_a_model_is_followed_to_its_next_checkpoint(counts, tmp_path):
    vectors = Vectors(model := glove_ooc.train(counts, tmp_path / "model", dim=8, epochs=1))
    before = vectors[list(vectors)]
    glove_ooc.train(counts, model, dim=8, epochs=2)
    assert_array_equal(after := vectors[list(vectors)], read_all(model)[1])
    assert (before != after).any()


@pytest.mark.parametrize("name", ["v.gvt", "model"])
def test_its_files_close_with_it(folder, name):
    vectors = Vectors(folder / name)
    vectors["w1"]
    del vectors
    assert not [file for file in psutil.Process().open_files() if file.path.startswith(str(folder / name))]


def test_damage_in_a_file_is_reported_at_every_question(tmp_path):
    vectors = Vectors(write_lines(tmp_path / "v.txt", ["3 2", "a 1 2", "b 3 4"]))
    for ask in (vectors.lookup, vectors.similar):
        with pytest.raises(InputError, match="header"):
            ask("a")


@pytest.mark.parametrize("query", [7, [1.0] * 8, np.ones(3), np.full(8, np.nan), np.arange(8)])
def test_a_query_is_a_word_or_a_vector(folder, query):
    with pytest.raises(UsageError, match="vector"):
        Vectors(folder / "v.gvt").similar(query)


def test_plots_return_their_figures(folder):
    vectors = Vectors(folder / "model")
    figure = vectors.plot("w1", n=2)
    assert {"w1", *(near.word for near in vectors.similar("w1", n=2))} <= {
        text.get_text() for text in figure.axes[0].texts
    }
    assert figure._repr_png_().startswith(b"\x89PNG") and len(vectors.plot_history().axes) == 3


def test_it_has_the_methods_of_a_mapping(tmp_path):
    vectors = Vectors(write_lines(tmp_path / "v.txt", ["a 1 2", "b 3 4"]), unknown="zeros")
    assert (
        isinstance(vectors, Mapping) and list(vectors.keys()) == ["a", "b"] and len({vectors, vectors}) == 1
    )
    assert {word: row.tolist() for word, row in dict(vectors).items()} == {"a": [1, 2], "b": [3, 4]}
    assert [row.tolist() for row in vectors.values()] == [row.tolist() for _, row in vectors.items()]
    assert vectors.get("b").tolist() == [3, 4] and vectors.get("c") is vectors.get(None) is None
    assert None not in vectors and 7 not in vectors and vectors == vectors != Vectors(tmp_path / "v.txt")


@pytest.mark.parametrize("name", ["v.txt", "v.npy", "v.gvt"])
def test_it_stays_with_its_file_when_the_working_folder_changes(tmp_path, monkeypatch, name):
    for folder, value in (("here", 1), ("there", 2)):
        (tmp_path / folder).mkdir()
        glove_ooc.export(write_lines(tmp_path / "in.txt", [f"a {value} 0"]), tmp_path / folder / name)
    monkeypatch.chdir(tmp_path / "here")
    pickled = pickle.dumps(vectors := Vectors(name))
    monkeypatch.chdir(tmp_path / "there")
    assert next(vectors.batches())[1].tolist() == [[1, 0]]
    assert vectors["a"].tolist() == pickle.loads(pickled)["a"].tolist() == [1, 0]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="it forks")
@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("name", ["v.gvt", "v.bin", "model"])
def test_forks_read_side_by_side(folder, gensim, monkeypatch, name):
    """Forks share the positions of open files, so a read must neither use nor move those."""
    monkeypatch.setattr(Share.STORE, "of", lambda room: 1000)
    vectors, words = Vectors(folder / name), gensim.index_to_key[::9]
    vectors[words]
    opened = (file.fd for file in psutil.Process().open_files() if file.path.startswith(str(folder)))
    before = {fd: os.lseek(fd, 0, os.SEEK_CUR) for fd in opened}

    def read():
        sys.exit(not all(np.array_equal(vectors[word], gensim[word]) for word in words))

    forks = [multiprocessing.get_context("fork").Process(target=read) for _ in range(3)]
    for fork in forks:
        fork.start()
    for fork in forks:
        fork.join()
    assert [fork.exitcode for fork in forks] == [0] * 3
    assert before == {fd: os.lseek(fd, 0, os.SEEK_CUR) for fd in before}


def test_a_store_of_another_dimension_takes_the_place_of_the_old(tmp_path):
    vectors = Vectors(write_store(tmp_path / "v.gvt", "ab", np.eye(2)))
    assert (vectors.dim, vectors.similar("a")[0].word) == (2, "b")
    write_store(tmp_path / "v.gvt", "ac", np.eye(2, 3))
    assert (vectors.dim, vectors.similar(np.ones(3))[1].word) == (3, "c")


@pytest.mark.parametrize("name", ["v.gvt", "v.txt", "v.txt.work/model"])
def test_a_name_is_looked_up_as_it_was_stored(tmp_path, name):
    names = ["whole milk", "Rye  Bread", "501"]
    log = write_lines(
        tmp_path / "log.csv", ["basket,item", *(f"{k},{item}" for k in (1, 2) for item in names)]
    )
    glove_ooc.fit(log, tmp_path / "v.txt", column="item", group_by="basket", min_count=1, dim=8, epochs=1)
    glove_ooc.export(tmp_path / "v.txt.work/model", tmp_path / "v.gvt")
    vectors, stored = Vectors(tmp_path / name), ["whole_milk", "Rye_Bread", "501"]
    assert [list(vectors)[row] for row in vectors.rows(names * 9)] == stored * 9
    assert_array_equal(vectors.lookup(names), vectors[stored])
    assert {near.word for near in vectors.similar("whole milk")} == set(stored[1:])
    glove_ooc.neighbours(tmp_path / name, tmp_path / "n.tsv", n=1, of=write_lines(tmp_path / "of.txt", names))
    assert (tmp_path / "n.tsv").read_text().split()[3::3] == stored


def test_all_commands_cut_text_alike_for_a_vector_file(tmp_path):
    vectors = Vectors(write_lines(tmp_path / "v.txt", ["cat 1 0", "Cat, 0 1", "caf\xe9 1 1", "dog 2 1"]))
    text = "Cat, Dog. cafe\u0301"
    assert vectors.tokenize(text) == ["Cat,", "Dog.", "caf\xe9"] and "cafe\u0301" in vectors
    assert vectors.embed(text, word_weights="equal").tolist() == [0.5, 1]
    pairs = write_lines(tmp_path / "s.tsv", [f"{text}\tcat dog\t1", "cat cat\tdog dog\t2"])
    with pytest.warns(glove_ooc.GloveWarning, match="keep their capitals and punctuation"):
        assert vectors.evaluate(pairs, kind="sentences")[0].unknown_examples == ("Dog.",)
    with warnings.catch_warnings(action="error"):
        assert vectors.evaluate(pairs, kind="sentences", tokenizer="whitespace")[0].unknown_words == 1
    assert not vectors.evaluate(pairs, kind="sentences", tokenizer="words", lowercase=True)[0].unknown_words
