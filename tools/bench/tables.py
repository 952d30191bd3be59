"""Measure the reading of text, tables and event logs. Each part runs alone.

reading   the CPU time of the one thread that reads, beside that of the threads that decode and tokenise
parsing   the speed from a table to its text, beside --released
formats   a whole count of the corpus in each format: the same pairs, and at what speed, beside --released
events    a shuffled log in Parquet, grouped and counted in 1G
"""

import argparse
import csv
import json
import lzma
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import xxhash

import glove_ooc
from glove_ooc.corpus import Corpus, tokenize
from glove_ooc.runtime.execution import Runtime
from glove_ooc.settings import TextSettings
from tools.measure import MIB, Measured, older, ours

LOG = ["--column", "item", "--group-by", "session", "--order-by", "time"]
TABLES = ("parquet", "arrow", "csv", "quoted.csv", "jsonl")
SESSION, ITEMS = 10, 1_000_000  # events in a session, and items in the shop
_STRIDE = 2_654_435_761  # a prime, so that its multiples visit every event once
# It runs in the folder of a checkout.
_PARSING = """
import collections, sys, time
CLOCKS = time.perf_counter, time.thread_time, time.process_time
try:
    from glove_ooc.corpus import Corpus
except ImportError:
    from glove_ooc.text import Corpus  # release 0.2.0
from glove_ooc.settings import TextSettings
from glove_ooc.runtime.execution import Runtime
for _ in range(int(sys.argv[2]) + 1):
    corpus, start = Corpus(sys.argv[1], TextSettings(column="text")), [clock() for clock in CLOCKS]
    collections.deque(corpus.pieces(4 << 20, ahead=corpus.ahead(Runtime(2 << 30, int(sys.argv[3])))), 0)
    print(*(clock() - earlier for clock, earlier in zip(CLOCKS, start)))
"""


def content(counts: Path) -> str:
    """A digest of a counts file's words and pairs."""
    opened, digests = glove_ooc.Counts(counts), [xxhash.xxh3_64() for _ in range(4)]
    digests[0].update(repr(list(opened.words())).encode())
    for batch in opened.batches():
        for digest, array in zip(digests[1:], batch, strict=True):
            digest.update(array.tobytes())
    return "".join(digest.hexdigest() for digest in digests)


def count(source: Path, *options: object, watch: bool = False) -> tuple[Measured, Path]:
    (output := source.with_name("counts.h5")).unlink(missing_ok=True)
    work = output.with_suffix(".h5.work") if watch else None
    return ours("count", source, "-o", output, *options, watch=work), output


def row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def figures(run: Measured) -> list[str]:
    return [f"{run.seconds:.1f} s", f"{run.cpu_seconds:.1f} s of CPU", f"{run.memory / MIB:,.0f} MiB"]


def lines_of(data: Path, corpus: str = "simplewiki") -> list[str]:
    return lzma.decompress((data / f"{corpus}.txt.xz").read_bytes()).decode().split("\n")[:-1]


def written(path: Path, lines: list[str], encoding: str = "utf-8") -> Path:
    """The lines as plain text, or as the column `text` of the table that the suffix names."""
    if path.suffix == ".parquet":
        pq.write_table(pa.table({"id": range(len(lines)), "text": lines}), path)
        return path
    if path.suffix == ".arrow":
        pa.feather.write_feather(pa.table({"id": range(len(lines)), "text": lines}), path, "uncompressed")
        return path
    with path.open("w", encoding=encoding, errors="ignore", newline="") as file:
        if path.suffix == ".csv":
            quoting = csv.QUOTE_ALL if ".quoted" in path.suffixes else csv.QUOTE_MINIMAL
            csv.writer(file, quoting=quoting).writerows([("id", "text"), *enumerate(lines)])
        elif path.suffix == ".jsonl":
            file.writelines(json.dumps({"id": k, "text": line}) + "\n" for k, line in enumerate(lines))
        else:
            file.writelines(f"{line}\n" for line in lines)
    return path


def thread_seconds(path: Path, settings: TextSettings, threads: int) -> tuple[float, float]:
    """The CPU time of the thread that reads a file, and of all the others, up to its tokens."""
    corpus, runtime = Corpus(path, settings), Runtime(2048 * MIB, threads)
    own, everyone = time.thread_time(), time.process_time()
    runtime.each(
        lambda piece: len(tokenize(piece, settings).ids), corpus.pieces(4 * MIB, ahead=corpus.ahead(runtime))
    )
    own = time.thread_time() - own
    return own, time.process_time() - everyone - own


def reading(folder: Path, arguments: argparse.Namespace) -> None:
    both = [{}, {"tokenizer": "words", "lowercase": True}, {"errors": "skip"}]
    cases = {
        "simplewiki": [*(("txt", o) for o in both), *((end, {"column": "text"}) for end in TABLES)],
        "kowiki": [*(("txt", o) for o in both), *(("txt", {"encoding": e}) for e in ("cp949", "utf-16"))],
    }
    row("file", "options", "the reading thread", "each other thread", "the reading thread's share")
    for corpus, forms in cases.items():
        lines = lines_of(arguments.data, corpus)
        for suffix, options in forms:
            settings = TextSettings(**options)
            path, size = (
                written(folder / f"{corpus}.{suffix}", lines, settings.encoding),
                len("\n".join(lines).encode()),
            )
            runs = [thread_seconds(path, settings, arguments.threads) for _ in range(arguments.repeats)]
            own, others = map(min, zip(*runs, strict=True))
            speeds = (f"{size / 1e6 / seconds:,.0f} MB/s" for seconds in (own, others))
            row(path.name, options, *speeds, f"{own / (own + others):.0%}")


