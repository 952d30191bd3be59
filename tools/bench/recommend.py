"""Measure `recommend` and `eval --kind recommendations`, through the commands alone.

quality  Scores by the published protocols, at 100 dimensions, as means over seeds. DATA/items has
         - diginetica: train.txt.xz, and test.tsv.xz with a prefix, a tab and the next item, maybe a repeat.
         - amazon-beauty, amazon-sports: sequences.txt.xz. Each user's last two items are left out of
           training, and the last is predicted from all before it.
         - gowalla: train.txt.xz, and test.txt.xz with the items to find for the same line.
speed    Exact `recommend` for each history, beside `neighbours` for each word, on the same vectors.
large    A million histories, against vectors and counts that each take four times the budget. The
         vectors are thousands of random clusters, the worst case for an index, so little recall is asked.
"""

import argparse
import collections
import contextlib
import json
import lzma
import tempfile
from pathlib import Path

import numpy as np

import glove_ooc
from tools.measure import MIB, ours

SESSIONS = {  # the file to train on, with its options; the file to score, with its options
    "diginetica": ("train.txt.xz", "", "test.tsv.xz", "--recall-at 20 --repeats"),
    "amazon-beauty": ("sequences.txt.xz", "--hold-out 2", "sequences.txt.xz", "--recall-at 10"),
    "amazon-sports": ("sequences.txt.xz", "--hold-out 2", "sequences.txt.xz", "--recall-at 10"),
}
COUNTS = "items.gvt.work/counts.h5"


def session_scores(data: Path, seed: int, folder: Path) -> dict[str, list[float]]:
    """Return each ranking's hit rate, NDCG, MRR and hit rate on the tail."""
    train, fitting, test, scoring = SESSIONS[data.name]
    ours("fit", data / train, *f"-o items.gvt --preset sessions --seed {seed} {fitting}".split(), cwd=folder)
    with lzma.open(data / test) as lines:
        (folder / "histories.txt").write_bytes(lines.read().replace(b"\t", b" "))
    with (folder / "score.json").open("w") as output:
        line = f"eval items.gvt histories.txt --kind recommendations --counts {COUNTS} --json {scoring}"
        ours(*line.split(), cwd=folder, stdout=output)
    (score,) = json.loads((folder / "score.json").read_text())
    keys = ("hit_rate", "ndcg", "mrr", "tail_hit_rate")
    return {ranking["by"]: [100 * ranking[key] for key in keys] for ranking in score["rankings"]}


def basket_scores(data: Path, seed: int, folder: Path) -> dict[str, list[float]]:
    """Return each ranking's Recall@20 and NDCG@20, and the wall and CPU seconds from the text on."""
    train, scores = data / "train.txt.xz", {}
    fit = ours("fit", train, *f"-o items.gvt --preset baskets --seed {seed}".split(), cwd=folder)
    with lzma.open(data / "test.txt.xz", "rt") as lines:
        wanted = {str(number): set(line.split()) for number, line in enumerate(lines, 1) if line.split()}
    gains = 1 / np.log2(np.arange(20) + 2)
    for by, options in {"vectors and counts": ["--counts", COUNTS], "vectors alone": []}.items():
        took = ours("recommend", "items.gvt", train, "-o", "next.tsv", "-n", 20, *options, cwd=folder)
        hits = collections.defaultdict(list)
        for group, item, _ in map(str.split, (folder / "next.tsv").read_text().splitlines()[1:]):
            hits[group].append(item in wanted.get(group, ()))
        each = [
            (sum(hits[k]) / len(items), gains @ hits[k] / gains[: len(items)].sum())
            for k, items in wanted.items()
        ]
        scores[by] = [
            *(100 * np.mean(each, axis=0)),
            fit.seconds + took.seconds,
            fit.cpu_seconds + took.cpu_seconds,
        ]
    return scores


def quality(given: argparse.Namespace, folder: Path) -> None:
    for name in given.sets:
        score, runs = session_scores if name in SESSIONS else basket_scores, []
        for seed in given.seeds:
            (place := folder / f"{name}-{seed}").mkdir(exist_ok=True)
            runs.append(score(given.data.absolute() / "items" / name, seed, place))
        columns = "hit rate, NDCG, MRR, tail hit rate" if name in SESSIONS else "recall, NDCG, seconds, CPU"
        print(f"{name}: {columns}")
        for by in runs[0]:
            values = np.array([run[by] for run in runs])
            cells = (f"{np.mean(column):.2f} (range {np.ptp(column):.2f})" for column in values.T)
            print(f"| {by} | {' | '.join(cells)} |", flush=True)


