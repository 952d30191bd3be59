"""Score the defaults and the recipe, sweep the defaults, try a warm start, or time --eval.

Each figure is a mean over seeds: Google analogies among the 30,000 most frequent words, then
Spearman's rho on WS-353 and SimLex-999 over the whole vocabulary.
"""

import argparse
import functools
import shutil
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from unittest import mock

import numpy as np

import glove_ooc
from glove_ooc.training import plan
from tools.measure import ours

RECIPE = {
    "window": 30,
    "subsample": 3e-4,
    "x_max": 100,
    "epochs": 12,
    "unseen_weight": 3,
    "center_power": 1,
    "whiten": 0.35,
}


class Bench:
    def __init__(self, corpus: Path, sets: Path, also: list[Path], seeds: int, folder: Path) -> None:
        self.also = also
        self.corpus, self.sets, self.seeds, self.folder = corpus, sets, range(1, seeds + 1), folder

    def scores(self, path: Path) -> list[float]:
        vectors = glove_ooc.Vectors(path)
        analogies = vectors.evaluate(self.sets / "questions-words.txt", restrict_vocab=30_000)
        similarities = vectors.evaluate(self.sets / "wordsim353.tsv", self.sets / "simlex999.txt", *self.also)
        return [score.score for score in analogies + similarities]

    def row(self, name: str, make: Callable[..., Path]) -> None:
        results = []
        for seed in self.seeds:
            started = time.perf_counter()
            path = make(seed=seed)
            results.append([time.perf_counter() - started, *self.scores(path)])
        seconds, analogy, *rhos = np.mean(results, axis=0)
        cells = [name, f"{100 * analogy:.1f}", *(f"{rho:.3f}" for rho in rhos), f"{seconds:.0f} s"]
        print(f"| {' | '.join(cells)} |", flush=True)

    def fit(self, **options: object) -> Path:
        shutil.rmtree(self.folder / "vectors.bin.work", ignore_errors=True)
        glove_ooc.fit(self.corpus, self.folder / "vectors.bin", **options)
        return self.folder / "vectors.bin"

    def train(self, counts: Path, name: str = "model", **options: object) -> Path:
        shutil.rmtree(self.folder / name, ignore_errors=True)
        return glove_ooc.train(counts, self.folder / name, **options)

    def counts(self, name: str, keep: Callable[[int], bool]) -> Path:
        """Of the lines whose numbers pass `keep`."""
        with self.corpus.open(encoding="utf-8") as file:
            lines = (line for number, line in enumerate(file) if keep(number))
            return glove_ooc.count(lines, self.folder / f"{name}.h5", window=15)

    def defaults(self) -> None:
        self.row("defaults, window 15", functools.partial(self.fit, window=15))

    def streamed(self) -> None:
        def streaming(words, pairs, shape, room):
            return plan.streaming_plan(words, pairs, shape, words * shape.word_bytes // 4)

        with mock.patch("glove_ooc.training.run.make_plan", streaming):
            self.row("the same with a quarter of the state resident", functools.partial(self.fit, window=15))

    def unseen(self) -> None:
        self.row(
            "the defaults with --unseen-weight 3", functools.partial(self.fit, window=15, unseen_weight=3)
        )

    def recipe(self) -> None:
        self.row("the recipe", functools.partial(self.fit, **RECIPE))

    def watched(self) -> None:
        """What scoring WS-353 after each epoch adds to a default `fit`, which it must leave as it is."""
        ratings, output, work = self.sets / "wordsim353.tsv", self.folder / "v.txt", self.folder / "work"
        runs = {(): [], ("--eval", ratings): []}
        for seed in self.seeds:
            exports = set()
            for options, measured in runs.items():
                shutil.rmtree(work, ignore_errors=True)
                fit = ["fit", self.corpus, "-o", output, "--work-dir", work, "--seed", seed]
                measured.append(ours(*fit, *options))
                exports.add(output.read_bytes())
            assert len(exports) == 1, "--eval changed the vectors"
            (logged,) = glove_ooc.info(work / "model")["history"][-1]["scores"]
            assert logged["score"] == glove_ooc.Vectors(work / "model").evaluate(ratings)[0].score
        for field in ("seconds", "cpu_seconds"):
            plain, scoring = (np.median([getattr(run, field) for run in side]) for side in runs.values())
            print(f"{field}: {plain:.1f}, and {scoring:.1f} with --eval: {scoring / plain - 1:+.1%}")

    def sweep(self) -> None:
        for name, every in [("a tenth", 10), ("all", 1)]:
            counts = self.counts(name, lambda number, every=every: number % every == 0)
            for dim in (50, 100, 300):
                more = {50: [], 100: [(0.5, 4), (0.5, 14)], 300: [(0.125, 9), (None, 9)]}[dim]
                for rate, epochs in [(0.25, 9), (0.5, 9), (1, 9), *more]:
                    train = functools.partial(self.train, counts, dim=dim, learning_rate=rate, epochs=epochs)
                    self.row(f"{name} | {dim} | {rate or 'default'} | {epochs}", train)

    def warm(self) -> None:
        """The first four fifths of the corpus, and then all of it."""
        with self.corpus.open("rb") as file:
            lines = sum(1 for _ in file)
        old, grown = self.counts("old", lambda n: n < 0.8 * lines), self.counts("grown", lambda _: True)
        self.row("80% of the text", lambda seed: self.train(old, f"old-{seed}", seed=seed))
        self.row("all of it, afresh", functools.partial(self.train, grown))
        frequent = [word for word, _ in glove_ooc.Counts(old).words()][:10_000]
        for seed in self.seeds:
            glove_ooc.export(self.folder / f"old-{seed}", self.folder / f"old-{seed}.bin")

        def start_from(suffix: str, seed: int) -> Path:
            initial = self.folder / f"old-{seed}{suffix}"
            model = self.train(grown, init_from=initial, epochs=3, seed=seed)
            a, b = (glove_ooc.Vectors(path).lookup(frequent) for path in (initial, model))
            cosines.append(np.mean((a * b).sum(1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1)))
            return model

        for name, suffix in [("model", ""), ("vector file", ".bin")]:
            cosines = []
            self.row(f"all of it, 3 epochs from the {name}", functools.partial(start_from, suffix))
            print(f"  mean cosine of the {len(frequent):,} most frequent old words: {np.mean(cosines):.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="plain text, already tokenised")
    parser.add_argument("sets", type=Path, help="holds questions-words.txt, wordsim353.tsv and simlex999.txt")
    parser.add_argument(
        "parts",
        nargs="*",
        default=["defaults", "streamed", "unseen", "recipe"],
        help="those, watched, sweep or warm",
    )
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--also", type=Path, nargs="*", default=[], help="further similarity sets")
    given = parser.parse_args()
    for part in given.parts:
        with tempfile.TemporaryDirectory() as folder:
            getattr(Bench(given.corpus, given.sets, given.also, given.seeds, Path(folder)), part)()


if __name__ == "__main__":
    main()
