"""`recommend` and `Vectors.recommend` against their NumPy twin, however the work is cut up."""

import contextlib
import random
import zipfile
from unittest import mock

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import glove_ooc
from glove_ooc.recommending import links, lists, votes
from glove_ooc.search import tuned
from glove_ooc.search.lists import StoredLists
from tests.helpers.common import DIM, cli, room, write_lines
from tests.helpers.recommend_twin import Twin
from tests.helpers.shops import Shop, read_lists, shop_lines

LONG = " ".join(shop_lines(3, lines=30))
HISTORIES = [*shop_lines(2, lines=60), "", "new things", "i1 new i7 i1 unseen", LONG]


def assert_like_twin(found, twin, history, n, repeats=False):
    expected = twin.recommend(history.split(), n, repeats)
    assert [item for item, _ in found] == [item for item, _ in expected]
    assert [score for _, score in found] == pytest.approx(
        [score for _, score in expected], rel=2e-5, abs=2e-6
    )


@pytest.fixture
def histories(tmp_path):
    return write_lines(tmp_path / "histories.txt", HISTORIES)


@pytest.fixture
def small_batches(monkeypatch):
    for name, size in {"_ROUND_ITEMS": 100, "_BATCH_ITEMS": 40, "_BATCH_ENTRIES": 700}.items():
        monkeypatch.setattr(lists, name, size)
    monkeypatch.setattr(votes, "_ITEMS_AT_ONCE", 9)


@pytest.mark.parametrize("preset", ["sessions", "baskets"])
@pytest.mark.parametrize("with_counts", [False, True])
@pytest.mark.parametrize(("repeats", "n"), [(False, 10), (True, 3), (False, 150)])
def test_the_lists_are_the_twins(shops, histories, tmp_path, preset, with_counts, repeats, n):
    shop, options = (
        shops[preset],
        {"n": n, "repeats": repeats, "counts": shops[preset].counts if with_counts else None},
    )
    result = glove_ooc.recommend(shop.vectors, histories, tmp_path / "next.tsv", **options)
    written = read_lists(tmp_path / "next.tsv")
    in_memory = glove_ooc.Vectors(shop.vectors).recommend([line.split() for line in HISTORIES], **options)
    for number, (history, found) in enumerate(zip(HISTORIES, in_memory, strict=True), 1):
        assert_like_twin(written[str(number)], shop.twin(with_counts), history, n, repeats)
        assert_like_twin(found, shop.twin(with_counts), history, n, repeats)
    known = [[item in shop.twin().rows for item in line.split()] for line in HISTORIES]
    assert (result.histories, result.popular) == (len(HISTORIES), sum(not any(line) for line in known))
    assert result.unknown_items == sum(line.count(False) for line in known)


def test_only_an_items_strongest_links_vote(tmp_path):
    names = ["hub", *(f"s{k}" for k in range(links.MOST_LINKS + 100))]
    lines = [f"hub {name}" for k, name in enumerate(names[1:]) for _ in range(1 + k % 7)]
    counts = glove_ooc.count(iter(lines), tmp_path / "counts.h5", preset="sessions")
    names = [name for name, _ in glove_ooc.Counts(counts).words()]
    np.save(tmp_path / "items.npy", values := np.random.default_rng(1).random((len(names), DIM), np.float32))
    write_lines(tmp_path / "items.words.txt", names)
    found = glove_ooc.Vectors(tmp_path / "items.npy").recommend("hub", n=len(names), counts=counts)
    assert_like_twin(found, Twin(names, values, [0] * len(names), "sessions", counts), "hub", len(names))


def test_the_bytes_depend_on_no_budget_threads_or_batches(shop, histories, tmp_path, any_budget, request):
    glove_ooc.recommend(shop.vectors, histories, tmp_path / "roomy.tsv", counts=shop.counts, threads=1)
    request.getfixturevalue("small_batches")
    glove_ooc.recommend(
        shop.vectors, histories, tmp_path / "tight.tsv", counts=shop.counts, threads=3, memory=room(60_000)
    )
    assert (tmp_path / "tight.tsv").read_bytes() == (tmp_path / "roomy.tsv").read_bytes()


@pytest.mark.parametrize("piped", [False, True])
def test_interrupted_runs_keep_their_lists(shop, histories, tmp_path, small_batches, monkeypatch, piped):
    glove_ooc.recommend(shop.vectors, histories, tmp_path / "whole.tsv", counts=shop.counts)
    stored, append = [], StoredLists.append

    def append_and_stop(self, keys):
        append(self, keys)
        stored.append(len(keys))
        if len(stored) % 4 == 0:
            raise KeyboardInterrupt

    monkeypatch.setattr(StoredLists, "append", append_and_stop)
    while not (tmp_path / "next.tsv").exists():
        with contextlib.suppress(KeyboardInterrupt):
            glove_ooc.recommend(
                shop.vectors,
                iter(HISTORIES) if piped else histories,
                tmp_path / "next.tsv",
                counts=shop.counts,
            )
    assert len(stored) > 8
    assert sum(stored) == 2 * len(HISTORIES)  # each was searched once, and blended once
    assert (tmp_path / "next.tsv").read_bytes() == (tmp_path / "whole.tsv").read_bytes()
    assert not (tmp_path / "next.tsv.work").exists()


