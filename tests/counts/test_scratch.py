"""What a count keeps when it meets bad input, and what it tells a Python caller."""

import os
import warnings

import pytest

import glove_ooc
from glove_ooc.vocabulary import spool
from tests.helpers.common import naive_pairs, pairs_of, random_lines, words_of, write_lines

LINES = [random_lines(seed, lines=60) for seed in range(3)]
ALL_LINES = [line for lines in LINES for line in lines]


@pytest.fixture
def shards(tmp_path):
    (tmp_path / "shards").mkdir()
    return [write_lines(tmp_path / f"shards/{k}.txt", lines) for k, lines in enumerate(LINES)]


@pytest.fixture
def text_read(monkeypatch):
    """The pieces of text that have been tokenised, which are small."""
    pieces = []

    def noted(piece, settings, tokenize=spool.tokenize):
        pieces.append(bytes(piece.text))
        return tokenize(piece, settings)

    monkeypatch.setattr(spool, "piece_bytes", lambda *_: 300)
    monkeypatch.setattr(spool, "tokenize", noted)
    return pieces


def holds_the_pairs_of(counts, lines):
    words = [word for word, _ in words_of(counts)]
    return pairs_of(counts) == pytest.approx(naive_pairs(lines, words, 10))


def test_a_list_that_matches_nothing_costs_no_reading(shards, text_read, tmp_path):
    listed = write_lines(tmp_path / "list.txt", ["zebra"])
    with pytest.raises(glove_ooc.InputError, match="none of the corpus"):
        glove_ooc.count(shards, tmp_path / "c.h5", vocab=listed)
    text_read.clear()
    counts = glove_ooc.count(shards, tmp_path / "c.h5", vocab=write_lines(listed, ["w0", "w1"]))
    assert not text_read and holds_the_pairs_of(counts, ALL_LINES)


def test_too_high_a_min_count_on_a_stream_costs_no_tokenising(text_read, tmp_path):
    with pytest.raises(glove_ooc.InputError, match="lower `min_count`"):
        glove_ooc.count(iter(LINES[0]), tmp_path / "c.h5", min_count=9999)
    text_read.clear()
    counts = glove_ooc.count(iter(LINES[0]), tmp_path / "c.h5")
    assert not text_read and holds_the_pairs_of(counts, LINES[0])


@pytest.mark.parametrize(("bad", "options"), [([], {"window": 3}), (["too few"], {})])
def test_another_stream_may_follow_one_that_was_refused(bad, options, tmp_path):
    with pytest.raises(glove_ooc.InputError):
        glove_ooc.count(iter(bad), tmp_path / "c.h5", **options)
    assert holds_the_pairs_of(glove_ooc.count(iter(LINES[0]), tmp_path / "c.h5"), LINES[0])


def test_skipping_bad_lines_carries_on_from_the_first(shards, text_read, tmp_path):
    """The bad line is longer than a piece, so its start has been stored by the time of the error."""
    shards[-1].write_bytes(shards[-1].read_bytes() + b"w1 w2 " * 200 + b"\xff\nw3 w4\n")
    with pytest.raises(glove_ooc.InputError, match=r"2\.txt, line 61"):
        glove_ooc.count(shards, tmp_path / "c.h5")
    text_read.clear()
    counts = glove_ooc.count(shards, tmp_path / "c.h5", errors="skip")
    assert len(b"".join(text_read).split()) < 150 and holds_the_pairs_of(counts, [*ALL_LINES, "w3 w4"])


def test_a_change_to_an_earlier_file_is_not_missed(shards, text_read, tmp_path):
    shards[2].write_bytes(b"w1 \xff")
    with pytest.raises(glove_ooc.InputError):
        glove_ooc.count(shards, tmp_path / "c.h5")
    write_lines(shards[1], LINES[2]), write_lines(shards[2], ["w1 w2"])
    assert holds_the_pairs_of(glove_ooc.count(shards, tmp_path / "c.h5"), [*LINES[0], *LINES[2], "w1 w2"])


