"""The options that say which words are kept."""

from typing import Any

from glove_ooc.settings.declaration import Settings, option

MAX_WORDS = 2**31 - 1


def max_vocab_option() -> Any:
    return option(None, "Keep at most this many words, the most frequent.", most=MAX_WORDS)


class VocabularySettings(Settings, stage="Vocabulary"):
    min_count: int = option(5, "Drop words that occur less often.")
    max_vocab: int | None = max_vocab_option()
