"""Finding and joining phrases in plain Python: slow, and obviously right."""

import itertools
import math
from collections import Counter


def joined(words, phrases, glue="_"):
    """`phrases` is a set of strings with spaces in them."""
    tokens, at = [], 0
    while at < len(words):
        ends = [
            end for end in range(at + 2, min(at + 9, len(words) + 1)) if " ".join(words[at:end]) in phrases
        ]
        end = max(ends, default=at + 1)
        tokens.append(glue.join(words[at:end]))
        at = end
    return tokens


def joined_lines(lines, phrases):
    return [" ".join(joined(line.split(), phrases)) for line in lines]


def naive_phrases(lines, longest, threshold=0.4, least=5, max_vocab=None):
    phrases = set()
    for turn in range(math.ceil(math.log2(longest))):
        tokens = [joined(line.split(), phrases, " ") for line in lines]
        counts = Counter(itertools.chain(*tokens))
        total = counts.total()
        kept = sorted((w for w in counts if counts[w] >= least), key=lambda w: (-counts[w], w.encode()))
        kept = kept[:max_vocab]
        needed = counts[kept[-1]] if len(kept) == max_vocab else least
        for pair, count in Counter(pair for line in tokens for pair in itertools.pairwise(line)).items():
            npmi = math.log(count * total / counts[pair[0]] / counts[pair[1]]) / math.log(total / count)
            penalty = sum(0.4 * max(0, math.log10(2000 * counts[w] / total)) for w in pair if " " not in w)
            fits = (3 if turn else 2) <= len(" ".join(pair).split()) <= longest
            if fits and count >= needed and set(pair) <= set(kept) and npmi - min(penalty, 0.35) >= threshold:
                phrases.add(" ".join(pair))
    return phrases
