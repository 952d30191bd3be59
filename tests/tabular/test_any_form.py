"""One random log, as each library writes it in each of its forms, gives a naive counter's pairs."""

import csv
import datetime
import email.utils
import json
import random
from collections import defaultdict

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pyarrow.dataset
import pyarrow.feather
import pyarrow.parquet as pq
import pytest

import glove_ooc
from glove_ooc.errors import InputError
from tests.helpers.common import naive_pairs, pairs_of
from tests.helpers.corpora import grouped

pytestmark = pytest.mark.filterwarnings("ignore::glove_ooc.GloveWarning")

NAMES = [
    "007",
    "7",
    "1e5",
    "whole milk",
    'a "big" one',
    "milk, whole",
    "a;b",
    "a|b",
    "x\ty",
    '15"',
    "#1",
    "한국어",
    "'q'",
]
SEOUL = datetime.timezone(datetime.timedelta(hours=9))
UTC = datetime.UTC
SPELLINGS = {
    "typed": lambda time: time,
    "typed, in a zone": lambda time: time.replace(tzinfo=UTC),
    "unix seconds": lambda time: int(time.replace(tzinfo=UTC).timestamp()),
    "unix fractions": lambda time: time.replace(tzinfo=UTC).timestamp() + 0.25,
    "iso": lambda time: time.isoformat(timespec="milliseconds"),
    "iso, in two zones": lambda time: (
        time.replace(tzinfo=UTC).astimezone([UTC, SEOUL][time.minute % 2]).isoformat()
    ),
    "rfc 2822": lambda time: email.utils.format_datetime(time.replace(tzinfo=UTC).astimezone(SEOUL)),
    **{
        format: lambda time, format=format: time.strftime(format)
        for format in [
            *("%Y-%m-%d %H:%M:%S UTC", "%Y/%m/%d %I:%M %p", "%Y%m%dT%H%M%SZ", "%Y. %m. %d. %H:%M"),
            *(
                "%d/%m/%Y %H:%M",
                "%m/%d/%Y %I:%M:%S %p",
                "%m/%d/%y %H:%M",
                "%d-%m-%Y %H:%M",
                "%d.%m.%Y %H:%M:%S",
            ),
            *("%B %d, %Y, %I:%M %p", "%a %b %d %H:%M:%S +0000 %Y", "%c", "[%d/%b/%Y:%H:%M:%S -0700]"),
        ]
    },
}


def random_log(rng, spelling):
    """The log's columns, and its sessions as lines."""
    kinds = [NAMES, [0, 7, 10**5, 12_345_678, 10**12 + 1], [2**62 + k for k in range(5)]]
    users, items = rng.choice(kinds), rng.choice(kinds)
    start = datetime.datetime(2023, 11, 20)
    times = [start + datetime.timedelta(minutes=minutes) for minutes in rng.sample(range(90 * 1440), 60)]
    events = [
        (rng.choice([*users, None]), rng.choice([*items, None]), rng.choice([time] * 9 + [None]))
        for time in times
    ]
    sessions = defaultdict(list)
    for user, item, _ in sorted(events, key=lambda event: event[2] or datetime.datetime.max):
        if user is not None and item is not None:
            sessions[user].append("_".join(str(item).split()))
    user, item, time = zip(*events, strict=True)
    note = [rng.choice(["", "two\nlines", 'say "hi", ok']) for _ in events]
    columns = {
        "user": user,
        "item": item,
        "time": [each and SPELLINGS[spelling](each) for each in time],
        "note": note,
    }
    order = rng.sample(list(columns), 4)
    return pa.table({name: columns[name] for name in order}), [" ".join(each) for each in sessions.values()]


def with_csv_module(table, path, encoding="utf-8", **dialect):
    with path.open("w", newline="", encoding=encoding) as file:
        csv.writer(file, **dialect).writerows(
            [table.column_names, *(row.values() for row in table.to_pylist())]
        )


def with_duckdb(table, path, options):
    with duckdb.connect(config={"threads": 1}) as connection:
        connection.register("log", table)
        connection.sql(f"COPY log TO '{path}' ({options})")


def exact(table):
    return table.to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get)


