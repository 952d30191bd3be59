"""Time glove-ooc beside Stanford's GloVe: whole processes, taking turns, on one corpus and the same threads.

Without --peer it prints our side alone. An epoch is its steady-state time: ours from the model's
history, the peer's from the moments at which it reports its iterations.
"""

import argparse
import contextlib
import itertools
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from measure import MIB, measure, ours

import glove_ooc

WINDOW = 15
PEER_EPOCHS = 15
COPIES = 10  # of the corpus, for a count in which starting Python hardly matters
LONG = f"count of {COPIES} copies"


@contextlib.contextmanager
def one_core() -> Iterator[None]:
    """Beside --threads 1, the threads that read and write would use a second core."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(allowed)])
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


class Ours:
    def __init__(self, corpus: Path, folder: Path, threads: int) -> None:
        self.corpus, self.folder, self.threads = corpus, folder, threads
        self.counts = glove_ooc.count(corpus, folder / "counts.h5", window=WINDOW)
        self.vectors = folder / "run/vectors.txt"

    def _fresh(self) -> Path:
        shutil.rmtree(self.folder / "run", ignore_errors=True)
        (self.folder / "run").mkdir()
        return self.folder / "run"

    def count(self, gigabytes: float, threads: int | None = None, copies: int = 1) -> float:
        options = ["--window", WINDOW, "--threads", threads or self.threads, "--memory", f"{gigabytes}G"]
        options += ["--min-count", 5 * copies]  # the same words
        return ours("count", *[self.corpus] * copies, "-o", self._fresh() / "c.h5", *options).seconds

    def epoch(self, dim: int, optimizer: str = "rowwise", threads: int | None = None) -> float:
        model = self._fresh() / "model"
        options = ["--dim", dim, "--optimizer", optimizer, "--threads", threads or self.threads]
        ours("train", self.counts, "-o", model, "--epochs", 4, *options)
        return statistics.median(epoch["seconds"] for epoch in glove_ooc.info(model)["history"][1:])

    def fit(self) -> tuple[float, int]:
        options = ["--window", WINDOW, "--threads", self.threads]
        measured = ours("fit", self.corpus, "-o", self.vectors, *options, watch=self._fresh())
        return measured.seconds, measured.disk


class Peer:
    def __init__(self, binaries: Path, corpus: Path, folder: Path, threads: int) -> None:
        self.binaries, self.corpus, self.folder, self.threads = binaries, corpus, folder, threads
        self.vectors, self.disk = folder / "vectors.txt", 0

    def _run(self, line: str, source: Path | str, target: str) -> float:
        name, *arguments = line.split()
        with (self.folder / source).open("rb") as stdin, (self.folder / target).open("wb") as stdout:
            command = [self.binaries / name, "-verbose", 0, *arguments]
            measured = measure(command, self.folder, stdin=stdin, stdout=stdout, cwd=self.folder)
        self.disk = max(self.disk, measured.disk)
        return measured.seconds

    def count(self, gigabytes: float) -> tuple[float, float]:
        """The times of vocab_count and of cooccur."""
        cooccur = f"cooccur -memory {gigabytes} -vocab-file vocab.txt -window-size {WINDOW}"
        vocabulary = self._run("vocab_count -min-count 5", self.corpus, "vocab.txt")
        return vocabulary, self._run(cooccur, self.corpus, "counts.bin")

    def shuffle(self) -> float:
        return self._run("shuffle -memory 4 -seed 1", "counts.bin", "shuffled.bin")

    def train(self, dim: int, epochs: int) -> tuple[float, float]:
        """The time of the whole process, and of an epoch."""
        options = (
            f"-input-file shuffled.bin -vocab-file vocab.txt -save-file vectors -x-max 10 -iter {epochs}"
        )
        options += f" -vector-size {dim} -threads {self.threads} -binary 0 -verbose 2 -seed 1"
        os.sync()
        started = time.perf_counter()
        command = [self.binaries / "glove", *options.split()]
        with subprocess.Popen(command, cwd=self.folder, stderr=subprocess.PIPE, text=True) as process:
            marks = [time.perf_counter() for line in process.stderr if "iter:" in line or "alpha:" in line]
        assert process.returncode == 0 and len(marks) == epochs + 1
        return time.perf_counter() - started, statistics.median(b - a for a, b in itertools.pairwise(marks))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="plain text")
    parser.add_argument("--peer", type=Path, help="the folder of vocab_count, cooccur, shuffle and glove")
    parser.add_argument("--analogies", type=Path, help="to score both sides' vectors")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--peer-fits", type=int, default=1, help="rounds in which the peer trains 15 epochs")
    given = parser.parse_args()
    we, they = defaultdict(list), defaultdict(list)

    def note(side: dict, name: str, value: float) -> None:
        side[name].append(value)
        print(f"  {'ours' if side is we else 'peer'}: {name} {value:.2f}", flush=True)

    def note_fit(side: dict, seconds: float, disk: int, vectors: Path) -> None:
        note(side, "fit, s", seconds), note(side, "fit, peak disk, MiB", disk / MIB)
        if given.analogies:
            (score,) = glove_ooc.Vectors(vectors).evaluate(given.analogies, restrict_vocab=30_000)
            note(side, "fit, analogies, %", 100 * score.score)

    with tempfile.TemporaryDirectory() as our_folder, tempfile.TemporaryDirectory() as their_folder:
        corpus = given.corpus.resolve()
        us = Ours(corpus, Path(our_folder), given.threads)
        peer = given.peer and Peer(given.peer.resolve(), corpus, Path(their_folder), given.threads)
        us.fit(), us.epoch(300), us.epoch(100, "classic"), us.count(0.5)  # to warm the compile cache
        for number in range(given.rounds):
            note(we, "count in 512M, s", us.count(0.5))
            if peer:
                note(they, "count in 512M, s", peer.count(0.5)[1])
            note(we, "count, s", us.count(4))
            note(we, "count on one thread, s", us.count(4, threads=1))
            note(we, f"{LONG}, s", us.count(4, copies=COPIES))
            note(we, f"{LONG} on one thread, s", us.count(4, threads=1, copies=COPIES))
            if hasattr(os, "sched_setaffinity"):
                with one_core():
                    note(we, f"{LONG} on one core, s", us.count(4, threads=1, copies=COPIES))
                    note(we, "epoch at 100 on one core, s", us.epoch(100, threads=1))
            if peer:
                (peer.folder / "shuffled.bin").unlink(missing_ok=True)
                peer.disk = 0
                note(they, "count, s", sum(peer.count(4)))
                prepared = they["count, s"][-1] + peer.shuffle()
            note(we, "epoch at 300, s", us.epoch(300))
            if peer:
                note(they, "epoch at 300, s", peer.train(300, 1)[1])
            note(we, "epoch at 100, s", us.epoch(100))
            note(we, "epoch at 100 on one thread, s", us.epoch(100, threads=1))
            note(we, "classic epoch at 100, s", us.epoch(100, "classic"))
            note_fit(we, *us.fit(), us.vectors)
            if peer:
                whole, epoch = peer.train(100, PEER_EPOCHS if number < given.peer_fits else 1)
                note(they, "epoch at 100, s", epoch), note(they, "classic epoch at 100, s", epoch)
                if number < given.peer_fits:
                    note_fit(they, prepared + whole, peer.disk, peer.vectors)
        pairs = glove_ooc.info(us.counts)["pairs"]
    median = {name: statistics.median(values) for name, values in we.items()}
    print(f"\n{'medians':38}{'ours':>9}{'peer':>9}{'ratio':>8}")
    for name, value in median.items():
        theirs = statistics.median(they[name]) if they[name] else None
        print(f"{name:38}{value:9.2f}" + (f"{theirs:9.2f}{theirs / value:8.1f}" if theirs else ""))
    print(f"updates/s at 100 dimensions: {pairs / median['epoch at 100, s'] / 1e6:.1f}M")
    for name, alone in median.items():
        work, _, one = name.removesuffix(", s").partition(" on one ")
        if one:
            print(f"{work}, {given.threads} threads against one {one}: {alone / median[f'{work}, s']:.2f}")


if __name__ == "__main__":
    main()
