"""Delimited files as people and programs write them."""

import json
import time

import pandas as pd
import pytest

import glove_ooc
from glove_ooc.errors import InputError, UsageError
from tests.helpers.common import words_of
from tests.helpers.corpora import grouped, lines_of, read, write, written


def test_a_delimiter_of_several_characters(tmp_path):
    path = write(tmp_path / "a.dat", '1::0042::9\n1::"a::b"::3\n2::7::1\n')
    numbers = {"column": "2", "group_by": "1", "order_by": "3"}
    with pytest.raises(InputError, match="--delimiter"):
        grouped(path, tmp_path, **numbers)
    assert sorted(grouped(path, tmp_path, delimiter="::", **numbers).lines) == [["7"], ["a::b", "0042"]]
    assert read(write(path, "a¦b\nx y¦z\n"), column="a", delimiter="¦").lines == [["x", "y"]]
    assert read(write(path, "a\tb,c\nx,y\tz\n"), column="a", delimiter="\\t").lines == [["x,y"]]
    for delimiter in ("", '"', "\n"):
        with pytest.raises(UsageError, match="--delimiter"):
            read(path, delimiter=delimiter)


@pytest.mark.parametrize("name", ["baskets.txt", "baskets.csv"])
def test_lines_that_list_names(tmp_path, name):
    path = write(tmp_path / name, 'whole milk,rye,7.0\nrye,"jam, red",,\nwhole milk\n\nNA,rye\n')
    clean = write(tmp_path / "clean" / name, "whole milk,rye bread,jam\nrye bread,butter\nwhole milk\n")
    with pytest.raises(InputError, match="give `delimiter` ','"):
        glove_ooc.count(clean, tmp_path / "c.h5", min_count=1)
    with pytest.warns(glove_ooc.GloveWarning, match="left out 1 missing names"):
        counts = glove_ooc.count(path, tmp_path / "c.h5", delimiter=",", min_count=1, tokenizer="words")
    assert words_of(counts) == [("rye", 3), ("whole_milk", 2), ("7", 1), ("jam,_red", 1)]
    assert list(map(len, lines_of(path, delimiter=","))) == [3, 2, 1, 0, 1]
    with pytest.raises(InputError, match="line 2 has a quoted field"):
        read(write(path, 'a,b\n"c,d\n'), delimiter=",")


def test_two_delimiters_that_both_fit_are_asked_about(tmp_path):
    path = write(tmp_path / "a.txt", "1;a|b\n2;c|d\n")
    with pytest.raises(InputError, match=r"both ';' and '\|': give its --delimiter"):
        read(path, column="2")
    assert read(write(tmp_path / "a.csv", "a;1,5\nb;2,5\n"), column="1").lines == [["a"], ["b"]]


@pytest.mark.parametrize(
    ("name", "text", "lines"),
    [
        ("a.csv", 'id,"Unit\nprice",text\r\n1,2,a b\r\n', [["a", "b"]]),
        ("a.tsv", 'id\ttext\r\n1\t"milk, whole"\r\n1\ttea\r\n', [["milk,", "whole"], ["tea"]]),
        ("a.tsv", 'id\ttext\n1\t"a\nb\tc"\n2\td\n', [["a"], ["b", "c"], ["d"]]),
        ("a.tsv", 'tag\ttext\nx\t"a ""b""\nc\td"\n', [["a", '"b"'], ["c", "d"]]),
        ("a.tsv", 'id\ttext\n1\t"a\n2\tb"\n', [['"a'], ['b"']]),
        ("a.tsv", 'tag\ttext\nx\t"a\ny\tb"\nz\tsay "c" now\n', [['"a'], ['b"'], ["say", '"c"', "now"]]),
        ("a.csv", 'id,text\n1,"say \\"hi\\", ok"\n2,15" disk\n', [["say", '"hi",', "ok"], ['15"', "disk"]]),
        ("a.csv", '"id","text"\n"1",5,"a"\n"2",6,"b"\n', [["a"], ["b"]]),
        ("a.csv", "id,text,\n1,a\n2,b,\n", [["a"], ["b"]]),
        ("a.csv", "# made by us, today\nid,text\n#1,a\n", [["a"]]),
    ],
)
def test_quotes_and_headers_are_read_as_they_were_meant(tmp_path, name, text, lines):
    assert read(write(tmp_path / name, text), column="text").lines == lines


