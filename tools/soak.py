"""Kill `fit`, `recommend` or `compare` at seeded random moments, and check that the bytes stay the same.

Each case is about the smallest job that spills sorted runs and swaps partitions under the smallest budget.
Each attempt draws its threads and its --state-io. That budget allows 32 threads, so one case has more room.
"""

import argparse
import collections
import functools
import hashlib
import os
import random
import shutil
import subprocess
import tempfile
from pathlib import Path

import glove_ooc
from tools.measure import GLOVE_OOC, ours
from tools.zipf import write_corpus

OPTIONS = "--memory 320M --window 2 --min-count 1 --epochs 2 --checkpoint-every 150ms --top 8000"
CASES = {  # tokens, words and further options
    "plain": (6_000_000, 24_000, "--dim 300"),
    "half": (6_000_000, 24_000, "--dim 600 --precision half"),
    "preset": (2_000_000, 24_000, "--dim 300 --preset words --subwords --phrases 3 --phrase-threshold 0.05"),
    "vocabulary": (1_500_000, 900_000, "--dim 16 --precision half --subsample 1e-3"),  # which stays on disk
    "threads": (2_000_000, 24_000, "--dim 600 --preset words --subwords --memory 384M"),  # room for 64
}
MOST_KILLS_A_RUN = 6


def stage(folder: Path) -> str:
    """Where a run has come to, by its files."""
    work = folder / "vectors.txt.work"
    if (work / "model/manifest.json").exists():
        if glove_ooc.info(work / "model")["finished"]:
            return "exporting"
        return "training" if (work / "layout/layout.h5").exists() else "laying out"
    if not (work / "counting/vocabulary.h5").exists() and not (work / "counts.h5").exists():
        return "reading" if work.exists() else "starting"
    return "counting" if any(work.glob("counting/piece-*")) else "merging"


def outcome(folder: Path) -> dict[str, str]:
    """Every name in the folder with its file's digest, less what tells of checkpoints and their times."""
    found = {}
    for path in folder.rglob("*"):
        name = str(path.relative_to(folder))
        name = name.split(".")[-3] if path.suffix == ".bin" else name
        assert name not in found, f"two generations of {name}"
        timeless = path.is_file() and path.name != "manifest.json"
        found[name] = hashlib.sha256(path.read_bytes()).hexdigest() if timeless else ""
    return found


def recommending_stage(folder: Path) -> str:
    stages = {
        "blended-*": "blending",
        "links-*": "linking",
        "lists-*": "searching",
        "histories.h5": "searching",
    }
    return next(
        (stage for name, stage in stages.items() if any(folder.glob(f"*/recommending/{name}"))), "reading"
    )


def comparing_stage(folder: Path) -> str:
    return "comparing" if any(folder.glob("*/comparing/scores*")) else "reading or the first band"


def fitting(folder: Path, output: Path, seed: int, case: str) -> list:
    tokens, words, options = CASES[case]
    write_corpus(corpus := folder / "corpus.txt", tokens, words, seed, skew=1.2)
    return ["fit", corpus, "-o", output / "vectors.txt", *OPTIONS.split(), *options.split()]


def recommending(folder: Path, output: Path, seed: int) -> list:
    """Return a `recommend` whose links spill sorted runs."""
    write_corpus(corpus := folder / "corpus.txt", 600_000, 24_000, seed, skew=1.2)
    ours("fit", corpus, "-o", folder / "items.gvt", "--preset", "sessions", "--epochs", 1)
    options = ["--counts", folder / "items.gvt.work/counts.h5", "--memory", "320M"]
    return ["recommend", folder / "items.gvt", corpus, "-o", output / "next.tsv", *options]


def comparing(folder: Path, output: Path, seed: int) -> list:
    """Return a `compare` whose sums take several bands."""
    sides = [folder / "a.txt", folder / "b.txt"]
    for k, side in enumerate(sides):
        write_corpus(side, 400_000, 3_000, seed + k, skew=1.2)
    ours("fit", *sides, "-o", folder / "words.gvt", "--epochs", 1, "--window", 2)
    options = ["--min-count", "10", "--memory", "320M"]
    return ["compare", folder / "words.gvt", *sides, "-o", output / "differences.tsv", *options]


# For commands other than `fit`: how to prepare one, and how to tell its stage.
OTHER_CASES = {"recommend": (recommending, recommending_stage), "compare": (comparing, comparing_stage)}


def soak(folder: Path, kills: int, seed: int, case: str = "plain") -> collections.Counter:
    """Returns how many kills each stage got. Raises AssertionError if a run ends differently."""
    output, fits = folder / "run", case in CASES
    prepare, stage_of = OTHER_CASES.get(case, (functools.partial(fitting, case=case), stage))
    line = prepare(folder, output, seed)
    for _ in range(2):  # the first may have to compile
        shutil.rmtree(output, ignore_errors=True)
        output.mkdir()
        undisturbed = ours(*line)
    expected, chance, killed = outcome(output), random.Random(seed), collections.Counter()
    assert not fits or glove_ooc.info(output / "vectors.txt.work/model")["partitions"] > 16
    while killed.total() < kills:
        shutil.rmtree(output)
        output.mkdir()
        for _ in range(min(MOST_KILLS_A_RUN, kills - killed.total())):
            command = [
                *GLOVE_OOC,
                *map(os.fspath, line),
                "--quiet",
                "--threads",
                str(chance.choice([1, 2, 3, 64])),
                *["--state-io", chance.choice(["direct", "mapped"])] * fits,
            ]
            with subprocess.Popen(command) as process:
                try:
                    assert process.wait(undisturbed.seconds * chance.uniform(0.08, 0.55)) == 0
                    break
                except subprocess.TimeoutExpired:
                    process.kill()
            killed[stage_of(output)] += 1
        else:
            ours(*line)
        differing = {name for name, _ in outcome(output).items() ^ expected.items()}
        assert not differing, f"after {killed.total()} kills these differ or are stray: {sorted(differing)}"
    return killed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    cases = [*CASES, *OTHER_CASES]
    parser.add_argument("cases", nargs="*", default=cases, help=", ".join(cases))
    parser.add_argument("--kills", type=int, default=50, help="for each case")
    parser.add_argument("--seed", type=int, default=1)
    given = parser.parse_args()
    for case in given.cases:
        with tempfile.TemporaryDirectory() as folder:
            killed = soak(Path(folder), given.kills, given.seed, case)
        print(
            f"{case}: after {killed.total()} kills, the same bytes and no stray file: {dict(killed)}",
            flush=True,
        )


if __name__ == "__main__":
    main()
