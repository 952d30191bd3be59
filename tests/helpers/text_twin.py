"""A slow, obvious tokeniser to check the real one against, and awkward text to feed both."""

import dataclasses
import json
import pickle
import random
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from glove_ooc.corpus import LINE_END, Corpus, Cursor, Piece, tokenize
from glove_ooc.errors import InputError
from glove_ooc.settings import MAX_TOKEN_BYTES, TextSettings


@dataclass
class Reading:
    lines: list[list[str]] = field(default_factory=list)  # those that have tokens
    long_tokens: int = 0
    bad_lines: int = 0


def twin(files: Iterable[bytes], settings: TextSettings) -> Reading:
    """Raises ValueError where the real reader must refuse."""
    reading = Reading()
    for data in files:
        text = data.decode(
            settings.encoding, "replace" if settings.errors == "replace" else "surrogateescape"
        )
        for line in re.split("[\r\n]", text):
            if re.search("[\0\udc80-\udcff]", line) and settings.errors != "replace":
                if settings.errors == "strict":
                    raise ValueError(line)
                reading.bad_lines += 1
                continue
            tokens = _split(line.replace("\0", "\ufffd").replace("\ufeff", " "), settings)
            kept = [token for token in tokens if len(token.encode()) <= MAX_TOKEN_BYTES]
            reading.long_tokens += len(tokens) - len(kept)
            reading.lines += [kept] if kept else []
    return reading


def _split(line: str, settings: TextSettings) -> list[str]:
    def normalized(text: str) -> str:
        return unicodedata.normalize("NFC", text) if settings.unicode == "nfc" else text

    line = normalized(re.sub("İ|[Ii]\u0307", "i", line) if settings.lowercase else line)
    if settings.tokenizer == "words":
        kept = [" "]
        for character in line:
            category = unicodedata.category(character)[0]
            continues = category == "M" or character in "\u00ad\u180e\u200c\u200d\u2060"
            inside = category in "LN" or character == "\ufffd" or (continues and kept[-1] != " ")
            kept.append(character if inside else " ")
        line = "".join(kept)
    return [normalized(token.lower()) if settings.lowercase else token for token in line.split()]


def gather(pieces: Iterable[Piece], settings: TextSettings) -> Reading:
    """What the real tokeniser makes of the pieces, whose every promise is checked on the way."""
    reading, line = Reading(), []
    for piece in pieces:
        tokens = tokenize(pickle.loads(pickle.dumps(piece)), settings)
        words, ends = list(tokens.words), tokens.ids == LINE_END
        assert (tokens.ids.dtype, tokens.counts.dtype) == (np.uint32, np.int64)
        assert len(set(words)) == len(words) == len(tokens.words)
        assert np.bincount(tokens.ids[~ends]).tolist() == tokens.counts.tolist()
        assert len(tokens.counts) == len(words) and tokens.counts.all()
        assert not (ends[1:] & ends[:-1]).any()
        reading.long_tokens += tokens.long_tokens
        reading.bad_lines += tokens.bad_lines
        for local in tokens.ids.tolist():
            if local != LINE_END:
                line.append(words[local])
            elif line:
                reading.lines.append(line)
                line = []
    assert not line
    return reading


def resumed(source: list[Path], settings: TextSettings, rng: random.Random) -> Iterable[Piece]:
    """All the pieces, from readers that stop at random and resume with another piece size."""
    cursor = Cursor()
    while True:
        size = rng.choice([1, 2, 3, 7, 40, 300, 1500, 5000, 1 << 20])
        for piece in Corpus(source, settings).pieces(size, cursor):
            yield piece
            cursor = Cursor(**json.loads(json.dumps(dataclasses.asdict(piece.after))))
            if rng.random() < 0.2:
                break
        else:
            return


_ALPHABETS = [
    "ab",
    "abcXYZ019_'-.,<=>\x01\x7f",
    "éÉñÅ\u212b\u212aİıſẞȺ\u0390ǅ",
    "aeoAE=<\u0301\u0308\u0316\u0323\u0338\u0340\u0344\u0345",
    "ΣσςΑΟΔά'.",
    "한국어가\u1100\u1112\u1161\u11a8\u11ab",
    "नकड़ि\u093c\u094d\u0958\u0951\u200c\u200d\u00ad।",
    "ক\u09c7\u09be\u09d7\u0dd9\u0dcf\u0dca\u0cc6\u0cc2\u0cd5",
    "اوب\u064e\u0651\u0653\u0654\u0655\u05b8\u05bc\ufb2c",
    "日本かは\u3099\u309a\uf900、。",
    "😀❤\ufe0f\U0001d160\U00010400\U0002f800\U0010ffff\ufffd",
]
_GAPS = [*" " * 8, *"\n\n\r\t\v\f\x1c\x85\xa0\u2000\u2028\u3000\ufeff,。", "\r\n", "\n\n", ""]
_DAMAGE = [
    b"\0",
    b"\xff",
    b"\x80",
    b"\xe2\x80",
    b"\xc0\xaf",
    b"\xe0\x9f\xbf",
    b"\xed\xa0\x80",
    b"\xf4\x90\x80\x80",
]


def random_text(rng: random.Random) -> str:
    parts = []
    for _ in range(rng.choice([0, 1, 5, 40])):
        if rng.random() < 0.1:
            codes = (rng.randrange(1, rng.choice([0x800, 0x3400, 0xD800])) for _ in range(4))
            alphabet = "".join(map(chr, codes))
        else:
            alphabet = rng.choice(_ALPHABETS)
        word = "".join(rng.choices(alphabet, k=rng.choice([1, 2, 3, 4, 8, 9, 17])))
        if rng.random() < 0.03:
            size = rng.choice([1000, 1000, 3000, 4000, 9000]) + rng.randrange(-3, 4)
            word = word[:2] * (size // len(word[:2].encode()))
        parts += [word, rng.choice(_GAPS)] * rng.choice([1, 1, 2])
    return "".join(parts)


def random_bytes(rng: random.Random) -> bytes:
    data = bytearray(random_text(rng).encode())
    for _ in range(rng.choice([0, 0, 0, 1, 4])):
        at = rng.randint(0, len(data))
        data[at : at + rng.randrange(2)] = rng.choice(_DAMAGE)
    return bytes(data)


def random_settings(rng: random.Random) -> TextSettings:
    return TextSettings(
        tokenizer=rng.choice(["whitespace", "words"]),
        lowercase=rng.random() < 0.5,
        unicode=rng.choice(["nfc", "nfc", "none"]),
        errors=rng.choice(["strict", "replace", "skip"]),
    )


def check_random_corpus(rng: random.Random, settings: TextSettings, folder: Path) -> None:
    files = [random_bytes(rng) for _ in range(rng.choice([1, 1, 3]))]
    paths = [folder / f"{index}.txt" for index in range(len(files))]
    for path, data in zip(paths, files, strict=True):
        path.write_bytes(data)
    try:
        expected = twin(files, settings)
    except ValueError:
        expected = None
    try:
        found = gather(resumed(paths, settings, rng), settings)
    except InputError:
        found = None
    assert found == expected