def test_another_stream_does_not_get_the_stored_lists(shop, tmp_path, small_batches, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(lists.Lister, "blend", mock.Mock(side_effect=KeyboardInterrupt))
        glove_ooc.recommend(shop.vectors, iter(HISTORIES), tmp_path / "next.tsv", counts=shop.counts)
    glove_ooc.recommend(shop.vectors, iter(["i5 i11"]), tmp_path / "next.tsv", counts=shop.counts)
    assert_like_twin(read_lists(tmp_path / "next.tsv")["1"], shop.twin(), "i5 i11", 10)


def test_an_item_without_a_vector_is_no_guide_and_is_not_offered(tmp_path):
    shop = Shop(tmp_path, "sessions")
    vectors = glove_ooc.Vectors(shop.vectors)
    assert "lonely" not in dict(vectors.recommend(["i1"], n=1000, counts=shop.counts))
    most_frequent = [word for word, _ in glove_ooc.Counts(shop.counts).words()][:3]
    assert [item for item, _ in vectors.recommend(["lonely"], n=3, counts=shop.counts)] == most_frequent


def test_counts_are_matched_with_the_vectors_by_name(shop, tmp_path):
    vectors, names = glove_ooc.Vectors(shop.vectors), list(glove_ooc.Vectors(shop.vectors))[150::-1]
    np.save(tmp_path / "some.npy", vectors[names])
    write_lines(tmp_path / "some.words.txt", names)
    found = glove_ooc.Vectors(tmp_path / "some.npy").recommend("i0 i6 i12", counts=shop.counts)
    assert_like_twin(found, shop.twin(vectors=tmp_path / "some.npy"), "i0 i6 i12", 10)
    other = glove_ooc.count(iter(["tea milk"]), tmp_path / "other.h5", min_count=1)
    with pytest.raises(glove_ooc.InputError, match="those that trained it"):
        vectors.recommend("i0", counts=other)


def test_the_preset_of_the_vectors_chooses_the_weights_unless_one_is_given(shops):
    vectors = glove_ooc.Vectors(shops["baskets"].vectors)
    forth, back = (dict(vectors.recommend(history)) for history in ("i0 i1 i2 i2", "i2 i1 i0"))
    assert forth == pytest.approx(back)
    assert vectors.recommend("i0 i1 i2", preset="sessions") != vectors.recommend(
        "i2 i1 i0", preset="sessions"
    )


def test_one_history_is_a_list_of_items_or_a_line(shop):
    vectors = glove_ooc.Vectors(shop.vectors)
    assert (
        vectors.recommend(["i1", "i2"])
        == vectors.recommend("i1 i2")
        == vectors.recommend([("i1", "i2"), []])[0]
    )
    assert vectors.recommend([]) == vectors.recommend([404])
    with pytest.raises(glove_ooc.UsageError, match="item"):
        vectors.recommend(["i1", 2.5])
    for table in ({"user": ["i1"]}, pa.table({"item": ["i1"]})):
        with pytest.raises(glove_ooc.UsageError, match="a list of items"):
            vectors.recommend(table)


def write_log(path, lines):
    events = [
        f"user {user},{item},{time}"
        for user, line in enumerate(lines)
        for time, item in enumerate(line.split())
    ]
    random.Random(1).shuffle(events)
    return write_lines(path, ["user,item,time", *events])


def test_a_log_is_read_with_the_columns_of_its_vectors_and_its_groups_are_named(tmp_path):
    lines = shop_lines(1)
    log = write_log(tmp_path / "log.csv", lines)
    glove_ooc.fit(
        log, tmp_path / "log.gvt", column="item", group_by="user", order_by="time", dim=DIM, epochs=1
    )
    glove_ooc.recommend(tmp_path / "log.gvt", log, tmp_path / "next.parquet", n=2)
    expected = glove_ooc.Vectors(tmp_path / "log.gvt").recommend([line.split() for line in lines], n=2)
    rows = [(f"user {user}", *each) for user, found in enumerate(expected) for each in found]
    table = pq.read_table(tmp_path / "next.parquet")
    assert table.column_names == ["group", "item", "score"]
    written = [tuple(row.values()) for row in table.to_pylist()]
    assert sorted(written, key=lambda row: row[0]) == sorted(rows, key=lambda row: row[0])
    assert glove_ooc.recommend(tmp_path / "log.gvt", iter(lines[:1]), n=2).rows == tuple(
        (1, *each) for each in expected[0]
    )


@pytest.mark.parametrize("delimiter", [None, "::"])
def test_a_log_is_known_by_its_content_whatever_its_name(tmp_path, delimiter):
    lines, vectors = shop_lines(1, lines=40), tmp_path / "log.gvt"
    log = write_log(tmp_path / "log.csv", lines)
    plain = write_lines(tmp_path / "log.dat", log.read_text().replace(",", delimiter or "\t").splitlines())
    columns = {"column": "item", "group_by": "user", "order_by": "time"}
    glove_ooc.fit(plain, vectors, delimiter=delimiter, dim=DIM, epochs=1, **columns)
    rows = [
        dict(zip(("user", "item", "time"), row.split(","), strict=True))
        for row in log.read_text().splitlines()[1:]
    ]
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "log.parquet")
    with zipfile.ZipFile(tmp_path / "log.zip", "w") as archive:
        archive.write(plain, plain.name)
    expected = glove_ooc.recommend(vectors, log, **columns).rows
    for histories in (plain, log, tmp_path / "log.parquet", tmp_path / "log.zip", rows):
        assert glove_ooc.recommend(vectors, histories).rows == expected
    assert glove_ooc.recommend(vectors, plain, session_gap="1h").rows == expected
    spaced = glove_ooc.recommend(vectors, write_lines(tmp_path / "lines.txt", lines))
    listed = write_lines(tmp_path / "lists.txt", [line.replace(" ", ",") for line in lines])
    assert spaced == glove_ooc.recommend(vectors, iter(lines))
    assert spaced == glove_ooc.recommend(vectors, listed, delimiter=",")


