"""`.gvt` files and other vector stores, held against plain h5py, a dict and the other export formats."""

import json
import re
import time

import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import glove_ooc
from glove_ooc import DamagedFileError, InputError, UsageError
from glove_ooc.runtime.execution import Runtime
from glove_ooc.storage.lazy import PreparedArray
from glove_ooc.storage.mapped import Streamed, write_mapped
from glove_ooc.vectors.gvt import index
from glove_ooc.vectors.gvt.reader import GVT, read_gvt
from glove_ooc.vectors.indexing import indexed
from glove_ooc.vectors.open import open_store
from glove_ooc.vectors.store import store_header
from glove_ooc.words import MISSING, Words
from tests.helpers.common import words_of, write_lines
from tests.helpers.vectors import ODD_WORDS, RUNTIME, read_all, write_store

MAPPED, PIECEMEAL = 1 << 30, 0
both_ways = pytest.mark.parametrize("room", [MAPPED, PIECEMEAL], ids=["mapped", "piecemeal"])


def sample(words=5000, dim=12):
    names = [*ODD_WORDS, "route 66", *(f"w{k}" for k in range(words))][:words]
    return names, np.random.default_rng(2).standard_normal((words, dim), np.float32)


def assert_holds(store, names, values):
    asked = np.random.default_rng(3).permutation([*names, *names[:9], "absent", "", "w1 "]).tolist()
    places = {name: k for k, name in enumerate(names)}
    expected = np.array([places.get(name, MISSING) for name in asked])
    assert_array_equal(store.find(Words.of(asked)), expected)
    assert [store._row(name.encode()) for name in asked[:500]] == expected[:500].tolist()
    for rows in (expected[expected != MISSING], np.array([len(names) - 1, 0]), np.empty(0, int)):
        assert_array_equal(store.take(rows), values[rows])
        assert list(store.words_at(rows)) == [names[row] for row in rows]
    assert [word for batch in store.batches(RUNTIME) for word in batch.words] == names


@both_ways
@pytest.mark.parametrize(("words", "dim"), [(1, 1), (5000, 12), (20, 5000)])
@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_a_store_gives_back_its_words_and_vectors(tmp_path, room, words, dim, dtype):
    names, values = sample(words, dim)
    store = read_gvt(write_store(tmp_path / "t.gvt", names, values, dtype=dtype), room)
    assert_holds(store, names, values.astype(dtype))


@both_ways
def test_words_with_one_hash_are_told_apart(tmp_path, room, monkeypatch):
    monkeypatch.setattr(index, "xxh3_64_intdigest", lambda word: 2**64 - 1 - (len(word) % 3 << 62))
    names, values = sample(60)
    assert_holds(read_gvt(write_store(tmp_path / "t.gvt", names, values), room), names, values)


@both_ways
def test_long_words_are_gathered_in_parts(tmp_path, room):
    names, values = [f"{k}{'é' * (k % 490)}" for k in range(1000)], sample(1000)[1]
    assert_holds(read_gvt(write_store(tmp_path / "t.gvt", names, values), room), names, values)


@pytest.mark.parametrize(("name", "wild"), [("word_offsets", 2**40), ("index", 0), ("words", 0xFF)])
def test_wild_contents_under_good_checksums_are_refused(tmp_path, name, wild):
    names, values = sample(50)
    store = read_gvt(write_store(tmp_path / "t.gvt", names, values), MAPPED)
    with write_mapped(tmp_path / "wild.gvt", GVT) as file:
        file.header = store_header(store, 0)
        for key, array in store.arrays.items():
            file.add(key, Streamed.of(np.full_like(array[:], wild) if key == name else array))
    with pytest.raises(DamagedFileError, match="do not go together"):
        assert_holds(read_gvt(tmp_path / "wild.gvt", MAPPED), names, values)


def test_the_bytes_depend_on_neither_batches_nor_budget(tmp_path):
    names, values = sample()
    small = write_store(tmp_path / "a.gvt", names, values, step=33, runtime=Runtime(20_000, 3))
    assert small.read_bytes() == write_store(tmp_path / "b.gvt", names, values).read_bytes()