def test_mending_the_last_file_of_a_log_keeps_the_sorted_events_of_the_others(tmp_path, monkeypatch, capsys):
    def events(day):
        return [
            "user,item,time",
            *(f"u{k % 7},i{k % 11},{day}{k:06}" for k in range(900 if day < 3 else 80_000)),
        ]

    monkeypatch.setattr("glove_ooc.corpus.events.grouping._LARGEST_RUN", 1)
    days = [write_lines(tmp_path / f"{day}.csv", events(day)) for day in (1, 2, 3)]
    log = {"column": "item", "group_by": "user", "order_by": "time", "threads": 1}
    expected = glove_ooc.count(days, tmp_path / "expected.h5", **log)
    write_lines(days[2], [*events(3), "u1,i1,never"])
    with pytest.raises(glove_ooc.InputError, match="never"):
        glove_ooc.count(days, tmp_path / "c.h5", **log)
    first = min((tmp_path / "c.h5.work/counting").glob("events-0-*"))
    os.link(first, tmp_path / "first")
    write_lines(days[2], events(3))
    with pytest.raises(glove_ooc.Stopped):
        glove_ooc.count(days, tmp_path / "c.h5", max_time=0, quiet=False, **log)
    assert first.samefile(tmp_path / "first") and "the first 2 of 3 files" in capsys.readouterr().err
    assert glove_ooc.count(days, tmp_path / "c.h5", **log).read_bytes() == expected.read_bytes()


def test_a_file_that_changes_while_it_is_counted_never_passes_for_the_whole(
    shards, text_read, tmp_path, monkeypatch
):
    def emptying(piece, settings, tokenize=spool.tokenize):
        os.truncate(shards[2], 0)
        return tokenize(piece, settings)

    with monkeypatch.context() as patch, pytest.raises(glove_ooc.InputError, match=r"2\.txt changed"):
        patch.setattr(spool, "tokenize", emptying)
        glove_ooc.count(shards, tmp_path / "c.h5", threads=1)
    write_lines(shards[2], LINES[2])
    assert holds_the_pairs_of(glove_ooc.count(shards, tmp_path / "c.h5", overwrite=True), ALL_LINES)


def test_a_quiet_call_warns_its_caller_and_a_loud_one_logs(tmp_path, capsys):
    log = write_lines(tmp_path / "log.csv", ["user,item", "ann,tea", "ann,jam", *[",milk"] * 1000])
    options = {"column": "item", "group_by": "user", "min_count": 1}
    with pytest.warns(glove_ooc.GloveWarning, match=r"1,000 .*`group_by`") as caught:
        glove_ooc.count(log, tmp_path / "quiet.h5", **options)
    assert caught[0].filename == __file__ and not capsys.readouterr().err
    with warnings.catch_warnings(action="error", category=glove_ooc.GloveWarning):
        glove_ooc.count(log, tmp_path / "loud.h5", quiet=False, **options)
    assert "warning: " in capsys.readouterr().err


@pytest.mark.parametrize("options", [{"hold_out": 1}, {"document": "paragraph"}])
def test_a_finished_stream_is_known_again_under_any_option(options, tmp_path):
    first = glove_ooc.count(iter(LINES[0]), tmp_path / "c.h5", **options).read_bytes()
    assert glove_ooc.count(iter(LINES[0]), tmp_path / "c.h5", **options).read_bytes() == first
    with pytest.raises(glove_ooc.ConflictError, match="with different corpus:"):
        glove_ooc.count(iter(LINES[1]), tmp_path / "c.h5", **options)


def test_a_finished_count_leaves_other_work_in_its_work_folder_alone(shards, text_read, tmp_path):
    shared = {"work_dir": tmp_path / "work", "threads": 1}
    glove_ooc.count(shards[0], tmp_path / "a.h5", **shared)
    with pytest.raises(glove_ooc.Stopped):
        glove_ooc.count(shards[1:], tmp_path / "b.h5", max_time=0, **shared)
    stored = set((tmp_path / "work/counting").iterdir())
    glove_ooc.count(shards[0], tmp_path / "a.h5", **shared)
    assert set((tmp_path / "work/counting").iterdir()) == stored and len(stored) > 1


def test_work_that_outlives_a_passing_error_is_guarded_again(shards, text_read, tmp_path, monkeypatch):
    def touching(piece, settings, tokenize=spool.tokenize):
        os.utime(shards[2], (1, 1))
        return tokenize(piece, settings)

    with monkeypatch.context() as patch, pytest.raises(glove_ooc.InputError, match="changed while"):
        patch.setattr(spool, "tokenize", touching)
        glove_ooc.count(shards, tmp_path / "c.h5", threads=1)
    with pytest.raises(glove_ooc.Stopped):
        glove_ooc.count(shards, tmp_path / "c.h5", threads=1, max_time=0)
    with pytest.raises(glove_ooc.ConflictError, match="`lowercase` off, not on"):
        glove_ooc.count(shards, tmp_path / "c.h5", lowercase=True)
