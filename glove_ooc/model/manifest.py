"""`manifest.json`, which is a model's checkpoint: it names the files and the finished part of the run."""

import dataclasses
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from glove_ooc.errors import InputError
from glove_ooc.model.partitioning import Plan
from glove_ooc.model.partitions import PartitionFile
from glove_ooc.model.ramps import Ramp
from glove_ooc.model.shape import Shape
from glove_ooc.settings import TextSettings, TrainSettings
from glove_ooc.storage.checked_json import Format, damaged, parsed, read_record, write_record
from glove_ooc.units import show_score

MANIFEST_NAME = "manifest.json"
INITIAL_VECTORS = "vectors for --init-from"  # the recipe's key for their digest
MODEL = Format("model", 2)


@dataclass(frozen=True)
class EpochScore:
    """The score on a test set after an epoch. The fields mean what they do in `eval --json`."""

    set: str
    kind: str
    score: float | None
    covered: int
    total: int

    def __str__(self) -> str:
        return show_score(self.score, self.kind)


@dataclass(frozen=True)
class Origin:
    """How a model was started. This is for people: it has no part in the model's identity."""

    version: str
    date: str
    command: str
    inputs: tuple[str, ...]


@dataclass(frozen=True)
class Epoch:
    """What an epoch took, or has taken so far."""

    cost: float = 0.0  # the mean of f * residual^2 / 2 over a whole epoch's updates
    seconds: float = 0.0
    updates: int = 0
    bytes_moved: int = 0
    disk_wait: float = 0.0
    scores: tuple[EpochScore, ...] = ()

    def as_json(self) -> dict[str, Any]:
        return vars(self) | {"scores": [vars(score).copy() for score in self.scores]}


@dataclass(frozen=True)
class Position:
    """The finished part of the current epoch."""

    visit: int = 0
    pairs: int = 0  # stored pairs of that visit
    so_far: Epoch = Epoch()


@dataclass(frozen=True)
class Manifest:
    recipe: dict[str, Any]  # settings by their flags, and the digests of the inputs
    counts_recipe: dict[str, Any]
    vocabulary: str  # the digest of vocabulary.h5
    pairs: int
    plan: Plan
    schedule: str  # the order in which `position` is a place
    ramps: tuple[Ramp, ...]
    history: tuple[Epoch, ...] = ()
    position: Position = Position()
    generation: int = 0  # checkpoints so far
    files: tuple[PartitionFile, ...] = ()  # a partition without one still has its starting values
    origin: Origin | None = None
    version: int = field(default=MODEL.version, compare=False)  # of the format that it was read from

    @property
    def epochs(self) -> int:
        return self.ramps[-1].stop

    @property
    def epochs_done(self) -> float:
        """The epochs so far, with the fraction of the current one."""
        return len(self.history) + min(1, self.position.so_far.updates / self.pairs)

    @property
    def finished(self) -> bool:
        return len(self.history) == self.epochs

    @property
    def settings(self) -> TrainSettings:
        return TrainSettings.from_recipe({**self.recipe, "--epochs": self.epochs})

    def write(self, folder: Path) -> None:
        write_record(folder / MANIFEST_NAME, MODEL, dataclasses.asdict(self) | {"version": MODEL.version})

    @staticmethod
    def read(folder: Path) -> "Manifest":
        path = folder / MANIFEST_NAME
        if not path.is_file():
            problem = f"is not a model: {path} is missing" if folder.exists() else "is missing"
            raise InputError(f"{folder} {problem}")
        manifest = parsed(Manifest, read_record(path, MODEL), path)
        try:
            manifest._check()
        except ValueError as error:
            raise damaged(path, f"it does not describe a model ({error})") from error
        return manifest

    def _check(self) -> None:
        """Raise `ValueError` for any number that could lead a reader or the trainer astray."""
        plan, position, stops = self.plan, self.position, [0, *(ramp.stop for ramp in self.ramps)]
        epochs = [*self.history, position.so_far]
        named = [file.partition for file in self.files]
        sound = {
            "plan": plan.possible,
            "pairs": 0 < self.pairs <= plan.words**2,
            "ramps": len(stops) > 1
            and all(
                start == r.start < r.stop and 0 < r.height <= 1
                for start, r in zip(stops, self.ramps, strict=False)
            ),
            "history": len(self.history) <= stops[-1]
            and all(
                0 <= n < 2**63 for epoch in epochs for name, n in vars(epoch).items() if name != "scores"
            ),
            "position": plan.possible
            and 0 <= position.visit < plan.visits
            and 0 <= position.pairs <= self.pairs,
            "files": 0 <= self.generation < 2**63
            and len(set(named)) == len(named)
            and all(
                0 <= f.partition < plan.partitions and 0 <= f.generation <= self.generation
                for f in self.files
            ),
            "recipe": INITIAL_VECTORS in self.recipe,
        }
        for part in (part for part, holds in sound.items() if not holds):
            raise ValueError(f"its {part} cannot be")
        if Shape.of(self.settings) != plan.shape:
            raise ValueError("its settings and its plan differ")
        TextSettings.of_counts(self.counts_recipe)
