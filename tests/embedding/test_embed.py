import gzip
import io
import json
import os
import random
import re
import subprocess
import sys
import time
from collections import Counter
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import glove_ooc
from glove_ooc.embedding.embedder import Embedder
from glove_ooc.errors import ConflictError, DamagedFileError, Stopped, UsageError
from glove_ooc.storage import files
from tests.helpers.common import DIM

WORDS = ["the", "the", "the", "new york", "new", "city", "서울", "king", "queen", "river", "lake", "naïve"]


def lines_of(seed, count, words=WORDS):
    chance = random.Random(seed)
    return [" ".join(chance.choices(words, k=chance.choice([0, 1, 5, 40]))) for _ in range(count)]


TRAINING = lines_of(1, 200)
DOCUMENTS = ["", *lines_of(2, 60, [*WORDS, "New York,", "KING!", "kings", "?"]), "", "?"]


def tokens_of(line):
    return line.lower().replace(",", "").replace("!", "").replace("?", " ").split()


def joined(line):
    return " ".join(tokens_of(line)).replace("new york", "new_york").split()


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("embedding")
    (folder / "phrases.txt").write_text("new york\n")
    reading = {"tokenizer": "words", "lowercase": True, "phrase_list": folder / "phrases.txt"}
    glove_ooc.fit(iter(TRAINING), folder / "v.gvt", dim=DIM, epochs=1, subwords=True, buckets=500, **reading)
    return folder / "v.gvt"


@pytest.fixture
def documents(tmp_path):
    (tmp_path / "documents.txt").write_text("\n".join(DOCUMENTS), "utf-8")
    return tmp_path / "documents.txt"


@pytest.fixture
def small_pieces(monkeypatch):
    return lambda size: monkeypatch.setattr(Embedder, "piece_bytes", lambda *_: size)


def plain_rows(store, lines, unknown="spelling", weighted=True):
    """A twin of `embed`, a word at a time."""
    vectors, counts = glove_ooc.Vectors(store), Counter(word for line in TRAINING for word in joined(line))
    rows = np.zeros((len(lines), DIM))
    for row, line in zip(rows, lines, strict=True):
        if words := [word for word in joined(line) if unknown == "spelling" or word in counts]:
            weights = [3e-4 / (3e-4 + counts[word] / counts.total()) if weighted else 1 for word in words]
            row[:] = np.average(vectors.lookup(words), axis=0, weights=weights)
    return rows


def embedded(store, corpus, folder, **options):
    glove_ooc.embed(store, corpus, folder / "d.npy", **options)
    return np.load(folder / "d.npy")


@pytest.mark.parametrize(("unknown", "weights"), [("spelling", "frequency"), ("skip", "equal")])
def test_rows_are_the_weighted_means_of_their_lines(store, documents, tmp_path, unknown, weights):
    found = glove_ooc.embed(store, documents, tmp_path / "d.npy", unknown=unknown, word_weights=weights)
    expected = plain_rows(store, DOCUMENTS, unknown, weights == "frequency")
    assert_allclose(np.load(tmp_path / "d.npy"), expected, atol=1e-6)
    tokens = [word for line in DOCUMENTS for word in joined(line)]
    kings, empty = tokens.count("kings"), int((~expected.any(axis=1)).sum())
    spelled = kings * (unknown == "spelling")
    assert found == glove_ooc.Embedded(len(DOCUMENTS), empty, len(tokens), kings, spelled, 0, ("kings",))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["d.npy", "documents.txt"]


def test_the_bytes_depend_on_neither_pieces_nor_threads(store, documents, tmp_path, small_pieces):
    whole = embedded(store, documents, tmp_path, threads=1, unit_length=True)
    assert set(np.linalg.norm(whole, axis=1).round(5)) == {0, 1}
    for size, threads in [(17, 3), (300, 2)]:
        small_pieces(size)
        assert (
            embedded(store, documents, tmp_path, threads=threads, unit_length=True).tobytes()
            == whole.tobytes()
        )


