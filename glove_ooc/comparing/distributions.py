"""The three functions of statistics that a comparison needs, so that SciPy need not be installed."""

import math

import numpy as np

from glove_ooc.native import Array
from glove_ooc.native.jit import inline, kernel

_LEAST_SKEW = 0.05  # a sample with less gets this, which only makes its upper tail longer
_PRECISION = 1e-14
_TERMS = 400  # of the continued fraction, which converges slowest at the largest shape, 4 / _LEAST_SKEW²
_NORMAL_975 = 1.959963984540054


def pearson_tail(observed: Array, samples: Array) -> Array:
    """Return the chance of exceeding each observed value, by a Pearson III curve fitted to a row of samples.

    That is a gamma distribution with the row's mean, variance and skew. Without variance, the chance is 1.
    """
    mean = samples.mean(axis=1)
    deviations = samples - mean[:, None]
    squares = deviations * deviations
    spread = np.sqrt(squares.mean(axis=1))
    spread[spread == 0] = np.inf
    skew = np.maximum((squares * deviations).mean(axis=1) / spread**3, _LEAST_SKEW)
    shapes, tails = 4 / skew**2, np.empty(len(observed))
    _gamma_tails(shapes, shapes + np.sqrt(shapes) * (observed - mean) / spread, tails)
    return np.where(spread == np.inf, 1.0, tails)


@inline
def _gamma_tail(a: float, x: float) -> float:
    """Return the regularised upper incomplete gamma function (Abramowitz and Stegun 6.5.29 and 6.5.31)."""
    if x <= 0:
        return 1.0
    front = math.exp(a * math.log(x) - x - math.lgamma(a))
    if x < a + 1:
        total = term = 1 / a
        while term > _PRECISION * total:
            a += 1
            term *= x / a
            total += term
        return 1 - front * total
    rest = 0.0
    for n in range(_TERMS, 0, -1):
        rest = n * (a - n) / (x - a + 2 * n + 1 + rest)
    return front / (x - a + 1 + rest)


@kernel
def _gamma_tails(shapes: Array, values: Array, tails: Array) -> None:
    for k in range(len(tails)):
        tails[k] = _gamma_tail(shapes[k], values[k])


def student_975(freedom: Array) -> Array:
    """Return the 97.5% point of Student's t (Abramowitz and Stegun 26.7.5): within 0.2% from 3 degrees on."""
    z = _NORMAL_975
    terms = [
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
        (79 * z**9 + 776 * z**7 + 1482 * z**5 - 1920 * z**3 - 945 * z) / 92160,
    ]
    return np.asarray(z + sum(term / freedom**power for power, term in enumerate(terms, 1)))


def q_values(p: Array) -> Array:
    """Return the false discovery rate at each p (Benjamini and Hochberg 1995). NaN is no test, and stays."""
    order = np.argsort(p, kind="stable")[: np.count_nonzero(~np.isnan(p))]
    rates, q = p[order] * len(order) / np.arange(1, len(order) + 1), np.full(len(p), np.nan)
    q[order] = np.minimum.accumulate(rates[::-1])[::-1]
    return q
