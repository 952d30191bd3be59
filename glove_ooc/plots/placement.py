"""Where the points and labels of a word map go."""

import numpy as np

from glove_ooc.native import Array

_ROUNDS = 200
_ELBOW_ROOM = 0.05  # added to squared distances, so that near twins get dots of their own
_GAPS = (6, 11, 18, 28, 42, 60)  # typographic points from a dot to its label
_SIDES = np.array([(1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (1, -1), (-1, 1), (-1, -1)])


def flatten(units: Array) -> Array:
    """Find points in the plane whose distances follow those between these unit vectors.

    The two principal components alone pile up the neighbours of a word, so they are only the start
    of stress majorisation (SMACOF).
    """
    centred = units.astype(np.float64) - units.mean(axis=0)
    left, spread, _ = np.linalg.svd(centred, full_matrices=False)
    points = np.random.default_rng(0).normal(0, 1e-3, (len(units), 2))  # parts points that coincide
    points[:, : len(spread)] += (left * spread)[:, :2]
    wanted = np.sqrt(2 - 2 * units @ units.T + _ELBOW_ROOM)
    for _ in range(_ROUNDS):
        apart = points[:, None] - points
        distances = np.maximum(np.hypot(apart[..., 0], apart[..., 1]), 1e-9)
        points = np.einsum("ij,ijk->ik", wanted / distances, apart) / len(points)
    return points


def place_labels(points: Array, sizes: Array) -> Array:
    """Find each label's offset from its point: the nearest at which it covers least.

    All lengths are in typographic points, and earlier labels choose first.
    """
    centres, halves = points, np.full(points.shape, 4.0)  # the boxes taken so far, from the dots on
    gaps = np.concatenate([gap * _SIDES / np.hypot(*_SIDES.T)[:, None] for gap in _GAPS])
    for point, size in zip(points, sizes, strict=True):
        options = point + gaps + np.sign(gaps) * size / 2
        overlap = np.maximum(size / 2 + halves - np.abs(options[:, None] - centres), 0)
        best = options[overlap.prod(axis=2).sum(axis=1).argmin()]
        centres, halves = np.vstack([centres, best]), np.vstack([halves, size / 2 + 1])
    return np.asarray(centres[len(points) :] - points)
