"""Set up `.venv` with nothing but Python, then run the demo, the tests or the linters in it."""

import argparse
import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
TASKS = {
    "demo": ("", [["glove_ooc", "demo"]]),
    "test": ("[dev]", [["pytest", "-q", "-n", "auto", "--maxprocesses", "4"]]),
    "lint": (
        "[dev]",
        [["ruff", "check", "."], ["ruff", "format", "--check", "."], ["mypy"], ["lint-imports"]],
    ),
}


def run(program: str, *arguments: str) -> None:
    command = [PYTHON.with_name(program)] if "-" in program else [PYTHON, "-m", program]
    if status := subprocess.call([*command, *arguments], cwd=ROOT):
        sys.exit(status)


def install(extras: str) -> None:
    wanted = hashlib.sha256((ROOT / "pyproject.toml").read_bytes() + extras.encode()).hexdigest()
    stamp = VENV / f"installed-{wanted[:16]}"
    if not stamp.exists():
        print(f"setting up {VENV}", file=sys.stderr)
        venv.create(VENV, with_pip=True)
        run("pip", "install", "--quiet", "--editable", f".{extras}")
        stamp.touch()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=TASKS)
    parser.add_argument("more", nargs=argparse.REMAINDER, help="passed on to the task")
    arguments = parser.parse_args()
    extras, commands = TASKS[arguments.task]
    install(extras)
    for command in commands:
        run(*command, *arguments.more)


if __name__ == "__main__":
    main()
