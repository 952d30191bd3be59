"""Files, folders, pipes and iterables; compression, encodings and JSON Lines; and what is refused."""

import io
import json
import os
import random
import sys
import threading

import psutil
import pytest

from glove_ooc.corpus import Corpus, Cursor, corpus
from glove_ooc.corpus.read_ahead import Ahead
from glove_ooc.errors import InputError, Stopped, UsageError
from glove_ooc.runtime.execution import Runtime
from glove_ooc.runtime.stop import Stop
from glove_ooc.settings import TextSettings
from tests.helpers.corpora import read, write
from tests.helpers.text_twin import Reading, gather, resumed

PLAIN = TextSettings()
TEXT = "the café is open\n한국어 <unk>\n"
LINES = [["the", "café", "is", "open"], ["한국어", "<unk>"]]
COMPRESSIONS = ["gz", "bz2", "xz", "zst"]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + TEXT,
        "\ufeff" + TEXT.replace("\n", "\n\ufeff"),
        TEXT.replace("\n", "\r\n"),
        TEXT.replace("\n", "\r"),
        TEXT.replace("\n", " \n\n"),
        TEXT.rstrip(),
        TEXT.replace(" ", "\t\u00a0\u3000"),
        TEXT.replace("é", "e\u0301"),
    ],
)
def test_untidy_text_reads_as_the_clean_does(tmp_path, text):
    assert read(write(tmp_path / "a b [é]*.txt", text)) == Reading(LINES)


def test_folders_are_read_in_byte_order_without_dotfiles_or_our_own_output(tmp_path):
    for name in ["b", "a/z", "a.txt", "B", "é", ".hidden", ".git/x", "out.work/x", "out"]:
        write(tmp_path / name, name)
    (tmp_path / "a/loop").symlink_to(tmp_path)
    found = Corpus([tmp_path, str(tmp_path / "b")], PLAIN, [tmp_path / "out", tmp_path / "a/../out.work"])
    [piece] = found.pieces(1 << 16)
    assert gather([piece], PLAIN).lines == [["B"], ["a.txt"], ["a/z"], ["b"], ["é"], ["b"]]
    assert found.rereadable and piece.consumed == found.size == 13


