"""`recommend` in plain NumPy, with dense matrices and one history at a time."""

import numpy as np

from tests.helpers.common import pairs_of

#           items that weigh, their decay for the vectors and for the counts, and the counts' weight
PRESETS = {"sessions": (32, 0.4, 0.85, 0.4), "baskets": (1000, 1.0, 1.0, 1.5)}


class Twin:
    def __init__(self, names, vectors, frequencies, preset, counts=None):
        self.names, self.rows = names, {name: row for row, name in enumerate(names)}
        self.vectors, self.shares = (
            np.asarray(vectors, float),
            np.asarray(frequencies) / max(1, sum(frequencies)),
        )
        self.preset, self.links = preset, counts and self._links(pairs_of(counts))

    def _links(self, pairs):
        sums, links = {}, np.zeros((len(self.names),) * 2)
        pairs = {(i, j): x for (i, j), x in pairs.items() if i != j}
        for (i, _), x in pairs.items():
            sums[i] = sums.get(i, 0) + x
        for (i, j), x in pairs.items():
            if i in self.rows and j in self.rows:
                links[self.rows[i], self.rows[j]] = x / (sums[i] ** 0.6 * sums[j] ** 0.3)
        for row in links:
            row[np.argsort(-row.astype(np.float32), kind="stable")[500:]] = 0
        return links + np.diag(2 * links.max(axis=1))

    def scores(self, history, n, repeats=False, by="both"):
        """Each item's score, which is minus infinity where it may not be listed."""
        reach, vector_decay, count_decay, count_weight = PRESETS[self.preset]
        known = [self.rows[item] for item in reversed(history) if item in self.rows]
        allowed = np.ones(len(self.names), bool)
        allowed[known] = repeats
        known = (list(dict.fromkeys(known)) if self.preset == "baskets" else known)[:reach]
        ages, lengths = np.arange(len(known)), np.linalg.norm(self.vectors, axis=1)
        target = vector_decay**ages @ (self.vectors[known] / lengths[known, None].clip(1e-30))
        popular = np.where(allowed, self.shares, -np.inf)
        if by == "popularity" or (by != "counts" and not target.any()):
            return popular
        near = np.where(
            allowed & (lengths > 0), self.vectors @ target / (np.linalg.norm(target) or 1), -np.inf
        )
        if by == "vectors" or self.links is None:
            return near
        votes = count_decay**ages @ self.links[known] * allowed
        votes[np.argsort(-votes.astype(np.float32), kind="stable")[max(100, n) :]] = 0
        if by == "counts":
            return np.where(votes > 0, votes, -np.inf) if votes.any() else popular
        return near / abs(near.max()) + count_weight * votes / (votes.max() or 1)

    def recommend(self, history, n, repeats=False, by="both"):
        scores = self.scores(history, n, repeats, by)
        best = np.argsort(-scores.astype(np.float32), kind="stable")[:n]
        return [(self.names[row], scores[row]) for row in best if scores[row] > -np.inf]
