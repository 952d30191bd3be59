"""Time `--phrases 2` beside gensim's Phrases, and score both on the phrase analogies.

`cost` gives the CPU time that phrases add to a count under 512M, and gensim's for finding its phrases and
writing the joined text. `quality` fits our phrases and gensim's text alike, and counts the right answers.
"""

import argparse
import shutil
import statistics
import sys
import tempfile
from pathlib import Path

import glove_ooc
from tools.measure import MIB, Measured, measure, ours

FIT = {"window": 15, "unseen_weight": 3}
GENSIM = """
import sys
from gensim.models.phrases import Phrases
from gensim.models.word2vec import LineSentence
lines = LineSentence(sys.argv[1], max_sentence_length=sys.maxsize)
phrases = Phrases(lines, min_count=5, threshold=0.4, scoring="npmi").freeze()
with open(sys.argv[2], "w", encoding="utf-8") as file:
    file.writelines(" ".join(phrases[line]) + "\\n" for line in lines)
"""


def run_gensim(corpus: Path, folder: Path) -> Measured:
    return measure([sys.executable, "-c", GENSIM, corpus, folder / "gensim.txt"])


def cost(corpus: Path, folder: Path, threads: int, repeats: int) -> None:
    def count(*options: object) -> Measured:
        (folder / "counts.h5").unlink(missing_ok=True)
        limits = ["--memory", "512M", "--threads", threads]
        return ours("count", corpus, "-o", folder / "counts.h5", *limits, *options)

    count("--phrases", 2)  # compiles the kernels
    runs = [(count(), count("--phrases", 2)) for _ in range(repeats)]
    plain, phrased = (statistics.median(run.cpu_seconds for run in side) for side in zip(*runs, strict=True))
    peak = max(run.memory for _, run in runs) / MIB
    print(f"count: {plain:.1f} CPU-s; with --phrases 2: {phrased:.1f} CPU-s, {peak:.0f} MiB of 512")
    theirs = run_gensim(corpus, folder)
    print(f"gensim's Phrases: {theirs.cpu_seconds:.1f} CPU-s, {theirs.memory / MIB:.0f} MiB")
    print(f"ours adds {(phrased - plain) / theirs.cpu_seconds:.3f} of that (target 0.125)", flush=True)


def quality(name: str, corpus: Path, questions: Path, folder: Path, seeds: int, **options: object) -> None:
    for seed in range(1, seeds + 1):
        vectors = folder / "vectors.bin"
        shutil.rmtree(folder / "vectors.bin.work", ignore_errors=True)
        glove_ooc.fit(corpus, vectors, seed=seed, **FIT, **options)
        (score,) = glove_ooc.Vectors(vectors).evaluate(questions)
        right = round(score.score * score.covered)
        print(f"{name}, seed {seed}: {right} right of {score.covered} covered", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="simplewiki.txt, unpacked")
    parser.add_argument("questions", type=Path, help="questions-phrases.txt")
    parser.add_argument("--only", choices=["cost", "quality"])
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=3, help="of each timed count")
    parser.add_argument("--seeds", type=int, default=1)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=".") as name:
        folder = Path(name)
        if given.only != "quality":
            cost(given.corpus, folder, given.threads, given.repeats)
        if given.only != "cost":
            if not (folder / "gensim.txt").exists():
                run_gensim(given.corpus, folder)
            scored = given.questions, folder, given.seeds
            quality("--phrases 2", given.corpus, *scored, threads=given.threads, phrases=2)
            quality("gensim's text", folder / "gensim.txt", *scored, threads=given.threads)


if __name__ == "__main__":
    main()
