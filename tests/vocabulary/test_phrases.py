import itertools
import lzma
import random

import pytest

import glove_ooc
from glove_ooc.corpus import Cursor, Piece, tokenize
from glove_ooc.counts.file import CountsFile
from glove_ooc.model.manifest import Manifest
from glove_ooc.model.reader import stored_vocabulary
from glove_ooc.runtime.execution import Runtime
from glove_ooc.settings import TextSettings
from glove_ooc.vocabulary import spool
from glove_ooc.vocabulary.phrases import Phrases
from glove_ooc.words import Words
from tests.helpers.common import DIM, naive_pairs, naive_vocabulary, pairs_of, room, words_of, write_lines
from tests.helpers.phrase_twin import joined, joined_lines, naive_phrases


def phrased_lines(seed, lines=40, longest=25):
    """Words and set expressions that overlap, repeat themselves, and are spelled like a joined phrase."""
    chance = random.Random(seed)
    words = [f"w{k}" for k in range(60)] + ["é", "한", "w1_w2"]
    expressions = ["w1 w2", "a a", *(" ".join(chance.sample(words, chance.randint(2, 5))) for _ in range(6))]
    parts = words + 5 * expressions
    return [" ".join(chance.choices(parts, k=chance.randint(0, longest))) for _ in range(lines)]


def phrases_of(counts):
    return set(CountsFile(counts).vocabulary.phrases())


@pytest.fixture
def piece_size(monkeypatch):
    return lambda size: monkeypatch.setattr(spool, "piece_bytes", lambda *_: size)


@pytest.fixture
def bytes_read(monkeypatch):
    """The sizes of the pieces of text that have been tokenised."""
    sizes = []

    def counted(piece, settings):
        sizes.append(len(piece.text))
        return tokenize(piece, settings)

    monkeypatch.setattr("glove_ooc.vocabulary.spool.tokenize", counted)
    return sizes


@pytest.mark.parametrize("seed", range(8))
def test_found_phrases_and_their_pairs_match_the_twin(seed, tmp_path, any_budget, piece_size):
    chance = random.Random(seed)
    lines = phrased_lines(seed, *chance.choice([(40, 25), (2, 900), (200, 3)]))
    longest, threshold, least = 2 + seed % 5, chance.choice([0.1, 0.25, 0.4]), chance.randint(2, 6)
    min_count, max_vocab = chance.choice([1, 4]), chance.choice([None, None, 30])
    phrases = naive_phrases(lines, longest, threshold, max(least, min_count), max_vocab)
    assert phrases
    piece_size(chance.choice([1500, 3000, 10**6]))
    counts = glove_ooc.count(
        write_lines(tmp_path / "corpus.txt", lines),
        tmp_path / "counts.h5",
        phrases=longest,
        phrase_threshold=threshold,
        phrase_min_count=least,
        min_count=min_count,
        max_vocab=max_vocab,
        window=3,
        threads=1 + seed % 3,
        memory=room(1 << 20),
    )
    text = joined_lines(lines, phrases)
    assert phrases_of(counts) == phrases
    assert words_of(counts) == naive_vocabulary(text, min_count, max_vocab)
    assert pairs_of(counts) == pytest.approx(naive_pairs(text, dict(words_of(counts)), 3))
    assert glove_ooc.info(counts)["summary"]["distinct"] == len(naive_vocabulary(text))


@pytest.mark.parametrize("seed", range(40))
def test_joining_does_not_depend_on_where_pieces_are_cut(seed):
    chance, runtime = random.Random(seed), Runtime(1 << 20, 2)
    phrases = {" ".join(chance.choices("ab", k=chance.randint(2, 6))) for _ in range(chance.randint(1, 6))}
    tokens = chance.choices(["a ", "b ", "c ", "\n"], [20, 8, 1, 1], k=80)
    cuts = [0, *sorted(chance.choices(range(80), k=chance.choice([0, 5, 100]))), 80]
    pieces = [tokens_of("".join(tokens[start:stop])) for start, stop in itertools.pairwise(cuts)]
    index, text = Phrases(Words.of(phrases), runtime), ""
    for piece, _ in index.join_pieces(pieces, runtime):
        assert piece.counts.tolist() == [piece.ids.tolist().count(k) for k in range(len(piece.words))]
        text += "".join(f"{piece.words[k]} " if k < len(piece.words) else "\n" for k in piece.ids.tolist())
    lines = [line.split() for line in "".join(tokens).split("\n") if line]
    assert [line.split() for line in text.split("\n") if line] == [joined(line, phrases) for line in lines]
    for line in lines:
        whole = index.join(tokens_of(" ".join(line) + " "))
        assert [whole.words[k] for k in whole.ids.tolist()] == joined(line, phrases)


