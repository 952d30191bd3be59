"""Prose that the settings would misread is refused or warned of, and other text passes in silence."""

import random
import re
import textwrap

import pytest

import glove_ooc
from glove_ooc.counts import reader, run
from glove_ooc.errors import InputError
from tests.helpers.corpora import write, written

CHINESE = "我们今天在学校看书，然后一起去河边喝茶。\n" * 9
JAPANESE = "私は東京の大学で日本語を勉強して、毎日電車に乗ります。\n" * 9
THAI = "วันนี้อากาศดีมากฉันจึงไปเดินเล่น ที่สวนสาธารณะใกล้บ้านกับเพื่อน\n" * 9
WORDS = re.findall(
    r"\S+", "the of a river, town Paris. winter children walked slowly to and extraordinary it"
)


def paragraphs(count=30):
    rng = random.Random(1)
    return [" ".join(rng.choices(WORDS, k=rng.randrange(20, 90))) for _ in range(count)]


@pytest.fixture
def said(tmp_path, capsys):
    """Return a function that counts a text or a corpus, and gives the advice in its warnings."""

    def count(corpus, **options):
        corpus = write(tmp_path / "a.txt", corpus) if isinstance(corpus, str) else corpus
        capsys.readouterr()
        glove_ooc.count(corpus, tmp_path / "c.h5", min_count=1, subsample=1, quiet=False, **options)
        return "\n".join(
            re.findall("warning: (.*(?:--tokenizer|--document|--preset).*)", capsys.readouterr().err)
        )

    return count


@pytest.mark.parametrize("options", [{}, {"preset": "words"}, {"tokenizer": "words"}, {"dry_run": True}])
@pytest.mark.parametrize("text", [CHINESE, JAPANESE, THAI], ids=["Chinese", "Japanese", "Thai"])
def test_text_without_spaces_is_refused(said, text, options, tmp_path):
    with pytest.raises(InputError, match=r"no spaces between its words.*`tokenizer` icu"):
        said(text, **options)
    assert [path.name for path in tmp_path.iterdir()] == ["a.txt"]
    assert not said(text, **options | {"tokenizer": "icu"})


def test_it_is_refused_however_it_arrives(said, tmp_path):
    write(tmp_path / "texts" / "0-README", "These are the news.\n")
    write(tmp_path / "texts" / "news.txt.xz", CHINESE)
    for corpus, options in [
        (tmp_path / "texts", {}),
        (write(tmp_path / "old.txt", CHINESE.encode("gbk")), {"encoding": "gbk"}),
        (written(tmp_path / "a.parquet", {"text": CHINESE.split()}), {"column": "text"}),
        (iter(CHINESE.split()), {}),
        (iter(CHINESE.split()), {}),  # what the last run left is no work to carry on
    ]:
        with pytest.raises(InputError, match="`tokenizer` icu"):
            said(corpus, **options)
    assert not said(iter(CHINESE.split()), tokenizer="icu")


@pytest.mark.parametrize("preset", [None, "words"])
def test_whitespace_that_is_asked_for_stands(said, preset):
    assert not said(CHINESE.replace("，", " "), tokenizer="whitespace", preset=preset)


@pytest.mark.parametrize(
    "text",
    [
        "我们 今天 在 学校 看书 ， 然后 一起 去 河边 喝茶 。\n" * 9,
        "私 は 大学 で コンピューター と 日本語 を 勉強 し て い ます 。\n" * 9,
        "วันนี้ อากาศ ดี มาก ฉัน จึง ไป เดินเล่น ที่ สวนสาธารณะ\n" * 9,
        "the country is called 中华人民共和国， and its capital has long been the city of beijing\n" * 9,
    ],
    ids=["Chinese", "Japanese", "Thai", "English"],
)
@pytest.mark.parametrize("preset", [None, "words"])
def test_text_with_spaces_passes(said, text, preset):
    assert not said(text, preset=preset)


@pytest.mark.parametrize("options", [{"preset": "sessions"}, {"preset": "baskets"}, {"unordered": True}])
def test_names_of_items_pass(said, options):
    assert not said("苹果手机保护壳， 小米无线充电宝。 นมสดพาสเจอร์ไรส์รสจืดขวดใหญ่\n" * 9, **options)


def test_long_names_without_a_preset_only_get_a_warning(said):
    assert "--tokenizer whitespace" in said("苹果手机保护壳 小米无线充电宝 家用不锈钢保温杯\n" * 9)


def test_lists_of_tokens_pass(said):
    assert not said([CHINESE.split()])


def test_work_that_was_begun_carries_on(said, monkeypatch, tmp_path):
    def interrupt(*_):
        raise KeyboardInterrupt

    text = CHINESE.replace("。\n", "。 ")
    with monkeypatch.context() as earlier_release, pytest.raises(KeyboardInterrupt):
        earlier_release.setattr(reader, "check_prose", lambda *_: None)
        earlier_release.setattr(run, "count_pairs", interrupt)
        said(text)
    for _ in "unfinished", "finished":
        assert "--tokenizer icu" in said(text)
        assert len(glove_ooc.Counts(tmp_path / "c.h5")) == 1


@pytest.mark.parametrize(
    ("gap", "document"), [("\n\n", "paragraph"), ("\r\n\r\n", "paragraph"), ("\n", "file")]
)
@pytest.mark.parametrize("width", [60, 72, 100])
def test_wrapped_prose_gets_a_warning(said, width, gap, document):
    text = gap.join(textwrap.fill(each, width) for each in paragraphs())
    assert re.search(f"wrapped at about {width} columns.*--document {document}", said(text, preset="words"))
    for asked in (document, "line"):
        assert "wrapped at" not in said(text, preset="words", document=asked, dry_run=True, overwrite=True)


def test_wrapped_chinese_gets_a_warning(said):
    text = "\n\n".join(textwrap.fill("好" * k + CHINESE.replace("\n", ""), 36) for k in range(20))
    assert "wrapped at about 72" in said(text, tokenizer="icu")


@pytest.mark.parametrize("kind", ["paragraphs", "sentences", "records", "ids"])
def test_lines_that_stand_alone_pass(said, kind):
    rng = random.Random(1)
    lines = {
        "paragraphs": paragraphs(),
        "sentences": [" ".join(rng.choices(WORDS, k=rng.randrange(4, 20))) for _ in range(200)],
        "records": [" ".join(rng.choices(["cat", "dog", "bird"], k=12)) for _ in range(200)],
        "ids": textwrap.wrap(" ".join(f"i{rng.randrange(999)}" for _ in range(2000)), 72),
    }[kind]
    assert not said("\n".join(lines), preset="words")


def test_raw_prose_is_told_of_the_preset(said, capsys, tmp_path):
    text = "\n".join(paragraphs())
    assert re.search(
        r"punctuation stays in tokens such as '\w+[,.]': add --preset words", said(text, dry_run=True)
    )
    for options in ({"preset": "words"}, {"preset": "none"}, {"tokenizer": "whitespace"}):
        assert not said(text, dry_run=True, **options)
    assert not said(re.sub("[,.]", "", text), dry_run=True)
    assert not said(text, tokenizer="words", dry_run=True)
    glove_ooc.count(iter([text]), tmp_path / "c.h5", tokenizer="words", quiet=False)
    assert "add --preset words" in capsys.readouterr().err
