"""Vectors for items: relative counts, and what the two presets make of planted groups."""

import random

import numpy as np
import pytest
import scipy.sparse

import glove_ooc
from tests.helpers.common import DIM, pairs_of, state_of, words_of

GROUPS, SIZE = 12, 25


def planted_lines():
    """Lines of items from one group each. Item k of a group is about 1 / (k + 1) as popular as its first."""
    chance, weights = random.Random(0), [1 / (k + 1) for k in range(SIZE)]
    groups = (chance.randrange(GROUPS) for _ in range(2500))
    return [
        [f"{g}-{k}" for k in chance.choices(range(SIZE), weights, k=chance.randint(2, 8))] for g in groups
    ]


def imported(counts, folder, factor):
    """The counts times a factor, by way of a SciPy archive."""
    words, pairs = dict(words_of(counts)), pairs_of(counts)
    ids = {word: k for k, word in enumerate(words)}
    places = tuple(np.array([[ids[a], ids[b]] for a, b in pairs]).T)
    folder.mkdir()
    scipy.sparse.save_npz(
        folder / "x.npz", scipy.sparse.csr_array((factor * np.array([*pairs.values()]), places))
    )
    (folder / "vocab.txt").write_text("".join(f"{word} {count}\n" for word, count in words.items()))
    return glove_ooc.import_counts(folder / "x.npz", folder / "counts.h5", vocab=folder / "vocab.txt")


def read(path):
    """The names and the vectors of an export to .npy."""
    return path.with_suffix(".words.txt").read_text().split(), np.load(path)


def share_of_neighbours_in_the_group(names, vectors):
    groups = np.array([name.partition("-")[0] for name in names])
    units = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    nearest = np.argsort(-units @ units.T)[:, 1:11]
    return np.mean(groups[nearest] == groups[:, None])


def test_relative_counts_have_no_scale(counts, tmp_path):
    def trained(name, factor, **options):
        source = imported(counts, tmp_path / name, factor)
        model = glove_ooc.train(
            source, tmp_path / name / "model", dim=DIM, epochs=2, unseen_weight=3, **options
        )
        return state_of(model)[:, :, :DIM]

    plain = trained("plain", 1, relative=True)
    assert np.allclose(trained("large", 1000, relative=True), plain, atol=1e-3)
    assert not np.allclose(trained("absolute", 1000), plain, atol=1e-1)


@pytest.mark.parametrize("preset", ["sessions", "baskets"])
@pytest.mark.parametrize("streaming", [False, True])
def test_cosine_finds_the_group_and_length_follows_the_count(preset, streaming, partitioned, tmp_path):
    if streaming:
        partitioned(5, 3)
    work = glove_ooc.fit(planted_lines(), tmp_path / "items.npy", preset=preset, dim=DIM)
    names, vectors = read(tmp_path / "items.npy")
    assert share_of_neighbours_in_the_group(names, vectors) > 0.97
    counts = np.array([count for _, count in words_of(work / "counts.h5")])
    assert np.corrcoef(np.log(counts), np.log(np.linalg.norm(vectors, axis=1)))[0, 1] > 0.999


@pytest.mark.parametrize("preset", ["sessions", "baskets"])
def test_imported_counts_of_any_scale_train_well(preset, tmp_path):
    options = {"unordered": True, "weighting": "flat", "min_count": 1}
    counts = imported(glove_ooc.count(planted_lines(), tmp_path / "flat.h5", **options), tmp_path / "in", 500)
    model = glove_ooc.train(counts, tmp_path / "in" / "model", preset=preset, dim=DIM)
    glove_ooc.export(model, tmp_path / "items.npy")
    assert share_of_neighbours_in_the_group(*read(tmp_path / "items.npy")) > 0.97
