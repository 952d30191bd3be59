"""The scratch folders in an output's work folder, which hold the unfinished work of a stage.

`recipe.json` says what the work is being made from. If the stage meets bad input, the work stays and that
file also lists the digests of the input files. The next run may then have another recipe without
--overwrite, since something had to be mended, and it keeps the work on the files that come before
the first one that has changed.
"""

import contextlib
import itertools
import operator
import re
import secrets
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from glove_ooc.errors import DamagedFileError, InputError, ResourceError
from glove_ooc.jobs.recipes import Recipe, changed_keys, differences, reusable
from glove_ooc.runtime.progress import Reporter
from glove_ooc.storage import files, migrations
from glove_ooc.storage.checked_json import Format, read_record, write_record

# Its version is that of the whole folder. Raise it whenever a released scratch file changes its meaning.
_RECIPE = Format("scratch recipe", 4)
_RECIPE_NAME = "recipe.json"
_FAILED = "files at the input error"  # the record's key for their digests
_DIGITS = 16  # of a file's digest
_MOST_FILES = 500_000  # whose digests are listed, so that the record stays small
_ATTEMPT = ".glove-attempt-"


@dataclass(frozen=True)
class InputFiles:
    """The files that a stage reads in order, and how it forgets the later ones."""

    key: str  # of their joint digest in the recipe
    digests: Sequence[bytes]
    rewind: Callable[[int], None]  # removes all work that depends on more than this many files

    def listing(self) -> list[str]:
        return [digest.hex()[:_DIGITS] for digest in self.digests[:_MOST_FILES]]

    def unchanged_since(self, listing: list[str]) -> int:
        """Count the files before the first that differs from an earlier `listing`."""
        return sum(itertools.takewhile(bool, map(operator.eq, listing, self.listing())))


@dataclass(frozen=True)
class Unfinished:
    """What a scratch folder says of its work."""

    recipe: Recipe
    current: bool  # whether this release can carry on with it
    failed_on: list[str] | None  # `InputFiles.listing`, if the last run met bad input

    @staticmethod
    def read(folder: Path) -> "Unfinished | None":
        if not (folder / _RECIPE_NAME).exists():
            return None
        record = read_record(folder / _RECIPE_NAME, _RECIPE)
        version, failed_on = record.pop("version"), record.pop(_FAILED, None)
        current = version == _RECIPE.version or migrations.scratch_still_holds(version, record)
        return Unfinished(record, current, failed_on)


