"""The tokenisers, against their plain Python twin."""

import itertools
import lzma
import random
import string
import sys
import unicodedata
from concurrent.futures import ThreadPoolExecutor

import pytest

from glove_ooc.corpus import Corpus, bad_lines, tokenize
from glove_ooc.corpus.tokenizers.folding import fold
from glove_ooc.settings import TextSettings
from glove_ooc.words import normalize_word
from tests.helpers.text_twin import Reading, check_random_corpus, gather, twin

PLAIN = TextSettings()
WORDS = TextSettings(tokenizer="words", lowercase=True)


def read(text, settings=PLAIN, piece_bytes=1 << 20):
    return gather(Corpus(iter([text]), settings).pieces(piece_bytes), settings)


@pytest.mark.parametrize("tokenizer", ["whitespace", "words"])
@pytest.mark.parametrize("errors", ["strict", "replace", "skip"])
@pytest.mark.parametrize(("lowercase", "unicode"), [(False, "nfc"), (True, "nfc"), (True, "none")])
def test_random_text_in_any_pieces(tmp_path, monkeypatch, tokenizer, errors, lowercase, unicode):
    settings = TextSettings(tokenizer=tokenizer, lowercase=lowercase, unicode=unicode, errors=errors)
    rng = random.Random(repr(settings))
    for _ in range(30):
        monkeypatch.setattr(bad_lines, "BLOCK_BYTES", rng.choice([5, 100, 1 << 18]))
        check_random_corpus(rng, settings, tmp_path)


@pytest.mark.parametrize("settings", [PLAIN, WORDS])
def test_every_character_that_cleaning_can_change(settings):
    lines = []
    for character in map(chr, range(1, 0x30000)):
        decomposed = unicodedata.normalize("NFD", character)
        if decomposed != character or character.lower() != character or character.isspace():
            half_composed = unicodedata.normalize("NFC", decomposed[:-1]) + decomposed[-1]
            lines += {character, f"a{character}a", decomposed, half_composed}
    text = ("\n" + " " * 130).join(lines)  # so far apart that no line is cleaned for its neighbour's sake
    expected = twin(["\n".join(lines).encode()], settings)
    assert read(text, settings) == expected


def test_whitespace_is_what_python_splits_on():
    spaces = [c for c in map(chr, range(sys.maxunicode + 1)) if c.isspace() and c not in "\r\n"]
    assert read("a".join(["", *spaces, ""])).lines == [["a"] * (len(spaces) + 1)]


def test_words_keeps_marks_and_drops_punctuation():
    text = "«Hello», ÉCOLE! हिन्दी भाषा। 한국어(韓國語)는 می\u200cخواهم ❤\ufe0f ΟΔΟΣ don't 3.14"
    expected = "hello école हिन्दी भाषा 한국어 韓國語 는 می\u200cخواهم οδος don t 3 14"
    assert read(text, WORDS).lines == [expected.split()]


def test_ordinary_text_never_leaves_the_kernels():
    text = "Café ПРИВЕТ Ελλάδα 한국어 हिन्दी पढ़ना বাংলা தமிழ் الْعَرَبِيَة 日本語です Việt"
    assert not any(fold(bytearray(unicodedata.normalize("NFC", text), "utf-8"), WORDS, False).unclean)


@pytest.mark.parametrize("unicode", ["nfc", "none"])
@pytest.mark.parametrize("tokenizer", ["whitespace", "words"])
def test_a_dotted_capital_i_becomes_a_plain_i(tokenizer, unicode):
    settings = TextSettings(tokenizer=tokenizer, lowercase=True, unicode=unicode)
    spellings = ["izmir", "İzmir", "İZMİR", "I\u0307zmir", "İzmir".lower()]
    assert read(("\n" + " " * 200).join(spellings), settings).lines == [["izmir"]] * 5
    assert {normalize_word(word, settings) for word in spellings} == {"izmir"}


def test_a_query_is_cleaned_as_tokens_are():
    assert normalize_word("E\u0301COLE", WORDS) == "école"
    assert normalize_word("E\u0301", TextSettings(unicode="none")) == "E\u0301"


@pytest.mark.parametrize("piece_bytes", [7, 999, 4001, 1 << 20])
def test_the_limit_applies_to_the_cleaned_token(piece_bytes):
    hangul = "한" * 333
    text = f"{'a' * 1000} {'b' * 1001} {unicodedata.normalize('NFD', hangul)} {'c' * 9000} end"
    assert read(text, PLAIN, piece_bytes) == Reading([["a" * 1000, hangul, "end"]], long_tokens=2)


@pytest.mark.parametrize("errors", ["strict", "skip"])
@pytest.mark.parametrize("unit", ["word ", "x", "語。", "a\u0301\u0316"])
def test_pieces_stay_small_in_one_long_line(unit, errors):
    settings = TextSettings(tokenizer="words", errors=errors)
    repeats = 1_500_000 // len(unit.encode())
    pieces = list(Corpus(iter([unit * repeats]), settings).pieces(50_000))
    assert max(len(piece.text) for piece in pieces) <= 50_001
    tokens = [tokenize(piece, settings) for piece in pieces]
    found = sum(part.counts.sum() for part in tokens), sum(part.long_tokens for part in tokens)
    assert found == ((repeats, 0) if unit[-1] in " 。" else (0, 1))


def test_the_dictionary_grows():
    words = ["".join(letters) for letters in itertools.product(string.ascii_letters, repeat=3)]
    words += [f"long-prefix-{word}" for word in words]
    assert read(" ".join(words * 2), piece_bytes=1 << 24).lines == [words * 2]


def test_threads_share_a_table_while_it_is_learnt():
    settings = TextSettings(lowercase=True, encoding="utf-8-sig")  # used nowhere else, so its table is empty
    words = [chr(code) for code in range(0x4E00, 0x6000)]
    pieces = Corpus(iter(words), settings).pieces(200)
    with ThreadPoolExecutor(4) as pool:
        assert [
            word for found in pool.map(lambda p: tokenize(p, settings), pieces) for word in found.words
        ] == words


@pytest.mark.parametrize("name", ["kowiki.txt.xz", "enwiki-raw.txt.xz"])
@pytest.mark.parametrize("settings", [PLAIN, WORDS])
def test_real_prose(name, settings, request):
    with lzma.open(request.getfixturevalue("data") / name) as file:
        data = b"".join(file.readlines(1 << 20))
    assert read(data.decode(), settings, 100_000) == twin([data], settings)
