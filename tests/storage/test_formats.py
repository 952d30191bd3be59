"""What is stored is under a checksum, comes up to date by migrations, and is checked before it is used."""

import dataclasses
import json
import shutil
import tracemalloc
from collections import Counter
from pathlib import Path

import h5py
import numpy as np
import pytest

import glove_ooc
from glove_ooc.counts import file as counts_file
from glove_ooc.model.manifest import MODEL, Manifest, Position
from glove_ooc.model.reader import VOCABULARY
from glove_ooc.storage import migrations
from glove_ooc.storage.arrays import write_arrays
from glove_ooc.storage.checked_json import Format, checksum
from tests.helpers.common import DIM, naive_pairs, pairs_of, state_of
from tools.fuzz import stored as fuzz_stored


@pytest.fixture
def released(tmp_path):
    """A copy of the files that release 0.1.0 wrote."""
    return shutil.copytree(fuzz_stored.SAMPLES[0], tmp_path / "released")


def edit_header(path, **changes):
    with h5py.File(path, "r+") as file:
        file.attrs["glove_ooc"] = json.dumps(json.loads(file.attrs["glove_ooc"]) | changes)


def rewrite(counts, change):
    """Let `change(header, arrays)` alter a counts file, and mend its checksums."""
    with h5py.File(counts) as file:
        header, arrays = json.loads(file.attrs["glove_ooc"]), {name: file[name][:] for name in file["chunks"]}
    del header["checksum"]
    change(header, arrays)
    with write_arrays(
        counts, counts_file.COUNTS, {name: array.dtype for name, array in arrays.items()}
    ) as writer:
        writer.header = header
        for name, array in arrays.items():
            writer.append(**{name: array})


@pytest.mark.parametrize("change", [{"scale": 1}, {"symmetric": False}, {"tokens": 5}, {"version": 1}])
def test_an_edited_header_is_refused(change, counts):
    edit_header(counts, **change)
    with pytest.raises(glove_ooc.DamagedFileError, match="fails its checksum"):
        glove_ooc.info(counts)


@pytest.mark.parametrize("change", [{"scale": 1}, {"symmetric": False}])
def test_an_edited_header_of_version_1_is_held_against_its_settings(change, released):
    edit_header(released / "counts.h5", **change)
    with pytest.raises(glove_ooc.DamagedFileError, match="does not follow from its settings"):
        glove_ooc.info(released / "counts.h5")


@pytest.mark.parametrize("format", [counts_file.COUNTS, MODEL, VOCABULARY], ids=str)
def test_every_earlier_version_has_a_step(format):
    assert format.version > 1 and all((format.kind, v) in migrations.STEPS for v in range(1, format.version))


def test_a_raised_version_opens_old_files_through_all_its_steps(released, monkeypatch):
    path, version = released / "counts.h5", counts_file.COUNTS.version
    before = glove_ooc.info(path)
    monkeypatch.setattr(counts_file, "COUNTS", Format("counts", version + 1))
    monkeypatch.setitem(migrations.STEPS, ("counts", version), lambda header: header | {"tokens": 7})
    assert before["format_version"] == 1 and glove_ooc.info(path) == before | {"tokens": 7}


def test_a_checkpoint_of_another_schedule_repeats_its_epoch(released, capsys):
    model, twin = released / "model", shutil.copytree(released / "model", released / "twin")
    assert glove_ooc.info(model)["format_version"] == 1
    dataclasses.replace(Manifest.read(model), schedule="retired").write(model)
    dataclasses.replace(Manifest.read(twin), position=Position()).write(twin)
    for folder in (model, twin):
        glove_ooc.train(released / "counts.h5", folder, dim=DIM, epochs=3, quiet=False)
    assert capsys.readouterr().err.count("another order (retired)") == 1
    assert np.array_equal(state_of(model), state_of(twin))
    assert Manifest.read(model).schedule == "sweeps-1" and glove_ooc.info(model)["format_version"] == 2


