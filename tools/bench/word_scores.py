"""Scores of word vectors over whole test sets, and the baselines from gensim, for `words.py`.

Unlike `glove-ooc eval`, `similarity` counts every pair, and a word without a vector gives a cosine of 0.
"""

import lzma
import re
import time
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from scipy.stats import spearmanr

QUESTIONS = 2000  # of each analogy set, evenly spaced among those that the vocabulary covers


def clean(text: str) -> str:
    return unicodedata.normalize("NFC", text).lower()


def items(path: Path) -> list[list[str]]:
    """The fields of a test set's lines, without comments, section names and headers."""
    lines = clean(path.read_text("utf-8-sig")).splitlines()
    kept = (line.strip() for line in lines if line.strip() and not re.match(r"[#:]|word ?1", line))
    return [re.split("[\t,]" if re.search("[\t,]", line) else " ", line) for line in kept]


def words_of(sets: Iterable[Path]) -> list[str]:
    """The words of some similarity sets."""
    return sorted({word for path in sets for item in items(path) for word in item[:2]})


@dataclass(frozen=True)
class Scored:
    """A vocabulary's vectors, and after its `known` rows those of some unknown words."""

    words: list[str]
    values: np.ndarray
    known: int

    @staticmethod
    def of_gensim(vectors: object, others: list[str]) -> "Scored":
        words = [*vectors.index_to_key, *(word for word in others if word not in vectors.key_to_index)]
        return Scored(words, vectors[words], len(vectors.index_to_key))

    @cached_property
    def ids(self) -> dict[str, int]:
        return {word: k for k, word in enumerate(self.words)}

    @cached_property
    def units(self) -> np.ndarray:
        return self.values / np.linalg.norm(self.values, axis=1, keepdims=True).clip(1e-30)

    def similarity(self, pairs: list[list[str]]) -> float:
        ids, units = self.ids, self.units
        cosines = [units[ids[a]] @ units[ids[b]] if a in ids and b in ids else 0 for a, b, _ in pairs]
        return spearmanr(cosines, [float(rating) for *_, rating in pairs]).statistic

    def known_similarity(self, pairs: list[list[str]]) -> float:
        """The same over the pairs of known words alone, as `glove-ooc eval` has it."""
        known = set(self.words[: self.known])
        return self.similarity([pair for pair in pairs if known.issuperset(pair[:2])])

    def analogy(self, questions: list[list[str]], most: int | None = QUESTIONS) -> float:
        """The percentage answered rightly among all known words."""
        ids = np.array([[self.ids.get(word, self.known) for word in item] for item in questions])
        ids = ids[(ids < self.known).all(axis=1)]
        ids = ids[np.linspace(0, len(ids) - 1, min(len(ids), most or len(ids))).astype(int)]
        units, right = self.units[: self.known], 0
        for some in np.array_split(ids, len(ids) // 256 + 1):
            cosines = (units[some[:, 1]] - units[some[:, 0]] + units[some[:, 2]]) @ units.T
            np.put_along_axis(cosines, some[:, :3], -np.inf, axis=1)
            right += (cosines.argmax(axis=1) == some[:, 3]).sum()
        return 100 * right / len(ids)


def skip_gram(corpus: Path, seed: int, folder: Path) -> tuple[Scored, float]:
    """gensim's skip-gram and its CPU seconds, without those of unpacking the tokenised corpus."""
    from gensim.models import Word2Vec

    (text := folder / "tokens.txt").write_bytes(lzma.decompress(corpus.read_bytes()))
    started = time.process_time()
    options = {"sg": 1, "window": 5, "negative": 5, "sample": 1e-4, "epochs": 5}
    model = Word2Vec(corpus_file=str(text), seed=seed, workers=1, **options)
    return Scored.of_gensim(model.wv, []), time.process_time() - started


def fasttext(corpora: list[Path], others: list[str], seed: int, folder: Path) -> tuple[Scored, float]:
    """gensim's fastText and its CPU seconds, without those of tokenising. A result in `folder` is reused."""
    from gensim.models import FastText

    stored, text = folder / f"fasttext-{seed}.npz", folder / f"tokens-{seed}.txt"
    if not stored.exists():
        with text.open("w", encoding="utf-8") as out:
            for path in corpora:
                with lzma.open(path, "rt", encoding="utf-8") as lines:
                    out.writelines(" ".join(re.findall(r"[^\W_]+", clean(line))) + "\n" for line in lines)
        started = time.process_time()
        options = {"sg": 1, "window": 5, "sample": 1e-4, "alpha": 0.05, "epochs": 5, "min_n": 3, "max_n": 6}
        model = FastText(corpus_file=str(text), seed=seed, workers=1, **options)
        seconds, scored = time.process_time() - started, Scored.of_gensim(model.wv, others)
        np.savez(stored, words=scored.words, values=scored.values, known=scored.known, seconds=seconds)
        text.unlink()
    with np.load(stored) as saved:
        return Scored(saved["words"].tolist(), saved["values"], int(saved["known"])), float(saved["seconds"])
