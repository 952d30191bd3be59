"""Score `--preset words` and `--subwords` beside their baselines, and time them on a large table.

Each row is a mean over seeds. The preset was chosen on the first, third, ... items of each test set, so a
second row gives the scores on the other half. One seed takes about this many minutes of CPU:

    german 2, fast 1, fasttext 13, english 1.5, streamed 2, skipgram 6, korean 4, scale 8
"""

import argparse
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

import glove_ooc
from tools.bench import speed
from tools.bench.word_scores import Scored, fasttext, items, skip_gram, words_of
from tools.measure import MIB, Measured, ours
from tools.zipf import write_corpus

PRESET = ["--preset", "words"]
Row = dict[str, list[float]]  # for each column, the score on all items and on the half that was held out


def halves(score: Callable[[list], float], *paths: Path) -> list[float]:
    listed = [item for path in paths for item in items(path)]
    return [score(listed), score(listed[1::2])]


def scored(path: Path, others: list[str] = ()) -> Scored:
    """The vectors in a file, and those that it gives `others` by their spelling."""
    vectors = glove_ooc.Vectors(path)
    words = [word for batch, _ in vectors.batches() for word in batch]
    unknown = sorted(set(others) - set(words))
    values = vectors.lookup(words + unknown, unknown="spelling" if unknown else None)
    return Scored(words + unknown, values, len(words))


