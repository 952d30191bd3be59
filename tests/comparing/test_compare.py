"""`compare` against its twin, on text with a known change, and under the four guarantees."""

import csv
import os
import random
import shutil
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import glove_ooc
from glove_ooc.cli.group import glove_ooc_group
from glove_ooc.comparing import bands, reading
from tests.helpers import compare_twin as twin
from tests.helpers.common import DIM, room, write_lines

TOPICS = {name: [f"{name}{k}" for k in range(12)] for name in ("river", "money", "sport", "food")}
SMALL = {"memory": room(6 << 20), "threads": 3}  # tens of pieces, and two bands


def document(chance, bank, quirk=None, lines=60):
    """Lines of one topic each, where `bank` goes with one. `quirk` goes with another in each document."""
    quirk = quirk or chance.choice(list(TOPICS))
    for _ in range(lines):
        topic = chance.choice(list(TOPICS))
        words = (
            TOPICS[topic]
            + ["the", "of", "=sum"]
            + ["bank"] * 2 * (topic == bank)
            + ["quirk"] * 6 * (topic == quirk)
        )
        yield " ".join(chance.choices(words, k=chance.randint(0, 24)))


def documents(seed, bank, count=30):
    chance = random.Random(seed)
    return [list(document(chance, bank)) for _ in range(count)]


A, B = documents(1, "river"), documents(2, "money", 40)


def names_here():
    return sorted(path.name for path in Path().iterdir())


def flat(documents):
    return [line for lines in documents for line in lines]


@pytest.fixture(scope="module")
def vectors(tmp_path_factory):
    path = tmp_path_factory.mktemp("vectors") / "vectors.gvt"
    glove_ooc.fit(iter(flat(A + B)), path, dim=DIM, epochs=30, min_count=1, center=True)
    return path


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)


@pytest.fixture
def sides(tmp_path):
    return write_lines(tmp_path / "a.txt", flat(A)), write_lines(tmp_path / "b.txt", flat(B))


def write_table(path, groups):
    """`between` are the documents of each party."""
    with path.open("w", newline="") as file:
        rows = [
            (f"{party}{k}", party, line)
            for party, some in groups.items()
            for k, lines in enumerate(some)
            for line in lines
        ]
        csv.writer(file).writerows([("speech", "party", "text"), *rows])
    return path


def twin_sums(vectors, groups, folds=None, unordered=False):
    counts = dict(glove_ooc.Counts(f"{vectors}.work/counts.h5").words())
    table = dict(zip(counts, glove_ooc.Vectors(vectors)[list(counts)].astype(float), strict=True))
    groups = [[[word for word in line.split() if word in counts] for line in lines] for lines in groups]
    folds = folds(groups) if folds else list(twin.stretch_folds(groups))
    return table, *twin.context_sums(groups, folds, table, counts, counts, unordered)


def assert_ranked_as_the_twin(rows, table, sides, sums):
    assert {row["word"] for row in rows} == {
        word
        for word, each in sums.items()
        if min(each[sides == 0, -1].sum(), each[sides == 1, -1].sum()) >= 50
    }
    for row in rows:
        each = sums[row["word"]]
        assert [row["count_a"], row["count_b"]] == [each[sides == k, -1].sum() for k in (0, 1)]
        assert row["difference"] ** 2 == pytest.approx(twin.difference(each, sides == 0) ** 2, abs=1e-5)
        assert np.log(row["p"]) == pytest.approx(np.log(twin.p_value(each, sides == 0)), abs=0.02)
    p = [row["p"] for row in rows]
    assert p == sorted(p) and [row["q"] for row in rows] == pytest.approx(stats.false_discovery_control(p))
    uses = [twin.use_and_noise(sums[rows[0]["word"]][sides == k])[0] for k in (0, 1)]
    cosines = {word: vector @ (uses[0] - uses[1]) / np.linalg.norm(vector) for word, vector in table.items()}
    del cosines[rows[0]["word"]]
    order = sorted(cosines, key=cosines.get)
    assert rows[0]["near_a"].split() == order[:-6:-1] and rows[0]["near_b"].split() == order[:5]


def test_the_changed_word_comes_first_with_the_words_that_each_side_leans_toward(vectors, sides):
    first = glove_ooc.compare(vectors, *sides)[0]
    assert first["word"] == "bank" and first["q"] < 0.01 and first["difference"] > 0.3
    near = [{word.rstrip("0123456789") for word in first[name].split()} for name in ("near_a", "near_b")]
    assert near[0] == {"river"} and "money" in near[1] and "river" not in near[1]


