"""The tests and intervals on simulated folds, whose truth is known."""

import numpy as np
import pytest

from glove_ooc.comparing.statistics import Side, distance, p_values, shuffled_sides

WORDS, DIM = 1000, 12
# The folds of each side, and the mean number of uses in one of the first side's. The second's have 12.
SHAPES = [(32, 32, 12), (8, 56, 12), (8, 56, 2), (32, 32, 1), (6, 6, 12)]


def simulated(first, second, uses, shift=0.0):
    """Each fold has a bias of its own, as a document has, and some have no uses."""
    chance, own = np.random.default_rng(1), np.arange(first + second) < first
    weights = chance.negative_binomial(2, 2 / (2 + np.where(own, uses, 12)), (WORDS, len(own))).astype(float)
    weights[:, [0, 1, 2, 3, -4, -3, -2, -1]] += 1
    biases, noise = chance.normal(size=(2, WORDS, len(own), DIM))
    biases[:, own, 0] += shift / 0.3
    return Side((0.3 * biases + 1) * weights[..., None] + noise * np.sqrt(weights)[..., None], weights), own


@pytest.mark.parametrize("shape", SHAPES)
def test_without_a_difference_low_p_are_as_rare_as_they_say(shape):
    both, own = simulated(*shape)
    p = p_values(both, shuffled_sides(own, 1))
    assert 0.02 < np.mean(p < 0.05) < 0.075 and np.mean(p < 0.001) < 0.005


@pytest.mark.parametrize("shape", SHAPES)
def test_a_large_difference_is_found_however_unequal_the_sides(shape):
    both, own = simulated(*shape, shift=3)
    assert np.mean(p_values(both, shuffled_sides(own, 1)) < 0.05) > 0.97


@pytest.mark.parametrize("shape", SHAPES)
def test_the_intervals_of_a_lean_cover_the_truth(shape):
    both, own = simulated(*shape)
    lean = both.within(own).lean(np.eye(DIM)[0])
    assert 0.92 < np.mean((lean.low < 1) & (lean.high > 1)) < 0.98


def test_few_uses_do_not_make_a_difference_larger():
    both, own = simulated(8, 56, 2, shift=1.5)
    first, second = both.within(own), both.within(~own)
    assert np.linalg.norm(first.use() - second.use(), axis=1).mean() > 1.7
    assert np.sqrt(np.mean(distance(first, second) ** 2)) == pytest.approx(1.5, abs=0.08)


def test_a_word_with_the_same_contexts_everywhere_is_no_finding():
    weights = np.arange(1.0, 17)[None]
    both = Side(weights[..., None] * np.linspace(0.1, 0.3, DIM), weights)
    assert p_values(both, shuffled_sides(np.arange(16) < 8, 1)).tolist() == [1]
