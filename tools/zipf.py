"""Write a seeded corpus with Zipf's law for its words, of any length and any number of distinct words."""

import argparse
from pathlib import Path

import numpy as np

_BLOCK = 1 << 20


def write_corpus(
    path: Path, tokens: int, words: int, seed: int = 1, line_tokens: int = 50, skew: float = 1.0
) -> None:
    """Every word occurs at least once. `line_tokens` of 0 makes a single line."""
    if not 0 < words <= tokens:
        raise ValueError("there must be at least one word, and a token for each")
    random = np.random.default_rng(seed)
    with path.open("wb") as file:
        for start in range(0, tokens, _BLOCK):
            stop = min(start + _BLOCK, tokens)
            ranks = _draw(random.random(stop - start), words, skew)
            # Each block also gets its share of a roll call of all the words.
            called = np.arange(start * words // tokens, stop * words // tokens)
            ranks[np.arange(len(called)) * len(ranks) // max(len(called), 1)] = called
            ends_line = np.arange(start + 1, stop + 1) % (line_tokens or tokens) == 0
            file.write(_spell(ranks, words, ends_line))


def spelling(rank: int) -> str:
    """The word of this rank."""
    return _spell(np.array([rank]), rank + 1, np.array([True])).decode().strip()


def _draw(uniform: np.ndarray, words: int, skew: float) -> np.ndarray:
    """Ranks with a density of about (rank + 1)^-skew, by inverting its integral."""
    if skew == 1:
        ranks = np.exp(uniform * np.log(words + 1))
    else:
        ranks = (1 + uniform * ((words + 1) ** (1 - skew) - 1)) ** (1 / (1 - skew))
    return (ranks.astype(np.int64) - 1).clip(0, words - 1)


def _spell(ranks: np.ndarray, words: int, ends_line: np.ndarray) -> bytes:
    """`w` and the rank in base 26, so that frequent words are short."""
    digits = len(np.base_repr(words, 26))
    table = np.zeros((len(ranks), digits + 2), np.uint8)
    table[:, 0], table[:, -1] = ord("w"), np.where(ends_line, ord("\n"), ord(" "))
    rest = ranks.astype(np.uint32)
    for place in range(1, digits + 1):
        present = rest > 0
        rest, letter = np.divmod(rest, np.uint32(26))
        table[:, place] = (letter + ord("a")) * present
    return table[table != 0].tobytes()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("--tokens", type=float, required=True, help="such as 1e8")
    parser.add_argument("--words", type=float, required=True)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--line-tokens", type=int, default=50, help="0 for a single line")
    parser.add_argument("--skew", type=float, default=1.0)
    given = parser.parse_args()
    write_corpus(given.output, int(given.tokens), int(given.words), given.seed, given.line_tokens, given.skew)


if __name__ == "__main__":
    main()
