"""The errors that glove-ooc raises. Each message is one line, and names the cause and the remedy."""

import re
from pathlib import Path

# A flag stands after a space or at the start. Users' words are in quotes, and so are left alone.
_FLAG = re.compile(r"""(?:^|(?<=[ (]))(?:--([a-z]+(?:-[a-z]+)*)|-([on]))(?![\w/=-]|\.\w)""")


def as_keywords(text: str) -> str:
    """Spell a message's flags as keywords, for Python: `--min-count` becomes `min_count` in backquotes."""
    return _FLAG.sub(lambda m: f"`{(m[1] or {'o': 'output', 'n': 'n'}[m[2]]).replace('-', '_')}`", text)


class GloveError(Exception):
    """The base of every error that glove-ooc raises on purpose."""

    exit_status = 1

    def __init__(self, message: str = "", path: Path | None = None) -> None:
        super().__init__(message)
        self.path = path  # the stored file that is at fault, if there is one
        self.message = message  # with options as flags; a Python caller's `str(error)` has them as keywords


class GloveWarning(UserWarning):
    """The work goes on, but some input was left out, or the result may not be what was meant."""


class UsageError(GloveError, ValueError):
    """An option makes no sense, alone or beside another."""

    exit_status = 2


class InputError(GloveError):
    """A corpus, vector file, word list or test set is missing or cannot be understood."""


class UnknownWordError(InputError, KeyError):
    """A word that was asked for has no vector."""

    __str__ = InputError.__str__  # KeyError would put the message in quotes


class DamagedFileError(GloveError):
    """Something that glove-ooc stored is truncated, altered, missing or of a newer format."""


class ConflictError(GloveError):
    """The output holds other work, or another process is writing it."""


class ResourceError(GloveError):
    """Memory, disk or a cluster is not enough, or a read or write failed."""


class DivergenceError(GloveError):
    """Training blew up. The last checkpoint is untouched."""


class Stopped(GloveError):
    """The time limit or a signal came first. Finished work is stored, and the same call carries on."""

    def __init__(self, message: str, exit_status: int = 75) -> None:
        super().__init__(message)
        self.exit_status = exit_status
