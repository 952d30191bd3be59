"""Score `--tokenizer icu`, check `--document`, and measure what small exports and Model2Vec folders keep.

The parts take about this many minutes of CPU: chinese 1, wrapped 1, small 2, model2vec 3.
"""

import argparse
import contextlib
import lzma
import random
import re
import tempfile
import textwrap
import time
from pathlib import Path

import h5py
import numpy as np
from model2vec import StaticModel

import glove_ooc
from glove_ooc.corpus.tokenizers.segmenters import SEGMENTERS
from glove_ooc.settings import TextSettings
from tools.measure import ours

WORDS = ["--preset", "words", "--subwords"]
CORPORA = {
    "english": ("simplewiki.txt.xz", WORDS),
    "chinese": ("scripts/chinese.txt.xz", [*WORDS, "--tokenizer", "icu"]),
    "hangul": ("kowiki.txt.xz", WORDS),
}
SMALL = [
    ("v.gvt", ""),
    ("v.gvt", "--dtype int8"),
    ("v.gvt", "--top 5000"),
    ("v.gvt", "--dtype int8 --top 25000 --buckets 12000"),
    ("v.parquet", "--dtype int8 --top 40000"),
    ("v.parquet", "--dtype int8 --reduce 48"),
]


class ScriptsBench:
    def __init__(self, data: Path, folder: Path) -> None:
        self.data, self.folder = data, folder

    def store(self, name: str) -> Path:
        """Fit a corpus, unless the folder has its vectors from an earlier run."""
        path, (corpus, options) = self.folder / f"{name}.gvt", CORPORA[name]
        if not path.exists():
            run = ours("fit", self.data / corpus, "-o", path, *options)
            print(f"{name}: fit took {run.cpu_seconds:.0f} s of CPU")
        return path

    def lines(self, name: str) -> list[str]:
        with lzma.open(self.data / name, "rt") as file:
            return file.read().splitlines()

    def chinese(self) -> None:
        sets = sorted((self.data / "scripts").glob("chinese-wordsim*.tsv"))
        ours("eval", self.store("chinese"), *sets, "--unknown", "spelling")
        text = bytearray("\n".join(self.lines(CORPORA["chinese"][0])[:20_000]), "utf-8")
        started = time.process_time()
        SEGMENTERS["icu"].spaced(text, TextSettings())
        print(f"ICU: {len(text) / (time.process_time() - started) / 1e6:.1f} MB for a second of CPU")

    def wrapped(self) -> None:
        text, counts = self.folder / "wrapped.txt", self.folder / "wrapped.h5"
        with text.open("w") as file:
            for line in self.lines(CORPORA["english"][0]):
                print(
                    textwrap.fill(line, 72, break_long_words=False, break_on_hyphens=False),
                    end="\n\n",
                    file=file,
                )
        ours("count", text, "-o", counts, "--preset", "words", "--document", "paragraph")
        plain = Path(f"{self.store('english')}.work") / "counts.h5"
        with h5py.File(counts) as found, h5py.File(plain) as expected:
            arrays = [name for name, each in expected.items() if isinstance(each, h5py.Dataset)]
            same = {name: np.array_equal(found[name], expected[name]) for name in arrays}
        print(f"wrapped at 72 columns, the arrays that equal those of the unwrapped text: {same}")

    def small(self) -> None:
        sts, full = self.data / "eval/stsb-en-test.tsv", self.store("english")
        for name, options in SMALL:
            path = self.folder / name
            run = ours("export", full, "-o", path, *options.split())
            (score,) = glove_ooc.Vectors(path).evaluate(sts)
            size = path.stat().st_size / 1e6
            print(f"{name} {options}: {size:.2f} MB, STS {score.score:.3f}; {run.cpu_seconds:.1f} s of CPU")
            path.unlink()

    def sentences(self, name: str) -> list[str]:
        """Return raw sentences: for English those of the STS benchmark, and else some from the corpus."""
        if name == "english":
            rows = (self.data / "eval/stsb-en-test.tsv").read_text().splitlines()
            return [text for row in rows for text in row.split("\t")[:2]]
        found = re.findall(r"[^.。\n]{15,}[.。]", "\n".join(self.lines(CORPORA[name][0])))
        return random.Random(1).sample(found, 3000)

    def model2vec(self) -> None:
        folder = self.folder / "model2vec"
        for name in CORPORA:
            vectors, texts = glove_ooc.Vectors(self.store(name)), self.sentences(name)
            for dtype in ("float32", "int8"):
                ours("export", self.store(name), "-o", folder, "--format", "model2vec", "--dtype", dtype)
                theirs = StaticModel.from_pretrained(folder).encode(texts)
                for unknown in ("skip", "spelling"):
                    expected = vectors.embed(texts, unknown=unknown, unit_length=True)
                    cosines = (expected * theirs).sum(axis=1)[expected.any(axis=1)]
                    print(
                        f"{name}, {dtype}, embed --unknown {unknown}: mean cosine {cosines.mean():.4f},"
                        f" least {cosines.min():.4f}, {np.mean(cosines >= 0.99):.1%} at 0.99 or more"
                    )


def main() -> None:
    parts = ["chinese", "wrapped", "small", "model2vec"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder of test data")
    parser.add_argument("parts", nargs="*", default=parts, help=", ".join(parts))
    parser.add_argument("--folder", type=Path, help="keeps the vectors for later runs")
    given = parser.parse_intermixed_args()
    with contextlib.nullcontext(given.folder) if given.folder else tempfile.TemporaryDirectory() as folder:
        for part in given.parts:
            getattr(ScriptsBench(given.data, Path(folder)), part)()


if __name__ == "__main__":
    main()
