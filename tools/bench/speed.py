"""Time glove-ooc beside Stanford's GloVe and an older checkout, on one corpus and the same threads.

The checkouts take turns to go first, and their figures are medians over the rounds. The peer is slow, so it
runs once, after the first round. Times are of whole processes, except that an epoch is its steady-state time:
ours from the model's history, the peer's from the moments at which it reports its iterations.

On simplewiki and two cores, a round of `fit`, `count` and `epochs` with --released takes about 25, 10 and 85
seconds, and the peer about 8, 1 and 1 minutes. A round of `threads` takes a minute.
"""

import argparse
import compileall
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

import glove_ooc
from tools.measure import MIB, Measured, measure, ours

WINDOW = 15
PEER_EPOCHS = 15
COPIES = 10  # of the corpus, for a count in which starting Python hardly matters
FITS = {
    "fit, fast": "--window 5 --subsample 2e-4 --unseen-weight 3 --epochs 3",
    "fit, defaults": f"--window {WINDOW}",
}
EPOCHS = {
    "epoch at 100": "--dim 100",
    "epoch at 300": "--dim 300",
    "epoch at 100, unseen": "--dim 100 --unseen-weight 3",
    "epoch at 300, unseen": "--dim 300 --unseen-weight 3",
    "epoch at 100, classic": "--dim 100 --optimizer classic",
    "epoch at 300, half": "--dim 300 --precision half",
}
SETS = {"analogies": "questions-words.txt", "WS-353": "wordsim353.tsv", "Rare Words": "rare-words.txt"}


@contextlib.contextmanager
def one_core() -> Iterator[None]:
    """Beside --threads 1, the threads that read and write would use a second core. Linux only."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(allowed)])
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


class Checkout:
    """The glove-ooc in the folder `root`."""

    def __init__(self, root: Path, corpus: Path, folder: Path, threads: int) -> None:
        self.root, self.corpus, self.threads = root, corpus, threads
        self.counts, self.out = folder / "counts.h5", folder / "out"
        self.vectors = self.out / "vectors.txt"
        compileall.compile_dir(root / "glove_ooc", quiet=1)  # as pip does when it installs

    def _run(self, *arguments: object, **options: object) -> Measured:
        shutil.rmtree(self.out, ignore_errors=True)
        self.out.mkdir()
        return ours(*arguments, "--threads", self.threads, cwd=self.root, **options)

    def warm(self, options: str) -> None:
        """Have the kernels for these options of `fit` compiled, on the start of the corpus."""
        sample = self.counts.with_name("sample.txt")
        with self.corpus.open("rb") as text:
            sample.write_bytes(b"".join(text.readlines(MIB // 4)))
        self._run("fit", sample, "-o", self.vectors, *options.split(), "--epochs", 1)

    def fit(self, options: str, seed: int, watched: bool) -> Measured:
        arguments = ["fit", self.corpus, "-o", self.vectors, *options.split(), "--seed", seed]
        return self._run(*arguments, watch=self.out if watched else None)

    def count(self, memory: str, copies: int = 1) -> float:
        options = ["--window", WINDOW, "--memory", memory, "--min-count", 5 * copies]  # the same words
        return self._run("count", *[self.corpus] * copies, "-o", self.out / "c.h5", *options).seconds

    def epoch(self, options: str) -> float:
        if not self.counts.exists():
            self._run("count", self.corpus, "-o", self.counts, "--window", WINDOW)
        self._run("train", self.counts, "-o", self.out / "model", "--epochs", 2, *options.split())
        return glove_ooc.info(self.out / "model")["history"][-1]["seconds"]


class Peer:
    """Stanford's programs. Each step reads what the one before it left in `folder`."""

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