@pytest.mark.parametrize("suffix", COMPRESSIONS)
def test_archives_of_several_members(tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    data = b"".join(write(path, part).read_bytes() for part in (TEXT.encode()[:8], b"", TEXT.encode()[8:]))
    for name in (path, tmp_path / "no-suffix"):
        name.write_bytes(data)
        assert gather(resumed([name] * 5, PLAIN, random.Random(1)), PLAIN).lines == LINES * 5


@pytest.mark.parametrize("text_bytes", [1, 1 << 20])
def test_archives_decompressed_ahead_give_the_same_pieces(tmp_path, text_bytes):
    suffixes = [*COMPRESSIONS, "txt"] * 2
    paths = [write(tmp_path / f"{k}.{end}", f"{k} {TEXT}" * 5000 * k) for k, end in enumerate(suffixes)]

    def pieces(start, ahead):
        found = Corpus(paths, PLAIN).pieces(100_000, start, ahead=ahead)
        return [(piece.text, piece.origins, piece.after, piece.consumed) for piece in found]

    expected, ahead = pieces(Cursor(), Ahead()), Ahead(3, text_bytes)
    assert pieces(Cursor(), ahead) == expected
    assert pieces(expected[5][2], ahead) == pieces(expected[5][2], Ahead())
    paths[7].write_bytes(paths[7].read_bytes()[:-9])
    with pytest.raises(InputError, match=r"7\.xz is truncated"):
        pieces(Cursor(), ahead)
    assert not [file for file in psutil.Process().open_files() if str(tmp_path) in file.path]


@pytest.mark.parametrize(
    ("room", "threads", "sources"), [(256, 8, 0), (4096, 1, 0), (4096, 4, 4), (4096, 64, 11)]
)
def test_decompressing_ahead_takes_at_most_half_the_room(tmp_path, room, threads, sources):
    ahead = Corpus([write(tmp_path / "a.gz", TEXT)] * 100, PLAIN).ahead(Runtime(room << 20, threads))
    assert ahead.sources == sources and ahead.nbytes <= room << 19


def test_a_signal_is_heeded_while_archives_are_decompressed_ahead(tmp_path):
    stop, paths = Stop(), [write(tmp_path / "a.gz", TEXT * 100_000)] * 5
    pieces = Corpus(paths, PLAIN).pieces(300_000, ahead=Ahead(3, 1 << 30, Runtime(0, 1, stop=stop)))
    next(pieces)
    stop.signal = 15
    with pytest.raises(Stopped):
        next(pieces)
    assert not [file for file in psutil.Process().open_files() if str(tmp_path) in file.path]


@pytest.mark.parametrize("suffix", COMPRESSIONS)
def test_an_archive_truncated_anywhere_is_refused(tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    member = write(path, TEXT).read_bytes()
    for size in set(range(2 * len(member))) - {len(member)}:
        path.write_bytes((member * 2)[:size])
        with pytest.raises(InputError, match=f"a.{suffix} is truncated or damaged"):
            read(path, errors="skip")


@pytest.mark.parametrize("suffix", COMPRESSIONS)
def test_a_damaged_later_member_is_refused(tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    member = write(path, random.Random(1).randbytes(300_000).hex()).read_bytes()
    path.write_bytes(member + b"?" + member[1:])
    with pytest.raises(InputError, match="truncated or damaged"):
        read(path)


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be", "utf-32", "cp949", "latin-1", "iso2022_kr"])
def test_encodings(tmp_path, encoding):
    line = "café naïve" if encoding == "latin-1" else "한국어 text"
    path = write(tmp_path / "a.gz", f"{line}\r\n".encode(encoding) * 20)
    settings = TextSettings(encoding=encoding)
    assert gather(resumed([path], settings, random.Random(1)), settings).lines == [line.split()] * 20


@pytest.mark.parametrize("piece_bytes", [1, 4, 1000])
@pytest.mark.parametrize(
    ("bad", "encoding", "problem"),
    [
        (b"\xe9", "utf-8", "byte 0xe9"),
        (b"\0", "utf-8", "a NUL"),
        (b"\xff", "cp949", "bytes that are not cp949"),
    ],
)
def test_bad_bytes(tmp_path, piece_bytes, bad, encoding, problem):
    paths = [write(tmp_path / "a", "x\n"), write(tmp_path / "b", b"y\r\n\rz\nthe caf" + bad + b" is\nend")]
    with pytest.raises(InputError, match=f"b, line 4 has {problem}.*caf'.*--encoding.*--errors"):
        read(paths, piece_bytes, encoding=encoding)
    skipped = read(paths, piece_bytes, encoding=encoding, errors="skip")
    assert skipped == Reading([["x"], ["y"], ["z"], ["end"]], bad_lines=1)
    assert read(paths, piece_bytes, encoding=encoding, errors="replace").lines[3] == [
        "the",
        "caf\ufffd",
        "is",
    ]


def test_utf16_without_a_byte_order(tmp_path):
    with pytest.raises(InputError, match="utf-16-le"):
        read(write(tmp_path / "a", TEXT.encode("utf-16-le")), encoding="utf-16")


def test_a_bad_line_longer_than_memory_is_dropped_whole(tmp_path):
    path = write(tmp_path / "a", b"first\n" + b"word " * 500_000 + b"\xff\nlast")
    settings = TextSettings(errors="skip")
    pieces = list(Corpus(path, settings).pieces(100_000, scratch=tmp_path))
    assert gather(pieces, settings) == Reading([["first"], ["last"]], bad_lines=1)
    assert gather(Corpus(path, settings).pieces(100_000, pieces[3].after), settings) == Reading([["last"]])
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le"])
def test_json_lines(tmp_path, end, encoding):
    rows = [json.dumps({"id": 1, "text": TEXT}, ensure_ascii=escape) for escape in (True, False)]
    path = write(tmp_path / "a.jsonl.zst", f"\ufeff{rows[0]}{end} {end}{rows[1]}".encode(encoding))
    settings = TextSettings(column="text", encoding=encoding)
    assert gather(resumed([path], settings, random.Random(2)), settings) == Reading(LINES * 2)
    with pytest.raises(InputError, match=r"a\.jsonl\.zst .*--column"):
        Corpus(tmp_path, PLAIN)


@pytest.mark.parametrize(
    ("record", "problem"),
    [
        (b'{"text": "cut', "is not JSON"),
        (b'["text"]', "is not a JSON object"),
        (b'{"text": {"a": 7}}', "not text"),
        (b'{"text": "a\\nb\\u0000"}', "has a NUL"),
        (b'{"text": "\xff"}', "has byte 0xff"),
        pytest.param(b'{"text": "%s"}' % (b"a " * (9 << 20)), "is a record of over 16 MiB", id="long"),
    ],
)
def test_bad_records(tmp_path, record, problem):
    path = write(tmp_path / "a.jsonl", b'{"text": "x"}\n%s\n{"text": "y"}\n' % record)
    with pytest.raises(InputError, match=f"a.jsonl, line 2 .*{problem}.*--errors skip"):
        read(path, column="text")
    assert read(path, column="text", errors="skip") == Reading([["x"], ["y"]], bad_lines=1)


def test_bad_bytes_in_a_record_can_be_replaced(tmp_path):
    path = write(tmp_path / "a.jsonl", b'{"text": "a\xff b\\u0000 c\0"}')
    assert read(path, column="text", errors="replace").lines == [["a\ufffd", "b\ufffd", "c\ufffd"]]


def test_standard_input_among_files(tmp_path, monkeypatch):
    path = write(tmp_path / "a.xz", TEXT)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(path.read_bytes()), "ascii"))
    found = Corpus(["-", str(path)], PLAIN)
    assert (found.rereadable, found.size) == (False, None)
    assert gather(found.pieces(5), PLAIN).lines == LINES * 2


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="no named pipes")
def test_a_named_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    assert not Corpus(pipe, PLAIN).rereadable
    threading.Thread(target=pipe.write_bytes, args=[TEXT.encode()], daemon=True).start()
    assert read(pipe).lines == LINES


