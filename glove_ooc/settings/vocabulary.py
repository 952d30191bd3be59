"""The options that say which words are kept, and which are joined into phrases."""

from typing import Any

from glove_ooc.settings.declaration import Settings, option

MAX_WORDS = 2**31 - 1


def max_vocab_option() -> Any:
    return option(None, "Keep at most this many words, the most frequent.", most=MAX_WORDS)


class HoldOutSettings(Settings, stage="Reading"):
    hold_out: int = option(
        0,
        "Leave out this many tokens at the end of each line or group, for `eval --kind recommendations`.",
        least=0,
        most=1000,
        sparse=True,
    )


class VocabularySettings(Settings, stage="Vocabulary"):
    min_count: int = option(5, "Drop words that occur less often.")
    max_vocab: int | None = max_vocab_option()


class PhraseSettings(Settings, stage="Vocabulary"):
    phrases: int | None = option(
        None, "Find phrases of up to this many words, and join each with _.", least=2, most=8
    )
    phrase_threshold: float = option(
        0.4, "The score that makes a phrase. Raise it for fewer.", most=1, needs=("phrases",)
    )
    phrase_min_count: int = option(
        5, "Find no phrase that is rarer than this, or than --min-count.", needs=("phrases",)
    )
