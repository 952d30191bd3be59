"""Vectors in Parquet: other libraries read ours, and we read ours and theirs."""

from dataclasses import replace

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import glove_ooc
from glove_ooc.errors import DamagedFileError, InputError, UsageError
from glove_ooc.exporting import groups
from glove_ooc.settings import ExportSettings
from tests.helpers.common import DIM
from tests.helpers.corpora import write
from tests.helpers.vectors import RUNTIME, TINY, MemoryModel, read_all, write_model, write_store


@pytest.mark.parametrize(("dtype", "error"), [("float32", 0), ("float16", 2e-3), ("int8", 2e-2)])
def test_pyarrow_duckdb_and_we_read_the_export(tmp_path, dtype, error):
    model, path = MemoryModel(), tmp_path / "v.parquet"
    write_model(model, path, ExportSettings(dtype=dtype), RUNTIME)
    table = pq.read_table(path)
    assert table.column_names == ["word", "count", "vector", *["scale"] * (dtype == "int8")]
    assert table.schema.field("vector").type == pa.list_(pa.from_numpy_dtype(np.dtype(dtype)), model.dim)
    scale = "scale" if dtype == "int8" else "1"
    words, counts, vectors, scales = zip(
        *duckdb.execute(f"SELECT word, count, vector, {scale} FROM read_parquet(?)", [str(path)]).fetchall(),
        strict=True,
    )
    assert list(words) == model.names and list(counts) == model.counts.tolist()
    theirs = np.float32(vectors) * np.float32(scales)[:, None]
    assert np.abs(theirs - model.mean).max() <= error
    names, ours = read_all(path, replace(RUNTIME, room=1 << 30))
    assert names == model.names and np.array_equal(ours, theirs)


def test_int8_takes_about_a_byte_a_number(tmp_path):
    write_model(MemoryModel(words=2000, dim=100), tmp_path / "v.pq", ExportSettings(dtype="int8"), RUNTIME)
    assert (tmp_path / "v.pq").stat().st_size < 1.2 * 2000 * 100


def test_the_bytes_do_not_depend_on_the_batches(tmp_path, monkeypatch):
    monkeypatch.setattr(groups, "GROUP_BYTES", 2000)
    model = MemoryModel(names=["x" * 900, "y" * 900, "z" * 900], words=1000)
    for name, runtime in (("a.parquet", RUNTIME), ("b.parquet", TINY)):
        write_model(model, tmp_path / name, ExportSettings(), runtime)
    assert (tmp_path / "a.parquet").read_bytes() == (tmp_path / "b.parquet").read_bytes()
    sizes = [pq.read_metadata(tmp_path / "a.parquet").row_group(k).num_rows for k in range(3)]
    assert sizes == [3, 71, 71]


def test_what_is_read_back_cuts_and_weighs_text_as_the_store_does(corpus, tmp_path):
    terms, store, path = write(tmp_path / "terms.txt", "w0 w1\n"), tmp_path / "v.gvt", tmp_path / "v.parquet"
    options = {"tokenizer": "words", "lowercase": True, "phrase_list": terms, "min_count": 1}
    glove_ooc.fit(corpus, store, dim=DIM, epochs=1, **options)
    glove_ooc.export(store, path)
    ours, back, texts = glove_ooc.Vectors(store), glove_ooc.Vectors(path), ["W0 w1, w2.", "w3 w30"]
    assert back.tokenize(texts[0]) == ["w0_w1", "w2"]
    assert np.array_equal(back.embed(texts), ours.embed(texts))


@pytest.mark.parametrize("name", ["theirs.parquet", "theirs.parquet.gz"])
@pytest.mark.parametrize(
    "ids", [["a", "b c"], [7, 8], pd.Categorical(["a", "b"])], ids=["text", "whole", "category"]
)
def test_a_data_frame_with_other_names_is_read(tmp_path, ids, name):
    frame = pd.DataFrame({"item": ids, "embedding": [[1.0, 2.0], [3.0, 0.5]]})
    vectors = glove_ooc.Vectors(write(tmp_path / name, frame.to_parquet()))
    assert list(vectors) == list(map(str, ids)) and vectors[str(ids[1])].tolist() == [3, 0.5]


@pytest.mark.parametrize(
    ("columns", "problem"),
    [
        ({"word": ["a", "b"], "vector": [[1.0, 2.0], [3.0]]}, "row 2 does not have 2 values"),
        ({"word": ["a", "b"], "vector": [[1.0], None]}, "row 2 does not have 1 values"),
        ({"word": ["a", "b"], "vector": [[1.0], [None]]}, "row 2 has a value that is missing"),
        ({"word": ["a", "b"], "vector": [[1e300], [1.0]]}, "row 1 has a value that is missing or not finite"),
        ({"word": ["a", None], "vector": [[1.0], [2.0]]}, "row 2 has a word that is missing"),
        ({"word": ["a", "b\nc"], "vector": [[1.0], [2.0]]}, "row 2 has a line end"),
        ({"word": ["a"], "x": [1.0]}, "no column of lists of numbers"),
        ({"a": ["a"], "b": ["b"], "vector": [[1.0]]}, "several columns that may be its words"),
    ],
)
def test_a_table_that_is_not_vectors_is_refused(tmp_path, columns, problem):
    pq.write_table(pa.table(columns), tmp_path / "v.parquet")
    with pytest.raises(InputError, match=problem):
        glove_ooc.export(tmp_path / "v.parquet", tmp_path / "v.txt")


def test_bad_words_may_be_skipped(tmp_path):
    pq.write_table(pa.table({"word": [None, "b"], "vector": [[1.0], [2.0]]}), tmp_path / "v.parquet")
    with pytest.warns(glove_ooc.GloveWarning, match="skipped 1"):
        glove_ooc.export(tmp_path / "v.parquet", tmp_path / "v.txt", errors="skip")
    assert (tmp_path / "v.txt").read_text() == "1 1\nb 2\n"


def test_damage_is_refused(tmp_path):
    store = write_store(tmp_path / "v.gvt", map(str, range(500)), np.random.default_rng(1).random((500, 8)))
    glove_ooc.export(store, path := tmp_path / "v.parquet")
    data = path.read_bytes()
    for damaged in (data[:-100], data[:9000] + b"\x01\x02" + data[9002:]):
        with pytest.raises((DamagedFileError, InputError), match="damaged"):
            glove_ooc.export(write(path, damaged), tmp_path / "v.txt")
    with pytest.raises(UsageError, match=r"leave \.gz off"):
        glove_ooc.export(store, tmp_path / "v.parquet.gz")
