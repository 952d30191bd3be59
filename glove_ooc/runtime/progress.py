"""Messages and progress on standard error: a bar on a terminal, occasional plain lines in a log."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator

from tqdm import tqdm

from glove_ooc.runtime.streams import printable, tell

_FIRST_LINE_SECONDS = 5
_LONGEST_SILENCE = 300


def _on_terminal() -> bool:
    return bool(sys.stderr) and not sys.stderr.closed and sys.stderr.isatty()


class Reporter:
    """What a command tells its user while it works."""

    def __init__(self, quiet: bool) -> None:
        self.quiet = quiet

    def say(self, message: str) -> None:
        if not self.quiet:
            with tqdm.external_write_mode(sys.stderr) if _on_terminal() else contextlib.nullcontext():
                tell(printable(message))

    def warn(self, message: str) -> None:
        self.say(f"warning: {message}")

    @contextlib.contextmanager
    def progress(
        self, label: str, total: int | None, unit: str, done: int = 0
    ) -> Iterator[Callable[[int], object]]:
        """Yield a function that takes the amount just finished. `total` is None if unknown."""
        if self.quiet or not _on_terminal():
            yield self._log_lines(label, total, unit, done)
            return
        with tqdm(
            desc=label, total=total, initial=done, unit=f" {unit}", unit_scale=True, leave=False, delay=0.3
        ) as bar:
            yield bar.update

    def _log_lines(self, label: str, total: int | None, unit: str, before: int) -> Callable[[int], None]:
        started, done, due = time.monotonic(), before, float(_FIRST_LINE_SECONDS)

        def advance(amount: int) -> None:
            nonlocal done, due
            done += amount
            elapsed = time.monotonic() - started
            if elapsed < due or done == before:
                return
            due = elapsed + min(elapsed, _LONGEST_SILENCE)
            rate = (done - before) / elapsed
            line = f"{label}: {tqdm.format_sizeof(done)} {unit}, {tqdm.format_sizeof(rate)} {unit}/s"
            if total:
                line += f", {done / total:.0%}, {tqdm.format_interval(max(0, total - done) / rate)} left"
            self.say(line)

        return advance
