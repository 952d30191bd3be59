"""The plan's guesses, held against the counts that then come."""

import gzip
import re

import numpy as np
import pytest
import scipy.sparse

import glove_ooc
from tests.helpers.common import write_lines
from tools.zipf import write_corpus


def planned(capfd, corpus, folder, **options):
    glove_ooc.fit(corpus, folder / "v.txt", dry_run=True, **options)
    said = capfd.readouterr().err
    found = re.search(r"([\d,]+) tokens, ([\d,]+) kept words and ([\d,]+) pairs", said)
    assert "counting and training take about" in said and "off by a factor" in said
    return [int(number.replace(",", "")) for number in found.groups()]


@pytest.mark.parametrize("options", [{}, {"context": "left", "subsample": 1e-4, "min_count": 20}])
def test_a_sample_foretells_the_counts_whether_or_not_it_is_compressed(options, tmp_path, capfd, monkeypatch):
    monkeypatch.setattr("glove_ooc.counts.forecast._MOST_TOKENS", 300_000)
    write_corpus(plain := tmp_path / "a.txt", 2_000_000, 30_000, skew=1.3)
    (packed := tmp_path / "a.txt.gz").write_bytes(gzip.compress(plain.read_bytes(), 1))
    found = glove_ooc.info(glove_ooc.count(plain, tmp_path / "counts.h5", window=4, **options))
    for corpus in (plain, packed):
        guesses = planned(capfd, corpus, tmp_path, window=4, **options)
        ratios = np.divide(guesses, [found["tokens"], found["words"], found["pairs"]])
        assert np.abs(np.log2(ratios)).max() < 1


def test_a_corpus_that_is_sampled_whole_is_told_exactly(tmp_path, capfd):
    corpus = write_lines(tmp_path / "a.txt", ["a b c", "a b", "d"] * 5 + ["e"])
    assert planned(capfd, corpus, tmp_path) == [31, 4, 6]


def test_an_import_is_planned_by_its_entries_and_not_by_its_size(tmp_path, capfd):
    scipy.sparse.save_npz(tmp_path / "m.npz", scipy.sparse.csr_array(np.ones((300, 300))))
    words = write_lines(tmp_path / "words.txt", range(300))
    glove_ooc.import_counts(tmp_path / "m.npz", tmp_path / "c.h5", vocab=words, dry_run=True)
    assert "90,000 pairs" in capfd.readouterr().err