class SpeedBench:
    """Each part has a method that runs one round of it, and most have another for the peer."""

    def __init__(self, given: argparse.Namespace, folder: Path) -> None:
        def made(kind: type, place: Path, name: str) -> object:
            (folder / name).mkdir()
            return kind(place.resolve(), given.corpus.resolve(), folder / name, given.threads)

        roots = {"ours": Path(glove_ooc.__file__).parent.parent, "released": given.released}
        self.checkouts = {side: made(Checkout, root, side) for side, root in roots.items() if root}
        self.us, self.peer = self.checkouts["ours"], given.peer and made(Peer, given.peer, "peer")
        self.sets, self.round = given.sets, 0
        self.figures = defaultdict(lambda: defaultdict(list))  # by row, then by side

    def note(self, side: str, row: str, value: float) -> None:
        self.figures[row][side].append(value)
        print(f"  {side}: {row}: {value:.3f}", flush=True)

    def scores(self, vectors: Path) -> dict[str, float]:
        opened, found = glove_ooc.Vectors(vectors), {}
        for name, file in SETS.items() if self.sets else ():
            (score,) = opened.evaluate(
                self.sets / file, restrict_vocab=30_000 if name == "analogies" else None
            )
            found[name] = score.score
        return found

    def turns(self) -> list[tuple[str, Checkout]]:
        """The checkouts, in this round's order. The second finds memory and caches as the first left them."""
        return list(self.checkouts.items())[:: -1 if self.round % 2 else 1]

    def fit(self) -> None:
        for row, options in FITS.items():
            watched = row == "fit, defaults"  # watching the disk takes time, which a short run would show
            sides = [("ours", self.us)] if watched else self.turns()
            for _, checkout in sides if not self.round else ():
                checkout.warm(options)
            for side, checkout in sides:
                run = checkout.fit(options, self.round + 1, watched)
                self.note(side, f"{row}, s", run.seconds)
            for name, score in self.scores(self.us.vectors).items():
                self.note("ours", f"{row}, {name}", score)
            if watched:
                self.note("ours", f"{row}, MiB of disk", run.disk / MIB)

    def peer_fit(self) -> None:
        counting = sum(self.peer.count(4))
        shuffling, (training, epoch) = self.peer.shuffle(), self.peer.train(100, PEER_EPOCHS)
        scores = self.scores(self.peer.vectors)
        for row in FITS:
            for name, value in {"s": counting + shuffling + training, **scores}.items():
                self.note("peer", f"{row}, {name}", value)
        self.note("peer", "fit, defaults, MiB of disk", self.peer.disk / MIB)
        self.note("peer", "count, s", counting)
        self.note("peer", "epoch at 100, s", epoch), self.note("peer", "epoch at 100, classic, s", epoch)

    def count(self) -> None:
        for side, checkout in self.turns():
            if not self.round:
                checkout.count("512M")  # to have every kernel compiled
            self.note(side, "count, s", checkout.count("4G"))
        self.note("ours", "count in 512M, s", self.us.count("512M"))

    def peer_count(self) -> None:
        self.note("peer", "count in 512M, s", self.peer.count(0.5)[1])

    def epochs(self) -> None:
        for row, options in EPOCHS.items():
            for side, checkout in self.turns():
                self.note(side, f"{row}, s", checkout.epoch(options))

    def peer_epochs(self) -> None:
        if not (self.peer.folder / "shuffled.bin").exists():
            self.peer.count(4), self.peer.shuffle()
        self.note("peer", "epoch at 300, s", self.peer.train(300, 1)[1])

    def threads(self) -> None:
        def both(side: str) -> None:
            self.note(side, "threads: epoch at 100, s", self.us.epoch(EPOCHS["epoch at 100"]))
            self.note(side, f"threads: count of {COPIES} copies, s", self.us.count("4G", COPIES))

        both("ours")
        threads, self.us.threads = self.us.threads, 1
        with one_core():
            both("one core")
        self.us.threads = threads

    def report(self) -> None:
        print("\nMedians. After another side's figure comes its ratio to ours.")
        for row, sides in self.figures.items():
            if we := sides.pop("ours", None):
                median = statistics.median(we)
                others = ((side, statistics.median(values)) for side, values in sides.items())
                beside = "".join(f"   {side} {value:.4g} ({value / median:.2f})" for side, value in others)
                print(f"{row:32}{median:7.4g} ({min(we):.4g} to {max(we):.4g}){beside}")


def main() -> None:
    parts = ["fit", "count", "epochs", "threads"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus", type=Path, help="plain text")
    parser.add_argument(
        "--parts", nargs="+", choices=parts, default=parts[:3], help="default: all but threads"
    )
    parser.add_argument("--peer", type=Path, help="the folder of vocab_count, cooccur, shuffle and glove")
    parser.add_argument("--released", type=Path, help="an older checkout")
    parser.add_argument("--sets", type=Path, help=f"a folder with {', '.join(SETS.values())}")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3, help="each has a seed of its own")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        bench = SpeedBench(given, Path(folder))
        for bench.round in range(given.rounds):
            for part in given.parts:
                getattr(bench, part)()
            for part in given.parts if bench.peer and not bench.round else ():
                if part != "threads":
                    getattr(bench, f"peer_{part}")()
    bench.report()


if __name__ == "__main__":
    main()
