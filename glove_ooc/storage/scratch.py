"""The scratch folders in an output's work folder, which hold the unfinished work of a stage."""

import contextlib
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from glove_ooc.errors import DamagedFileError, InputError
from glove_ooc.runtime.progress import Reporter
from glove_ooc.storage import files
from glove_ooc.storage.arrays import Format
from glove_ooc.storage.checked_json import read_record, write_record
from glove_ooc.storage.files import remove_matching
from glove_ooc.storage.recipes import reusable

_RECIPE = Format("scratch recipe", 1)
_SCRATCH_NAMES = re.compile(
    rf"(piece|words|pairs)-\d+-\d+\.h5|(vocabulary|layout|start)\.h5|npz-\w+\.npy|\..*{re.escape(files.PARTIAL)}"
)


class Scratch:
    """A stage's unfinished work. `recipe.json` says what it is being made from."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._recipe = folder / "recipe.json"

    def stored_recipe(self) -> dict[str, Any] | None:
        return read_record(self._recipe, _RECIPE) if self._recipe.exists() else None

    @contextlib.contextmanager
    def making(
        self, recipe: Mapping[str, Any], overwrite: bool, report: Reporter | None = None
    ) -> Iterator[Path]:
        """Start on `recipe`, or carry on with it. The folder goes on success."""
        try:
            stored = self.stored_recipe()
            if stored is None or not reusable(
                f"the unfinished work in {self.folder}", stored, recipe, overwrite, report
            ):
                self.clear()
                files.make_folder(self.folder)
                write_record(self._recipe, _RECIPE, recipe)
            yield self.folder
        except (DamagedFileError, InputError) as error:
            if f"{self.folder}{os.sep}" in str(error):
                self.clear()
                raise DamagedFileError(f"{error}; it was only scratch, so run the command again") from error
            if isinstance(error, InputError):  # whatever mends the input also outdates this work
                self.clear()
            raise
        self.clear()

    def clear(self) -> None:
        # The recipe goes first: without it, whatever an interruption leaves is not trusted.
        if self._recipe.exists():
            files.remove(self._recipe)
            with files.explained("write", self.folder):
                files.sync(self.folder)
        remove_matching(self.folder, _SCRATCH_NAMES)
        files.remove_if_empty(self.folder)
