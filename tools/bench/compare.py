"""Measure `compare`: how well it finds planted changes, how often it finds what is not there, and its speed.

    python -m tools.bench.compare DATA FOLDER [--only planted] [--only nothing] [--only speed]

DATA is the folder of test data. FOLDER keeps the vectors, which are trained only once.

planted  A corpus is cut in two at random. On one side 120 words also take over a quarter, a half or all of
         the uses of another word. The baseline trains on each side, and rotates one model onto the other.
nothing  Documents are split at random. Few words should then have a low q, and the intervals of a lean should
         cover the whole corpus's value.
speed    The halves of simplewiki are compared, beside `fit --preset words` of both.
"""

import argparse
import csv
import itertools
import lzma
import re
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
from scipy import linalg, stats

import glove_ooc
from tools.measure import ours

PARTS = ("planted", "nothing", "speed")
CORPORA = {"English": "simplewiki.txt.xz", "German": "german/novels.txt.xz"}
TOKENS = 9_000_000  # about half of simplewiki, and nearly all of the novels
DOCUMENT_LINES = 200  # neither corpus marks its documents
PLANTED, USES, SHARES = 120, range(100, 3001), (0.25, 0.5, 1.0)
SPLITS, LEANING_WORDS = 10, 300
AXES = {"speeches": ("war", "peace"), "English": ("woman", "man"), "German": ("frau", "mann")}

Document = list[str]  # its lines


def documents_of(path: Path) -> list[Document]:
    """Read the first TOKENS words of a corpus, in lower case and without punctuation."""
    documents, tokens = [], 0
    with lzma.open(path, "rt", encoding="utf-8") as text:
        while tokens < TOKENS and (lines := list(itertools.islice(text, DOCUMENT_LINES))):
            words = [re.findall(r"\w+", line.lower()) for line in lines]
            documents.append(list(map(" ".join, words)))
            tokens += sum(map(len, words))
    return documents


def speeches(path: Path) -> list[Document]:
    with lzma.open(path, "rt", encoding="utf-8") as text:
        rows = csv.DictReader(text, delimiter="\t", quoting=csv.QUOTE_NONE)
        return [[row["text"] for row in some] for _, some in itertools.groupby(rows, lambda row: row["doc"])]


def first_half(documents: list[Document], chance: np.random.Generator) -> np.ndarray:
    return chance.permutation(len(documents)) < len(documents) // 2


def halves(documents: list[Document], first: np.ndarray) -> list[list[str]]:
    """Return the lines of each half, in their order."""
    return [list(itertools.chain(*itertools.compress(documents, chosen))) for chosen in (first, ~first)]


def written(sides: list[list[str]], folder: Path) -> list[Path]:
    paths = [folder / "a.txt", folder / "b.txt"]
    for path, lines in zip(paths, sides, strict=True):
        path.write_text("".join(f"{line}\n" for line in lines), "utf-8")
    return paths


def trained(corpus: object, vectors: Path) -> Path:
    if not vectors.exists():
        glove_ooc.fit(corpus, vectors, preset="words")
    return vectors


def plant(documents: list[Document], folder: Path, seed: int) -> tuple[list[Path], list[str]]:
    """Write two halves, and return the words that take over others' uses in the second."""
    chance = np.random.default_rng(seed)
    sides = halves(documents, first_half(documents, chance))
    counts = [Counter(itertools.chain.from_iterable(map(str.split, side))) for side in sides]
    fitting = sorted(word for word in counts[0] if all(count[word] in USES for count in counts))
    takers, givers = chance.choice(fitting, (2, PLANTED), replace=False).tolist()
    taken = dict(zip(givers, zip(takers, itertools.cycle(SHARES)), strict=True))

    def changed(word: str) -> str:
        return taken[word][0] if word in taken and chance.random() < taken[word][1] else word

    sides[1] = [" ".join(map(changed, line.split())) for line in sides[1]]
    return written(sides, folder), takers


def rotated_distances(sides: list[Path], words: list[str]) -> np.ndarray:
    first, second = (glove_ooc.Vectors(trained(side, side.with_suffix(".gvt")))[words] for side in sides)
    first, second = (each / np.linalg.norm(each, axis=1, keepdims=True) for each in (first, second))
    return 1 - (first @ linalg.orthogonal_procrustes(first, second)[0] * second).sum(axis=1)


def scored(scores: np.ndarray, planted: np.ndarray, counts: list[int]) -> np.ndarray:
    """Return the AUC, the planted share of the first words, and the rank correlation with the count."""
    auc = stats.mannwhitneyu(scores[planted], scores[~planted]).statistic / planted.sum() / (~planted).sum()
    first = planted[np.argsort(-scores)[:PLANTED]].mean()
    return np.array([auc, first, stats.spearmanr(scores, counts).statistic])


def planted_changes(data: Path, folder: Path, languages: list[str], seeds: int) -> None:
    """The vectors are those of the first seed's two sides, and so is the baseline."""
    line = "{}, {}: AUC {:.3f}, {:.0%} of the first 120 planted, rho with the count {:+.2f}"
    for language in languages:
        documents, place, results = documents_of(data / CORPORA[language]), folder / language, []
        place.mkdir(exist_ok=True)
        for seed in range(1, seeds + 1):
            sides, takers = plant(documents, place, seed)
            uses = Counter(word for side in sides for word in side.read_text("utf-8").split())
            rows = list(
                glove_ooc.compare(trained(sides, place / "both.gvt"), *sides, work_dir=folder / "work")
            )
            # A planted word that is in too few folds for a test counts as ranked last.
            words = list(dict.fromkeys([*(row["word"] for row in rows), *takers]))
            counts, planted = [uses[word] for word in words], np.isin(words, takers)
            sure = np.isin(words, [row["word"] for row in rows if row["q"] < 0.05])
            if seed == 1:
                print(
                    line.format(
                        language, "rotation", *scored(rotated_distances(sides, words), planted, counts)
                    )
                )
            results.append(scored(-np.arange(len(words)), planted, counts))
            found = (
                f"of {len(rows):,} words {sure.sum()} have q < 0.05, {(sure & planted).sum()} of them planted"
            )
            print(line.format(language, f"seed {seed}", *results[-1]), found, sep="; ", flush=True)
        print(line.format(language, "mean", *np.mean(results, axis=0)))


