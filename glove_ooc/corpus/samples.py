"""The first text of some files from all over a corpus."""

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace

from glove_ooc.corpus.documents import Documents
from glove_ooc.corpus.files import File, Stream
from glove_ooc.corpus.open_files import open_files
from glove_ooc.corpus.pieces import Cursor
from glove_ooc.corpus.read_ahead import Ahead
from glove_ooc.errors import InputError
from glove_ooc.settings import TextSettings
from glove_ooc.settings.text import Errors
from glove_ooc.tabular import ReaderMemory
from glove_ooc.units import KIB, ceil_div

SAMPLE_BYTES = 128 * KIB
_PLACES = 8
_FILES_AT_A_PLACE = 50


def text_samples(sources: Sequence[File | Stream], settings: TextSettings, memory: ReaderMemory) -> list[str]:
    """Return about SAMPLE_BYTES in all, as the starts of files. Lists of tokens are left out."""
    step = max(1, ceil_div(len(sources), _PLACES))
    places = range(0, len(sources), step)
    samples = list[str]()
    for at in places:
        # The reading itself reports bad input, once what comes before it is stored.
        with contextlib.suppress(InputError):
            samples.extend(_starts(sources[at : at + step], settings, memory, SAMPLE_BYTES // len(places)))
    return samples


def _starts(
    sources: Sequence[File | Stream], settings: TextSettings, memory: ReaderMemory, size: int
) -> Iterator[str]:
    # To skip a bad line, all of it would have to be read, however long.
    errors: Errors = "skip" if settings.columns and settings.errors == "skip" else "replace"
    documents, ahead = (
        Documents(replace(settings, errors=errors, document="line"), False, (), memory),
        Ahead(),
    )
    with contextlib.closing(open_files(sources, Cursor(), settings, None, ahead)) as files:
        for opened in itertools.islice(files, _FILES_AT_A_PLACE):
            section, text = next(documents.sections(opened, None, ahead.decoders)), b""
            while len(text) < size and (block := next(section.blocks, None)) is not None:
                text += block[: size - len(text)]
            if not section.already_split:
                yield text.decode(errors="ignore")
            if not (size := size - len(text)):
                return
