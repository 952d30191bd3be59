"""How what an earlier release stored becomes what this one reads. Every change of a format has a step here.

A step takes the JSON of one version, which is a file's header or a model's manifest, and gives that of the
next. Steps run when a file is opened, and the file itself stays as it is. To change a format:

1. raise the version in its `Format`;
2. add a step under its kind and the version that it leaves;
3. add a sample of the new version to `tests/stored/`.

Scratch has no steps: unfinished work of an earlier version is done again.
"""

from collections.abc import Callable
from typing import Any

Record = dict[str, Any]

# Release 0.1.0 wrote these headers with no checksum.
UNSEALED = {("counts", 1), ("vocabulary", 1)}


def _counts_from_1(header: Record) -> Record:
    """The header has no checksum, but what gives the values their meaning follows from its recipe."""
    recipe = header["recipe"]
    if "--window" not in recipe:  # imported
        implied: tuple[int | None, bool] = None, False
    else:
        scale = 1 if recipe["--weighting"] == "flat" else 720720 if recipe["--window"] <= 16 else 232792560
        implied = scale, recipe["--context"] == "both"
    if (header["scale"], header["symmetric"]) != implied:
        raise ValueError("its scale or symmetry does not follow from its settings")
    return header


def _model_from_1(manifest: Record) -> Record:
    """There was only one order of training, so it had no name."""
    return manifest | {"schedule": "sweeps-1"}


STEPS: dict[tuple[str, int], Callable[[Record], Record]] = {
    ("counts", 1): _counts_from_1,
    ("model", 1): _model_from_1,
    ("vocabulary", 1): lambda header: header,  # version 2 only adds the checksum
    ("scratch recipe", 1): lambda recipe: recipe,  # it is read to see whose work is about to be redone
    ("scratch recipe", 2): lambda recipe: recipe,
}
