"""`eval --kind recommendations`: its scores, and its guard against scoring what was trained on."""

import gzip
import math

import pytest

import glove_ooc
from tests.helpers.common import DIM, cli, write_lines
from tests.helpers.shops import Shop, read_lists, shop_lines

KIND = {"kind": "recommendations"}
BY = {
    "vectors and counts": "both",
    "vectors alone": "vectors",
    "counts alone": "counts",
    "popularity alone": "popularity",
}


def naive_metrics(ranks):
    gains = (lambda rank: 1, lambda rank: 1 / math.log2(rank + 1), lambda rank: 1 / rank)
    return [sum(gain(rank) for rank in ranks if rank) / len(ranks) for gain in gains]


def rank_of(answer, found):
    items = [item for item, _ in found]
    return items.index(answer) + 1 if answer in items else 0


@pytest.mark.parametrize(("preset", "repeats"), [("sessions", True), ("baskets", False)])
def test_each_ranking_has_the_twins_metrics(shops, preset, repeats):
    shop, twin = shops[preset], shops[preset].twin()
    (score,) = glove_ooc.Vectors(shop.vectors).evaluate(
        shop.corpus, counts=shop.counts, repeats=repeats, recall_at=30, **KIND
    )
    cases = [(items[:-1], items[-1]) for items in map(str.split, shop.lines) if len(items) > 1]
    in_tail = [twin.rows.get(answer, math.inf) >= len(twin.rows) // 5 for _, answer in cases]
    assert [ranking.by for ranking in score.rankings] == list(BY)
    for each in score.rankings:
        ranks = [
            rank_of(answer, twin.recommend(history, 30, repeats, BY[each.by])) for history, answer in cases
        ]
        assert [each.hit_rate, each.ndcg, each.mrr] == pytest.approx(naive_metrics(ranks))
        tail = naive_metrics([rank for rank, is_tail in zip(ranks, in_tail, strict=True) if is_tail])
        assert [each.tail_hit_rate, each.tail_ndcg, each.tail_mrr] == pytest.approx(tail)
    assert (score.score, score.baseline) == (score.rankings[0].hit_rate, score.rankings[-1].hit_rate)
    assert (score.total, score.sections[0].total) == (len(cases), sum(in_tail))
    assert score.covered == sum(answer in twin.rows for _, answer in cases)
    error = math.sqrt(score.score * (1 - score.score) / len(cases))
    assert score.interval == pytest.approx(
        (score.score - 2 * error, score.score + 2 * error), abs=0.4 * error
    )


def test_the_command_scores_the_lists_that_recommend_writes(shop, tmp_path):
    cases = [items for items in map(str.split, shop.lines) if len(items) > 1]
    glove_ooc.recommend(
        shop.vectors, [items[:-1] for items in cases], tmp_path / "next.tsv", n=20, counts=shop.counts
    )
    ranks = [
        rank_of(items[-1], found)
        for items, found in zip(cases, read_lists(tmp_path / "next.tsv").values(), strict=True)
    ]
    shown = cli("eval", shop.vectors, shop.corpus, "--kind", "recommendations", "--counts", shop.counts)
    (row,) = [line.split()[3:6] for line in shown.stdout.splitlines() if "vectors and counts" in line]
    assert row == [f"{value:.1%}" for value in naive_metrics(ranks)]
    assert "count as misses without --repeats" in shown.stderr


def test_models_are_compared_case_by_case(shops):
    shop, others = shops["sessions"], [shops["baskets"].vectors, shops["sessions"].vectors]
    first, other, same = glove_ooc.Vectors(shop.vectors).evaluate(shop.corpus, compare=others, **KIND)
    assert other.difference == pytest.approx(other.score - first.score)
    assert other.difference_interval[0] < other.difference < other.difference_interval[1]
    assert (same.difference, same.difference_interval) == (0, (0, 0))


def test_vectors_or_counts_that_saw_the_answers_are_refused(shop, tmp_path):
    whole = Shop(tmp_path, "sessions")
    (tmp_path / "copy.txt.gz").write_bytes(gzip.compress(whole.corpus.read_bytes()))
    for vectors, histories, counts in [
        (whole.vectors, whole.corpus, None),
        (whole.vectors, tmp_path / "copy.txt.gz", None),
        (shop.vectors, whole.corpus, whole.counts),
    ]:
        with pytest.raises(glove_ooc.InputError, match="make it with `hold_out` 1"):
            glove_ooc.Vectors(vectors).evaluate(histories, counts=counts, **KIND)
    with pytest.warns(glove_ooc.GloveWarning, match="was made from other histories"):
        glove_ooc.Vectors(whole.vectors).evaluate(write_lines(tmp_path / "new.txt", shop_lines(5)), **KIND)


def test_vectors_that_may_have_seen_the_answers_are_warned_of(shop, tmp_path):
    glove_ooc.export(shop.vectors, tmp_path / "plain.txt")
    with pytest.warns(glove_ooc.GloveWarning, match="does not say what it was made from"):
        glove_ooc.Vectors(tmp_path / "plain.txt").evaluate(shop.corpus, **KIND)
    warm = Shop(tmp_path, "sessions", hold_out=1, init_from=shop.vectors)
    with pytest.warns(glove_ooc.GloveWarning, match="init_from"):
        glove_ooc.Vectors(warm.vectors).evaluate(shop.corpus, **KIND)


def test_a_log_is_scored_as_it_was_grouped(tmp_path):
    events = [
        (user, time, item)
        for user, line in enumerate(shop_lines(1))
        for time, item in enumerate(line.split())
    ]
    log = write_lines(
        tmp_path / "log.csv", ["user,day,time,item", *(f"{u},{u % 9},{-t},{i}" for u, t, i in events)]
    )
    columns = {"column": "item", "group_by": "user", "order_by": "time"}
    glove_ooc.fit(log, tmp_path / "log.gvt", hold_out=1, dim=DIM, epochs=1, **columns)
    vectors = glove_ooc.Vectors(tmp_path / "log.gvt")
    assert vectors.evaluate(log, **KIND) == vectors.evaluate(log, **KIND, **columns)
    for other in ({"group_by": "day"}, {"column": "item", "group_by": "user"}, {"missing": "i1"}):
        with pytest.raises(glove_ooc.InputError, match="held out other items"):
            vectors.evaluate(log, **KIND, **other)


def test_options_of_the_other_kinds_are_refused(shop, tmp_path):
    vectors = glove_ooc.Vectors(shop.vectors)
    with pytest.raises(glove_ooc.UsageError, match="restrict_vocab"):
        vectors.evaluate(shop.corpus, restrict_vocab=5, **KIND)
    with pytest.raises(glove_ooc.UsageError, match="`repeats` is only for"):
        vectors.evaluate(shop.corpus, repeats=True)
    with pytest.raises(glove_ooc.InputError, match="no history has two items"):
        vectors.evaluate(write_lines(tmp_path / "short.txt", ["i1", "i2"]), **KIND)
