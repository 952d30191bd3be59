"""The one way in which a long command runs.

    with Job(options, MergeOptions, output) as job:
        job.run(Merging(job, inputs))

A command's own part is a `Task`. Making it tells the job what it reads and writes, and changes nothing on
disk. The job does the rest: it refuses outputs that could not be written, stops a dry run after the plan,
locks, heeds signals, keeps the scratch folder, and gives the closing report.
"""

import contextlib
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, Self, TypeVar

from glove_ooc.errors import ResourceError, UsageError
from glove_ooc.jobs.call import Call
from glove_ooc.jobs.recipes import Recipe
from glove_ooc.jobs.scratch import Scratch
from glove_ooc.settings import PathName, RunOptions
from glove_ooc.settings.declaration import Settings
from glove_ooc.storage import files
from glove_ooc.storage.devices import descriptor_named, is_device, names_file
from glove_ooc.storage.locks import locked, own_folder

Result = TypeVar("Result")
Opened = TypeVar("Opened")


@dataclass(frozen=True)
class Plan:
    """What a task is about to do."""

    lines: Sequence[str] = ()  # for the user
    disk: Sequence[Mapping[Path, int]] = ()  # for each peak in its use of the disk, the bytes by place
    scratch: Scratch | None = None  # it exists while the task runs


class Task(Protocol[Result]):
    def plan(self) -> Plan:
        """Refuse what cannot be done, and say the rest. This is all of a dry run, so it writes nothing."""

    def run(self) -> Result:
        """Do what was planned, carrying on from whatever the scratch folder holds."""

    def summary(self, result: Result) -> str:
        """Return the closing report, which may be empty."""


class Job(Call):
    """One run of a long command. `output` is what -o names, or None for standard output."""

    def __init__(self, options: Mapping[str, Any], group: type[Settings], output: PathName) -> None:
        super().__init__(options, group)
        self._group, self._options = group, self.settings(RunOptions)
        self.output, self.overwrite, self.dry_run = (
            _path(output),
            self._options.overwrite,
            self._options.dry_run,
        )
        self._names_folder = isinstance(output, str) and output.endswith("/")
        self._stack = contextlib.ExitStack()
        self._inputs: set[Path] = set()
        self._files: list[Path] = []
        self._folders: list[Path] = []
        self._preset_chose: dict[str, str] = {}

    def __enter__(self) -> Self:
        self._stack.enter_context(self.reading())
        self._stack.enter_context(self.runtime.pools.keeping(self.runtime.threads))
        return self

    def __exit__(self, *error: Any) -> None:
        self._stack.__exit__(*error)

    def hold(self, opening: AbstractContextManager[Opened]) -> Opened:
        """Keep an input open until the job ends."""
        return self._stack.enter_context(opening)

    def follow(self, source: Recipe) -> None:
        """Take the preset in the recipe of the job's input, unless one is given."""
        self.choices = self.choices.following(source)

    def note_preset(self, chosen: Mapping[str, str]) -> None:
        """Add to the line that says what the preset chose."""
        self._preset_chose |= chosen

    @property
    def destination(self) -> str:
        """The output, as a report names it."""
        return str(self.output or "standard output")

    def stored_output(self) -> Path:
        """Return the output, for a command whose result cannot be written in one stream."""
        if not self.output or is_device(self.output):
            raise UsageError("this output cannot go to standard output, a pipe or a device: give -o a name")
        return self.output

    def reads(self, *paths: PathName | None) -> None:
        """Declare inputs, so that no output replaces one."""
        for path in map(Path, filter(None, paths)):
            self._refuse_clash(path, {each.resolve() for each in self._files})
            self._inputs.add(path.resolve())

    def writes(self, *paths: Path | None) -> None:
        """Declare files to write, which may be pipes and devices. None is standard output."""
        for path in filter(None, paths):
            if self._names_folder and path == self.output and not path.is_dir():
                raise UsageError(f"there is no folder {path}/: give -o a file name")
            if not is_device(path) and path.parent not in self._folders:
                files.check_writable(path)
            self._refuse_clash(path, self._inputs | {each.resolve() for each in self._files})
            self._files.append(path)

    def writes_folder(self, folder: Path) -> Path:
        """Declare a folder to write in. The job creates it."""
        if folder not in self._folders:
            if folder.is_dir() or folder == self.output:
                files.check_writable(folder, folder=True)
            self._folders.append(folder)
        return folder

    def work_folder(self) -> Path:
        """Declare that the work folder is needed, and return it."""
        output = self.output if names_file(self.output) else None
        beside = output.resolve() if output and output.name in ("", "..") else output or Path("glove-ooc")
        work = Path(self._options.work_dir or beside.parent / f"{beside.name}.work")
        if not work.exists() and work.parent.is_dir() and not os.access(work.parent, os.W_OK):
            raise ResourceError(f"cannot create {work} in a read-only folder: change -o or --work-dir")
        if output and work.resolve() == output.resolve():
            raise UsageError(f"--work-dir cannot be the output {output} itself")
        return self.writes_folder(work)

    @property
    def written(self) -> list[Path]:
        """The files and folders that have been declared so far, which are no part of a corpus."""
        return [*self._files, *self._folders]

    @staticmethod
    def _refuse_clash(path: Path, taken: set[Path]) -> None:
        if path.resolve() in taken:
            raise UsageError(f"{path} is an input or another output of this command: choose another name")

    def run(self, task: Task[Result]) -> Result | None:
        """Run a task as the only writer of its outputs. A dry run says the plan, and returns None."""
        self.choices.refuse_idle(self._group)
        if chosen := [self._preset_chose[name] for name in self._group.options if name in self._preset_chose]:
            self.runtime.report.say(f"preset {self.choices.preset}: {' '.join(chosen)}")
        if self.dry_run:
            self.announce(task.plan())
            return None
        with self.runtime.stop.on_signals(), self._locked(), self.runtime.report.posting(self._folders):
            return self.perform(task)

    def perform(self, task: Task[Result]) -> Result:
        """Plan a task, run it and report on it. A task that has stages calls this for each."""
        report = self.runtime.report
        self.announce(plan := task.plan())
        with plan.scratch.making(self.overwrite, report) if plan.scratch else contextlib.nullcontext():
            result = task.run()
        if summary := task.summary(result):
            report.say(summary)
        return result

    def announce(self, plan: Plan) -> None:
        """Say a plan. Refuse it if other work is in its way, or if the disk is too small."""
        if plan.scratch:
            plan.scratch.refuse_other_work(self.overwrite)
        for line in plan.lines:
            self.runtime.report.say(f"plan: {line}")
        spent = {plan.scratch.folder: plan.scratch.stored_bytes()} if plan.scratch else {}
        for needs in plan.disk:
            files.require_disk({place: max(0, size - spent.get(place, 0)) for place, size in needs.items()})

    @contextlib.contextmanager
    def _locked(self) -> Iterator[None]:
        """Create and lock the folders, and lock the files."""
        with contextlib.ExitStack() as stack:
            held = {path: stack.enter_context(own_folder(path)) for path in self._folders}
            held |= {path: stack.enter_context(locked(path)) for path in self._files if not is_device(path)}
            if unlocked := [path for path in held if not held[path]]:
                self.runtime.report.warn(
                    f"the file system of {unlocked[0]} has no locks: see that no other glove-ooc writes there"
                )
            yield


def _path(output: PathName) -> Path | None:
    return None if output == "-" or descriptor_named(Path(output)) == 1 else Path(output)