class WordBench:
    def __init__(self, given: argparse.Namespace, folder: Path) -> None:
        self.given, self.data, self.folder = given, given.data, folder
        self.resources = ["--threads", given.threads] if given.threads else []
        german = self.data / "german"
        self.german_text = [german / "novels.txt.xz", german / "plays.txt.xz"]
        self.german_pairs = [german / "wordsim353-german.txt", german / "simlex-german.txt"]

    def report(self, make: Callable[[int], dict[str, Row]]) -> None:
        """Print each seed's rows as they come, and then their means."""
        results = []
        for seed in self.given.seeds:
            results.append(make(seed))
            self.print(f"seed {seed}", results[-1:])
        self.print(f"mean of {len(results)}", results)

    @staticmethod
    def print(label: str, results: list[dict[str, Row]]) -> None:
        for name, row in results[0].items():
            means = {column: np.mean([each[name][column] for each in results], axis=0) for column in row}
            for half, part in enumerate(["", ", held-out half"]):
                cells = (f"{column} {mean[half]:.3g}" for column, mean in means.items() if half < len(mean))
                if line := ", ".join(cells):
                    print(f"{name}, {label}{part}: {line}", flush=True)

    def fit(self, corpus: list[Path], name: str, seed: int, *options: object) -> Measured:
        shutil.rmtree(self.folder / "work", ignore_errors=True)
        places = ["-o", self.folder / name, "--work-dir", self.folder / "work"]
        return ours("fit", *corpus, *places, "--seed", seed, *options, *self.resources)

    def export(self, name: str, *options: object) -> Path:
        ours("export", self.folder / "work" / "model", "-o", self.folder / name, *options, *self.resources)
        return self.folder / name

    def german_row(self, vectors: Scored, seconds: float) -> Row:
        sets = self.data / "german"
        return {
            "WS-353": halves(vectors.similarity, self.german_pairs[0]),
            "SimLex": halves(vectors.similarity, self.german_pairs[1]),
            "syntactic": halves(vectors.analogy, sets / "syntactic.questions"),
            "semantic": halves(vectors.analogy, *sorted(sets.glob("semantic_*.questions"))),
            "CPU seconds": [seconds],
        }

    def german(self, seed: int) -> dict[str, Row]:
        run = self.fit(self.german_text, "v.gvt", seed, *PRESET, "--subwords")
        vectors = scored(self.folder / "v.gvt", words_of(self.german_pairs))
        return {"German, --preset words --subwords": self.german_row(vectors, run.cpu_seconds)}

    def fast(self, seed: int) -> dict[str, Row]:
        rows = {}
        for name, options in speed.FITS.items():
            run = self.fit(
                self.german_text, "v.npy", seed, "--tokenizer", "words", "--lowercase", *options.split()
            )
            rows[f"German, {name}"] = self.german_row(scored(self.folder / "v.npy"), run.cpu_seconds)
        return rows

    def fasttext(self, seed: int) -> dict[str, Row]:
        result = fasttext(self.german_text, words_of(self.german_pairs), seed, self.given.keep or self.folder)
        return {"German, fastText": self.german_row(*result)}

    def english_row(self, vectors: Scored) -> Row:
        sets = self.data / "eval"
        frequent = Scored(vectors.words[:30_000], vectors.values[:30_000], 30_000)
        return {
            "analogy": halves(
                lambda questions: frequent.analogy(questions, None), sets / "questions-words.txt"
            ),
            "WS-353": halves(vectors.known_similarity, sets / "wordsim353.tsv"),
            "SimLex": halves(vectors.known_similarity, sets / "simlex999.txt"),
            "all Rare Words": halves(vectors.similarity, sets / "rare-words.txt"),
        }

    def english(self, seed: int, *options: object) -> dict[str, Row]:
        run = self.fit([self.data / "simplewiki.txt.xz"], "v.npy", seed, *PRESET, *options)
        partitions = glove_ooc.info(self.folder / "work" / "model")["partitions"]
        name = f"simplewiki in {partitions} partitions, --preset words"
        table, rare = self.export("v.gvt", "--subwords", *options), self.data / "eval" / "rare-words.txt"
        return {
            name: self.english_row(scored(self.folder / "v.npy")) | {"CPU seconds": [run.cpu_seconds]},
            f"{name} --subwords": self.english_row(scored(table, words_of([rare]))),
        }

    def streamed(self, seed: int) -> dict[str, Row]:
        return self.english(seed, "--memory", "320M")

    def skipgram(self, seed: int) -> dict[str, Row]:
        vectors, seconds = skip_gram(self.data / "simplewiki.txt.xz", seed, self.folder)
        return {"simplewiki, gensim's skip-gram": self.english_row(vectors) | {"CPU seconds": [seconds]}}

    def korean_row(self, path: Path) -> Row:
        vectors, sets = scored(path), self.data / "eval"
        return {
            "WS-353": halves(vectors.known_similarity, sets / "kor_ws353.csv"),
            "analogy": halves(vectors.analogy, sets / "kor_analogy_semantic.txt"),
        }

    def korean(self, seed: int) -> dict[str, Row]:
        """Analysing the text takes nearly all the time, so later seeds keep the first one's counts."""
        places = ["-o", self.folder / "v.npy", "--work-dir", self.folder / "work"]
        options = [*PRESET, "--tokenizer", "korean", "--memory", "1G", *self.resources]
        shutil.rmtree(self.folder / "work" / "model", ignore_errors=True)
        run = ours("fit", self.data / "kowiki.txt.xz", *places, "--seed", seed, *options)
        print(f"Korean, seed {seed}: {run}, {run.cpu_seconds:.0f} s of CPU")
        return {
            "Korean, --preset words": self.korean_row(self.folder / "v.npy"),
            "Korean, --preset words --subwords": self.korean_row(self.export("v.npy", "--subwords")),
        }

    def scale(self, seed: int) -> dict[str, Row]:
        """2M words at 300 dimensions under 512M, beside just one epoch of their training."""
        text, counts, model = (self.folder / f"{seed}-{name}" for name in ("zipf.txt", "counts.h5", "model"))
        write_corpus(text, 20_000_000, 2_000_000, seed)
        budget, rows = ["--memory", "512M", *self.resources], {}
        ours("count", text, "-o", counts, "--window", 5, "--min-count", 1, *budget)
        borrow = ["export", model, "--smooth", "--subwords", "--counts", counts, "-o", self.folder / "v.bin"]
        for name, command in [
            ("one epoch", ["train", counts, "-o", model, "--dim", 300, "--epochs", 1]),
            ("export --smooth --subwords", borrow),
        ]:
            run = ours(*command, *budget)
            used = {"seconds": run.seconds, "CPU seconds": run.cpu_seconds, "MiB": run.memory / MIB}
            rows[name] = {column: [value] for column, value in used.items()}
        shutil.rmtree(model)
        return rows


def main() -> None:
    parts = ["german", "fast", "fasttext", "english", "streamed", "skipgram", "korean", "scale"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="holds simplewiki.txt.xz, kowiki.txt.xz, german/ and eval/")
    parser.add_argument("parts", nargs="*", default=parts, help=", ".join(parts))
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--threads", type=int)
    parser.add_argument("--folder", type=Path, help="for scratch; the part scale needs 20 GB")
    parser.add_argument("--keep", type=Path, help="a folder that keeps fastText's results for later runs")
    given = parser.parse_intermixed_args()
    for part in given.parts:
        with tempfile.TemporaryDirectory(dir=given.folder) as folder:
            bench = WordBench(given, Path(folder))
            bench.report(getattr(bench, part))


if __name__ == "__main__":
    main()
