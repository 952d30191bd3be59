"""What threads and kernels decode is what Python's own `codecs` and `json` give."""

import json
import random
import signal
import threading

import pytest

from glove_ooc.corpus import Corpus, Cursor
from glove_ooc.corpus.decoders import Decoders
from glove_ooc.corpus.utf8 import is_text
from glove_ooc.errors import InputError, Stopped
from glove_ooc.runtime.execution import Runtime
from glove_ooc.runtime.stop import Stop
from glove_ooc.settings import TextSettings
from glove_ooc.storage import buffers
from glove_ooc.tabular import jsonl, read_table
from glove_ooc.tabular import rows as table_rows
from glove_ooc.tabular.json_fields import field_cells
from tests.helpers.text_twin import random_bytes, random_text


def mutated(data, rng, alphabet):
    data = bytearray(data)
    for _ in range(rng.choice([0, 1, 1, 3])):
        at = rng.randint(0, len(data))
        data[at : at + rng.randrange(2)] = rng.choices(alphabet, k=rng.randrange(2))
    return bytes(data)


def test_good_utf8_is_what_python_decodes():
    rng = random.Random(1)
    for data in (random_bytes(rng) for _ in range(500)):
        assert is_text(data) == (data.decode(errors="ignore").encode() == data and b"\0" not in data)


def random_value(rng, depth=0):
    kind = rng.randrange(5 if depth < 3 else 3)
    if kind == 0:
        return rng.choice([None, True, False, 0, -7, 10**30, 0.5, -0.0, 1e-9, 2e300])
    if kind < 3:
        return random_text(rng)[: rng.randrange(12)] + rng.choice(["", "", *'"\\/\b😀'])
    values = [random_value(rng, depth + 1) for _ in range(rng.randrange(3))]
    return values if kind == 3 else dict(zip(["글", "b"], values, strict=False))


def random_record(rng):
    record = {key: random_value(rng) for key in rng.sample(["글", "글 ", "id", ""], rng.randrange(5))}
    separators = rng.choice([(",", ":"), (", ", ": "), (" ,\t", " : ")])
    return json.dumps(record, ensure_ascii=rng.random() < 0.5, separators=separators).encode()


def check_json_field(rng):
    """The kernel must take what `json.dumps` writes. It may give up on any other line, but never be wrong."""
    whole = random_record(rng)
    line, strict = mutated(whole, rng, b'{}[]",:\\u0-+.eEdD9 \t\0\x1f\x80\xffnt'), rng.random() < 0.3
    try:
        record = json.loads(line.decode())
        value = record["글"] if strict else record.get("글")
        taken = value is None or type(value) is str or (type(value) is int and not strict)
        expected = [("" if value is None else str(value)).encode().decode()] * 2 if taken else None
    except (ValueError, KeyError, TypeError, AttributeError):
        expected = None
    cells = field_cells(line + b"\r\n" + line + b"\n", "글", strict)
    if cells is not None or line == whole:
        assert (cells and [cells[0], cells[1]]) == expected, line


def test_a_json_field_is_what_python_parses():
    rng = random.Random(1)
    for _ in range(2500):
        check_json_field(rng)


@pytest.mark.parametrize(
    "line",
    [
        b'{"a": "x", "a": "y"}',
        b'{"a": -0}',
        b'{"a": "\\u0000"}',
        b'{"a": "\\ud83d\\u0041"}',
        b'{"a": "x"}\r{"a": "y"}',
        b'{"a": "x"} {"a": "y"}',
        b'{"b": %s}' % (b"9" * 5000),
        b'{"b": %s}' % (b"[" * 5000 + b"]" * 5000),
    ],
    ids=lambda line: line[:20],
)
def test_unusual_json_is_left_to_python(line):
    assert field_cells(line + b"\n", "a", False) is None


@pytest.mark.parametrize("errors", ["strict", "replace", "skip"])
def test_json_gives_the_same_pieces_and_errors_without_the_kernel(tmp_path, monkeypatch, errors):
    def pieces(start=Cursor(), threads=1):  # noqa: B008
        corpus = Corpus(path, TextSettings(column="글", errors=errors))
        try:
            found = corpus.pieces(50, start, ahead=corpus.ahead(Runtime(1 << 30, threads)))
            return [(piece.text, piece.origins, piece.after) for piece in found]
        except InputError as error:
            return str(error)

    rng, path = random.Random(errors), tmp_path / "a.jsonl"
    monkeypatch.setattr(table_rows, "BATCH_BYTES", 1)
    for _ in range(15):
        lines = [json.dumps({"글": random_text(rng)[:30]}).encode() for _ in range(20)]
        lines[rng.randrange(1, 20)] = rng.choice([b"", b"{", b'{"\xff": 1}', random_record(rng)])
        path.write_bytes(rng.choice([b"\n", b"\r\n", b"\r"]).join(lines))
        with monkeypatch.context() as slow:
            slow.setattr(jsonl, "field_cells", lambda *_, **__: None)
            expected = pieces()
        with monkeypatch.context() as small:
            small.setattr(buffers, "BLOCK_BYTES", rng.choice([1, 30, 300]))
            assert pieces(threads=3) == expected
            assert isinstance(expected, str) or pieces(expected[1][2], 3) == expected[2:]


def test_a_long_id_in_json_keeps_its_digits(tmp_path):
    (path := tmp_path / "a.jsonl").write_text(json.dumps({"id": 10**30 + 1}))
    assert [rows.cells(0)[0] for rows in read_table(path, None, TextSettings())] == [str(10**30 + 1)]


def test_decoders_draw_no_block_beyond_a_huge_one():
    sizes, drawn = [1, 1, 1, 1 << 22, 1, 1], []
    results = Decoders(2).map(
        lambda _: threading.get_ident(), (drawn.append(size) or bytes(size) for size in sizes)
    )
    seen = [(len(block), len(drawn), thread != threading.get_ident()) for block, thread in results]
    assert seen == list(zip(sizes, [1, 4, 4, 4, 6, 6], [False] + [True] * 5, strict=True))


def test_a_signal_waits_for_the_end_of_a_shelter():
    stop, finished = Stop(), []
    with pytest.raises(Stopped), stop.on_signals(), stop.waiting(), stop.sheltered():
        signal.raise_signal(signal.SIGTERM)
        finished.append(True)
    assert finished