def test_the_ranking_is_the_twins_also_with_unknown_words_and_one_long_line(vectors, tmp_path, any_budget):
    a, b = [line.replace("of", "of unheard") for line in flat(A)], [" ".join(flat(B))]
    rows = glove_ooc.compare(
        vectors, write_lines(tmp_path / "a.txt", a), write_lines(tmp_path / "b.txt", b), **SMALL
    )
    assert_ranked_as_the_twin(rows, *twin_sums(vectors, [a, b]))


def test_each_file_is_a_fold_however_small_its_pieces(vectors, tmp_path, any_budget):
    groups = [sorted(some[:9], key=lambda lines: -len(" ".join(lines).split())) for some in (A, B)]
    for name, some in zip("ab", groups, strict=True):
        (tmp_path / name).mkdir()
        for k, lines in enumerate(some):
            (tmp_path / name / f"{k}.txt").write_bytes(["\n", "\r\n", "\r"][k % 3].join(lines).encode())

    def by_file(groups):
        return [(9, [[k // 60] * len(line) for k, line in enumerate(lines)]) for lines in groups]

    rows = glove_ooc.compare(vectors, "a", "b")
    assert_ranked_as_the_twin(rows, *twin_sums(vectors, list(map(flat, groups)), by_file))
    assert glove_ooc.compare(vectors, "a", "b", **SMALL) == rows


def test_every_item_of_a_basket_is_a_context(sides, tmp_path, any_budget):
    glove_ooc.fit(sides, tmp_path / "items.gvt", dim=DIM, epochs=5, unordered=True)
    rows = glove_ooc.compare("items.gvt", *sides, **SMALL)
    assert_ranked_as_the_twin(rows, *twin_sums("items.gvt", [flat(A), flat(B)], unordered=True))


def test_leans_and_tests_in_three_groups_are_the_twins(vectors, sides, tmp_path):
    third = flat(documents(3, "sport"))
    corpora = *sides, write_lines(tmp_path / "c.txt", third)
    axis = {"toward": ["river0", "river1"], "minus": "money0"}
    rows = glove_ooc.compare(vectors, *corpora, words=["the", "bank"], seed=5, **axis)
    table, groups, sums = twin_sums(vectors, [flat(A), flat(B), third])
    unit = {word: vector / np.linalg.norm(vector) for word, vector in table.items()}
    axis = (unit["river0"] + unit["river1"]) / 2 - unit["money0"]
    assert [(row["word"], row["group"]) for row in rows] == [
        (w, str(c)) for w in ("the", "bank") for c in corpora
    ]
    for k, row in enumerate(rows):
        each, own = sums[row["word"]], groups == k % 3
        expected = twin.lean(each[own], axis / np.linalg.norm(axis))
        assert (row["lean"], row["low"], row["high"]) == pytest.approx(expected, abs=1e-4)
        assert np.log(row["p"]) == pytest.approx(np.log(twin.p_value(each, own, 5)), abs=0.02)
    assert rows[3]["low"] > rows[5]["high"] and rows[5]["low"] > rows[4]["high"]


def test_a_word_whose_use_goes_by_document_is_no_finding_unless_lines_are_taken_for_documents(
    vectors, tmp_path
):
    chance, table = random.Random(1), tmp_path / "table.csv"
    quirks = {"x": ["river"] * 8 + ["money"] * 4, "y": ["river"] * 4 + ["money"] * 8}  # by Fisher, p is 0.22
    whole = {side: [list(document(chance, "food", quirk)) for quirk in quirks[side]] for side in quirks}
    options = {"column": "text", "by": "party", "document_by": "speech", "words": "quirk"}
    assert glove_ooc.compare(vectors, write_table(table, whole), **options)[0]["p"] > 0.05
    by_line = {side: [[line] for line in flat(some)] for side, some in whole.items()}
    assert glove_ooc.compare(vectors, write_table(table, by_line), **options)[0]["p"] < 0.01


def test_the_bytes_are_the_same_on_any_threads_in_many_bands_and_across_stops(
    vectors, sides, tmp_path, any_budget
):
    glove_ooc.compare(vectors, *sides, output="whole.tsv", threads=1)
    stops, seen = 0, set()
    while not (tmp_path / "parts.tsv").exists():
        try:
            small = {"memory": room((5 + stops % 3) << 20), "threads": 1 + stops % 4}
            glove_ooc.compare(vectors, *sides, output="parts.tsv", max_time=0, **small)
        except glove_ooc.Stopped:
            stops += 1
            seen |= {path.name.split("-")[0][:6] for path in tmp_path.glob("parts.tsv.work/*/*.flat")}
    assert seen == {"tokens", "scores"} and stops > 3
    assert (tmp_path / "parts.tsv").read_bytes() == (tmp_path / "whole.tsv").read_bytes()
    assert names_here() == ["a.txt", "b.txt", "parts.tsv", "whole.tsv"]


def test_phrases_and_the_tokenizer_are_those_of_the_vectors(tmp_path, any_budget):
    a, b = ([line.replace("bank", "River, Bank") for line in flat(some)] for some in (A, B))
    sides = write_lines(tmp_path / "a.txt", a), write_lines(tmp_path / "b.txt", b)
    listed = write_lines(tmp_path / "phrases.txt", ["river bank"])
    glove_ooc.fit(sides, "v.gvt", dim=DIM, epochs=20, tokenizer="words", lowercase=True, phrase_list=listed)
    rows = glove_ooc.compare("v.gvt", *sides, **SMALL)
    assert (rows[0]["word"], rows[0]["count_a"]) == ("river_bank", " ".join(flat(A)).count("bank"))
    assert rows == glove_ooc.compare("v.gvt", iter(a), iter(b))
    assert glove_ooc.compare("v.gvt", *sides, words="River Bank")[0]["p"] == pytest.approx(
        rows[0]["p"], rel=1e-3
    )


def test_a_tables_groups_give_what_two_corpora_give(vectors, sides, tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "_LARGEST_PIECE", 30_000)
    table = write_table(tmp_path / "table.csv", {"old party": B, "": A[:2], "Whig": A[:3], "new": A})
    rows = glove_ooc.compare(vectors, table, column="text", by="party", between=["new", "old party"])
    assert rows.groups == ("new", "old party") and list(rows[0])[4:6] == ["count_new", "count_old party"]
    assert [list(row.values()) for row in rows] == [
        list(row.values()) for row in glove_ooc.compare(vectors, *sides)
    ]


def test_more_than_two_groups_are_named_in_the_refusal_and_leave_nothing(vectors, tmp_path):
    table = write_table(tmp_path / "table.csv", {"x": A, "y": B, "z": A})
    with pytest.raises(glove_ooc.UsageError, match=r"'x', 'y', 'z'.*`between`"):
        glove_ooc.compare(vectors, table, column="text", by="party")
    assert names_here() == ["table.csv"]
    with pytest.raises(glove_ooc.InputError, match=r"no text for 'X'.*other groups are 'x', 'z'"):
        glove_ooc.compare(vectors, table, column="text", by="party", between=["X", "y"])


def test_years_are_binned_in_order_and_a_group_with_too_little_text_is_not_scored(vectors, tmp_path):
    table = write_table(tmp_path / "table.csv", {2001: B[:20], 2009: B[20:], 995: A, 2011: A[:3]})
    options = {"column": "text", "by": "party", "bin": 10, "document_by": "speech"}
    rows = glove_ooc.compare(vectors, table, words="bank", toward="river0", plot="lean.svg", **options)
    assert [(row["group"], row["count"]) for row in rows] == [
        (name, " ".join(flat(some)).count("bank"))
        for name, some in (("990", A), ("2000", B), ("2010", A[:3]))
    ]
    assert rows[0]["low"] > rows[1]["high"]
    assert [rows[2][name] for name in ("lean", "low", "difference", "p", "q", "near")] == [None] * 5 + [""]
    assert "<!-- bank -->" in (tmp_path / "lean.svg").read_text()


def test_the_users_of_an_event_log_are_its_documents_and_may_be_in_both_groups(vectors, tmp_path, capsys):
    events = [
        (f"user{k % 500}", period, item)
        for period, some in (("before", A), ("after", B))
        for k, line in enumerate(flat(some)[:500])
        for item in line.split()
    ]
    pd.DataFrame(events, columns=["user", "period", "item"]).to_csv("log.csv", index=False)
    rows = glove_ooc.compare(vectors, "log.csv", column="item", group_by="user", by="period", quiet=False)
    counts = Counter(period for _, period, item in events if item == "bank")
    assert (rows[0]["word"], rows[0]["count_before"], rows[0]["count_after"]) == (
        "bank",
        counts["before"],
        counts["after"],
    )
    assert capsys.readouterr().err.count("folds of whole documents") == 2


@pytest.mark.parametrize(
    ("lines", "options", "message"),
    [
        (flat(A)[:100], {}, "too little text for a test, which needs 8,000 known tokens"),
        (flat(A), {"min_count": 10**6}, "too little text.*`min_count`"),
        (["nothing known"], {}, "there is no text for"),
    ],
)
def test_too_little_text_is_said_and_not_ranked(vectors, sides, lines, options, message):
    with pytest.raises(glove_ooc.InputError, match=message), warnings.catch_warnings(action="ignore"):
        glove_ooc.compare(vectors, write_lines(sides[0], lines), sides[1], output="out.tsv", **options)
    assert "out.tsv" not in names_here()


def test_empty_corpora_are_called_empty(vectors, tmp_path):
    with pytest.raises(glove_ooc.InputError, match="the input is empty"):
        glove_ooc.compare(vectors, write_lines(tmp_path / "a.txt", []), write_lines(tmp_path / "b.txt", []))


def test_a_few_documents_cannot_make_a_difference_sure(vectors, tmp_path):
    table = write_table(tmp_path / "table.csv", {"x": A[:4], "y": B[:4]})
    with pytest.warns(glove_ooc.GloveWarning, match="no p can be under 0.029"):
        rows = glove_ooc.compare(
            vectors, table, column="text", by="party", document_by="speech", min_count=10
        )
    assert rows[0]["p"] == 2 / 70


@pytest.mark.parametrize(
    ("count", "options", "message"),
    [
        (1, {}, "give two corpora"),
        (2, {"by": "party"}, "`column`"),
        (2, {"toward": "bank"}, "without `words`"),
        (2, {"words": "bank", "toward": "the", "minus": "the"}, "no direction"),
        (2, {"words": "bamk"}, "close spellings: 'bank'"),
        (2, {"words": "bank", "toward": "the", "plot": "lean.txt"}, "kind of picture"),
        (2, {"output": "out.csv"}, "TSV or Parquet"),
    ],
)
def test_a_wrong_question_is_refused_before_any_text_is_read(
    vectors, sides, count, options, message, monkeypatch
):
    monkeypatch.delattr(reading.Reader, "complete")
    with pytest.raises(glove_ooc.GloveError, match=message):
        glove_ooc.compare(vectors, *sides[:count], **options)
    assert names_here() == ["a.txt", "b.txt"]


def test_another_question_uses_the_stored_text_but_not_the_stored_scores(
    vectors, sides, monkeypatch, any_budget
):
    def failing(*arguments, store=bands._store):
        store(*arguments)
        raise glove_ooc.Stopped("stopped", 75)

    expected = glove_ooc.compare(vectors, *sides, seed=2)
    with monkeypatch.context() as patch, pytest.raises(glove_ooc.Stopped):
        patch.setattr(bands, "_store", failing)
        glove_ooc.compare(vectors, *sides, output="out.tsv", **SMALL)
    monkeypatch.delattr(reading.Reader, "_read")
    assert glove_ooc.compare(vectors, *sides, output="out.tsv", seed=2) == expected


def test_mending_a_file_of_the_second_corpus_keeps_the_work_on_the_first(
    vectors, sides, monkeypatch, any_budget
):
    shutil.copy(sides[1], "good.txt")
    sides[1].write_bytes(sides[1].read_bytes().replace(b"bank", b"the") + b"\xff")
    with pytest.raises(glove_ooc.InputError):
        glove_ooc.compare(vectors, *sides, output="out.tsv", **SMALL)
    shutil.move("good.txt", sides[1])
    expected, read = glove_ooc.compare(vectors, *sides), []

    def noting(self, at, runtime, go_on=reading.Reader._read):
        read.append((at.corpus, at.consumed))
        return go_on(self, at, runtime)

    monkeypatch.setattr(reading.Reader, "_read", noting)
    assert glove_ooc.compare(vectors, *sides, output="out.tsv") == expected and read == [(1, 0)]


def test_files_hold_the_rows_that_python_gets_and_words_stay_text(vectors, sides):
    rows = pd.DataFrame(glove_ooc.compare(vectors, *sides, output="out.parquet"))
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet"), rows, check_dtype=False)
    glove_ooc.compare(vectors, *sides, output="out.tsv")
    text = pd.read_csv("out.tsv", sep="\t")
    assert text.word.tolist() == rows.word.replace("=sum", "'=sum").tolist() and "=sum" in rows.word.tolist()
    np.testing.assert_allclose(text.q, rows.q, rtol=1e-5)


def test_the_command_takes_several_words_after_one_flag_and_prints_a_table(vectors, sides, capfd):
    words = (
        "--words",
        "bank",
        "the",
        "--toward",
        "river0",
        "river1",
        "--minus",
        "money0",
        "--words=of",
        "--quiet",
    )
    glove_ooc_group.main(["compare", str(vectors), "a.txt", "b.txt", *words], standalone_mode=False)
    head, *lines = map(str.split, capfd.readouterr().out.splitlines())
    rows = glove_ooc.compare(
        vectors, "a.txt", "b.txt", words=["bank", "the", "of"], toward=["river0", "river1"], minus="money0"
    )
    assert head == list(rows[0])
    assert [line[:4] for line in lines] == [
        [r["word"], r["group"], f"{r['count']:,}", f"{r['lean']:.3f}"] for r in rows
    ]
    glove_ooc_group.main(["compare", str(vectors), "a.txt", "b.txt", "--quiet"], standalone_mode=False)
    assert len(lines := capfd.readouterr().out.splitlines()) == 21 and lines[1].startswith("bank ")
