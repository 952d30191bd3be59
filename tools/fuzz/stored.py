"""Fuzz the readers of counts, models and .npz matrices, with bounds checks on.

    python -m tools.fuzz.stored [SECONDS [SEED]]

Each seed alters one sound file and mends its checksums, so that the change reaches the code behind them.
Every command must then succeed, or raise one line of glove-ooc's own error.
"""

import argparse
import contextlib
import faulthandler
import io
import itertools
import json
import os
import random
import shutil
import tempfile
import time
import warnings
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

import h5py
import numpy as np

NUMBERS = [
    0,
    1,
    -1,
    2,
    3,
    7,
    255,
    65_001,
    2**31 - 1,
    2**31,
    2**32,
    10**12,
    2**63 - 1,
    -(2**63),
    2**64,
    10**400,
]
REALS = [0.0, -1.0, 0.5, 1e-320, 1e308, float("inf"), float("nan")]
OTHERS = [None, True, False, "", "x", "\ud800", [], [[]], {}, {"a": {}}, json.loads("[" * 300 + "]" * 300)]
TYPES = ["u1", "<i4", ">i4", "<u4", "<i8", "<u8", "<f2", "<f4", "<f8", "?", "S3"]
TRAINING = {"dim": 20, "epochs": 3, "threads": 1}
SAMPLES = sorted((Path(__file__).parents[2] / "tests/stored").glob("version-*"))


def altered_json(value: object, chance: random.Random) -> object:
    """A copy in which one value, at any depth, is replaced, repeated or left out."""
    if isinstance(value, dict | list) and value and chance.random() < 0.95:
        value = value.copy()
        key = chance.choice(list(value) if isinstance(value, dict) else range(len(value)))
        if (draw := chance.random()) < 0.1:
            del value[key]
        elif draw < 0.15 and isinstance(value, list):
            value.append(value[key])
        else:
            value[key] = altered_json(value[key], chance)
        return value
    if type(value) is int and chance.random() < 0.8:
        return chance.choice([*NUMBERS, *(value + step for step in (-2, -1, 1, 2))])
    return chance.choice(
        REALS if type(value) is float and chance.random() < 0.7 else NUMBERS + REALS + OTHERS
    )


def altered_array(array: np.ndarray, chance: random.Random) -> np.ndarray:
    array, draw = array.reshape(-1).copy(), chance.random()
    with warnings.catch_warnings(action="ignore"), contextlib.suppress(ValueError, OverflowError):
        if draw < 0.1:
            return array.astype(chance.choice(TYPES))
        if draw < 0.25:
            return np.resize(array, chance.choice([0, 1, len(array) - 1, len(array) + 1]))
        place = chance.choice([0, len(array) - 1, chance.randrange(len(array))])
        near = [array[chance.randrange(len(array))], array[place - 1], 10]
        array[place] = np.array(chance.choice(near + NUMBERS + REALS)).astype(array.dtype)
    return array


def altered_bytes(data: bytes, chance: random.Random, within: int | None = None) -> bytes:
    place = chance.randrange(min(len(data), within or len(data)))
    put = chance.choice([bytes([data[place] ^ 1 << chance.randrange(8)]), b"", b"-", b"(", b"9" * 9, b"\xff"])
    return data[:place] if chance.random() < 0.1 else data[:place] + put + data[place + 1 :]


def alter_array_file(path: Path, chance: random.Random) -> None:
    from glove_ooc.storage.arrays import write_arrays
    from glove_ooc.storage.checked_json import Format

    with h5py.File(path) as file:
        header = json.loads(file.attrs["glove_ooc"])
        arrays = {name: file[name][:] for name in file["chunks"]}
    header.pop("checksum", None)
    format = Format(header.pop("kind"), header.pop("version"))
    name, draw = chance.choice(list(arrays)), chance.random()
    if draw < 0.35:
        header = altered_json(header, chance)
    elif draw < 0.4:
        del arrays[name]
    elif draw < 0.85:
        arrays[name] = altered_array(arrays[name], chance)
    with write_arrays(path, format, {key: array.dtype for key, array in arrays.items()}, 64) as writer:
        writer.header = header if isinstance(header, dict) else {}
        for key, array in arrays.items():
            writer.append(**{key: array})
    if draw >= 0.85:
        alter_structure(path, name, chance)


