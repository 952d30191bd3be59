"""Zip and tar archives are read as folders are, and compressed streams to their true end."""

import bz2
import gzip
import io
import lzma
import random
import sys

import pytest

from glove_ooc.corpus import Corpus
from glove_ooc.errors import InputError, ResourceError
from glove_ooc.runtime.execution import Runtime
from glove_ooc.settings import TextSettings
from glove_ooc.storage.inputs import member_name, reading
from tests.helpers.corpora import ARCHIVES, packed, read, write, written
from tests.helpers.text_twin import gather, resumed

FILES = {
    "README.md": b"readme",
    "a/1.txt": b"one two\n" * 30,
    "a/2.txt.gz": gzip.compress(b"three"),
    "a/.hidden": b"hidden",
    "b/3.txt": b"four",
    "b/empty.txt": b"",
}


@pytest.mark.parametrize("suffix", ARCHIVES)
def test_an_archive_reads_as_its_folder_does(tmp_path, suffix, monkeypatch):
    for name, data in FILES.items():
        write(tmp_path / "folder" / name, b"").write_bytes(data)
    path, folder = packed(tmp_path / f"texts.{suffix}", FILES), tmp_path / "folder"
    for include, words in [
        (None, "readme one three four"),
        ("*.txt", "one four"),
        (["b", "**/*.gz"], "three four"),
    ]:
        settings, expected = TextSettings(include=include), read(folder, include=include).lines
        assert list(dict.fromkeys(line[0] for line in expected)) == words.split()
        assert gather(resumed([path, path], settings, random.Random(3)), settings).lines == expected * 2
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(path.read_bytes())))
    assert read("-") == read(packed(tmp_path / "outer.zip", {"inner": path.read_bytes()})) == read(folder)
    for source in (path, folder):
        with pytest.raises(InputError, match=r"holds no files that match --include '\*\.csv'"):
            read(source, include="*.csv")
    path.rename(folder / path.name)
    assert read(folder, include="3.txt").lines == [["four"]] * 2


@pytest.mark.parametrize("suffix", ARCHIVES)
def test_members_are_named_and_may_be_tables(tmp_path, suffix):
    with pytest.raises(InputError, match=rf"a\.{suffix}/x/b\.txt, line 2 has byte 0xff"):
        read(packed(tmp_path / f"a.{suffix}", {"a.txt": b"a\n", "x/b.txt": b"b\n\xff"}))
    table = written(tmp_path / "t.parquet", {"text": ["a b"]}).read_bytes()
    path = packed(tmp_path / f"a.{suffix}", {"1.parquet": table, "2.csv": b"id,text\n1,c"})
    assert read(path, column="text").lines == [["a", "b"], ["c"]]
    with pytest.raises(InputError, match=r"several files \(1\.parquet, 2\.csv\)"), reading(path):
        pass
    with reading(path := packed(tmp_path / f"b.{suffix}", {"v.txt": b"a 1", ".DS_Store": b""})) as file:
        assert (file.read(), member_name(path)) == (b"a 1", "v.txt")


@pytest.mark.parametrize(("suffix", "sizes"), [("zip", range(4, 600, 7)), ("tar", range(512, 6145, 256))])
def test_a_cut_or_altered_archive_is_refused(tmp_path, suffix, sizes):
    data = (path := packed(tmp_path / f"a.{suffix}", FILES)).read_bytes()
    altered = data.replace(b"3.txt", b"4.txt", 1)
    for damaged in [altered, *(data[:size] for size in sizes if data[size:].strip(b"\0"))]:
        path.write_bytes(damaged)
        with pytest.raises(InputError, match="truncated or damaged"):
            read(path, errors="skip")


def test_the_list_of_a_zips_files_counts_in_the_budget(tmp_path):
    corpus = Corpus(packed(tmp_path / "a.zip", {f"{k}.txt": b"" for k in range(1000)}), TextSettings())
    assert 500_000 < 2**21 - corpus.prepare(Runtime(2**21, 1)).room < 1_000_000
    with pytest.raises(ResourceError, match="listing the corpus's files"):
        corpus.prepare(Runtime(2**20, 1))


def test_a_spreadsheet_is_no_folder(tmp_path):
    with pytest.raises(InputError, match="save it as CSV"):
        read(packed(tmp_path / "a.zip", {"[Content_Types].xml": b"<Types/>"}).rename(tmp_path / "a.xlsx"))


@pytest.mark.parametrize("padding", [4, 100_000])
def test_streams_after_xz_padding_are_read(tmp_path, padding):
    path = tmp_path / "a.xz"
    path.write_bytes(b"".join(lzma.compress(text) + bytes(padding) for text in (b"a\n", b"b\n")))
    with reading(path) as file:
        assert file.read() == b"a\nb\n"
    assert read(path).lines == [["a"], ["b"]]


@pytest.mark.parametrize("module", [bz2, lzma])
def test_a_short_damaged_last_stream_is_refused(tmp_path, module):
    (path := tmp_path / "a").write_bytes(module.compress(b"a\n") + b"?" + module.compress(b"b\n")[1:])
    with pytest.raises(InputError, match="truncated or damaged"):
        read(path)


def test_zstandard_that_starts_with_a_skippable_frame(tmp_path):
    frame = write(tmp_path / "a.zst", "a b").read_bytes()
    (path := tmp_path / "pzstd").write_bytes(
        b"\x50\x2a\x4d\x18\4\0\0\0" + len(frame).to_bytes(4, "little") + frame
    )
    assert read(path).lines == [["a", "b"]]
