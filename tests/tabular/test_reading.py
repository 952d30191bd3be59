"""A column of CSV, TSV, JSON Lines, Parquet, Arrow or a Python table reads as the plain text does."""

import csv
import io
import json
import random
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.feather
import pytest

import glove_ooc
from glove_ooc.corpus import Corpus
from glove_ooc.errors import ConflictError, InputError, ResourceError, UsageError
from glove_ooc.runtime.execution import Runtime
from glove_ooc.runtime.progress import Reporter
from glove_ooc.settings import TextSettings
from glove_ooc.tabular import Wanted, read_table, table
from tests.helpers.common import pairs_of, words_of
from tests.helpers.corpora import lines_of, read, write, written
from tests.helpers.text_twin import Reading, gather, resumed

TEXTS = ["the café, 007", None, 'say "hi" twice; ok', "two\r\nlines", "", "한국어\ttab", '"']
LINES = [line.split() for text in filter(None, TEXTS) for line in text.splitlines()]


def said(source, capsys, **options):
    Corpus(source, TextSettings(**options)).prepare(Runtime(1 << 30, 1, Reporter(quiet=False)))
    return capsys.readouterr().err


@pytest.fixture(params=[1, 1 << 20])
def any_batch(request, monkeypatch):
    monkeypatch.setattr(table, "BATCH_BYTES", request.param)


@pytest.mark.parametrize("suffix", ["csv", "tsv.gz", "jsonl.xz", "parquet", "feather", "arrow"])
def test_every_format_gives_the_text_and_resumes_anywhere(tmp_path, suffix, any_batch):
    path = written(tmp_path / f"a.{suffix}", {"id": range(7), "text": TEXTS, "label": [0.5] * 7})
    settings = TextSettings(column="text")
    assert gather(resumed([path, path], settings, random.Random(1)), settings) == Reading(LINES * 2)
    assert read(path.rename(tmp_path / "no-suffix"), column="text") == Reading(LINES)
    with pytest.raises(InputError, match=r"no column 'body' \(it has id, text, label\)"):
        read(tmp_path / "no-suffix", column="body")


@pytest.mark.parametrize("seed", range(12))
def test_whatever_the_csv_module_writes_comes_back(tmp_path, seed, any_batch):
    rng = random.Random(seed)
    cells = ["".join(rng.choices('ab7 ,;|\t"\né', k=rng.choice([0, 1, 3, 9]))).strip() for _ in range(90)]
    columns = {name: cells[k::3] for k, name in enumerate("xyz")}
    options = {"delimiter": rng.choice(",;|"), "quoting": rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])}
    if seed % 3 == 0:
        options = {"delimiter": "\t", "quoting": csv.QUOTE_ALL}
    batches = list(
        read_table(written(tmp_path / "a.csv", columns, **options), Wanted(["z", "x"], TextSettings()))
    )
    for k, name in enumerate("zx"):
        assert [cell for rows in batches for cell in rows.text(k).text.to_pylist()] == columns[name]


@pytest.mark.parametrize(
    ("name", "text", "column"),
    [
        ("a.csv", '\ufefftext;id\r\n"a, b";1\r\n;\r\n007;2', "text"),
        ("a.csv", 'Reviews of May,\n\nsep=,\n ID , Text \n1, "a, b"\n\n2,007,,\n', "text"),
        ("a.csv", 'id,text\n1,"a, b"\nid,text\n2,007\n', "text"),
        ("a.csv", 'text\na, b\n\n"007"\n', "text"),
        ("a.csv", "1;a, b\r2;007\r", "2"),
        ("a.csv", "sep=;\n1;a, b\n2;007\n", "2"),
        ("a.txt", "1\ta, b\n2\t007\n", "2"),
        ("a.csv", '"text"\t"id"\n"a, b"\t1\n"007"\t2\n', "text"),
    ],
)
def test_a_spreadsheets_csv(tmp_path, name, text, column, any_batch):
    for encoding in ("utf-8", "utf-16"):
        path = write(tmp_path / name, text.encode(encoding))
        assert read(path, column=column, encoding=encoding) == Reading([["a,", "b"], ["007"]])


def test_a_row_is_never_taken_for_the_header(tmp_path):
    with pytest.raises(InputError, match="it has id, body"):
        read(write(tmp_path / "a.csv", "id,body\n1,text\n2,more\n"), column="text")


