"""Writing corpora and tables, and reading them back as tokens."""

import csv
import io
import json

import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
from xopen import xopen

from glove_ooc.corpus import Corpus
from glove_ooc.settings import TextSettings
from tests.helpers.text_twin import gather


def read(source, piece_bytes=1 << 16, **options):
    settings = TextSettings(**options)
    return gather(Corpus(source, settings).pieces(piece_bytes), settings)


def write(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    with xopen(path, "wb", threads=0) as file:
        file.write(data.encode() if isinstance(data, str) else data)
    return path


def written(path, columns, **options):
    """A table as the usual library writes it for that suffix."""
    table, suffix = pa.table(columns), path.name.split(".")[1]
    if suffix == "parquet":
        pq.write_table(table, path, **options)
    elif suffix == "feather":
        pa.feather.write_feather(table, path, **options)
    elif suffix == "arrow":
        with pa.ipc.new_stream(path, table.schema) as stream:
            stream.write_table(table, 2)
    elif suffix == "jsonl":
        write(path, "".join(json.dumps(row, default=str) + "\n" for row in table.to_pylist()))
    else:
        writer = csv.writer(text := io.StringIO(), **{"delimiter": ",\t"[suffix == "tsv"], **options})
        writer.writerows([table.column_names, *(row.values() for row in table.to_pylist())])
        write(path, text.getvalue())
    return path
