"""--smooth, --subwords and fastText's format, against NumPy, gensim and fastText itself."""

import random
import shutil

import numpy as np
import pytest
from gensim.models.fasttext import ft_ngram_hashes, load_facebook_model
from numpy.testing import assert_allclose, assert_array_equal

import glove_ooc
from glove_ooc.exporting.borrowing import matrix, ngram_index, product, run, subwords
from glove_ooc.units import KIB, MIB
from glove_ooc.vectors.ngrams import NgramScheme
from glove_ooc.vectors.open import open_store
from glove_ooc.words import Words
from tests.helpers.common import DIM, room, write_lines
from tests.helpers.vectors import RUNTIME

STEMS = ["haus", "bär", "서울", "книг", "漢", "👩‍👧", "aaaaaaa", "<x>", "é"]
ENDINGS = ["", "en", "chen", "ами", "에서", "s", "lein", "ß"]
UNKNOWN = ["bärhaus", "서울книгами", "ü", "漢字👩"]
BOTH = {"smooth": True, "smooth_steps": 2, "subwords": True, "buckets": 500}


def lines():
    chance = random.Random(1)
    return [
        " ".join(stem + chance.choice(ENDINGS) for stem in chance.choices(STEMS[k % 7 :][:3], k=8))
        for k in range(300)
    ]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("borrowing")
    return glove_ooc.fit(lines(), folder / "v.txt", dim=DIM, epochs=3, window=3, min_count=1) / "model"


@pytest.fixture
def small_parts(monkeypatch, any_budget):
    """Many bands, batches and parts of the index from a tiny model."""
    monkeypatch.setattr(matrix, "_BAND_ROWS", 16)
    monkeypatch.setattr(product, "_BATCH", 300)
    monkeypatch.setattr(ngram_index, "_WORDS", 25)
    monkeypatch.setattr(ngram_index, "_TEXT_BYTES", 64)
    monkeypatch.setattr(ngram_index, "_PART_BUCKETS", 128)
    monkeypatch.setattr(ngram_index, "_COMMONEST", 100)


def exported(model, folder, **options):
    glove_ooc.export(model, folder / "v.npy", **options)
    return np.load(folder / "v.npy")


def words_and_counts(model):
    words, counts = zip(*glove_ooc.Counts(model.parent / "counts.h5").words(), strict=True)
    return list(words), np.array(counts)


def unit(rows):
    return rows / np.linalg.norm(rows, axis=-1, keepdims=True).clip(1e-30)


def dense(counts, size):
    matrix = np.zeros((size, size))
    for rows, columns, x in glove_ooc.Counts(counts).batches():
        matrix[rows, columns] = x
    return matrix


@pytest.mark.parametrize("context", ["both", "right"])
@pytest.mark.parametrize("mapped", [False, True])
def test_smoothing_matches_its_formula(tmp_path, context, mapped):
    given = {"dim": DIM, "epochs": 2, "window": 2, "min_count": 1, "context": context}
    model = glove_ooc.fit([*lines(), "alone"], tmp_path / "fit.txt", **given) / "model"
    words, counts = words_and_counts(model)
    x = dense(model.parent / "counts.h5", len(words)) ** 0.75
    weight = 2 if mapped else 2 / (1 + (np.count_nonzero(x) / len(x) / 60) ** 4)
    if not mapped:
        np.fill_diagonal(x, 0)
    start = u = unit(exported(model, tmp_path, center=True).astype(float))
    for _ in range(2):
        contexts = unit(x @ u)
        if mapped:
            inputs = np.column_stack([contexts, contexts.any(axis=1)])
            spread = inputs.T * counts @ inputs
            spread += 1e-6 * spread[-1, -1] * np.eye(DIM + 1)
            contexts = unit(inputs @ np.linalg.solve(spread, inputs.T * counts @ u))
        u = unit(u + weight * contexts)
    given = {"smooth_steps": 2, "smooth_weight": 2, "smooth_power": 0.75, "smooth_map": mapped}
    ours = exported(model, tmp_path, smooth=True, smooth_fade=0 if mapped else 60, popularity=0.2, **given)
    assert_allclose(ours, u * counts[:, None] ** 0.2, atol=1e-3 if mapped else 1e-5)
    assert_allclose(ours[words.index("alone")], start[words.index("alone")], atol=1e-6)


@pytest.mark.parametrize("lengths", [(1, 1), (1, 4), (3, 6), (5, 5)])
def test_ngrams_are_those_of_gensim(lengths):
    words, scheme = [*STEMS, *UNKNOWN, "a"], NgramScheme(*lengths, 99_991)
    offsets, buckets = scheme.hashes(Words.of(words))
    expected = [ft_ngram_hashes(word, *lengths, 99_991) for word in words]
    assert [part.tolist() for part in np.split(buckets, offsets[1:-1])] == expected
    assert scheme.counts(Words.of(words)).tolist() == list(map(len, expected))


