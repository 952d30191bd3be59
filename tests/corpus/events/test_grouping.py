"""An event log in any order gives the documents of a naive grouping."""

import itertools
from collections import defaultdict

import pandas as pd
import pyarrow as pa
import pytest

import glove_ooc
from glove_ooc.corpus import Corpus
from glove_ooc.corpus.events import grouping
from glove_ooc.errors import InputError, ResourceError, Stopped, UsageError
from glove_ooc.settings import TextSettings
from glove_ooc.storage import files
from glove_ooc.tabular import table
from tests.helpers.common import naive_pairs, pairs_of, room
from tests.helpers.corpora import LOG, grouped, random_log, write, written


def naive_groups(log, ordered=True):
    groups = defaultdict(list)
    events = zip(log["user"], log["time"], log["item"], strict=True)
    for user, _, item in sorted(events, key=lambda e: (e[1] is None, e[1] or 0) if ordered else 0):
        groups[user].append(item)
    return sorted(groups.values())


@pytest.fixture
def small_steps(monkeypatch):
    monkeypatch.setattr(table, "BATCH_BYTES", 1000)
    monkeypatch.setattr(grouping, "_BLOCK_TEXT", 100)


@pytest.mark.parametrize(("seed", "order_by"), [(1, "time"), (2, None)])
def test_any_format_budget_and_threads_give_the_naive_groups(tmp_path, small_steps, seed, order_by):
    log = random_log(seed)
    expected = grouped(pd.DataFrame(log), tmp_path, order_by=order_by).lines
    assert sorted(expected) == naive_groups(log, bool(order_by))
    for suffix, size, threads in [("csv", 20_000, 1), ("parquet", 10_000, 3), ("jsonl", 1 << 30, 2)]:
        halves = [
            {name: values[part] for name, values in log.items()} for part in (slice(250), slice(250, None))
        ]
        paths = [written(tmp_path / f"{k}.{suffix}", half) for k, half in enumerate(halves)]
        assert grouped(paths, tmp_path, size, threads, order_by=order_by).lines == expected
    assert not list(tmp_path.glob("events-*"))


def test_what_cannot_be_ordered_or_grouped(tmp_path, capsys):
    path = write(
        tmp_path / "a.csv", "user,time,item\na,2,whole milk\na,tomorrow,x\n,1,y\na,1,U.S.\n,1,z\na,3,\n"
    )
    with pytest.raises(InputError, match="line 3 has 'tomorrow' for `order_by`"):
        glove_ooc.count(path, tmp_path / "c.h5", dry_run=True, **LOG)
    found = grouped(path, tmp_path, errors="skip", tokenizer="words")
    assert (found.lines, found.bad_lines) == ([["U.S.", "whole_milk"]], 1)
    assert "left out 2 events" in capsys.readouterr().err
    with pytest.raises(InputError, match="both numbers and times"):
        grouped(write(path, "user,time,item\na,1,x\na,2024-01-01,y\n"), tmp_path)
    for options in (
        {"group_by": "a"},
        {"column": "a", "order_by": "b"},
        {"column": "a", "group_by": ["b", "b"]},
    ):
        with pytest.raises(UsageError):
            TextSettings(**options)


def test_a_disk_too_small_for_the_sort_is_refused_at_once(tmp_path, monkeypatch):
    path = written(tmp_path / "a.parquet", {name: [1] * 100_000 for name in ("user", "time", "item")})
    monkeypatch.setattr(files, "free_disk", lambda _: 1_000_000)
    with pytest.raises(ResourceError, match="not enough disk"):
        glove_ooc.count(path, tmp_path / "c.h5", dry_run=True, **LOG)


def test_an_event_may_be_a_list(tmp_path):
    log = pa.table({"user": ["é", "e\u0301 "], "time": [2, 1], "item": [["c"], ["a", "b b"]]})
    assert grouped(log, tmp_path).lines == grouped(log.to_pylist(), tmp_path).lines == [["a", "b_b", "c"]]


def test_a_count_that_is_stopped_at_every_step_ends_with_the_same_bytes(
    tmp_path, any_budget, small_steps, monkeypatch
):
    monkeypatch.setattr(Corpus, "prepare", lambda _, runtime: runtime)
    log = random_log(3)
    path, options = written(tmp_path / "log.csv", log), {"window": 3, "min_count": 1, **LOG}
    whole, seen = glove_ooc.count(path, tmp_path / "whole.h5", **options), set()
    for size in itertools.cycle([20_000, 29_000]):
        with pytest.raises(Stopped):
            glove_ooc.count(path, tmp_path / "c.h5", memory=room(size), max_time=0, threads=1, **options)
        seen |= {file.name for file in (tmp_path / "c.h5.work/counting").glob("*.flat")}
        if "piece-2-3.flat" in seen:
            break
    assert {"events-0-1.flat", "events-0-2.flat"} <= seen
    found = glove_ooc.count(path, tmp_path / "c.h5", **options)
    assert found.read_bytes() == whole.read_bytes() and not (tmp_path / "c.h5.work").exists()
    lines = [" ".join(group) for group in naive_groups(log)]
    assert pairs_of(found) == pytest.approx(naive_pairs(lines, log["item"], 3))


def test_a_name_beside_lists_is_one_token(tmp_path):
    events = [{"user": "ann", "time": k, "item": item} for k, item in enumerate([["a", "b"], "c d", "e"])]
    assert grouped(events, tmp_path).lines == [["a", "b", "c_d", "e"]]


def test_an_event_has_a_limit(tmp_path):
    with pytest.raises(InputError, match="item 1 is an event of over 1 MiB"):
        grouped([{"user": "ann", "time": 1, "item": ["word"] * 300_000}], tmp_path)
