"""What a table decodes to is known beforehand: it is read in small batches, or its memory is asked for."""

import re
import subprocess
import sys

import numpy as np
import polars as pl
import pyarrow as pa
import pytest

import glove_ooc
from glove_ooc.errors import ResourceError
from glove_ooc.settings import TextSettings
from glove_ooc.storage.inputs import opened_content
from glove_ooc.tabular import Wanted, table_batches
from glove_ooc.tabular.frames import PythonTable
from glove_ooc.units import MIB
from tests.helpers.corpora import write, written

LONG = "long text " * 20_000


def measured(path):
    """The most memory that the reader asks for, the most that pyarrow holds, and the rows."""
    asked, held, rows, before = [0], 0, 0, pa.total_allocated_bytes()
    with opened_content(path) as content:
        for batch in table_batches(
            content, Wanted(["x"], TextSettings(), require=lambda size, _: asked.append(size))
        ):
            rows += len(batch.parse().text(0))
            held = max(held, pa.total_allocated_bytes() - before)
    return max(asked), held, rows


def repeated(count):
    """Short texts, and then one long text many times."""
    return pa.DictionaryArray.from_arrays([0] * 5000 + [1] * count, ["a", LONG])


@pytest.mark.parametrize(
    "options",
    [
        {"store_schema": False},
        {},
        {"store_schema": False, "data_page_version": "2.0", "compression": "lz4"},
        {"store_schema": False, "use_dictionary": False, "column_encoding": "DELTA_BYTE_ARRAY"},
        {"store_schema": False, "use_dictionary": False, "write_batch_size": 4},
    ],
)
def test_a_long_text_that_repeats_is_decoded_a_few_at_a_time(tmp_path, options):
    values = repeated(200) if options.get("use_dictionary", True) else repeated(200).dictionary_decode()
    asked, held, rows = measured(written(tmp_path / "a.parquet", {"x": values}, **options))
    assert asked < 20 * MIB and held < 16 * MIB and rows == 5200  # the column has 38 MiB


@pytest.mark.parametrize("version", ["1.0", "2.0"])
def test_long_lists_after_many_short_ones_are_decoded_a_few_at_a_time(tmp_path, version):
    offsets = np.concatenate([np.arange(50_000), 50_000 + 100_000 * np.arange(41)])
    lists = pa.LargeListArray.from_arrays(offsets, np.zeros(offsets[-1], np.int64))
    asked, held, rows = measured(written(tmp_path / "a.parquet", {"x": lists}, data_page_version=version))
    assert asked < 20 * MIB and held < 16 * MIB and rows == len(lists)  # the column has 31 MiB


def test_dictionaries_and_views_of_arrow_are_decoded_a_few_at_a_time(tmp_path):
    views = pl.DataFrame({"x": ["a", LONG]})[repeated(200).indices.to_pylist()]
    views.write_ipc(tmp_path / "b.arrow")
    for path in (
        written(tmp_path / "a.feather", {"x": repeated(200)}, compression="uncompressed"),
        tmp_path / "b.arrow",
    ):
        asked, held, rows = measured(path)
        assert asked < 20 * MIB and held < 8 * MIB and rows == 5200


def test_a_polars_frame_is_read_in_large_batches():
    frame = pl.DataFrame({"x": [f"a text that is longer than a view, {k}" for k in range(100_000)]})
    assert len(list(PythonTable(frame, Wanted(["x"], TextSettings())).batches())) < 20


@pytest.mark.parametrize("compression", ["uncompressed", "lz4", "zstd"])
def test_only_the_wanted_columns_of_a_compressed_arrow_batch_count(tmp_path, compression):
    columns = {
        "other": [["x" * 9000]] * 3000,
        "view": pa.array(["y" * 20] * 3000, pa.string_view()),
        "x": ["a" * 3000] * 3000,
    }
    asked, _, _ = measured(written(tmp_path / "a.feather", columns, compression=compression))
    assert asked < 20e6 if compression == "uncompressed" else 27e6 < asked < 28e6


@pytest.mark.parametrize("name", ["list.parquet", "page.parquet", "batch.feather", "record.csv", "late.csv"])
def test_what_cannot_be_cut_up_is_refused_with_the_memory_that_reads_it(tmp_path, name):
    path, text = tmp_path / name, "a b " * 3_000_000
    if name == "list.parquet":
        written(path, {"x": pa.LargeListArray.from_arrays([0, 10**6], np.arange(10**6) % 2)})
    elif name == "page.parquet":
        written(path, {"x": [text[:4000]] * 6000}, data_page_size=1 << 30, use_dictionary=False)
    elif name == "batch.feather":
        written(path, {"x": [text[:4000]] * 6000}, compression="zstd")
    else:
        write(path, "x\n" + f"{text[:1000]}\n" * (3000 if name == "late.csv" else 0) + text)
    options = {"column": "x", "dry_run": name != "late.csv", "threads": 1}
    with pytest.raises(ResourceError, match=rf"{name} needs `memory` \d+M") as refusal:
        glove_ooc.vocab(path, tmp_path / "words.txt", memory="384M", **options)
    glove_ooc.vocab(
        path, tmp_path / "words.txt", memory=re.findall(r"\d+M", str(refusal.value))[0], **options
    )


def test_pyarrow_is_loaded_only_for_a_table_and_pandas_never(tmp_path, corpus):
    log = {"user": ["a b", "c"], "item": [7.0, None], "time": ["1/13/2024 9:00:00.5", "NA"]}
    paths = [str(written(tmp_path / f"a.{suffix}", log)) for suffix in ("csv", "jsonl", "parquet", "feather")]
    script = f"""
import sys, glove_ooc
glove_ooc.vocab({str(corpus)!r}, "a.txt")
assert "pyarrow" not in sys.modules
glove_ooc.vocab({paths!r}, "b.txt", column="item", group_by="user", order_by="time", min_count=1)
assert "pyarrow" in sys.modules and "pandas" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