def test_spelling_converges_on_the_ridge_regression(model, tmp_path, monkeypatch):
    monkeypatch.setattr(subwords, "_SWEEPS", 60)
    words, counts = words_and_counts(model)
    sums = np.array([np.bincount(ft_ngram_hashes(word, 2, 4, 500), minlength=500) for word in words])
    weighted = sums.T * np.log1p(counts)
    u = unit(exported(model, tmp_path, center=True))
    rows = np.linalg.solve(weighted @ sums + 60 * np.eye(500), weighted @ u)
    ours = exported(model, tmp_path, subwords=True, subword_weight=2, ngrams="2-4", buckets=500)
    assert_allclose(ours, unit(u + 2 * (counts[:, None] / 100) ** -0.15 * unit(sums @ rows)), atol=1e-4)


@pytest.mark.parametrize("options", [{}, BOTH, {"subwords": True, "ngrams": "1-3", "top": 30, "unk": True}])
def test_gensim_and_fasttext_give_our_vectors(model, tmp_path, options):
    fasttext = pytest.importorskip("fasttext")
    glove_ooc.export(model, tmp_path / "v.bin", format="fasttext", **options)
    ours, words = exported(model, tmp_path, **options), (tmp_path / "v.words.txt").read_text("utf-8").split()
    theirs, gensim = fasttext.load_model(str(tmp_path / "v.bin")), load_facebook_model(tmp_path / "v.bin").wv
    assert theirs.words == gensim.index_to_key == words
    assert_allclose([theirs[word] for word in words], ours, atol=2e-5)
    assert_allclose(gensim[words], ours, atol=2e-5)
    assert_allclose([theirs[word] for word in UNKNOWN], gensim[UNKNOWN], atol=1e-6)
    assert gensim[UNKNOWN[0]].any()
    if options:
        glove_ooc.export(model, tmp_path / "v.gvt", **options)
        store = open_store(tmp_path / "v.gvt", RUNTIME)
        assert_array_equal(store.take(np.arange(len(words))), ours)
        assert_allclose(store.spelled(Words.of(UNKNOWN)), gensim[UNKNOWN], atol=1e-6)
        glove_ooc.export(tmp_path / "v.gvt", tmp_path / "again.bin", format="fasttext")
        again = load_facebook_model(tmp_path / "again.bin").wv
        assert_allclose(again[[*words, *UNKNOWN]], gensim[[*words, *UNKNOWN]], atol=2e-5)


def test_fasttexts_line_end_keeps_its_vector(tmp_path):
    fasttext = pytest.importorskip("fasttext")
    glove_ooc.fit(["a </s> b"] * 9, tmp_path / "v.bin", dim=DIM, epochs=1, format="fasttext")
    theirs = fasttext.load_model(str(tmp_path / "v.bin"))
    assert_allclose(
        [theirs[w] for w in theirs.words], exported(tmp_path / "v.bin.work/model", tmp_path), 0, 1e-6
    )


def test_the_bytes_are_the_same_on_any_budget_and_threads(model, tmp_path, small_parts):
    results = set()
    for memory, threads in [
        (room(900 * MIB), 1),
        (room(900 * MIB), 3),
        (room(1500 * MIB), 8),
        (room(10 * MIB + 2 * KIB), 2),
    ]:
        glove_ooc.export(model, tmp_path / "v.bin", format="fasttext", memory=memory, threads=threads, **BOTH)
        results.add((tmp_path / "v.bin").read_bytes())
    assert len(results) == 1
    assert [path.name for path in tmp_path.iterdir()] == ["v.bin"]


def test_a_brief_export_stores_no_matrix_and_still_ends_under_any_time_limit(model, tmp_path, monkeypatch):
    with pytest.raises(glove_ooc.Stopped):  # after the index of n-grams
        exported(model, tmp_path, max_time=0, **BOTH)
    assert not list(tmp_path.rglob("*.flat"))
    held = exported(model, tmp_path, max_time=0, **BOTH)
    monkeypatch.setattr(run, "_HELD_WORK", 0)
    with pytest.raises(glove_ooc.Stopped):
        exported(model, tmp_path, max_time=0, **BOTH)
    assert list(tmp_path.rglob("*.flat"))
    monkeypatch.undo()
    assert_array_equal(exported(model, tmp_path, **BOTH), held)


def test_a_brief_export_that_stops_after_spelling_gets_further(model, tmp_path, monkeypatch):
    def late(self, *arguments):
        self._runtime.stop.deadline = 0
        return smooth(self, *arguments)

    smooth = run._Steps.smooth
    monkeypatch.setattr(run._Steps, "smooth", late)
    with pytest.raises(glove_ooc.Stopped):
        exported(model, tmp_path, **BOTH)
    assert exported(model, tmp_path, **BOTH).any()