class Scratch:
    """The folder in which a stage works on a recipe.

    `names` are regular expressions for the files that the stage writes. No other file is ever removed.
    Work that is `cheap` gives way to another recipe without a word.
    """

    def __init__(
        self,
        folder: Path,
        names: Iterable[str],
        recipe: Recipe,
        inputs: InputFiles | None = None,
        *,
        cheap: bool = False,
    ) -> None:
        self.folder, self.recipe, self._inputs, self._cheap = folder, recipe, inputs, cheap
        self._names = re.compile("|".join([*names, rf"\..*{re.escape(files.PARTIAL)}"]))
        self._record, self._label = folder / _RECIPE_NAME, f"the unfinished work in {folder}"

    def refuse_other_work(self, overwrite: bool) -> None:
        """Refuse unfinished work on another recipe, if replacing it takes --overwrite. Nothing is written."""
        with contextlib.suppress(DamagedFileError):  # `making` deals with it
            stored = Unfinished.read(self.folder)
            if stored and stored.failed_on is None and self._is_costly(stored):
                reusable(self._label, stored.recipe, self._wanted(stored), overwrite)

    @contextlib.contextmanager
    def making(self, overwrite: bool, report: Reporter) -> Iterator[None]:
        """Start on the recipe or carry on with it, after `refuse_other_work`. The folder goes on success."""
        try:
            self._end_attempts()
            stored = Unfinished.read(self.folder)
            if not (stored and self._carries_on(stored, overwrite, report)):
                self.clear()
                files.make_folder(self.folder)
                write_record(self._record, _RECIPE, self.recipe)
            yield
        except (DamagedFileError, InputError) as error:
            if error.path and self._holds(error.path):
                self.clear()
                raise DamagedFileError(f"{error}; it was only scratch, so run the command again") from error
            if isinstance(error, InputError):
                self._note_bad_input(report)
            raise
        except ResourceError as error:
            # A reader that has gone, as under `| head`, has all it wants.
            if isinstance(error.__cause__, BrokenPipeError) or not self.stored_bytes():
                self.clear()
            raise
        self.clear()

    def _wanted(self, stored: Unfinished) -> Recipe:
        """Return the recipe to compare. Another release had other digests, and perhaps fewer flags."""
        if stored.current:
            return self.recipe
        return {
            key: self.recipe.get(key, value) if key.startswith("-") else value
            for key, value in stored.recipe.items()
        }

    def _is_costly(self, stored: Unfinished) -> bool:
        """Tell whether the change from the stored recipe would lose much."""
        return not self._cheap

    def _carries_on(self, stored: Unfinished, overwrite: bool, report: Reporter) -> bool:
        """Make the stored work fit the recipe, and return whether any of it is left."""
        changes = differences(stored.recipe, self._wanted(stored))
        if not changes:
            if not stored.current:
                report.say(f"{self._label} is from an earlier release of glove-ooc: doing it again")
            elif stored.failed_on is not None:  # the input may be good again, and then the work is precious
                write_record(self._record, _RECIPE, self.recipe)
            return stored.current
        if stored.failed_on is None and self._is_costly(stored):
            report.warn(f"--overwrite discards {self._label}, which was made with {changes}")
        if stored.current and self._salvage(stored, set(changed_keys(stored.recipe, self.recipe)), report):
            self._sync()  # what was removed must stay so under the new recipe
            write_record(self._record, _RECIPE, self.recipe)
            return True
        if stored.failed_on is not None:
            report.say(f"starting again, since {self._label} was made with {changes}")
        return False

    def _salvage(self, stored: Unfinished, changed: set[str], report: Reporter) -> bool:
        """Remove what a change of these keys outdates. Return False if that is everything."""
        if not self._inputs or stored.failed_on is None or changed != {self._inputs.key}:
            return False
        if unchanged := self._inputs.unchanged_since(stored.failed_on):
            report.say(f"keeping the work on the first {unchanged:,} of {len(self._inputs.digests):,} files")
            self._inputs.rewind(unchanged)
        return bool(unchanged)

    def _note_bad_input(self, report: Reporter) -> None:
        with contextlib.suppress(ResourceError):  # the input's error is the one to tell
            if self.stored_bytes():
                listing = self._inputs.listing() if self._inputs else []
                write_record(self._record, _RECIPE, {**self.recipe, _FAILED: listing})
                report.say(f"the work so far is kept in {self.folder}")
            else:
                self.clear()

    def remove(self, names: Iterable[str]) -> None:
        files.remove_matching(self.folder, re.compile("|".join(names)))

    def stored_bytes(self) -> int:
        """Add up the sizes of the stage's files."""
        return sum(path.stat().st_size for path in files.matching(self.folder, self._names))

    def _holds(self, path: Path) -> bool:
        ours = path.name == _RECIPE_NAME or self._names.fullmatch(path.name)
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

    def _sync(self) -> None:
        with files.explained("write", self.folder):
            files.sync(self.folder)

    def clear_leftovers(self) -> None:
        """Remove what a run left that was killed just after it had published. Other work stays."""
        with contextlib.suppress(DamagedFileError):
            stored = Unfinished.read(self.folder)
            if stored and changed_keys(stored.recipe, self._wanted(stored)):
                return
        self.clear()

    def clear(self) -> None:
        self._end_attempts()
        # The recipe goes first: without it, whatever an interruption leaves is not trusted.
        if self._record.exists():
            files.remove(self._record)
            self._sync()
        files.remove_matching(self.folder, self._names)
        files.remove_if_empty(self.folder)


def unfinished_stages(work: Path) -> list[str]:
    """Return the names of the scratch folders in a work folder."""
    return sorted(recipe.parent.name for recipe in work.glob(f"*/{_RECIPE_NAME}"))
