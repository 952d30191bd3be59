"""Imported counts and starting vectors: what identifies them, and what is said about them."""

import dataclasses
import io
import json
import math
import zipfile

import h5py
import numpy as np
import pytest
from scipy import sparse

import glove_ooc
from glove_ooc.counts.exchange.matrices import STANFORD
from glove_ooc.counts.pairs import add_real, rounded
from glove_ooc.model.manifest import INITIAL_VECTORS, Manifest
from glove_ooc.sort.records import Records
from tests.helpers.common import DIM, pairs_of, room, words_of, write_lines


def import_records(records, folder, output="x.h5", words="abc", **options):
    np.array(records, STANFORD).tofile(folder / "x.bin")
    vocab = write_lines(folder / "vocab.txt", words)
    return glove_ooc.import_counts(folder / "x.bin", folder / output, vocab=vocab, **options)


@pytest.mark.parametrize("version", [1, 2])
def test_counts_added_to_the_list_make_another_import(version, tmp_path):
    path = import_records([(1, 2, 1)], tmp_path, words="ab")
    if version == 1:
        with h5py.File(path, "r+") as file:
            header = json.loads(file.attrs["glove_ooc"])
            del header["checksum"], header["recipe"]["counts in --vocab"]
            file.attrs["glove_ooc"] = json.dumps(header | {"version": 1})
    made = path.stat().st_ino
    assert import_records([(1, 2, 1)], tmp_path, words="ab").stat().st_ino == made
    with pytest.raises(glove_ooc.ConflictError, match="different counts in `vocab`"):
        import_records([(1, 2, 1)], tmp_path, words=["a 5", "b 3"])
    import_records([(1, 2, 1)], tmp_path, words=["a 5", "b 3"], overwrite=True)
    assert words_of(path) == [("a", 5), ("b", 3)]


@pytest.mark.parametrize(("name", "format"), [("d.npy", "npy"), ("d.tsv", "projector")])
def test_a_changed_word_list_makes_other_starting_vectors(name, format, counts, tmp_path):
    def train(**options):
        return glove_ooc.train(
            counts, tmp_path / "warm", dim=DIM, epochs=1, init_from=tmp_path / name, **options
        )

    glove_ooc.export(
        glove_ooc.train(counts, tmp_path / "cold", dim=DIM, epochs=1), tmp_path / name, format=format
    )
    first = Manifest.read(train())
    (word_list,) = set(tmp_path.glob("d.*")) - {tmp_path / name}
    word_list.write_text(word_list.read_text().replace("w1\n", "other\n"))
    with pytest.raises(glove_ooc.ConflictError, match="different vectors for `init_from`"):
        train()
    second = Manifest.read(train(overwrite=True))
    assert second.files != first.files
    as_released = second.recipe | {INITIAL_VECTORS: second.recipe[INITIAL_VECTORS].partition("+")[0]}
    dataclasses.replace(second, recipe=as_released).write(tmp_path / "warm")
    assert Manifest.read(train()).files == second.files


def test_repeated_entries_give_the_same_bytes_under_any_budget(tmp_path, any_budget):
    chance = np.random.default_rng(1)
    records = list(
        zip(*chance.integers(1, 4, (2, 3000)).tolist(), np.exp(chance.normal(0, 9, 3000)), strict=True)
    )
    small, large = (
        import_records(records, tmp_path, f"{size}.h5", memory=room(size)) for size in (20_000, 1 << 28)
    )
    assert small.read_bytes() == large.read_bytes()
    assert pairs_of(small) == {
        (a, b): math.fsum(x for i, j, x in records if (i, j) == (" abc".index(a), " abc".index(b)))
        for a in "abc"
        for b in "abc"
    }


def test_sums_are_rounded_once_even_at_ties():
    chance = np.random.default_rng(2)
    keys = np.sort(chance.integers(0, 3000, 12_000, np.uint64))
    values = 2.0 ** chance.choice([0, -52, -53, -54, -106, -200], len(keys))
    sums = rounded(add_real(Records(keys.copy(), values.copy().view(np.uint64))))
    assert sums.values.view(float).tolist() == [math.fsum(values[keys == key]) for key in np.unique(keys)]


