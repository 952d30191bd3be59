"""Keys of several columns, sessions that a pause ends, and the labels that go with each line."""

import datetime
import itertools
import random

import pyarrow as pa
import pytest

import glove_ooc
from glove_ooc.corpus import Corpus, Cursor
from glove_ooc.corpus.events import grouping
from glove_ooc.errors import ConflictError, InputError, UsageError
from glove_ooc.runtime.execution import Runtime
from glove_ooc.settings import TextSettings
from glove_ooc.tabular import table
from tests.helpers.corpora import LOG, grouped, write, written


def test_several_columns_make_one_key(tmp_path):
    path = write(
        tmp_path / "a.csv", "user,day,time,item\na,11,1,tea\na1,1,1,saw\na,11,2,milk\na,2,3,pen\na,,4,ink\n"
    )
    assert sorted(grouped(path, tmp_path, group_by=["user", "day"]).lines) == [
        ["pen"],
        ["saw"],
        ["tea", "milk"],
    ]
    counts = glove_ooc.count(path, tmp_path / "c.h5", **LOG | {"group_by": ["user"], "min_count": 1})
    assert glove_ooc.info(counts)["settings"]["group_by"] == "user"
    assert "session_gap" not in glove_ooc.info(counts)["settings"]
    with pytest.raises(ConflictError):
        glove_ooc.count(path, counts, **LOG | {"group_by": ["user", "day"], "min_count": 1})


@pytest.mark.parametrize(
    "spelled",
    [
        lambda seconds: seconds,
        lambda seconds: seconds + 0.5,
        *(lambda seconds, unit=unit: (1_700_000_000 + seconds) * 1000**unit + unit for unit in range(4)),
        lambda seconds: datetime.datetime(2024, 1, 1, microsecond=7) + datetime.timedelta(seconds=seconds),
        lambda seconds: str(datetime.datetime(1969, 12, 31, 23) + datetime.timedelta(seconds=seconds)),
    ],
)
def test_a_pause_starts_a_session(tmp_path, spelled):
    times = [*map(spelled, [0, 1799, 3598, 5398, 9000]), None, None]
    log = pa.table({"user": [1] * 7, "time": times, "item": list("abcdefg")})
    assert grouped(log, tmp_path, session_gap="30m").lines == [list("abc"), ["d"], ["e"], list("fg")]


def test_a_gap_needs_times_that_count_seconds(tmp_path):
    for times, format in [
        ([20240131, 20240201], "%Y%m%d"),
        ([20240131235959, 20240201000000], "%Y%m%d%H%M%S"),
    ]:
        log = pa.table({"user": [1, 1], "time": times, "item": ["a", "b"]})
        with pytest.raises(InputError, match="--session-gap needs its --time-format"):
            grouped(log, tmp_path, session_gap="2d")
        assert grouped(log, tmp_path, session_gap="2d", time_format=format).lines == [["a", "b"]]
    for options in ({"order_by": None, "session_gap": "1h"}, {"session_gap": "30"}, {"session_gap": "0s"}):
        with pytest.raises(UsageError, match="--session-gap"):
            TextSettings(**LOG | options)


def labelled_lines(corpus, rng, folder):
    """Each line's labels and tokens, from a reader that stops after every piece."""
    cursor, lines, begun = Cursor(), [], ""
    while piece := next(corpus.pieces(rng.choice([1, 9, 80, 5000]), cursor, folder), None):
        *ended, rest = piece.text.decode().split("\n")
        assert {len(column) for column in piece.labels} <= {len(ended) + bool(rest)}
        for text, labels in zip(ended, zip(*piece.labels, strict=True), strict=False):
            lines.append((labels, (begun + text).split()))
            begun = ""
        cursor, begun = piece.after, begun + rest
    return lines


@pytest.fixture
def log(monkeypatch):
    monkeypatch.setattr(table, "BATCH_BYTES", 300)
    monkeypatch.setattr(grouping, "_BLOCK_TEXT", 40)
    rng = random.Random(1)
    return [
        {
            "user": f"user {rng.randrange(4)}",
            "time": time,
            "item": f"i{time}",
            "side": rng.choice(["a", "a", "b c", None]),
        }
        for time in rng.sample(range(300), 50)
    ]


def test_the_rows_of_a_table_carry_their_labels(tmp_path, log):
    rows = [row | {"text": "some words\nhere " * (row["time"] % 3)} for row in log]
    path = written(tmp_path / "a.csv", pa.Table.from_pylist(rows))
    corpus = Corpus([path] * 2, TextSettings(column="text"), one_line_each=True, labels=["side", "time"])
    expected = [((row["side"] or "", str(row["time"])), row["text"].split()) for row in rows]
    assert labelled_lines(corpus, random.Random(2), tmp_path) == expected * 2


def test_the_lines_of_a_log_carry_their_group_and_end_where_a_label_changes(tmp_path, log):
    path, expected = written(tmp_path / "a.parquet", pa.Table.from_pylist(log)), []
    in_order = sorted(log, key=lambda row: (row["user"], row["time"]))
    for labels, rows in itertools.groupby(in_order, lambda row: (row["user"], row["side"] or "")):
        last = -99
        for row in rows:
            expected += [(labels, [])] * (row["time"] - last >= 30)
            expected[-1][1].append(row["item"])
            last = row["time"]
    corpus = Corpus(path, TextSettings(**LOG, session_gap="30s"), one_line_each=True, labels=["side"])
    with corpus.grouped(Cursor(), tmp_path, runtime := Runtime(1 << 30, 2)):
        found = labelled_lines(corpus, random.Random(2), tmp_path)
        names = [name for part in corpus.group_names(tmp_path, runtime) for name in part]
    assert sorted(found) == sorted(expected)
    assert names == [labels[0] for labels, _ in found]
