"""Writing corpora and tables, and reading them back as tokens."""

import csv
import io
import json
import random
import tarfile
import zipfile

import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
from xopen import xopen

from glove_ooc.corpus import LINE_END, Corpus, Cursor, tokenize
from glove_ooc.runtime.execution import Runtime
from glove_ooc.runtime.progress import Reporter
from glove_ooc.settings import TextSettings
from tests.helpers.text_twin import gather

ARCHIVES = ["zip", "tar", "tar.gz", "tar.xz"]
LOG = {"column": "item", "group_by": "user", "order_by": "time"}


def read(source, piece_bytes=1 << 16, **options):
    settings = TextSettings(**options)
    return gather(Corpus(source, settings).pieces(piece_bytes), settings)


def grouped(source, folder, room=1 << 30, threads=1, **options):
    """Read an event log, which is sorted in `folder`."""
    corpus = Corpus(source, TextSettings(**{**LOG, **options}))
    with corpus.grouped(Cursor(), folder, runtime := Runtime(room, threads, Reporter(quiet=False))):
        return gather(corpus.pieces(500, scratch=folder, ahead=corpus.ahead(runtime)), corpus.settings)


def lines_of(source, **options):
    """The tokens of each line or record, even of an empty one."""
    settings, found = TextSettings(**options), [[]]
    for piece in Corpus(source, settings, one_line_each=True).pieces(3):
        tokens = tokenize(piece, settings)
        for local in tokens.ids.tolist():
            found.append([]) if local == LINE_END else found[-1].append(tokens.words[local])
    return found[:-1]


def random_log(seed, size=600):
    rng = random.Random(seed)
    users = ["7", "007", *(f"user {k}" for k in range(30))]
    return {
        "user": rng.choices(users, [40] + [1] * 31, k=size),
        "time": [rng.choice([None, *range(-5, 15)]) for _ in range(size)],
        "item": [f"i{rng.randrange(25)}" for _ in range(size)],
    }


def write(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    with xopen(path, "wb", threads=0) as file:
        file.write(data.encode() if isinstance(data, str) else data)
    return path


def packed(path, files):
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, data in reversed(files.items()):
                archive.writestr(name, data)
        return path
    with tarfile.open(fileobj=(stored := io.BytesIO()), mode="w") as archive:
        for name, data in files.items():
            (member := tarfile.TarInfo(f"./{name}")).size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return write(path, stored.getvalue())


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