@pytest.mark.parametrize("row", ["{0}\t{1}\t0\n", "{0}\t{1}\n"])
def test_stray_quotes_in_a_tsv_are_text(tmp_path, row, any_batch):
    texts = ['"opens', "plain", 'closes"', '"whole"', '"a" and "b"', '5" disk', '"', '"last']
    path = write(tmp_path / "a.tsv", "".join(row.format(*cells) for cells in enumerate(["text", *texts])))
    assert read(path, column="text").lines == [text.split() for text in texts]


@pytest.mark.parametrize(
    ("row", "problem"),
    [
        (b"2,b,c", "3 fields where the first row has 2"),
        (b"2", "1 fields"),
        (b'2,"never closed', "quoted field"),
        (b'2,"b" c', "quoted field"),
        (b"2,caf\xe9", "0xe9.*--encoding"),
        pytest.param(b"2," + b"long " * (4 << 20), "record of over 16 MiB", id="long"),
    ],
)
def test_a_bad_row_is_named_or_skipped_alone(tmp_path, row, problem):
    path = write(tmp_path / "a.csv", b'id,text\n1,"x\ny"\n%s\n3,z\n4,"w"\n' % row)
    with pytest.raises(InputError, match=f"a.csv, line 4 .*{problem}.*--errors skip"):
        read(path, column="text")
    assert read(path, column="text", errors="skip") == Reading([["x"], ["y"], ["z"], ["w"]], bad_lines=1)


@pytest.mark.parametrize("suffix", ["parquet", "feather", "jsonl"])
@pytest.mark.parametrize(
    ("values", "lines"),
    [
        ([["007", " whole\u00a0milk", None], None, [], ["b"], []], [["007", "whole_milk"], ["b"]]),
        ([[7, 2**62], [], [-1]], [["7", str(2**62)], ["-1"]]),
        ([123456789012.0, None, float("nan"), 0.5], [["123456789012"], ["0.5"]]),
        (pa.array(["a b", None, "a b"]).dictionary_encode(), [["a", "b"]] * 2),
        ([None, None], []),
    ],
)
def test_lists_and_ids(tmp_path, suffix, values, lines, any_batch):
    assert read(written(tmp_path / f"a.{suffix}", {"x": values}), column="x").lines == lines


@pytest.mark.parametrize("suffix", ["parquet", "jsonl"])
def test_lists_are_not_split_again(tmp_path, suffix):
    paths = [written(tmp_path / f"{k}.{suffix}", {"x": [x]}) for k, x in enumerate(["U.S.", ["U.S."], "a-b"])]
    assert read(paths, column="x", tokenizer="words", lowercase=True).lines == [
        ["u", "s"],
        ["u.s."],
        ["a", "b"],
    ]


@pytest.mark.parametrize("suffix", ["parquet", "jsonl"])
def test_nested_values_are_refused(tmp_path, suffix):
    with pytest.raises(InputError, match="not text"):
        read(written(tmp_path / f"a.{suffix}", {"x": [[{"word": "a"}]]}), column="x")


@pytest.mark.parametrize("suffix", ["parquet", "feather", "arrow"])
def test_a_binary_table_is_never_taken_for_text(tmp_path, suffix, monkeypatch):
    path = written(tmp_path / f"a.{suffix}", {"text": TEXTS})
    with pytest.raises(InputError, match="`column`"):
        glove_ooc.count(path, tmp_path / "out.h5", errors="replace", dry_run=True)
    with pytest.raises(ResourceError, match=r"needs `memory` 3\d\dM"):
        glove_ooc.count(path, tmp_path / "out.h5", column="text", memory="320M", dry_run=True)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(path.read_bytes())))
    assert read("-", column=1).lines == LINES
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(InputError, match="truncated or damaged"):
        read(path, column="text")


@pytest.mark.parametrize("values", [["ab", "cd", "ef"], [[1, 2], [3, 4], [5, 6]]])
def test_wild_offsets_in_an_arrow_file_are_refused(tmp_path, values):
    path = written(tmp_path / "a.feather", {"x": values}, compression="uncompressed")
    path.write_bytes(
        path.read_bytes().replace(np.int32([0, 2, 4, 6]).tobytes(), np.int32([0, 2**30, 4, 6]).tobytes())
    )
    with pytest.raises(InputError, match="truncated or damaged"):
        read(path, column="x")


def test_json_as_python_and_spark_write_it(tmp_path):
    rows = [{"id": 1}, {"text": "a \ud83d", "rating": float("nan")}, {"text": None}, {"text": "b"}]
    path = write(tmp_path / "a.jsonl", "\n".join(map(json.dumps, rows)))
    assert read(path, column="text", errors="replace").lines == [["a", "\ufffd"], ["b"]]
    assert read(path, column="text", errors="skip") == Reading([["b"]], bad_lines=1)
    with pytest.raises(InputError, match=r"line 2 has half a character.*--errors replace"):
        read(path, column="text")


