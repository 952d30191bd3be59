"""Look-ups in a huge store, and neighbours beside gensim and beside exact search.

The vectors are trained once and stay in `--folder`. With its CPU time once they are there, each part is:

    lookup        a generated store of 12M words, under 320M                 1 minute, and 6 GB of disk
    question      one `similar` as a whole process                           seconds
    similar       simplewiki's vectors, beside gensim's most_similar         1 minute
    approximate   about 600,000 real words, beside exact search              4 minutes at the default --share
    large         both searches under 320M, in a store four times that       2 minutes, and 2 GB of disk
    vocabulary    each command under 320M, on 5M words of 25 letters         4 minutes, and 4 GB of disk
    examples      the `py` examples of the docs; --python must have torch    seconds
"""

import argparse
import csv
import json
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import h5py
import numpy as np

import glove_ooc
from glove_ooc.runtime.execution import Runtime
from glove_ooc.vectors.gvt.writer import write_gvt
from glove_ooc.vectors.source import Batch, Source
from glove_ooc.words import Words
from tools.measure import MIB, Measured, measure, ours

DIM, BUDGET = 100, 320 * MIB

_LOOKING_UP = """
import json, sys, time
from glove_ooc import Vectors
words = open(sys.argv[2]).read().split()
started = time.perf_counter()
vectors = Vectors(sys.argv[1], memory="320M")
vectors[words[0]]
times = [time.perf_counter() - started]
for _ in range(2):
    started, clock = time.perf_counter(), time.thread_time()
    total = sum(float(vectors[word][0]) for word in words)
    times += [(time.perf_counter() - started) / len(words), (time.thread_time() - clock) / len(words)]
print(json.dumps([total, *times]), file=sys.stderr)
"""


def shown(run: Measured) -> str:
    return f"{run.seconds:.1f} s, {run.cpu_seconds:.1f} CPU-seconds, {run.memory / MIB:,.0f} MiB"


def claim(run: Measured) -> str:
    return re.findall("recall [^ ]*", run.log)[0]


def medians(words: list[str], *functions: Callable[[str], object]) -> list[float]:
    """The median seconds of a call of each function. They take turns, 20 words at a time."""
    times = defaultdict(list)
    for start in range(0, len(words), 20):
        for function in functions:
            for word in words[start : start + 20]:
                started = time.perf_counter()
                function(word)
                times[function].append(time.perf_counter() - started)
    return [statistics.median(times[function]) for function in functions]


def read_lists(path: Path, words: Iterable[str]) -> dict[str, list[str]]:
    lists: dict[str, list[str]] = {word: [] for word in words}
    with path.open(encoding="utf-8", newline="") as file:
        next(file)
        for word, neighbour, _ in csv.reader(file, delimiter="\t"):
            if word in lists:
                lists[word].append(neighbour)
    return lists


def recall(found: dict[str, list[str]], true: dict[str, list[str]]) -> float:
    return sum(len({*found[word]} & {*true[word]}) for word in true) / sum(map(len, true.values()))


def true_rows(store: Path, rows: np.ndarray) -> np.ndarray:
    """The ten nearest other rows of each of `rows`, by plain h5py and NumPy in float64."""

    def unit(values: np.ndarray) -> np.ndarray:
        return values / np.linalg.norm(values.astype(np.float64), axis=1, keepdims=True)

    with h5py.File(store) as file:
        targets, cosines, places = unit(file["vectors"][rows]), [], []
        for start in range(0, len(file["vectors"]), 50_000):
            block = targets @ unit(file["vectors"][start : start + 50_000]).T
            best = np.argpartition(block, -11)[:, -11:]
            cosines.append(np.take_along_axis(block, best, 1))
            places.append(start + best)
    return np.take_along_axis(np.hstack(places), np.argsort(-np.hstack(cosines))[:, 1:11], 1)