@both_ways
@pytest.mark.parametrize(
    "name", ["vectors", "words", "word_offsets", "word_counts", "index", "checksums/words"]
)
def test_a_flipped_bit_is_found(tmp_path, room, name):
    names, values = sample()
    path = write_store(tmp_path / "t.gvt", names, values)
    with h5py.File(path) as file:
        place = file[name].id.get_offset() + file[name].nbytes // 2
    data = bytearray(path.read_bytes())
    data[place] ^= 4
    path.write_bytes(data)
    with pytest.raises(DamagedFileError, match="checksum"):
        assert_holds(read_gvt(path, room), names, values)


@pytest.mark.parametrize(("key", "value", "message"), [("tokens", 5, "damaged"), ("version", 9, "upgrade")])
def test_an_edited_header_is_refused(tmp_path, key, value, message):
    path = write_store(tmp_path / "t.gvt", *sample(10))
    with h5py.File(path, "r+") as file:
        file.attrs["glove_ooc"] = json.dumps(json.loads(file.attrs["glove_ooc"]) | {key: value})
    with pytest.raises(DamagedFileError, match=message):
        glove_ooc.info(path)


@pytest.mark.parametrize("kept", [0, 0.5, 0.999])
def test_a_truncated_store_is_refused(tmp_path, kept):
    path = write_store(tmp_path / "t.gvt", *sample())
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(DamagedFileError, match="truncated"):
        glove_ooc.Vectors(path)


@pytest.fixture
def model(counts, tmp_path):
    return glove_ooc.train(counts, tmp_path / "model", dim=8, epochs=1)


def test_plain_h5py_reads_an_export(model, counts, tmp_path):
    for name in ("v.gvt", "v.bin"):
        glove_ooc.export(model, tmp_path / name, center=True, biases=tmp_path / f"{name}.biases")
    names, values = read_all(tmp_path / "v.bin")
    with h5py.File(tmp_path / "v.gvt") as file:
        assert file["words"][:].tobytes().decode().split("\n")[:-1] == names
        assert_array_equal(file["vectors"], values)
        assert file["word_counts"][:].tolist() == [count for _, count in words_of(counts)]
    assert (tmp_path / "v.gvt.biases").read_bytes() == (tmp_path / "v.bin.biases").read_bytes()
    found = glove_ooc.info(tmp_path / "v.gvt")
    assert (found["kind"], found["words"], found["dim"]) == ("table", len(names), 8)
    assert found["export_settings"]["center"] and found["counts_settings"]["window"] == 4


@pytest.mark.parametrize("room", [MAPPED, 3000, 100])
def test_a_model_opens_as_a_store(model, room):
    store = open_store(model, Runtime(room, 1))
    assert_holds(store, *read_all(model))
    assert store.nbytes <= room // 2


@pytest.mark.parametrize("room", [MAPPED, 1_000_000, 400_000, 150_000])
def test_a_vector_file_is_indexed_within_any_room(tmp_path, room):
    names, values = sample()
    np.save(tmp_path / "v.npy", values)
    write_lines(tmp_path / "v.words.txt", names)
    store = open_store(tmp_path / "v.npy", Runtime(room, 2))
    assert_holds(store, names, values)
    assert store.nbytes <= room // 2 and isinstance(store.vectors, np.ndarray) == (room >= 1_000_000)


def test_a_vector_file_becomes_a_store(tmp_path):
    (tmp_path / "v.txt").write_text("a 3 4\nb c 0 2\na 9 9\n007 1 0\n")
    glove_ooc.export(tmp_path / "v.txt", tmp_path / "any name", format="table")
    names, values = read_all(tmp_path / "v.txt")
    for name in ("any name", "v.txt"):
        assert_holds(open_store(tmp_path / name, RUNTIME), names, values)
    glove_ooc.export(tmp_path / "any name", tmp_path / "t.gvt", top=2, unit_length=True, dtype="float16")
    assert_holds(read_gvt(tmp_path / "t.gvt", 0), names[:2], np.float16([[0.6, 0.8], [0, 1]]))


