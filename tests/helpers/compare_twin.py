"""A comparison in plain NumPy and SciPy, one word and one shuffle at a time."""

import math
from collections import defaultdict

import numpy as np
from scipy import stats


def stretch_folds(groups):
    """Give each token of groups of lines its fold among its group's."""
    total = sum(len(line) for lines in groups for line in lines)
    for lines in groups:
        tokens = sum(map(len, lines))
        least, most = (max(8, round(each * tokens / total)) for each in (64, 192))
        stretches = max(1, min(tokens // 2000, most, max(least, tokens // 40_000)))
        count = min(stretches, max(8, round(64 * tokens / total)))
        places = iter(range(tokens))
        yield count, [[next(places) * stretches // tokens % count for _ in line] for line in lines]


def context_sums(groups, folds, vectors, counts, wanted, unordered=False):
    """Return the fold's group for all folds, and by word [folds, dim + 2]: vectors, weights and uses."""
    tokens = sum(counts.values())
    weighted = {
        word: np.append(vector / np.linalg.norm(vector), 1) * 0.001 / (0.001 + counts[word] / tokens)
        for word, vector in vectors.items()
    }
    sides = np.repeat(np.arange(len(groups)), [count for count, _ in folds])
    sums = defaultdict(lambda: np.zeros((len(sides), len(next(iter(weighted.values()))) + 1)))
    for group, (lines, (_, dealt)) in enumerate(zip(groups, folds, strict=True)):
        first = np.flatnonzero(sides == group)[0]
        for line, line_folds in zip(lines, dealt, strict=True):
            for at in (at for at, word in enumerate(line) if word in wanted):
                total, reach = sums[line[at]][first + line_folds[at]], 1000 if unordered else 6
                total[-1] += 1
                for near in range(max(0, at - reach), min(len(line), at + reach + 1)):
                    if near != at:
                        total[:-1] += weighted[line[near]] / (1 if unordered else abs(near - at))
    return sides, sums


def use_and_noise(sums):
    """Return the mean context, and its variance by the jackknife."""
    sums = sums[sums[:, -2] > 0, :-1]
    others = sums.sum(axis=0) - sums
    means = others[:, :-1] / others[:, -1:]
    return sums[:, :-1].sum(axis=0) / sums[:, -1].sum(), (len(sums) - 1) * means.var(axis=0).sum()


def difference(sums, own):
    (first, first_noise), (rest, rest_noise) = use_and_noise(sums[own]), use_and_noise(sums[~own])
    return math.sqrt(max(0, ((first - rest) ** 2).sum() - first_noise - rest_noise))


def lean(sums, axis):
    value, noise = use_and_noise(np.column_stack([sums[:, :-2] @ axis, sums[:, -2:]]))
    return value[0], *stats.t.interval(0.95, np.count_nonzero(sums[:, -2]) - 1, value[0], math.sqrt(noise))


def p_value(sums, own, seed=1):
    """For each shuffle, find what the sides explain of the votes beyond what the overall use does."""
    signs = np.where(own, 1.0, -1.0)
    shuffles = np.random.default_rng(seed).permuted(np.tile(signs, (400, 1)), axis=1)
    present = sums[:, -2] > 0
    vectors, weights = sums[present, :-2], sums[present, -2]
    residuals = vectors - np.outer(weights, vectors.sum(axis=0) / weights.sum())
    lengths = np.linalg.norm(residuals, axis=1)
    votes, pull = residuals / lengths[:, None], weights / lengths
    variance = np.linalg.lstsq(pull[:, None], votes)[1].sum()

    def explained(signs):
        contrast = signs[present] - signs[present].mean()
        contrast -= pull * (pull @ contrast) / (pull @ pull)
        return -math.log(1 - ((contrast @ votes) ** 2).sum() / max(contrast @ contrast, 1e-3) / variance)

    null = list(map(explained, shuffles))
    fitted = stats.pearson3.sf(explained(signs), max(0.05, stats.skew(null)), np.mean(null), np.std(null))
    own = own[present]
    return max(fitted, 1e-8, (2 if 2 * own.sum() == len(own) else 1) / math.comb(len(own), int(own.sum())))
