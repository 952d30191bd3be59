import subprocess
import sys

import numpy as np
import pytest
from gensim.models import KeyedVectors
from matplotlib import font_manager
from numpy.testing import assert_array_equal

from glove_ooc.errors import GloveError, InputError, UsageError
from glove_ooc.model.manifest import Epoch
from glove_ooc.plots.pictures import plot_history, plot_map
from glove_ooc.plots.placement import place_labels
from glove_ooc.search.similar import Ranker
from glove_ooc.settings import ExportSettings, TextSettings
from glove_ooc.vectors.indexing import indexed
from glove_ooc.vectors.model_source import ModelSource
from tests.helpers.vectors import ODD_WORDS, RUNTIME, TINY, MemoryModel, write_store


def ranker_of(model):
    return Ranker(indexed(ModelSource(model, ExportSettings()), TINY, None), RUNTIME)


@pytest.mark.parametrize(
    ("words", "minus", "n"), [(["서울"], [], 10), (["the", "w299", "the"], ["w50"], 3), (["7"], [], 1000)]
)
def test_neighbours_agree_with_gensim(words, minus, n):
    model = MemoryModel()
    vectors = KeyedVectors(model.dim)
    vectors.add_vectors(model.names, model.mean)
    expected = vectors.most_similar(words, minus, topn=n)
    found = ranker_of(model).similar(words, minus, n)
    assert [near.word for near in found] == [word for word, _ in expected]
    assert [near.similarity for near in found] == pytest.approx([cosine for _, cosine in expected], abs=1e-6)


def test_queries_are_normalised_as_the_corpus_was():
    model = MemoryModel(text=TextSettings(lowercase=True))
    _, vectors = ranker_of(model).vectors(["NAI\u0308VE", "The", "the"])
    assert_array_equal(vectors, model.mean[[3, 0, 0]])


@pytest.mark.parametrize(
    ("word", "advice"),
    [
        ("THE", "spellings: 'the'"),
        ("naive", "'naïve'"),
        ("서을", "'서울'"),
        ("q\nq", "no word"),
        ("", "no word"),
    ],
)
def test_an_unknown_word_gets_close_spellings(word, advice):
    with pytest.raises(InputError, match=advice):
        ranker_of(MemoryModel()).similar(["the", word], [], 5)


def test_a_query_without_direction_is_refused():
    with pytest.raises(InputError, match="zero"):
        ranker_of(MemoryModel()).similar(["the"], ["the"], 5)


def test_labels_stay_text(tmp_path):
    model = MemoryModel(["$\\bad{$", "a\x1b[0m", "<b>&"], words=20)
    plot_map(ranker_of(model), ["$\\bad{$", "a\x1b[0m", "<b>&", "<b>&"], tmp_path / "m.svg", 3, None)
    assert "\x1b" not in (tmp_path / "m.svg").read_text("utf-8")


def test_a_map_of_one_point(tmp_path):
    plot_map(ranker_of(MemoryModel(["a"], words=1, dim=1)), ["a"], tmp_path / "m.png", 5, None)
    assert (tmp_path / "m.png").read_bytes().startswith(b"\x89PNG")


def test_crowded_labels_do_not_overlap():
    points, size = np.random.default_rng(4).uniform(0, 60, (12, 2)), np.array([30, 10])
    centres = points + place_labels(points, np.tile(size, (12, 1)))
    assert (np.abs(centres[:, None] - centres) < size).all(axis=2).sum() == 12


def test_missing_letters_name_a_font(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(font_manager, "findSystemFonts", list)
    ranker, path = ranker_of(MemoryModel(ODD_WORDS[:2], words=2)), tmp_path / "m.png"
    with pytest.raises(InputError, match=r"--font.*Nanum"):
        plot_map(ranker, ["서울"], path, 1, None)
    with pytest.raises(InputError, match="not a font"):
        plot_map(ranker, ["the"], path, 1, tmp_path / "absent.ttf")
    assert not path.exists()
    plot_map(ranker, ["the"], path, 1, None)
    assert "--font" in capsys.readouterr().err


def test_history(tmp_path, monkeypatch):
    epochs = [Epoch(cost=1 / k, seconds=k - 1, updates=10**6) for k in (1, 2)]
    plot_history(MemoryModel(history=epochs), tmp_path / "h.pdf")
    assert (tmp_path / "h.pdf").read_bytes().startswith(b"%PDF")
    with pytest.raises(InputError, match="no history"):
        plot_history(MemoryModel(), tmp_path / "h.png")
    with pytest.raises(UsageError, match=r"\.png"):
        plot_history(MemoryModel(history=epochs), tmp_path / "h.txt")
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(GloveError, match="`plot` extra"):
        plot_history(MemoryModel(history=epochs), tmp_path / "h.png")


def loaded_by(code):
    """The top-level packages that a new process has imported after some code."""
    code = f"import sys, glove_ooc\n{code}\nprint(*sys.modules)"
    listed = subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True).stdout
    return {name.partition(".")[0] for name in listed.split()}


def test_only_drawing_imports_matplotlib(tmp_path):
    path = str(write_store(tmp_path / "v.gvt", "abc", np.eye(3)))
    everything = "[getattr(glove_ooc, name) for name in glove_ooc.__all__]; import glove_ooc.plots.pictures"
    assert "matplotlib" not in loaded_by(everything)
    assert "matplotlib" in loaded_by(f"glove_ooc.Vectors({path!r}).plot('a', n=1)")


def test_a_question_to_a_store_loads_no_kernel(tmp_path):
    path = str(write_store(tmp_path / "v.gvt", ["a", "b", "c_d"], np.eye(3) + 1))
    command = f"group.main(['similar', {path!r}, 'a', 'c d', '--minus', 'b'], standalone_mode=False)"
    assert "llvmlite" not in loaded_by(f"from glove_ooc.cli.group import glove_ooc_group as group\n{command}")
    assert "llvmlite" in loaded_by(f"glove_ooc.Vectors({path!r}).neighbours(['a', 'b'])")
