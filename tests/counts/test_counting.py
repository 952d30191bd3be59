import random

import h5py
import numpy as np
import pytest

import glove_ooc
from glove_ooc.counts import corner, window_rows
from glove_ooc.counts.pairs import add_whole
from glove_ooc.sort import runs
from glove_ooc.sort.records import Records
from tests.helpers.common import (
    naive_pairs,
    naive_vocabulary,
    pairs_of,
    random_lines,
    room,
    words_of,
    write_lines,
)


def count(lines, path, **options):
    return glove_ooc.count(iter(lines), path, **{"min_count": 1, **options})


def test_the_smallest_corpora(tmp_path):
    assert pairs_of(count(["a b"], tmp_path / "ab.h5", window=1)) == {("a", "b"): 1, ("b", "a"): 1}
    assert pairs_of(count(["a a"], tmp_path / "aa.h5", window=1)) == {("a", "a"): 2}
    assert pairs_of(count(["a b"], tmp_path / "left.h5", context="left")) == {("b", "a"): 1}


@pytest.mark.parametrize("seed", range(40))
def test_counts_match_a_naive_counter(seed, tmp_path, any_budget, monkeypatch):
    chance = random.Random(seed)
    lines = random_lines(seed, *chance.choice([(60, 30, 20), (2, 200, 400), (150, 8, 3)]))
    # Stretches of words that are dropped, or alone on their lines, make empty pieces and empty runs.
    lines[1:1] = [" ".join(["w0", *(f"once{k}" for k in range(60)), "w1"]), *["w0"] * 150]
    window = {
        "window": chance.choice([1, 2, 5, 15, 20, 70]),
        "context": chance.choice(["both", "both", "left", "right"]),
        "weighting": chance.choice(["harmonic", "flat"]),
    }
    limits = {"min_count": chance.choice([1, 2, 3]), "max_vocab": chance.choice([None, None, 7])}
    monkeypatch.setattr(window_rows, "_DENSE_COLUMNS", chance.choice([0, 10, 1 << 17]))
    monkeypatch.setattr(window_rows, "_LEAST_STRETCH", 50)
    monkeypatch.setattr(corner, "WORDS", chance.choice([1, 5, 256]))
    monkeypatch.setattr(corner, "_STRETCH_STEPS", 500)
    machine = {"memory": room(chance.choice([5000, 20_000, 1 << 28])), "threads": chance.choice([1, 2, 7])}
    path = count(lines, tmp_path / "counts.h5", **window, **limits, **machine)
    vocabulary = naive_vocabulary(lines, **limits)
    assert words_of(path) == vocabulary
    assert pairs_of(path) == pytest.approx(naive_pairs(lines, dict(vocabulary), **window), rel=2e-7)
    assert [entry.name for entry in tmp_path.iterdir()] == ["counts.h5"]


@pytest.mark.parametrize("subsample", [None, 0.01])
def test_the_file_is_the_same_for_any_budget_and_threads(
    subsample, corpus, tmp_path, any_budget, monkeypatch
):
    spilled = []
    write_run = runs.write_run
    monkeypatch.setattr(runs, "write_run", lambda path, *rest: (spilled.append(path), write_run(path, *rest)))
    files = {
        glove_ooc.count(
            corpus, tmp_path / f"{n}.h5", subsample=subsample, memory=room(size), threads=n
        ).read_bytes()
        for size, n in [(5000, 1), (9000, 7), (1 << 40, 2)]
    }
    assert len(files) == 1
    assert {path.name.split("-")[0] for path in spilled} >= {"words", "pairs"}, "merges took several passes"


def test_subsampling_keeps_a_token_with_the_documented_chance(tmp_path):
    lines = [f"the rare{k}" for k in range(20_000)]

    def kept(seed):
        return pairs_of(count(lines, tmp_path / f"{seed}.h5", subsample=0.02, seed=seed))

    assert len(kept(1)) / 2 / len(lines) == pytest.approx((0.02 / 0.5) ** 0.5, abs=0.01)
    assert kept(1) != kept(2)


def test_counts_keep_growing_past_24_bits(tmp_path):
    path = count(["a " * 1_000_000], tmp_path / "counts.h5", window=10, weighting="flat")
    assert pairs_of(path) == {("a", "a"): 2 * sum(1_000_000 - d for d in range(1, 11))}


def test_an_overflowing_count_is_an_error():
    with pytest.raises(glove_ooc.InputError, match="64-bit"):
        add_whole(Records(np.zeros(2, np.uint64), np.full(2, 2**63, np.uint64)))


def test_plain_h5py_reads_the_file(counts):
    with h5py.File(counts) as file:
        words = file["words"][:].tobytes().decode().split("\n")
        ids = np.repeat(np.arange(len(words) - 1), np.diff(file["indptr"][:]))
        stored = zip(ids, file["indices"][:], file["data"][:] / 720720, strict=True)
        lower = {(words[i], words[j]): x for i, j, x in stored}
    assert lower | {(b, a): x for (a, b), x in lower.items()} == pairs_of(counts)


def test_the_summary_accounts_for_every_token(tmp_path, capsys):
    count(["a a a b b c " + "x" * 1001], tmp_path / "counts.h5", min_count=2, max_vocab=1, quiet=False)
    assert (
        "read 6 tokens, 3 distinct; kept 1 words (3 tokens); --min-count dropped 1 words (1 tokens);"
        " --max-vocab dropped 1 words (2 tokens); skipped 1 tokens over 1,000 bytes"
    ) in capsys.readouterr().err


def test_a_folder_is_read_without_our_own_outputs(tmp_path):
    write_lines(tmp_path / "a.txt", ["a b"])
    for _ in range(2):
        assert pairs_of(glove_ooc.count(tmp_path, tmp_path / "c.h5", min_count=1)).keys() == {
            ("a", "b"),
            ("b", "a"),
        }


def test_contexts_of_one_word_and_of_two(counts):
    pairs = pairs_of(counts)
    a, b = ({k: x for (word, k), x in pairs.items() if word == name} for name in ("w3", "w50"))
    one = glove_ooc.Counts(counts).pairs("w3", n=4)
    assert [k.x[0] for k in one.highest] == sorted(a.values(), reverse=True)[:4]
    assert [k.probability[0] for k in one.highest] == pytest.approx(
        [a[k.word] / sum(a.values()) for k in one.highest]
    )
    ratios = sorted(a[k] / sum(a.values()) / (b[k] / sum(b.values())) for k in a.keys() & b.keys())
    two = glove_ooc.Counts(counts).pairs("w3", "w50", n=3)
    assert [k.ratio for k in two.lowest + two.highest] == pytest.approx(ratios[:3] + ratios[:-4:-1])
    with pytest.raises(glove_ooc.InputError, match="'nope' is not among"):
        glove_ooc.Counts(counts).pairs("nope")


def test_simple_wikipedia(data, tmp_path):
    found = glove_ooc.info(glove_ooc.count(data / "simplewiki.txt.xz", tmp_path / "counts.h5", window=15))
    assert (found["tokens"], found["words"], found["pairs"]) == (17_759_469, 74_512, 48_986_011)
    (tmp_path / "counts.h5").unlink()
