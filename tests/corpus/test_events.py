"""An event log in any order gives the documents of a naive grouping."""

import datetime
import decimal
import itertools
import random
from collections import defaultdict

import pandas as pd
import pyarrow as pa
import pytest

import glove_ooc
from glove_ooc.corpus import Corpus, Cursor
from glove_ooc.corpus.events import grouping
from glove_ooc.errors import InputError, ResourceError, Stopped, UsageError
from glove_ooc.runtime.execution import Runtime
from glove_ooc.runtime.progress import Reporter
from glove_ooc.settings import TextSettings
from glove_ooc.storage import files
from glove_ooc.tabular import rows as table_rows
from tests.helpers.common import naive_pairs, pairs_of, room
from tests.helpers.corpora import write, written
from tests.helpers.text_twin import gather

LOG = {"column": "item", "group_by": "user", "order_by": "time"}


def random_log(seed, size=600):
    rng = random.Random(seed)
    users = ["7", "007", *(f"user {k}" for k in range(30))]
    return {
        "user": rng.choices(users, [40] + [1] * 31, k=size),
        "time": [rng.choice([None, *range(-5, 15)]) for _ in range(size)],
        "item": [f"i{rng.randrange(25)}" for _ in range(size)],
    }


def naive_groups(log, ordered=True):
    groups = defaultdict(list)
    events = zip(log["user"], log["time"], log["item"], strict=True)
    for user, _, item in sorted(events, key=lambda e: (e[1] is None, e[1] or 0) if ordered else 0):
        groups[user].append(item)
    return sorted(groups.values())


def grouped(source, folder, room=1 << 30, threads=1, **options):
    corpus = Corpus(source, TextSettings(**{**LOG, **options}))
    with corpus.grouped(Cursor(), folder, Runtime(room, threads, Reporter(quiet=False))):
        return gather(corpus.pieces(500, scratch=folder), corpus.settings)


@pytest.fixture
def small_steps(monkeypatch):
    monkeypatch.setattr(table_rows, "BATCH_BYTES", 1000)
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


@pytest.mark.parametrize(
    "times",
    [
        ["-1e30", "-2", "1.5", "9", "010", "9007199254740992", "9007199254740993", "NULL"],
        [str(2**62 + k) for k in range(3)],
        [-(2**63), -(2**62) - 1, -(2**62), 2**63 - 2, 2**63 - 1],
        pa.array([1, 2**64 - 2, 2**64 - 1], pa.uint64()),
        [-0.5, 1e-20, 2e-20, float("nan")],
        [decimal.Decimal("9.5"), decimal.Decimal("10.0")],
        ["2024-01-01T09:00:00+09:00", "2024-01-01T01:00:00Z", "2024-01-01 01:00:00.000000001 UTC"],
        ["1600-01-01", "2024-01-01 23:59", "9999-12-31"],
        ["2024/9/30 12:10 AM", "2024. 9. 30. 9:05", "2024-09-30 1:00 PM", "2024/10/1", ""],
        ["31.12.2023 9:30", "1 Jan 2024", "February 3, 2024, 1:00 PM", "04-Feb-2024", "5.2.2024"],
        ["9", "10", ""],
        ["9:30", "10:15:01.5"],
        [
            datetime.datetime(1969, 12, 31, 23, 59, 59, 5),
            datetime.datetime(1970, 1, 1),
            datetime.datetime(1970, 1, 1, 0, 0, 0, 1),
            None,
        ],
        [datetime.date(1999, 1, 1), datetime.date(9999, 1, 1)],
        [datetime.time(9), datetime.time(10)],
    ],
)
def test_numbers_and_times_sort_as_such(tmp_path, times):
    items = [f"i{k}" for k in range(len(times))]
    log = pa.table({"user": [1] * len(times), "time": times[::-1], "item": items[::-1]})
    assert grouped(log, tmp_path).lines == [items]
    assert grouped(written(tmp_path / "a.csv", log), tmp_path).lines == [items]


def test_what_cannot_be_ordered_or_grouped(tmp_path, capsys):
    path = write(
        tmp_path / "a.csv", "user,time,item\na,2,whole milk\na,01/02/2024,x\n,1,y\na,1,U.S.\n,1,z\na,3,\n"
    )
    with pytest.raises(InputError, match="line 3 has '01/02/2024' for `order_by`"):
        glove_ooc.count(path, tmp_path / "c.h5", dry_run=True, **LOG)
    found = grouped(path, tmp_path, errors="skip", tokenizer="words")
    assert (found.lines, found.bad_lines) == ([["U.S.", "whole_milk"]], 1)
    assert "left out 2 events" in capsys.readouterr().err
    with pytest.raises(InputError, match="both numbers and times"):
        grouped(write(path, "user,time,item\na,1,x\na,2024-01-01,y\n"), tmp_path)
    for options in ({"group_by": "a"}, {"column": "a", "order_by": "b"}, {"column": "a", "json_field": "a"}):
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
        seen |= {file.name for file in (tmp_path / "c.h5.work/counting").glob("*.h5")}
        if "piece-2-3.h5" in seen:
            break
    assert {"events-0-1.h5", "events-0-2.h5"} <= seen
    found = glove_ooc.count(path, tmp_path / "c.h5", **options)
    assert found.read_bytes() == whole.read_bytes() and not (tmp_path / "c.h5.work").exists()
    lines = [" ".join(group) for group in naive_groups(log)]
    assert pairs_of(found) == pytest.approx(naive_pairs(lines, log["item"], 3))


def test_a_line_end_beside_lists_does_not_split_a_group(tmp_path):
    events = [{"user": "ann", "time": k, "item": item} for k, item in enumerate([["a", "b"], "c\nd", "e"])]
    assert grouped(events, tmp_path).lines == [["a", "b", "c", "d", "e"]]
