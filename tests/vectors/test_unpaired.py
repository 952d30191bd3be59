"""Words that are in no pair: they have no vector, no neighbours, and are nobody's neighbour."""

import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

import glove_ooc
from glove_ooc import InputError, Vectors
from glove_ooc.counts.file import CountsFile
from glove_ooc.model import unpaired
from glove_ooc.training import run
from tests.helpers.common import DIM, random_lines, write_lines
from tests.helpers.vectors import RUNTIME, read_all

ALONE = ["alone", "w1x"]


@pytest.fixture
def lonely(tmp_path):
    return write_lines(tmp_path / "lonely.txt", [*random_lines(1, words=30), *["alone"] * 40, "w1x"])


@pytest.fixture
def as_of_old(monkeypatch):
    """Train as a release that stored nothing of such words."""
    monkeypatch.setattr(run, "UNPAIRED", "unread")


def zeros_of(path):
    words, values = read_all(path)
    return sorted(word for word, row in zip(words, values, strict=True) if not row.any())


def fit(corpus, name, **options):
    glove_ooc.fit(corpus, corpus.with_name(name), **{"dim": DIM, "epochs": 2, "min_count": 1, **options})
    return corpus.with_name(name)


@pytest.mark.parametrize("symmetric", [False, True])
def test_they_are_those_with_an_empty_row_and_column(tmp_path, monkeypatch, symmetric):
    monkeypatch.setattr(unpaired, "_STEP", 7)
    matrix = sparse.random(60, 60, 0.015, random_state=1).tocsr()
    sparse.save_npz(tmp_path / "m.npz", matrix := matrix + matrix.T if symmetric else matrix)
    names = write_lines(tmp_path / "names.txt", map(str, range(60)))
    counts = glove_ooc.import_counts(tmp_path / "m.npz", tmp_path / "c.h5", vocab=names)
    ids = [int(word) for word, _ in glove_ooc.Counts(counts).words()]
    expected = ((matrix + matrix.T).getnnz(axis=1) == 0)[ids]
    assert 3 < expected.sum() < 57
    assert_array_equal(unpaired.unpaired_in(CountsFile(counts), RUNTIME), expected)


@pytest.mark.parametrize(
    "options",
    [{}, {"preset": "sessions"}, {"whiten": 0.5, "unk": True, "unseen_weight": 3, "precision": "half"}],
)
def test_they_get_zeros_and_are_counted(lonely, capsys, options):
    path = fit(lonely, "v.gvt", quiet=False, **options)
    assert "2 are zeros" in capsys.readouterr().err
    assert zeros_of(path) == zeros_of(lonely.with_name("v.gvt.work") / "model") == ALONE


def test_they_have_no_neighbours_and_are_nobodys(lonely, tmp_path, capsys):
    vectors = Vectors(path := fit(lonely, "v.gvt", preset="sessions"))
    for metric in ("cosine", "dot"):
        glove_ooc.neighbours(path, tmp_path / "n.tsv", n=100, metric=metric, quiet=False)
        assert "2 have none" in capsys.readouterr().err
        assert not set(ALONE) & set((tmp_path / "n.tsv").read_text().split())
    for word in list(vectors)[-6:-3]:
        assert {near.word for near in vectors.similar(word, n=100)} == set(vectors) - {word, *ALONE}
    assert vectors.neighbours(ALONE) == [[], []]
    with pytest.raises(InputError, match="no pair"):
        vectors.similar("alone")


def test_they_stay_out_of_the_mean(lonely):
    assert np.abs(read_all(fit(lonely, "v.npy", center=True, center_power=0))[1].sum(axis=0)).max() < 1e-4


def test_spelling_gives_them_a_vector(lonely):
    vectors = Vectors(path := fit(lonely, "v.gvt", subwords=True, buckets=500, ngrams="2-3"))
    with h5py.File(path) as file:
        rows = file["ngram_vectors"][:]
    store = vectors._ranker.get().store
    spelled = rows[store.ngrams.scheme.hashes(store.words_at(vectors.rows(["w1x"]))).buckets].mean(axis=0)
    assert vectors.similarity("w1x", spelled) == pytest.approx(1, abs=1e-5)


def test_a_listed_word_keeps_only_a_vector_that_it_brings(lonely, tmp_path):
    first = fit(lonely, "first.gvt")
    listed = write_lines(tmp_path / "list.txt", [*Vectors(first), "never"])
    few = write_lines(
        tmp_path / "few.txt", [" ".join(word for word in Vectors(first) if word not in ALONE)[:20]]
    )
    for k, start in enumerate([first, tmp_path / "first.gvt.work/model"]):
        again = fit(few, f"{k}.npy", vocab=listed, min_count=None, init_from=start, unseen_weight=3)
        assert zeros_of(again) == sorted([*ALONE, "never"])


@pytest.mark.parametrize("options", [{}, {"precision": "half"}, {"no_bias": True}, {"preset": "sessions"}])
def test_an_older_model_shows_them_or_its_counts_do(lonely, as_of_old, options):
    assert zeros_of(fit(lonely, "v.npy", **options)) == ALONE
