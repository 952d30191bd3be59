import json
from functools import partial

import numpy as np
import pytest
from click.testing import CliRunner
from gensim.models import KeyedVectors
from scipy import stats

import glove_ooc
from glove_ooc.cli.group import glove_ooc_group
from glove_ooc.errors import UsageError
from glove_ooc.scoring.evaluation import Evaluation
from glove_ooc.scoring.sets import read_set
from glove_ooc.settings import ExportSettings, ScoreSettings
from glove_ooc.vectors.model_source import ModelSource
from glove_ooc.vectors.open import open_source
from tests.helpers.vectors import RUNTIME, MemoryModel


def saved(folder, words, values, name="v.bin"):
    vectors = KeyedVectors(values.shape[1])
    vectors.add_vectors(words, values)
    vectors.save_word2vec_format(str(folder / name), binary=True)
    return vectors


def scores(folder, sets, restrict=None):
    with open_source(folder / "v.bin") as source:
        return Evaluation(
            [read_set(path, RUNTIME) for path in sets], ScoreSettings(restrict_vocab=restrict)
        ).scores(source, RUNTIME)


def assert_agrees(score, vectors, restrict):
    if score.kind == "similarity":
        _, rho, unknown = vectors.evaluate_word_pairs(score.set, restrict_vocab=restrict)
        assert score.score == pytest.approx(rho[0], abs=1e-4)
        assert 1 - score.covered / score.total == pytest.approx(unknown / 100)
        return
    accuracy, sections = vectors.evaluate_word_analogies(score.set, restrict_vocab=restrict)
    assert score.score == pytest.approx(accuracy)
    assert [(s.name, round((s.score or 0) * s.covered), s.covered) for s in score.sections] == [
        (s["section"], len(s["correct"]), len(s["correct"] + s["incorrect"])) for s in sections[:-1]
    ]


@pytest.mark.parametrize("restrict", [None, 150])
def test_scores_agree_with_gensim(tmp_path, restrict):
    rng = np.random.default_rng(2)
    grid = [(stem, form) for stem in range(40) for form in range(4)]
    stems, forms = rng.normal(size=(40, 12)), rng.normal(size=(4, 12))
    words = [f"{case}{stem}가{form}" for case in "wW" for stem, form in grid]
    values = np.array([stems[s] + forms[f] for s, f in grid] * 2) + rng.normal(0, 0.5, (len(words), 12))
    order = rng.permutation(len(words))
    vectors = saved(tmp_path, [words[k] for k in order], values[order])
    lines = []
    for form in (1, 2, 3):
        lines.append(f": form {form}")
        lines += [f"w{a}가0 W{a}가{form} w{b}가0 w{b}가{form}" for a, b in rng.integers(0, 42, (200, 2))]
    (tmp_path / "a.txt").write_text("\n".join(lines), "utf-8")
    pairs = [f"w{a}가0\tW{b}가1\t{rating % 7}" for a, b, rating in rng.integers(0, 42, (200, 3))]
    (tmp_path / "s.tsv").write_text("\n".join(pairs), "utf-8")

    found = scores(tmp_path, [tmp_path / "a.txt", tmp_path / "s.tsv", tmp_path / "a.txt"], restrict)
    assert [score.total for score in found] == [600, 200, 600]
    assert 0.1 < found[0].score < 0.9
    for score in found:
        assert_agrees(score, vectors, restrict or 300_000)


def test_nothing_covered_has_no_score(tmp_path):
    saved(tmp_path, ["x", "y"], np.eye(2))
    (tmp_path / "a.txt").write_text("a b c d\n")
    (tmp_path / "s.txt").write_text("a b 1\n")
    found = scores(tmp_path, [tmp_path / "a.txt", tmp_path / "s.txt"])
    assert [(score.score, score.covered, score.total) for score in found] == [(None, 0, 1)] * 2
    with pytest.raises(UsageError, match="--restrict-vocab"):
        scores(tmp_path, [tmp_path / "a.txt"], 0)


