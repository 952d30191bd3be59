"""Tables of huge pages, huge cells and long values that repeat, for the sweep of memory budgets."""

import json
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq

TEXT = "--column x --min-count 1"
LOG = f"{TEXT} --group-by user --order-by time"
_LONG = "a long text " * 20_000


def _repeated(long: str, times: int) -> pa.Array:
    """Short texts, and then a long one many times."""
    return pa.DictionaryArray.from_arrays([0] * 5000 + [1] * times, ["a", long])


def _lists(lengths: list[int]) -> pa.Array:
    return pa.LargeListArray.from_arrays(np.cumsum([0, *lengths]), np.arange(sum(lengths)) % 3)


def _lines(count: int) -> list[str]:
    return [f"line {k % 1000} of many " * 50 for k in range(count)]


def _parquet(values: Callable[[], object], **options: object) -> Callable[[Path], None]:
    return lambda path: pq.write_table(pa.table({"x": values()}), path, store_schema=False, **options)


def _feather(values: Callable[[], object], compression: str) -> Callable[[Path], None]:
    return lambda path: pa.feather.write_feather(
        pa.table({"x": values()}), path, compression, chunksize=1 << 30
    )


def _text(*parts: tuple[Callable[[], str], int]) -> Callable[[Path], object]:
    return lambda path: path.write_text("".join(part() * times for part, times in parts), "utf-8")


def _long_names(path: Path) -> None:
    names = _repeated("x" * 200_000, 400)
    pq.write_table(pa.table({"x": names, "user": names, "time": range(len(names))}), path, store_schema=False)


# By name: the options that read each, and its writer.
TABLES = {
    "repeated.parquet": (TEXT, _parquet(lambda: _repeated(_LONG, 1600))),
    "repeated-prefix.parquet": (
        TEXT,
        _parquet(
            lambda: _repeated(_LONG, 800).dictionary_decode(),
            use_dictionary=False,
            column_encoding="DELTA_BYTE_ARRAY",
        ),
    ),
    "one-list.parquet": (TEXT, _parquet(lambda: _lists([20_000_000]))),
    "late-lists.parquet": (TEXT, _parquet(lambda: _lists([1] * 100_000 + [100_000] * 300))),
    "one-cell.parquet": (TEXT, _parquet(lambda: ["a", _LONG * 250])),
    "one-page.parquet": (
        TEXT,
        _parquet(
            lambda: _lines(120_000), data_page_size=1 << 30, max_rows_per_page=1 << 30, use_dictionary=False
        ),
    ),
    "one-batch.arrow": (TEXT, _feather(lambda: _lines(300_000), "uncompressed")),
    "one-batch-zstd.arrow": (TEXT, _feather(lambda: _lines(150_000), "zstd")),
    "repeated.arrow": (TEXT, _feather(lambda: _repeated(_LONG, 1000), "lz4")),
    "tiny-rows.csv": (TEXT, _text((lambda: "id,x\n", 1), (lambda: '1,"a"\n', 5_000_000))),
    "long-records.csv": (TEXT, _text((lambda: "id,x\n", 1), (lambda: f'1,"{_LONG * 60}"\n', 6))),
    "open-quotes.tsv": (TEXT, _text((lambda: 'id\tx\n1\t"a\n', 1), (lambda: f"2\t{_LONG}\n", 200))),
    "long-records.jsonl": (TEXT, _text((lambda: json.dumps({"x": "é " * 2_000_000}) + "\n", 6))),
    "long-lists.jsonl": (TEXT, _text((lambda: json.dumps({"x": [1, "a"] * 1_000_000}) + "\n", 3))),
    "tiny-names.txt": ("--delimiter ,", _text((lambda: "a,b,c,d\n", 1_500_000))),
    "long-names.parquet": (LOG, _long_names),
    "one-group.csv": (LOG, _text((lambda: "user,x,time\n", 1), (lambda: "1,a,1\n1,b,2\n", 2_500_000))),
}
