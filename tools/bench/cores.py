"""Measure how well each stage would use 64 cores, beside another checkout. Linux only.

For each stage this gives the CPU time on 64 threads, the share of it that the busiest thread took, the time
foreseen on 64 cores (see foresee.py), and the CPU time on two threads. A machine with eight cores or more
gives the real times on 1, 2, 4 ... threads instead. For the epochs, see simulate_threads.py.

--check tries the method on work whose answer is known.
"""

import argparse
import itertools
import os
import shutil
import tempfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

import glove_ooc
from tools.bench.foresee import CORES, Usage, foresee
from tools.bench.tables import LOG, write_log
from tools.measure import MIB, Measured, ours

STAGES = {
    "count": "count {corpus} -o {out}/counts.h5 --preset words",
    "layout": "train {counts} -o {out}/model --epochs 1",
    "export": "export {model} -o {out}/vectors.txt --counts {counts} --subwords",
    "phrases": "vocab {corpus} -o {out}/words.txt --preset words --phrases 2",
    "parquet": "count {table} -o {out}/counts.h5 --preset words --column text",
    "events": f"count {{log}} -o {{out}}/counts.h5 {' '.join(LOG)}",
    "neighbours": "neighbours {store} -o {out}/near.tsv --of {words}",
    "embed": "embed {store} {corpus} -o {out}/documents.npy",
}
_MANY_CORES = 8
_ASKED_WORDS = 20_000  # whose neighbours are listed
_EVENTS = 20_000_000
_COMPILING = "compiling kernels"  # a run that says this is repeated

# Runs a command, and makes a step of each bar of progress. The command ends when the step `last` would begin.
_COMMAND = """
from glove_ooc.cli import main
from glove_ooc.runtime.progress import Reporter
last, progress, say = sys.argv.pop(1), Reporter.progress, Reporter.say
if last:  # a `fit` has loaded its first kernel, which takes longest, well before its layout
    import numpy
    from glove_ooc.sort.records import Records, sort
    sort(Records(*numpy.eye(2, dtype="u8")))
def noted(self, label, *arguments, **options):
    if last and label.startswith(last):
        os._exit(0)
    step(label)
    return progress(self, label, *arguments, **options)
def said(self, message):
    if message.startswith("compiling"):
        step(message)
    say(self, message)
Reporter.progress, Reporter.say = noted, said
main()
"""

_KNOWN_WORK = """
import hashlib
from concurrent.futures import ThreadPoolExecutor
data = bytes(1 << 20)
def work(seconds, holds_gil=False):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(range(1000)) if holds_gil else hashlib.md5(data)
def on_threads(threads, function):
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(lambda _: function(), range(threads)))
step("work")
"""
_KNOWN_ANSWERS = {  # the work, and the seconds that it takes with a core for each thread
    "one thread": ("work(1)", 1.0),
    "8 threads": ("on_threads(8, lambda: work(0.5))", 0.5),
    "64 threads": ("on_threads(64, lambda: work(0.1))", 0.1),
    "64 threads that hold the GIL": ("on_threads(64, lambda: work(0.02, True))", 1.28),
    "16 threads that hold it a fifth of the time": (
        "on_threads(16, lambda: [(work(0.04), work(0.01, True)) for _ in range(4)])",
        0.68,
    ),
    "one thread and 16 by turns": (
        "for _ in range(3): work(0.1); on_threads(16, lambda: work(0.1))",
        0.6,
    ),
}


def check() -> None:
    print(f"{'work':46}{'CPU, s':>8}{'known, s':>10}{'foreseen, s':>13}")
    for name, (program, known) in _KNOWN_ANSWERS.items():
        usage = foresee(_KNOWN_WORK + program)["work"]
        print(f"{name:46}{usage.cpu_seconds:8.2f}{known:10.2f}{usage.foreseen_seconds:13.2f}", flush=True)


def _write_table(corpus: Path, table: Path) -> None:
    with corpus.open() as text, pq.ParquetWriter(table, pa.schema({"text": pa.string()})) as writer:
        while lines := text.readlines(64 * MIB):
            writer.write_table(pa.table({"text": [line.removesuffix("\n") for line in lines]}))


