"""Set up `.venv` with nothing but Python, then run the demo, the tests or the linters in it.

`least` runs the tests in `.venv-least`, where each dependency has the least version that is allowed.
"""

import argparse
import hashlib
import os
import subprocess
import sys
import tomllib
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PYTEST = ["pytest", "-q", "-n", "auto", "--maxprocesses", "4"]
TASKS = {
    "demo": ("", [["glove_ooc", "demo"]]),
    "test": ("[dev]", [PYTEST]),
    "least": ("[dev]", [PYTEST]),
    "lint": (
        "[dev]",
        [["ruff", "check", "."], ["ruff", "format", "--check", "."], ["mypy"], ["lint-imports"]],
    ),
}


def run(folder: Path, program: str, *arguments: str) -> None:
    python = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    command = [python.with_name(program)] if "-" in program else [python, "-m", program]
    if status := subprocess.call([*command, *arguments], cwd=ROOT):
        sys.exit(status)


def least_versions() -> list[str]:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    return [requirement.replace(">=", "==") for requirement in project["dependencies"]]


def install(folder: Path, extras: str, pins: list[str]) -> None:
    wanted = hashlib.sha256((ROOT / "pyproject.toml").read_bytes() + extras.encode()).hexdigest()
    stamp = folder / f"installed-{wanted[:16]}"
    if not stamp.exists():
        print(f"setting up {folder}", file=sys.stderr)
        venv.create(folder, with_pip=True)
        run(folder, "pip", "install", "--quiet", "--editable", f".{extras}", *pins)
        stamp.touch()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=TASKS)
    parser.add_argument("more", nargs=argparse.REMAINDER, help="passed on to the task")
    arguments = parser.parse_args()
    extras, commands = TASKS[arguments.task]
    folder, pins = (".venv-least", least_versions()) if arguments.task == "least" else (".venv", [])
    install(ROOT / folder, extras, pins)
    for command in commands:
        run(ROOT / folder, *command, *arguments.more)


if __name__ == "__main__":
    main()
