"""Files of every released format version still open and resume. Never write these samples again."""

import re
import shutil
from functools import partial
from pathlib import Path

import pytest

import glove_ooc
from tests.helpers.common import DIM, naive_pairs, naive_vocabulary, pairs_of, words_of


@pytest.fixture(params=sorted(Path(__file__).parent.glob("stored/version-*")), ids=lambda path: path.name)
def stored(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "stored")


def test_the_counts_open_whole_and_are_recognised_as_finished(stored):
    lines = (stored / "corpus.txt").read_text("utf-8").splitlines()
    counts = glove_ooc.count(stored / "corpus.txt", stored / "counts.h5", window=3, min_count=1)
    assert words_of(counts) == naive_vocabulary(lines)
    assert pairs_of(counts) == pytest.approx(naive_pairs(lines, dict(words_of(counts)), 3))


def test_the_half_trained_model_resumes_to_what_it_would_have_become(stored):
    found = glove_ooc.info(stored / "model")
    assert found["epochs_done"] == 1 and 0 < found["epoch_fraction"] < 1 and found["partitions"] == 4
    model = glove_ooc.train(stored / "counts.h5", stored / "model", dim=DIM, epochs=3)
    ((words, expected),) = glove_ooc.Vectors(stored / "finished.txt").batches()
    assert glove_ooc.Vectors(model).lookup(words) == pytest.approx(
        expected, abs=1e-5
    )  # CPUs round differently


def test_what_was_made_with_json_field_is_the_same_work_under_column(tmp_path):
    folder = shutil.copytree(Path(__file__).parent / "stored/json-field", tmp_path / "work")
    stored = (folder / "counts.h5").read_bytes()
    options = {"window": 3, "min_count": 1, "dim": DIM, "epochs": 2, "work_dir": folder}
    with pytest.raises(glove_ooc.ConflictError, match="text, not id"):
        glove_ooc.fit(folder / "corpus.jsonl", tmp_path / "v.txt", column="id", **options)
    glove_ooc.fit(folder / "corpus.jsonl", tmp_path / "v.txt", column="text", **options)
    assert (folder / "counts.h5").read_bytes() == stored
    found = glove_ooc.info(folder)
    assert found["counts"]["settings"]["column"] == found["model"]["counts_settings"]["column"] == "text"
    assert found["model"]["epochs_done"] == 2


@pytest.mark.parametrize("form", ["lists", "log"])
def test_counts_that_name_a_tokeniser_which_never_ran_are_the_same_work(tmp_path, form):
    folder = shutil.copytree(Path(__file__).parent / "stored/unused-tokenizer", tmp_path / "work")
    source, columns = {
        "lists": ([["New_york", "c++", "tea"], ["tea", "c++", "jam"]] * 10, {}),
        "log": (folder / "log.csv", {"column": "i", "group_by": "u", "order_by": "t"}),
    }[form]
    stored = (counts := folder / f"{form}.h5").read_bytes()
    count = partial(glove_ooc.count, source, counts, preset="words", min_count=1, subsample=0.5, **columns)
    assert count().read_bytes() == count(overwrite=True).read_bytes() == stored
    with pytest.warns(glove_ooc.GloveWarning, match="discards"):
        count(window=2, overwrite=True)
    assert glove_ooc.info(count(window=2))["settings"]["tokenizer"] == "whitespace"


def test_the_model_in_half_precision_opens_and_resumes(tmp_path):
    folder = Path(__file__).parent / "stored"
    model = shutil.copytree(folder / "half-precision/model", tmp_path / "model")
    ((words, expected),) = glove_ooc.Vectors(folder / "half-precision/stopped.txt").batches()
    assert glove_ooc.Vectors(model).lookup(words) == pytest.approx(expected, rel=1e-5)
    glove_ooc.train(folder / "version-2/counts.h5", model, dim=DIM, epochs=3, precision="half")
    ((words, expected),) = glove_ooc.Vectors(folder / "half-precision/finished.txt").batches()
    assert glove_ooc.Vectors(model).lookup(words) == pytest.approx(expected, abs=5e-3)  # a few last places


