"""Run the manual's examples, check the results that they show, and check its links and its reference.

A page's `sh` and `python` blocks run in order, in one folder that starts with the files of `prepared`. An
`output` block holds what the example before it prints. Spacing is free there, and `...` matches any text.

A comment such as `<!-- data: corpus.txt=simplewiki.txt.xz -->` gives a page files of the real test data.
Without that data the page is skipped, or runs with its results unchecked if `prepared` has those names.

The `glove-ooc` commands of `console` blocks are only parsed. `py` blocks are run by `tools.bench.use`.
"""

import doctest
import os
import random
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import glove_ooc
from glove_ooc.cli.group import glove_ooc_group
from tests.helpers.common import write_lines
from tools import write_options

ROOT = Path(__file__).parent.parent
PAGES = {
    path.relative_to(ROOT).as_posix(): path.read_text("utf-8")
    for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
}
needs_bash = pytest.mark.skipif(os.name != "posix", reason="the examples are for bash")


def blocks(text):
    return re.findall(r"^```(\w*)\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def has_examples(text):
    return any(language in ("sh", "python") for language, _ in blocks(text))


def data_files(text):
    return dict(pair.split("=") for pair in " ".join(re.findall(r"<!-- data: (.*?) -->", text)).split())


def run_examples(text, folder, check_results=True):
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    interpreters = {"sh": ["bash", "-eo", "pipefail"], "python": [sys.executable]}
    printed = None
    for language, code in blocks(text):
        if language in interpreters:
            command = [*interpreters[language], "-c", code]
            result = subprocess.run(command, cwd=folder, env=environment, capture_output=True)
            assert result.returncode == 0, f"{code}\n{result.stderr.decode()}"
            printed = result.stdout.decode()
            continue
        if language == "output" and check_results:
            assert printed is not None, f"no executed example comes right before\n{code}"
            flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
            matches = doctest.OutputChecker().check_output(code, printed, flags)
            assert matches, f"the page shows\n{code}but the example prints\n{printed}"
        printed = None


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    """The files that examples take for granted."""
    folder, chance = tmp_path_factory.mktemp("docs"), random.Random(1)
    words = "the a saw king queen man woman ice steam water cold hot".split()  # noqa: SIM905
    corpus = write_lines(folder / "corpus.txt", (" ".join(chance.choices(words, k=12)) for _ in range(200)))
    model = glove_ooc.train(glove_ooc.count(corpus, folder / "counts.h5"), folder / "model")
    glove_ooc.export(model, folder / "vectors.txt")
    glove_ooc.export(model, folder / "vectors.gvt")
    return folder


@needs_bash
@pytest.mark.parametrize("page", [page for page, text in PAGES.items() if has_examples(text)])
def test_examples_run_and_print_what_the_page_shows(page, prepared, tmp_path, request):
    shutil.copytree(prepared, tmp_path, dirs_exist_ok=True)
    files = data_files(PAGES[page])
    if "GLOVE_OOC_DATA" not in os.environ and all((prepared / name).exists() for name in files):
        run_examples(PAGES[page], tmp_path, check_results=not files)
        return
    for name, source in files.items():
        (tmp_path / name).unlink(missing_ok=True)
        (tmp_path / name).symlink_to((request.getfixturevalue("data") / source).resolve(strict=True))
    run_examples(PAGES[page], tmp_path)


@needs_bash
def test_a_wrong_result_on_a_page_is_noticed(tmp_path):
    page = "```sh\necho 'queen   0.6018'\n```\n\n```output\n{}\n```\n"
    run_examples(page.format("queen 0.6..."), tmp_path)
    with pytest.raises(AssertionError, match="but the example prints"):
        run_examples(page.format("queen 0.7..."), tmp_path)


@pytest.mark.parametrize("page", PAGES)
def test_commands_that_are_not_run_have_valid_options(page):
    code = "".join(code for language, code in blocks(PAGES[page]) if language == "console")
    for line in re.findall(r"^glove-ooc ([^|>\n]*)", code.replace("\\\n", " "), re.MULTILINE):
        name, *arguments = shlex.split(line, comments=True)
        glove_ooc_group.commands[name].make_context(name, arguments)  # raises a usage error


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_to_a_page_and_a_heading(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page]):
        target = (ROOT / page).parent / name if name else ROOT / page
        headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
        anchors = [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
        assert not anchor or anchor in anchors, f"{name}#{anchor}"


def test_the_readme_links_to_every_page():
    assert [page for page in PAGES if page != "README.md" and f"]({page})" not in PAGES["README.md"]] == []


def test_the_options_page_is_up_to_date():
    assert PAGES["docs/reference/options.md"] == write_options.page(), "run: python -m tools.write_options"


def test_the_commands_page_names_every_command():
    page = PAGES["docs/reference/commands.md"]
    assert [name for name in glove_ooc_group.commands if not re.search(f"`{name}[ `]", page)] == []


def test_the_python_page_names_the_whole_public_interface():
    assert [name for name in glove_ooc.__all__ if name not in PAGES["docs/reference/python.md"]] == []
    assert all(getattr(glove_ooc, name).__doc__ for name in glove_ooc.__all__)


@needs_bash
def test_the_slurm_script_outlives_sigterm_until_the_checkpoint_is_written(tmp_path):
    (script,) = [code for _, code in blocks(PAGES["docs/long-runs.md"]) if code.startswith("#!/bin/bash")]
    stand_in = tmp_path / "glove-ooc"
    stand_in.write_text("#!/bin/bash\ntrap '' TERM; kill -TERM $PPID; sleep 0.2; exit 143\n")
    stand_in.chmod(0o755)
    path = f"{tmp_path}{os.pathsep}{os.environ['PATH']}"
    assert subprocess.call(["bash", "-c", script], env={"PATH": path}) == 143  # killed, it would be -15