def test_the_unfinished_work_of_release_0_1_is_done_again_with_a_message(released, capsys):
    def count(window):
        options = {"window": window, "min_count": 1, "work_dir": released / "unfinished", "quiet": False}
        return glove_ooc.count(released / "corpus.txt", released / "new.h5", **options)

    with pytest.raises(glove_ooc.ConflictError, match="`window` 3, not 4"):
        count(4)
    lines = (released / "corpus.txt").read_text("utf-8").splitlines()
    assert pairs_of(count(3)) == pytest.approx(naive_pairs(lines, " ".join(lines).split(), 3))
    assert "from an earlier release of glove-ooc: doing it again" in capsys.readouterr().err
    assert not (released / "unfinished/counting").exists()


@pytest.mark.parametrize(
    ("name", "place", "value", "symptom"),
    [
        ("word_offsets", 5, 10**12, "outside their text"),
        ("word_offsets", -1, 10**12, "outside their text"),
        ("words", 0, 255, "not lines of UTF-8"),
        ("words", -1, 65, "not lines of UTF-8"),
        ("word_counts", 0, -1, "with their counts"),
        ("indptr", 3, 10**12, "rows are out of order"),
        ("indices", 0, 1, "words that it does not list"),
        ("indices", 2, 0, "columns are out of order"),
        ("data", 0, 0, "no count"),
    ],
)
def test_a_wild_entry_with_a_matching_digest(name, place, value, symptom, counts, tmp_path):
    rewrite(counts, lambda _, arrays: arrays[name].put(place, value))
    with pytest.raises(glove_ooc.DamagedFileError, match=f"counts.h5 is damaged.*{symptom}"):
        glove_ooc.merge(counts, tmp_path / "merged.h5")


def test_a_header_without_a_scale(counts):
    rewrite(counts, lambda header, _: header.pop("scale"))
    with pytest.raises(glove_ooc.DamagedFileError, match=r"missing.*scale"):
        glove_ooc.info(counts)


def test_a_table_of_chunks_that_the_file_cannot_hold_is_not_allocated(counts):
    with h5py.File(counts, "r+") as file:
        del file["chunks/data"]
        file.create_dataset("chunks/data", (10**8, 2), "<u8")
    tracemalloc.start()
    try:
        with pytest.raises(glove_ooc.DamagedFileError, match=r"counts\.h5"):
            glove_ooc.info(counts)
        assert tracemalloc.get_traced_memory()[1] < 50_000_000
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "plan",
    [None, {"partitions": 0}, {"strata": 2}, {"resident": 2}, {"words": 2**40}, {"head": 5}, {"span": 0}],
)
def test_a_manifest_that_cannot_be(plan, released):
    path = released / "model/manifest.json"
    manifest = json.loads(path.read_text())
    del manifest["checksum"]
    manifest["plan"] |= plan or {}
    path.write_text(json.dumps(manifest | {"checksum": checksum(manifest)}) if plan else "[" * 100_000)
    with pytest.raises(glove_ooc.DamagedFileError, match=r"manifest\.json is damaged"):
        glove_ooc.info(path.parent)


def test_fuzzed_files_give_a_result_or_one_line(tmp_path):
    endings = sum((fuzz_stored.check_seed(seed, tmp_path) for seed in range(36)), Counter())
    assert min(endings[name] for name in ("succeeded", "DamagedFileError", "InputError")) > 3


@pytest.mark.parametrize("folder", ["accounting", "counting"])
def test_a_bad_corpus_beside_scratch_is_not_taken_for_scratch(folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / folder).mkdir()
    corpus = Path(folder, "x.txt")
    corpus.write_bytes(b"a b \xff c\n")
    with pytest.raises(glove_ooc.InputError, match=r"x\.txt") as caught:
        glove_ooc.count(corpus, "c.h5", work_dir=".")
    assert "scratch" not in str(caught.value) and corpus.exists()


def test_opening_a_model_leaves_the_limit_on_open_files(released):
    resource = pytest.importorskip("resource")
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (250, hard))
    try:
        next(iter(glove_ooc.Vectors(released / "model").batches()))
        assert resource.getrlimit(resource.RLIMIT_NOFILE) == (250, hard)
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))