class Generated(Source):
    """Vectors for a single pass, in which row k is the word `wordk`."""

    def __init__(self, blocks: Iterable[np.ndarray]) -> None:
        self._blocks, self.dim = blocks, DIM

    def identity(self) -> str:
        return "generated"

    def batches(self, runtime: Runtime) -> Iterator[Batch]:
        done = 0
        for block in self._blocks:
            yield Batch(Words.of(f"word{done + k}" for k in range(len(block))), block)
            done += len(block)


class Bench:
    def __init__(self, given: argparse.Namespace, folder: Path) -> None:
        self.data, self.threads, self.share, self.python = (
            given.data,
            given.threads,
            given.share,
            given.python,
        )
        self.released = given.released
        self.folder = folder
        self.random = np.random.default_rng(1)

    def trained(self, name: str, corpora: list[str], **options: object) -> Path:
        if not (path := self.folder / name).exists():
            glove_ooc.fit([self.data / corpus for corpus in corpora], path, dim=DIM, **options)
        return path

    def many_words(self) -> Path:
        corpora = ["simplewiki.txt.xz", "german/novels.txt.xz", "german/plays.txt.xz"]
        return self.trained("two-languages.gvt", corpora, min_count=1, tokenizer="words", lowercase=True)

    def listed(self, words: Iterable[str]) -> Path:
        (path := self.folder / "words.txt").write_text("\n".join(words), "utf-8")
        return path

    def neighbours(self, store: Path, *options: object) -> tuple[Measured, Path]:
        output = self.folder / "neighbours.tsv"
        return ours("neighbours", store, "-o", output, "--threads", self.threads, *options), output

    def generated(self, name: str, blocks: Iterable[np.ndarray]) -> Path:
        """Write a vector store of some blocks of rows."""
        source, runtime = Generated(blocks), Runtime(64 * MIB, 1)
        write_gvt(self.folder / name, source.batches(runtime), source, "float32", {}, runtime)
        return self.folder / name

    def lookup(self) -> None:
        block = self.random.standard_normal((20_000, DIM), np.float32)
        store = self.generated("huge.gvt", [block] * 600)
        rows = self.random.integers(0, 600 * len(block), 20_000)
        words = self.listed(f"word{row}" for row in rows)
        print(f"{len(glove_ooc.Vectors(store)):,} words in {store.stat().st_size / MIB:,.0f} MiB")
        for state in ("just written", "in the page cache"):
            run = measure([sys.executable, "-c", _LOOKING_UP, store, words])
            total, opening, *times = json.loads(run.log)
            assert np.isclose(total, block[rows % len(block), 0].sum(dtype=np.float64))
            print(
                f"{state}: opened and asked in {1e3 * opening:.1f} ms; a random word"
                " {:.0f} us ({:.0f} of CPU), and again {:.0f} us ({:.0f});".format(*(1e6 * t for t in times)),
                f"{run.memory / MIB:.0f} MiB",
            )
        print(
            "similar:",
            shown(ours("similar", store, "word7", "--memory", "320M", "--json", stdout=subprocess.DEVNULL)),
        )
        store.unlink()

    def question(self) -> None:
        store = self.trained("simplewiki.gvt", ["simplewiki.txt.xz"]).resolve()
        for side, checkout in {"ours": None, "released": self.released}.items():
            if checkout or side == "ours":
                runs = [
                    ours("similar", store, "king", cwd=checkout, stdout=subprocess.DEVNULL) for _ in range(5)
                ]
                seconds, cpu = min(run.seconds for run in runs), min(run.cpu_seconds for run in runs)
                print(f"one `similar` as a whole process, {side}: {seconds:.2f} s, {cpu:.2f} s of CPU")

    def similar(self) -> None:
        from gensim.models import KeyedVectors
        from threadpoolctl import threadpool_limits

        store = self.trained("simplewiki.gvt", ["simplewiki.txt.xz"])
        glove_ooc.export(store, binary := self.folder / "simplewiki.bin")
        theirs = KeyedVectors.load_word2vec_format(binary, binary=True)
        words = self.random.choice(theirs.index_to_key, 1000, replace=False).tolist()
        with threadpool_limits(self.threads):
            true = {word: [other for other, _ in theirs.most_similar(word)] for word in words}
            paths = [store, binary, self.folder / "simplewiki.gvt.work/model"]
            opened = [glove_ooc.Vectors(path, threads=self.threads) for path in paths]
            gensim, *times = medians(words, theirs.most_similar, *(each.similar for each in opened))

        def alike(found: dict[str, list[str]]) -> str:
            unlike = [(w, a, b) for w in words for a, b in zip(found[w], true[w], strict=True) if a != b]
            gap = max(
                (abs(theirs.similarity(w, a) - theirs.similarity(w, b)) for w, a, b in unlike), default=0
            )
            return (
                f"{len({w for w, _, _ in unlike})} of {len(words)} lists differ, by cosines {gap:.0e} apart"
            )

        for path, vectors, seconds in zip(paths, opened, times, strict=True):
            found = {word: [near.word for near in vectors.similar(word)] for word in words}
            print(f"{path.name}: {1e3 * seconds:.2f} ms, gensim {1e3 * gensim:.2f}; {alike(found)}")
        self.neighbours(store, "--of", self.listed(words))  # so that its kernels are compiled
        run, output = self.neighbours(store)
        print(f"neighbours of {len(theirs):,} words: {shown(run)}; {alike(read_lists(output, words))}")
        loop = gensim * len(theirs)
        print(
            f"gensim's median for each of them: {loop:.0f} s, which is {loop / run.seconds:.1f} times as long"
        )

    def approximate(self) -> None:
        store = self.many_words()
        names = list(glove_ooc.Vectors(store))
        words = [names[k] for k in self.random.permutation(len(names))[: int(self.share * len(names))]]
        start, _ = self.neighbours(store, "--of", self.listed(words[:1]))
        exact, output = self.neighbours(store, "--of", self.listed(words))
        true = read_lists(output, words)
        seconds, cpu = (
            fixed + (spent - fixed) / self.share
            for fixed, spent in [(start.seconds, exact.seconds), (start.cpu_seconds, exact.cpu_seconds)]
        )
        print(f"exact, {len(words):,} of {len(names):,} words: {shown(exact)}")
        print(f"so all would take {seconds:.0f} s and {cpu:.0f} CPU-seconds")
        run, output = self.neighbours(store, "--approximate")
        print(f"approximate, all words: {shown(run)}; it says {claim(run)}")
        print(f"recall {recall(read_lists(output, words), true):.1%} on the words that were searched exactly")
        print(f"{seconds / run.seconds:.1f} times as fast, and {cpu / run.cpu_seconds:.1f} by CPU time")

    def large(self) -> None:
        """The store is the real vectors, turned in six ways."""
        turns = np.linalg.qr(self.random.standard_normal((6, DIM, DIM))).Q.astype(np.float32)
        vectors = glove_ooc.Vectors(self.many_words())
        store = self.generated(
            "large.gvt", (block @ turn for _, block in vectors.batches() for turn in turns)
        )
        rows = self.random.choice(6 * len(vectors), 6000, replace=False)
        checked = np.sort(rows[:300])
        true = {
            f"word{row}": [f"word{other}" for other in best]
            for row, best in zip(checked, true_rows(store, checked), strict=True)
        }
        print(f"{6 * len(vectors):,} words, {store.stat().st_size / BUDGET:.1f} times the budget")
        run, output = self.neighbours(store, "--of", self.listed(true), "--memory", "320M")
        same = sum(found == true[word] for word, found in read_lists(output, true).items())
        print(f"exact, {len(true)} words: {shown(run)}; {same} lists as NumPy's")
        words = self.listed(f"word{row}" for row in rows)
        run, output = self.neighbours(store, "--of", words, "--approximate", "--memory", "320M")
        print(f"approximate, {len(rows):,} words: {shown(run)}; it says {claim(run)}")
        print(f"recall {recall(read_lists(output, true), true):.1%} on the words that NumPy searched")
        store.unlink()

    def vocabulary(self) -> None:
        """The words alone take twice the room. Each occurs once, and some more are drawn by Zipf's law."""
        folder, words = self.folder / "vocabulary", 5_000_000
        folder.mkdir()
        letters = self.random.integers(ord("a"), ord("z") + 1, (words, 26), np.uint8)
        letters[:, -1] = ord(" ")
        drawn = (words ** self.random.random(words // 5)).astype(int) - 1
        tokens = letters[self.random.permutation(np.append(np.arange(words), drawn))]
        tokens[19::20, -1] = ord("\n")
        tokens.tofile(folder / "corpus.txt")
        tokens[:100_000].tofile(folder / "documents.txt")
        last = [row.tobytes().decode().strip() for row in letters[-20:]]
        (folder / "words.txt").write_text("\n".join(last))
        (folder / "set.txt").write_text("\n".join(" ".join(last[k : k + 4]) for k in range(16)))
        glove_ooc.count(folder / "corpus.txt", folder / "counts.h5", min_count=1, window=2, memory="2G")
        glove_ooc.train(folder / "counts.h5", folder / "model", dim=8, epochs=1, memory="512M")
        for command in [
            "export model -o v.gvt",
            "export model -o v.txt",
            "export model -o borrowed.gvt --smooth --subwords --whiten 0.5 --unk",
            "export v.txt -o converted.gvt",
            *(f"similar {vectors} {last[0]}" for vectors in ("v.gvt", "model", "v.txt")),
            "neighbours v.gvt --of words.txt -o near.tsv",
            "embed model documents.txt -o documents.npy",
            "eval v.gvt set.txt --unknown zeros",
            f"plot v.gvt {last[0]} -o map.png",
        ]:
            options = "--memory", "320M", "--threads", self.threads
            run = ours(*command.split(), *options, cwd=folder, stdout=subprocess.DEVNULL)
            print(f"{command}: {shown(run)}")
        shutil.rmtree(folder)

    def examples(self) -> None:
        """The tests leave these out, since PyTorch is too large to install for them."""
        shutil.copy(self.trained("simplewiki.gvt", ["simplewiki.txt.xz"]), self.folder / "vectors.gvt")
        ours("export", "vectors.gvt", "-o", "vectors.txt", cwd=self.folder)
        ours("export", "vectors.gvt", "-o", "encoder", "--format", "model2vec", cwd=self.folder)
        for page in sorted(Path(__file__).parents[2].glob("docs/**/*.md")):
            for line in re.findall(r"^spacy .*", page.read_text("utf-8"), re.MULTILINE):
                subprocess.run([self.python, "-m", *line.split()], cwd=self.folder, check=True)
            for code in re.findall(r"^```py\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL):
                subprocess.run([self.python, "-c", code], cwd=self.folder, check=True)
                print(f"{page.name}: ran the example with {', '.join(re.findall(r'import (.*)', code))}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder with simplewiki.txt.xz and german/")
    parts = ["lookup", "question", "similar", "approximate", "large", "vocabulary", "examples"]
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--folder", type=Path, help="keeps the trained vectors for another run")
    parser.add_argument("--released", type=Path, help="an older checkout, for `question`")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--share", type=float, default=0.02, help="of the words that are searched exactly")
    parser.add_argument(
        "--python",
        default=sys.executable,
        help="one with torch, scikit-learn, spaCy and sentence-transformers",
    )
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        (folder := given.folder or Path(temporary)).mkdir(exist_ok=True)
        for part in given.parts:
            getattr(Bench(given, folder), part)()


if __name__ == "__main__":
    main()
