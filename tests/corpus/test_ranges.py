"""Plain files that threads read by ranges give what one reader gives."""

import random

import pytest

from glove_ooc.corpus import Corpus, Cursor, ranges, tokenize
from glove_ooc.corpus.read_ahead import Ahead
from glove_ooc.errors import InputError
from glove_ooc.runtime.execution import Runtime
from glove_ooc.settings import TextSettings
from tests.helpers.corpora import write
from tests.helpers.text_twin import gather, random_text

PLAIN = TextSettings()
THREADS = Ahead(decoders=Runtime(1 << 20, 3))


@pytest.mark.parametrize("seed", range(10))
def test_the_tokens_are_the_same_from_any_start(seed, tmp_path, monkeypatch):
    monkeypatch.setattr(ranges, "_LOOK_BACK", 150)
    chance = random.Random(seed)
    paths = [write(tmp_path / f"{k}.txt", "".join(random_text(chance) for _ in range(8))) for k in range(3)]
    corpus, size = Corpus(paths, PLAIN), chance.choice([40, 300, 2000])
    pieces = list(corpus.pieces(size, ahead=THREADS))
    expected, stop = gather(corpus.pieces(1 << 20), PLAIN), chance.randrange(len(pieces))
    assert gather(pieces, PLAIN) == expected
    assert sum(piece.consumed for piece in pieces) == corpus.size
    for ahead in (THREADS, Ahead()):
        rest = corpus.pieces(500, pieces[stop].after, ahead=ahead)
        assert gather([*pieces[: stop + 1], *rest], PLAIN) == expected


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_cursors_and_errors_name_the_right_line(end, tmp_path, monkeypatch):
    read, original = [], ranges._read
    monkeypatch.setattr(ranges, "_read", lambda path, span: read.append(span) or original(path, span))
    line = f"one two three{end}".encode()
    (path := tmp_path / "a.txt").write_bytes(line * 300 + b"\xff" + line * 50)
    with pytest.raises(InputError, match=r"a\.txt, line 301 has byte 0xff"):
        for piece in Corpus([path], PLAIN).pieces(100, ahead=THREADS):
            tokenize(piece, PLAIN)
            lines = piece.after.offset // len(line)
            assert piece.after == Cursor(0, piece.after.offset, 1 + lines, lines * len(line))
    assert max(span.stop for span in read) > 300 * len(line)