def test_tables_from_python(any_batch):
    rows = [{"id": k, "text": text} for k, text in enumerate(TEXTS)]
    frame, arrow = pd.DataFrame(rows), pa.Table.from_pylist(rows)
    makers = [frame.copy, lambda: frame.astype(object), lambda: arrow, arrow.to_reader, lambda: iter(rows)]
    for make in makers:
        assert read(make(), column="text") == Reading(LINES)
        with pytest.raises(UsageError, match=r"it has id, text.*--column"):
            read(make())
        with pytest.raises(InputError, match="it has id, text"):
            read(make(), column="body")
    assert len({Corpus(make(), TextSettings(column="text")).identity() for make in makers}) == 1
    categories = pa.DictionaryArray.from_arrays([1, None, 0], pa.array(["a", "b"], pa.string_view()))
    assert read(pa.table({"x": categories}), column="x").lines == [["b"], ["a"]]
    mixed = pd.DataFrame({0: [[1, "007"], np.array([2, 3]), pd.NA, 4.0]})
    assert read(mixed, column=0).lines == [["1", "007"], ["2", "3"], ["4"]]
    for ids in ([[1, 2], [3, 4]], np.array([[1, 2], [3, 4]]), pd.Series([[1, np.int8(2)], (3, "4")])):
        assert read(ids).lines == [["1", "2"], ["3", "4"]]


def test_lines_and_paths_are_not_taken_for_each_other(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert read(["a b", ".", "-", "a b"]).lines == [["a", "b"], ["."], ["-"], ["a", "b"]]
    with pytest.raises(InputError, match="data/one: No such file"):
        read(["data/one", "my notes.txt"])
    (tmp_path / "data").mkdir()
    with pytest.raises(InputError, match=r"iter\(lines\)"):
        read(["data", "a b"])


def test_one_line_for_each_record(tmp_path):
    expected = [(text or "").split() for text in TEXTS]
    for suffix in ("csv", "jsonl", "parquet"):
        assert (
            lines_of([written(tmp_path / f"a.{suffix}", {"text": TEXTS})] * 2, column="text") == expected * 2
        )
    assert lines_of(text or "" for text in TEXTS) == expected
    texts = [
        write(tmp_path / str(k), text)
        for k, text in enumerate([b"a\r\n\r\n\xff\rbb\r\n\r\n", b"", b"c\r", b"\nd"])
    ]
    assert lines_of(texts, errors="skip") == [["a"], [], [], ["bb"], [], ["c"], [], ["d"]]


@pytest.mark.parametrize(
    ("name", "text", "options", "advice"),
    [
        ("wiki_00", '{"id": "0", "text": "a"}\n', {}, "--column text"),
        ("wiki_00", '<doc id="0" url="">\na\n</doc>\n', {}, "wikiextractor"),
        ("pages.xml.bz2", '<mediawiki xmlns="">\n', {}, "wikiextractor"),
        ("reviews.csv", "id,text\n0,a b\n", {}, "--column"),
        ("reviews.txt", "id\ttext\n" + "9\ta b\n" * 4, {}, "--column"),
        ("a.csv", "id,text\n1,a\n2,b\n", {"column": "2"}, "header"),
        ("a.txt", "1\t2\t3\n" * 4, {}, None),
        ("a.txt", "{ a } b, c\n" * 4, {}, None),
    ],
)
def test_a_file_that_is_probably_misread_gets_one_warning(tmp_path, capsys, name, text, options, advice):
    warnings = said([write(tmp_path / name, text)] * 2, capsys, **options).splitlines()
    assert [advice in line for line in warnings] == ([True] if advice else [])


def test_counting_a_table(tmp_path, corpus, counts, capsys):
    lines = corpus.read_text().splitlines()
    path = written(tmp_path / "a.parquet", {"text": lines, "other": lines[::-1]})
    options = {"window": 4, "min_count": 1, "include": "*.parquet"}
    for _ in range(2):
        found = glove_ooc.count(path, tmp_path / "table.h5", column="text", **options)
    assert pairs_of(found) == pairs_of(counts) and words_of(found) == words_of(counts)
    with pytest.raises(ConflictError, match="text, not other"):
        glove_ooc.count(path, found, column="other", **options)
    glove_ooc.vocab(
        write(tmp_path / "b", b"a \xff\xfe"), tmp_path / "v", errors="replace", min_count=1, quiet=False
    )
    assert "replaced 2 bad bytes" in capsys.readouterr().err
