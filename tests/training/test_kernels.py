"""The compiled updates against a plain float64 twin, which walks the schedule one pair at a time."""

import dataclasses
from collections import Counter

import numpy as np
import pytest

import glove_ooc
from glove_ooc.model.manifest import Manifest
from glove_ooc.model.ramps import pace
from glove_ooc.model.start import fill_uniform, start_rows
from glove_ooc.training import epochs
from glove_ooc.training.engine import Engine
from glove_ooc.training.schedule import Schedule
from tests.helpers.common import DIM, pairs_of, state_of, tile_strata, words_of

HALF_SLACK = 50  # the twin does not round, and a row here is rounded some hundred times


def stratum_ids(plan, partition, stratum):
    """The words of a stratum, dealt as the manual says."""
    if plan.head and partition == 0:
        return range(plan.head)[stratum :: plan.head_strata]
    tail = plan.partitions - bool(plan.head)
    return range(plan.head, plan.words)[partition - bool(plan.head) :: tail][stratum :: plan.strata]


def scheduled_updates(manifest, x, symmetric, epoch):
    """(i, j, the weight, the pace of i, the pace of j) in the order of one thread."""
    plan = manifest.plan
    for sweeps in Schedule.of(dataclasses.replace(manifest, history=manifest.history[:epoch])).sweeps():
        for sweep in sweeps:
            paces = [pace(manifest.ramps, epoch + share) for share in sweep.progress]
            for strata in tile_strata(plan, sweep):
                words = [stratum_ids(plan, p, k) for k, p in zip(strata, sweep[:2], strict=True)]
                for side in (0,) if words[0] == words[1] else (0, 1):
                    for i in words[side]:
                        for j in (j for j in words[1 - side] if (i, j) in x and (j <= i or not symmetric)):
                            yield i, j, sweep.weight, paces[side], paces[1 - side]
                            if symmetric and i != j:
                                yield j, i, sweep.weight, paces[1 - side], paces[side]


def numbered_pairs(counts):
    ids = {word: k for k, (word, _) in enumerate(words_of(counts))}
    return {(ids[a], ids[b]): value for (a, b), value in pairs_of(counts).items()}


class Twin:
    def __init__(self, manifest):
        self.settings = settings = manifest.settings
        start = np.empty((manifest.plan.words, 2, manifest.plan.shape.width), np.float32)
        start_rows(start, range(len(start)), settings)
        self.vectors = manifest.plan.shape.vectors(start)[:, :, : settings.dim].astype(float)
        self.biases = np.zeros(start.shape[:2])
        self.bias_sums = np.ones(start.shape[:2])
        self.sums = np.ones(self.vectors.shape if settings.optimizer == "classic" else start.shape[:2])

    def update(self, i, j, x, weight, paces, unseen=None, sides=(0, 1)):
        """Update a pair, and with it the `unseen` column and count if given. Returns the seen pair's cost.

        `sides` says which of its two rows each word gives: (1, 0) for the mirror image.
        """
        cost, changes = self._changes(i, j, x, weight, paces, sides)
        if unseen and self.settings.optimizer == "classic":  # one after the other
            self._apply(changes)
            changes = []
        if unseen:
            changes += self._changes(i, *unseen, weight, paces, sides, self.settings.unseen_weight)[1]
        self._apply(changes)
        return cost

    def _apply(self, changes):
        for array, rows, change in changes:
            array[rows] += change

    def _changes(self, i, j, x, weight, paces, sides, unseen_weight=None):
        settings, rows = self.settings, ([i, j], list(sides))
        w, c = both = self.vectors[rows]
        f = weight * min(1, (x / settings.x_max) ** settings.alpha)
        residual = w @ c + self.biases[rows].sum() - np.log(x)
        if unseen_weight:
            f, residual = unseen_weight * f, max(residual, 0)
        error, others = f * residual, both[::-1]
        bias_rates = (not settings.no_bias) / np.sqrt(self.bias_sums[rows])
        if settings.optimizer == "classic":
            gradients = settings.rate * np.clip(error * others, -100, 100)
            moves, growth, bias_moves = gradients / np.sqrt(self.sums[rows]), gradients**2, bias_rates * error
        else:
            rates, bias_rates = settings.rate * paces / np.sqrt(self.sums[rows]), bias_rates * paces
            step = error / max(1, f * (rates @ (others**2).sum(axis=1) + bias_rates.sum()))
            moves, bias_moves = step * rates[:, None] * others, step * bias_rates
            growth = ((error * others) ** 2).mean(axis=1)
        return f * residual**2 / 2, [
            (self.vectors, rows, -moves),
            (self.sums, rows, growth),
            (self.biases, rows, -bias_moves),
            (self.bias_sums, rows, error**2),
        ]