@pytest.mark.parametrize(
    ("name", "options", "error", "message"),
    [
        ("t.gvt", {"dtype": "float16"}, InputError, "too large"),
        ("t.gvt.gz", {}, UsageError, "compressed"),
        ("t.gvt", {"combine": "sum"}, UsageError, "model folder"),
    ],
)
def test_a_refused_conversion_leaves_nothing(tmp_path, name, options, error, message):
    (tmp_path / "v.txt").write_text("a 1e6 4\n")
    with pytest.raises(error, match=message):
        glove_ooc.export(tmp_path / "v.txt", tmp_path / name, **options)
    assert [path.name for path in tmp_path.iterdir()] == ["v.txt"]


@pytest.mark.parametrize("name", ["v.txt", "v.bin", "v.npy"])
def test_a_store_converts_to_what_its_model_would_export(model, tmp_path, name):
    glove_ooc.export(model, tmp_path / "t.gvt")
    for source, output in ((model, name), (tmp_path / "t.gvt", f"again-{name}")):
        glove_ooc.export(source, tmp_path / output, top=40, unit_length=True)
    assert (tmp_path / name).read_bytes() == (tmp_path / f"again-{name}").read_bytes()


def test_a_converted_file_counts_its_distinct_words(tmp_path):
    (tmp_path / "v.txt").write_text("3 1\na 1\na 2\nb 3\n")
    glove_ooc.export(tmp_path / "v.txt", tmp_path / "w.txt")
    assert (tmp_path / "w.txt").read_text() == "2 1\na 1\nb 3\n"


def test_a_word_that_the_binary_format_or_the_projector_would_misread_is_refused(tmp_path):
    (tmp_path / "v.txt").write_text("2 1\na 1\nb c 3\n")
    with pytest.raises(InputError, match="space in 'b c'"):
        glove_ooc.export(tmp_path / "v.txt", tmp_path / "w.bin")
    (tmp_path / "v.txt").write_text("2 2\na 1 2\nb\tc 3 4\n")
    with pytest.raises(InputError, match="the tab in"):
        glove_ooc.export(tmp_path / "v.txt", tmp_path / "w.tsv", format="projector")


@pytest.mark.parametrize("word", ["Web 2.0", "route 66", "new york", "a -1", " a", "a\tb"])
@pytest.mark.parametrize("format", ["word2vec", "glove"])
def test_a_word_that_text_would_misread_is_refused(tmp_path, word, format):
    path = write_store(tmp_path / "t.gvt", ["a", word], np.eye(2))
    with pytest.raises(InputError, match=f"cannot hold the (space|tab) in {re.escape(repr(word))}"):
        glove_ooc.export(path, tmp_path / "v.txt", format=format)
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("name", ["x.csv", "x.safetensors", "x.TSV.gz", "x.npz"])
def test_a_name_that_promises_another_format_is_refused(tmp_path, name):
    path = write_store(tmp_path / "t.gvt", "ab", np.eye(2))
    with pytest.raises(UsageError, match="not exported as"):
        glove_ooc.export(path, tmp_path / name)
    glove_ooc.export(path, tmp_path / name, format="word2vec")
    assert read_all(tmp_path / name)[0] == ["a", "b"]


@pytest.mark.parametrize("options", [{"subwords": False}, {"center": False}, {"whiten": 0}])
def test_a_step_of_a_finished_export_cannot_be_undone(tmp_path, options):
    with pytest.raises(UsageError, match="needs a model folder"):
        glove_ooc.export(write_store(tmp_path / "t.gvt", "ab", np.eye(2)), tmp_path / "u.gvt", **options)


@pytest.mark.parametrize("room", [MAPPED, 1_000_000, 100_000], ids=["with its words", "kept", "piecemeal"])
def test_a_store_for_long_work_gives_the_same(tmp_path, room):
    names, values = sample()
    store = indexed(read_gvt(write_store(tmp_path / "t.gvt", names, values)), Runtime(room, 3), None)
    assert_holds(store, names, values)
    assert store.nbytes <= room // 2


def test_threads_prepare_each_block_once():
    prepared = []
    array = PreparedArray(np.arange(4000), 10, lambda start, _: (time.sleep(0.0002), prepared.append(start)))
    Runtime(MAPPED, 8).each(lambda _: array[np.arange(4000)], range(8))
    assert sorted(prepared) == list(range(0, 4000, 10))
