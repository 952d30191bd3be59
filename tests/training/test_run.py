import shutil

import numpy as np
import pytest
from gensim.models import KeyedVectors
from scipy import sparse

import glove_ooc
from glove_ooc.model.manifest import Manifest
from glove_ooc.runtime.stop import Stop
from tests.helpers.common import DIM, random_lines, room, state_of, words_of, write_lines


def train(counts, model, **options):
    return glove_ooc.train(counts, model, **{"dim": DIM, "epochs": 3, **options})


def imported(matrix, folder):
    sparse.save_npz(folder / "x.npz", sparse.csr_array(matrix))
    listed = write_lines(folder / "vocab.txt", range(len(matrix)))
    return glove_ooc.import_counts(folder / "x.npz", folder / "x.h5", vocab=listed)


@pytest.mark.parametrize("options", [{}, {"optimizer": "classic"}, {"precision": "half"}], ids=str)
@pytest.mark.parametrize("cut", [(1, 1, 61), (9, 4, 7)])
def test_the_same_bytes_on_any_threads(cut, options, tmp_path, partitioned, monkeypatch):
    monkeypatch.setattr("glove_ooc.runtime.limits.cores", lambda: 64)
    counts = glove_ooc.count(iter(random_lines(2, 4000, 1500)), tmp_path / "counts.h5", min_count=1)
    partitioned(*cut)
    models = [train(counts, tmp_path / str(n), threads=n, **options) for n in (1, 2, 7)]
    assert len({state_of(model).tobytes() for model in models}) == 1
    assert len({tuple(epoch["cost"] for epoch in glove_ooc.info(model)["history"]) for model in models}) == 1
    assert (
        state_of(train(counts, tmp_path / "other", seed=2, **options)).tobytes()
        != state_of(models[0]).tobytes()
    )


@pytest.mark.parametrize(
    "options", [{}, {"unseen_weight": 3}, {"unseen_weight": 3, "precision": "half"}], ids=str
)
@pytest.mark.parametrize("cut", [(1, 1, 5), (7, 4, 3)])
def test_stopping_again_and_again_changes_nothing(cut, options, counts, tmp_path, partitioned, any_budget):
    partitioned(*cut)
    options = {"epochs": 2, **options}
    expected, stops = state_of(train(counts, tmp_path / "whole", **options)), 0
    while True:
        try:
            train(
                counts, tmp_path / "model", max_time=0, memory=room(50_000), threads=1 + stops % 3, **options
            )
            break
        except glove_ooc.Stopped as stop:
            assert stop.exit_status == 75
            stops += 1
    assert stops >= 4
    assert np.array_equal(state_of(tmp_path / "model"), expected)


@pytest.mark.parametrize("precision", ["single", "half"])
def test_a_smaller_budget_repartitions_and_says_so(precision, tmp_path, any_budget, capsys, monkeypatch):
    counts = glove_ooc.count(iter(random_lines(2, 3000, 3000)), tmp_path / "counts.h5", min_count=1)
    before = state_of(train(counts, tmp_path / "model", precision=precision))
    later = {"epochs": 4, "memory": room(200_000), "precision": precision}
    with monkeypatch.context() as patch, pytest.raises(glove_ooc.Stopped):
        patch.setattr(Stop, "due", lambda stop, margin=0: stop.progressed)
        train(counts, tmp_path / "model", quiet=False, **later)
    assert "the bytes will differ" in capsys.readouterr().err
    assert glove_ooc.info(tmp_path / "model")["partitions"] > 16
    assert np.array_equal(state_of(tmp_path / "model"), before)
    assert glove_ooc.info(train(counts, tmp_path / "model", **later))["finished"]


def test_a_finished_model_trains_on_and_may_be_moved(counts, tmp_path):
    first = glove_ooc.info(train(counts, tmp_path / "model"))["history"]
    shutil.move(tmp_path / "model", tmp_path / "moved")
    later = glove_ooc.info(train(counts, tmp_path / "moved", epochs=6))["history"]
    assert later[:3] == first and len(later) == 6 and later[-1]["cost"] < first[-1]["cost"]
    with pytest.raises(glove_ooc.ConflictError, match="`epochs` 6, not 3"):
        train(counts, tmp_path / "moved")


@pytest.mark.parametrize(
    ("scale", "options"), [(1e9, {"dim": 500}), (0.9, {}), (1e-30, {}), (1e4, {"learning_rate": 10})]
)
def test_the_default_optimiser_stays_finite(scale, options, tmp_path):
    counts = imported(scale * np.random.default_rng(1).random((20, 20)) ** 4, tmp_path)
    model = train(counts, tmp_path / "model", epochs=30, **options)
    history = glove_ooc.info(model)["history"]
    assert np.isfinite(state_of(model)).all() and history[-1]["cost"] <= history[0]["cost"]


