import gzip
import io

import numpy as np
import pytest
from gensim.models import KeyedVectors
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal

import glove_ooc
from glove_ooc.errors import InputError, ResourceError
from glove_ooc.settings import ExportSettings
from glove_ooc.vectors.open import open_source
from tests.helpers.vectors import RUNTIME, TINY, MemoryModel, read_all, write_model

ONE_TWO = np.float32([1, 2]).tobytes()


def read_bytes(folder, data, name="vectors"):
    (folder / name).write_bytes(data)
    return read_all(folder / name)


@pytest.mark.parametrize("header", ["", "2 2\n"])
@pytest.mark.parametrize(
    "change",
    [
        lambda text: text,
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace("\n", " \n"),
        lambda text: "\n" + text.replace("\n", "\n\n"),
        lambda text: text.replace(" ", "\t"),
        lambda text: text.replace(" ", "  ").rstrip(),
    ],
)
def test_text_as_people_save_it(tmp_path, header, change):
    words, values = read_bytes(tmp_path, change(header + "서울 1. -.25\n7 +3E2 1e-99\n").encode())
    assert (words, values.tolist()) == (["서울", "7"], [[1, -0.25], [300, 0]])


@pytest.mark.parametrize("header", ["", "5 2\n"])
def test_words_with_spaces(tmp_path, header):
    names = ["route 66", ". . .", "at\u00a0name@domain.com", "\u0085", "new york"]
    words, values = read_bytes(tmp_path, (header + "".join(f"{name} 1 2\n" for name in names)).encode())
    assert (words, values.tolist()) == (names, [[1, 2]] * 5)


ROWS = {"king": [0.9, -0.8, 1], "Web 2.0": [0.25, 0, -3], "Apollo 11": [0.5, 0.5, 0.5]}


@pytest.mark.parametrize(
    "text",
    [
        "king\t0.9 -0.8 1\nWeb 2.0\t0.25 0 -3\nApollo 11\t0.5 0.5 0.5\n",
        "word\t0\t1\t2\nking\t0.9\t-0.8\t1\nWeb 2.0\t0.25\t0\t-3\nApollo 11\t0.5\t0.5\t0.5\n",
        "\n\t0\t1\t2\nking\t0,9\t-0,8\t1\nWeb 2.0\t0,25\t0\t-3\nApollo 11\t0,5\t0,5\t0,5\n",
        '"","V1","V2","V3"\n"king",0.9,-0.8,1\n"Web 2.0",0.25,0,-3\n"Apollo 11",0.5,0.5,0.5\n,,,\n',
        "king, 0.9, -0.8, 1\nWeb 2.0, 0.25, 0, -3\nApollo 11, 0.5, 0.5, 0.5\n",
        "\ufeffword;1;2;3\r\nking;0,9;-0,8;1\r\nWeb 2.0;0,25;0;-3\r\nApollo 11;0,5;0,5;0,5",
        '"V1" "V2" "V3"\n"king" 0.9 -0.8 1\n"Web 2.0" 0.25 0 -3\n"Apollo 11" 0.5 0.5 0.5\n',
        '3 3\n"king" 0.9 -0.8 1\n"Web 2.0" 0.25 0 -3\n"Apollo 11" 0.5 0.5 0.5\n',
        "3 3\nking\t0.9 -0.8 1\nWeb 2.0\t0.25 0 -3\nApollo 11\t0.5 0.5 0.5\n<unk> 1 1 1\n",
    ],
)
def test_tables_as_other_tools_write_them(tmp_path, text):
    words, values = read_bytes(tmp_path, text.encode())
    assert words == list(ROWS)
    assert_array_equal(values, np.float32(list(ROWS.values())))


@pytest.mark.parametrize(
    ("text", "words", "dim"),
    [
        ("Room 101\t0.5 0.5\nApollo 11\t1 2\n", ["Room 101", "Apollo 11"], 2),
        ("a 0.5\t0.5\t1\nb 0.1\t1\t2\n", ["a", "b"], 3),
        ("up 0 1\ndown 0.1 -0.9\n", ["up", "down"], 2),
        ("250.1 0.5 0.5\n401.9 1 2\n", ["250.1", "401.9"], 2),
        ("0.5 0.123456 -0.654321\n-1.5 0.222222 0.333333\n", ["0.5", "-1.5"], 2),
        ('" 0.5 0.5\n"so" 1 2\n1,2,3 1 2\n', ['"', '"so"', "1,2,3"], 2),
    ],
)
def test_odd_words_are_not_taken_for_a_layout(tmp_path, text, words, dim):
    found, values = read_bytes(tmp_path, text.encode())
    assert (found, values.shape[1]) == (words, dim)


