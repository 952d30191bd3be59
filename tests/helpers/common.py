"""Oracles and small tools that the tests share."""

import os
import random
import subprocess
from collections import Counter
from pathlib import Path

import numpy as np

import glove_ooc
from glove_ooc.model.reader import open_model
from glove_ooc.runtime.budget import RESERVE
from tools.measure import GLOVE_OOC

DIM = 20  # a run of 16 lanes and one of 4; each further size costs a compile


def random_lines(seed, lines=200, words=40, longest=30):
    chance = random.Random(seed)
    names = [f"w{k}" for k in range(words)]
    weights = [1 / (k + 1) for k in range(words)]
    return [" ".join(chance.choices(names, weights, k=chance.randint(0, longest))) for _ in range(lines)]


def files_under(top):
    """Unlike `Path.rglob`, this lets other processes remove folders meanwhile."""
    return [Path(folder, name) for folder, _, names in os.walk(top) for name in names]


def write_lines(path, lines):
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return path


def naive_vocabulary(lines, min_count=1, max_vocab=None):
    counts = Counter(token for line in lines for token in line.split())
    ranked = sorted(counts.items(), key=lambda item: (-item[1], item[0].encode()))
    return [item for item in ranked if item[1] >= min_count][:max_vocab]


def naive_pairs(lines, words, window, context="both", weighting="harmonic"):
    pairs, words = Counter(), set(words)
    for line in lines:
        tokens = [token for token in line.split() if token in words]
        for later, word in enumerate(tokens):
            for distance in range(1, min(window, later) + 1):
                weight = 1 / distance if weighting == "harmonic" else 1
                if context != "right":
                    pairs[word, tokens[later - distance]] += weight
                if context != "left":
                    pairs[tokens[later - distance], word] += weight
    return dict(pairs)


def words_of(counts):
    return list(glove_ooc.Counts(counts).words())


def pairs_of(counts):
    words = [word for word, _ in words_of(counts)]
    entries = [
        ((words[i], words[j]), x)
        for batch in glove_ooc.Counts(counts).batches()
        for i, j, x in zip(*(array.tolist() for array in batch), strict=True)
    ]
    assert len(entries) == len(dict(entries)) == glove_ooc.info(counts)["pairs"]
    return dict(entries)


def state_of(model):
    with open_model(model) as opened:
        return np.array(opened.state(0, opened.words))


def tile_strata(plan, sweep):
    """The two strata of each of a sweep's tiles, round by round."""
    k, layers = plan.strata_of(sweep.first), plan.strata_of(sweep.second) // plan.strata_of(sweep.first)
    if sweep.first == sweep.second:
        return [((r + t) % k, (r - t) % k) for r in sweep.rounds for t in range((k + 1) // 2)]
    return [(t, (t + r // layers) % k + r % layers * k) for r in sweep.rounds for t in range(k)]


def room(size):
    """The budget that leaves `size` bytes of room. Under 64 MiB it takes the `any_budget` fixture."""
    return RESERVE + size


def cli(*arguments, **options):
    command = [*GLOVE_OOC, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, encoding="utf-8", timeout=200, **options)
