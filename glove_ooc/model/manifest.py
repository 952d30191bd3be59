"""`manifest.json`, which is a model's checkpoint: it names the files and the finished part of the run."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from glove_ooc.errors import DamagedFileError, InputError
from glove_ooc.model.partitioning import Plan
from glove_ooc.model.partitions import PartitionFile
from glove_ooc.model.ramps import Ramp
from glove_ooc.model.shape import Shape
from glove_ooc.settings import TrainSettings
from glove_ooc.storage.arrays import Format
from glove_ooc.storage.checked_json import read_record, write_record

MANIFEST_NAME = "manifest.json"
DONOR = "vectors for --init-from"  # the recipe's key for their digest
MODEL = Format("model", 1)


@dataclass(frozen=True)
class Epoch:
    """What an epoch took, or has taken so far."""

    cost: float = 0.0  # the mean of f * residual^2 / 2 over a whole epoch's updates
    seconds: float = 0.0
    updates: int = 0
    bytes_moved: int = 0
    disk_wait: float = 0.0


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
    ramps: tuple[Ramp, ...]
    history: tuple[Epoch, ...] = ()
    position: Position = Position()
    generation: int = 0  # checkpoints so far
    files: tuple[PartitionFile, ...] = ()  # a partition without one still has its starting values

    @property
    def epochs(self) -> int:
        return self.ramps[-1].stop

    @property
    def epochs_done(self) -> float:
        """The epochs so far, with the fraction of the current one."""
        return len(self.history) + self.position.so_far.updates / self.pairs

    @property
    def finished(self) -> bool:
        return len(self.history) == self.epochs

    @property
    def settings(self) -> TrainSettings:
        return TrainSettings.from_recipe({**self.recipe, "--epochs": self.epochs})

    def write(self, folder: Path) -> None:
        write_record(folder / MANIFEST_NAME, MODEL, dataclasses.asdict(self))

    @staticmethod
    def read(folder: Path) -> "Manifest":
        path = folder / MANIFEST_NAME
        if not path.is_file():
            raise InputError(
                f"{folder} is not a model: {path if folder.is_dir() else 'that folder'} is missing"
            )
        record = read_record(path, MODEL)
        try:
            plan, position = record["plan"], record["position"]
            record |= {
                "plan": Plan(**plan | {"shape": Shape(**plan["shape"])}),
                "ramps": tuple(Ramp(**ramp) for ramp in record["ramps"]),
                "history": tuple(Epoch(**epoch) for epoch in record["history"]),
                "position": Position(**position | {"so_far": Epoch(**position["so_far"])}),
                "files": tuple(PartitionFile(**{k: int(v) for k, v in f.items()}) for f in record["files"]),
            }
            return Manifest(**record)
        except (KeyError, TypeError, ValueError) as error:
            raise DamagedFileError(f"{path} is damaged: it does not describe a model") from error
