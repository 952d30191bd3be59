"""Folders and archives as Spark, Hive, Hugging Face and desktop tools leave them."""

import gzip
import io
import sys

import numpy as np
import pyarrow as pa
import pytest

from glove_ooc.corpus import Corpus
from glove_ooc.errors import InputError
from glove_ooc.settings import TextSettings
from tests.helpers.corpora import LOG, grouped, packed, read, write, written


def test_side_files_are_no_part_of_a_table(tmp_path):
    part = written(tmp_path / "a.parquet", {"text": ["a b"]}).read_bytes()
    files = dict.fromkeys(
        ["part-0.parquet", "_temporary/0/part-0.parquet", "train/cache-0123456789abcdef.arrow"], part
    )
    side = [
        "_metadata",
        "_committed_1",
        "dataset_dict.json",
        "train/state.json",
        "train/dataset_info.json",
        "README.md",
    ]
    files |= dict.fromkeys(side, b'{\n"a": 1\n}') | {"_SUCCESS": b"", "_day=1/part-1.parquet": part}
    for name, data in files.items():
        write(tmp_path / "table" / name, data)
    for source in (tmp_path / "table", packed(tmp_path / "a.zip", files)):
        assert read(source, column="text").lines == [["a", "b"]] * 2
    write(tmp_path / "table/_delta_log/0.json", "{}")
    with pytest.raises(InputError, match="Delta table"):
        read(tmp_path / "table", column="text")


def test_only_litter_is_left_out_of_text(tmp_path):
    files = {
        "_intro.txt": "a",
        "d/desktop.ini": "x".encode("utf-16"),
        "d/Thumbs.db": b"\0",
        "_temporary/0": "a",
    }
    for name, data in files.items():
        write(tmp_path / "text" / name, data)
    assert read(tmp_path / "text") == read(packed(tmp_path / "a.zip", files))
    assert read(tmp_path / "text").lines == [["a"]]


def test_the_names_of_folders_are_columns_unless_the_file_has_its_own(tmp_path):
    for day, item in [(10, "b"), (9, "a"), ("__HIVE_DEFAULT_PARTITION__", "c")]:
        write(tmp_path / f"log/user=other/time={day}/0.csv", f"user,item\nann,{item}\nbob,{item}\n")
    assert grouped(tmp_path / "log", tmp_path).lines == [["a", "b", "c"]] * 2
    before = Corpus(tmp_path / "log", TextSettings(**LOG)).identity()
    (tmp_path / "log/user=other/time=9").rename(tmp_path / "log/user=other/time=99")
    assert Corpus(tmp_path / "log", TextSettings(**LOG)).identity() != before


def test_zip_names_without_their_flag_or_with_backslashes(tmp_path):
    path = packed(
        tmp_path / "a.zip", {"d/NNNNNN/a.txt": "a", "d\\news\\b.txt": "b", "d\\news\\": "", "c.txt": "c"}
    )
    path.write_bytes(path.read_bytes().replace(b"NNNNNN", "뉴스".encode()))
    assert [read(path, include=glob).lines for glob in ("뉴스", "news")] == [[["a"]], [["b"]]]


def test_only_the_last_version_of_a_file_in_a_tar_counts(tmp_path, monkeypatch):
    files = {"a": b"old", "b": b"other", "./a": b"new"}
    for name in ("a.tar", "a.tar.gz"):
        assert read(packed(tmp_path / name, files)).lines == [["other"], ["new"]]
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO((tmp_path / "a.tar").read_bytes())))
    with pytest.raises(InputError, match="several versions of a file: unpack it"):
        read("-")


def test_a_name_or_a_first_word_does_not_make_a_file_compressed(tmp_path):
    assert read(write(tmp_path / "a.txt", "BZh is text\nBZh9 too")).lines == [
        ["BZh", "is", "text"],
        ["BZh9", "too"],
    ]
    path = written(tmp_path / "t.parquet.gz", pa.table({"x": ["a"]}), compression="gzip")
    assert read(path, column="x").lines == [["a"]]
    path.write_bytes(gzip.compress(path.read_bytes()))
    assert read(path, column="x").lines == [["a"]]


def test_counts_given_as_a_corpus_are_sent_to_train(counts):
    with pytest.raises(InputError, match=r"HDF5 file.*`train`"):
        read(counts)


def test_a_numpy_array_is_no_corpus(tmp_path):
    np.save(tmp_path / "v.npy", np.eye(3))
    with pytest.raises(InputError, match="NumPy array, and no corpus"):
        read(tmp_path / "v.npy")
