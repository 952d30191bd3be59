"""Damaged, foreign and differing files are named and refused."""

import json
import random
import shutil

import h5py
import pytest

import glove_ooc
from tests.helpers.common import DIM, room, write_lines


def damaged_versions(data, flips):
    chance = random.Random(len(data))
    for place in chance.sample(range(len(data)), min(flips, len(data))):
        yield data[:place] + bytes([data[place] ^ 1 << chance.randrange(8)]) + data[place + 1 :]
    yield from (data[:size] for size in (0, len(data) // 2, len(data) - 1))


def test_a_damaged_counts_file(counts, tmp_path):
    def export():
        shutil.rmtree(tmp_path / "out", ignore_errors=True)
        return [
            path.read_bytes() for path in sorted(glove_ooc.export_counts(counts, tmp_path / "out").iterdir())
        ]

    expected, refused = export(), 0
    for data in damaged_versions(counts.read_bytes(), 300):
        counts.write_bytes(data)
        try:
            assert export() == expected
        except glove_ooc.DamagedFileError as error:
            refused += "counts.h5" in str(error)
    assert refused > 200


@pytest.mark.parametrize("name", ["manifest.json", "vocabulary.h5", "partition-00001.1.bin"])
def test_a_damaged_model(name, counts, tmp_path, partitioned):
    partitioned(3, 3)
    model, refused = glove_ooc.train(counts, tmp_path / "model", dim=DIM, epochs=1), 0

    def export():
        glove_ooc.export(model, tmp_path / "vectors.txt")
        return (tmp_path / "vectors.txt").read_bytes()

    expected = export()
    for data in damaged_versions((model / name).read_bytes(), 100):
        (model / name).write_bytes(data)
        try:
            assert export() == expected
        except glove_ooc.GloveError as error:
            refused += name in str(error)
            assert (tmp_path / "vectors.txt").read_bytes() == expected
    assert refused > 60
    for missing in (False, True):
        if missing:
            (model / name).unlink()
        with pytest.raises(glove_ooc.GloveError, match=name):
            glove_ooc.train(counts, model, dim=DIM, epochs=2)


def test_an_altered_partition_is_not_trained_on(counts, tmp_path):
    (path,) = glove_ooc.train(counts, tmp_path / "model", dim=DIM, epochs=1).glob("partition-*")
    path.write_bytes(b"\1\2" + path.read_bytes()[2:])
    for epochs in (1, 2):
        with pytest.raises(glove_ooc.DamagedFileError, match=path.name):
            glove_ooc.train(counts, tmp_path / "model", dim=DIM, epochs=epochs)


@pytest.mark.parametrize(
    "pattern", ["recipe.json", "piece-*", "counting/vocabulary.h5", "pairs-*", "layout.h5"]
)
def test_damaged_scratch_is_named_and_made_again(pattern, corpus, tmp_path, any_budget):
    def fit(name, **options):
        glove_ooc.fit(corpus, tmp_path / name, dim=DIM, epochs=2, memory=room(30_000), **options)
        return (tmp_path / name).read_bytes()

    expected = fit("whole.txt")
    while not (found := sorted((tmp_path / "v.txt.work").rglob(pattern))):
        with pytest.raises(glove_ooc.Stopped):
            fit("v.txt", max_time=0)
    found[0].write_bytes(found[0].read_bytes()[:-20])
    with pytest.raises(glove_ooc.DamagedFileError, match=f"{found[0].name}.*run the command again"):
        fit("v.txt")
    assert fit("v.txt") == expected


def test_newer_formats_are_refused(counts, tmp_path):
    manifest = glove_ooc.train(counts, tmp_path / "model", dim=DIM, epochs=1) / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"version": 99}))
    with h5py.File(counts, "r+") as file:
        file.attrs["glove_ooc"] = json.dumps(json.loads(file.attrs["glove_ooc"]) | {"version": 99})
    for path in (counts, manifest.parent):
        with pytest.raises(glove_ooc.DamagedFileError, match=r"version 99.*upgrade"):
            glove_ooc.info(path)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("finished", [False, True])
def test_a_changed_corpus_or_setting_is_refused(finished, stream, corpus, tmp_path):
    def count(**options):
        source = iter(corpus.read_text().splitlines()) if stream else corpus
        return glove_ooc.count(source, tmp_path / "counts.h5", **options)

    if finished:
        count()
    else:
        with pytest.MonkeyPatch.context() as patch, pytest.raises(ZeroDivisionError):
            patch.setattr("glove_ooc.counts.run.count_pairs", lambda *_: 1 / 0)
            count()
    with pytest.raises(glove_ooc.ConflictError, match=r"`window` 10, not 3.*`overwrite`"):
        count(window=3)
    corpus.write_text(corpus.read_text().replace("w1 ", "wx "))
    with pytest.raises(glove_ooc.ConflictError, match="different corpus"):
        count()
    assert "wx" in dict(glove_ooc.Counts(count(overwrite=True)).words())


def test_overwrite_redoes_only_what_differs_and_deletes_only_our_files(corpus, tmp_path):
    def fit(**options):
        return glove_ooc.fit(corpus, tmp_path / "vectors.txt", **{"dim": DIM, "epochs": 1, **options})

    work = fit()
    (work / "layout").mkdir()
    notes = [write_lines(work / name, ["mine"]) for name in ("notes", "model/partition.bin", "layout/a.h5")]
    counted = (work / "counts.h5").stat().st_ino
    with pytest.raises(glove_ooc.ConflictError, match="`dim` 20, not 19; `seed` 1, not 2"):
        fit(dim=19, seed=2)
    history = glove_ooc.info(fit(dim=19, seed=2, overwrite=True) / "model")["history"]
    assert glove_ooc.info(fit(dim=19, seed=2, overwrite=True) / "model")["history"] == history
    assert (work / "counts.h5").stat().st_ino == counted
    with pytest.raises(glove_ooc.ConflictError, match="remove it yourself"):
        glove_ooc.count(corpus, notes[0], overwrite=True)
    with pytest.raises(glove_ooc.UsageError, match="is an input"):
        glove_ooc.fit(corpus, corpus, overwrite=True)
    assert all(note.read_text() == "mine\n" for note in notes)


def test_no_output_replaces_an_input(corpus, tmp_path):
    work = glove_ooc.fit(corpus, tmp_path / "v.txt", dim=DIM, epochs=1)
    for function, arguments, options in [
        (glove_ooc.fit, (tmp_path.glob("corpus.*"), corpus), {}),
        (glove_ooc.fit, (corpus, tmp_path / "v.txt"), {"init_from": tmp_path / "v.txt"}),
        (glove_ooc.fit, (corpus, work / "counts.h5"), {"work_dir": work, "format": "word2vec"}),
        (glove_ooc.export, (work / "model", work / "model/manifest.json"), {"format": "word2vec"}),
    ]:
        with pytest.raises(glove_ooc.UsageError, match="is an input"):
            function(*arguments, **options)


def test_the_same_stream_is_not_recounted_under_overwrite_and_the_users_work_folder_stays(tmp_path):
    (tmp_path / "mine").mkdir()
    options = {"min_count": 1, "overwrite": True, "work_dir": tmp_path / "mine"}
    files = {glove_ooc.count(iter(["a b"]), tmp_path / "c.h5", **options).stat().st_ino for _ in range(2)}
    assert len(files) == 1 and (tmp_path / "mine").is_dir()
