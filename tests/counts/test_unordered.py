"""Counting lines as sets, against a naive counter."""

import contextlib
import itertools
import math
import random
from collections import Counter

import numpy as np
import pytest
from distributed import LocalCluster

import glove_ooc
from glove_ooc.counts.file import CountsFile
from tests.helpers.common import pairs_of, random_lines, room, words_of, write_lines

SETS = {"unordered": True, "min_count": 1}


def naive_sets(lines, words, weighting="harmonic"):
    pairs = Counter()
    for line in lines:
        members = set(line.split()) & set(words)
        for pair in itertools.permutations(members, 2):
            pairs[pair] += 1 if weighting == "flat" else 1 / math.sqrt(len(members) - 1)
    return dict(pairs)


def shuffled(lines):
    return [" ".join(random.Random(0).sample(line.split(), len(line.split()))) for line in lines]


def long_line(size, first=0):
    return " ".join(f"w{k}" for k in range(first, first + size))


def all_pairs(counts):
    return map(np.concatenate, zip(*glove_ooc.Counts(counts).batches(), strict=True))


@pytest.mark.parametrize(
    ("weighting", "min_count", "size", "threads"),
    [("harmonic", 1, 1 << 26, 1), ("flat", 8, 1 << 26, 2), ("harmonic", 8, 30_000, 3)],
)
def test_counts_are_those_of_a_naive_counter(weighting, min_count, size, threads, any_budget, tmp_path):
    lines = [*random_lines(3, lines=80, words=90), "w1 w2 " * 900 + "w3", "", "w5 w5", long_line(60)]
    options = {"weighting": weighting, "min_count": min_count, "memory": room(size), "threads": threads}
    counts = glove_ooc.count(write_lines(tmp_path / "c.txt", lines), tmp_path / "c.h5", **SETS | options)
    expected = naive_sets(lines, dict(words_of(counts)), weighting)
    assert pairs_of(counts) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("subsample", [None, 1e-3])
def test_order_budget_and_threads_change_nothing(subsample, any_budget, tmp_path):
    lines = [*random_lines(4, lines=60), long_line(9000), *random_lines(5, lines=60)]
    options = SETS | {"subsample": subsample}
    plain = glove_ooc.count(lines, tmp_path / "plain.h5", **options)
    other = write_lines(tmp_path / "other.txt", shuffled(lines))
    small = glove_ooc.count(other, tmp_path / "small.h5", memory=room(600_000), threads=3, **options)
    assert CountsFile(plain).identity() == CountsFile(small).identity()


def test_stops_and_a_cluster_change_nothing(any_budget, tmp_path):
    lines = [*random_lines(6, lines=30), long_line(40) * 30, *random_lines(7, lines=30)]
    corpus, small = write_lines(tmp_path / "c.txt", lines), SETS | {"memory": room(40_000), "threads": 1}
    plain, stops = glove_ooc.count(corpus, tmp_path / "plain.h5", **SETS), 0
    while not (tmp_path / "stopped.h5").exists():
        with contextlib.suppress(glove_ooc.Stopped):
            glove_ooc.count(corpus, tmp_path / "stopped.h5", max_time=0, **small)
        stops += 1
    assert stops > 3
    local = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None, "processes": False}
    with LocalCluster(n_workers=2, threads_per_worker=1, **local) as dask:
        glove_ooc.count(corpus, tmp_path / "remote.h5", scheduler=dask.scheduler_address, **small)
    for name in ("stopped.h5", "remote.h5"):
        assert CountsFile(tmp_path / name).identity() == CountsFile(plain).identity()


def test_a_phrase_is_one_member(tmp_path):
    (tmp_path / "phrases.txt").write_text("ice cream\n")
    counts = glove_ooc.count(
        ["ice cream cone"], tmp_path / "c.h5", phrase_list=tmp_path / "phrases.txt", **SETS
    )
    assert pairs_of(counts) == {("ice_cream", "cone"): 1, ("cone", "ice_cream"): 1}


def test_subsampling_gives_equal_lines_fates_of_their_own(tmp_path):
    counts = glove_ooc.count(["a b"] * 4000, tmp_path / "c.h5", subsample=1 / 8, **SETS)
    assert pairs_of(counts)["a", "b"] == pytest.approx(4000 / 4, rel=0.1)


@pytest.mark.parametrize(
    ("size", "partners"), [(1000, {999}), (1001, {499, 500}), (10_000, {99}), (300_001, {2, 3})]
)
def test_a_long_line_is_dealt_into_groups(size, partners, tmp_path):
    rows, _, values = all_pairs(glove_ooc.count([long_line(size)], tmp_path / "c.h5", **SETS))
    assert set(np.bincount(rows, minlength=size)) == partners
    assert np.allclose(values, 1 / math.sqrt(size - 1), rtol=1e-3)


def test_long_lines_that_differ_have_other_groups(tmp_path):
    lines = [long_line(20_000), long_line(20_000, first=1)]
    _, _, values = all_pairs(glove_ooc.count(lines, tmp_path / "c.h5", weighting="flat", **SETS))
    assert np.mean(values == 2) < 0.01


def test_options_of_windows(corpus, counts, tmp_path, capsys):
    with pytest.raises(glove_ooc.UsageError, match="a set has no sides"):
        glove_ooc.count(corpus, tmp_path / "sets.h5", context="left", **SETS)
    sets = glove_ooc.count(corpus, tmp_path / "sets.h5", **SETS)
    glove_ooc.count(corpus, sets, window=30, quiet=False, **SETS)
    assert "--window is ignored" in capsys.readouterr().err
    with pytest.raises(glove_ooc.InputError, match="unordered"):
        glove_ooc.merge([counts, sets], tmp_path / "merged.h5")


def test_lines_of_one_word_each_are_refused_for_having_no_pairs(tmp_path):
    with pytest.raises(glove_ooc.InputError, match="no pairs"):
        glove_ooc.count(["a", "b b"], tmp_path / "counts.h5", unordered=True, min_count=1)
