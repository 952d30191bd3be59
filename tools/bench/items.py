"""Score the presets for items beside their baselines: Recall@20 in percent, as means over seeds.

A data set is a folder with `train.txt.xz`, a session or basket a line, and one of these:

- `test.tsv.xz`, for sessions: a prefix, a tab and the next item. Items are ranked for the prefix's last one,
  which is no candidate, and cases where it repeats are left out. The tail is the cases whose last item
  occurs 1 to 10 times in training.
- `test.txt.xz`, for baskets: line n has the items to find for line n of training, whose own are no
  candidates. A basket is the sum of its items' unit vectors.

Items that training lacks are misses. Options that this script does not know go to the preset's `fit`.
"""

import argparse
import lzma
import random
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from unittest import mock

import numpy as np
from scipy import sparse

from glove_ooc.cli.group import glove_ooc_group
from glove_ooc.training import plan
from tools.measure import ours

METHODS = ("popular", "counts", "skip-gram", "defaults", "preset", "streaming")
TOP, TAIL, BATCH = 20, 10, 500
HELD_OUT = 0.15
Lines = list[list[str]]
Scorer = Callable[[sparse.csr_array], np.ndarray]  # from queries over the items to the items' scores


def read_lines(path: Path) -> Lines:
    with lzma.open(path, "rt", encoding="utf-8") as file:
        return [line.split() for line in file]


def hold_out(lines: Lines, ordered: bool) -> tuple[Lines, Lines]:
    """Training and test lines from the training file alone: ends of sessions, or parts of baskets."""
    chance, train, test = random.Random(0), [], []
    for line in lines:
        if not ordered:
            held = [item for item in line[1:] if chance.random() < HELD_OUT]
            train.append([item for item in line if item not in held])
            test.append(held)
        elif len(line) > 2 and chance.random() < 2 * HELD_OUT:
            train.append(line[:-1])
            test.append(line)
        else:
            train.append(line)
    return train, test


class Task:
    """A data set's training lines, and its test cases as rows of `queries` and `answers`."""

    def __init__(self, folder: Path, held_out: bool) -> None:
        self.ordered = (folder / "test.tsv.xz").exists()
        self.lines = read_lines(folder / "train.txt.xz")
        if held_out:
            self.lines, test = hold_out(self.lines, self.ordered)
        else:
            test = read_lines(folder / ("test.tsv.xz" if self.ordered else "test.txt.xz"))
        counts = Counter(item for line in self.lines for item in line)
        self.ids = {item: k for k, item in enumerate(counts)}
        self.counts = np.array(list(counts.values()), np.float32)
        if self.ordered:
            cases = [(line[-2:-1], line[-1:]) for line in test if line[-2] != line[-1]]
        else:
            cases = [(line, wanted) for line, wanted in zip(self.lines, test, strict=True) if wanted]
        distinct: dict[tuple[str, ...], int] = {}  # each query is ranked once
        self.query_of = np.array([distinct.setdefault(tuple(query), len(distinct)) for query, _ in cases])
        self.queries, self.answers = self.matrix(list(distinct)), self.matrix([wanted for _, wanted in cases])
        self.wanted = np.array([len(set(wanted)) for _, wanted in cases])
        self.parts = {"all": np.ones(len(cases), bool)}
        if self.ordered:
            self.parts["tail"] = np.array([0 < counts[last] <= TAIL for [last], _ in cases])

    def matrix(self, lines: list) -> sparse.csr_array:
        """A row of ones for each line's known items."""
        rows = [sorted({self.ids[item] for item in line if item in self.ids}) for line in lines]
        columns, ends = [k for row in rows for k in row], np.cumsum([0, *map(len, rows)])
        return sparse.csr_array(
            (np.ones(len(columns), np.float32), columns, ends), (len(rows), len(self.ids))
        )

    def recall(self, scorer: Scorer) -> np.ndarray:
        best = []
        for start in range(0, self.queries.shape[0], BATCH):
            queries = self.queries[start : start + BATCH]
            scores = scorer(queries)
            scores[queries.nonzero()] = -np.inf
            best.append(np.argpartition(scores, -TOP)[:, -TOP:].copy())
        listed = np.vstack(best)[self.query_of]
        found = self.answers[np.arange(len(listed))[:, None], listed].sum(axis=1)
        found *= np.diff(self.queries.indptr)[self.query_of] > 0
        return np.array([100 * np.mean((found / self.wanted)[part]) for part in self.parts.values()])

    def by_counts(self) -> Scorer:
        """Sessions: harmonic counts at window 10. Baskets: common lines, normalised by lines and by items."""
        if not self.ordered:
            lines = self.matrix(self.lines)
            lines = (lines / np.sqrt(lines.sum(axis=1).clip(1))[:, None] / np.sqrt(self.counts)).tocsr()
            return lambda queries: (lines.T @ (lines @ queries.T).toarray()).T.copy()
        items = np.array([self.ids[item] for line in self.lines for item in line])
        line_of = np.repeat(np.arange(len(self.lines)), [len(line) for line in self.lines])
        counts = sparse.csr_array((len(self.ids),) * 2)
        for distance in range(1, 11):
            near = np.flatnonzero(line_of[distance:] == line_of[:-distance])
            weights = np.full(len(near), 2520.0 / distance)  # whole numbers, so popularity only breaks ties
            counts += sparse.csr_array((weights, (items[near], items[near + distance])), counts.shape)
        counts += counts.T
        ties = self.counts / (1.0 + float(self.counts.max()))
        return lambda queries: (queries @ counts).toarray() + ties

    def by_vectors(self, names: list[str], values: np.ndarray) -> dict[str, Scorer]:
        vectors = np.zeros((len(self.ids), values.shape[1]), np.float32)
        vectors[[self.ids[name] for name in names]] = values
        units = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-30)
        return {"cosine": lambda each: each @ units @ units.T, "dot": lambda each: each @ units @ vectors.T}


