"""How what an earlier release stored becomes what this one reads. Every change of a format has a step here.

A step takes the JSON of one version, which is a file's header or a model's manifest, and gives that of the
next. Steps run when a file is opened, and the file itself stays as it is. To change a format:

1. raise the version in its `Format`;
2. add a step under its kind and the version that it leaves;
3. add a sample of the new version to `tests/stored/`.

Scratch has no steps: unfinished work of an earlier version is done again, unless `scratch_still_holds`.

The functions at the end of this module tell what the recipes of earlier releases mean.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import xxhash

from glove_ooc.settings.choices import DEFAULTED
from glove_ooc.settings.text import JSON_FIELD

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
    ("table", 1): lambda header: header,  # version 2 only adds int8
    ("vocabulary", 1): lambda header: header,  # version 2 only adds the checksum
    ("scratch recipe", 1): lambda recipe: recipe,  # it is read to see whose work is about to be redone
    ("scratch recipe", 2): lambda recipe: recipe,
    ("scratch recipe", 3): lambda recipe: recipe,
}

# Release 0.1.0 did not list the options that were left out, so its recipes are held against its defaults.
_FIRST_DEFAULTS = {
    "--tokenizer": "whitespace",
    "--lowercase": False,
    "--unicode": "nfc",
    "--encoding": "utf-8",
    "--errors": "strict",
    "--json-field": None,
    "--min-count": 5,
    "--max-vocab": None,
    "--window": 10,
    "--context": "both",
    "--weighting": "harmonic",
    "--subsample": None,
    "--seed": 1,
    "--dim": 100,
    "--epochs": 9,
    "--x-max": 10.0,
    "--alpha": 0.75,
    "--optimizer": "rowwise",
    "--no-bias": False,
    "--unseen-weight": None,
}


def rename_options(record: Record) -> None:
    """Turn `--json-field NAME` into `--column NAME`, in each recipe that a record of any version holds."""
    if field := record.get(JSON_FIELD):
        defaulted = [key for key in defaulted_flags(record) if key != "--column"]
        record |= {JSON_FIELD: None, "--column": field} | (
            {DEFAULTED: defaulted} if DEFAULTED in record else {}
        )
    for value in record.values():
        if isinstance(value, dict):
            rename_options(value)


def defaulted_flags(recipe: Mapping[str, Any]) -> list[str]:
    """Return the flags that were left out of the command which stored a recipe."""
    if isinstance(listed := recipe.get(DEFAULTED), list):
        return [key for key in listed if isinstance(key, str)]
    defaults = dict(_FIRST_DEFAULTS)
    if isinstance(dim := recipe.get("--dim"), int) and dim > 0:
        classic = recipe.get("--optimizer") == "classic"
        defaults["--learning-rate"] = 0.05 if classic else min(0.5, round(5 / dim**0.5, 2))
    return [key for key, value in defaults.items() if recipe.get(key, value) == value]


def scratch_still_holds(version: int, recipe: Mapping[str, Any]) -> bool:
    """Tell whether earlier scratch means what it did. In version 3, that of a count of plain text does."""
    is_count = "--phrases" in recipe  # no other stage has that key
    return version == 3 and is_count and not recipe.get("--column")


def imported_with(header: Record, word_counts: Iterable[Any], digest: str) -> bool:
    """Tell whether counts of 0.1.0, whose recipe has no digest of the word counts, have those of `digest`."""
    if header["version"] != 1:
        return False
    stored = xxhash.xxh3_64()
    for counts in word_counts:
        stored.update(counts.data)
    return stored.hexdigest() == digest


def started_from(stored_identity: str | None, identity: str) -> bool:
    """Tell whether a model started from these vectors. Release 0.1.0 left out the digest of their words."""
    return stored_identity in (identity, identity.partition("+")[0])