def test_every_kind_of_corpus_keeps_its_rows(store, documents, tmp_path):
    expected = embedded(store, documents, tmp_path)
    broken = [line.replace(" the ", " the\n") for line in DOCUMENTS]
    contents = {
        "crlf.txt.gz": ("\r\n".join(DOCUMENTS) + "\r\n", {}),
        "records.jsonl": (
            "".join(json.dumps({"t": text or None}) + "\n" for text in broken),
            {"column": "t"},
        ),
        "records.csv": ("id,t\n" + "".join(f'1,"{text}"\n' for text in broken), {"column": "t"}),
    }
    for name, (text, options) in contents.items():
        (tmp_path / name).write_bytes(gzip.compress(text.encode()) if name.endswith("gz") else text.encode())
        assert_array_equal(embedded(store, tmp_path / name, tmp_path, **options), expected)
    assert_array_equal(embedded(store, [documents, documents], tmp_path), np.vstack([expected, expected]))
    vectors = glove_ooc.Vectors(store)
    for texts in (broken, [tokens_of(line) for line in DOCUMENTS]):
        assert_array_equal(vectors.embed(texts), expected)
    assert_array_equal(vectors.embed(broken[5]), expected[5])
    assert vectors.embed([]).shape == (0, DIM)


def test_a_skipped_line_keeps_its_row(store, tmp_path):
    (tmp_path / "bad.txt").write_bytes(b"king\nqueen \xff\nlake\n")
    found = glove_ooc.embed(store, tmp_path / "bad.txt", tmp_path / "d.npy", errors="skip")
    assert (found.empty, found.bad_lines) == (1, 1)
    assert_allclose(np.load(tmp_path / "d.npy"), plain_rows(store, ["king", "", "lake"]), atol=1e-6)


def test_the_groups_of_an_event_log_are_named(store, tmp_path, small_pieces):
    chance = random.Random(3)
    events = [(f"U{chance.randrange(150)}", chance.choice(["king", "lake", "city", ""])) for _ in range(400)]
    (tmp_path / "log.csv").write_text("user,item\n" + "".join(f"{user},{item}\n" for user, item in events))
    read = partial(embedded, store, tmp_path / "log.csv", tmp_path, column="item", group_by="user")
    small_pieces(100)
    for _ in range(4):
        with pytest.raises(Stopped):
            read(max_time=0)
    rows = read()
    names = (tmp_path / "d.words.txt").read_text().split()
    assert sorted(names) == sorted({user for user, _ in events})
    lines = [" ".join(item for user, item in events if user == name) for name in names]
    assert_allclose(rows, plain_rows(store, lines), atol=1e-6)


def test_a_vector_file_is_weighted_by_rank(tmp_path, capsys):
    (tmp_path / "v.txt").write_text("the 1 0\nking 0 1\n")
    weights = 3e-4 / (3e-4 + 1 / np.array([1, 2]) / (np.log(2) + 0.5772))
    rows = embedded(tmp_path / "v.txt", iter(["the king", "The King"]), tmp_path, quiet=False)
    assert_allclose(rows, [weights / weights.sum(), [0, 0]], rtol=1e-6)
    assert "such as 'The', 'King'" in capsys.readouterr().err
    assert_array_equal(embedded(tmp_path / "v.txt", iter(["The King"]), tmp_path, lowercase=True), rows[:1])


def test_outputs_that_cannot_be_moved_into_place(store, documents, tmp_path, monkeypatch, capfdbinary):
    expected = embedded(store, documents, tmp_path)
    glove_ooc.embed(store, documents, tmp_path / "d.npy.gz")
    assert gzip.decompress((tmp_path / "d.npy.gz").read_bytes()) == (tmp_path / "d.npy").read_bytes()
    glove_ooc.embed(store, documents, "-", work_dir=tmp_path / "work")
    assert_array_equal(np.load(io.BytesIO(capfdbinary.readouterr().out)), expected)
    monkeypatch.setattr(files, "can_move", lambda *_: False)
    assert_array_equal(embedded(store, documents, tmp_path), expected)


