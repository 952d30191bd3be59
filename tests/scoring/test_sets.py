import numpy as np
import pytest

from glove_ooc.errors import InputError, UsageError
from glove_ooc.runtime.execution import Runtime
from glove_ooc.scoring.sets import read_set
from glove_ooc.settings import SetSettings
from tests.helpers.corpora import written
from tests.helpers.vectors import RUNTIME

PAIRS = [("cat", "개", 7.5), ("old", "new", 1)]


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "set").write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_set(tmp_path / "set", RUNTIME, SetSettings(**options))

    return read


def rated(found):
    return [(*item.words, item.rating) for item in found.items]


@pytest.mark.parametrize(
    "text",
    [
        "# a comment\ncat\t개\t7.5\n\nold\tnew\t1\n",
        "\ufeffWord 1,Word 2,Human (mean)\r\ncat,개,7.5\r\nold,new,1\r\n,,\r\n",
        'w1;w2;score\r"cat";"개";7,5\rold;new;1,0',
        "cat  개 7.5 \nold new 1e0\n",
        "Word 1 Word 2 Score\ncat 개 7.5\nold new 1\n",
        "cat\t\t개\t7.5\nold\tnew\t1\n",
        "cat\t개\t7.5\nold new 1\n",
        "cat 개\t7.5\nold new\t1\n",
        "cat\t개\tN\t7.5\nold\tnew\tN\t1\n",
        "# numbered\n1,cat,개,7.5\n2,old,new,1\n",
        "7.5 cat 개\n1 old new\n",
        "word1\tword2\tPOS\tSimLex999\tconc\ncat\t개\tN\t7.5\t4\nold\tnew\tA\t1\t2\n",
        ",word1,word2,score\n0,cat,개,7.5\n1,old,new,1\n",
        ",similarity,word1,word2\n0,7.5,cat,개\n1,1,old,new\n",
        "Our ratings,,\n\nleft,right,score\ncat,개,7.5\nold,new,1\n",
        '"word1" "word2" "sim"\n"1" "cat" "개" 7.5\n"2" "old" "new" 1\n',
        "word1,word2,score1,score2,sd,mean\ncat,개,7,8,0.5,7.5\nold,new,0,2,1,1\n",
        "Word 1,Word 2,Human (mean),1,2\ncat,개,7.5,7,8\nold,new,1,0,2\n",
    ],
)
def test_layouts_of_similarity_sets(read, capsys, text):
    assert rated(read(text)) == PAIRS
    assert not capsys.readouterr().err


@pytest.mark.parametrize("suffix", ["parquet", "feather", "jsonl", "csv"])
def test_a_set_in_any_format_of_table(tmp_path, suffix):
    columns = {
        "id": [0, 1],
        "sentence1": ['"No,"\nhe said', "007"],
        "sentence2": ["a b", "7"],
        "score": [4.5, 1],
    }
    found = read_set(written(tmp_path / f"a.{suffix}", columns), Runtime(1 << 28, 1))
    assert (rated(found), found.unreadable) == ([('"No," he said', "a b", 4.5), ("007", "7", 1)], [])


def test_the_escaped_formulas_of_our_own_neighbours_are_undone(read):
    assert rated(read("word\tneighbour\tsimilarity\n'=a\t'tis\t0.5\n")) == [("=a", "'tis", 0.5)]


def test_a_mean_before_its_raters_is_taken_with_a_warning(read, capsys):
    assert rated(read("cat\t개\t7.5\t7\t8\nold\tnew\t1\t0\t2\t1\n")) == PAIRS
    assert "from column 3" in capsys.readouterr().err


@pytest.mark.parametrize("separator", [",", "\t", " "])
def test_a_row_with_an_empty_rating_is_skipped(read, capsys, separator):
    rows = ["word1,word2,score,sd", "cat,개,7.5,1", "a,b,,2", "old,new,1,3", "x,y,2.5,1"]
    assert rated(read("\n".join(rows).replace(",", separator))) == [*PAIRS, ("x", "y", 2.5)]
    assert "first line 3" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("1\t2\t0.9\n3\t4\t0.5\n", {}),
        (",word1,word2,similarity\n0,1,2,0.9\n1,3,4,0.5\n", {}),
        ("0 1 2 0.9\n1 3 4 0.5\n", {"columns": "2,3,4"}),
        ("How,a,B\n0.9,1,2\n0.5,3,4\n", {"columns": ["a", "b", "how"]}),
    ],
)
def test_words_may_be_numbers(read, text, options):
    assert rated(read(text, **options)) == [("1", "2", 0.9), ("3", "4", 0.5)]


