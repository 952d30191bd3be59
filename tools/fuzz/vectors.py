"""Feed mutated vector files and test sets to their readers, with bounds checks on.

    python -m tools.fuzz.vectors --seconds 60 --seed 1

Each file must be read into well-formed batches, or refused with a one-line GloveError.
"""

import argparse
import bz2
import gzip
import io
import lzma
import os
import random
import tempfile
import time
import warnings
from collections import Counter
from pathlib import Path

import numpy as np

PIECES = [bytes([byte]) for byte in b'\n\r\t .-+e09,:#"\0\xff\xea']
PIECES += [b"nan", b"1e38", b"1e-400", b"9" * 30, b"\xef\xbb\xbf", b" 1" * 50, b"x" * 20_000]
WORDS = ["the", "서울", "7", "🙂", "of"]


def samples() -> list[dict[str, bytes]]:
    """Sound inputs, as the contents of their files. The first file is the one to open."""
    values = np.random.default_rng(0).normal(size=(len(WORDS), 3)).astype("<f4")
    rows = list(zip(WORDS, values, strict=True))
    text = "".join(f"{word} {x:.4f} {y:e} {z}\n" for word, (x, y, z) in rows).encode()
    binary = b"".join(word.encode() + b" " + row.tobytes() + b"\n" for word, row in rows)
    tabs = "".join("\t".join(map(str, row)) + "\n" for row in values).encode()
    names, array = "\n".join(WORDS).encode(), io.BytesIO()
    np.save(array, values)
    return [
        {"v.txt": text},
        {"v.txt": b"5 3\n" + text},
        {"v.bin": b"5 3\n" + binary},
        {"v.gz": gzip.compress(text, mtime=0)},
        {"v.bz2": bz2.compress(text)},
        {"v.xz": lzma.compress(text)},
        {"v.npy": array.getvalue(), "v.words.txt": names},
        {"v.tsv": tabs, "v.metadata.tsv": names},
        {"set": ": a\nthe of 7 서울\n7 the of 🙂\nof 7 the x\n".encode(), "v.txt": text},
        {"set": b"a,b,score\nthe,of,1.5\nthe,7,2\nof,7,0\n", "v.txt": text},
        {"set": b",sim,word1,word2,sd\n0,1.5,the,of,1\n1,2,the,7,1\n2,,of,7,2\n", "v.txt": text},
        {"set": b"the 7\tof\nof\tthe\n7 x of\t7\n", "v.txt": text},
        {"set": b"The 7 of it.\tOf the x, 7\t1\nof of of 7\t. . . .\t2.5\n", "v.txt": text},
        {"v.csv": b"word,0,1,2\n" + text.replace(b" ", b",")},
        {"v.bin": b"5 3\n" + b"".join(word.encode() + b" " + row.tobytes() for word, row in rows)},
    ]


def mutate(data: bytes, rng: random.Random) -> bytes:
    for _ in range(rng.randint(1, 3)):
        at = rng.randint(0, len(data))
        piece = rng.choice(
            [b"", rng.choice(PIECES), rng.choice(PIECES), rng.randbytes(1), data[at // 2 : at]]
        )
        data = data[:at] + piece + data[at + rng.choice([0, 0, 1, 1, 1, 5, len(data)]) :]
    return data


def attempt(path: Path, rng: random.Random) -> str:
    from glove_ooc.errors import GloveError
    from glove_ooc.runtime.execution import Runtime
    from glove_ooc.scoring.evaluation import Evaluation
    from glove_ooc.scoring.sets import read_set
    from glove_ooc.settings import ScoreSettings
    from glove_ooc.vectors.open import open_source

    runtime = Runtime(rng.choice([1 << 12, 1 << 26]), 2)
    try:
        if path.name == "set":
            with open_source(path.with_name("v.txt")) as source:
                ample = Runtime(1 << 26, 2)
                Evaluation([read_set(path, ample)], ScoreSettings(resamples=3)).scores(source, ample)
            return "read"
        with open_source(path, errors=rng.choice(["strict", "replace", "skip"])) as source:
            for batch in source.batches(runtime):
                assert batch.values.shape == (len(list(batch.words)), source.dim)
                assert all(batch.words) and np.isfinite(batch.values).all()
    except GloveError as error:
        assert "\n" not in str(error)
        return "refused"
    return "read"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seconds", type=float, default=20)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    rng, sound, outcomes = random.Random(options.seed), samples(), Counter[str]()
    warnings.simplefilter("error", RuntimeWarning)
    with tempfile.TemporaryDirectory() as folder:
        # Numba reads these on import, and its cache does not tell checked kernels from unchecked ones.
        os.environ.update(NUMBA_BOUNDSCHECK="1", NUMBA_CACHE_DIR=str(Path(folder, "cache")))
        deadline = time.monotonic() + options.seconds
        while time.monotonic() < deadline:
            files = dict(rng.choice(sound))
            victim = rng.choice(list(files))
            files[victim] = mutate(files[victim], rng)
            for name, data in files.items():
                Path(folder, name).write_bytes(data)
            try:
                outcomes[attempt(Path(folder, next(iter(files))), rng)] += 1
            except Exception as error:
                error.add_note(f"{victim} held {files[victim][:2000]!r}")
                raise
    print(f"no crash: {outcomes['read']:,} inputs read and {outcomes['refused']:,} refused")


if __name__ == "__main__":
    main()