def alter_structure(path: Path, name: str, chance: random.Random) -> None:
    """Let HDF5 claim sizes that the file does not hold."""
    size = chance.choice([0, 1, 1000, 10**8, 2**40])
    with h5py.File(path, "r+") as file:
        draw, table = chance.random(), file["chunks"][name][:]
        if draw < 0.6:
            file[name].resize((size,))
        if draw > 0.3:
            del file["chunks"][name]
            shape = chance.choice([(size, 2), (-(-size // 64), 2), table.shape, (len(table),), ()])
            file["chunks"].create_dataset(name, shape, chance.choice(["<u8", "<u8", "u1"]))


def alter_model(folder: Path, chance: random.Random) -> None:
    from glove_ooc.errors import GloveError
    from glove_ooc.model.reader import VOCABULARY
    from glove_ooc.storage.arrays import ArrayFile
    from glove_ooc.storage.checked_json import checksum

    manifest = json.loads((folder / "manifest.json").read_text())
    del manifest["checksum"]
    if chance.random() < 0.2:
        alter_array_file(folder / "vocabulary.h5", chance)
        with contextlib.suppress(GloveError):
            manifest["vocabulary"] = ArrayFile(folder / "vocabulary.h5", VOCABULARY).content_digest()
    else:
        manifest = altered_json(manifest, chance)
    if isinstance(manifest, dict):
        manifest["checksum"] = checksum(manifest)
    (folder / "manifest.json").write_text(json.dumps(manifest))


def altered_npz(words: int, chance: random.Random) -> bytes:
    layout, ids = chance.choice([b"csr", b"csc", b"coo"]), np.arange(words)
    arrays = {"format": np.array(layout), "shape": np.array([words, words]), "data": ids + 1.0}
    arrays |= (
        {"row": ids, "col": ids} if layout == b"coo" else {"indptr": np.arange(words + 1), "indices": ids}
    )
    chosen, draw, out = chance.choice(list(arrays)), chance.random(), io.BytesIO()
    packing = chance.choice([zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA])
    with zipfile.ZipFile(out, "w", packing) as archive:
        for name, array in arrays.items():
            member = io.BytesIO()
            np.save(member, altered_array(array, chance) if name == chosen and draw < 0.4 else array)
            spoil = name == chosen and 0.4 <= draw < 0.7
            archive.writestr(
                f"{name}.npy", altered_bytes(member.getvalue(), chance, 80) if spoil else member.getvalue()
            )
    return altered_bytes(out.getvalue(), chance) if draw >= 0.7 else out.getvalue()


def commands(seed: int, folder: Path) -> Iterator[Callable[[], object]]:
    """Alter a file of a copy of the sample in `folder`, and give the commands that read it."""
    import glove_ooc

    chance, counts, model = random.Random(seed), folder / "counts.h5", folder / "model"
    words = [word for word, _ in glove_ooc.Counts(counts).words()]
    if seed % 3 == 0:
        counts = chance.choice(sorted(folder.glob("*.h5")))
        sound = shutil.copy(counts, folder / "sound.h5")
        alter_array_file(counts, chance)
        yield lambda: json.dumps(glove_ooc.info(counts))
        yield lambda: list(glove_ooc.Counts(counts).words())
        yield lambda: glove_ooc.Counts(counts).pairs(*words[:2])
        yield lambda: glove_ooc.export_counts(
            counts, folder / "out", format=chance.choice(["npz", "stanford"])
        )
        yield lambda: glove_ooc.merge([counts, sound], folder / "merged.h5")
        yield lambda: glove_ooc.train(counts, folder / "new", **TRAINING | {"epochs": 1})
    elif seed % 3 == 1:
        alter_model(model, chance)
        yield lambda: json.dumps(glove_ooc.info(model))
        yield lambda: glove_ooc.export(model, folder / "vectors.txt")
        yield lambda: glove_ooc.train(counts, model, **TRAINING)
    else:
        (folder / "x.npz").write_bytes(altered_npz(3, chance))
        (folder / "list.txt").write_text("a\nb\nc\n")
        yield lambda: glove_ooc.import_counts(folder / "x.npz", folder / "x.h5", vocab=folder / "list.txt")


def check_seed(seed: int, parent: Path) -> Counter[str]:
    """Run one seed, and count how its commands ended."""
    from glove_ooc import GloveError

    endings, folder = Counter[str](), shutil.copytree(SAMPLES[seed // 3 % len(SAMPLES)], parent / str(seed))
    for command in commands(seed, folder):
        try:
            with warnings.catch_warnings(action="error", category=RuntimeWarning):
                command()
            endings["succeeded"] += 1
        except GloveError as error:
            if "\n" in str(error) or isinstance(error.__cause__, MemoryError):
                raise
            endings[type(error).__name__] += 1
    shutil.rmtree(folder)
    return endings


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("seconds", nargs="?", type=float, default=60)
    parser.add_argument("seed", nargs="?", type=int, default=0)
    arguments, endings = parser.parse_args(), Counter[str]()
    os.environ["NUMBA_BOUNDSCHECK"] = "1"  # Numba reads this on import, so glove_ooc is imported only later
    deadline = time.monotonic() + arguments.seconds
    with tempfile.TemporaryDirectory() as folder:
        for seed in itertools.count(arguments.seed):
            faulthandler.dump_traceback_later(300, exit=True)  # a hang is a failure too
            try:
                endings += check_seed(seed, Path(folder))
            except Exception as error:
                error.add_note(f"seed {seed}")
                raise
            if time.monotonic() > deadline:
                break
    print(f"seeds {arguments.seed} to {seed} passed; the commands' endings: {dict(endings)}")


if __name__ == "__main__":
    main()