FILES = [
    ("a.csv", lambda t, p: exact(t).to_csv(p)),
    ("a.csv", lambda t, p: exact(t).to_csv(p, sep=";", decimal=",", na_rep="NA", encoding="utf-8-sig")),
    ("a.tsv.gz", lambda t, p: exact(t).to_csv(p, sep="\t", index=False, na_rep="\\N")),
    ("a.txt", lambda t, p: exact(t).to_csv(p, sep="|", quoting=csv.QUOTE_NONNUMERIC, lineterminator="\r\n")),
    ("a.jsonl", lambda t, p: exact(t).to_json(p, orient="records", lines=True, date_format="iso")),
    ("a.parquet", lambda t, p: exact(t).astype({"item": "category"}).to_parquet(p)),
    ("a.csv", lambda t, p: pl.from_arrow(t).write_csv(p, null_value="NULL")),
    ("a.tsv", lambda t, p: pl.from_arrow(t).write_csv(p, separator="\t", quote_style="always")),
    ("a.ndjson", lambda t, p: pl.from_arrow(t).write_ndjson(p)),
    ("a.parquet", lambda t, p: pl.from_arrow(t).write_parquet(p)),
    ("a.arrow", lambda t, p: pl.from_arrow(t).write_ipc(p)),
    ("a.arrow", lambda t, p: pl.from_arrow(t).write_ipc(p, compression="zstd")),
    ("a.arrow", lambda t, p: pl.from_arrow(t).write_ipc_stream(p, compression="lz4")),
    ("a.csv", lambda t, p: pyarrow.csv.write_csv(t, p)),
    ("a.feather", lambda t, p: pyarrow.feather.write_feather(t, p)),
    ("a.parquet", lambda t, p: pq.write_table(t, p, 7, data_page_version="2.0", compression="lz4")),
    (
        "a.parquet",
        lambda t, p: pq.write_table(t, p, use_deprecated_int96_timestamps=True, store_schema=False),
    ),
    ("a.csv", lambda t, p: with_duckdb(t, p, "FORMAT csv")),
    ("a.tsv", lambda t, p: with_duckdb(t, p, "FORMAT csv, DELIMITER '\t'")),
    ("a.json", lambda t, p: with_duckdb(t, p, "FORMAT json")),
    ("a.parquet", lambda t, p: with_duckdb(t, p, "FORMAT parquet, PARQUET_VERSION v2")),
    ("a.csv", with_csv_module),
    ("a.csv", lambda t, p: with_csv_module(t, p, delimiter=";", quoting=csv.QUOTE_ALL)),
    ("a.csv", lambda t, p: with_csv_module(t, p, doublequote=False, escapechar="\\", quoting=csv.QUOTE_ALL)),
    ("a.txt", lambda t, p: with_csv_module(t, p, dialect="excel-tab")),
    (
        "a.jsonl",
        lambda t, p: p.write_text("".join(f"{json.dumps(row, default=str)}\n" for row in t.to_pylist())),
    ),
]
FRAMES = [
    exact,
    lambda t: exact(t).astype(object),
    lambda t: t,
    lambda t: t.to_pylist(),
    pl.from_arrow,
    lambda t: pl.from_arrow(t).lazy(),
    duckdb.from_arrow,
]


def assert_sessions(source, folder, lines):
    assert sorted(map(" ".join, grouped(source, folder).lines)) == sorted(lines)


@pytest.mark.parametrize(("seed", "spelling"), list(enumerate(SPELLINGS)))
def test_every_form_gives_the_naive_sessions(tmp_path, seed, spelling):
    table, lines = random_log(rng := random.Random(seed), spelling)
    for number, (name, write) in list(enumerate(FILES))[seed % 3 :: 3]:  # the forms take turns
        write(table, path := tmp_path / f"{number}{name}")
        assert_sessions(path, tmp_path, lines)
    for make in FRAMES[seed % 3 :: 3]:
        assert_sessions(make(table), tmp_path, lines)
    # One count shows that the sessions become pairs. Its log is in two files, of any two forms.
    halves = [tmp_path / "halves" / f"{k}" for k in range(2)]
    for half, rows in zip(halves, (table[:30], table[30:]), strict=True):
        half.mkdir(parents=True)
        name, write = rng.choice(FILES)
        write(rows, half / name)
    options = {"column": "item", "group_by": "user", "order_by": "time", "window": 3, "min_count": 1}
    counts = glove_ooc.count(
        halves, tmp_path / "c.h5", unordered=False, context="both", weighting="harmonic", **options
    )
    assert pairs_of(counts) == pytest.approx(naive_pairs(lines, " ".join(lines).split(), 3))


@pytest.mark.parametrize("seed", range(9))
def test_the_floats_of_pandas_are_the_same_ids_or_are_refused(tmp_path, seed):
    table, lines = random_log(random.Random(seed), "typed")
    frame = table.to_pandas()
    frame.to_csv(tmp_path / "a.csv")
    frame.to_parquet(tmp_path / "a.parquet")
    pyarrow.csv.write_csv(pa.Table.from_pandas(frame), tmp_path / "b.csv")
    rounded = any(frame[name].dtype == float and frame[name].max() > 2**53 for name in ("user", "item"))
    for source in (
        frame,
        frame.to_dict("records"),
        *(tmp_path / name for name in ("a.csv", "a.parquet", "b.csv")),
    ):
        if rounded:
            with pytest.raises(InputError, match="may have lost digits"):
                grouped(source, tmp_path)
        else:
            assert_sessions(source, tmp_path, lines)


@pytest.mark.parametrize("seed", range(4))
def test_folders_partitioned_by_user(tmp_path, seed):
    table, lines = random_log(random.Random(seed), "typed")
    pyarrow.dataset.write_dataset(
        table,
        tmp_path / "0",
        format="parquet",
        partitioning=["user"],
        partitioning_flavor="hive",
        preserve_order=True,
    )
    pl.from_arrow(table).write_parquet(tmp_path / "1", partition_by="user")
    with_duckdb(table, tmp_path / "2", "FORMAT csv, PARTITION_BY user")
    for k in range(3):
        assert_sessions(tmp_path / str(k), tmp_path, lines)
