"""Model2Vec's own package, given our folder, finds the directions that `embed` does."""

import random

import numpy as np
import pytest
from model2vec import StaticModel
from safetensors import safe_open

import glove_ooc
from glove_ooc.errors import ConflictError, UsageError
from glove_ooc.storage import files
from tests.helpers.common import DIM
from tests.helpers.corpora import write
from tests.helpers.vectors import write_store

SPACED = [
    "The cat sat on «the» mat, in New York's Times Square!",
    'İzmir ÉCOLE Straße cafe\u0301 ΟΔΟΣ ΣΟΦΟΣ. 3.14 snake_case [UNK] "q\\"',
    "Кошка сидела\tна ковре;\u00a0КОШКА спит.",
    "हिन्दी भाषा। ❤\ufe0f \u0301mark می\u200cخواهم 한국어(韓國語)는 \ufeffthe",
]
UNSPACED = [
    "我们今天在学校看书，然后喝茶。",
    "私は東京で日本語を勉強する。",
    "ฉันชอบกินข้าวกับปลา",
    "The 2020年 cat我们",
]
UNSEEN = ["the catsat xyzzy newyork on new", "new york", "the cat " * 600 + "кошка спит " * 600]


def fitted(tmp_path, lines, **options):
    corpus = write(tmp_path / "a.txt", "\n".join(random.Random(1).choices(lines, k=50)))
    glove_ooc.fit(corpus, tmp_path / "v.gvt", dim=DIM, epochs=1, min_count=1, **options)
    return tmp_path / "v.gvt"


def least_cosine(store, folder, texts):
    ours, theirs = (
        glove_ooc.Vectors(store).embed(texts, unit_length=True),
        StaticModel.from_pretrained(folder).encode(texts),
    )
    assert ours.any(axis=1).tolist() == theirs.any(axis=1).tolist()
    return (ours * theirs).sum(axis=1)[ours.any(axis=1)].min()


@pytest.mark.filterwarnings("ignore:many tokens are unknown")
@pytest.mark.parametrize("phrases", [False, True])
@pytest.mark.parametrize(
    "options",
    [
        {"tokenizer": "whitespace"},
        {"tokenizer": "words", "lowercase": True},
        {"tokenizer": "words", "unicode": "none"},
    ],
)
def test_raw_sentences_get_the_directions_of_embed(tmp_path, options, phrases):
    terms = write(tmp_path / "terms.txt", "in New\nTimes Square!\nthe cat\n") if phrases else None
    store = fitted(tmp_path, [*SPACED, "the cat"], phrase_list=terms, **options)
    glove_ooc.export(store, tmp_path / "m2v", format="model2vec")
    assert least_cosine(store, tmp_path / "m2v", [*SPACED, *UNSEEN, "", "xyzzy"]) > 0.9999


@pytest.mark.parametrize("dtype", ["float32", "float16", "int8"])
def test_text_without_spaces_in_each_type(tmp_path, dtype):
    store = fitted(tmp_path, [*UNSPACED, SPACED[0]], tokenizer="icu", lowercase=True)
    glove_ooc.export(store, f"{tmp_path}/m2v/", format="model2vec", dtype=dtype)
    assert least_cosine(store, tmp_path / "m2v", [*UNSPACED, SPACED[0], "今天我们喝茶"]) > 0.998
    with safe_open(tmp_path / "m2v/model.safetensors", "numpy") as file:
        assert file.get_tensor("embeddings").dtype == dtype


def test_vectors_without_counts_are_weighed_by_their_order(tmp_path):
    words = [f"w{k}" for k in range(3000)]
    store = write_store(tmp_path / "v.gvt", words, np.random.default_rng(1).standard_normal((3000, 7)))
    glove_ooc.export(store, tmp_path / "m2v", format="model2vec", dtype="int8")
    assert least_cosine(store, tmp_path / "m2v", ["w0 w1 w2999", "w5 w200 w1500", "w0"]) > 0.999
    assert sorted(path.name for path in tmp_path.iterdir()) == ["m2v", "v.gvt"]
    assert len(list((tmp_path / "m2v").iterdir())) == 4


def test_a_model_gives_the_same_folder_as_its_store(tmp_path):
    store = fitted(tmp_path, SPACED, tokenizer="words")
    glove_ooc.export(store, tmp_path / "a", format="model2vec")
    glove_ooc.export(tmp_path / "v.gvt.work/model", tmp_path / "b", format="model2vec", threads=3)
    for path in (tmp_path / "a").iterdir():
        assert path.read_bytes() == (tmp_path / "b" / path.name).read_bytes()


@pytest.mark.parametrize("options", [{"tokenizer": "korean"}, {"tokenizer": "icu", "phrases": 2}])
def test_tokenisers_that_it_lacks_are_refused_before_any_work(corpus, tmp_path, options):
    with pytest.raises(UsageError, match="Model2Vec cannot cut text"):
        glove_ooc.fit(corpus, tmp_path / "m2v", format="model2vec", **options)
    assert list(tmp_path.iterdir()) == [corpus]


@pytest.mark.parametrize("name", ["config.json", "tokenizer.json"])
def test_a_file_of_the_same_name_that_is_not_model2vecs_is_never_replaced(tmp_path, name):
    store = write_store(tmp_path / "v.gvt", ["a", "b"], np.eye(2))
    theirs = write(tmp_path / "bert" / name, '{"model_type": "bert"}')
    with pytest.raises(ConflictError, match=f"{name} is no part of a Model2Vec folder"):
        glove_ooc.export(store, theirs.parent, format="model2vec", overwrite=True)
    assert list(theirs.parent.iterdir()) == [theirs] and "bert" in theirs.read_text()


@pytest.mark.parametrize("published", [1, 2, 3])
@pytest.mark.parametrize("replacing", [False, True])
def test_an_export_that_dies_among_its_files_leaves_no_mix(tmp_path, monkeypatch, replacing, published):
    folder, done = write(tmp_path / "m2v/README.md", "mine").parent, []
    old, new = (write_store(tmp_path / f"{words}.gvt", list(words), np.eye(2)) for words in ("ab", "ba"))
    if replacing:
        glove_ooc.export(old, folder, format="model2vec")

    def dying(partial, path, put_in_place=files._put_in_place):
        if len(done) == published:
            raise KeyboardInterrupt
        done.append(put_in_place(partial, path))

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(files, "_put_in_place", dying)
        glove_ooc.export(new, folder, format="model2vec")
    assert not (folder / "model.safetensors").exists()
    glove_ooc.export(new, folder, format="model2vec")
    assert least_cosine(new, folder, ["a", "b"]) > 0.9999 and (folder / "README.md").read_text() == "mine"
