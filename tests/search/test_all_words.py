"""`neighbours`, held against a whole matrix of scores in float64."""

import csv
import itertools
import shutil
import subprocess
import sys
import time
import tracemalloc

import numpy as np
import pytest
from pyarrow import csv as arrow_csv
from pyarrow import parquet

import glove_ooc
from glove_ooc import ConflictError, DamagedFileError, InputError, ResourceError, Stopped, UsageError
from glove_ooc.runtime.budget import Share
from glove_ooc.search import exact, faiss, tuned
from glove_ooc.search.lists import StoredLists
from glove_ooc.storage import spills
from glove_ooc.words import unescaped
from tests.helpers.common import write_lines
from tests.helpers.vectors import ODD_WORDS, write_store

HARD_WORDS = [*ODD_WORDS, "007", "=1+1", '"a"', 'a"b', "a\tb", "route 66", "NA"]


def make_store(path, rows=700, dim=9):
    """Clustered vectors of unlike lengths, of which some are equal and one is zero."""
    chance = np.random.default_rng(7)
    values = chance.standard_normal((20, dim))[chance.integers(0, 20, rows)] + chance.normal(
        0, 0.5, (rows, dim)
    )
    values = (values * chance.uniform(0.5, 2, (rows, 1))).astype(np.float32)
    values[20:24], values[30] = values[19], 0
    names = [*HARD_WORDS, *(f"w{k}" for k in range(len(HARD_WORDS), rows))]
    write_store(path, names, values)
    return path, names, values


@pytest.fixture
def store(tmp_path):
    return make_store(tmp_path / "t.gvt")


@pytest.fixture
def small_steps(monkeypatch):
    """Make a small store take many jobs, tiles and shards, and keep it from being mapped."""
    monkeypatch.setattr(exact, "_TILE_TARGETS", 50)
    monkeypatch.setattr(exact, "_TILE_PRODUCTS", 5000)
    monkeypatch.setattr(exact, "_JOB_TARGETS", 130)
    monkeypatch.setattr(Share.STORE, "of", lambda room: 20_000)
    monkeypatch.setattr(Share.SHARDS, "of", lambda room: 0)
    monkeypatch.setattr(faiss, "_WAVE_BLOCKS", 1)


@pytest.fixture
def small_shards(monkeypatch):
    monkeypatch.setattr(faiss, "_SHARD_BYTES", 12_000)
    monkeypatch.setattr(faiss, "_CANDIDATE_ROWS", 0)
    monkeypatch.setattr(tuned, "_WORTH_AN_INDEX", 0)
    monkeypatch.setattr(tuned, "SAMPLE", 200)


def true_lists(names, values, n, metric="cosine"):
    exact = values.astype(np.float64)
    if metric == "cosine":
        exact /= np.maximum(np.linalg.norm(exact, axis=1, keepdims=True), 1e-30)
    scores = np.einsum("id,jd->ij", exact, exact)
    np.fill_diagonal(scores, -np.inf)
    scores[:, ~values.any(axis=1)] = -np.inf
    best = np.argsort(-scores, axis=1, kind="stable")[:, : min(n, len(names) - 1)]
    return [(names[i], names[j], scores[i, j]) for i in np.flatnonzero(values.any(axis=1)) for j in best[i]]


def read_tsv(path, undo=unescaped):
    with path.open(encoding="utf-8", newline="") as file:
        header, *rows = csv.reader(file, delimiter="\t")
    assert header == ["word", "neighbour", "similarity"]
    return [(undo(word), undo(neighbour), float(score)) for word, neighbour, score in rows]


def assert_same(found, expected):
    assert [row[:2] for row in found] == [row[:2] for row in expected]
    np.testing.assert_allclose([row[2] for row in found], [row[2] for row in expected], 1e-5, 1e-6)


@pytest.mark.parametrize("metric", ["cosine", "dot"])
def test_exact_lists_are_the_true_ones(store, tmp_path, metric):
    path, names, values = store
    assert glove_ooc.neighbours(path, tmp_path / "n.tsv", n=4, metric=metric) == 1
    assert_same(read_tsv(tmp_path / "n.tsv"), true_lists(names, values, 4, metric))
    assert sorted(each.name for each in tmp_path.iterdir()) == ["n.tsv", "t.gvt"]


