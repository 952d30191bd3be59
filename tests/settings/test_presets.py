"""Presets: what they choose, who inherits them, and what happens when their values change."""

import re

import pytest

import glove_ooc
from glove_ooc.settings import FitOptions, flag
from glove_ooc.settings.presets import PRESETS
from tests.helpers.common import DIM, pairs_of, random_lines, state_of, write_lines

VALUES = {"min_count": 1, "window": 3, "x_max": 4.0, "epochs": 2, "center": True}


@pytest.fixture
def words(monkeypatch):
    """The values of a small `words` preset, which a test may change."""
    monkeypatch.setitem(PRESETS, "words", dict(VALUES))
    return PRESETS["words"]


@pytest.mark.parametrize("preset", PRESETS)
def test_every_value_is_valid_and_every_switch_can_be_turned_off(preset):
    for name, value in PRESETS[preset].items():
        declared = FitOptions.options[name]
        assert declared.checked(value) == value
        assert declared.negatable or declared.kind is not bool, flag(name)


def test_stages_take_the_preset_of_their_input_and_say_what_it_chose(words, corpus, tmp_path, capsys):
    counts = glove_ooc.count(corpus, tmp_path / "counts.h5", preset="words", quiet=False)
    model = glove_ooc.train(counts, tmp_path / "model", dim=DIM, quiet=False)
    glove_ooc.export(model, tmp_path / "staged.txt", quiet=False)
    assert re.findall("preset words: .*", capsys.readouterr().err) == [
        "preset words: --min-count 1 --window 3",
        "preset words: --epochs 2 --x-max 4",
        "preset words: --center",
    ]
    glove_ooc.fit(corpus, tmp_path / "preset.txt", preset="words", dim=DIM)
    glove_ooc.fit(corpus, tmp_path / "typed.txt", dim=DIM, **VALUES)
    assert len({(tmp_path / f"{name}.txt").read_bytes() for name in ("staged", "preset", "typed")}) == 1


def test_a_given_option_wins(words, corpus, tmp_path, capsys):
    given = {"window": 10, "x_max": 10, "center": False, "dim": DIM}
    glove_ooc.fit(corpus, tmp_path / "preset.txt", preset="words", quiet=False, **given)
    assert "preset words: --min-count 1 --epochs 2\n" in capsys.readouterr().err
    glove_ooc.fit(corpus, tmp_path / "typed.txt", **VALUES | given)
    assert (tmp_path / "preset.txt").read_bytes() == (tmp_path / "typed.txt").read_bytes()


def test_a_later_stage_can_leave_the_preset(words, corpus, tmp_path):
    counts = glove_ooc.count(corpus, tmp_path / "counts.h5", preset="words")
    settings = glove_ooc.info(glove_ooc.train(counts, tmp_path / "model", dim=DIM, preset="none"))["settings"]
    assert (settings["preset"], settings["x_max"]) == (None, 10)
    with pytest.raises(glove_ooc.ConflictError, match="off, not words"):
        glove_ooc.train(counts, tmp_path / "model", dim=DIM)


def test_stored_work_outlives_a_change_of_the_values(words, corpus, tmp_path):
    work = glove_ooc.fit(corpus, tmp_path / "vectors.txt", preset="words", dim=DIM)
    before = pairs_of(work / "counts.h5"), state_of(work / "model").tobytes()
    words.update(window=5, epochs=1, alpha=0.5, subsample=0.01)
    del words["x_max"]
    glove_ooc.fit(corpus, tmp_path / "vectors.txt", preset="words", dim=DIM)
    assert (pairs_of(work / "counts.h5"), state_of(work / "model").tobytes()) == before
    fresh = glove_ooc.count(corpus, tmp_path / "fresh.h5", preset="words")
    assert glove_ooc.info(fresh)["settings"]["window"] == 5


def test_a_merge_keeps_the_preset_that_its_inputs_share(words, corpus, tmp_path):
    preset = glove_ooc.count(corpus, tmp_path / "preset.h5", preset="words")
    typed = glove_ooc.count(corpus, tmp_path / "typed.h5", window=3, min_count=1)
    more = glove_ooc.count(iter(["w1 w2"]), tmp_path / "more.h5", preset="words")
    shared = glove_ooc.merge([preset, more], tmp_path / "shared.h5")
    assert glove_ooc.info(shared)["settings"]["preset"] == "words"
    assert "preset" not in glove_ooc.info(glove_ooc.merge([preset, typed], tmp_path / "mixed.h5"))["settings"]


@pytest.fixture
def log(tmp_path):
    events = (
        f"{user},{item},{time}"
        for user, line in enumerate(random_lines(2, 30))
        for time, item in enumerate(line.split())
    )
    return write_lines(tmp_path / "log.csv", ["user,item,time", *events])


@pytest.mark.parametrize(
    ("options", "preset"),
    [
        ({"order_by": "time"}, "sessions"),
        ({}, "baskets"),
        ({"window": 2}, "sessions"),
        ({"preset": "none"}, None),
    ],
)
def test_an_event_log_takes_the_preset_that_suits_it(log, tmp_path, options, preset):
    options = {"column": "item", "group_by": "user", "dim": DIM, "epochs": 1, **options}
    work = glove_ooc.fit(log, tmp_path / "chosen.txt", **options)
    glove_ooc.fit(log, tmp_path / "typed.txt", **options | {"preset": preset or "none"})
    assert glove_ooc.info(work / "counts.h5")["settings"]["preset"] == preset
    assert (tmp_path / "chosen.txt").read_bytes() == (tmp_path / "typed.txt").read_bytes()
    glove_ooc.fit(log, tmp_path / "chosen.txt", **options)  # and the same call finds its work


def test_a_log_that_was_stored_without_a_preset_keeps_none(log, tmp_path):
    options = {"column": "item", "group_by": "user", "order_by": "time", "dim": DIM}
    work = glove_ooc.fit(log, tmp_path / "vectors.txt", preset="none", **options)
    before = (tmp_path / "vectors.txt").read_bytes()
    glove_ooc.fit(log, tmp_path / "vectors.txt", **options)
    assert (tmp_path / "vectors.txt").read_bytes() == before
    with pytest.warns(glove_ooc.GloveWarning, match="discards"):
        glove_ooc.fit(log, tmp_path / "vectors.txt", window=3, epochs=1, overwrite=True, **options)
    assert glove_ooc.info(work / "model")["settings"]["preset"] == "sessions"