def nothing_planted(name: str, documents: list[Document], vectors: Path, folder: Path, named: bool) -> None:
    """The documents are `named` in a table's column, or else unmarked in two text files."""
    asked = {"toward": AXES[name][0], "minus": AXES[name][1], "work_dir": folder / "work"}
    tally, whole = Counter(), {}
    for seed in range(SPLITS):
        first = first_half(documents, np.random.default_rng(100 + seed))
        if named:
            corpora, reading = [folder / "table.csv"], {"column": "text", "by": "side", "document_by": "doc"}
            with corpora[0].open("w", encoding="utf-8", newline="") as file:
                cells = (
                    (k, "ab"[int(first[k])], line) for k, lines in enumerate(documents) for line in lines
                )
                csv.writer(file).writerows([("doc", "side", "text"), *cells])
        else:
            corpora, reading = written(halves(documents, first), folder), {}
        rows = list(glove_ooc.compare(vectors, *corpora, work_dir=folder / "work", **reading))
        tally.update(words=len(rows), sure=sum(row["q"] < 0.05 for row in rows))
        if not whole:
            words = (
                np.random.default_rng(0).choice([row["word"] for row in rows], LEANING_WORDS, False).tolist()
            )
            leans = glove_ooc.compare(vectors, itertools.chain(*documents), words=words, **asked)
            whole = {row["word"]: row["lean"] for row in leans}
        leans = list(glove_ooc.compare(vectors, *corpora, words=list(whole), **asked, **reading))
        for a, b in zip(leans[::2], leans[1::2], strict=True):
            if a["lean"] is not None and b["lean"] is not None:
                covering = sum(row["low"] <= whole[row["word"]] <= row["high"] for row in (a, b))
                agreeing = abs(a["lean"] - b["lean"]) <= np.hypot(
                    a["high"] - a["lean"], b["high"] - b["lean"]
                )
                tally.update(pairs=1, covering=covering, agreeing=int(agreeing))
    intervals = 2 * tally["pairs"]
    print(
        f"{name}, documents {'named' if named else 'unmarked'}:",
        f"{tally['sure']} of {tally['words']:,} words have q < 0.05;",
        f"{tally['covering'] / intervals:.1%} of {intervals:,} intervals cover the whole corpus's lean;",
        f"the halves agree within their joint interval in {tally['agreeing'] / tally['pairs']:.1%}",
        flush=True,
    )


def false_alarms(data: Path, folder: Path, names: list[str]) -> None:
    for name in names:
        if name == "speeches":
            documents = speeches(data / "speeches/state-of-the-union.tsv.xz")
            vectors = trained(itertools.chain(*documents), folder / "speeches.gvt")
            nothing_planted(name, documents, vectors, folder, named=True)
        else:
            documents, vectors = documents_of(data / CORPORA[name]), folder / name / "both.gvt"
            vectors.parent.mkdir(exist_ok=True)
            trained(itertools.chain(*documents), vectors)
        nothing_planted(name, documents, vectors, folder, named=False)


def speed(data: Path, folder: Path) -> None:
    with lzma.open(data / CORPORA["English"], "rt", encoding="utf-8") as text:
        lines = text.read().splitlines()
    documents = [lines[k : k + DOCUMENT_LINES] for k in range(0, len(lines), DOCUMENT_LINES)]
    sides = written(halves(documents, first_half(documents, np.random.default_rng(1))), folder)
    with tempfile.TemporaryDirectory(dir=folder) as name:
        vectors, outputs = Path(name, "simplewiki.gvt"), []
        runs = {"fit --preset words": ours("fit", *sides, "-o", vectors, "--preset", "words", "--threads", 2)}
        for budget, threads in (("8G", 2), ("512M", 3)):
            outputs.append(Path(name, f"{budget}.tsv"))
            options = "--memory", budget, "--threads", threads
            runs[f"compare {' '.join(map(str, options))}"] = ours(
                "compare", vectors, *sides, "-o", outputs[-1], *options
            )
        for command, run in runs.items():
            print(f"{command}: {run}, {run.cpu_seconds:.1f} CPU-s")
        large, small = map(Path.read_bytes, outputs)
        print(f"{len(large.splitlines()) - 1:,} words; {'the same' if large == small else 'DIFFERENT'} bytes")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", choices=PARTS, action="append")
    parser.add_argument("--seeds", type=int, default=3, help="plantings in each language")
    parser.add_argument("--corpora", choices=AXES, nargs="+", default=list(AXES))
    options = parser.parse_args()
    parts, folder = options.only or PARTS, options.folder.absolute()
    folder.mkdir(exist_ok=True)
    if "planted" in parts:
        planted_changes(
            options.data, folder, [name for name in options.corpora if name in CORPORA], options.seeds
        )
    if "nothing" in parts:
        false_alarms(options.data, folder, options.corpora)
    if "speed" in parts:
        speed(options.data, folder)


if __name__ == "__main__":
    main()