def test_each_stop_gets_further_to_the_same_bytes(store, documents, tmp_path, small_pieces):
    expected, stops = glove_ooc.embed(store, documents, tmp_path / "whole.npy"), 0
    while True:
        small_pieces(250 + 27 * stops)
        try:
            found = glove_ooc.embed(store, documents, tmp_path / "d.npy", max_time=0, threads=1 + stops % 2)
            break
        except Stopped:
            stops += 1
            with (tmp_path / "d.npy.work/embedding/rows.npy").open("ab") as file:
                file.write(b"what a kill leaves")
    assert stops > 5
    assert (found, (tmp_path / "d.npy").read_bytes()) == (expected, (tmp_path / "whole.npy").read_bytes())


def test_other_work_and_damage_are_noticed(store, documents, tmp_path, small_pieces):
    small_pieces(300)
    with pytest.raises(Stopped):
        embedded(store, documents, tmp_path, max_time=0)
    for options in ({"unit_length": True, "dry_run": True}, {"lowercase": False}):
        with pytest.raises(ConflictError, match="was made with"):
            embedded(store, documents, tmp_path, **options)
    with pytest.raises(ConflictError, match="different vectors"):
        embedded(store.with_suffix(".gvt.work") / "model", documents, tmp_path)
    with (tmp_path / "d.npy.work/embedding/rows.npy").open("r+b") as file:
        file.seek(130)
        file.write(b"\1")
    with pytest.raises(DamagedFileError, match="run the command again"):
        embedded(store, documents, tmp_path)
    assert len(embedded(store, documents, tmp_path)) == len(DOCUMENTS)


@pytest.mark.skipif(os.name != "posix", reason="it sends SIGKILL")
def test_a_killed_process_is_carried_on(store, tmp_path, capsys):
    (tmp_path / "long.txt").write_text("\n".join(DOCUMENTS * 60), "utf-8")
    script = (
        "import sys, glove_ooc; from glove_ooc.embedding import task as e;"
        "e._STORE_SECONDS = 0.02; e.Embedder.piece_bytes = lambda *_: 200; glove_ooc.embed(*sys.argv[1:])"
    )
    with subprocess.Popen(
        [sys.executable, "-c", script, store, tmp_path / "long.txt", tmp_path / "d.npy"]
    ) as child:
        while child.poll() is None and not (tmp_path / "d.npy.work/embedding/rows.json").exists():
            time.sleep(0.01)
        child.kill()
    rows = embedded(store, tmp_path / "long.txt", tmp_path, quiet=False)
    assert "carrying on after" in capsys.readouterr().err
    assert_array_equal(rows, np.tile(glove_ooc.Vectors(store).embed(DOCUMENTS), (60, 1)))


def test_refusals_come_before_any_work(store, documents, tmp_path):
    model = store.with_suffix(".gvt.work") / "model"
    for vectors, output, options, message in [
        (store, tmp_path / "d.csv", {}, r"must end in \.npy"),
        (store, "-", {"column": "a", "group_by": "b"}, "second file"),
        (model, tmp_path / "d.npy", {"unknown": "spelling"}, "exported with `subwords`"),
    ]:
        with pytest.raises(UsageError, match=message):
            glove_ooc.embed(vectors, documents, output, **options)
    assert glove_ooc.embed(model, documents, tmp_path / "d.npy", dry_run=True) == glove_ooc.Embedded()
    assert list(tmp_path.iterdir()) == [documents]


def test_eval_scores_what_embed_gives(store, tmp_path):
    texts = lines_of(4, 400, [*WORDS, "KING!", "kings", "?"])
    pairs = [(a, b, k % 5) for k, (a, b) in enumerate(zip(texts[::2], texts[1::2], strict=True)) if a and b]
    (tmp_path / "s.tsv").write_text("".join(f"{a}\t{b}\t{r}\n" for a, b, r in pairs), "utf-8")
    vectors, (first, second, ratings) = glove_ooc.Vectors(store), zip(*pairs, strict=True)
    cosines = (vectors.embed(first, unit_length=True) * vectors.embed(second, unit_length=True)).sum(axis=1)
    (score,) = vectors.evaluate(tmp_path / "s.tsv", kind="sentences")
    assert score.score == pytest.approx(stats.spearmanr(cosines, ratings)[0], abs=1e-6)
    known = [all(set(joined(text)) - {"kings"} for text in pair[:2]) for pair in pairs]
    assert (score.unknown, score.unknown_examples, score.covered) == ("spelling", ("kings",), sum(known))