def test_a_list_is_no_longer_than_the_store(tmp_path):
    write_lines(tmp_path / "v.txt", ["a 1 0", "b 0 2", "c -3 0"])
    glove_ooc.neighbours(tmp_path / "v.txt", tmp_path / "n.tsv", n=10**12)
    assert_same(read_tsv(tmp_path / "n.tsv"), true_lists("abc", np.array([[1, 0], [0, 2], [-3, 0]]), 9))
    assert sorted(each.name for each in tmp_path.iterdir()) == ["n.tsv", "v.txt"]


def test_parquet_has_the_same_rows_and_keeps_words_as_text(store, tmp_path):
    for name in ("n.tsv", "n.parquet"):
        glove_ooc.neighbours(store[0], tmp_path / name, n=2)
    rows = [tuple(row.values()) for row in parquet.read_table(tmp_path / "n.parquet").to_pylist()]
    assert_same(rows, read_tsv(tmp_path / "n.tsv"))
    text = arrow_csv.read_csv(tmp_path / "n.tsv", parse_options=arrow_csv.ParseOptions(delimiter="\t"))
    assert list(map(unescaped, text["word"].to_pylist())) == [row[0] for row in rows]


def test_words_that_look_like_formulas_are_escaped_unless_that_is_declined(tmp_path):
    names = ["=1+1", "-ing", "@a", "+1", "=", "a=b", "=a\tb", "'=1+1", "'tis"]
    escaped = ["'=1+1", "'-ing", "'@a", "'+1", "=", "a=b", "'=a\tb", "''=1+1", "'tis"]
    path = write_store(tmp_path / "t.gvt", names, np.eye(9))
    for escapes, expected in [(False, names), (True, escaped), (None, escaped)]:
        glove_ooc.neighbours(path, tmp_path / "n.tsv", n=8, escape_formulas=escapes)
        assert {row[:2] for row in read_tsv(tmp_path / "n.tsv", str)} == set(
            itertools.permutations(expected, 2)
        )
    assert list(map(unescaped, escaped)) == names
    glove_ooc.neighbours(path, tmp_path / "n.parquet", n=1, of=["'-ing", "''=1+1", "@a"])
    assert parquet.read_table(tmp_path / "n.parquet")["word"].to_pylist() == ["-ing", "'=1+1", "@a"]