def test_quotes_that_could_be_either_are_refused(tmp_path):
    with pytest.raises(InputError, match="line 2 starts 2 lines that could be one quoted cell"):
        read(write(tmp_path / "a.tsv", 'tag\ttext\nx\t"a\ny\tb"\n'), column="text")


def test_a_table_that_r_writes_with_spaces(tmp_path):
    path = write(tmp_path / "a.txt", '"user" "item" "time"\n"1" 5 "whole milk" 2\n"2" 5 "tea" 1\n')
    assert grouped(path, tmp_path).lines == [["tea", "whole_milk"]]


def test_stray_quotes_on_every_row_take_linear_time(tmp_path):
    def seconds(rows):
        path, start = write(tmp_path / "a.tsv", "size\ttext\n" + '15"\t"great\n' * rows), time.process_time()
        assert read(path, column="text").lines == [['"great']] * rows
        return time.process_time() - start

    seconds(10)
    assert seconds(4000) < 24 * seconds(500)  # quadratic time would be 64 times as long


def test_cells_of_several_lines_in_one_column_take_linear_time(tmp_path):
    def seconds(rows):
        path, start = write(tmp_path / "a.tsv", "text\n" + '"a b\nc"\n' * rows), time.process_time()
        assert read(path, column="text").lines == [["a", "b"], ["c"]] * rows
        return time.process_time() - start

    seconds(10)
    assert seconds(4000) < 24 * seconds(500)


@pytest.mark.filterwarnings("ignore::glove_ooc.GloveWarning")
@pytest.mark.parametrize("values", [["a", "b"], [5, 6]])
def test_a_number_is_a_heading_if_there_is_such_a_heading(tmp_path, values):
    frame = pd.DataFrame([values])
    frame.to_csv(tmp_path / "a.csv", index=False)
    frame.to_csv(tmp_path / "b.csv")
    frame.to_json(tmp_path / "a.jsonl", orient="records", lines=True)
    files = [written(tmp_path / "a.parquet", frame.rename(columns=str)), *tmp_path.glob("[ab].[cj]*")]
    for source in (frame, *files):
        assert [read(source, column=k).lines for k in (0, 1)] == [[[str(value)]] for value in values]


def test_every_line_keeps_its_row_when_rows_must_stay_aligned(tmp_path):
    csv = write(tmp_path / "a.csv", "id,text\n1,a\n\nid,text\n2,b\n")
    jsonl = write(tmp_path / "a.jsonl", '{"text": "a"}\n\n{"text": "text"}\n{"text": "b"}\n')
    assert lines_of(csv, column="text") == lines_of(jsonl, column="text") == [["a"], [], ["text"], ["b"]]
    assert read(csv, column="text").lines == [["a"], ["b"]]
    assert lines_of(write(csv, "sep=,\n,\n\n1,a\n"), column="2") == [[], [], ["a"]]


@pytest.mark.parametrize(
    ("values", "lines"),
    [
        (["U.S. a", [], "b-c"], [["U", "S", "a"], ["b", "c"]]),
        ([None] * 100_000 + [["U.S.", "a b"]], [["U.S.", "a_b"]]),
        (
            ["U.S.", ["U.S."], 7, "a-b\nc", [1, "x-y"]],
            [["U", "S"], ["U.S."], ["7"], ["a", "b"], ["c"], ["1", "x-y"]],
        ),
        ([["U.S."]] * 100_000 + ["U.S."], [["U.S."]] * 100_000 + [["U", "S"]]),
    ],
    ids=range(4),
)
def test_a_cells_own_type_says_whether_it_is_tokenised(tmp_path, values, lines):
    path = write(tmp_path / "a.jsonl", "".join(f'{{"text": {json.dumps(value)}}}\n' for value in values))
    assert read(path, column="text", tokenizer="words").lines == lines


def test_a_nul_does_not_hide_a_delimiter(tmp_path):
    path = write(tmp_path / "a.csv", "other,text\n" + f"{'x' * 40}\0{'x' * 5},a\n" * 3000)
    assert read(path, column="text").lines == [["a"]] * 3000