def test_iterables(tmp_path):
    for source in (TEXT.splitlines(), io.StringIO(TEXT), iter([TEXT]), LINES, map(iter, LINES)):
        assert read(source, encoding="utf-16").lines == LINES
    write(tmp_path / "a.txt", TEXT)
    assert read(tmp_path.glob("*.txt")).lines == LINES
    assert read([]) == read([[], [""]]) == Reading()
    assert read(["BZh is no archive", "x" * 5000]) == Reading([["BZh", "is", "no", "archive"]], 1)


@pytest.mark.parametrize("piece_bytes", [1, 1000])
def test_token_lists_are_cleaned_but_not_split(piece_bytes):
    found = read([["U.S.", "E\u0301", "a-b"]], piece_bytes, tokenizer="words", lowercase=True)
    assert found.lines == [["u.s.", "é", "a-b"]]


@pytest.mark.parametrize(
    ("source", "problem"),
    [
        ([["a"], ["New\u00a0York"]], r"'New\\xa0York' in item 2"),
        ([["a", ""], ["b\n"]], r"'b\\n' in item 2"),
        ([["a"], "b"], "item 2"),
        (["a b", ["c"]], "item 2"),
        ([["a", 1.5]], "item 1"),
        ([b"a b"], "item 1"),
        (["a b\n", "c\ud800"], "line 2"),
    ],
)
def test_bad_items_are_named(source, problem):
    with pytest.raises(InputError, match=problem):
        read(source)


def test_bad_paths_are_refused_at_once(tmp_path):
    with pytest.raises(InputError, match="holds no files"):
        Corpus(tmp_path, PLAIN)
    for source in (tmp_path / "gone", [str(write(tmp_path / "a", "")), "gone"]):
        with pytest.raises(InputError, match="gone: No such file"):
            Corpus(source, PLAIN)
    with pytest.raises(UsageError, match="not int"):
        Corpus(5, PLAIN)


def test_identity_is_of_content_and_boundaries(tmp_path):
    def identity(*texts):
        folder = tmp_path / str(len(list(tmp_path.iterdir())))
        return Corpus([write(folder / str(k), text) for k, text in enumerate(texts)], PLAIN).identity()

    assert identity("ab", "c") == identity("ab", "c")
    assert len({identity("ab", "c"), identity("a", "bc"), identity("c", "ab"), identity("ab", "d")}) == 4


def test_a_large_corpus_is_known_by_its_times(tmp_path, monkeypatch):
    monkeypatch.setattr(corpus, "_HASHED_WHOLE", 1)
    path = write(tmp_path / "a", TEXT)
    before = Corpus(path, PLAIN).identity()
    path = path.rename(tmp_path / "b")
    assert Corpus(path, PLAIN).identity() == before
    os.utime(path, (1, 1))
    assert Corpus(path, PLAIN).identity() != before


def test_the_identity_of_a_stream_ignores_how_much_was_read():
    lines = [f"line {number}" for number in range(40_000)]
    unread, begun, finished = (Corpus(iter(lines), PLAIN) for _ in range(3))
    next(begun.pieces(10))
    last = list(finished.pieces(1 << 16))[-1]
    assert unread.identity() == begun.identity() == finished.identity() != Corpus(lines[1:], PLAIN).identity()
    assert list(finished.pieces(10, last.after)) == []
    with pytest.raises(UsageError, match="only once"):
        next(finished.pieces(10))