def test_entries_whose_sum_is_too_large(tmp_path):
    with pytest.raises(glove_ooc.InputError, match=r"add up to more than 1\.8e308"):
        import_records([(1, 1, 1e308), (1, 1, 1e308), (1, 2, 1)], tmp_path)
    assert pairs_of(import_records([(1, 1, 1e308), (1, 2, 1e308)], tmp_path))["a", "b"] == 1e308


def test_a_matrix_of_ones_gets_a_warning_whose_remedy_works(counts, tmp_path, capsys):
    groups, words = np.arange(300) % 10, [f"w{k}" for k in range(300)]
    met = np.random.default_rng(0).random((300, 300)) < np.where(groups[:, None] == groups, 0.6, 0.02)
    ones = import_records([(i + 1, j + 1, 1) for i, j in np.argwhere(met).tolist()], tmp_path, words=words)
    glove_ooc.train(ones, tmp_path / "plain", dim=DIM, dry_run=True)
    assert "is 1, which leaves nothing to learn: add --preset sessions" in capsys.readouterr().err
    glove_ooc.train(counts, tmp_path / "plain", dim=DIM, dry_run=True)
    model = glove_ooc.train(ones, tmp_path / "model", dim=DIM, preset="sessions", quiet=False)
    assert "nothing to learn" not in capsys.readouterr().err
    glove_ooc.export(model, tmp_path / "v.gvt", counts=ones)
    vectors = glove_ooc.Vectors(tmp_path / "v.gvt").lookup(words)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    nearest = (vectors @ vectors.T - 2 * np.eye(300)).argmax(axis=1)
    assert np.mean(groups[nearest] == groups) > 0.9


@pytest.mark.parametrize(("format", "warned"), [("stanford", True), ("npz", False)])
def test_the_word_that_stanfords_trainer_fails_on_is_named(format, warned, tmp_path, capsys):
    counts = import_records([(1, 2, 1)], tmp_path, words=["a", "<unk>"])
    glove_ooc.export_counts(counts, tmp_path / "out", format=format, quiet=False)
    assert ("<unk>, and Stanford's glove fails" in capsys.readouterr().err) == warned


def test_tied_words_are_cut_by_their_bytes(tmp_path):
    counts = glove_ooc.count(iter(["한 z é a Z"]), tmp_path / "c.h5", min_count=1, max_vocab=3)
    assert [word for word, _ in words_of(counts)] == ["Z", "a", "z"]


def npy(array):
    stream = io.BytesIO()
    np.save(stream, array)
    return stream.getvalue()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("data", npy(np.ones(2))[:30]),
        ("data", npy(np.ones(2)).replace(b"(2,)", b"((2,")),
        ("data", npy(np.ones(2)).replace(b"(2,), } ", b"(-2,), }")),
        ("data", npy(np.ones(2)).replace(b"(2,), }" + b" " * 12, b"(2000000000000,), }")),
        ("format", npy(np.array([], "S3"))),
        ("format", npy(np.array(b""))),
        ("encrypted", None),
    ],
    ids=range(7),
)
def test_an_odd_npz_is_named(name, content, tmp_path):
    sparse.save_npz(tmp_path / "good.npz", sparse.eye(2, format="csr"))
    with zipfile.ZipFile(tmp_path / "good.npz") as good, zipfile.ZipFile(tmp_path / "x.npz", "w") as odd:
        for member in good.namelist():
            odd.writestr(member, content if member == f"{name}.npy" else good.read(member))
            odd.getinfo(member).flag_bits |= name == "encrypted"
    vocab = write_lines(tmp_path / "vocab.txt", "ab")
    with pytest.raises(glove_ooc.InputError, match=r"x\.npz (.* is not a whole sparse|holds a) matrix"):
        glove_ooc.import_counts(tmp_path / "x.npz", tmp_path / "x.h5", vocab=vocab)
