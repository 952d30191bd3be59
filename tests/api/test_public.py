"""What a Python caller and a reader of the source meet."""

import inspect
import json
import os
import pydoc
import subprocess
import sys

import pytest
from click.testing import CliRunner

import glove_ooc
from glove_ooc.api.public import as_keywords
from glove_ooc.cli.group import glove_ooc_group
from tests.helpers.common import DIM


def test_keywords_show_in_signatures_and_help():
    parameters = inspect.signature(glove_ooc.fit).parameters
    assert (parameters["window"].default, parameters["x_max"].annotation) == (10, float)
    assert "window" not in inspect.signature(glove_ooc.train).parameters
    assert "memory" in inspect.signature(glove_ooc.Vectors).parameters
    assert "min_count: Drop words that occur less often." in pydoc.render_doc(glove_ooc.count)


def test_the_help_groups_options_by_stage():
    text = CliRunner().invoke(glove_ooc_group, ["fit", "--help"]).output
    marks = [
        "Reading:",
        "--lowercase",
        "Counting:",
        "--window ",
        "Training:",
        "--dim ",
        "Running:",
        "--memory ",
    ]
    places = [text.index(f"\n{'  ' * mark.startswith('-')}{mark}") for mark in marks]
    assert places == sorted(places)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"min_count": 0}, "`min_count` must be a whole number of at least 1, not 0"),
        ({"lowercase": "false"}, "`lowercase` must be True or False, not 'false'"),
        ({"tokenizer": "--words"}, "`tokenizer` must be one of .*, not '--words'"),
    ],
)
def test_errors_name_keywords(options, message, corpus, tmp_path):
    with pytest.raises(glove_ooc.UsageError, match=message):
        glove_ooc.count(corpus, tmp_path / "counts.h5", **options)


def test_file_names_are_not_taken_for_flags():
    assert as_keywords("a/--b and --c.txt: give -o") == "a/--b and --c.txt: give `output`"


def test_arguments_of_the_wrong_shape(counts, tmp_path):
    assert glove_ooc.info(glove_ooc.merge(counts, tmp_path / "merged.h5"))["words"] == 60
    model = glove_ooc.train(counts, tmp_path / "model", dim=DIM, epochs=1)
    with pytest.raises(glove_ooc.UsageError, match="must be a string"):
        glove_ooc.Vectors(model).lookup([1, 2])


CALLER = f"""
import json, logging, os, resource, signal, sys, threading
import numba, glove_ooc
from glove_ooc.runtime import allocator, limits

def state():
    handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
    logger, files = logging.getLogger(), resource.getrlimit(resource.RLIMIT_NOFILE)
    return [handlers, logger.level, [*logger.handlers], files, {{**os.environ}}, numba.config.CACHE_DIR]

resource.setrlimit(resource.RLIMIT_NOFILE, (200, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
calls, before, limits.memory_limit = [], state(), lambda: 16 << 30
allocator._glibc = lambda function, *_: calls.append(function)
work = glove_ooc.fit("corpus.txt", "v.txt", dim={DIM}, epochs=1, threads=2)
glove_ooc.Vectors(work / "model", threads=2).similar("w1")
untuned = "mallopt" not in calls
glove_ooc.export(work / "model", "v.txt", memory="320M")
print(json.dumps([state() == before, threading.active_count(), untuned, "mallopt" in calls]))
"""


@pytest.mark.skipif(os.name != "posix", reason="reads resource limits")
def test_a_call_leaves_the_process_as_it_was_but_for_the_allocator_under_a_budget(corpus):
    printed = subprocess.check_output([sys.executable, "-c", CALLER], cwd=corpus.parent)
    assert json.loads(printed) == [True, 1, True, True]
