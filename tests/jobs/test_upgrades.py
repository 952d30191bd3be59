"""A later release, with a changed default and a new setting, carries on with what this one stored."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import glove_ooc
from tests.helpers.common import DIM

# It edits the declarations as they are imported, which leaves the compiled kernels in the cache.
LATER_RELEASE = f"""
import importlib.machinery as machinery

EDITS = {{
    "glove_ooc.settings.train": ("x_max: float = option(10.0", "x_max: float = option(20.0"),
    "glove_ooc.settings.vocabulary": ("min_count: int = option(5", "min_count: int = option(7"),
}}
released = machinery.SourceFileLoader.get_code

def edited(loader, name):
    if name not in EDITS:
        return released(loader, name)
    old, new = EDITS[name]
    source = loader.get_source(name)
    assert old in source
    added = "half: bool = option(False, 'New.'); " if "train" in name else ""
    return compile(source.replace(old, added + new), name, "exec")

machinery.SourceFileLoader.get_code = edited
import glove_ooc

glove_ooc.train("counts.h5", "model", dim={DIM}, epochs=3)
glove_ooc.fit("corpus.txt", "v.txt", dim={DIM}, epochs=2)
glove_ooc.train("counts.h5", "new", dim={DIM}, epochs=1)
for given in ({{"x_max": 20}}, {{"half": True}}):
    try:
        glove_ooc.train("counts.h5", "model", dim={DIM}, epochs=3, **given)
    except glove_ooc.ConflictError as error:
        print(error.message)
"""


def test_stored_runs_survive_a_changed_default_and_a_new_setting(tmp_path):
    folder = shutil.copytree(Path(__file__).parents[1] / "stored/version-1", tmp_path / "stored")
    for name, epochs in [("v.txt", 1), ("undisturbed.txt", 1), ("undisturbed.txt", 2)]:
        glove_ooc.fit(folder / "corpus.txt", folder / name, dim=DIM, epochs=epochs)
    refusals = subprocess.check_output([sys.executable, "-c", LATER_RELEASE], cwd=folder, text=True)

    ((words, expected),) = glove_ooc.Vectors(folder / "finished.txt").batches()
    assert glove_ooc.Vectors(folder / "model").lookup(words) == pytest.approx(expected, abs=1e-5)
    assert (folder / "v.txt").read_bytes() == (folder / "undisturbed.txt").read_bytes()
    assert glove_ooc.info(folder / "new")["settings"]["x_max"] == 20
    assert "--x-max 10.0, not 20.0" in refusals and "--half off, not on" in refusals


def test_an_option_that_was_given_is_not_kept_when_it_is_left_out(counts, tmp_path):
    glove_ooc.train(counts, tmp_path / "model", dim=DIM, epochs=1, x_max=3)
    with pytest.raises(glove_ooc.ConflictError, match=r"`x_max` 3\.0, not 10\.0"):
        glove_ooc.train(counts, tmp_path / "model", dim=DIM, epochs=1)


def test_overwrite_says_what_it_discards(corpus, tmp_path, capfd):
    glove_ooc.fit(corpus, tmp_path / "v.txt", dim=DIM, epochs=2)
    glove_ooc.fit(corpus, tmp_path / "v.txt", dim=DIM, epochs=1, window=2, overwrite=True, quiet=False)
    counts, model = (line for line in capfd.readouterr().err.splitlines() if "discards" in line)
    assert "counts.h5" in counts and "--window 10, not 2" in counts
    assert "model (2 epochs trained)" in model