def tokens_of(text):
    piece = Piece(bytearray(text.encode()), (), False, False, Cursor(), 0)
    return tokenize(piece, TextSettings())


def test_a_count_that_stops_after_every_step_gives_the_same_bytes(tmp_path, any_budget, piece_size):
    corpus = write_lines(tmp_path / "corpus.txt", phrased_lines(1, 2, 500))
    options = {"phrases": 3, "subsample": 0.01, "min_count": 2}
    whole = glove_ooc.count(corpus, tmp_path / "whole.h5", threads=3, **options).read_bytes()
    piece_size(900)
    for stops in itertools.count():
        try:
            path = glove_ooc.count(corpus, tmp_path / "c.h5", max_time=1e-9, memory=room(9000), **options)
            break
        except glove_ooc.Stopped:
            assert stops < 200
    assert stops > 8
    assert path.read_bytes() == whole
    assert {path.name for path in tmp_path.iterdir()} == {"corpus.txt", "whole.h5", "c.h5"}


def stopped_count(monkeypatch, where, corpus, path, **options):
    def stop(*_):
        raise glove_ooc.Stopped("stopped")

    with monkeypatch.context() as patch:
        patch.setattr(where, stop)
        with pytest.raises(glove_ooc.Stopped):
            glove_ooc.count(corpus, path, **options)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({}, {"min_count": 9}),
        ({}, {"phrases": 2}),
        ({"phrases": 3}, {}),
        ({"phrases": 3}, {"phrases": 3, "phrase_threshold": 0.2}),
    ],
)
def test_other_words_or_phrases_reuse_the_pieces(before, after, stream, tmp_path, monkeypatch, bytes_read):
    lines = phrased_lines(2)
    corpus = (lambda: iter(lines)) if stream else lambda: write_lines(tmp_path / "corpus.txt", lines)
    fresh = glove_ooc.count(corpus(), tmp_path / "fresh.h5", **after).read_bytes()
    stopped_count(monkeypatch, "glove_ooc.counts.run.count_pairs", corpus(), tmp_path / "c.h5", **before)
    assert bytes_read
    bytes_read.clear()
    assert glove_ooc.count(corpus(), tmp_path / "c.h5", **after).read_bytes() == fresh
    assert not bytes_read


def test_counted_pairs_go_only_by_overwrite(tmp_path, any_budget, piece_size, monkeypatch, bytes_read):
    corpus, path = write_lines(tmp_path / "corpus.txt", phrased_lines(2)), tmp_path / "c.h5"
    fresh = glove_ooc.count(corpus, tmp_path / "fresh.h5", min_count=9).read_bytes()
    piece_size(2000)
    stopped_count(monkeypatch, "glove_ooc.counts.counting.remove_pieces", corpus, path, memory=room(9000))
    bytes_read.clear()
    with pytest.raises(glove_ooc.ConflictError, match="`lowercase` off, not on"):
        glove_ooc.count(corpus, path, lowercase=True)
    with pytest.raises(glove_ooc.ConflictError, match="`min_count` 5, not 9: add `overwrite`"):
        glove_ooc.count(corpus, path, min_count=9)
    assert glove_ooc.count(corpus, path, min_count=9, overwrite=True).read_bytes() == fresh
    assert not bytes_read


def test_another_stream_does_not_take_up_the_pieces(tmp_path, monkeypatch):
    stopped_count(monkeypatch, "glove_ooc.counts.run.count_pairs", iter(phrased_lines(2)), tmp_path / "c.h5")
    with pytest.raises(glove_ooc.ConflictError, match="different corpus"):
        glove_ooc.count(iter(phrased_lines(3)), tmp_path / "c.h5", min_count=9)


@pytest.mark.parametrize("limits", [{"min_count": 5}, {"min_count": 1, "max_vocab": 30}])
def test_the_list_of_vocab_gives_the_counts_of_one_run_although_some_phrases_are_not_kept(limits, tmp_path):
    lines = [line.replace("w1_w2", "w9") for line in phrased_lines(1, lines=80)]
    finding = {"phrases": 3, "phrase_threshold": 0.2, **limits}
    at_once = glove_ooc.count(iter(lines), tmp_path / "once.h5", **finding)
    assert {phrase.replace(" ", "_") for phrase in phrases_of(at_once)} - dict(words_of(at_once)).keys()
    glove_ooc.vocab(iter(lines), shared := tmp_path / "shared.txt", **finding)
    listed = glove_ooc.count(iter(lines), tmp_path / "listed.h5", vocab=shared, phrase_list=shared)
    for read in (phrases_of, words_of, pairs_of):
        assert read(listed) == read(at_once)