def speed(given: argparse.Namespace, folder: Path) -> None:
    """Time as many of Diginetica's cases as it has items, so that start-up weighs alike on both sides."""
    data, folder = given.data.absolute() / "items/diginetica", folder / "diginetica-1"
    folder.mkdir(exist_ok=True)
    ours("fit", data / "train.txt.xz", "-o", "items.gvt", "--preset", "sessions", cwd=folder)
    words = len(glove_ooc.Vectors(folder / "items.gvt"))
    with lzma.open(data / "test.tsv.xz", "rt") as lines:
        (folder / "some.txt").write_text("".join(line.split("\t")[0] + "\n" for line in list(lines)[:words]))
    lines = ["neighbours items.gvt -o near.tsv", "recommend items.gvt some.txt -o next.tsv"]
    runs = [[ours(*line.split(), cwd=folder) for line in lines] for _ in range(3)]
    for line, times in zip(lines, zip(*runs, strict=True), strict=True):
        best = min(times, key=lambda took: took.seconds)
        print(
            f"{line}: {words / best.seconds:,.0f} lists a second; {best}, {best.cpu_seconds:.1f} CPU-seconds"
        )


def write_lines(path: Path, lines: int, length: int, items: int, topic_size: int, seed: int) -> None:
    """Write lines whose items share a topic. Item k is of topic `k % topics`, and rarer as k grows."""
    chance, topics = np.random.default_rng(seed), items // topic_size
    with path.open("w") as file:
        for start in range(0, lines, 100_000):
            size = min(100_000, lines - start)
            places = (topic_size * chance.random((size, length)) ** 2).astype(np.int64)
            rows = places * topics + chance.integers(topics, size=(size, 1))
            file.writelines(" ".join(map(str, row)) + "\n" for row in rows.tolist())


def large(given: argparse.Namespace, folder: Path) -> None:
    size, dim, topic_size = 4 * given.budget * MIB, 100, 1000
    topics = size // (4 * dim * topic_size) + 1
    items, chance = topics * topic_size, np.random.default_rng(1)
    if not (folder / "large.h5").exists():
        centres = chance.standard_normal((topics, dim), np.float32)
        vectors = np.lib.format.open_memmap(folder / "large.npy", "w+", np.float32, (items, dim))
        for start in range(0, items, topics):
            vectors[start : start + topics] = centres + 0.5 * chance.standard_normal(
                centres.shape, np.float32
            )
        del vectors
        (folder / "large.words.txt").write_text("".join(f"{k}\n" for k in range(items)))
        ours("export", "large.npy", "-o", "large.gvt", cwd=folder)
        (folder / "large.npy").unlink()
        write_lines(folder / "baskets.txt", size // 12 // 600, 40, items, topic_size, 2)
        ours("count", "baskets.txt", "-o", "large.h5", "--preset", "baskets", cwd=folder)
    write_lines(folder / "histories.txt", given.histories, 5, items, topic_size, 3)
    line = "recommend large.gvt histories.txt -o next.tsv --counts large.h5 --preset sessions --approximate"
    took = ours(*line.split(), "--recall", given.recall, "--memory", f"{given.budget}M", cwd=folder)
    sizes = [(folder / name).stat().st_size / MIB / given.budget for name in ("large.gvt", "large.h5")]
    print(took.log)
    print(
        f"{given.histories:,} histories, {items:,} items; the vectors are {sizes[0]:.1f}"
        f" and the counts {sizes[1]:.1f} times the budget of {given.budget} MiB:"
        f" {took}, {took.cpu_seconds:.0f} CPU-seconds"
    )


def main() -> None:
    parts = {"quality": quality, "speed": speed, "large": large}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("part", choices=parts)
    parser.add_argument("--sets", nargs="+", default=[*SESSIONS, "gowalla"], help="for quality")
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3], help="for quality")
    parser.add_argument("--histories", type=int, default=1_000_000, help="for large")
    parser.add_argument("--recall", type=float, default=0.1, help="for large")
    parser.add_argument("--budget", type=int, default=384, help="for large, in MiB")
    parser.add_argument("--folder", type=Path, help="keeps the models for the next run")
    given = parser.parse_args()
    with contextlib.nullcontext(given.folder) if given.folder else tempfile.TemporaryDirectory() as name:
        Path(name).mkdir(exist_ok=True)
        parts[given.part](given, Path(name).absolute())


if __name__ == "__main__":
    main()
