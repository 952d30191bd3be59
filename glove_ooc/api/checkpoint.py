"""`checkpoint`, which asks a running job to store its state."""

from pathlib import Path

from glove_ooc.settings import PathName
from glove_ooc.training.checkpoints import request_checkpoint


def checkpoint(path: PathName) -> None:
    """Ask the run in a model folder, or in the work folder of `fit`, for a checkpoint, and wait for it."""
    inner = Path(path, "model")
    request_checkpoint(inner if inner.is_dir() else Path(path))