@pytest.mark.parametrize("rate", [50, 1e20])
def test_divergence_is_caught_in_the_first_epoch(rate, counts, tmp_path):
    with pytest.raises(glove_ooc.DivergenceError, match=r"epoch 1 .*lower `learning_rate`"):
        train(counts, tmp_path / "model", optimizer="classic", learning_rate=rate, checkpoint_every=0)
    assert not list((tmp_path / "model").glob("partition-*"))
    assert glove_ooc.info(train(counts, tmp_path / "model"))["finished"]


def test_divergence_leaves_a_good_checkpoint_alone(counts, tmp_path, monkeypatch):
    good = state_of(train(counts, tmp_path / "model"))
    monkeypatch.setattr("glove_ooc.training.batches.pace", lambda *_: np.inf)
    with pytest.raises(glove_ooc.DivergenceError, match="epoch 4"):
        train(counts, tmp_path / "model", epochs=5, checkpoint_every=0)
    assert np.array_equal(state_of(tmp_path / "model"), good)


def test_the_disk_never_holds_more_than_twice_the_state(counts, tmp_path, partitioned, monkeypatch):
    partitioned(9, 4)
    sizes, write = [], Manifest.write

    def watch(manifest, folder):
        sizes.append(sum(path.stat().st_size for path in folder.glob("partition-*")))
        write(manifest, folder)

    train(counts, tmp_path / "model", epochs=1)
    monkeypatch.setattr(Manifest, "write", watch)
    assert glove_ooc.info(train(counts, tmp_path / "model"))["state_bytes"] * 2 == max(sizes)


@pytest.mark.parametrize("cut", [(1, 1), (7, 3)])
@pytest.mark.parametrize("initial", ["old", "old.bin"])
def test_a_warm_start_matches_by_word(initial, cut, counts, tmp_path, partitioned, capsys):
    partitioned(*cut)
    glove_ooc.export(train(counts, tmp_path / "old"), tmp_path / "old.bin")
    lines = [line.replace("w1", "new") for line in random_lines(5, words=60)]
    grown = glove_ooc.count(iter(lines), tmp_path / "grown.h5", min_count=1)
    train(grown, tmp_path / "warm", init_from=tmp_path / initial, learning_rate=1e-12, epochs=1, quiet=False)
    assert "49 words carried over, 11 new, 11 dropped" in capsys.readouterr().err
    kept = [word for word, _ in words_of(grown) if not word.startswith("new")]
    old, warm = (glove_ooc.Vectors(tmp_path / name).lookup(kept) for name in ("old", "warm"))
    assert warm == pytest.approx(old, abs=1e-6)
    with pytest.raises(glove_ooc.InputError, match="has 20 dimensions and `dim` is 19"):
        train(grown, tmp_path / "other", init_from=tmp_path / initial, dim=DIM - 1)


def test_bad_initial_vectors_leave_the_old_model_and_good_ones_need_not_be_kept(counts, tmp_path):
    before = state_of(train(counts, tmp_path / "model"))
    for rows, message in [
        (["2 20", "w1" + " 9" * DIM], "the header says 2 rows"),
        (["x" + " 9" * DIM], "shares no word"),
    ]:
        with pytest.raises(glove_ooc.InputError, match=message):
            train(counts, tmp_path / "model", init_from=write_lines(tmp_path / "bad", rows), overwrite=True)
        assert np.array_equal(state_of(tmp_path / "model"), before)
    long_vectors = write_lines(tmp_path / "long", (f"w{k}" + " 9" * DIM for k in range(60)))
    train(counts, tmp_path / "model", init_from=long_vectors, overwrite=True)
    long_vectors.unlink()
    assert glove_ooc.info(train(counts, tmp_path / "model", epochs=4))["epochs_done"] == 4


def test_fit_puts_words_of_a_topic_together_and_gensim_loads_them(tmp_path):
    lines = [line.replace("w", topic) for topic in "ab" for line in random_lines(ord(topic), 400, 20)]
    work = glove_ooc.fit((line.split() for line in lines), tmp_path / "vectors.txt", dim=DIM)
    vectors = KeyedVectors.load_word2vec_format(tmp_path / "vectors.txt")
    assert vectors.index_to_key == [word for word, _ in words_of(work / "counts.h5")]
    assert vectors.vectors == pytest.approx(state_of(work / "model")[:, :, :DIM].mean(axis=1), rel=1e-5)
    assert all(vectors.most_similar(word, topn=1)[0][0][0] == word[0] for word in vectors.index_to_key)
    assert sorted(path.name for path in work.iterdir()) == ["counts.h5", "model"]