@pytest.mark.parametrize("metadata", ["a\nb c\n", "word\tcount\na\t5\nb c\t3\n"])
def test_the_projector_folders_of_other_tools(tmp_path, metadata):
    (tmp_path / "vectors.tsv").write_text("0.5\t1\n-0.25\t2\n")
    with pytest.raises(InputError, match="values but no words"):
        read_all(tmp_path / "vectors.tsv")
    (tmp_path / "metadata.tsv").write_text(metadata)
    for path in (tmp_path, tmp_path / "vectors.tsv"):
        words, values = read_all(path)
        assert (words, values.tolist()) == (["a", "b c"], [[0.5, 1], [-0.25, 2]])


@pytest.mark.parametrize(
    ("row", "replaced"),
    [
        (b"caf\xc3 1 2\n", "caf\ufffd"),
        (b"  1 2\n", "\ufffd"),
        (b"\t 1 2 \n", "\ufffd"),
        (b"caf\xc3 " + ONE_TWO, "caf\ufffd"),
        (b" " + ONE_TWO, "\ufffd"),
    ],
)
def test_bad_words_are_refused_skipped_or_replaced(tmp_path, capsys, row, replaced):
    path, sound = tmp_path / "vectors", ONE_TWO if ONE_TWO in row else b"1 2\n"
    path.write_bytes(b"3 2\na " + sound + row + b"z " + sound)
    with pytest.raises(InputError, match=r"(line 3|row 2): .*`errors` skip"):
        list(glove_ooc.Vectors(path).batches())
    for errors, expected in [("skip", ["a", "z"]), ("replace", ["a", replaced, "z"])]:
        ((words, values),) = glove_ooc.Vectors(path, errors=errors, quiet=False).batches()
        assert (words, values.tolist()) == (expected, [[1, 2]] * len(expected))
        assert "1 of its words" in capsys.readouterr().err


@pytest.mark.parametrize("end", [b"", b"\n"])
@pytest.mark.parametrize("name", ["a b", "Room 101", "New York", "the Isle of Man", "서울 역"])
def test_a_space_in_a_binary_name_is_named(tmp_path, name, end):
    values = np.random.default_rng(0).normal(size=(3, 20)).astype("<f4")
    rows = (
        f"{word} ".encode() + row.tobytes() + end for word, row in zip(["x", name, "y"], values, strict=True)
    )
    with pytest.raises(InputError, match=f"row 2: the name '{name}' holds a space"):
        read_bytes(tmp_path, b"3 20\n" + b"".join(rows))


def test_the_first_of_duplicates_wins(tmp_path, capsys):
    numbers = np.random.default_rng(3).integers(0, 900, 2000).tolist()
    (tmp_path / "v.txt").write_text("2000 1\n" + "".join(f"w{n} {row}\n" for row, n in enumerate(numbers)))
    with open_source(tmp_path / "v.txt") as source:
        for _ in range(2):
            found = [pair for b in source.batches(TINY) for pair in zip(b.words, b.values[:, 0], strict=True)]
            assert found == [(f"w{n}", numbers.index(n)) for n in dict.fromkeys(numbers)]
    assert capsys.readouterr().err.count("the first wins") == 1


def test_duplicates_are_found_among_more_words_than_the_room_holds(tmp_path):
    names = [f"w{k}" for k in range(12_000)]
    for place, word in [(50, "w7"), (9000, "w7"), (9001, "w8"), (11_000, "w10000"), (11_999, "w10000")]:
        names[place] = word
    (tmp_path / "v.txt").write_text("".join(f"{name} {row}\n" for row, name in enumerate(names)))
    firsts = {name: row for row, name in reversed(list(enumerate(names)))}
    with open_source(tmp_path / "v.txt") as source:
        for _ in range(2):
            found = [pair for b in source.batches(TINY) for pair in zip(b.words, b.values[:, 0], strict=True)]
            assert found == sorted(firsts.items(), key=lambda item: item[1])


