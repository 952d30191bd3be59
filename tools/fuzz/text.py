"""Fuzz the text reader and tokenisers with bounds checks on: python -m tools.fuzz.text [SECONDS [SEED]]

Each seed compares random text with the tests' plain Python twin. It then reads a damaged archive,
encoding or JSON Lines file, and a damaged table, which must give tokens or one line of error.
"""

import argparse
import dataclasses
import itertools
import json
import os
import random
import tempfile
import time
from pathlib import Path

from xopen import xopen


def check_seed(seed: int, folder: Path) -> None:
    # Numba reads its environment on import.
    from glove_ooc.errors import InputError
    from glove_ooc.storage import buffers
    from tests.helpers import text_twin

    rng = random.Random(seed)
    buffers.BLOCK_BYTES = rng.choice([7, 100, 1 << 18])
    settings = text_twin.random_settings(rng)
    text_twin.check_random_corpus(rng, settings, folder)

    encoding = rng.choice(["utf-8", "utf-8", "utf-16", "utf-32", "cp949", "shift_jis", "latin-1", "utf-7"])
    settings = dataclasses.replace(settings, encoding=encoding, column=rng.choice([None, "text"]))
    texts = [text_twin.random_text(rng) for _ in range(3)]
    if settings.column:
        texts = [json.dumps({"text": text}, ensure_ascii=rng.random() < 0.5) for text in texts]
    path = folder / f"damaged.{rng.choice(['txt', 'txt', 'txt', 'gz', 'bz2', 'xz', 'zst'])}"
    with xopen(path, "wb", compresslevel=1, threads=0) as file:
        file.write(damaged("\n".join(texts).encode(encoding, "replace"), rng))
    path.write_bytes(damaged(path.read_bytes(), rng))
    try:
        text_twin.gather(text_twin.resumed([path], settings, rng), settings)
    except InputError as error:
        assert path.name in str(error) and "\n" not in str(error)


def check_damaged_table(rng: random.Random, folder: Path) -> None:
    from glove_ooc.corpus import Corpus, Cursor
    from glove_ooc.errors import InputError, ResourceError
    from glove_ooc.runtime.execution import Runtime
    from glove_ooc.settings import TextSettings
    from tests.helpers import corpora, text_twin

    log = corpora.random_log(rng.random(), 20)
    log["item"] = rng.choice([log["item"], [[item, None] for item in log["item"]]])
    suffix = rng.choice(["csv", "tsv", "jsonl", "parquet", "feather", "arrow"])
    path = corpora.written(folder / f"table.{suffix}", log)
    if archive := rng.choice(["", "", "", *corpora.ARCHIVES]):
        path = corpora.packed(folder / f"table.{archive}", {path.name: path.read_bytes()})
    data = bytearray(path.read_bytes())
    for _ in range(rng.choice([0, 1, 3])):
        data[rng.randrange(len(data))] = rng.choice([rng.randrange(256), *b'"\n,\t\0'])
    path.write_bytes(damaged(bytes(data), rng) if rng.random() < 0.3 else data)
    columns = rng.choice([{"column": "item"}, {"column": "3"}, corpora.LOG])
    corpus = Corpus(path, TextSettings(errors=rng.choice(["strict", "replace", "skip"]), **columns))
    scratch = Path(tempfile.mkdtemp(dir=folder))
    try:
        with corpus.grouped(Cursor(), scratch, corpus.prepare(Runtime(1 << 30, 1))):
            text_twin.gather(corpus.pieces(1000, scratch=scratch), corpus.settings)
    except (InputError, ResourceError, MemoryError) as error:  # Arrow believes a damaged length
        assert "\n" not in str(error)


def damaged(data: bytes, rng: random.Random) -> bytes:
    for _ in range(rng.choice([0, 0, 1, 5])):
        at = rng.randint(0, len(data))
        data = data[:at] + rng.randbytes(rng.randrange(4)) + data[at + rng.choice([0, 1, 3, 10_000]) :]
    return data


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seconds", type=float, nargs="?", default=60)
    parser.add_argument("seed", type=int, nargs="?", default=0, help="the first seed")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(NUMBA_BOUNDSCHECK="1", NUMBA_CACHE_DIR=str(Path(folder, "kernels")))
        deadline = time.monotonic() + arguments.seconds
        for seed in itertools.count(arguments.seed):
            try:
                check_seed(seed, Path(folder))
                check_damaged_table(random.Random(seed), Path(folder))
            except Exception as error:
                error.add_note(f"seed {seed} failed")
                raise
            if time.monotonic() > deadline:
                break
    print(f"seeds {arguments.seed} to {seed} passed")


if __name__ == "__main__":
    main()
