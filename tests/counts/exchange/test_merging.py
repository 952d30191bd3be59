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
