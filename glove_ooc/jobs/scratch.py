"""The scratch folders in an output's work folder, which hold the unfinished work of a stage."""

import contextlib
import re
import secrets
import shutil
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from glove_ooc.errors import DamagedFileError, InputError, ResourceError
from glove_ooc.jobs.recipes import reusable
from glove_ooc.runtime.progress import Reporter
from glove_ooc.storage import files
from glove_ooc.storage.checked_json import Format, read_record, write_record

# Its version is that of the whole folder. Raise it whenever a released scratch file changes its meaning.
_RECIPE = Format("scratch recipe", 3)
_ATTEMPT = ".glove-attempt-"


class Scratch:
    """A stage's unfinished work. `recipe.json` says what it is being made from.

    `names` are regular expressions for the files that the stage writes. No other file is ever removed.
    """

    def __init__(self, folder: Path, names: Iterable[str]) -> None:
        self.folder, self._work = folder, f"the unfinished work in {folder}"
        self._recipe = folder / "recipe.json"
        self._names = re.compile("|".join([*names, rf"\..*{re.escape(files.PARTIAL)}"]))

    def stored_recipe(self) -> dict[str, Any] | None:
        return self._stored()[0]

    def current_recipe(self) -> dict[str, Any] | None:
        """The stored recipe, unless its work is from an earlier release."""
        recipe, current = self._stored()
        return recipe if current else None

    def refuse_other_work(self, recipe: Mapping[str, Any], overwrite: bool) -> None:
        """Refuse, without writing anything, unfinished work that `making` would refuse."""
        if stored := self.stored_recipe():
            reusable(self._work, stored, recipe, overwrite)

    def revise(self, recipe: Mapping[str, Any], outdated: Iterable[str]) -> None:
        """Turn to another recipe, under which all files hold but those with the `outdated` names."""
        self._end_attempts()
        files.remove_matching(self.folder, re.compile("|".join(outdated)))
        with files.explained("write", self.folder):
            files.sync(self.folder)
        write_record(self._recipe, _RECIPE, recipe)

    def _stored(self) -> tuple[dict[str, Any] | None, bool]:
        """The stored recipe, and whether its work is of today's version."""
        if not self._recipe.exists():
            return None, False
        recipe = read_record(self._recipe, _RECIPE)
        return recipe, recipe.pop("version") == _RECIPE.version

    @contextlib.contextmanager
    def making(
        self,
        recipe: Mapping[str, Any],
        overwrite: bool,
        report: Reporter | None = None,
        *,
        cheap: bool = False,
    ) -> Iterator[Path]:
        """Start on `recipe`, or carry on with it. The folder goes on success.

        Other work is refused. Under `overwrite` it is discarded, with a warning unless it is `cheap`.
        """
        try:
            self._end_attempts()
            if not self._carries_on(recipe, overwrite, report, cheap):
                self.clear()
                files.make_folder(self.folder)
                write_record(self._recipe, _RECIPE, recipe)
            yield self.folder
        except (DamagedFileError, InputError) as error:
            if error.path and self._holds(error.path):
                self.clear()
                raise DamagedFileError(f"{error}; it was only scratch, so run the command again") from error
            if isinstance(error, InputError):  # whatever mends the input also outdates this work
                self.clear()
            raise
        except ResourceError as error:
            if isinstance(error.__cause__, BrokenPipeError):  # the reader has all it wants, as under `| head`
                self.clear()
            raise
        self.clear()

    def _carries_on(
        self, recipe: Mapping[str, Any], overwrite: bool, report: Reporter | None, cheap: bool
    ) -> bool:
        stored, current = self._stored()
        if stored is not None and not current:  # it cannot be held to keys that its release did not know
            recipe = {key: value for key, value in recipe.items() if key in stored}
        if stored is None or not reusable(self._work, stored, recipe, overwrite, None if cheap else report):
            return False
        if not current and report:
            report.say(f"{self._work} is from an earlier release of glove-ooc: doing it again")
        return current

    def _holds(self, path: Path) -> bool:
        ours = path.name == self._recipe.name or self._names.fullmatch(path.name)
        return bool(ours) and path.parent.resolve() == self.folder.resolve()

    def attempt(self) -> Path:
        """Make the folder through which this command's jobs on a cluster publish. See `runtime.attempt`."""
        folder = self.folder.absolute() / f"{_ATTEMPT}{secrets.token_hex(8)}"
        files.make_folder(folder)
        return folder

    def _end_attempts(self) -> None:
        for folder in list(self.folder.glob(f"{_ATTEMPT}*")):
            with files.explained("remove", folder):  # renamed first, since jobs may be writing in it
                shutil.rmtree(folder.rename(folder.with_suffix(".ended")), ignore_errors=True)

    def clear(self) -> None:
        self._end_attempts()
        # The recipe goes first: without it, whatever an interruption leaves is not trusted.
        if self._recipe.exists():
            files.remove(self._recipe)
            with files.explained("write", self.folder):
                files.sync(self.folder)
        files.remove_matching(self.folder, self._names)
        files.remove_if_empty(self.folder)


def unfinished_stages(work: Path) -> list[str]:
    """The names of the scratch folders in a work folder."""
    return sorted(recipe.parent.name for recipe in work.glob("*/recipe.json"))
