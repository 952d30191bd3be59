"""Counting gives the right counts or an error, whatever happens to its sorted runs."""

import shutil

import numpy as np
import pytest

import glove_ooc
from glove_ooc.corpus import LINE_END
from glove_ooc.counts import chunks, counting, proof
from glove_ooc.counts.pairs import scale_of
from glove_ooc.counts.window_rows import Chunk
from glove_ooc.runtime.execution import Runtime
from glove_ooc.settings import WindowSettings
from glove_ooc.sort.packed import FileRun, write_run
from glove_ooc.sort.records import Records
from glove_ooc.sort.runs import RunFolder
from tests.helpers.common import naive_pairs, pairs_of, random_lines, room, write_lines

LINES = random_lines(3, 60)


@pytest.fixture
def count(tmp_path, any_budget, monkeypatch):
    """A function that counts LINES in six chunks, which are more than one merge takes."""
    corpus = write_lines(tmp_path / "corpus.txt", LINES)
    monkeypatch.setattr("glove_ooc.vocabulary.spool.piece_bytes", lambda *_: corpus.stat().st_size // 6)
    monkeypatch.setattr(RunFolder, "shrink", lambda *_: None)
    monkeypatch.setattr(
        counting, "plan_chunks", lambda _, gaps, *__: [(k, k + 1) for gap in gaps for k in range(*gap)]
    )
    return lambda: glove_ooc.count(corpus, tmp_path / "c.h5", window=3, min_count=1, memory=room(1 << 20))


def interrupt(count, target):
    with pytest.MonkeyPatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(target, lambda *_: 1 / 0)
        count()


def assert_right(counts):
    assert pairs_of(counts) == pytest.approx(naive_pairs(LINES, " ".join(LINES).split(), 3))


@pytest.mark.parametrize("weighting", ["harmonic", "flat"])
@pytest.mark.parametrize(("window", "overlap"), [(1, 0), (1, 1), (4, 2), (4, 4), (20, 20)])
def test_the_implied_sum_is_that_of_a_naive_count(window, overlap, weighting, monkeypatch):
    monkeypatch.setattr(proof, "_STEP", 17)
    settings, lines = WindowSettings(window=window, weighting=weighting), ["w0 " * 50, *LINES]
    tokens = [LINE_END] + [id_ for line in lines for id_ in [0] * len(line.split()) + [LINE_END]]
    words = " ".join(lines).split()
    whole, before = (
        sum(naive_pairs(text, words, window, "left", weighting).values())
        for text in (lines, ["w0 " * overlap])
    )
    implied = proof.implied_sum(
        Chunk(np.array(tokens, np.uint32), 1 + overlap), settings, Runtime(1 << 20, 2)
    )
    assert implied == pytest.approx((whole - before) * scale_of(settings), rel=1e-12)


@pytest.mark.parametrize("stage", ["remove_pieces", "write_counts"])
def test_losing_any_one_run_gives_the_right_counts_or_an_error(stage, count, tmp_path):
    interrupt(count, f"glove_ooc.counts.counting.{stage}")
    work = tmp_path / "c.h5.work"
    saved = work.rename(tmp_path / "saved")
    runs = sorted(saved.glob("counting/pairs-*"))
    assert len(runs) >= 4
    for run in runs:
        shutil.copytree(saved, work)
        (work / "counting" / run.name).unlink()
        if stage == "write_counts":  # the pieces are gone
            with pytest.raises(glove_ooc.DamagedFileError, match=r"is missing.*run the command again"):
                count()
            assert not (tmp_path / "c.h5").exists() and not work.exists()
        else:
            assert_right(count())
            (tmp_path / "c.h5").unlink()


def test_a_run_that_goes_just_before_the_merge_is_named_and_the_rest_is_kept(count, tmp_path):
    total = RunFolder.total

    def lose_one(runs, items):
        runs.path((2, 3)).unlink()
        return total(runs, items)

    with (
        pytest.MonkeyPatch.context() as patch,
        pytest.raises(glove_ooc.ResourceError, match=r"pairs-2-3\.flat"),
    ):
        patch.setattr(RunFolder, "total", lose_one)
        count()
    scratch = tmp_path / "c.h5.work/counting"
    assert (scratch / "pairs-1-2.flat").exists() and (scratch / "piece-2-3.flat").exists()
    assert_right(count())


def test_runs_that_overlap_are_counted_once(count, tmp_path):
    interrupt(count, "glove_ooc.counts.counting.remove_pieces")
    scratch, runtime = tmp_path / "c.h5.work/counting", Runtime(1 << 26, 1)
    for span in [(0, 2), (1, 4), (3, 5)]:
        job = chunks.ChunkJob(scratch, span, WindowSettings(window=3))
        job.store(RunFolder(scratch, "pairs").path(span), runtime)
    assert_right(count())


def test_a_chunk_that_loses_a_pair_is_not_stored(count, tmp_path, monkeypatch):
    count_rows = chunks.count_rows
    monkeypatch.setattr(chunks, "count_rows", lambda *a: (b.slice(1, b.size) for b in count_rows(*a)))
    with pytest.raises(glove_ooc.DamagedFileError, match=r"add up to [\d,]+, and the tokens imply"):
        count()
    assert not (tmp_path / "c.h5").exists()


def test_a_run_that_lacks_a_pair_is_not_published(count, tmp_path):
    interrupt(count, "glove_ooc.counts.counting.remove_pieces")
    path = tmp_path / "c.h5.work/counting/pairs-1-2.flat"
    run = FileRun(path)
    write_run(path, [Records(*(array[1:] for array in run.between(0, None)))], {"total": run.total})
    with pytest.raises(glove_ooc.DamagedFileError, match="the tokens imply"):
        count()
    assert not (tmp_path / "c.h5").exists()
    assert_right(count())
