"""`--document` joins the lines of a paragraph or a file, for every reader."""

import random
import re
import textwrap

import numpy as np
import pytest

import glove_ooc
from glove_ooc.corpus.unwrapping import unwrapped
from glove_ooc.errors import InputError, UsageError
from glove_ooc.settings import TextSettings
from tests.helpers.common import pairs_of, random_lines
from tests.helpers.corpora import read, write, written
from tests.helpers.text_twin import gather, random_bytes, resumed, twin


def joined(data, settings):
    """Put each document on a line, the slow way. A skipped line stays as a space."""
    documents = [[]]
    for line in re.split(rb"\r\n|\r|\n", data):
        if line.decode(errors="replace").replace("\ufeff", "").strip():
            documents[-1].append(b"" if twin([line], settings).bad_lines else line)
        elif settings.document == "paragraph":
            documents.append([])
    return b"\n".join(map(b" ".join, documents))


@pytest.mark.parametrize("document", ["paragraph", "file"])
@pytest.mark.parametrize("errors", ["replace", "skip"])
def test_random_text_in_any_pieces(tmp_path, document, errors):
    settings, rng = TextSettings(document=document, errors=errors), random.Random(1)
    for _ in range(40):
        files = [random_bytes(rng) for _ in range(rng.choice([1, 3]))]
        paths = [write(tmp_path / f"{k}.txt", data) for k, data in enumerate(files)]
        expected = twin([joined(data, settings) for data in files], settings)
        assert gather(resumed(paths, settings, rng), settings).lines == expected.lines


def test_the_size_of_blocks_changes_nothing():
    text = "\ufeff\r\none\r\ntwo\r\n\u3000\u00a0\r\n\r\rthree\x1f\n \n\n".encode()
    for size in range(1, 9):
        blocks = [text[at : at + size] for at in range(0, len(text), size)]
        found = b"".join(unwrapped(blocks, TextSettings(document="paragraph"))).decode()
        assert found.replace("\x1f", "~") == "\ufeff ~one ~two ~\u3000\u00a0 \n~~three ~ \n~"


def test_wrapped_text_gives_the_counts_of_the_unwrapped(tmp_path):
    lines = [" ".join(line) for line in random_lines(1, words=60)]
    plain = write(tmp_path / "plain.txt", "\n".join(lines))
    wrapped = write(tmp_path / "wrapped.txt.gz", "\n\n".join(textwrap.fill(line, 12) for line in lines))
    expected = glove_ooc.count(plain, tmp_path / "plain.h5", min_count=1)
    found = glove_ooc.count(wrapped, tmp_path / "wrapped.h5", min_count=1, document="paragraph")
    assert pairs_of(found) == pairs_of(expected)
    with pytest.raises(glove_ooc.ConflictError, match="`document` paragraph, not line"):
        glove_ooc.count(wrapped, found, min_count=1, document="line")
    with pytest.raises(glove_ooc.ConflictError, match="`document` line, not file"):
        glove_ooc.count(plain, expected, min_count=1, document="file")


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\n  "])
def test_a_line_may_end_inside_a_chinese_word(tmp_path, line_end):
    path = write(tmp_path / "a.txt", line_end.join(["我们今", "天在学", "校看书 in", "english"]))
    words = ["我们", "今天", "在", "学校", "看书", "in", "english"]
    assert read(path, tokenizer="icu", document="paragraph").lines == [words]


@pytest.mark.parametrize("piece_bytes", [5, 1000])
@pytest.mark.parametrize("document", ["paragraph", "file"])
def test_a_message_names_the_line_of_the_file(tmp_path, document, piece_bytes):
    path = write(tmp_path / "a.txt", b"one\r\ntwo\x1f\n\n\nfive\rsix \xff")
    with pytest.raises(InputError, match="line 6 has byte 0xff"):
        read(path, piece_bytes, document=document)


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl", "a.parquet"])
def test_a_cell_is_read_as_a_file_is(tmp_path, name):
    path = written(tmp_path / name, {"id": [1, 2], "text": ["a\nb\n\nc", "d\ne"]})
    assert read(path, column="text", document="paragraph").lines == [["a", "b"], ["c"], ["d", "e"]]
    assert read(path, column="text", document="file").lines == [["a", "b", "c"], ["d", "e"]]
    with pytest.raises(UsageError, match="leave out --document"):
        read(path, column="text", group_by="id", document="file")


@pytest.mark.parametrize(
    ("document", "rows"),
    [("paragraph", [[1, 1], [0, 0], [0, 2], [2, 0]]), ("file", [[2 / 3, 4 / 3], [0, 0], [0, 0], [2, 0]])],
)
@pytest.mark.filterwarnings("ignore:many tokens are unknown")
def test_embed_gives_a_row_to_each_document(tmp_path, document, rows):
    vectors = write(tmp_path / "vectors.txt", "2 2\na 2 0\nb 0 2\n")
    for k, text in enumerate(["\n\na\nb\n\n\n* * *\n\nb\n\n\n", "", " \n", "a"]):
        write(tmp_path / "texts" / f"{k}.txt", text)
    glove_ooc.embed(vectors, tmp_path / "texts", tmp_path / "d.npy", document=document, word_weights="equal")
    assert np.allclose(np.load(tmp_path / "d.npy"), rows)