def random_vectors(folder, name="v.bin", seed=0, words=300):
    values = np.random.default_rng(seed).normal(size=(words, 6)).astype(np.float32)
    saved(folder, [str(k) for k in range(words)], values, name)
    return values / np.linalg.norm(values, axis=1, keepdims=True)


def rated_pairs(folder, unit, size=150):
    """Pairs whose ratings follow the cosines loosely. Ten more have an unknown word."""
    rng = np.random.default_rng(5)
    pairs = rng.integers(0, len(unit), (size, 2))
    ratings = np.round(3 * cosines(unit, pairs) + rng.normal(size=size))
    lines = [f"{a}\t{b}\t{r}" for (a, b), r in zip(pairs, ratings, strict=True)] + ["7\tx\t1"] * 10
    (folder / "s.tsv").write_text("\n".join(lines))
    return pairs, ratings


def cosines(unit, pairs):
    return np.array([unit[a] @ unit[b] for a, b in pairs]).round(6)


def scipy_interval(*columns, statistic):
    found = stats.bootstrap(
        columns, statistic, paired=True, method="percentile", n_resamples=500, random_state=0
    )
    return pytest.approx(tuple(found.confidence_interval), abs=0.04)


def rho(x, y, axis=-1):
    x, y = (stats.zscore(stats.rankdata(column, axis=axis), axis=axis) for column in (x, y))
    return (x * y).mean(axis=axis)


def test_intervals_and_differences_agree_with_scipy(tmp_path):
    unit, other = random_vectors(tmp_path), random_vectors(tmp_path, "other.bin", 1)
    pairs, ratings = rated_pairs(tmp_path, unit)
    vectors, own, others = glove_ooc.Vectors(tmp_path / "v.bin"), cosines(unit, pairs), cosines(other, pairs)
    first, second = vectors.evaluate(tmp_path / "s.tsv", compare=tmp_path / "other.bin")
    assert first.interval == scipy_interval(own, ratings, statistic=rho)
    assert (first.difference, second.vectors) == (None, str(tmp_path / "other.bin"))
    assert second.difference == pytest.approx(rho(others, ratings) - rho(own, ratings), abs=1e-3)
    assert second.difference_interval == scipy_interval(
        others, own, ratings, statistic=lambda b, a, r, axis: rho(b, r) - rho(a, r)
    )
    assert vectors.evaluate(tmp_path / "s.tsv") == [first]
    assert vectors.evaluate(tmp_path / "s.tsv", seed=2)[0].interval != first.interval
    assert vectors.evaluate(tmp_path / "s.tsv", resamples=0)[0].interval is None


@pytest.mark.parametrize("unknown", ["zeros", "spelling"])
def test_unknown_words_are_named_and_can_be_scored(tmp_path, capsys, unknown):
    unit = random_vectors(tmp_path)
    pairs, ratings = rated_pairs(tmp_path, unit)
    nearest = next(k for k in np.argsort(-unit @ (unit[1] - unit[0] + unit[2])) if k > 2)
    (tmp_path / "a.txt").write_text(f": s\n0 1 2 {nearest}\n0 1 2 x\nx 1 2 3\nx x x x\n")
    vectors = glove_ooc.Vectors(tmp_path / "v.bin", quiet=False)
    pair, analogy = vectors.evaluate(tmp_path / "s.tsv", tmp_path / "a.txt", unknown=unknown)
    assert pair.score == pytest.approx(
        rho([*cosines(unit, pairs), *[0] * 10], [*ratings, *[1] * 10]), abs=1e-3
    )
    assert (pair.covered, pair.unknown, pair.unknown_words, pair.unknown_examples) == (
        150,
        "zeros",
        1,
        ("x",),
    )
    assert (analogy.score, analogy.covered, analogy.sections[0].score) == (0.25, 1, 0.25)
    said = capsys.readouterr().err
    assert "such as 'x'; 10 of its 160 items get a cosine of 0" in said
    assert ("no n-grams" in said) == (unknown == "spelling")


