import numpy as np
import pytest
from gensim.models import KeyedVectors
from vectors_support import RUNTIME, TINY

from glove_ooc.errors import InputError, UsageError
from glove_ooc.queries.evaluation import evaluate
from glove_ooc.queries.sets import read_set
from glove_ooc.runtime.execution import Runtime
from glove_ooc.vectors.opening import open_source


def saved(folder, words, values):
    vectors = KeyedVectors(values.shape[1])
    vectors.add_vectors(words, values)
    vectors.save_word2vec_format(str(folder / "v.bin"), binary=True)
    return vectors


def scores(folder, sets, restrict=None):
    with open_source(folder / "v.bin", Runtime(TINY.room, 2)) as source:
        return evaluate(source, sets, restrict, RUNTIME)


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


@pytest.mark.parametrize(
    "text",
    [
        "# a comment\ncat\t개\t7.5\n\nold\tnew\t1\n",
        "\ufeffWord 1,Word 2,Human (mean)\r\ncat,개,7.5\r\nold,new,1\r\n,,\r\n",
        'w1;w2;score\r"cat";"개";7,5\rold;new;1,0',
        "cat  개 7.5 \nold new 1e0\n",
        "word1\tword2\tPOS\tSimLex999\tconc\ncat\t개\tN\t7.5\t4\nold\tnew\tA\t1\t2\n",
        ",word1,word2,score\n0,cat,개,7.5\n1,old,new,1\n",
    ],
)
def test_layouts_of_similarity_sets(tmp_path, capsys, text):
    (tmp_path / "set").write_bytes(text.encode())
    items = read_set(tmp_path / "set", RUNTIME).items
    assert [(*item.words, item.rating) for item in items] == [("cat", "개", 7.5), ("old", "new", 1)]
    assert not capsys.readouterr().err


@pytest.mark.parametrize(
    ("text", "section"),
    [(": s\na b c d\n", "s"), ("# s\r\na\tb\tc\td\r\n", "s"), ("word1,word2,word3,target\na,b,c,d", "")],
)
def test_layouts_of_analogy_sets(tmp_path, text, section):
    (tmp_path / "set").write_bytes(text.encode())
    (item,) = read_set(tmp_path / "set", RUNTIME).items
    assert (item.words, item.section) == (tuple("abcd"), section)


def test_bad_sets_are_explained(tmp_path, capsys):
    path = tmp_path / "set"
    path.write_text("e f n/a\na b 1\nc d 2\n")
    assert len(read_set(path, RUNTIME).items) == 2
    assert "line 1" in capsys.readouterr().err
    for data, message in [(b"", "not a test set"), (b"a\nb\n", "line 1"), (b"a b 1\n\xe9 b 2", "2.*UTF-8")]:
        path.write_bytes(data)
        with pytest.raises(InputError, match=message):
            read_set(path, RUNTIME)


@pytest.mark.parametrize(
    ("name", "kind", "items", "sections"),
    [
        ("questions-words.txt", "analogy", 19_544, 14),
        ("kor_analogy_semantic.txt", "analogy", 420, 2),
        ("wordsim353.tsv", "similarity", 353, 1),
        ("simlex999.txt", "similarity", 999, 1),
        ("kor_ws353.csv", "similarity", 323, 1),
    ],
)
def test_published_sets(name, kind, items, sections, data):
    found = read_set(data / "eval" / name, RUNTIME)
    assert (found.kind, len(found.items), found.unreadable) == (kind, items, [])
    assert len({item.section for item in found.items}) == sections
