"""`--tokenizer korean` gives kiwipiepy's morphemes, wherever the text is cut."""

import random
import re
import sys
import unicodedata

import pytest

import glove_ooc
from glove_ooc.corpus.tokenizers import korean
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
    def marked(text, _):
        stretches = korean._STRETCH.findall(text)
        assert b"".join(stretches) == text
        return bytearray().join(
            re.sub(rb"[^\r\n]+", lambda m: b"%d " % len(m[0]), each) for each in stretches
        )

    monkeypatch.setattr(korean, "morphemes", marked)
    rng, settings = random.Random(1), TextSettings(tokenizer="korean")
    parts = [" ", "a ", "\n", "\r", "\r\n", "한" * 2730, "ab" * 4096, "마을 " * 1200]
    path = write(tmp_path / "a.txt", "".join(rng.choices(parts, k=150)))
    whole = read(path, 1 << 30, tokenizer="korean")
    assert max(int(size) for line in whole.lines for size in line) in (8192, 8193)
    for _ in range(3):
        assert gather(resumed([path], settings, rng), settings) == whole


def test_counting_korean(tmp_path, monkeypatch):
    path, options = write(tmp_path / "a.txt", f"{SENTENCE}\n" * 9), {"tokenizer": "korean", "threads": 2}
    monkeypatch.setattr(korean, "LARGEST_PIECE", 50)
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