def test_a_stopped_export_carries_on_under_any_budget(model, tmp_path, small_parts):
    whole, stops = exported(model, tmp_path, **BOTH), 0
    (tmp_path / "v.npy").unlink()
    while not (tmp_path / "v.npy").exists():
        try:
            memory = room([10 * MIB + 6 * KIB, 10 * MIB + 9 * KIB][stops % 2])
            exported(model, tmp_path, max_time=0, memory=memory, threads=1, **BOTH)
        except glove_ooc.Stopped:
            stops += 1
            assert stops < 30
    assert stops > 10
    assert_array_equal(np.load(tmp_path / "v.npy"), whole)


def test_scratch_of_other_settings_is_not_used_and_damage_is_found(model, tmp_path, monkeypatch):
    monkeypatch.setattr(run, "_HELD_WORK", 0)
    whole = exported(model, tmp_path, smooth=True)
    with pytest.raises(glove_ooc.Stopped):
        exported(model, tmp_path, smooth=True, combine="word", max_time=0)
    assert_array_equal(exported(model, tmp_path, smooth=True), whole)
    with pytest.raises(glove_ooc.Stopped):
        exported(model, tmp_path, smooth=True, max_time=0)
    (stored,) = tmp_path.glob("v.npy.work/*/vectors0*")
    stored.write_bytes(stored.read_bytes()[:-3000])
    with pytest.raises(glove_ooc.DamagedFileError, match="only scratch"):
        exported(model, tmp_path, smooth=True)
    assert_array_equal(exported(model, tmp_path, smooth=True), whole)


def test_odd_dimensions_biases_and_the_unknown_row(tmp_path):
    model = glove_ooc.fit(lines(), tmp_path / "fit.txt", dim=DIM - 1, epochs=1, **BOTH) / "model"
    ours = exported(model, tmp_path, unk=True, combine="concat", biases=tmp_path / "after.txt", **BOTH)
    exported(model, tmp_path, unk=True, biases=tmp_path / "before.txt")
    assert (tmp_path / "after.txt").read_bytes() == (tmp_path / "before.txt").read_bytes()
    assert ours.shape[1] == 2 * DIM - 2
    assert_allclose(np.linalg.norm(ours[:-1], axis=1), 1, atol=1e-6)
    assert_allclose(ours[-1], ours[:-1].mean(axis=0), atol=1e-6)


def test_the_counts_must_be_the_models(model, counts, tmp_path):
    moved = shutil.copytree(model, tmp_path / "moved")
    with pytest.raises(glove_ooc.UsageError, match="name them with `counts`"):
        exported(moved, tmp_path, smooth=True, dry_run=True)
    with pytest.raises(glove_ooc.InputError, match="was not trained on"):
        exported(moved, tmp_path, smooth=True, counts=counts)
    with pytest.raises(glove_ooc.UsageError, match="is an input"):
        glove_ooc.export(model, model.parent / "counts.h5", smooth=True, format="glove")
    named = exported(moved, tmp_path, smooth=True, counts=model.parent / "counts.h5")
    assert_array_equal(named, exported(model, tmp_path, smooth=True))


@pytest.mark.parametrize("dry_run", [False, True])
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dim": 1000, "combine": "concat", "whiten": 0.5}, "`whiten` at 2,000 dimensions needs"),
        ({"dim": 2000, "smooth": True}, "`smooth` at 2,000 dimensions needs"),
        ({"subwords": True, "buckets": 10**7}, "10,000,000 `buckets`"),
        ({"ngrams": "2-5"}, "does nothing without `subwords`"),
        ({"subwords": True, "ngrams": "6-3"}, "such as 3-6"),
    ],
)
def test_fit_refuses_before_it_counts(corpus, tmp_path, options, message, dry_run):
    with pytest.raises(glove_ooc.GloveError, match=message):
        glove_ooc.fit(corpus, tmp_path / "v.txt", memory="320M", dry_run=dry_run, **options)
    assert list(tmp_path.iterdir()) == [corpus]


def test_a_listed_word_that_never_occurs(tmp_path, capsys):
    words = ["<pad>", *sorted({word for line in lines() for word in line.split()}), "hauschens"]
    listed = write_lines(tmp_path / "list.txt", words)
    model = glove_ooc.fit(lines(), tmp_path / "fit.txt", dim=DIM, epochs=3, vocab=listed) / "model"
    plain, weights = exported(model, tmp_path), words_and_counts(model)[1] ** 0.75
    centred = exported(model, tmp_path, center=True, quiet=False)
    assert "warning" not in capsys.readouterr().err
    assert_allclose(centred[1:-1], (plain - weights @ plain / weights.sum())[1:-1], atol=1e-6)
    assert not plain[[0, -1]].any() and not centred[[0, -1]].any()
    spelled = exported(model, tmp_path, subwords=True)
    assert words[np.argsort(spelled @ spelled[-1])[-2]] == "hauschen"
