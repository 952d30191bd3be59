"""Test sets, read as they are published: analogies, rated pairs of words or sentences, and sessions."""

import codecs
import io
import re
import statistics
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from glove_ooc.errors import InputError
from glove_ooc.runtime.execution import Runtime
from glove_ooc.scoring.columns import SetColumns, find_columns, number
from glove_ooc.settings import SetKind, SetSettings, TextSettings
from glove_ooc.storage.inputs import opened_content, reading
from glove_ooc.tabular import ReaderMemory, Wanted, read_table
from glove_ooc.tabular.arrays import each_cell
from glove_ooc.tabular.cells import as_labels
from glove_ooc.tabular.dialects import DELIMITERS, split_line, split_record
from glove_ooc.tabular.formats import TableKind, table_kind
from glove_ooc.tabular.memory import PYARROW_BYTES
from glove_ooc.units import KIB
from glove_ooc.vectors.formats.parsing import NUMBER, LineBlock, check_utf8, is_fraction
from glove_ooc.vectors.formats.recognition import SIZES
from glove_ooc.words import unescaped

_MEMORY_PER_BYTE, _MEMORY_PER_LINE = 20, 420  # while a set's lines and cells are Python objects
_SAMPLE_BYTES, _SAMPLE_LINES = 256 * KIB, 1000
_RECORD_LINES = 20  # the most that a row of CSV may span
_NEIGHBOURS_HEADER = ["word", "neighbour", "similarity"]  # of our own TSV, whose formulas are escaped
_SENTENCE_WORDS = 4  # the names of things mostly have fewer
_NEXT_ITEM = re.compile(r"(next|target)([ _]?item)?", re.IGNORECASE)
_EXPECTED = {
    "analogy": "four words",
    "similarity": "two words and a score",
    "sentences": "two sentences and a score",
    "sessions": "a session and its next item",
}
_AS_FOUND = SetSettings()


@dataclass(frozen=True, slots=True)
class Question:
    # A pair of words or sentences; a session's last item and the next; or a is to b as c is to d.
    words: tuple[str, ...]
    rating: float = 0.0
    section: str = ""


@dataclass
class EvaluationSet:
    path: Path
    kind: SetKind
    items: list[Question] = field(default_factory=list)
    unreadable: list[int] = field(default_factory=list)  # line numbers


@dataclass(frozen=True, slots=True)
class _Line:
    number: int
    section: str
    text: str


def read_set(path: Path, runtime: Runtime, settings: SetSettings = _AS_FOUND) -> EvaluationSet:
    lines = [line.strip(" \n") for line in _with_whole_records(_text(path, runtime))]
    # Only analogies have headings. Comments name the sections of a set that has none.
    headed = any(line.startswith(": ") for line in lines)
    return _read(path, list(_item_lines(lines, ": " if headed else "#")), headed, settings, runtime)


def _read(
    path: Path, lines: list[_Line], headed: bool, settings: SetSettings, runtime: Runtime
) -> EvaluationSet:
    if not lines:
        raise InputError(f"{path} is not a test set: it holds no items")
    sessions = settings.kind == "sessions" or len(settings.named_columns) == 2
    if sessions or (not settings.kind and not settings.columns and _holds_sessions(lines)):
        found = _read_sessions(path, lines, settings)
    else:
        found = _read_table(path, lines, headed, settings, runtime)
    expected = _EXPECTED[found.kind]
    if len(found.items) < max(1, len(found.unreadable)):
        place = f"{path}, line {found.unreadable[0]}" if found.unreadable else f"{path} has no items"
        raise InputError(f"{place}: expected {expected} on most lines; --columns can say where they are")
    if found.unreadable:
        runtime.report.warn(
            f"{path}: skipped {len(found.unreadable):,} of its lines for not holding {expected},"
            f" first line {found.unreadable[0]}"
        )
    if found.kind == "sessions":
        _leave_out_repeats(found, runtime)
    return found


