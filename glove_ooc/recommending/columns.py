"""Reading histories with the columns of the table that the vectors were made from."""

import os
from collections.abc import Mapping
from contextlib import closing
from typing import Any

from glove_ooc.corpus import CorpusSource, Cursor
from glove_ooc.corpus.files import File, find_files
from glove_ooc.corpus.open_files import open_files
from glove_ooc.corpus.read_ahead import Ahead
from glove_ooc.settings import TextSettings
from glove_ooc.storage.archives import Content
from glove_ooc.tabular.dialects import DELIMITERS
from glove_ooc.tabular.formats import named_kind, table_kind
from glove_ooc.tabular.frames import is_frame
from glove_ooc.vectors.source import Source

COLUMN_OPTIONS = ("column", "group_by", "order_by", "time_format", "missing")


def with_own_columns(
    given: Mapping[str, Any], vectors: Source, histories: CorpusSource, *, sessions: bool
) -> dict[str, Any]:
    """Add the columns of the vectors' own table, if the histories are a table and no --column is given.

    Only a score needs the same `sessions`. A user's list follows from all of their history.
    """
    own = vectors.text
    if not (own and own.column) or "column" in given:
        return dict(given)
    first = histories[0] if isinstance(histories, list | tuple) and histories else histories
    name = os.fspath(first) if isinstance(first, str | os.PathLike) else None
    if name and os.path.isfile(name):  # noqa: PTH113 - it may be a line, too long for a path
        is_table, delimited = _look_at(name, own, given)
    elif name:
        is_table = delimited = named_kind(name) is not None or os.path.isdir(name)  # noqa: PTH112
    else:
        is_table, delimited = is_frame(histories) or isinstance(first, Mapping), False
    if not is_table:
        return dict(given)
    keys = [*COLUMN_OPTIONS, *["delimiter"] * delimited, *["session_gap"] * sessions]
    return {key: value for key in keys if (value := getattr(own, key)) is not None} | dict(given)


def _look_at(name: str, own: TextSettings, given: Mapping[str, Any]) -> tuple[bool, bool]:
    """Tell whether a file is a table, and whether it has the --delimiter of the vectors' own.

    A log may have any name, such as ratings.dat. Its rows would pass for histories if its ids are numbers.
    """
    settings = TextSettings.pick({key: given[key] for key in given.keys() & {"encoding", "include"}})
    files = [each for each in find_files([name], (), settings) if isinstance(each, File)]
    with closing(open_files(files, Cursor(), settings, None, Ahead())) as found:
        if (opened := next(found, None)) is None:
            return False, False
        assert isinstance(opened.file, Content)
        kind, start = table_kind(opened.file, settings), opened.file.prefix
    line = start.decode(settings.encoding, "ignore").lstrip("\r\n").partition("\n")[0]
    if kind is None and given.get("delimiter", own.delimiter) != own.delimiter:
        return False, False  # its lines are lists of names
    delimited = bool(own.delimiter and own.delimiter in line and not (kind and kind.is_binary))
    return kind is not None or delimited or any(each in line for each in DELIMITERS), delimited
