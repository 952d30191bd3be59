"""A corpus: its sources, its identity, and its text in pieces."""

import contextlib
import functools
import itertools
import re
from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import xxhash

from glove_ooc.errors import InputError
from glove_ooc.runtime.execution import Runtime
from glove_ooc.runtime.stop import Stop
from glove_ooc.settings import TextSettings
from glove_ooc.text import decoding
from glove_ooc.text.ahead import Ahead, Opened, open_in_turn
from glove_ooc.text.json_lines import field_text
from glove_ooc.text.pieces import Cursor, Cutter, Origin, Piece
from glove_ooc.text.sources import CorpusSource, File, Lines, TextSource, TokenLists, find_sources
from glove_ooc.units import GIB

_HASHED_WHOLE = 2 * GIB
_SOURCE_BYTES = 400
_ORIGIN_BYTES = 32  # each source takes this much of a piece, so that tiny files cannot swell one
_JSON_NAME = re.compile(r"\.(jsonl|ndjson|json)(\.(gz|bz2|xz|zst))?$", re.IGNORECASE)
_START, _NONE_AHEAD = Cursor(), Ahead()


class Corpus:
    def __init__(self, source: CorpusSource, settings: TextSettings, exclude: Sequence[Path] = ()) -> None:
        """Find the files without reading them. Folders are searched without the paths in `exclude`."""
        self._sources = find_sources(source, exclude)
        self._already_split = isinstance(self._sources[0], TokenLists)
        self._settings = replace(settings, tokenizer="whitespace") if self._already_split else settings
        sizes = [source.size for source in self._sources if isinstance(source, File)]
        self._stored = sum(sizes)
        self.nbytes = sum(_SOURCE_BYTES + len(source.name) for source in self._sources)  # held in memory
        self.rereadable = len(sizes) == len(self._sources)
        self.size = self._stored if self.rereadable else None
        for name in (source.name for source in self._sources):
            if settings.json_field is None and _JSON_NAME.search(name):
                raise InputError(
                    f"{name} is JSON: name the field that holds the text, as in --json-field text"
                )

    def identity(self) -> str:
        """A digest that tells a changed corpus, whatever its paths. It reads any stream to its end."""
        return self._identity

    @functools.cached_property
    def _identity(self) -> str:
        digest = xxhash.xxh3_128(b"tokens" if self._already_split else b"text")
        for source in self._sources:
            digest.update(source.digest(whole=self._stored <= _HASHED_WHOLE))
        return digest.hexdigest()

    def ahead(self, runtime: Runtime) -> Ahead:
        return Ahead.within(runtime, self._sources)

    def pieces(
        self,
        piece_bytes: int,
        start: Cursor = _START,
        scratch: Path | None = None,
        ahead: Ahead = _NONE_AHEAD,
    ) -> Generator[Piece]:
        """The text from `start` on, about `piece_bytes` at a time. The tokens never depend on that size.

        With errors="skip", a very long line waits in an unnamed file in `scratch` until it is validated.
        """
        text, origins, consumed = bytearray(), list[Origin](), 0
        cursor, inside_token = start, start.inside_token
        with contextlib.closing(open_in_turn(self._sources[start.source :], ahead)) as turns:
            for index, opened in enumerate(turns, start.source):
                source = self._sources[index]
                blocks = self._text(source, opened, cursor, scratch, ahead.stop)
                cutter, position = Cutter(blocks, cursor, self._settings), opened.position
                while cursor.source == index:
                    room = max(1, piece_bytes - len(text) - _ORIGIN_BYTES * len(origins))
                    origins.append(Origin(len(text), source.name, cursor.line))
                    if text:
                        text += cutter.take(room)
                    else:
                        text = cutter.take(room)
                    cursor = cutter.cursor
                    consumed, position = consumed + opened.position - position, opened.position
                    full = len(text) + _ORIGIN_BYTES * len(origins) >= piece_bytes
                    if full or cursor.source in (index, len(self._sources)):
                        yield Piece(text, tuple(origins), inside_token, self._already_split, cursor, consumed)
                        text, origins, consumed, inside_token = bytearray(), [], 0, cursor.inside_token

    def _text(
        self, source: TextSource, opened: Opened, start: Cursor, scratch: Path | None, stop: Stop
    ) -> Iterator[bytes]:
        """A source's text from `start` on. Only a plain UTF-8 file can go there without reading."""
        settings, name, blocks, skipped = self._settings, source.name, opened.blocks(stop), 0
        if not isinstance(source, Lines) and not decoding.is_utf8(settings):
            blocks = decoding.transcoded(blocks, name, settings.encoding)
        elif settings.json_field is None:
            skipped = opened.skip_to(start.line_offset if settings.errors == "skip" else start.offset)
        if settings.json_field is not None:
            blocks = field_text(blocks, name, settings)
        elif settings.errors == "skip":
            blocks = decoding.blank_bad_lines(blocks, scratch)
        return _without_first(start.offset - skipped, blocks)


def file_identity(path: Path) -> str:
    """A digest that tells a changed input of another kind, by the same rule as for a corpus."""
    if not path.is_file():
        raise InputError(f"{path} is {'not a regular file' if path.exists() else 'missing'}")
    size = path.stat().st_size
    return File(str(path), size).digest(whole=size <= _HASHED_WHOLE).hex()


def _without_first(size: int, blocks: Iterator[bytes]) -> Iterator[bytes]:
    """Reads past `size` bytes at once, so that progress does not count them again."""
    rest = b""
    while size > 0 and (block := next(blocks, None)) is not None:
        rest, size = block[size:], size - len(block)
    return itertools.chain([rest], blocks)
