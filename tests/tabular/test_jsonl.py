"""What pyarrow and threads make of JSON Lines is what Python's own `json` gives."""

import json
import random

import pytest

from glove_ooc.corpus import Corpus, Cursor
from glove_ooc.errors import InputError
from glove_ooc.runtime.execution import Runtime
from glove_ooc.settings import TextSettings
from glove_ooc.tabular import jsonl, table
from tests.helpers.corpora import read, write
from tests.helpers.text_twin import random_text


def random_value(rng, depth=0):
    kind = rng.randrange(5 if depth < 3 else 3)
    if kind == 0:
        return rng.choice([None, True, False, 0, -7, 10**30, 2**53 + 1, 0.5, -0.0, 2e300])
    if kind < 3:
        return random_text(rng)[: rng.randrange(12)] + rng.choice(["", "", *'"\\/\b😀\0\ud83d\udc00'])
    values = [random_value(rng, depth + 1) for _ in range(rng.randrange(3))]
    return values if kind == 3 else dict(zip(["글", "b"], values, strict=False))


def random_line(rng):
    record = {key: random_value(rng) for key in rng.sample(["글", "글 ", "id", ""], rng.randrange(5))}
    line = bytearray(json.dumps(record, separators=rng.choice([(",", ":"), (" ,\t", " : ")])).encode())
    for _ in range(rng.choice([0, 0, 1, 3])):
        at = rng.randint(0, len(line))
        line[at : at + rng.randrange(2)] = rng.choices(
            b'{}[]",:\\u0-+.eE9 \n\0\x1f\xffnt', k=rng.randrange(2)
        )
    return bytes(line)


ODD_LINES = [b"", b"null", b"{", '{"글": "x", "글": "y"}'.encode(), b"{} {}", b'{"b": %s}' % (b"9" * 400)]


@pytest.mark.parametrize("errors", ["strict", "replace", "skip"])
def test_pyarrow_gives_the_pieces_and_errors_of_python(tmp_path, monkeypatch, errors):
    def pieces(start=Cursor(), threads=1):  # noqa: B008
        corpus = Corpus(path, TextSettings(column="글", errors=errors))
        try:
            found = corpus.pieces(50, start, ahead=corpus.ahead(Runtime(1 << 30, threads)))
            return [(piece.text, piece.after) for piece in found]
        except InputError as error:
            return str(error)

    rng, path = random.Random(errors), tmp_path / "a.jsonl"
    monkeypatch.setattr(table, "BATCH_BYTES", 200)
    for _ in range(60):
        value = rng.choice(
            [lambda: random_text(rng)[:30], lambda: ["a b", None], lambda: [7], lambda: 7, lambda: 7.0]
        )
        lines = [json.dumps({"글": value()}).encode() for _ in range(30)]
        lines[rng.randrange(1, 30)] = rng.choice([*ODD_LINES, *(random_line(rng) for _ in range(20))])
        path.write_bytes(rng.choice([b"\n", b"\r\n", b"\r"]).join(lines))
        with monkeypatch.context() as slow:
            slow.setattr(jsonl, "_typed_columns", lambda *_: None)
            expected = pieces()
        assert pieces(threads=3) == expected
        if not isinstance(expected, str):
            assert b"".join(text for text, _ in pieces(expected[0][1], 3)) == b"".join(
                text for text, _ in expected[1:]
            )


def test_a_long_id_keeps_its_digits(tmp_path):
    path = write(
        tmp_path / "a.jsonl", "".join(json.dumps({"id": id}) + "\n" for id in (0.5, 2**53 + 1, 10**30 + 1))
    )
    assert read(path, column="id").lines == [["0.5"], [str(2**53 + 1)], [str(10**30 + 1)]]
