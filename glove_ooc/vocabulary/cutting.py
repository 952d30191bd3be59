"""Cutting new text as the corpus of some vectors was cut: into tokens, with its phrases joined."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass
from typing import TypeVar

from glove_ooc.corpus import Piece, Tokens, tokenize
from glove_ooc.runtime.execution import Runtime
from glove_ooc.settings import TextSettings
from glove_ooc.vocabulary.phrases import Phrases

Note = TypeVar("Note")
Result = TypeVar("Result")


@dataclass(frozen=True)
class TextCutter:
    """Tokens wait at two steps, before and after phrases are matched. Each step may take the room."""

    settings: TextSettings
    phrases: Phrases
    runtime: Runtime
    bytes_each: int  # for a piece at either step

    def map(
        self,
        function: Callable[[Tokens, Note], Result],
        pieces: Iterable[Piece],
        note: Callable[[Piece], Note],
        taken: int,
        runtime: Runtime,
        bytes_each: int | Callable[[Tokens], int],
    ) -> Generator[tuple[Result, int]]:
        """Apply `function` on threads, within `runtime`, to each piece's tokens and what `note` keeps of it.

        A result comes with the tokens after the piece that its last phrase has `taken`, from which to resume.
        """
        notes, cores = deque[Note](), threading.Semaphore(runtime.threads)

        def noted(piece: Piece) -> Piece:
            notes.append(note(piece))
            return piece

        def split(piece: Piece) -> Tokens:
            with cores:
                return tokenize(piece, self.settings)

        def apply(item: tuple[Tokens, int, Note]) -> tuple[Result, int]:
            with cores:
                return function(item[0], item[2]), item[1]

        tokens = self.runtime.map(split, map(noted, pieces), self.bytes_each)
        joined: Iterable[tuple[Tokens, int]] = ((some, 0) for some in tokens)
        if len(self.phrases.words):
            joined = self.phrases.join_pieces(tokens, self.runtime, self.bytes_each, taken)
        items = ((*some, notes.popleft()) for some in joined)
        return runtime.map(
            apply, items, (lambda item: bytes_each(item[0])) if callable(bytes_each) else bytes_each
        )
