"""Run the kernels' tests and a small `fit` on 64-bit ARM, under emulation. It needs Debian 12, but not root.

The folder gets Debian's emulator and ARM Python, and the ARM wheels of the dependencies. The `fit` must give
this machine's counts exactly, and its vectors to within rounding. Emulation cannot show ARM's weaker ordering
of memory between threads.
"""

import argparse
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

import numpy as np

import glove_ooc
from tools.measure import GLOVE_OOC
from tools.zipf import write_corpus

ROOT = Path(__file__).resolve().parent.parent
TESTS = [
    "tests/training/test_kernels.py",
    "tests/training/test_half.py::test_conversions_match_numpy",
    "tests/training/test_layout.py",
    "tests/sort",
    "tests/native",
]
FIT = "--preset words --subwords --dim 20 --epochs 2 --threads 2 --memory 1G --quiet"
TOLERANCE = 1e-4  # for vectors of length 1

_PYTHON = "3.11"
_PLATFORMS = [
    "manylinux_2_17_aarch64",
    "manylinux2014_aarch64",
    "manylinux_2_27_aarch64",
    "manylinux_2_28_aarch64",
]
_LAUNCHER = """#!/bin/sh
# With no binfmt handler, the tests' child processes must come through here too.
export PYTHONHOME="{arm}/usr" PYTHONPATH="{root}:{folder}/wheels"
export NUMBA_CACHE_DIR="${{NUMBA_CACHE_DIR:-{folder}/kernels}}"
exec "{folder}/host/usr/bin/qemu-aarch64-static" -L "{arm}" -0 "$0" "{arm}/usr/bin/python{version}" "$@"
"""


def unpack_debian(packages: list[str], architecture: str, target: Path) -> None:
    """Unpack packages with all that they need. apt works on lists of its own, so the system is untouched."""
    with tempfile.TemporaryDirectory() as name:
        state = Path(name)
        (state / "lists/partial").mkdir(parents=True)
        (state / "archives/partial").mkdir(parents=True)
        (state / "status").touch()
        settings = {
            "APT::Architecture": architecture,
            "APT::Architectures": architecture,
            "Dir::State": state,
            "Dir::State::status": state / "status",
            "Dir::Cache": state,
        }
        apt = ["apt-get", "-qq", *(f"-o{key}={value}" for key, value in settings.items())]
        subprocess.run([*apt, "update"], check=True)
        subprocess.run([*apt, "install", "--download-only", "--no-install-recommends", *packages], check=True)
        for package in state.glob("archives/*.deb"):
            subprocess.run(["dpkg-deb", "--extract", package, target], check=True)


def install(folder: Path) -> Path:
    """Set the folder up, unless an earlier check has. Returns a program that starts ARM's Python."""
    python, installed = folder / "python", folder / "requirements.txt"
    needed = [*tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"], "pytest"]
    if not python.exists():
        host = subprocess.check_output(["dpkg", "--print-architecture"], text=True).strip()
        unpack_debian(["qemu-user-static"], host, folder / "host")
        unpack_debian([f"python{_PYTHON}", "libstdc++6", "libgomp1"], "arm64", folder / "arm")
    if not installed.exists() or installed.read_text().splitlines() != needed:
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--upgrade", "--target", folder / "wheels"]
        arm = [
            "--only-binary",
            ":all:",
            "--python-version",
            _PYTHON,
            *(f"--platform={p}" for p in _PLATFORMS),
        ]
        subprocess.run([*pip, *arm, *needed], check=True)
        subprocess.run(
            [*pip, "--no-deps", ROOT], check=True
        )  # for its version: the checkout's code comes first
        installed.write_text("\n".join(needed))
    python.write_text(_LAUNCHER.format(folder=folder, arm=folder / "arm", root=ROOT, version=_PYTHON))
    python.chmod(0o755)
    return python


def compare_fits(python: Path) -> bool:
    """Fit one corpus here and on ARM, and say whether the two agree."""
    with tempfile.TemporaryDirectory() as name:
        corpus, vectors, counts = Path(name, "corpus.txt"), [], []
        write_corpus(corpus, 50_000, 1000)
        for side, program in {"here": GLOVE_OOC, "arm": [python, *GLOVE_OOC[1:]]}.items():
            output = Path(name, f"{side}.npy")
            subprocess.run([*program, "fit", corpus, "-o", output, *FIT.split()], check=True, cwd=ROOT)
            vectors.append(np.load(output))
            batches = glove_ooc.Counts(f"{output}.work/counts.h5").batches()
            counts.append(np.hstack([np.vstack(batch) for batch in batches]))
    same, difference = np.array_equal(*counts), float(np.abs(vectors[0] - vectors[1]).max())
    print(
        f"fit: the counts are {'the same' if same else 'DIFFERENT'}; the vectors differ by {difference:.1g}"
    )
    return same and difference <= TOLERANCE


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="keeps the downloads and the kernels for the next check")
    parser.add_argument("tests", nargs=argparse.REMAINDER, help=f"for pytest, in place of {' '.join(TESTS)}")
    given = parser.parse_args()
    given.folder.mkdir(parents=True, exist_ok=True)
    python = install(given.folder.resolve())
    subprocess.run([python, "-c", "import platform; print('emulating', platform.machine())"], check=True)
    failed = subprocess.call([python, "-m", "pytest", "-q", *(given.tests or TESTS)], cwd=ROOT)
    sys.exit(not compare_fits(python) or failed)


if __name__ == "__main__":
    main()