@pytest.mark.parametrize(
    ("text", "options", "words", "section"),
    [
        (": s\na b c d\n", {}, "a b c d", "s"),
        ("# s\r\na\tb\tc\td\r\n", {}, "a b c d", "s"),
        ("word1,word2,word3,target\na,b,c,d", {}, "a b c d", ""),
        (",type,word1,word2,word3,target\n0,s,a,b,c,d\n", {}, "a b c d", "s"),
        ("w1 w2 w3 w4\nw1 w2 w3 w4\n", {}, "w1 w2 w3 w4", ""),
        (": s\n1 2 3 4\n", {}, "1 2 3 4", "s"),
        ("1 2 3 4\n", {"kind": "analogy"}, "1 2 3 4", ""),
        ("x d c b a\n", {"columns": "5,4,3,2"}, "a b c d", ""),
    ],
)
def test_layouts_of_analogy_sets(read, text, options, words, section):
    found = read(text, **options)
    assert (found.kind, found.items[0].words, found.items[0].section) == (
        "analogy",
        tuple(words.split()),
        section,
    )


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("1 2 3\t4\n7\t8\n5 5\t5\n", {}),
        ("prefix\tnext\n2 3\t4\n6 7\t8\n", {}),
        ("1 2 3 4\n7 8\n", {"kind": "sessions"}),
        ("user,then,seen\nu,4,1 2 3\nv,8,7\n", {"columns": "seen,then"}),
    ],
)
def test_layouts_of_sessions(read, text, options):
    found = read(text, **options)
    assert (found.kind, [item.words for item in found.items]) == ("sessions", [("3", "4"), ("7", "8")])


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ('"No," he said to me.\tHe said no, too.\t4.5\n', {}),
        ('id,sentence1,sentence2,score\n7,"""No,"" he said to me.","He said no, too.",4.5\n', {}),
        ('news\t2012\t4.5\t"No," he said to me.\tHe said no, too.\n', {"columns": "4,5,3"}),
    ],
)
def test_layouts_of_sentence_pairs(read, text, options):
    found = read(text, **options)
    assert (found.kind, rated(found)) == ("sentences", [('"No," he said to me.', "He said no, too.", 4.5)])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "not a test set"),
        ("a\nb\n", "expected lines of four words"),
        (b"a b 1\n\xe9 b 2", "2.*UTF-8"),
        ("a b 1\n".encode("utf-16"), "UTF-16"),
        (b"a\0b\0", "not text"),
        (
            "ID,Word 1,Word 2,Rater 1,Rater 2\n1,a,b,2.5,6\n2,c,d,3,5\n",
            "several columns hold ratings.*4 'Rater 1'",
        ),
        ("a b 2 6\nc d 3 5\n", "several columns hold ratings"),
        ("1 2 3 4\n2 1 4 3\n", "--columns"),
        ("1 2 3\n4 5 6 7\n8 9 1\n", "differ in length"),
        ("8.5 king -- queen\n1 man -- lake\n", "--columns"),
        ("s king queen 8\ns man lake 1.5\n", "--columns"),
        ("king\tqueen/monarch\nman\twoman\n", "expected lines of four words"),
        ("king 0.9 0.8\nqueen 0.5 1\n", "is a vector file"),
        (b"1 2\nking " + np.float32([0.9, 0.8]).tobytes(), "is a vector file"),
    ],
)
def test_what_is_not_plain_is_asked_about(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_wrong_columns_are_explained(read):
    with pytest.raises(InputError, match="no column '4'"):
        read("a b 1\n", columns="1,2,4")
    with pytest.raises(InputError, match="line 1: expected two words and a score"):
        read("a b 1\n", columns="3,2,1")
    for options in ({"columns": "1"}, {"columns": "1,1,3"}, {"columns": "1,2,3", "kind": "analogy"}):
        with pytest.raises(UsageError, match="--columns"):
            read("a b 1\n", **options)


@pytest.mark.parametrize(
    ("name", "kind", "items", "sections"),
    [
        ("eval/questions-words.txt", "analogy", 19_544, 14),
        ("eval/kor_analogy_semantic.txt", "analogy", 420, 2),
        ("eval/wordsim353.tsv", "similarity", 353, 1),
        ("eval/simlex999.txt", "similarity", 999, 1),
        ("eval/kor_ws353.csv", "similarity", 323, 1),
        ("german/simlex-german.txt", "similarity", 999, 1),
        ("eval/stsb-en-test.tsv", "sentences", 1379, 1),
        ("items/amazon-beauty/test.tsv.xz", "sessions", 22_363, 1),
    ],
)
def test_published_sets(name, kind, items, sections, data):
    found = read_set(data / name, RUNTIME)
    assert (found.kind, len(found.items), found.unreadable) == (kind, items, [])
    assert len({item.section for item in found.items}) == sections
