import compileall
import os
from pathlib import Path

import pytest

import glove_ooc
from glove_ooc.jobs import call
from glove_ooc.runtime.execution import Runtime
from glove_ooc.training import plan, run
from tests.helpers.common import random_lines, write_lines


@pytest.fixture(scope="session", autouse=True)
def bytecode():
    """Under PYTHONDONTWRITEBYTECODE, each of hundreds of processes would compile the package again."""
    compileall.compile_dir(Path(glove_ooc.__file__).parent, quiet=2)


@pytest.fixture
def data():
    if "GLOVE_OOC_DATA" not in os.environ:
        pytest.skip("GLOVE_OOC_DATA does not name the folder of real corpora and test sets")
    return Path(os.environ["GLOVE_OOC_DATA"])


@pytest.fixture
def any_budget(monkeypatch):
    """Let a few kilobytes of room pass, so that tiny inputs make many pieces, runs and batches."""
    monkeypatch.setattr(call, "SMALLEST_ROOM", 0)
    monkeypatch.setattr(Runtime, "require", lambda *_: None)
    monkeypatch.setattr(plan, "_state_room", lambda room: room)


@pytest.fixture
def partitioned(monkeypatch):
    """A function that fixes how new models are cut up. One that streams also gets a head."""

    def fix(partitions, resident, strata=3, head=True):
        def make_plan(words, _, shape, room):
            if resident == partitions or not head:
                return plan.Plan(words, shape, partitions, strata, resident)
            return plan.Plan(words, shape, 1 + partitions, strata, 1 + resident, words // 3, 3 * strata, 2)

        monkeypatch.setattr(run, "make_plan", make_plan)

    return fix


@pytest.fixture
def corpus(tmp_path):
    return write_lines(tmp_path / "corpus.txt", random_lines(1, words=60))


@pytest.fixture
def counts(corpus, tmp_path):
    return glove_ooc.count(corpus, tmp_path / "counts.h5", window=4, min_count=1)