class Workplace:
    """A corpus, and a folder for the counts, model and vector store that later stages start from."""

    def __init__(self, corpus: Path, folder: Path, memory: str) -> None:
        self._memory = memory
        self._paths = {
            "corpus": corpus,
            **{name: folder / name for name in ("counts", "model", "store", "words", "out")},
            **{name: folder / f"{name}.parquet" for name in ("table", "log")},
        }

    def arguments(self, stage: str, threads: int) -> list[object]:
        """Make the stage's inputs if they are missing, empty its output folder, and return its command."""
        corpus, counts, model, store, words, out, table, log = self._paths.values()
        if "{table}" in STAGES[stage] and not table.exists():
            _write_table(corpus, table)
        if "{log}" in STAGES[stage] and not log.exists():
            write_log(log, _EVENTS)
        needs_store = "{store}" in STAGES[stage] and not store.exists()
        if ("{counts}" in STAGES[stage] or needs_store) and not counts.exists():
            ours("count", corpus, "-o", counts, "--preset", "words")
        if ("{model}" in STAGES[stage] or needs_store) and not model.exists():
            ours("train", counts, "-o", model, "--epochs", 1)
        if needs_store:
            ours("export", model, "-o", store, "--format", "table", "--counts", counts)
        if "{words}" in STAGES[stage] and not words.exists():
            ours("vocab", corpus, "-o", words, "--preset", "words", "--max-vocab", _ASKED_WORDS)
        shutil.rmtree(out, ignore_errors=True)
        out.mkdir(parents=True)
        command = [word.format(**self._paths) for word in STAGES[stage].split()]
        return [*command, "--threads", threads, "--memory", self._memory]

    def steps(self, stage: str, threads: int, checkout: Path) -> dict[str, Usage]:
        """Run a stage. The layout is a part of `train`, and every other stage is a whole process."""
        last = "training" if stage == "layout" else ""
        steps = foresee(_COMMAND, last, *self.arguments(stage, threads), cwd=checkout)
        if any(name.startswith(_COMPILING) for name in steps):
            steps = foresee(_COMMAND, last, *self.arguments(stage, threads), cwd=checkout)
        return {name: usage for name, usage in steps.items() if not last or name.startswith("laying out")}

    def timed(self, stage: str, threads: int, checkout: Path) -> Measured:
        """Run a stage as a whole process. So the layout comes with its one epoch."""
        run = ours(*self.arguments(stage, threads), cwd=checkout)
        return ours(*self.arguments(stage, threads), cwd=checkout) if _COMPILING in run.log else run


def _row(name: str, usage: Usage) -> str:
    figures = f"{usage.cpu_seconds:9.1f}{usage.busiest_share:16.0%}{usage.foreseen_seconds:13.2f}"
    return f"{name:36}{figures}{usage.cores_in_use:14.1f}"


def foreseen_times(place: Workplace, checkouts: dict[str, Path], given: argparse.Namespace) -> None:
    print(f"{f'on {CORES} threads':36}   CPU, s  busiest thread  foreseen, s  cores in use  CPU on 2, s")
    for stage, (side, checkout) in itertools.product(given.stages, checkouts.items()):
        steps = place.steps(stage, CORES, checkout)
        row = _row(f"{stage}, {side}", sum(steps.values(), Usage()))
        if not given.steps:
            row += f"{sum(place.steps(stage, 2, checkout).values(), Usage()).cpu_seconds:13.1f}"
        print(row, flush=True)
        for name, usage in steps.items() if given.steps else ():
            print(_row(f"    {name}", usage), flush=True)


def real_times(place: Workplace, checkouts: dict[str, Path], stages: list[str], cores: int) -> None:
    curve = sorted({cores, *(1 << power for power in range(cores.bit_length()))})
    print(f"{'seconds (CPU seconds) on threads':36}" + "".join(f"{threads:>16}" for threads in curve))
    for stage, (side, checkout) in itertools.product(stages, checkouts.items()):
        runs = (place.timed(stage, threads, checkout) for threads in curve)
        cells = (f"{run.seconds:.1f} ({run.cpu_seconds:.0f})".rjust(16) for run in runs)
        print(f"{stage}, {side}".ljust(36) + "".join(cells), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus", type=Path, nargs="?", help="plain text")
    parser.add_argument("--check", action="store_true", help="try the method, and need no corpus")
    parser.add_argument("--stages", nargs="+", choices=STAGES, default=["count", "layout", "export"])
    parser.add_argument("--released", type=Path, help="an older checkout")
    parser.add_argument("--memory", default="16G")
    parser.add_argument("--steps", action="store_true", help="show each step, and skip the runs on 2 threads")
    parser.add_argument("--keep", type=Path, help="a folder that keeps this corpus's counts and model")
    parser.add_argument("--real", action="store_true", help="give real times, however few the cores are")
    given = parser.parse_args()
    if given.check:
        check()
        return
    if not given.corpus:
        parser.error("give a corpus, or --check")
    roots = {"ours": Path(glove_ooc.__file__).parent.parent, "released": given.released}
    checkouts = {side: root.resolve() for side, root in roots.items() if root}
    cores = len(os.sched_getaffinity(0))
    with tempfile.TemporaryDirectory() as temporary:
        folder = (given.keep or Path(temporary)).resolve()
        folder.mkdir(exist_ok=True)
        place = Workplace(given.corpus.resolve(), folder, given.memory)
        if given.real or cores >= _MANY_CORES:
            real_times(place, checkouts, given.stages, cores)
        else:
            foreseen_times(place, checkouts, given)


if __name__ == "__main__":
    main()
