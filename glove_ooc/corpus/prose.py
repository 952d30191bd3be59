"""Signs, in a sample of a corpus, that its prose would be misread: no spaces, wrapped lines, punctuation."""

import itertools
import re
import unicodedata
from collections.abc import Sequence

from glove_ooc.corpus.tokenizers.scripts import HAN_AND_KANA, SOUTHEAST_ASIAN, UNSPACED
from glove_ooc.errors import InputError
from glove_ooc.runtime.progress import Reporter
from glove_ooc.settings import Choices, TextSettings, WindowSettings

# A clause is a run of letters that is longer than nearly all words of its script.
_CLAUSE = f"([{HAN_AND_KANA}]{{5,}})([，、。！？；,.!?])?|[{SOUTHEAST_ASIAN}]{{20,}}"
_LOANWORD = re.compile("[ァ-ヿ]+")  # katakana, in which words are long
_MOSTLY_CLAUSES, _PARTLY_CLAUSES = 0.5, 0.25  # shares of the letters
_PUNCTUATED_CLAUSES = 0.25  # the share that tells sentences from names
_USE_ICU = "add --tokenizer icu, or --tokenizer whitespace if its tokens are meant as they stand"

_WIDTHS = range(40, 133)  # at which people wrap text
_LEAST_LINES = 20
_RAGGED = 2  # columns by which a line that was wrapped by hand may fall short
_SENTENCE_ENDS = tuple(".!?。！？")

_WORD = re.compile(r"""["'(«“„‘]*[^\W\d_]+([,.;:!?"')»”’।،]*)""")
_LEAST_WORDS = 100
_PUNCTUATED_WORDS = 0.04  # prose has about 0.15


def check_prose(samples: Sequence[str], choices: Choices, begun: bool, report: Reporter) -> None:
    """Refuse or warn of settings that do not suit these starts of files.

    What was asked for stands, and work that has been `begun` is never refused.
    """
    text = choices.settings(TextSettings)
    if choices.preset in ("sessions", "baskets") or choices.settings(WindowSettings).unordered:
        return  # the tokens are names
    whole, split_as_asked = "\n".join(samples), choices.given.get("tokenizer") == "whitespace"
    if text.tokenizer != "icu" and not split_as_asked:
        _check_spaces(whole, text, begun, report)
    if "document" not in choices.given and text.document == "line":
        _check_wrapping(samples, report)
    if not choices.preset and "preset" not in choices.given and not split_as_asked:
        _suggest_preset(whole, text, report)


def _check_spaces(sample: str, text: TextSettings, begun: bool, report: Reporter) -> None:
    clauses = [] if sample.isascii() else list(re.finditer(_CLAUSE, sample))
    clauses = [clause for clause in clauses if not _LOANWORD.fullmatch(clause[1] or "")]
    if not clauses:
        return
    letters = len(re.findall(rf"[^\W\d_]|[{UNSPACED}]", sample))
    share = sum(len(clause[0]) for clause in clauses) / letters
    # Thai and its like have no stops, so only length tells their clauses from names.
    punctuated = sum(bool(clause[2]) or not clause[1] for clause in clauses) / len(clauses)
    is_prose = text.tokenizer != "whitespace" or punctuated >= _PUNCTUATED_CLAUSES
    problem = f"no spaces between its words, so that {clauses[0][0][:30]!r} would be one token"
    if share >= _MOSTLY_CLAUSES and is_prose and not begun:
        raise InputError(f"the text has {problem}: {_USE_ICU}")
    if share >= _PARTLY_CLAUSES:
        report.warn(f"much of the text seems to have {problem}: {_USE_ICU}")


def _check_wrapping(samples: Sequence[str], report: Reporter) -> None:
    # Files may have different widths, and too few lines each.
    for sample in [*samples, "\n\n".join(samples)]:
        lines = [line.rstrip() for line in sample.splitlines()]
        if width := _wrapped_width(lines):
            unit = "paragraph" if "" in lines else "file"
            report.warn(
                f"the text seems to be wrapped at about {width} columns, and words on different lines are"
                f" never paired: add --document {unit}, or --document line if each line stands alone"
            )
            return


def _wrapped_width(lines: Sequence[str]) -> int | None:
    """Return the width of the lines, if most stop in mid-sentence where the next word would not fit."""
    followed = {(line, after) for line, after in itertools.pairwise(lines) if line and after}
    if len(followed) < _LEAST_LINES:
        return None
    widths = sorted(_columns(line) for line, _ in followed)
    width = widths[-1 - len(widths) // 50]  # a few lines may stick out
    if width not in _WIDTHS:
        return None
    words = re.compile(rf"[{UNSPACED}]|\S+").findall  # at which a line may be broken
    full = [
        line
        for line, after in followed
        if width - _RAGGED <= _columns(line) + 1 + _columns(words(after)[0])
        if not line.endswith(_SENTENCE_ENDS) and _is_wordy(line)
    ]
    equally_many = len({len(words(line)) for line in full}) == 1  # as in records, or walks on a graph
    return width if 2 * len(full) > len(followed) and not equally_many else None


def _columns(line: str) -> int:
    wide = 0 if line.isascii() else sum(unicodedata.east_asian_width(c) in "WF" for c in line[: _WIDTHS.stop])
    return len(line) + wide


def _is_wordy(line: str) -> bool:
    """Tell prose from a list of ids, which have digits."""
    return 10 * sum(map(str.isdigit, line)) < len(line)


def _suggest_preset(sample: str, text: TextSettings, report: Reporter) -> None:
    tokens = sample.split()
    words = [word for word in map(_WORD.fullmatch, tokens) if word]
    punctuated = [word[0] for word in words if word[1]]
    spaced_prose = len(words) >= max(_LEAST_WORDS, len(tokens) / 2) and (
        len(punctuated) >= _PUNCTUATED_WORDS * len(words)
    )
    gain = "--preset words, which gives far better word vectors than GloVe's own settings"
    if text.tokenizer == "whitespace" and spaced_prose:
        report.warn(
            f"the text seems to be raw prose, and punctuation stays in tokens such as {punctuated[0]!r}:"
            f" add {gain}, and drops punctuation"
        )
    elif text.tokenizer != "whitespace":
        report.say(f"for prose, add {gain}")