def skip_gram(task: Task, seed: int) -> tuple[list[str], np.ndarray]:
    from gensim.models import Word2Vec

    options = {"sg": 1, "window": 10, "min_count": 1, "epochs": 20, "workers": 1}
    vectors = Word2Vec(task.lines, seed=seed, **options).wv
    return vectors.index_to_key, vectors.vectors


def fit(task: Task, options: list[str], streaming: bool) -> tuple[list[str], np.ndarray]:
    def partitioned(words, pairs, shape, room):
        return plan.streaming_plan(words, pairs, shape, words * shape.word_bytes // 4)

    with tempfile.TemporaryDirectory() as name:
        corpus, output = Path(name, "lines.txt"), Path(name, "items.npy")
        corpus.write_text("".join(" ".join(line) + "\n" for line in task.lines), encoding="utf-8")
        arguments = ["fit", str(corpus), "-o", str(output), "--quiet", *options]
        if streaming:  # these models fit the smallest budget, so the plan is forced
            with mock.patch("glove_ooc.training.run.make_plan", partitioned):
                glove_ooc_group.main(arguments, standalone_mode=False)
        else:
            took = ours(*arguments)
            print(f"fit {' '.join(options)}: {took}, {took.cpu_seconds:.0f} CPU-seconds", flush=True)
        return output.with_suffix(".words.txt").read_text(encoding="utf-8").split(), np.load(output)


def scorers(task: Task, method: str, seeds: int, options: list[str]) -> Iterator[dict[str, Scorer]]:
    """The method's ways of ranking, for each seed that it needs."""
    if method == "popular":
        yield {"": lambda queries: np.tile(task.counts, (queries.shape[0], 1))}
    elif method == "counts":
        yield {"": task.by_counts()}
    else:
        preset = ["--preset", "sessions" if task.ordered else "baskets", *options]
        for seed in range(1, seeds + 1):
            if method == "skip-gram":
                yield task.by_vectors(*skip_gram(task, seed))
            else:
                chosen = ["--min-count", "1"] if method == "defaults" else preset
                yield task.by_vectors(*fit(task, [*chosen, "--seed", str(seed)], method == "streaming"))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False
    )
    parser.add_argument("folders", nargs="+", type=Path, help="the data sets")
    parser.add_argument("--only", nargs="+", choices=METHODS, default=METHODS, help="the methods to run")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--held-out", action="store_true", help="test on a part of the training file")
    arguments, options = parser.parse_known_args()
    for folder in arguments.folders:
        task, baseline = Task(folder, arguments.held_out), None
        print(f"{folder.name}: {', '.join(f'{k} {part.sum():,} cases' for k, part in task.parts.items())}")
        for method in arguments.only:
            runs = [
                {way: task.recall(scorer) for way, scorer in ways.items()}
                for ways in scorers(task, method, arguments.seeds, options)
            ]
            for way in runs[0]:
                recalls = np.array([run[way] for run in runs])
                mean, spread = recalls.mean(axis=0), np.ptp(recalls, axis=0)
                baseline = mean if method == "counts" else baseline
                cells = [
                    f"{value:.2f} (range {width:.2f})" for value, width in zip(mean, spread, strict=True)
                ]
                cells += [] if baseline is None else [f"{ratio:.3f} x counts" for ratio in mean / baseline]
                print(f"| {' | '.join([f'{method} {way}'.strip(), *cells])} |", flush=True)


if __name__ == "__main__":
    main()
