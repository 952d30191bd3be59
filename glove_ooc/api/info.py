"""`info`, which describes whatever glove-ooc writes."""

import time
from pathlib import Path
from typing import Any

import h5py

from glove_ooc.counts.file import COUNTS, CountsFile
from glove_ooc.errors import InputError
from glove_ooc.jobs.scratch import unfinished_stages
from glove_ooc.model.manifest import MANIFEST_NAME, MODEL, Manifest
from glove_ooc.model.reader import open_model
from glove_ooc.runtime.status import Status
from glove_ooc.settings import PathName
from glove_ooc.storage.hdf5 import is_foreign
from glove_ooc.vectors.formats.names import projector_tensor
from glove_ooc.vectors.formats.recognition import recognise
from glove_ooc.vectors.gvt.reader import GVT, is_gvt, read_gvt
from glove_ooc.vectors.store import VectorStore


def info(path: PathName) -> dict[str, Any]:
    """Describe counts, a model, a work folder or any vectors, as `glove-ooc info --json` does."""
    path = Path(path)
    if path.is_dir():
        if tensor := projector_tensor(path):
            return _vector_file_info(tensor)
        return _model_info(path) if (path / MANIFEST_NAME).exists() else _work_info(path)
    if is_gvt(path):
        return _store_info(read_gvt(path))
    if path.is_file() and path.suffix != ".h5" and not h5py.is_hdf5(path):
        return _vector_file_info(path)
    if is_foreign(path):
        raise InputError(f"{path} is an HDF5 file that glove-ooc did not write")
    return _counts_info(CountsFile(path))


def _counts_info(counts: CountsFile) -> dict[str, Any]:
    return {
        "kind": COUNTS.kind,
        "format_version": counts.file.header["version"],
        "words": counts.words,
        "pairs": counts.pairs,
        "tokens": counts.header.tokens,
        "phrases": len(counts.vocabulary.phrases()),
        "symmetric": counts.header.symmetric,
        "settings": _options(counts.header.recipe),
        "summary": counts.header.summary,
    }


def _model_info(folder: Path) -> dict[str, Any]:
    manifest = Manifest.read(folder)
    if manifest.files:
        with open_model(folder) as model:  # refuses missing and truncated files
            manifest = model.manifest
    origin, live = manifest.origin, _live(folder)
    if live and live["step"] == "training":
        live["epochs_done"] = live["fraction"] * manifest.epochs
    return {
        "kind": MODEL.kind,
        "format_version": manifest.version,
        "words": manifest.plan.words,
        "pairs": manifest.pairs,
        "dim": manifest.plan.shape.dim,
        "epochs": manifest.epochs,
        "epochs_done": len(manifest.history),
        "epoch_fraction": manifest.position.so_far.updates / manifest.pairs,
        "finished": manifest.finished,
        "state_bytes": manifest.plan.state_bytes,
        "partitions": manifest.plan.partitions,
        "resident": manifest.plan.resident,
        "settings": _options(manifest.recipe),
        "counts_settings": _options(manifest.counts_recipe),
        "origin": origin and vars(origin) | {"inputs": list(origin.inputs)},
        "live": live,
        "history": [epoch.as_json() for epoch in manifest.history],
    }


def _work_info(folder: Path) -> dict[str, Any]:
    counts, model = folder / "counts.h5", folder / "model"
    found = {
        "live": _live(folder),
        "unfinished": unfinished_stages(folder),
        "counts": _counts_info(CountsFile(counts)) if counts.exists() else None,
        "model": _model_info(model) if (model / MANIFEST_NAME).exists() else None,
    }
    if not any(found.values()):
        raise InputError(f"{folder} is not a model or a work folder: {folder / MANIFEST_NAME} is missing")
    return {"kind": "work", **found}


def _live(folder: Path) -> dict[str, Any] | None:
    """How far a running command has come, which may be well beyond its last checkpoint."""
    if not (status := Status.read(folder)):
        return None
    shown = {name: getattr(status, name) for name in ("step", "fraction", "seconds_left", "host", "pid")}
    return shown | {"seconds_ago": max(0.0, time.time() - status.written)}


def _vector_file_info(path: Path) -> dict[str, Any]:
    try:
        file = recognise(path)
    except InputError as error:
        raise InputError(
            f"{path} is not counts, a vector store or a vector file ({error.message})"
        ) from error
    return {"kind": "vectors", "words": file.rows, "dim": file.dim, "file_bytes": path.stat().st_size}


def _store_info(store: VectorStore) -> dict[str, Any]:
    made = store.header["made"]
    return {
        "kind": GVT.kind,
        "format_version": store.header["version"],
        "words": len(store),
        "dim": store.dim,
        "dtype": str(store.arrays["vectors"].dtype),
        "tokens": store.tokens,
        "phrases": len(store.phrases()),
        "subwords": store.header.get("subwords"),
        "file_bytes": store.path.stat().st_size,
        "epochs_done": made.get("epochs_done"),
        "export_settings": _options(made.get("export", {})),
        "conversion": _options(made.get("conversion", {})),
        "settings": _options(made.get("training", {})),
        "counts_settings": _options(made.get("counting", {})),
    }


def _options(recipe: dict[str, Any]) -> dict[str, Any]:
    return {key[2:].replace("-", "_"): value for key, value in recipe.items() if key.startswith("--")}