def test_of_takes_a_list_as_people_save_one(store, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(exact, "_THREAD_VALUES", 1)  # so that threads share the rows
    monkeypatch.setattr(spills, "MIB", 4)  # and the list goes to disk
    path, names, values = store
    (tmp_path / "of.txt").write_bytes("\ufeffw99\r\n\r\n route 66 \r\nabsent\r\n서울 12\r\n".encode())
    glove_ooc.neighbours(path, tmp_path / "n.tsv", of=tmp_path / "of.txt", n=3, threads=3, quiet=False)
    true = true_lists(names, values, 3)
    expected = [row for word in ("w99", "route 66", "서울") for row in true if row[0] == word]
    assert_same(read_tsv(tmp_path / "n.tsv"), expected)
    assert "such as 'absent'" in capsys.readouterr().err
    glove_ooc.neighbours(path, tmp_path / "again.tsv", of=["w99", "route 66", "서울"], n=3)
    assert (tmp_path / "again.tsv").read_bytes() == (tmp_path / "n.tsv").read_bytes()


@pytest.mark.parametrize(
    ("name", "listed", "options", "error", "message"),
    [
        ("n.csv", b"the", {}, UsageError, "TSV or Parquet"),
        ("t.gvt", b"the", {}, UsageError, "TSV or Parquet"),
        ("of.txt", b"the", {}, UsageError, "an input"),
        ("n.tsv", b"the,w99", {}, InputError, "a word on each line"),
        ("n.tsv", "the".encode("utf-16"), {}, InputError, "UTF-8"),
        ("n.parquet", b"the", {"approximate": True, "memory": "320M"}, ResourceError, "memory"),
    ],
)
@pytest.mark.parametrize("dry_run", [False, True])
def test_refusals_come_before_any_work(store, tmp_path, name, listed, options, error, message, dry_run):
    (tmp_path / "of.txt").write_bytes(listed)
    with pytest.raises(error, match=message):
        glove_ooc.neighbours(store[0], tmp_path / name, of=tmp_path / "of.txt", dry_run=dry_run, **options)
    assert sorted(each.name for each in tmp_path.iterdir()) == ["of.txt", "t.gvt"]


def test_a_missing_faiss_names_the_extra(store, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "faiss", None)
    with pytest.raises(ResourceError, match="`search` extra"):
        glove_ooc.neighbours(store[0], tmp_path / "n.tsv", approximate=True)


@pytest.mark.parametrize("metric", ["cosine", "dot"])
def test_approximate_lists_have_the_recall_that_is_reported(tmp_path, small_shards, metric):
    path, names, values = make_store(tmp_path / "t.gvt", 2000, 15)
    recall = glove_ooc.neighbours(path, tmp_path / "n.tsv", approximate=True, recall=0.8, metric=metric)
    true, found = (
        {row[:2]: row[2] for row in rows}
        for rows in (true_lists(names, values, 10, metric), read_tsv(tmp_path / "n.tsv"))
    )
    right = list(true.keys() & found.keys())
    assert 0.75 < recall < 1 and len(right) / len(true) == pytest.approx(recall, abs=0.04)
    np.testing.assert_allclose([found[pair] for pair in right], [true[pair] for pair in right], 1e-5)
    assert not any(word in (neighbour, "w30") for word, neighbour in found)


@pytest.mark.parametrize(
    ("name", "options"), [("n.parquet", {}), ("n.tsv", {"approximate": True, "recall": 0.5})]
)
def test_stops_threads_and_budgets_change_no_byte(tmp_path, small_shards, request, name, options):
    path, _, _ = make_store(tmp_path / "t.gvt", 1500)
    glove_ooc.neighbours(path, tmp_path / f"whole-{name}", threads=1, **options)
    request.getfixturevalue("small_steps")
    for stops in range(100):
        try:
            glove_ooc.neighbours(path, tmp_path / name, threads=1 + stops % 3, max_time=0, **options)
            break
        except Stopped:
            assert not (tmp_path / name).exists()
    assert stops > 3 and (tmp_path / name).read_bytes() == (tmp_path / f"whole-{name}").read_bytes()


def test_unfinished_work_is_neither_mixed_up_nor_trusted(store, tmp_path, small_steps):
    path, output = store[0], tmp_path / "n.tsv"
    with pytest.raises(Stopped):
        glove_ooc.neighbours(path, output, max_time=0)
    with pytest.raises(ConflictError, match="10, not 3"):
        glove_ooc.neighbours(path, output, n=3, dry_run=True)
    with pytest.raises(ConflictError, match="different vectors"):
        glove_ooc.neighbours(make_store(tmp_path / "other.gvt", 701)[0], output)
    next(tmp_path.glob("n.tsv.work/neighbours/lists-*")).write_bytes(b"")
    with pytest.raises(DamagedFileError, match="only scratch"):
        glove_ooc.neighbours(path, output)
    glove_ooc.neighbours(path, output)
    assert_same(read_tsv(output), true_lists(*store[1:], 10))


def test_a_killed_search_carries_on(tmp_path):
    path, _, _ = make_store(tmp_path / "t.gvt", 20_000, 4)
    glove_ooc.neighbours(path, tmp_path / "whole.tsv", n=2)
    command = [sys.executable, "-m", "glove_ooc", "neighbours", path, "-o", tmp_path / "n.tsv", "-n", "2"]
    with subprocess.Popen([*command, "--threads", "1"]) as process:
        while process.poll() is None and not any(tmp_path.glob("n.tsv.work/neighbours/lists-*")):
            time.sleep(0.002)
        process.kill()
    assert any(tmp_path.glob("n.tsv.work/neighbours/lists-*"))
    glove_ooc.neighbours(path, tmp_path / "n.tsv", n=2)
    assert (tmp_path / "n.tsv").read_bytes() == (tmp_path / "whole.tsv").read_bytes()


@pytest.mark.parametrize("rows", [50, 700])
def test_a_store_that_is_overwritten_in_place_ends_the_search_in_one_line(
    store, tmp_path, small_steps, monkeypatch, rows
):
    other = write_store(tmp_path / "other.gvt", store[1][:rows], -store[2][:rows])
    append = StoredLists.append
    monkeypatch.setattr(
        StoredLists, "append", lambda *given: (append(*given), shutil.copyfile(other, store[0]))
    )
    with pytest.raises(InputError, match="overwritten while it was being read"):
        glove_ooc.neighbours(store[0], tmp_path / "n.tsv", threads=1)


def test_a_store_that_fits_is_searched_to_the_end_though_it_is_cut_short(store, tmp_path):
    """In a process of its own, since a mapped file would end that with a bus error."""
    script = (
        "import os, sys, glove_ooc; from glove_ooc.search import task; write = task.write_lists\n"
        "def cut(file, store, *rest):\n"
        "    list(store.batches(None)), os.truncate(sys.argv[1], 0)\n"
        "    return write(file, store, *rest)\n"
        "task.write_lists = cut\n"
        "glove_ooc.neighbours(*sys.argv[1:], n=2)"
    )
    subprocess.run([sys.executable, "-c", script, store[0], tmp_path / "n.tsv"], check=True)
    assert_same(read_tsv(tmp_path / "n.tsv"), true_lists(*store[1:], 2))


def test_hubs_with_very_long_names_take_little_memory(tmp_path):
    values = np.random.default_rng(0).uniform(1, 2, (3000, 2))
    values[:10] *= 100
    path = write_store(tmp_path / "t.gvt", [f"{k}" + "x" * 5000 * (k < 10) for k in range(3000)], values)
    glove_ooc.neighbours(path, tmp_path / "few.tsv", of=["20", "21"], metric="dot")  # loads the kernels
    tracemalloc.start()
    glove_ooc.neighbours(path, tmp_path / "n.tsv", metric="dot", memory="320M", threads=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (tmp_path / "n.tsv").stat().st_size > 140e6 and peak < 32 << 20


def test_a_matrix_is_no_list_of_words(store, tmp_path):
    np.save(tmp_path / "users.npy", np.eye(9))
    with pytest.raises(InputError, match=r"matrix of vectors.*Vectors"):
        glove_ooc.neighbours(store[0], tmp_path / "n.tsv", of=tmp_path / "users.npy")


def test_the_larger_tiles_of_many_threads_change_no_byte(store, tmp_path, small_steps):
    for threads in (1, 16):
        glove_ooc.neighbours(store[0], tmp_path / f"{threads}.tsv", threads=threads, memory="2G")
    assert (tmp_path / "1.tsv").read_bytes() == (tmp_path / "16.tsv").read_bytes()


@pytest.mark.parametrize("name", ["users.gvt", "users.parquet"])
def test_stored_vectors_are_no_list_of_words(store, tmp_path, name):
    glove_ooc.export(store[0], tmp_path / name)
    with pytest.raises(InputError, match="holds counts, vectors or a Parquet table"):
        glove_ooc.neighbours(store[0], tmp_path / "n.tsv", of=tmp_path / name)


@pytest.mark.parametrize(
    ("listed", "meant"),
    [
        (["moon 40", "apollo 11"], ["moon", "apollo"]),
        (["moon", "apollo 11"], ["moon", "apollo_11"]),
        (["apollo 11", "apollo 13"], ["apollo_11", "apollo_13"]),
    ],
)
def test_a_count_in_a_list_is_not_taken_for_the_end_of_a_phrase(tmp_path, listed, meant):
    path = write_store(tmp_path / "t.gvt", ["moon", "apollo", "apollo_11", "apollo_13"], np.eye(4))
    glove_ooc.neighbours(path, tmp_path / "n.tsv", of=listed, n=1)
    assert [row[0] for row in read_tsv(tmp_path / "n.tsv")] == meant