def parsing(folder: Path, arguments: argparse.Namespace) -> None:
    def speeds(path: Path, checkout: Path) -> np.ndarray:
        command = [sys.executable, "-c", _PARSING, path, str(arguments.repeats), str(arguments.threads)]
        seconds = np.loadtxt(subprocess.check_output(command, cwd=checkout, text=True).splitlines())
        return path.stat().st_size / 1e6 / seconds.min(axis=0)

    lines, here = lines_of(arguments.data), Path(glove_ooc.__file__).parent.parent
    row("file", "MB/s by the clock", "by the reading thread's CPU time", "by all threads' CPU time")
    for path in (written(folder / f"a.{end}", lines) for end in TABLES if end.endswith(("csv", "jsonl"))):
        row(path.name, *(f"{speed:.0f}" for speed in speeds(path, here)))
        if arguments.released:
            row("released", *(f"{speed:.0f}" for speed in speeds(path, arguments.released)))


def formats(folder: Path, arguments: argparse.Namespace) -> None:
    def best(runs: list[Measured]) -> tuple[float, float]:
        return min(run.seconds for run in runs), min(run.cpu_seconds for run in runs)

    lines, plain, earlier = lines_of(arguments.data), None, folder / "released.h5"
    for path in (written(folder / f"a.{end}", lines) for end in ("txt", *TABLES)):
        options = [
            "--memory",
            "2G",
            "--threads",
            arguments.threads,
            *["--column", "text"] * (path.suffix != ".txt"),
        ]
        now, then = [], []
        for _ in range(arguments.repeats):
            run, counts = count(path, *options)
            now.append(run)
            if arguments.released:
                earlier.unlink(missing_ok=True)
                then.append(older(arguments.released, "count", path, "-o", earlier, *options))
        plain = plain or content(counts)
        cells = [
            "{:.2f} s, {:.2f} s of CPU".format(*best(now)),
            "the same pairs" if content(counts) == plain else "OTHER PAIRS",
        ]
        if then:
            ratios = (a / b for a, b in zip(best(now), best(then), strict=True))
            same = "the same bytes" if counts.read_bytes() == earlier.read_bytes() else "OTHER BYTES"
            cells += ["{:.2f} and {:.2f} x released".format(*ratios), same]
        row(path.name, *cells)
        path.unlink()


def items_of(events: np.ndarray) -> np.ndarray:
    """Each session stays near one item, and the low items are the popular ones."""

    def uniform(numbers: np.ndarray) -> np.ndarray:
        bits = (numbers.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
        return ((bits ^ bits >> np.uint64(31)) * np.uint64(0xBF58476D1CE4E5B9)) / 2.0**64

    return (ITEMS * uniform(events // SESSION) ** 3).astype(np.int64) + (30 * uniform(~events) ** 2).astype(
        np.int64
    )


def shuffled(size: int) -> Iterator[pa.Table]:
    for start in range(0, size, 1 << 20):
        events = (np.arange(start, min(size, start + (1 << 20)), dtype=np.uint64) * _STRIDE % size).astype(
            np.int64
        )
        times = pa.array(1_700_000_000_000 + 61_003 * events, pa.timestamp("ms"))
        yield pa.table({"session": events // SESSION, "time": times, "item": items_of(events)})


def write_log(path: Path, size: int) -> Path:
    with pq.ParquetWriter(path, next(shuffled(1)).schema) as writer:
        for table in shuffled(size):
            writer.write_table(table)
    return path


def events(folder: Path, arguments: argparse.Namespace) -> None:
    size, options = int(arguments.events), ["--memory", "1G", "--threads", arguments.threads]
    run, counts = count(write_log(folder / "log.parquet", size), *LOG, *options, watch=True)
    info = glove_ooc.info(counts)
    row(
        f"{info['tokens']:,} events",
        f"{info['pairs']:,} pairs",
        *figures(run),
        f"{run.disk / MIB:,.0f} MiB of disk",
    )
    if arguments.check:
        found = content(counts)
        with (folder / "sessions.txt").open("w") as file:
            for start in range(0, size, 100_000 * SESSION):
                items = items_of(np.arange(start, min(size, start + 100_000 * SESSION))).tolist()
                file.writelines(
                    " ".join(map(str, items[k : k + SESSION])) + "\n" for k in range(0, len(items), SESSION)
                )
        same = content(count(folder / "sessions.txt", *options)[1]) == found
        print("the sessions, written in order as text, give", "the same pairs" if same else "OTHER PAIRS")


def main() -> None:
    parts = {part.__name__: part for part in (reading, parsing, formats, events)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("data", type=Path, nargs="?", help="has simplewiki.txt.xz and kowiki.txt.xz")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument(
        "--repeats", type=int, default=3, help="of which `reading` and `formats` take the best"
    )
    parser.add_argument("--released", type=Path, help="an older checkout")
    parser.add_argument("--events", type=float, default=1e8)
    parser.add_argument("--check", action="store_true", help="count the log's sessions as text too")
    parser.add_argument("--folder", type=Path, help="where the files go")
    arguments = parser.parse_args()
    if not arguments.data and arguments.part != "events":
        parser.error(f"{arguments.part} needs the data folder")
    with tempfile.TemporaryDirectory(dir=arguments.folder) as folder:
        parts[arguments.part](Path(folder), arguments)


if __name__ == "__main__":
    main()
