"""`--tokenizer korean` and `icu` give their libraries' words, wherever the text is cut."""

import lzma
import random
import re
import sys
import unicodedata
from dataclasses import replace

import icu4py
import pytest
from icu4py.breakers import WordBreaker

import glove_ooc
from glove_ooc.corpus.tokenizers import segmenters
from glove_ooc.errors import ConflictError, InputError, ResourceError
from glove_ooc.settings import TextSettings
from tests.helpers.corpora import read, write
from tests.helpers.text_twin import Reading, gather, resumed

SENTENCE, MORPHEMES = (
    "그는 Plains 마을에서 태어났다.",
    ["그", "는", "plains", "마을", "에서", "태어나", "었", "다"],
)


def test_morphemes_of_untidy_text(tmp_path):
    text = f"\ufeff{SENTENCE}\r\n\n{unicodedata.normalize('NFD', SENTENCE)}\r".encode() + b"a\xff"
    path, options = write(tmp_path / "a.txt", text), {"tokenizer": "korean", "lowercase": True}
    assert read(path, errors="skip", **options) == Reading([MORPHEMES] * 2, bad_lines=1)
    with pytest.raises(InputError, match="line 4 has byte 0xff"):
        read(path, **options)


def test_the_analyser_sees_the_same_stretches_wherever_pieces_are_cut(tmp_path, monkeypatch):
    def marked(_, text, __):
        stretches = segmenters._STRETCH.findall(text)
        assert b"".join(stretches) == text
        return bytearray().join(
            re.sub(rb"[^\r\n]+", lambda m: b"%d " % len(m[0]), each) for each in stretches
        )

    monkeypatch.setattr(segmenters.Segmenter, "spaced", marked)
    rng, settings = random.Random(1), TextSettings(tokenizer="korean")
    parts = [" ", "a ", "\n", "\r", "\r\n", "한" * 2730, "ab" * 4096, "마을 " * 1200, "中文。" * 1000]
    path = write(tmp_path / "a.txt", "".join(rng.choices(parts, k=150)))
    whole = read(path, 1 << 30, tokenizer="korean")
    assert max(int(size) for line in whole.lines for size in line) in (8192, 8193)
    for _ in range(3):
        assert gather(resumed([path], settings, rng), settings) == whole


def test_counting_korean(tmp_path, monkeypatch):
    path, options = write(tmp_path / "a.txt", f"{SENTENCE}\n" * 9), {"tokenizer": "korean", "threads": 2}
    monkeypatch.setitem(
        segmenters.SEGMENTERS, "korean", replace(segmenters.SEGMENTERS["korean"], largest_piece=50)
    )
    with pytest.raises(ResourceError, match=r"korean needs `memory` 67\dM"):
        glove_ooc.count(path, tmp_path / "c.h5", memory="512M", dry_run=True, **options)
    counts = glove_ooc.count(path, tmp_path / "c.h5", lowercase=True, **options)
    assert dict(glove_ooc.Counts(counts).words()) == dict.fromkeys(MORPHEMES, 9)
    monkeypatch.setattr(sys.modules["kiwipiepy"], "__version__", "99")
    with pytest.raises(ConflictError, match="version of kiwipiepy"):
        glove_ooc.count(path, counts, lowercase=True, **options)
    monkeypatch.setitem(sys.modules, "kiwipiepy", None)
    with pytest.raises(ResourceError, match="`korean` extra"):
        glove_ooc.count(path, counts, dry_run=True, **options)


UNSPACED = {
    "我们今天在学校看书，然后喝茶。": "我们 今天 在 学校 看书 然后 喝茶",
    "私は東京で日本語を勉強する。": "私 は 東京 で 日本語 を 勉強 する",
    "ฉันชอบกินข้าวกับปลา": "ฉัน ชอบ กิน ข้าว กับ ปลา",
    "The École's 2020年": "the école s 2020 年",
    "Don't pay 3.14": "don t pay 3 14",
}


def test_icu_finds_words_without_spaces_and_cleans_them_as_words_does(tmp_path):
    path = write(tmp_path / "a.txt", "\r\n".join(UNSPACED))
    assert read(path, tokenizer="icu", lowercase=True).lines == [words.split() for words in UNSPACED.values()]


def test_a_long_line_of_chinese_is_cut_between_clauses(tmp_path):
    sentence, words = next(iter(UNSPACED.items()))
    path, settings = write(tmp_path / "a.txt", sentence * 2000), TextSettings(tokenizer="icu")
    assert gather(resumed([path], settings, random.Random(1)), settings).lines == [words.split() * 2000]


@pytest.mark.parametrize("name", ["chinese", "japanese"])
def test_real_text_gives_icus_own_words(name, data, tmp_path):
    with lzma.open(data / "scripts" / f"{name}.txt.xz", "rt") as file:
        lines = [line for line in file.readlines(50_000) if len(line) < 2000]
    spaced = [" ".join(WordBreaker(line, "zh")) for line in lines]
    assert read(iter(lines), 5000, tokenizer="icu") == read(iter(spaced), tokenizer="words")


def test_counts_depend_on_the_version_of_icu(tmp_path, monkeypatch):
    path, options = write(tmp_path / "a.txt", "\n".join(UNSPACED)), {"tokenizer": "icu", "min_count": 1}
    counts = glove_ooc.count(path, tmp_path / "c.h5", **options)
    assert "学校" in dict(glove_ooc.Counts(counts).words())
    monkeypatch.setattr(icu4py, "icu_version", "999.1")
    with pytest.raises(ConflictError, match="version of icu4py"):
        glove_ooc.count(path, counts, **options)
    monkeypatch.setitem(sys.modules, "icu4py", None)
    with pytest.raises(ResourceError, match="`icu` extra"):
        glove_ooc.count(path, counts, dry_run=True, **options)
