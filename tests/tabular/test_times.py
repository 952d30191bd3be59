"""Times in any usual spelling are put in order, and a doubt names --time-format."""

import datetime
import decimal
import io
import sys

import pyarrow as pa
import pytest

from glove_ooc.errors import InputError
from glove_ooc.tabular import table
from tests.helpers.corpora import grouped, write, written


def log_of(times):
    return pa.table({"user": [1] * len(times), "time": times[::-1], "item": in_order(times)[0][::-1]})


def in_order(times):
    return [[f"i{k}" for k in range(len(times))]]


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
        ["0001-01-01", "1600-01-01", "2024-01-01 23:59", "9999-12-31"],
        ["2024-01-01", "9999-12-31"],
        ["2024/9/30 12:10 AM", "2024. 9. 30. 9:05", "2024-09-30 1:00 PM", "2024/10/1", "2024년 10월 2일", ""],
        [
            "31.12.2023 9:30",
            "1 Jan 2024",
            "February 3, 2024, 1:00 PM",
            "04-Feb-2024",
            "5.2.2024",
            "06-FEB-24",
        ],
        ["12/1/2010 8:26", "12/22/2010 10:29", "1/13/2011 9:05"],
        ["01/12/2010 08:26", "22/12/2010 10:29", "13/01/2011 09:05"],
        ["1/1/2024 9:00", "1/1/2024 10:00"],
        [
            "Mon Apr 02 09:00:00 +0000 2012",
            "Tue Apr 03 20:30:00 +0900 2012",
            "Tue Apr 03 12:00:00 +0000 2012",
        ],
        [
            "Sun, 31 Dec 2023 23:00:00 GMT",
            "Mon, 1 Jan 2024 09:00:00 +0900 (KST)",
            "Fri, 02 Feb 2024 00:00:00 -0000",
        ],
        ["31/Oct/2000:13:55:36 -0700", "[01/Nov/2000:01:00:00 +0000]"],
        ["20231231T235959.5Z", "20240101T090000+0900", "20240101T000001"],
        ["2024-01-01 10:00:00,25", "2024-01-01 10:00:00,3"],
        ["Aug. 31, 2024", "Sept 3, 2024", "Sept. 4, 2024", "September 5, 2024"],
        ["2024/01/05T09:30", "2024/01/05T11:00"],
        ["9", "10", ""],
        ["9:30", "10:15:01.5"],
        [datetime.datetime(1969, 12, 31, 23, 59, 59, 5), datetime.datetime(1970, 1, 1, 0, 0, 0, 1), None],
        [datetime.date(1999, 1, 1), datetime.date(9999, 1, 1)],
        [datetime.time(9), datetime.time(10)],
    ],
)
def test_numbers_and_times_sort_as_such(tmp_path, times):
    assert grouped(log_of(times), tmp_path).lines == in_order(times)
    assert grouped(written(tmp_path / "a.csv", log_of(times)), tmp_path).lines == in_order(times)


def test_durations_among_python_objects_sort_by_their_length(tmp_path):
    times = [datetime.timedelta(seconds=seconds) for seconds in (-1, 0.5, 9, 36000, 86400)]
    assert grouped(iter(log_of(times).to_pylist()), tmp_path).lines == in_order(times)


def test_the_old_times_of_spark_do_not_wrap_round(tmp_path):
    times = [datetime.datetime(year, 1, 1) for year in (1, 2024, 9999)]
    path = written(
        tmp_path / "a.parquet", log_of(times), use_deprecated_int96_timestamps=True, store_schema=False
    )
    assert grouped(path, tmp_path).lines == in_order(times)


@pytest.mark.parametrize(
    "time",
    [
        "99:99",
        "Marmalade 3 2024",
        "2024-02-30",
        "2024-01-01 25:00",
        "13/13/2024",
        "2024-01-01 9:00 EST",
        "Dec 1999",
    ],
)
def test_what_is_no_time_is_a_bad_record(tmp_path, time):
    log = log_of(["2023-01-01", time])
    with pytest.raises(InputError, match=f"row 1 has '{time}' for --order-by.*--time-format.*--errors skip"):
        grouped(log, tmp_path)
    found = grouped(log, tmp_path, errors="skip")
    assert (found.lines, found.bad_lines) == ([["i0"]], 1)


@pytest.mark.parametrize(
    ("times", "format"),
    [
        (["02/01/2024 9:30", "01/02/2024 9:30"], "%d/%m/%Y %H:%M"),
        (["01-02-2024", "02-01-2024"], "%m-%d-%Y"),
        (["14.01.11", "13.01.12"], "%d.%m.%y"),
    ],
)
def test_a_doubt_about_the_day_names_the_format_that_settles_it(tmp_path, times, format):
    with pytest.raises(InputError, match=f"--time-format.* '{format}'"):
        grouped(log_of(times), tmp_path, errors="skip")
    assert grouped(log_of(times), tmp_path, time_format=format).lines == in_order(times)


def test_a_format_is_followed_to_the_letter(tmp_path):
    times = ["59:00.25 2023", "00:01.25 2024", "00:01.3 2024"]
    assert grouped(log_of(times), tmp_path, time_format="%M:%S.%f %Y").lines == in_order(times)
    assert grouped(log_of([31122023, 10012024]), tmp_path, time_format="%d%m%Y").lines == [["i0", "i1"]]
    with pytest.raises(InputError, match="does not fit --time-format %d%m%Y"):
        grouped(log_of(["2024-01-01"]), tmp_path, time_format="%d%m%Y")


def test_a_late_date_settles_its_own_file_and_no_other(tmp_path, monkeypatch):
    monkeypatch.setattr(table, "BATCH_BYTES", 50)
    times = [f"{month}/{day}/2024" for month in (1, 2) for day in range(1, 13)] + ["2/13/2024"]
    path = written(tmp_path / "a.csv", log_of(times)[::-1])
    assert grouped(path, tmp_path, threads=3).lines == in_order(times)
    day_first = write(tmp_path / "b.csv", "user,time,item\n1,14/2/2024,x\n1,1/3/2024,y\n")
    assert grouped([day_first, path], tmp_path).lines == [[*in_order(times)[0], "x", "y"]]
    with pytest.raises(InputError, match=r"c\.csv.*--time-format"):
        grouped([path, write(tmp_path / "c.csv", "user,time,item\n1,1/3/2024,y\n")], tmp_path)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(path.read_bytes())))
    with pytest.raises(InputError, match="--time-format"):  # a pipe cannot be read twice
        grouped("-", tmp_path)


def test_times_in_two_zones_that_are_only_named_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(table, "BATCH_BYTES", 50)
    for times in (
        ["2024-11-03 01:10 (JST)", "2024-11-03 01:30 (JST)"],
        ["2024-11-03 01:30 -0400 (EDT)", "2024-11-03 01:10 -05:00 (EST)"],
    ):
        assert grouped(log_of(times), tmp_path).lines == in_order(times)
    with pytest.raises(InputError, match="both EDT and EST"):
        grouped(log_of(["2024-11-03 01:30 (EDT)"] * 9 + ["2024-11-03 01:10 (EST)"]), tmp_path)
