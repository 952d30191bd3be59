"""--hold-out gives the counts of a corpus that never had the last tokens of its lines."""

import pytest

import glove_ooc
from glove_ooc.vocabulary import spool
from tests.helpers.common import naive_pairs, naive_vocabulary, pairs_of, random_lines, words_of, write_lines


def shortened(lines, size):
    return [" ".join(line.split()[:-size]) for line in lines]


@pytest.mark.parametrize(("size", "piece_bytes"), [(1, 1 << 20), (1, 40), (2, 7), (5, 7)])
def test_the_last_tokens_of_each_line_are_left_out_however_pieces_are_cut(
    tmp_path, monkeypatch, size, piece_bytes
):
    monkeypatch.setattr(spool, "LARGEST_PIECE", piece_bytes)
    lines = [*random_lines(size, lines=12, words=9, longest=12), "w1 w2 w3 w4 w5 w6 only_held_out"]
    corpus = write_lines(tmp_path / "corpus.txt", lines)
    counts = glove_ooc.count(corpus, tmp_path / "counts.h5", min_count=1, window=3, hold_out=size)
    expected = naive_vocabulary(shortened(lines, size))
    assert words_of(counts) == expected
    assert pairs_of(counts) == pytest.approx(naive_pairs(shortened(lines, size), dict(expected), 3))
    assert glove_ooc.info(counts)["settings"]["hold_out"] == size


def test_tokens_are_held_out_after_tokenising_and_before_phrases(tmp_path):
    lines = ["New York, new york!", "old new york."]
    options = {"tokenizer": "words", "lowercase": True, "min_count": 1, "hold_out": 1}
    phrases = write_lines(tmp_path / "phrases.txt", ["new york"])
    counts = glove_ooc.count(iter(lines), tmp_path / "counts.h5", phrase_list=phrases, **options)
    assert dict(words_of(counts)) == {"new": 2, "new_york": 1, "old": 1}


def test_a_group_loses_its_latest_event(tmp_path):
    log = write_lines(tmp_path / "log.csv", ["user,item,time", "a,z,9", "b,y,1", "a,x,1", "b,x,2", "a,y,2"])
    options = {"column": "item", "group_by": "user", "order_by": "time", "hold_out": 1}
    assert dict(words_of(glove_ooc.count(log, tmp_path / "counts.h5", **options))) == {"y": 2, "x": 1}


def test_counts_with_another_hold_out_are_neither_reused_nor_merged(corpus, tmp_path):
    held = glove_ooc.count(corpus, tmp_path / "held.h5", hold_out=1)
    whole = glove_ooc.count(corpus, tmp_path / "whole.h5")
    with pytest.raises(glove_ooc.ConflictError, match="`hold_out` 1, not 0"):
        glove_ooc.count(corpus, held)
    with pytest.raises(glove_ooc.InputError, match="hold_out"):
        glove_ooc.merge([held, whole], tmp_path / "sum.h5")


def test_holding_out_everything_is_refused(tmp_path):
    with pytest.raises(glove_ooc.InputError, match="2 leaves nothing"):
        glove_ooc.count(iter(["a b", "c"]), tmp_path / "counts.h5", hold_out=2)