def test_the_model_with_a_head_opens_and_resumes_within_its_span(tmp_path):
    folder = Path(__file__).parent / "stored"
    model = shutil.copytree(folder / "head/model", tmp_path / "model")
    ((words, expected),) = glove_ooc.Vectors(folder / "head/stopped.txt").batches()
    assert glove_ooc.Vectors(model).lookup(words) == pytest.approx(expected, rel=1e-5)
    glove_ooc.train(folder / "version-2/counts.h5", model, dim=DIM, epochs=4, unseen_weight=3)
    ((words, expected),) = glove_ooc.Vectors(folder / "head/finished.txt").batches()
    assert glove_ooc.Vectors(model).lookup(words) == pytest.approx(expected, abs=1e-5)


def test_the_table_of_version_1_opens_whole():
    folder = Path(__file__).parent / "stored/tables"
    vectors = glove_ooc.Vectors(folder / "version-1.gvt")
    ((words, expected),) = glove_ooc.Vectors(folder / "version-1.txt").batches()
    assert list(vectors) == words and vectors.rows(words).tolist() == list(range(39))
    assert vectors[words] == pytest.approx(expected, rel=1e-5)
    assert vectors["w1é"] == pytest.approx(
        [-0.33104, -0.11613, 0.11483, 0.18709], abs=1e-5
    )  # from its n-grams
    assert vectors.tokenize("W0 w1 w2") == ["w0_w1", "w2"]
    found = glove_ooc.info(folder / "version-1.gvt")
    assert (found["tokens"], found["phrases"], found["subwords"]["buckets"]) == (441, 1, 64)


def test_the_table_of_version_2_opens_whole():
    """It is the one of version 1 in int8."""
    folder = Path(__file__).parent / "stored/tables"
    exact, vectors = (glove_ooc.Vectors(folder / f"version-{version}.gvt") for version in (1, 2))
    assert list(vectors) == list(exact) and vectors.tokenize("W0 w1 w2") == ["w0_w1", "w2"]
    assert vectors[[*exact, "w1é"]] == pytest.approx(exact[[*exact, "w1é"]], abs=0.005)
    found = glove_ooc.info(folder / "version-2.gvt")
    assert (found["format_version"], found["dtype"], found["tokens"]) == (2, "int8", 441)


def test_the_sample_with_phrases_and_a_preset_opens_whole():
    folder = Path(__file__).parent / "stored/version-2"
    text = (folder / "corpus.txt").read_text("utf-8")
    lines = re.sub(r"(?<!\S)w0 w1(?!\S)", "w0_w1", text).splitlines()
    assert words_of(folder / "phrases.h5") == naive_vocabulary(lines)
    assert pairs_of(folder / "phrases.h5") == pytest.approx(naive_pairs(lines, " ".join(lines).split(), 3))
    model = glove_ooc.Vectors(folder / "phrases-model")
    assert model.tokenize("w2 w0 w1") == ["w2", "w0_w1"] and len(model) == len(naive_vocabulary(lines))
    for name in ("phrases.h5", "phrases-model"):
        found = glove_ooc.info(folder / name)
        assert (found["format_version"], found["settings"]["preset"]) == (2, "sessions")


@pytest.mark.parametrize("name", ["text.h5", "phrases.h5", "log.h5", "pairs.h5", "lists.tsv"])
def test_unfinished_work_of_release_0_2_ends_as_new_work_does(name, tmp_path, capsys):
    """A count of text carries on, and the rest is done again."""
    folder = shutil.copytree(Path(__file__).parent / "stored/scratch-3", tmp_path / "stored")
    text, log, vectors = folder / "corpus.txt", folder / "log.csv", folder / "vectors.txt"
    events = {"column": "item", "group_by": "user", "preset": "sessions"}
    run = {
        "text.h5": partial(glove_ooc.count, text, min_count=1),
        "phrases.h5": partial(glove_ooc.count, text, min_count=1, phrases=2),
        "log.h5": partial(glove_ooc.count, log, **events),
        "pairs.h5": partial(glove_ooc.import_counts, log),
        "lists.tsv": partial(glove_ooc.neighbours, vectors, n=1),
    }[name]
    run(folder / name, work_dir=folder / Path(name).stem, quiet=False)
    assert ("doing it again" in capsys.readouterr().err) == (name not in ("text.h5", "phrases.h5"))
    run(tmp_path / name)
    assert (folder / name).read_bytes() == (tmp_path / name).read_bytes()