def test_shards_agree_through_a_list_and_a_model_remembers(tmp_path):
    lines = phrased_lines(3)
    glove_ooc.vocab(iter(lines), tmp_path / "vocab.txt", phrases=3)
    assert "w1_w2 " in (tmp_path / "vocab.txt").read_text("utf-8")
    shared = {"vocab": tmp_path / "vocab.txt", "phrase_list": tmp_path / "vocab.txt"}
    whole = glove_ooc.count(iter(lines), tmp_path / "whole.h5", **shared)
    first = glove_ooc.count(iter(lines[:20]), tmp_path / "0.h5", **shared)
    second = glove_ooc.count(iter(lines[20:]), tmp_path / "1.h5", **shared | {"phrase_list": first})
    merged = glove_ooc.merge([first, second], tmp_path / "merged.h5")
    assert CountsFile(merged).identity() == CountsFile(whole).identity()
    assert glove_ooc.info(merged)["phrases"] == len(phrases_of(whole)) > 3
    model = glove_ooc.train(merged, tmp_path / "model", dim=DIM, epochs=1)
    assert set(stored_vocabulary(model, Manifest.read(model)).phrases()) == phrases_of(whole)
    plain = glove_ooc.count(iter(lines), tmp_path / "plain.h5")
    with pytest.raises(glove_ooc.InputError, match=r"plain\.h5 with `phrase_list` .*0\.h5"):
        glove_ooc.merge([plain, first], tmp_path / "mixed.h5")


@pytest.mark.parametrize(
    "listed",
    [
        "St. Louis\napollo 11\n",
        "\ufeffapollo  11\t7\r\n\r\nsingle\r\n St Louis \t3\r\nst_louis",
        "the 9\nst_louis 5\n__init__ 4\napollo_11 2\n",
    ],
)
def test_listed_phrases_are_read_as_the_corpus_is(listed, tmp_path):
    (tmp_path / "list").write_bytes(listed.encode())
    lines = ["Apollo 11 left St. Louis, the 9 st", "louis"]
    options = {"phrase_list": tmp_path / "list", "tokenizer": "words", "lowercase": True, "min_count": 1}
    counts = glove_ooc.count(iter(lines), tmp_path / "counts.h5", **options)
    assert phrases_of(counts) == {"apollo 11", "st louis"}
    assert words_of(counts) == naive_vocabulary(["apollo_11 left st_louis the 9 st louis"])


@pytest.mark.parametrize(
    ("listed", "message"),
    [
        ("single\nwords\n", "holds no phrases"),
        ("phrase,count\nnew york,12\n", "has commas between its columns"),
        ('"new york"\n"st louis"\n', "has quotes round its entries"),
        ("new york\n" + "a " * 600, "line 2: a word or phrase can have at most 1,000 bytes"),
    ],
)
def test_bad_phrase_lists_are_refused(listed, message, tmp_path):
    (tmp_path / "list").write_text(listed)
    with pytest.raises(glove_ooc.InputError, match=message):
        glove_ooc.count(iter(["a b"]), tmp_path / "counts.h5", phrase_list=tmp_path / "list", dry_run=True)


def test_vocab_reads_as_a_preset_would(tmp_path):
    glove_ooc.vocab(iter(["New York."] * 5), tmp_path / "vocab.txt", phrases=2, preset="words")
    assert (tmp_path / "vocab.txt").read_text() == "new_york 5\n"


def test_a_phrase_setting_needs_phrases(tmp_path):
    with pytest.raises(glove_ooc.UsageError, match="`phrase_threshold` does nothing without `phrases`"):
        glove_ooc.count(iter(["a b"]), tmp_path / "counts.h5", phrase_threshold=0.5)


def test_a_corpus_without_phrases_is_counted_as_it_is(tmp_path):
    counts = glove_ooc.count(iter(["a b c"]), tmp_path / "counts.h5", phrases=4, min_count=1)
    assert pairs_of(counts) == naive_pairs(["a b c"], "abc", 10)


def test_function_words_make_no_phrases(data, tmp_path):
    with lzma.open(data / "enwiki-raw.txt.xz") as file:
        (tmp_path / "corpus.txt").write_bytes(file.read())
    glove_ooc.vocab(tmp_path / "corpus.txt", tmp_path / "v.txt", phrases=2, tokenizer="words", lowercase=True)
    words = set((tmp_path / "v.txt").read_text("utf-8").split())
    assert {"united_states", "new_york", "alkali_metals"} <= words
    assert not {"of_the", "in_the", "it_is", "such_as", "has_been", "can_be", "did_not", "as_well"} & words
