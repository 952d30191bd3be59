"""What `merge` refuses and warns of."""

import shutil
import warnings

import pytest

import glove_ooc


@pytest.fixture
def count(tmp_path):
    return lambda name, line, **options: glove_ooc.count(iter([line]), tmp_path / name, **options)


def test_only_inputs_that_lost_words_bring_a_warning(count, tmp_path):
    first, second = count("1.h5", "a b a b c", min_count=1), count("2.h5", "a d a d", min_count=1)
    with warnings.catch_warnings(action="error", category=glove_ooc.GloveWarning):
        both = glove_ooc.merge([first, second], tmp_path / "both.h5")
        glove_ooc.merge([both, count("3.h5", "e f", min_count=1)], tmp_path / "three.h5")
    with pytest.warns(glove_ooc.GloveWarning, match="pruned"):
        glove_ooc.merge([both, count("4.h5", "a b a b d", min_count=2)], tmp_path / "pruned.h5")


def test_the_same_counts_twice_are_refused(counts, tmp_path):
    for again in (counts, shutil.copy(counts, tmp_path / "copy.h5")):
        with pytest.raises(glove_ooc.InputError, match="the same counts, which would be doubled"):
            glove_ooc.merge([counts, again], tmp_path / "merged.h5")


def test_logs_must_agree_in_their_session_gap(tmp_path):
    def log(name, **options):
        (path := tmp_path / f"{name}.csv").write_text(f"user,item,time\nann,tea,1\nann,{name},2\n")
        return glove_ooc.count(
            path, path.with_suffix(".h5"), column="item", group_by="user", order_by="time", **options
        )

    first = log("jam", session_gap="1m")
    with pytest.raises(glove_ooc.InputError, match=r"`session_gap` off, not 60"):
        glove_ooc.merge([first, log("rye")], tmp_path / "merged.h5")
    merged = glove_ooc.merge([first, log("milk", session_gap=60)], tmp_path / "merged.h5")
    assert len(glove_ooc.Counts(merged)) == 3
