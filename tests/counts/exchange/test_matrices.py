import numpy as np
import pytest
from scipy import sparse

import glove_ooc
from glove_ooc.counts.exchange.matrices import STANFORD
from tests.helpers.common import pairs_of, random_lines, room, words_of, write_lines

BUDGETS = pytest.mark.parametrize("size", [30_000, 1 << 28])


def count(lines, path, **options):
    return glove_ooc.count(iter(lines), path, **{"min_count": 1, **options})


@BUDGETS
@pytest.mark.parametrize("context", ["both", "left"])
@pytest.mark.parametrize("shared", [True, False])
def test_merged_shards_equal_one_count(shared, context, size, tmp_path, any_budget):
    lines = random_lines(1, words=70) + [line.replace("w", "v") for line in random_lines(2, 30)]
    options = {"context": context, "vocab": tmp_path / "vocab.txt" if shared else None}
    glove_ooc.vocab(iter(lines), tmp_path / "vocab.txt")
    shards = [count(lines[k : k + 60], tmp_path / f"{k}.h5", **options) for k in range(0, len(lines), 60)]
    merged = glove_ooc.merge(shards, tmp_path / "merged.h5", memory=room(size))
    whole = count(lines, tmp_path / "whole.h5", **options)
    assert words_of(merged) == words_of(whole) and pairs_of(merged) == pairs_of(whole)
    assert glove_ooc.info(merged)["tokens"] == glove_ooc.info(whole)["tokens"]


def test_merge_prunes_after_summing(tmp_path):
    shards = [count([line], tmp_path / f"{k}.h5", window=1) for k, line in enumerate(["a b c", "b a d"])]
    merged = glove_ooc.merge(shards, tmp_path / "merged.h5", min_count=2)
    assert words_of(merged) == [("a", 2), ("b", 2)] and pairs_of(merged) == {("a", "b"): 2, ("b", "a"): 2}


@pytest.mark.parametrize("setting", [{"window": 3}, {"weighting": "flat"}, {"lowercase": True}])
def test_merge_refuses_other_settings_by_name(setting, tmp_path):
    shards = [count(["a b"], tmp_path / "a.h5"), count(["a b"], tmp_path / "b.h5", **setting)]
    with pytest.raises(glove_ooc.InputError, match=f"b.h5 was counted with `{next(iter(setting))}`"):
        glove_ooc.merge(shards, tmp_path / "merged.h5")


@BUDGETS
def test_stanford_records_go_out_and_come_back_shuffled(size, counts, tmp_path, any_budget):
    folder = glove_ooc.export_counts(counts, tmp_path / "out", memory=room(size))
    records = np.fromfile(folder / "cooccurrence.bin", STANFORD)
    words = [None, *(line.split()[0] for line in (folder / "vocab.txt").read_text().splitlines())]
    assert {(words[i], words[j]): x for i, j, x in records.tolist()} == pairs_of(counts)
    np.random.default_rng(1).permutation(records).tofile(tmp_path / "shuffled.bin")
    back = glove_ooc.import_counts(
        tmp_path / "shuffled.bin", tmp_path / "back.h5", vocab=folder / "vocab.txt", memory=room(size)
    )
    assert words_of(back) == words_of(counts) and pairs_of(back) == pairs_of(counts)


@pytest.mark.parametrize("layout", ["csr", "csc", "coo"])
def test_scipy_matrices_go_out_and_come_back(layout, corpus, tmp_path):
    counts = glove_ooc.count(corpus, tmp_path / "counts.h5", context="left", window=2)
    folder = glove_ooc.export_counts(counts, tmp_path / "out", format="npz")
    matrix, words = sparse.load_npz(folder / "cooccurrence.npz"), [word for word, _ in words_of(counts)]
    assert {(words[i], words[j]): x for (i, j), x in matrix.todok().items()} == pairs_of(counts)
    sparse.save_npz(tmp_path / "x.npz", matrix.asformat(layout))
    back = glove_ooc.import_counts(tmp_path / "x.npz", tmp_path / "back.h5", vocab=folder / "vocab.txt")
    assert pairs_of(back) == pairs_of(counts)


def import_records(records, folder, name="x.bin"):
    (folder / name).write_bytes(
        records if isinstance(records, bytes) else np.array(records, STANFORD).tobytes()
    )
    return glove_ooc.import_counts(
        folder / name, folder / "x.h5", vocab=write_lines(folder / "vocab.txt", "ab")
    )


def test_zeros_are_dropped_and_repeats_added(tmp_path):
    assert pairs_of(import_records([(1, 2, 0.5), (2, 2, 0), (1, 2, 1)], tmp_path)) == {("a", "b"): 1.5}


@pytest.mark.parametrize(
    ("records", "name", "message"),
    [
        ([(1, 1, 1), (1, 2, -1)], "x.bin", r"entry 2: the pair \(1, 2\) is -1.0"),
        ([(1, 2, np.nan)], "x.bin", "is nan"),
        ([(1, 2, np.inf)], "x.bin", "is inf"),
        ([(0, 1, 1)], "x.bin", "outside the 2 words"),
        ([(1, 3, 1)], "x.bin", "outside the 2 words"),
        ([(1, 1, 0)], "x.bin", "no pairs"),
        (b"x" * 17, "x.bin", "16-byte records"),
        (b"PK", "x.npz", "not a whole sparse matrix"),
    ],
)
def test_bad_entries_are_refused_and_leave_no_output(records, name, message, tmp_path):
    with pytest.raises(glove_ooc.InputError, match=message):
        import_records(records, tmp_path, name)
    assert {path.name for path in tmp_path.iterdir()} - {"x.h5.work"} == {name, "vocab.txt"}


def test_pickled_arrays_are_not_loaded(tmp_path):
    np.savez(tmp_path / "made.npz", format=b"coo", shape=(2, 2), data=np.array([None]), row=[0], col=[0])
    with pytest.raises(glove_ooc.InputError, match="plain numbers"):
        import_records((tmp_path / "made.npz").read_bytes(), tmp_path, "x.npz")
