"""Measure `embed`: its score on the STS benchmark, its speed, and its memory on the worst inputs.

    python -m tools.bench.embed simplewiki.txt stsb-en-test.tsv [--store simplewiki.gvt] [--only speed]

The store is that of `--preset words --subwords`. It is trained unless `--store` names one that exists.
Sentences are the corpus's lines, cut after every 15 tokens. Times are of the whole process, through the sync.
"""

import argparse
import itertools
import statistics
import string
import tempfile
from pathlib import Path

import numpy as np

import glove_ooc
from tools.measure import MIB, ours

PARTS = ("quality", "speed", "memory")
SENTENCE_TOKENS = 15


def quality(store: Path, ratings: Path) -> None:
    vectors = glove_ooc.Vectors(store)
    for unknown in ("spelling", "zeros"):
        (score,) = vectors.evaluate(ratings, unknown=unknown)
        low, high = score.interval
        print(f"{ratings.name}, --unknown {unknown}: {score.score:.3f} ({low:.3f} to {high:.3f})")


def write_sentences(corpus: Path, path: Path, lines: int | None) -> tuple[int, int]:
    sentences = tokens = 0
    with corpus.open(encoding="utf-8") as text, path.open("w", encoding="utf-8") as file:
        for words in map(str.split, itertools.islice(text, lines)):
            starts = range(0, len(words), SENTENCE_TOKENS)
            file.writelines(" ".join(words[k : k + SENTENCE_TOKENS]) + "\n" for k in starts)
            sentences, tokens = sentences + len(starts), tokens + len(words)
    return sentences, tokens


def speed(store: Path, corpus: Path, runs: int, folder: Path) -> None:
    """Time the whole corpus with the store in memory, and its start with the store too large for that."""
    text, output = folder / "sentences.txt", folder / "documents.npy"
    print(f"the store has {store.stat().st_size / MIB:,.0f} MiB")
    for budget, lines in (("2G", None), ("320M", 20_000)):
        command = "embed", store, text, "-o", output, "--threads", 2, "--memory", budget
        write_sentences(corpus, text, 100)
        ours(*command)  # this compiles the kernels
        sentences, tokens = write_sentences(corpus, text, lines)
        found = [ours(*command) for _ in range(runs)]
        assert len(np.load(output, mmap_mode="r")) == sentences
        seconds = statistics.median(run.seconds for run in found)
        print(
            f"--threads 2 --memory {budget}, {sentences:,} sentences of {tokens / sentences:.1f} tokens:"
            f" {sentences / seconds:,.0f} a second, {seconds:.1f} s,"
            f" {statistics.median(run.cpu_seconds for run in found):.1f} CPU-s,"
            f" peak {max(run.memory for run in found) / MIB:,.0f} MiB"
        )


def memory(store: Path, folder: Path) -> None:
    letters = string.ascii_lowercase + string.digits
    words = ["".join(word) for word in itertools.islice(itertools.product(letters, repeat=4), 60_000)]
    texts = {
        "empty lines": "\n" * 1_000_000,
        "new words, one a line": "\n".join(words),
        "one line": "the cat " * 4_000_000,
    }
    for (name, text), budget in itertools.product(texts.items(), (320, 1400)):
        (folder / "worst.txt").write_text(text)
        options = "--threads", 16, "--memory", f"{budget}M"
        run = ours("embed", store, folder / "worst.txt", "-o", folder / "documents.npy", *options)
        print(f"{name}, 16 threads: peak {run.memory / MIB:,.0f} of {budget:,} MiB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus", type=Path, help="plain UTF-8 text")
    parser.add_argument("ratings", type=Path, help="pairs of sentences, each with a rating")
    parser.add_argument("--store", type=Path, help="where to keep the store, or find it")
    parser.add_argument("--only", choices=PARTS, action="append")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--folder", type=Path, help="for scratch files")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=options.folder) as name:
        folder, parts = Path(name), options.only or PARTS
        if not (store := options.store or folder / "vectors.gvt").exists():
            glove_ooc.fit(options.corpus, store, preset="words", subwords=True, work_dir=folder / "fit")
        if "quality" in parts:
            quality(store, options.ratings)
        if "speed" in parts:
            speed(store, options.corpus, options.runs, folder)
        if "memory" in parts:
            memory(store, folder)


if __name__ == "__main__":
    main()
