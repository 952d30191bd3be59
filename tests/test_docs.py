"""The `sh` and `python` examples of the README and the docs run, and their links lead somewhere."""

import os
import random
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import glove_ooc
from tests.helpers.common import write_lines

ROOT = Path(__file__).parent.parent
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def examples(page):
    return re.findall(r"^```(sh|python)\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    """The files that examples take for granted."""
    folder, chance = tmp_path_factory.mktemp("docs"), random.Random(1)
    words = "the a saw king queen man woman ice steam water cold hot".split()  # noqa: SIM905
    corpus = write_lines(folder / "corpus.txt", (" ".join(chance.choices(words, k=12)) for _ in range(200)))
    model = glove_ooc.train(glove_ooc.count(corpus, folder / "counts.h5"), folder / "model")
    glove_ooc.export(model, folder / "vectors.txt")
    return folder


@pytest.mark.skipif(os.name != "posix", reason="the examples are for bash")
@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_examples(page, prepared, tmp_path):
    shutil.copytree(prepared, tmp_path, dirs_exist_ok=True)
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for language, code in examples(page):
        command = ["bash", "-eo", "pipefail"] if language == "sh" else [sys.executable]
        result = subprocess.run([*command, "-c", code], cwd=tmp_path, env=environment, capture_output=True)
        assert result.returncode == 0, f"{code}\n{result.stderr.decode()}"


@each_page
def test_links(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        headings = re.findall(
            r"^#+ (.*)", (page.parent / name if name else page).read_text("utf-8"), re.MULTILINE
        )
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_python_page_names_the_whole_public_interface():
    page = (ROOT / "docs/python.md").read_text("utf-8")
    assert all(name in page and getattr(glove_ooc, name).__doc__ for name in glove_ooc.__all__)


@pytest.mark.skipif(os.name != "posix", reason="the script is for bash")
def test_the_slurm_script_outlives_sigterm_until_the_checkpoint_is_written(tmp_path):
    (script,) = re.findall(
        r"^#!/bin/bash.*?(?=^```)", (ROOT / "docs/cluster.md").read_text("utf-8"), re.M | re.S
    )
    stand_in = tmp_path / "glove-ooc"
    stand_in.write_text("#!/bin/bash\ntrap '' TERM; kill -TERM $PPID; sleep 0.2; exit 143\n")
    stand_in.chmod(0o755)
    path = f"{tmp_path}{os.pathsep}{os.environ['PATH']}"
    assert subprocess.call(["bash", "-c", script], env={"PATH": path}) == 143  # killed, it would be -15
