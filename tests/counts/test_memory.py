"""Shapes of counts that strain the budget, by the peak memory of real processes."""

import json
import os

import numpy as np
import pytest

import glove_ooc
from glove_ooc.counts.exchange.matrices import STANFORD
from tests.helpers.common import write_lines
from tools.measure import MIB, ours

pytestmark = pytest.mark.skipif(os.name != "posix", reason="measures with getrusage")
SMALLEST = ["--memory", "320M"]


def test_hubs_whose_rows_span_the_vocabulary(tmp_path):
    hubs = " ".join(f"h{k}" for k in range(20))
    lines = (f"{hubs} {' '.join(f'{10 * line + k:x}' for k in range(10))}" for line in range(75_000))
    corpus, counts = write_lines(tmp_path / "corpus.txt", lines), tmp_path / "c.h5"
    options = ["--min-count", "1", "--context", "right", "--window", "30", "--threads", "16"]
    assert ours("count", corpus, "-o", counts, *options, "--memory", "336M").memory <= 336 * MIB
    assert glove_ooc.info(counts)["pairs"] == 20 * 19 // 2 + 75_000 * (20 * 10 + 10 * 9 // 2)


def test_a_vocabulary_whose_letters_outgrow_the_room(tmp_path):
    lines = (" ".join(f"{10 * line + k:0400}" for k in range(10)) for line in range(18_000))
    corpus, counts = write_lines(tmp_path / "corpus.txt", lines), tmp_path / "c.h5"
    assert ours("count", corpus, "-o", counts, "--min-count", 1, "--window", 1, *SMALLEST).memory <= 320 * MIB
    assert all(int(word) == k for k, (word, _) in enumerate(glove_ooc.Counts(counts).words()))
    assert glove_ooc.info(counts)["pairs"] == 2 * 9 * 18_000


def test_listing_70_000_contexts(tmp_path):
    lines = (f"a {k} b" for k in range(70_000))
    counts = glove_ooc.count(lines, tmp_path / "c.h5", window=1, min_count=1)
    with (tmp_path / "out").open("w+") as out:
        assert (
            ours("pairs", counts, "a", "b", "-n", 70_000, "--json", *SMALLEST, stdout=out).memory <= 320 * MIB
        )
        out.seek(0)
        found = json.load(out)
    assert {k["word"] for k in found["lowest"]} == set(map(str, range(70_000))) and len(
        found["highest"]
    ) == 70_000


def test_66_000_words_of_998_bytes(tmp_path):
    vocab = write_lines(tmp_path / "vocab.txt", (f"{k:0998} {k + 1}" for k in range(66_000)))
    np.array([(66_000, 65_999, 1)], STANFORD).tofile(tmp_path / "x.bin")
    importing = ["import-counts", tmp_path / "x.bin", "--vocab", vocab, "-o", tmp_path / "c.h5"]
    assert ours(*importing, *SMALLEST).memory <= 320 * MIB
    counts = tmp_path / "c.h5"
    assert (
        ours("merge", counts, "-o", tmp_path / "m.h5", "--max-vocab", 10_000, *SMALLEST).memory <= 320 * MIB
    )
    assert next(glove_ooc.Counts(tmp_path / "m.h5").words()) == (f"{65_999:0998}", 66_000)