def test_too_many_duplicates_for_the_room(tmp_path):
    (tmp_path / "v.txt").write_text("".join(f"w{k} 0.5\n" for k in range(3000)) * 2)
    with pytest.raises(ResourceError, match="more than once"):
        read_all(tmp_path / "v.txt", TINY)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "it is empty"),
        (b"just some prose\n", "not a vector file"),
        (b"3 2\na 1 2\n", "says 3 rows and it has 1.*first line to '1 2'"),
        (b"0\ta\t0.5\t1\n1\tb\t0.5\t2\n", "several columns"),
        (b"1 2\na 1 2\nb 1 2\n", "says 1 rows and it has 2"),
        (b"1 0\na\n", "0 values"),
        (b"2 3\na 1 2\nb 1 2\n", "line 2: expected 3 values and found 2"),
        (b"a 1 2\nb 1\nc 1 2\n", "line 2: expected 2 values and found 1"),
        (b"a 1 2\nb 0.5 1 2\nc 1 2\n", "line 2: expected 2 values and found 3"),
        (b"a,1,2\nb,7,1,2\nc,1,2\n", "line 2: expected 2 values and found 3"),
        (b"a,1,2\nb,about 1,2\nc,1,2\n", "line 2: expected 2 values and found 3"),
        (b"a\t1\t2\nb\t7\t1\t2\nc\t1\t2\n", "line 2: expected 2 values and found 3"),
        (b"a 1 2\r\n\r\nb 1 nan\r\n", "line 3: 'nan' is not a finite"),
        (b"a 1 2\nb 1 1e39\n", "line 2: '1e39' is not a finite"),
        (b"a 1 2\nb 1 2,5\nc 1 2\n", "line 2: '2,5'"),
        (b"2 2\na 1 2\ncaf\xe9 1 2\n", "line 3: byte 0xe9 is not valid UTF-8"),
        ("a 1 2\n".encode("utf-16"), "UTF-16"),
        (b"2 2\na " + ONE_TWO + b"b " + ONE_TWO[:5], "row 2: .*truncated"),
        (b"2 2\na " + ONE_TWO + b"\xff " + ONE_TWO, "row 2: .*UTF-8"),
        (b"1 2\na " + np.float32([1, np.inf]).tobytes(), "row 1: .*not finite"),
        (gzip.compress(b"a 1 2\n", mtime=0)[:-6], "truncated or damaged"),
    ],
)
def test_damage_is_named(tmp_path, data, message):
    with pytest.raises(InputError, match=message):
        read_bytes(tmp_path, data)


def test_arrays_need_a_matching_word_list(tmp_path):
    array = io.BytesIO()
    np.save(array, np.eye(2, dtype=">f8"))
    with pytest.raises(InputError, match="needs its words"):
        read_bytes(tmp_path, array.getvalue(), "v.npy")
    for text, message in [("a\n", "more rows"), ("a\nb\nc\n", "more words")]:
        (tmp_path / "v.words.txt").write_text(text)
        with pytest.raises(InputError, match=message):
            read_all(tmp_path / "v.npy")
    (tmp_path / "v.words.txt").write_bytes(b"\xef\xbb\xbfa\r\nb")
    words, values = read_all(tmp_path / "v.npy")
    assert (words, values.tolist()) == (["a", "b"], [[1, 0], [0, 1]])
    with pytest.raises(InputError, match="truncated in row 2"):
        read_bytes(tmp_path, array.getvalue()[:-1], "v.npy")


@pytest.mark.parametrize("binary", [False, True])
def test_reads_what_gensim_writes(tmp_path, binary):
    model = MemoryModel()
    vectors = KeyedVectors(model.dim)
    vectors.add_vectors(model.names, model.mean)
    vectors.save_word2vec_format(str(tmp_path / "vectors"), binary=binary)
    words, values = read_all(tmp_path / "vectors", TINY)
    assert words == model.names
    assert_array_equal(values, model.mean)


LETTERS = st.characters(exclude_categories=["Z", "Cs"], exclude_characters="\0\t\n\v\f\r\x85\ufeff")


@settings(max_examples=80, derandomize=True, deadline=None, database=None)
@given(
    names=st.lists(st.text(LETTERS, min_size=1), min_size=1, max_size=6, unique=True),
    dim=st.integers(2, 5),
    format=st.sampled_from(["word2vec", "word2vec-binary", "glove", "npy", "projector"]),
    data=st.data(),
)
def test_any_words_and_values_round_trip(tmp_path_factory, names, dim, format, data):
    model, path = MemoryModel(names, len(names), dim), tmp_path_factory.mktemp("round") / "vectors"
    finite = st.floats(allow_nan=False, allow_infinity=False, width=32)
    model.word = data.draw(arrays(np.float32, model.word.shape, elements=finite))
    write_model(model, path, ExportSettings(format=format, combine="word"), RUNTIME)
    words, values = read_all(path)
    assert words == names
    assert_allclose(values, model.word, rtol=5.1e-6, atol=2e-45)


@pytest.mark.parametrize(
    "name",
    [
        "IT.1-10.cbow1_wind5_hs0_neg10_size300_smpl1e-05.txt",
        "crime-and-punishment.vec",
        "euclidean_vectors.bin",
        "high_precision.kv.bin",
        "high_precision.kv.txt",
        "test_glove.txt",
    ],
)
def test_public_samples(name, data):
    path = data / "formats" / name
    expected = KeyedVectors.load_word2vec_format(path, binary=".bin" in name, no_header="glove" in name)
    words, values = read_all(path)
    assert words == expected.index_to_key
    assert_array_equal(values, expected.vectors)


@pytest.mark.parametrize(
    ("name", "message"),
    [("pretrained.vec", "says 3 rows and it has 1"), ("w2v_keyedvectors_load_test.modeldata", "2: .*UTF-8")],
)
def test_damaged_public_samples(name, message, data):
    with pytest.raises(InputError, match=message):
        read_all(data / "formats" / name)