@pytest.mark.parametrize(
    ("options", "context", "cut"),
    [
        ({}, "both", (1, 1, 5)),
        ({"dim": DIM - 2, "x_max": 3, "alpha": 0.5, "learning_rate": 0.1}, "both", (5, 3, 3)),
        ({"no_bias": True}, "left", (2, 2, 1)),
        ({"precision": "half"}, "both", (1, 1, 5)),
        ({"precision": "half", "dim": DIM - 2, "no_bias": True}, "left", (5, 3, 3)),
        ({"optimizer": "classic"}, "both", (1, 1, 11)),
        ({"optimizer": "classic", "no_bias": True, "dim": DIM - 2}, "right", (4, 3, 3)),
        ({}, "both", (5, 3, 3, False)),
    ],
)
def test_training_matches_the_twin(options, context, cut, corpus, tmp_path, partitioned):
    counts = glove_ooc.count(corpus, tmp_path / "counts.h5", window=4, min_count=1, context=context)
    partitioned(*cut)
    model = glove_ooc.train(counts, tmp_path / "model", **{"dim": DIM, "epochs": 2, **options})
    x, manifest = numbered_pairs(counts), Manifest.read(model)
    twin, slack = Twin(manifest), HALF_SLACK if manifest.plan.shape.half else 1
    trained = Counter()
    for epoch, record in enumerate(manifest.history):
        updates = list(scheduled_updates(manifest, x, context == "both", epoch))
        trained.update((i, j) for i, j, weight, *_ in updates for _ in range(weight))
        costs = [twin.update(i, j, x[i, j], weight, np.array(paces)) for i, j, weight, *paces in updates]
        assert record.cost == pytest.approx(sum(costs) / len(x), rel=1e-4 * slack)
    assert trained == dict.fromkeys(x, 2), "every pair counts once for each epoch"
    state, shape = state_of(model), manifest.plan.shape
    assert shape.vectors(state)[:, :, : shape.dim] == pytest.approx(twin.vectors, abs=2e-4 * slack)
    assert state[:, :, shape.scalars] == pytest.approx(twin.biases, abs=2e-4 * slack)
    assert state[:, :, shape.scalars + 3] == pytest.approx(twin.bias_sums, rel=1e-3 * slack)
    assert not shape.vectors(state)[:, :, shape.dim :].any()


@pytest.mark.parametrize(
    ("options", "context", "cut"),
    [
        ({}, "both", (1, 1, 3)),
        ({}, "left", (3, 3, 1)),
        ({}, "left", (4, 3, 1)),
        ({}, "both", (4, 3, 1)),
        ({"optimizer": "classic"}, "both", (2, 2, 1)),
        ({"precision": "half"}, "both", (3, 3, 1)),
    ],
)
def test_unseen_pairs_match_the_twin(options, context, cut, corpus, tmp_path, partitioned, monkeypatch):
    counts = glove_ooc.count(corpus, tmp_path / "counts.h5", window=2, min_count=1, context=context)
    partitioned(*cut)
    steps, start = [], Engine.start

    def note_steps(engine, batch):
        plan = Manifest.read(tmp_path / "model").plan
        for tile, partitions in zip(batch.tiles, batch.partitions, strict=True):
            words = [stratum_ids(plan, *place) for place in zip(partitions, tile["clock"], strict=True)]
            for p in range(tile["start"], tile["stop"]):
                side, pair = int(p >= tile["middle"]), batch.pairs[p]
                i = words[side][pair["row"]]
                j, k = (words[1 - side][c] for c in (pair["column"], batch.unseen.columns[p]))
                steps.append((i, j, k, int(tile["weight"]), tile["pace"][[side, 1 - side]].astype(float)))
        start(engine, batch)

    monkeypatch.setattr(Engine, "start", note_steps)
    model = glove_ooc.train(counts, tmp_path / "model", dim=DIM, epochs=4, unseen_weight=3, **options)
    x, twin, costs, drawn = numbered_pairs(counts), Twin(Manifest.read(model)), [], []
    least = min(x.values())
    for i, j, k, weight, paces in steps:
        has_unseen = i != j and k != j
        drawn += [(i, k)] * int(has_unseen)
        for sides in [(0, 1), (1, 0)][: 2 if context == "both" and i != j else 1]:
            cost = twin.update(i, j, x[i, j], weight, paces, (k, least) if has_unseen else None, sides)
            costs += [cost / weight] * weight
    assert not x.keys() & drawn
    assert len(set(drawn)) > len(drawn) / 4 > 100, "each epoch draws anew"
    assert len(costs) == 4 * len(x)
    shape, history = Manifest.read(model).plan.shape, Manifest.read(model).history
    slack = HALF_SLACK if shape.half else 1
    assert history[2].cost + history[3].cost == pytest.approx(
        2 * np.mean(costs[-2 * len(x) :]), rel=1e-4 * slack
    )
    assert shape.vectors(state_of(model)) == pytest.approx(twin.vectors, abs=5e-4 * slack)


def test_the_fetching_for_a_large_state_changes_no_result(counts, tmp_path, monkeypatch):
    options = {"dim": DIM, "epochs": 2, "unseen_weight": 3}
    small = glove_ooc.train(counts, tmp_path / "small", **options)
    monkeypatch.setattr(epochs, "_SMALL_STATE", 0)
    large = glove_ooc.train(counts, tmp_path / "large", **options)
    assert state_of(large).tobytes() == state_of(small).tobytes()


def test_starting_values_are_uniform_and_depend_on_the_word_alone():
    every, some = np.zeros((2, 3000, 2, 8), np.float32)
    fill_uniform(every, 8, 0, 1, 5, np.float32(0.25))
    fill_uniform(some[:1000], 8, 2, 3, 5, np.float32(0.25))
    assert np.array_equal(some[:1000], every[2::3])
    assert np.histogram(every, 4, (-0.25, 0.25))[0] == pytest.approx([every.size / 4] * 4, rel=0.03)
    assert np.abs(np.corrcoef(every.reshape(3000, -1).T) - np.eye(16)).max() < 0.08
