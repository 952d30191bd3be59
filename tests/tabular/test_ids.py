"""Ids stay as written, but a float is its whole number, and a missing value is left out and counted."""

import decimal
import warnings

import dask.dataframe
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import glove_ooc
from glove_ooc.errors import InputError
from tests.helpers.common import DIM, words_of
from tests.helpers.corpora import LOG, grouped, read, write, written

HEADER = "user,item,time\n"


def test_missing_users_and_items_are_left_out_and_counted(tmp_path):
    rows = ["NA,saw,1", "NULL,nail,2", ",pen,3", "1,tea,1", "1,NA,2", "1,\\N,3", "1, ,4", "1,milk,5"]
    path = write(tmp_path / "a.csv", HEADER + "\n".join(rows))
    with pytest.warns(glove_ooc.GloveWarning, match="3 events.*group_by.*3 events.*column.*missing"):
        counts = glove_ooc.count(path, tmp_path / "c.h5", min_count=1, **LOG)
    assert words_of(counts) == [("milk", 1), ("tea", 1)]
    assert glove_ooc.info(counts)["summary"].items() >= {"ungrouped_events": 3, "missing_ids": 3}.items()
    assert sorted(grouped(path, tmp_path, missing=["NULL", "tea"]).lines) == [["NA", "\\N", "milk"], ["saw"]]
    assert len(grouped(path, tmp_path, missing="").lines) == 3
    assert grouped(
        pa.table({"user": [0, 1], "item": [5, 6], "time": [1, 1]}), tmp_path, missing="0"
    ).lines == [["6"]]


def test_the_words_of_text_and_of_lists_are_never_missing(tmp_path):
    assert read(written(tmp_path / "a.csv", {"x": ["null", "7.0"]}), column="x").lines == [["null"], ["7.0"]]
    assert read(pa.table({"x": [["null", "7.0"]]}), column="x").lines == [["null", "7.0"]]


@pytest.mark.parametrize(
    ("written_as", "token"),
    [
        *[(text, text) for text in ("007", "007.0", "7.5", "1.10", "1e5", "12e34", "9007199254740993")],
        *[("7.0", "7"), ("-7.000", "-7"), ("1e+05", "100000"), ("1.2345678E7", "12345678")],
    ],
)
def test_a_float_is_its_whole_number(tmp_path, written_as, token):
    first, second = (
        write(tmp_path / f"{k}.csv", f"{HEADER}{id},{id},{k}\n") for k, id in enumerate([written_as, token])
    )
    assert grouped([first, second], tmp_path).lines == [[token, token]]


@pytest.mark.parametrize(
    "id",
    ["9007199254740992.0", "1.2345678901234568e+17", "1.23457E+11", 2.0**53, np.float32(2**24), [2.0**60]],
)
def test_a_float_that_has_lost_digits_is_refused(tmp_path, id):
    record = {"user": 1, "item": id, "time": 1}
    for source in ([record], pa.Table.from_pylist([record])):
        with pytest.raises(InputError, match="may have lost digits: save the column as integers"):
            grouped(source, tmp_path)


def test_decimals_and_the_nulls_of_pandas(tmp_path):
    values = [decimal.Decimal(f"{k}.0000000000") for k in (7, 100, 0)]
    for source in (written(tmp_path / "a.parquet", {"x": values}), [{"x": value} for value in values]):
        assert read(source, column="x").lines == [["7"], ["100"], ["0"]]
    assert read(pd.DataFrame({"x": [["a", pd.NA, pd.NaT, np.nan, "b"]]}), column="x").lines == [["a", "b"]]


def test_a_dask_frame_is_read_a_partition_at_a_time():
    frame = dask.dataframe.from_pandas(pd.DataFrame({"x": ["a b", "c", None, "d"]}), npartitions=2)
    assert read(frame, column="x").lines == [["a", "b"], ["c"], ["d"]]


def test_groups_are_told_apart_as_they_are_written(tmp_path):
    path = write(tmp_path / "a.csv", f"{HEADER}ann lee,a,1\nann_lee,b,2\n ann lee ,c,3\n")
    assert sorted(grouped(path, tmp_path).lines) == [["a", "c"], ["b"]]


def test_an_id_with_a_line_end_is_a_bad_record(tmp_path):
    path = write(tmp_path / "a.csv", f'{HEADER}1,a,1\n1,"b,2\n1,c,3\n1,d",4\n1,e,5\n')
    with pytest.raises(InputError, match=r"line 3 has a line end in the name.*stray quote"):
        grouped(path, tmp_path)
    found = grouped(path, tmp_path, errors="skip")
    assert (found.lines, found.bad_lines) == ([["a", "e"]], 1)


def test_running_text_is_not_taken_for_items(tmp_path):
    texts = [f"The state of the union is strong in {year}." for year in range(1990, 1999)]
    with pytest.raises(InputError, match=r"running text.*leave out --group-by"):
        grouped(pa.table({"user": range(9), "item": texts, "time": range(9)}), tmp_path)
    titles = ["Dr. Strangelove, or how I stopped worrying!", "White hanging heart light holder"] * 5
    assert (
        len(grouped(pa.table({"user": range(10), "item": titles, "time": range(10)}), tmp_path).lines) == 10
    )


@pytest.mark.parametrize("form", ["lists", "frame", "parquet", "log"])
def test_vectors_of_tokens_cut_text_at_spaces_alone(tmp_path, form):
    lists = [["new_york", "c++", "U.S."], ["c++", "U.S.", "new_york", "c++"]] * 3
    table = pa.table({"x": lists, "user": range(6)})
    source, options = {
        "lists": (lists, {}),
        "frame": (table, {"column": "x"}),
        "parquet": (written(tmp_path / "a.parquet", table), {"column": "x"}),
        "log": (table, {"column": "x", "group_by": "user"}),
    }[form]
    with warnings.catch_warnings(action="ignore"):
        counts = glove_ooc.count(
            source, tmp_path / "c.h5", preset="words", min_count=1, subsample=1.0, **options
        )
        assert (
            glove_ooc.count(source, counts, preset="words", min_count=1, subsample=1.0, **options) == counts
        )
        model = glove_ooc.train(counts, tmp_path / "model", dim=DIM, epochs=1)
    assert glove_ooc.info(counts)["settings"]["tokenizer"] == "whitespace"
    assert glove_ooc.Vectors(model).embed(["new_york c++"]).any()
