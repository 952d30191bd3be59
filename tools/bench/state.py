"""Compare the ways to keep a model's state: single and half precision, and direct and mapped I/O.

Each part runs alone, and takes one or two minutes of CPU time on Simple English Wikipedia; `traffic` four.
"""

import argparse
import hashlib
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
from scipy import sparse

import glove_ooc
from tools.measure import MIB, Measured, measure, ours

PRECISIONS = "single", "half"
LONG_WORDS, LONG_EPOCHS, LONG_FACTOR = 2000, 200, 1000

# A budget of 512 MiB leaves 232 to a state of 4,096. A smaller state gets the same share of itself, which no
# --memory could give it: so the planner, which sets 24 MiB aside for pairs, is told of another room.
SCALED_TRAINING = """
import sys
import glove_ooc
from glove_ooc.training import run

counts, model, threads, precision = sys.argv[1:]
make_plan, single_bytes = run.make_plan, 8 * (100 + 4)
run.make_plan = lambda words, pairs, shape, _: make_plan(
    words, pairs, shape, (24 << 20) + words * single_bytes * 232 // 4096
)
glove_ooc.train(counts, model, threads=int(threads), precision=precision)
"""


class Bench:
    def __init__(self, corpus: Path, sets: list[Path], threads: int, folder: Path) -> None:
        self.corpus, self.sets, self.threads, self.folder = corpus, sets, threads, folder
        self.model = folder / "model"

    def count(self, **options: object) -> Path:
        path = self.folder / "counts.h5"
        return glove_ooc.count(self.corpus, path, threads=self.threads, overwrite=True, **options)

    def train(self, counts: Path, options: str) -> Measured:
        shutil.rmtree(self.model, ignore_errors=True)
        measured = ours("train", counts, "-o", self.model, "--threads", self.threads, *options.split())
        found = glove_ooc.info(self.model)
        moved = sum(epoch["bytes_moved"] for epoch in found["history"])
        print(
            f"{options}\n  {measured}, {measured.cpu_seconds:.1f} s of CPU;"
            f" state {found['state_bytes'] / MIB:,.0f} MiB in {found['partitions']} partitions,"
            f" moved {moved / MIB:,.0f} MiB; cost {found['history'][-1]['cost']:.6g}",
            flush=True,
        )
        return measured

    def score(self) -> None:
        vectors = glove_ooc.Vectors(self.model, threads=self.threads)
        for score in vectors.evaluate(*self.sets):
            if score.kind == "analogy":
                (score,) = vectors.evaluate(score.set, restrict_vocab=30_000)
            print(f"  {Path(score.set).name}: {score.score:.4f}")

    def scores(self) -> None:
        """A default training in either precision."""
        counts = self.count(window=15)
        for precision in PRECISIONS:
            self.train(counts, f"--precision {precision}")
            self.score()

    def long(self) -> None:
        """Many epochs over the frequent words, with the counts of a far larger corpus: the smallest steps."""
        small = glove_ooc.Counts(self.count(window=15, max_vocab=LONG_WORDS))
        rows, columns, values = map(np.concatenate, zip(*small.batches(), strict=True))
        matrix, words = self.folder / "x.npz", self.folder / "words.txt"
        sparse.save_npz(matrix, sparse.csr_array((LONG_FACTOR * values, (rows, columns))), compressed=False)
        words.write_text("".join(f"{word} {count}\n" for word, count in small.words()), "utf-8")
        counts = glove_ooc.import_counts(matrix, self.folder / "large.h5", vocab=words)
        for precision in PRECISIONS:
            self.train(counts, f"--epochs {LONG_EPOCHS} --precision {precision}")
            self.score()

    def streaming(self) -> None:
        """Many words and few pairs, so that moving the state is most of the work."""
        counts = self.count(window=1, min_count=1)
        for precision in PRECISIONS:
            digests = set()
            for state_io in ("direct", "mapped"):
                options = f"--dim 600 --epochs 2 --memory 512M --precision {precision} --state-io {state_io}"
                assert self.train(counts, options).memory <= 512 * MIB
                files = sorted(self.model.glob("partition-*"))
                digests.add(tuple(hashlib.sha256(path.read_bytes()).digest() for path in files))
            assert len(digests) == 1, "the two ways gave different bytes"

    def traffic(self) -> None:
        """A default training whose float32 state is 8 times the budget, in either precision."""
        counts = self.count(window=15, min_count=1)
        for precision in PRECISIONS:
            shutil.rmtree(self.model, ignore_errors=True)
            measure([sys.executable, "-c", SCALED_TRAINING, counts, self.model, self.threads, precision])
            found = glove_ooc.info(self.model)
            moved = sum(epoch["bytes_moved"] for epoch in found["history"])
            print(f"{precision}: {found['partitions']} partitions, moved {moved / MIB:,.0f} MiB", flush=True)
            self.score()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["scores", "long", "streaming", "traffic"])
    parser.add_argument("corpus", type=Path)
    parser.add_argument("sets", type=Path, nargs="*", help="test sets to score")
    parser.add_argument("--threads", type=int, default=2)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        getattr(Bench(given.corpus, given.sets, given.threads, Path(folder)), given.part)()


if __name__ == "__main__":
    main()
