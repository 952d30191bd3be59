"""Cached kernels run without Numba, and as they did when Numba had just compiled them."""

import os
import subprocess
import sys

import numpy as np
import pytest

from glove_ooc.native import compiler, loader
from tests.helpers.common import random_lines, write_lines


def test_a_second_fit_gives_the_same_vectors_and_never_imports_numba(tmp_path):
    corpus = write_lines(tmp_path / "corpus.txt", random_lines(1, words=60))
    program = (
        "import sys, glove_ooc\n"
        "glove_ooc.fit(*sys.argv[1:], preset='words', subwords=True, epochs=1, threads=2)\n"
        "print('numba' in sys.modules)\n"
        "import numba; assert numba.njit(lambda x: x + 1)(1) == 2 and numba._helperlib"
    )

    def fit(name):
        imported = subprocess.check_output(
            [sys.executable, "-c", program, corpus, tmp_path / name], text=True
        )
        return imported.strip(), (tmp_path / name).read_bytes()

    (_, first), (imported, second) = fit("first.txt"), fit("second.txt")
    assert imported == "False" and first == second


def pick(values, place):
    return values[place], place > 0


def test_a_loaded_kernel_returns_values_and_leaks_none():
    values = np.arange(3.0)
    loaded = loader.load(compiler.machine_code(compiler.compile_kernel(pick, (values, 1))))
    before = sys.getrefcount(values)
    result, plain = loaded(values, 2), pick(values, 2)
    assert result == plain
    assert (sys.getrefcount(result), sys.getrefcount(values)) == (sys.getrefcount(plain), before)


def test_a_cached_kernel_that_checks_bounds_raises(tmp_path):
    program = (
        "import numpy; from glove_ooc.native import on_compile\n"
        "from glove_ooc.vectors.arithmetic import scale_by_counts\n"
        "with on_compile(lambda: print('compiled')):\n"
        "    try: scale_by_counts(numpy.ones((2, 2)), numpy.ones(1), 1.0)\n"
        "    except IndexError: print('refused')"
    )
    checking = os.environ | {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    runs = [subprocess.check_output([sys.executable, "-c", program], env=checking, text=True) for _ in "ab"]
    assert runs == ["compiled\nrefused\n", "refused\n"]


def test_code_that_needs_what_the_process_lacks_is_refused():
    code = compiler.machine_code(compiler.compile_kernel(pick, (np.arange(3.0), 1)))
    assert "numba_adapt_ndarray" in code.imports
    with pytest.raises(LookupError, match="no_such_helper"):
        loader.load(code._replace(imports=[*code.imports, "no_such_helper"]))


LARGE_TABLE = np.arange(1 << 18)


def test_code_that_holds_an_address_of_this_process_is_not_stored():
    compiled = compiler.compile_kernel(lambda place: LARGE_TABLE[place], (1,))
    with pytest.raises(ValueError, match="objects of this process"):
        compiler.machine_code(compiled)