def test_sessions_agree_with_a_plain_ranking(tmp_path):
    model = MemoryModel([], 1500, 5)
    model.counts = 5000 // np.arange(1, 1501)
    model.word[700:720], model.context[700:720] = model.word[3], model.context[3]  # ties go to the earlier
    unit = model.mean.astype(float) / np.linalg.norm(model.mean.astype(float), axis=1, keepdims=True)
    rng, cases = np.random.default_rng(0), []
    for last in [*rng.integers(0, 1500, 600), *[3] * 40]:
        ranking = [k for k in np.argsort(-(unit @ unit[last]).round(9), kind="stable")[:30] if k != last]
        cases.append((last, ranking[rank := rng.integers(25)], rank < 7))
    lines = [f"{'w9 ' * (k % 4)}w{last}\tw{then}" for k, (last, then, _) in enumerate(cases)]
    (tmp_path / "s.tsv").write_text("\n".join([*lines, "w1\tw1", "w1 new\tw0"]))
    evaluation = Evaluation([read_set(tmp_path / "s.tsv", RUNTIME)], ScoreSettings(recall_at=7))
    (score,) = evaluation.scores(ModelSource(model, ExportSettings()), RUNTIME)
    last, then, right = np.array(cases).T
    assert (score.kind, score.covered, score.total) == ("sessions", 640, 641)
    assert score.score == pytest.approx(right.sum() / 641)
    tail = model.counts[last] <= 10
    assert score.sections[0].score == pytest.approx(right[tail].sum() / (tail.sum() + 1))
    popular = sum(b in [k for k in range(8) if k != a][:7] for a, b in zip(last, then, strict=True))
    assert score.baseline == pytest.approx((popular + 1) / 641)


def test_the_command_sets_models_side_by_side(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rated_pairs(tmp_path, random_vectors(tmp_path))
    random_vectors(tmp_path, "other.bin", 1)
    run = partial(CliRunner().invoke, glove_ooc_group, catch_exceptions=False)
    arguments = ["eval", "v.bin", "s.tsv", "--compare", "other.bin", "--resamples", "20"]
    first, second = json.loads(run([*arguments, "--json"]).stdout)
    assert first.keys() >= {"set", "kind", "score", "covered", "total", "sections"}
    _, name, one, two = (line.split() for line in run(arguments).stdout.splitlines())
    assert (name, one[:4]) == (["s.tsv"], ["v.bin", f"{first['score']:.3f}", "150", "160"])
    assert (two[0], two[7]) == ("other.bin", f"{second['score'] - first['score']:+.3f}")


def test_sentences_without_any_token_are_refused(tmp_path):
    (tmp_path / "v.txt").write_text("a 1 2\n")
    (tmp_path / "set.tsv").write_text("!!!\t???\t1\n...\t!\t2\n")
    with pytest.raises(glove_ooc.InputError, match="no tokens"):
        glove_ooc.Vectors(tmp_path / "v.txt").evaluate(
            tmp_path / "set.tsv", kind="sentences", tokenizer="words"
        )


@pytest.mark.parametrize("stored", ["whole_milk", "whole milk"])
def test_a_name_with_a_space_is_found_in_a_vector_file(tmp_path, stored):
    (tmp_path / "v.txt").write_text(f"tea 1 0\n{stored} 1 1\nnail -1 0\n")
    (tmp_path / "set.csv").write_text("Whole Milk,tea,9\nwhole milk,nail,2\ntea,nail,1\n")
    (score,) = glove_ooc.Vectors(tmp_path / "v.txt").evaluate(tmp_path / "set.csv", resamples=0)
    assert (score.covered, score.score) == (3, pytest.approx(1))