def test_eval_spells_unknown_words_and_finds_phrases(store, tmp_path):
    pairs = [("Kings", "queen", 1), ("New York", "city", 2), ("lakes", "rivers", 3), ("the", "king", 4)]
    (tmp_path / "s.tsv").write_text("".join(f"{a}\t{b}\t{r}\n" for a, b, r in pairs))
    vectors = glove_ooc.Vectors(store)
    cosines = [vectors.similarity(a.replace(" ", "_"), b) for a, b, _ in pairs]
    (score,) = vectors.evaluate(tmp_path / "s.tsv", unknown="spelling")
    assert (score.score, score.covered) == (pytest.approx(stats.spearmanr(cosines, [1, 2, 3, 4])[0]), 2)


def test_the_names_of_earlier_rows_go_with_those(store, documents, tmp_path):
    (tmp_path / "log.csv").write_text("user,item\nann,king\nbob,lake\n")
    embedded(store, tmp_path / "log.csv", tmp_path, column="item", group_by="user")
    names = (tmp_path / "d.words.txt").read_text()
    with pytest.raises(UsageError):  # a corpus of that name is no list of ours
        embedded(store, tmp_path / "d.words.txt", tmp_path)
    assert (tmp_path / "d.words.txt").read_text() == names
    embedded(store, documents, tmp_path)
    assert not (tmp_path / "d.words.txt").exists()
    assert (tmp_path / "d.words.txt.old").read_text() == names  # it might have been the user's own


@pytest.mark.filterwarnings("ignore::glove_ooc.GloveWarning")
@pytest.mark.parametrize(
    ("errors", "lines"),
    [
        ("skip", {"ann": "king", "bob": "lake"}),
        ("replace", {"ann": "king \ufffd", "bob": "lake", "c\ufffd": "city river"}),
    ],
)
def test_bad_bytes_leave_names_that_belong_to_the_rows(store, tmp_path, errors, lines):
    (tmp_path / "log.csv").write_bytes(b"user,item\nann,king\nc\xff,city\nann,\xff\nbob,lake\nc\xfe,river\n")
    rows = embedded(store, tmp_path / "log.csv", tmp_path, column="item", group_by="user", errors=errors)
    names = (tmp_path / "d.words.txt").read_text("utf-8").splitlines()
    assert sorted(names) == sorted(lines)
    assert_array_equal(rows, glove_ooc.Vectors(store).embed([lines[name].split() for name in names]))


@pytest.mark.parametrize("mended", [1, 2])
def test_mending_a_file_keeps_the_rows_of_those_before_it(store, tmp_path, small_pieces, capsys, mended):
    paths = [tmp_path / f"{k}.txt" for k in range(3)]
    for path in paths:
        path.write_text("\n".join(DOCUMENTS) + "\n", "utf-8")
    paths[2].write_bytes(paths[2].read_bytes() + b"\xff\n")
    small_pieces(100)
    with pytest.raises(glove_ooc.InputError, match="UTF-8"):
        embedded(store, paths, tmp_path, threads=1)
    for path in paths[mended:]:
        path.write_text("king\nlake\n")
    rows = embedded(store, paths, tmp_path, quiet=False)
    kept = int(re.search(r"carrying on after (\d+)", capsys.readouterr().err)[1])
    assert mended * len(DOCUMENTS) - 10 < kept <= mended * len(DOCUMENTS)
    assert_array_equal(
        rows, glove_ooc.Vectors(store).embed(DOCUMENTS * mended + ["king", "lake"] * (3 - mended))
    )
