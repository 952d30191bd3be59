import itertools
import json
import math
import random
from collections import Counter, defaultdict

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import glove_ooc
from tests.helpers.common import pairs_of, room, words_of, write_lines
from tests.helpers.corpora import write

ROWS = [("007", "whole milk", 3), ("7", "007", 0.5), ("007", "whole milk", 1)]
PAIRS = {("007", "whole_milk"): 4, ("7", "007"): 0.5}


def random_rows(seed, size):
    chance = random.Random(seed)
    names = [f"é{k}" for k in range(30)]
    counts = [0, 1, 2, 0.1, 1e-3, 7e8]
    return [(*chance.choices(names, range(1, 31), k=2), chance.choice(counts)) for _ in range(size)]


def write_rows(path, rows):
    return write_lines(path, (",".join(map(str, row)) for row in rows))


@pytest.fixture
def small_pieces(monkeypatch, any_budget):
    monkeypatch.setattr("glove_ooc.tabular.table.BATCH_BYTES", 500)
    monkeypatch.setattr("glove_ooc.counts.exchange.pair_import.piece_bytes", lambda *_: 1000)


@pytest.mark.parametrize("seed", range(4))
def test_pairs_and_names_match_a_naive_sum(seed, tmp_path, small_pieces):
    rows, symmetric, most = random_rows(seed, 300), seed % 2, [None, 12][seed // 2]
    totals, entries = Counter(), defaultdict(list)
    for a, b, x in (row for row in rows if row[2]):
        totals[a] += math.ceil(x)
        totals[b] += math.ceil(x)
        for pair in [(a, b), (b, a)] if symmetric else [(a, b)]:
            entries[pair].append(x)
    kept = dict(sorted(totals.items(), key=lambda item: (-item[1], item[0].encode()))[:most])
    table = write_rows(tmp_path / "pairs.csv", rows)
    counts = glove_ooc.import_counts(table, tmp_path / "c.h5", symmetric=symmetric, max_vocab=most, threads=2)
    assert words_of(counts) == list(kept.items())
    assert pairs_of(counts) == {pair: math.fsum(xs) for pair, xs in entries.items() if set(pair) <= set(kept)}


def test_an_import_that_stops_after_every_step_gives_the_same_bytes(tmp_path, request):
    table = write_rows(tmp_path / "pairs.csv", random_rows(1, 400))
    whole = glove_ooc.import_counts(table, tmp_path / "whole.h5", threads=3).read_bytes()
    request.getfixturevalue("small_pieces")
    for stops in itertools.count():
        try:
            path = glove_ooc.import_counts(table, tmp_path / "c.h5", max_time=1e-9, memory=room(1 << 20))
            break
        except glove_ooc.Stopped:
            assert stops < 100
    assert stops > 4
    assert path.read_bytes() == whole
    assert not (tmp_path / "c.h5.work").exists()


@pytest.mark.parametrize(
    ("name", "text", "columns"),
    [
        ("p.csv", "007,whole milk,3\n7,007,0.5\n007,whole milk,1\n", None),
        ("p.csv", '\ufeffa;b;n\r\n007;"whole milk";4\r\n\r\n7; 007 ;5e-1\r\n;7;9\r\n', None),
        ("p.txt", "a\tb\tn\n007\twhole milk\t4\n7\t007\t.5", None),
        ("p.csv", ",n,b,a\n0,4,whole milk,007\n1,0.5,007,7\n", "a,b,n"),
        ("p.csv", "a,b,n,\n007,whole milk,4,\n7,007,0.5,\n", None),
        ("p.csv", "4,007,whole milk\n0.5,7,007\n", [2, 3, 1]),
        ("p.csv", "# Exported 2024-05-01\na,b,n\n007,whole milk,4\n7.0,007,0.5\nNA,7,1\n", None),
        ("p.csv", "Pairs of May,,\n\na,b,n\n007,whole milk,4\n7,007,0.5\n", None),
        ("p.csv", "007;whole milk;4,0\n7;007;0,5\n", None),
        ("p.csv", "count,a,b\n4,007,whole milk\n0.5,7,007\n", None),
        ("p.csv", "Names,,Totals\na,b,n\n007,whole milk,4\n7,007,0.5\n", None),
        ("p.csv", "0,1,2\n007,whole milk,4\n7,007,0.5\n", None),
        ("p.edgelist", "#A graph of two edges\n007  whole_milk 4\n# more, below\n 7\t007 0.5 \n", None),
        ("p.txt", '% konect\n007 "whole milk" 4\n7 007 0.5\n', None),
        ("p.jsonl", "".join(json.dumps(dict(zip("abn", row, strict=True))) + "\n" for row in ROWS), None),
    ],
)
def test_tables_as_people_write_them(name, text, columns, tmp_path):
    (tmp_path / name).write_bytes(text.encode())
    assert pairs_of(glove_ooc.import_counts(tmp_path / name, tmp_path / "c.h5", columns=columns)) == PAIRS


def test_a_folder_as_spark_writes_it(tmp_path):
    (folder := tmp_path / "pairs").mkdir()
    for number, rows in enumerate([ROWS[:1], [], [*ROWS[1:], (None, "7", 1)]]):
        schema = pa.schema({"a": "string", "b": "string", "n": "float64"})
        table = pa.Table.from_pylist([dict(zip("abn", row, strict=True)) for row in rows], schema)
        pq.write_table(table, folder / f"part-{number}.snappy.parquet")
    (folder / "_SUCCESS").touch()
    (folder / ".part-0.crc").write_bytes(b"crc\0")
    assert pairs_of(glove_ooc.import_counts(folder, tmp_path / "c.h5")) == PAIRS


def test_two_columns_count_one_for_each_row(tmp_path, capsys):
    ids = write_lines(tmp_path / "ids.csv", ["source,target", "1,2", "1,2", "2,3"])
    assert pairs_of(glove_ooc.import_counts(ids, tmp_path / "ids.h5")) == {("1", "2"): 2, ("2", "3"): 1}
    accents = write_lines(tmp_path / "accents.csv", ["é,a", "e\u0301,a"])
    assert pairs_of(glove_ooc.import_counts(accents, tmp_path / "accents.h5")) == {("é", "a"): 2}
    names = write_lines(tmp_path / "names.csv", ["source,target", "a,b"])
    glove_ooc.import_counts(names, tmp_path / "names.h5", quiet=False)
    assert "if it is a header, give --columns source,target" in capsys.readouterr().err


@pytest.mark.parametrize(
    "text",
    [
        "0 1\n0 1\n1 2\n",
        "0,1\n0,1\n1,2\n",
        "# A small graph, undirected\n# Nodes: 3, edges: 3\n0,1\n0,1\n1,2\n",
        "# A small graph\n# From\tTo\n0\t1\n0\t1\n1\t2\n",
        "#From To\n0 1\n0 1\n1 2\n",
        "Report,\nsource,target\n0,1\n0,1\n1,2\n",
        "0,1,2\n0,1,2\n1,2,1\n",
    ],
)
@pytest.mark.filterwarnings("ignore::glove_ooc.GloveWarning")
def test_edge_lists_need_no_option(text, tmp_path):
    (tmp_path / "edges").write_text(text)
    assert pairs_of(glove_ooc.import_counts(tmp_path / "edges", tmp_path / "c.h5")) == {
        ("0", "1"): 2,
        ("1", "2"): 1,
    }


@pytest.mark.parametrize(
    "counts", [("1.200", "15.000,25"), ("1\u00a0200", "15 000,25"), ("1,200", "15,000.25")]
)
def test_other_counts_show_what_a_mark_in_a_count_means(tmp_path, counts):
    path = write_lines(tmp_path / "p.csv", [f"a;b;{counts[0]}", f"a;c;{counts[1]}"])
    assert pairs_of(glove_ooc.import_counts(path, tmp_path / "c.h5")) == {
        ("a", "b"): 1200,
        ("a", "c"): 15000.25,
    }


@pytest.mark.parametrize("ends", [("1.200", "15.000,25"), ("2,5", "1.200"), ("1.200", "1.200.000")])
def test_a_point_has_one_meaning_however_far_apart_the_counts_are(tmp_path, monkeypatch, ends):
    monkeypatch.setattr("glove_ooc.tabular.table.BATCH_BYTES", 500)
    path = write_lines(tmp_path / "p.csv", [f"a;b;{ends[0]}", *["a;c;12"] * 1000, f"a;d;{ends[1]}"])
    with pytest.raises(glove_ooc.InputError, match="a point may mark decimals or thousands"):
        glove_ooc.import_counts(path, tmp_path / "c.h5")
    write_lines(path, ["a;b;1.200", *["a;c;12"] * 1000, "a;d;1,200.5"])
    counts = glove_ooc.import_counts(path, tmp_path / "c.h5")
    assert pairs_of(counts) == {("a", "b"): 1.2, ("a", "c"): 12_000, ("a", "d"): 1200.5}


def test_a_first_line_that_could_be_a_pair_is_not_dropped(tmp_path):
    path = write_lines(tmp_path / "bigrams.txt", ["# of 120", "a b 1"])
    with pytest.raises(glove_ooc.InputError, match="starts with '# of 120'"):
        glove_ooc.import_counts(path, tmp_path / "c.h5")
    write_lines(path, ['"#" of 120', "a b 1"])
    assert pairs_of(glove_ooc.import_counts(path, tmp_path / "c.h5")) == {("#", "of"): 120, ("a", "b"): 1}
    write_lines(path, ["# edges 1", "7 8 1"])
    assert pairs_of(glove_ooc.import_counts(path, tmp_path / "ids.h5")) == {("7", "8"): 1}


def test_a_row_that_starts_with_a_sign_is_no_comment(tmp_path):
    path = write_lines(tmp_path / "bigrams.txt", ["# Rows: 2", "a b 1", "# the rest", "% of 12"])
    assert pairs_of(glove_ooc.import_counts(path, tmp_path / "c.h5")) == {("a", "b"): 1, ("%", "of"): 12}


@pytest.mark.parametrize("mark", [",", "\t"])
def test_a_name_that_starts_like_a_comment_keeps_its_pair(tmp_path, mark):
    text = "# made by hand\n% fat,milk,3\ntea,milk,1\n# a remark, too\n# 1 hit,tea,2.5\n".replace(",", mark)
    counts = glove_ooc.import_counts(write(tmp_path / "p.txt", text), tmp_path / "c.h5")
    assert pairs_of(counts) == {("%_fat", "milk"): 3, ("tea", "milk"): 1, ("#_1_hit", "tea"): 2.5}


@pytest.mark.filterwarnings("error::glove_ooc.GloveWarning")
def test_a_first_row_with_a_count_is_not_suspected_of_being_a_header(tmp_path):
    table = write(tmp_path / "p.csv", "1,tea,3\n2,7,1\n")
    assert pairs_of(glove_ooc.import_counts(table, tmp_path / "c.h5")) == {("1", "tea"): 3, ("2", "7"): 1}


def test_both_names_may_have_one_heading_as_after_a_self_join(tmp_path):
    table = write(tmp_path / "p.csv", "item,item,count\ntea,milk,3\n")
    assert pairs_of(glove_ooc.import_counts(table, tmp_path / "c.h5")) == {("tea", "milk"): 3}


def test_a_column_n_that_is_not_last_is_asked_about(tmp_path):
    with pytest.raises(glove_ooc.InputError, match="pick those with"):
        glove_ooc.import_counts(write(tmp_path / "p.csv", "m,n,value\n1,2,30\n"), tmp_path / "c.h5")


def test_hashtags_are_names_and_bigrams_take_a_delimiter(tmp_path):
    tags = write_lines(tmp_path / "tags.txt", ["#tea #milk\t1,200", "#tea null\t1,000,000"])
    counts = glove_ooc.import_counts(tags, tmp_path / "c.h5", delimiter=" ", missing="")
    assert pairs_of(counts) == {("#tea", "#milk"): 1200, ("#tea", "null"): 1e6}


def test_the_files_of_a_folder_are_matched_by_their_columns_names(tmp_path):
    write(tmp_path / "pairs/day=1/1.csv", "item,other,score\n1,2,500\n")
    write(tmp_path / "pairs/day=2/2.csv", "Score,item,other\n500,1,2\n")
    write(tmp_path / "pairs/_temporary/2.csv", "score,item,other\n500,1,2\n")
    assert pairs_of(glove_ooc.import_counts(tmp_path / "pairs", tmp_path / "a.h5")) == {("1", "2"): 1000}
    by_day = glove_ooc.import_counts(tmp_path / "pairs", tmp_path / "b.h5", columns="day,other")
    assert pairs_of(by_day) == {("1", "2"): 1, ("2", "2"): 1}
    write(tmp_path / "pairs/other.csv", "other,thing,score\n2,1,500\n")
    with pytest.raises(glove_ooc.InputError, match=r"other\.csv has no column 'item'"):
        glove_ooc.import_counts(tmp_path / "pairs", tmp_path / "c.h5")


def test_mending_a_file_keeps_the_work_on_those_before_it(tmp_path, small_pieces, capsys):
    (folder := tmp_path / "pairs").mkdir()
    parts = [random_rows(seed, 200) for seed in range(3)]
    for number, rows in enumerate([*parts[:2], [*parts[2], ("a", "b", -1)]]):
        write_rows(folder / f"{number}.csv", rows)
    with pytest.raises(glove_ooc.InputError, match="line 201"):
        glove_ooc.import_counts(folder, tmp_path / "c.h5", threads=1)
    write_rows(folder / "1.csv", parts[0])
    write_rows(folder / "2.csv", parts[2])
    mended = glove_ooc.import_counts(folder, tmp_path / "c.h5", quiet=False)
    assert "keeping the work on the first 1 of 3 files" in capsys.readouterr().err
    assert mended.read_bytes() == glove_ooc.import_counts(folder, tmp_path / "whole.h5").read_bytes()


def test_the_escaped_formulas_of_our_own_neighbours_are_undone(tmp_path):
    path = write_lines(tmp_path / "near.tsv", ["word\tneighbour\tsimilarity", "'=a\t'tis\t0.5"])
    assert pairs_of(glove_ooc.import_counts(path, tmp_path / "c.h5")) == {("=a", "'tis"): 0.5}


def test_json_whose_first_record_lacks_the_count_is_refused(tmp_path):
    path = write_lines(tmp_path / "p.jsonl", ['{"a": "x", "b": "y"}', '{"a": "x", "b": "z", "n": 5}'])
    with pytest.raises(glove_ooc.InputError, match="line 1 has the count ''"):
        glove_ooc.import_counts(path, tmp_path / "c.h5")


def test_a_name_paired_with_itself_counts_in_both_directions(tmp_path):
    path = write_lines(tmp_path / "p.csv", ["x,x,3", "x,y,1"])
    found = pairs_of(glove_ooc.import_counts(path, tmp_path / "c.h5", symmetric=True))
    assert found == {("x", "x"): 6, ("x", "y"): 1, ("y", "x"): 1}


def test_a_list_a_preset_and_merging(tmp_path):
    table, listed = write_rows(tmp_path / "pairs.csv", ROWS), write_lines(tmp_path / "list", ["7", "007"])
    one_way = glove_ooc.import_counts(table, tmp_path / "a.h5", vocab=listed, preset="baskets")
    assert pairs_of(one_way) == {("7", "007"): 0.5}
    assert glove_ooc.info(one_way)["settings"]["preset"] == "baskets"
    both_ways = glove_ooc.import_counts(table, tmp_path / "b.h5", vocab=listed, symmetric=True)
    more = write_rows(tmp_path / "more.csv", [("007", "7", 2)])
    parts = [both_ways, glove_ooc.import_counts(more, tmp_path / "more.h5", vocab=listed, symmetric=True)]
    assert pairs_of(glove_ooc.merge(parts, tmp_path / "c.h5")) == {("7", "007"): 2.5, ("007", "7"): 2.5}
    with pytest.raises(glove_ooc.InputError, match="only one of them is symmetric"):
        glove_ooc.merge([one_way, both_ways], tmp_path / "d.h5")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "has no rows"),
        ("a,b,n\n", "has no rows"),
        ("a:b:3\n", "has one column.*`delimiter`"),
        ("warm bread\t12\nwarm tea\t7\n", "two words and their count, give `delimiter` ' '.*`columns` 1,2"),
        (",a,b\n0,x,y\n", "pick those with"),
        ("a,b,c,d\n1,2,3,4\n", "has the columns 'a', 'b', 'c', 'd'"),
        ("other,n\njam,2\n", "has the columns 'other', 'n'"),
        ("count,n,b\n3,1,2\n", "has the columns 'count', 'n', 'b'"),
        ("a,b,#DIV/0!\na,b,1\n", "line 1 has the count '#DIV/0!'"),
        ("a,b,0\n", "has no pairs with a count"),
        ("a;b;1\na;b;1,500\n", "line 2 has the count '1,500', which is not plainly a number"),
        ("a,b,1\na,b,-1\n", "line 2 has the count '-1'"),
        ("a,b,1\na,b,\n", "line 2 has the count ''"),
        ("a,b,\na,b,1\n", "line 1 has the count ''"),
        ("a,b,nan\na,b,1\n", "line 1 has the count 'nan'"),
        (f"a,{'b' * 1001},1\n", "line 1 has a name of over 1,000 bytes"),
    ],
)
def test_bad_tables_are_refused(text, message, tmp_path):
    (tmp_path / "pairs.csv").write_text(text)
    with pytest.raises(glove_ooc.InputError, match=message):
        glove_ooc.import_counts(tmp_path / "pairs.csv", tmp_path / "c.h5")


def test_bad_rows_can_be_skipped(tmp_path, capsys):
    (tmp_path / "pairs.csv").write_bytes(b"a,b,1\na,b,x\n\xff,b,1\na,b,1,1\n")
    counts = glove_ooc.import_counts(tmp_path / "pairs.csv", tmp_path / "c.h5", errors="skip", quiet=False)
    assert pairs_of(counts) == {("a", "b"): 1}
    assert "skipped 3 rows" in capsys.readouterr().err
