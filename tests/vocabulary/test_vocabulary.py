import random

import numpy as np
import pytest

import glove_ooc
from glove_ooc.runtime.execution import Runtime
from glove_ooc.sort.records import merge
from glove_ooc.vocabulary import dictionary
from glove_ooc.vocabulary.vocabulary import Vocabulary
from glove_ooc.words import MISSING, WordIndex, Words
from tests.helpers.common import naive_pairs, naive_vocabulary, pairs_of, room, words_of


@pytest.mark.parametrize("seed", range(6))
def test_words_go_by_count_and_then_by_bytes(seed, tmp_path, any_budget, monkeypatch):
    monkeypatch.setattr("glove_ooc.vocabulary.ranking._THREAD_WORDS", 40)
    monkeypatch.setattr("glove_ooc.vocabulary.selection.PART_WORDS", 300)
    chance = random.Random(seed)
    stems = ["", "a" * 7, "a" * 8, "a" * 16, "é" * 300]
    lines = [
        chance.choice(stems) + "".join(chance.choices("abé한😀", k=chance.randint(1, 4))) for _ in range(3000)
    ]
    most = chance.choice([None, 1, 50, 700])
    glove_ooc.vocab(iter(lines), tmp_path / "vocab.txt", min_count=1, max_vocab=most, memory=room(1 << 20))
    expected = "".join(f"{word} {count}\n" for word, count in naive_vocabulary(lines, 1, most))
    assert (tmp_path / "vocab.txt").read_text("utf-8") == expected


def test_an_index_built_on_many_threads_finds_the_first_of_equal_words(monkeypatch):
    monkeypatch.setattr("glove_ooc.words.PART_WORDS", 5000)
    names = [f"w{number}" for number in np.random.default_rng(1).integers(0, 30_000, 100_000)]
    first = {name: place for place, name in reversed(list(enumerate(names)))}
    found = WordIndex(Words.of(names), Runtime(1 << 20, 7)).find(Words.of([*names, "absent"]))
    assert found.tolist() == [*(first[name] for name in names), MISSING]


def test_words_with_the_same_hash_stay_apart(monkeypatch):
    monkeypatch.setattr(Words, "hashes", lambda words: np.zeros(len(words), np.uint64))
    parts = [
        Vocabulary(Words.of(words), np.array([1, 2, 3]))
        for words in (["a", "b" * 20, "c"], ["c", "a", "b" * 21])
    ]
    records = merge([dictionary.to_records(part)[0] for part in parts])
    total = dictionary.from_records(dictionary.add_counts(records))
    assert dict(zip(total.words, total.counts, strict=True)) == {"a": 3, "b" * 20: 2, "c": 4, "b" * 21: 3}


@pytest.mark.parametrize(
    "listed", ["c\nA\nunseen\n", "\ufeffc 9\r\n\r\nA\t7\r\nunseen 1", " c \rA\runseen\r"]
)
def test_a_given_list_is_taken_whole_and_in_its_order(listed, tmp_path):
    (tmp_path / "list").write_bytes(listed.encode())
    path = glove_ooc.count(iter(["a b c a"]), tmp_path / "counts.h5", vocab=tmp_path / "list", lowercase=True)
    assert words_of(path) == [("c", 1), ("a", 2), ("unseen", 0)]
    assert pairs_of(path) == naive_pairs(["a b c a"], "ac", 10)


@pytest.mark.parametrize(
    ("listed", "message"),
    [
        (b"a 2\n\nb 1\na 1\n", "line 4: 'a' repeats line 1"),
        (b"new york\n", "line 1: expected a word"),
        (b"a\ncaf\xe9\n", "line 2: this is not UTF-8"),
        ("a\n".encode("utf-16"), "line 1: this is not UTF-8"),
        (b"x" * 5000, "at most 1,000 bytes"),
        (b"\n", "holds no words"),
        (b"zebra\n", "none of the corpus's 2 tokens .* read as 'zebra'"),
        (b"the,20\nking,5\n", "has commas between its columns"),
        (b"word;count\nking;5\n", "has semicolons between its columns"),
        (b"The 3\nthe 20\n", "line 2: 'the' repeats line 1, 'The', under .*lowercase"),
    ],
)
def test_bad_lists_are_refused(listed, message, tmp_path):
    (tmp_path / "list").write_bytes(listed)
    with pytest.raises(glove_ooc.InputError, match=message):
        glove_ooc.count(iter(["a b"]), tmp_path / "counts.h5", vocab=tmp_path / "list", lowercase=True)
