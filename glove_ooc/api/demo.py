"""Real text that every Python has: the standard library's docstrings, and pydoc's topics."""

import ast
import sysconfig
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

from glove_ooc.api.fit import fit
from glove_ooc.api.vectors import Vectors
from glove_ooc.runtime.progress import Reporter

_WORDS = ("directory", "socket", "error", "thread", "timezone", "encoding")
_LEFT_OUT = {"site-packages", "dist-packages", "test", "tests", "idle_test", "encodings"}
_DOCUMENTED = (ast.Module, ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)


def _docstrings(node: ast.AST) -> Iterator[str]:
    if isinstance(node, _DOCUMENTED):
        yield ast.get_docstring(node) or ""
        for child in node.body:
            yield from _docstrings(child)


def _documents() -> Iterator[str]:
    """The modules are parsed, never imported."""
    yield from topics.values()
    library = Path(sysconfig.get_path("stdlib"))
    for top in sorted(path for path in library.iterdir() if path.name not in _LEFT_OUT):
        for path in sorted(top.rglob("*.py")) if top.is_dir() else [top] * (top.suffix == ".py"):
            if _LEFT_OUT.isdisjoint(path.relative_to(library).parts):
                with warnings.catch_warnings(action="ignore"):
                    yield from _docstrings(ast.parse(path.read_bytes()))


def demo(**options: Any) -> dict[str, list[str]]:
    """Train on that text, and return some words' neighbours."""
    lines = (" ".join(document.split()) for document in _documents())
    Reporter(options.get("quiet", True)).say("training on Python's documentation; a first run also compiles")
    options |= {"quiet": True}
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "vectors.npy")
        fit(lines, output, preset="words", errors="replace", dim=48, epochs=20, **options)
        vectors = Vectors(output, **options)
        return {word: [near.word for near in vectors.similar(word, n=6)] for word in _WORDS}