def _text(path: Path, runtime: Runtime) -> str:
    if path.is_dir():
        raise InputError(
            f"{path} is a folder, not a test set: to score a further model, give it to --compare"
        )
    with opened_content(path) as content:
        if table_kind(content, TextSettings()) in (TableKind.JSON, TableKind.PARQUET, TableKind.ARROW):
            return _typed_text(path, runtime)
    with reading(path) as stream:
        data = stream.read(_SAMPLE_BYTES)
        if _holds_vectors(data):
            raise InputError(
                f"{path} is a vector file, not a test set: to score it too, give it to --compare"
            )
        data += stream.read(runtime.room // _MEMORY_PER_BYTE)
    lines = max(data.count(b"\n"), data.count(b"\r"))
    runtime.require(
        len(data) * _MEMORY_PER_BYTE + lines * _MEMORY_PER_LINE, f"the test set {path}, if that is one,"
    )
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise InputError(f"{path} is UTF-16: save the set as UTF-8")
    if b"\0" in data:
        raise InputError(f"{path} is not text: save the set as CSV or TSV, in UTF-8")
    check_utf8(LineBlock(path, 1, data), "save the set as UTF-8")
    return data.decode("utf-8-sig")


def _typed_text(path: Path, runtime: Runtime) -> str:
    """Write out a table of JSON Lines, Parquet or Arrow as TSV with every cell quoted."""
    (memory := ReaderMemory()).begin(runtime, 0)
    room, lines, size = runtime.less(PYARROW_BYTES + memory.settle()), list[bytes](), 0
    for rows in read_table(path, Wanted(None, TextSettings(), require=memory.require)):
        header = [] if lines else [[name.encode() for name in rows.names or ()]]
        if header and b"vector" in header[0]:
            raise InputError(
                f"{path} is a vector file, not a test set: to score it too, give it to --compare"
            )
        columns = (each_cell(as_labels(rows.text(k).text)) for k in range(len(rows.columns)))
        for cells in (*header, *zip(*columns, strict=True)):
            lines.append(b"\t".join(b'"%s"' % cell.replace(b'"', b'""') for cell in cells))
            size += len(lines[-1]) * _MEMORY_PER_BYTE + _MEMORY_PER_LINE
        room.require(size, f"the test set {path}, if that is one,")
    return b"\n".join(lines).decode()


def _with_whole_records(text: str) -> list[str]:
    """Split text into lines. Those of a quoted cell of CSV join its first, and leave blank lines behind."""
    lines = list(io.StringIO(text, newline=None))
    opening = re.compile(r'(^|[,;])"([^"]|"")*+$')
    for start in (k for k, line in enumerate(lines) if "\t" not in line and opening.search(line)):
        following = "".join([*lines[start : start + _RECORD_LINES], "\n"]).encode()
        fields, end = max(
            (split_record(following, 0, each) for each in (b",", b";")), key=lambda found: len(found[0])
        )
        if len(fields) > 2:
            count = following.count(b"\n", 0, end)
            lines[start : start + count] = [
                " ".join(following[:end].decode().split("\n")),
                *[""] * (count - 1),
            ]
    return lines


def _holds_vectors(sample: bytes) -> bool:
    if sample.startswith((b"\x89HDF", b"\x93NUMPY", b"\xba\x16\x4f\x2f")):  # the last is fastText's
        return True
    sizes = SIZES.match(sample)
    rows = [line.split() for line in sample[sizes.end() if sizes else 0 :].splitlines()[:9] if line.strip()]
    if sizes:
        binary = b"\0" in sample or "\ufffd" in sample[:KIB].decode(errors="replace")[:-1]
        return binary or any(len(row) == int(sizes[2]) + 1 for row in rows[:1])
    numbers = all(len(row) > 2 and all(map(NUMBER.fullmatch, row[1:])) for row in rows)
    return numbers and 2 * sum(is_fraction(row[1]) for row in rows) > len(rows)


def _item_lines(lines: list[str], heading: str) -> Iterator[_Line]:
    """Return the lines that are not blank, headings or comments."""
    section = ""
    for place, line in enumerate(lines, 1):
        if line.startswith(heading):
            section = line.strip(f"{heading} \t,;")
        elif line.strip(" \t,;|") and not line.lstrip('"').startswith("#"):
            yield _Line(place, section, line)


def _holds_sessions(lines: list[_Line]) -> bool:
    """Tell whether each line has some items, a tab and one more, in lengths that no other set has."""
    rows = [line.text.strip().split("\t") for line in lines[:_SAMPLE_LINES]]
    lengths = [len(row[0].split()) for row in rows if len(row) == 2 and len(row[1].split()) == 1]
    if 10 * len(lengths) < 9 * len(rows):
        return False
    usual, count = Counter(lengths).most_common(1)[0]
    return usual > 3 or 10 * count < 9 * len(lengths) or bool(_NEXT_ITEM.fullmatch(rows[0][-1]))


def _read_sessions(path: Path, lines: list[_Line], settings: SetSettings) -> EvaluationSet:
    """Keep the last two items of each line."""
    found, separator = EvaluationSet(path, "sessions"), _separator(lines, 2)
    columns = None
    if settings.columns:
        columns = find_columns(
            path, [_split(line.text, separator) for line in lines[:_SAMPLE_LINES]], settings
        )
    for line in lines[columns.first_row if columns else 0 :]:
        row = _split(line.text, separator)
        row = [cell for k in columns.words for cell in row[k : k + 1]] if columns else row
        row = list(filter(None, row))
        if line is lines[0] and row and _NEXT_ITEM.fullmatch(row[-1]):
            continue
        if len(row) > 1:
            items = " ".join(row).split()
            found.items.append(Question((items[-2], items[-1])))
        else:
            found.unreadable.append(line.number)
    return found


def _leave_out_repeats(found: EvaluationSet, runtime: Runtime) -> None:
    """Leave out the cases whose next item repeats the last, since an item is not its own neighbour."""
    kept = [item for item in found.items if item.words[0] != item.words[1]]
    if not kept:
        raise InputError(
            f"{found.path}: each session's next item is its last one, so there is nothing to score"
        )
    if repeats := len(found.items) - len(kept):
        runtime.report.say(
            f"{found.path}: left out {repeats:,} sessions whose next item repeats the last one"
        )
    found.items = kept


def _separator(lines: list[_Line], least: int) -> str:
    """Find the first separator that gives most lines this many cells or more. Empty is white space."""
    sample = [line.text for line in lines[:_SAMPLE_LINES]]
    for separator in DELIMITERS:
        if 2 * sum(sum(map(bool, _split(text, separator))) >= least for text in sample) >= len(sample):
            return separator
    return ""


def _split(text: str, separator: str) -> list[str]:
    separator = separator or " " * ('" "' in text)  # as R writes a table
    return (
        [cell.decode().strip() for cell in split_line(text.encode(), separator.encode())]
        if separator
        else text.split()
    )


def _table(lines: list[_Line], separator: str) -> list[list[str]]:
    """Split each line into cells. An empty cell keeps its place, so that the next one is not taken for it."""
    rows = [_split(line.text, separator) for line in lines]
    filled = [sum(map(bool, row)) for row in rows]
    width = statistics.mode(filled)
    if separator == "\t" and len({len(row) for row, n in zip(rows, filled, strict=True) if n == width}) > 1:
        # Runs of tabs line the columns up.
        rows = [list(filter(None, row)) if n == width else row for row, n in zip(rows, filled, strict=True)]
    typed = (line.text.split() if len(row) == 1 else row for line, row in zip(lines, rows, strict=True))
    return list(typed)


def _read_table(
    path: Path, lines: list[_Line], headed: bool, settings: SetSettings, runtime: Runtime
) -> EvaluationSet:
    separator = _separator(lines, 3)
    rows = _table(lines, separator)
    if rows[0] == _NEIGHBOURS_HEADER and path.suffix != ".parquet":
        rows = [[*map(unescaped, row[:2]), *row[2:]] for row in rows]
    columns = find_columns(path, rows[:_SAMPLE_LINES], settings, headed)
    if columns.doubt:
        runtime.report.warn(f"{path}: {columns.doubt}")
    found = EvaluationSet(path, "analogy" if columns.rating is None else "similarity")
    for line, row in zip(lines[columns.first_row :], rows[columns.first_row :], strict=True):
        if item := _question(row, columns, line.section, spaced=not separator):
            found.items.append(item)
        else:
            found.unreadable.append(line.number)
    if found.kind == "similarity" and found.items:
        length = statistics.median(len(text.split()) for item in found.items for text in item.words)
        found.kind = settings.kind or (
            "sentences" if columns.sentences or length >= _SENTENCE_WORDS else found.kind
        )
    return found


def _question(row: list[str], columns: SetColumns, section: str, spaced: bool) -> Question | None:
    words = tuple(row[k] for k in columns.words if k < len(row) and row[k])
    if len(words) < len(columns.words):
        return None
    if columns.rating is None:
        if any(row[columns.width :]):
            return None
        named = row[columns.section :][:1] if columns.section is not None else []
        return Question(words, section="".join(named) or section)
    if spaced and columns.fixed and len(row) < columns.width:  # spaces do not show which value is missing
        return None
    rating = number(row[columns.rating]) if columns.rating < len(row) else None
    return None if rating is None else Question(words, rating)