def test_an_approximate_search_leaves_out_the_history_and_reports_its_recall(tmp_path, monkeypatch):
    pytest.importorskip("faiss")
    monkeypatch.setattr(tuned, "_WORTH_AN_INDEX", 0)
    monkeypatch.setattr(tuned, "SAMPLE", 50)
    chance = np.random.default_rng(1)
    values = chance.normal(size=(200, 1, DIM)) + 0.4 * chance.normal(size=(200, 100, DIM))
    np.save(tmp_path / "items.npy", values.reshape(-1, DIM).astype(np.float32))
    write_lines(tmp_path / "items.words.txt", range(20_000))
    lines = [[str(100 * topic + k) for k in chance.integers(100, size=4)] for topic in range(200)]
    result = glove_ooc.recommend(
        tmp_path / "items.npy", lines, tmp_path / "next.tsv", n=5, approximate=True, recall=0.5
    )
    exact = glove_ooc.Vectors(tmp_path / "items.npy").recommend(lines, n=5)
    found = [dict(each).keys() for each in read_lists(tmp_path / "next.tsv").values()]
    assert not any(items & set(line) for items, line in zip(found, lines, strict=True))
    recall = np.mean([len(items & dict(true).keys()) / 5 for items, true in zip(found, exact, strict=True)])
    assert 0.5 < recall < 1
    assert result.recall == pytest.approx(recall, abs=0.1)


def test_a_history_too_long_for_the_budget_is_refused(shop, tmp_path):
    with pytest.raises(glove_ooc.ResourceError, match="a history of 2,000,000 items needs `memory`"):
        glove_ooc.recommend(shop.vectors, iter(["i1 " * 2_000_000]), tmp_path / "next.tsv", memory="340M")


def test_the_few_histories_that_were_to_be_shown_are_not_taken_for_all(
    shop, histories, tmp_path, monkeypatch
):
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(lists.Lister, "search", mock.Mock(side_effect=KeyboardInterrupt))
        glove_ooc.recommend(shop.vectors, histories, work_dir=tmp_path / "work")
    result = glove_ooc.recommend(shop.vectors, histories, tmp_path / "next.tsv", work_dir=tmp_path / "work")
    assert result.histories == len(HISTORIES)


@pytest.mark.parametrize("shown", [False, True])
def test_histories_of_unknown_items_are_warned_of(shop, tmp_path, shown):
    with pytest.warns(glove_ooc.GloveWarning, match="most items are not in"):
        glove_ooc.recommend(shop.vectors, iter(["new things"] * 9), None if shown else tmp_path / "next.tsv")


def test_without_an_output_the_command_prints_the_first_lists(shop, histories, tmp_path):
    shown = cli("recommend", shop.vectors, histories, "-n", 2, cwd=tmp_path)
    heading, *rows = map(str.split, shown.stdout.splitlines())
    assert heading == ["group", "item", "score"]
    expected = [
        [str(k), item]
        for k in range(1, 6)
        for item, _ in shop.twin(False).recommend(HISTORIES[k - 1].split(), 2)
    ]
    assert [row[:2] for row in rows] == expected
    assert "give -o" in shown.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["histories.txt"]
