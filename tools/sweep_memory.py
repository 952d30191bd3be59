"""Run every command over threads, budgets and shapes of corpus, and hold its peak memory to its budget.

The cases follow from the seed. A command may refuse a budget that is too small, but not exceed it on the way.
"""

import argparse
import collections
import contextlib
import itertools
import json
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tools.awkward_tables import TABLES
from tools.measure import MIB, Failed, Measured, ours
from tools.zipf import write_corpus

THREADS = [1, 2, 3, 8, 16, 32, 64, 128]
BUDGETS = {320: 14, 384: 6, 512: 6, 768: 3, 1408: 2, 2432: 1, 6144: 1}  # in MiB, with their odds
WORDS = {"zipf": 900_000, "hubs": 400_020, "long-words": 100_000, "one-sided": 400_020}
WINDOWS = {"zipf": "--window 3", "hubs": "--window 5", "long-words": "--window 3"}
WINDOWS["one-sided"] = "--window 12 --context right"

# `{in}` is the folder of a shape's inputs. `{dim}` makes the state fill the budget.
COMMANDS = [
    "fit {in}/corpus.txt -o v.txt --min-count 1 {window} --dim {dim} --epochs 1 --top 1000",
    "count {in}/corpus.txt -o c.h5 --min-count 1 {window}",
    "train {in}/counts.h5 -o m --dim {dim} --epochs 1",
    "export {in}/model -o v.txt --whiten 0.5",
    "count {in}/corpus.txt -o c.h5 --min-count 1 {window} --phrases 2 --subsample 1e-3",
    "vocab {in}/corpus.txt -o words.txt --min-count 1 --tokenizer words --lowercase",
    "merge {in}/counts.h5 {in}/again.h5 -o c.h5 --max-vocab 50000",
    "export-counts {in}/counts.h5 -o out",
    "import-counts {in}/stanford/cooccurrence.bin --vocab {in}/stanford/vocab.txt -o c.h5",
    "pairs {in}/counts.h5 {a} {b} -n 70000 --json",
    "train {in}/counts.h5 -o m --dim 32 --epochs 1 --unseen-weight 3 --init-from {in}/vectors.bin",
    "export {in}/model -o v.gvt --smooth --counts {in}/counts.h5",
    "export {in}/model -o v.bin --subwords --format fasttext --top 60000",
    "export {in}/vectors.bin -o v.gvt",
    "similar {in}/vectors.bin {a} -n 1000",
    "eval {in}/model {in}/analogies.txt",
    "plot {in}/vectors.gvt {a} {b} -o map.png",
    "neighbours {in}/vectors.gvt -o near.tsv --of {in}/queries.txt",
    "neighbours {in}/small.gvt -o near.parquet --approximate",
    "recommend {in}/small.gvt {in}/corpus.txt -o next.tsv --counts {in}/counts.h5 --preset baskets",
    "recommend {in}/small.gvt {in}/events.parquet -o n.parquet --column item --group-by user --approximate",
    "eval {in}/held.gvt {in}/corpus.jsonl --kind recommendations --column text --counts {in}/held/counts.h5",
    "embed {in}/model {in}/corpus.txt -o documents.npy",
    "count {in}/corpus.txt -o c.h5 --unordered --min-count 2",
    "count {in}/events.parquet -o c.h5 --column item --group-by user --order-by time --window 2",
    "import-counts {in}/events.parquet -o c.h5 --symmetric",
    "train {in}/counts.h5 -o m --dim {dim} --epochs 1 --precision half --eval {in}/analogies.txt",
    "train {in}/counts.h5 -o m --dim {dim} --epochs 1 --state-io mapped --checkpoint-every 1s",
    "count {in}/corpus.jsonl -o c.h5 --column text --window 2 --vocab {in}/stanford/vocab.txt",
    "merge {in}/counts.h5 {in}/again.h5 -o c.h5",
    "export {in}/model -o v.parquet --dtype int8 --reduce 16 --whiten 0.5",
    "export {in}/vectors.parquet -o encoder --format model2vec --dtype int8",
    "export {in}/ngrams.gvt -o v.gvt --top 40000 --dtype int8 --reduce 24",
    "similar {in}/vectors.parquet {a} -n 1000",
    "count {in}/corpus.txt -o c.h5 --min-count 1 --tokenizer icu --document file --window 2",
    "compare {in}/model {in}/corpus.txt {in}/corpus.txt --words {a} {b} --toward {a} --plot leans.png",
    "compare {in}/small.gvt {in}/events.parquet --column item --by time --bin 9000 --words {a} -o c.parquet",
]

# These also run on 64 threads: under the least budget that allows so many, one where all have work, and one
# where steps stay in memory.
MANY_THREADS = [
    "count {in}/corpus.txt -o c.h5 --min-count 1 {window} --subsample 1e-3",
    "vocab {in}/corpus.txt -o words.txt --min-count 1 --phrases 2",
    "train {in}/counts.h5 -o m --dim 32 --epochs 1",
    "export {in}/model -o v.txt --whiten 0.5 --subwords --smooth --counts {in}/counts.h5",
    "embed {in}/vectors.gvt {in}/corpus.txt -o documents.npy",
]
# Only one shape has words enough to rank. Their sums are several times the larger budget.
RANKING = "compare {in}/vectors.gvt {in}/corpus.txt {in}/corpus.txt -o differences.tsv --min-count 8"


class Case(NamedTuple):
    number: int
    command: str
    shape: str
    threads: int
    budget: int
    cold: bool  # whether the compile cache is empty


def cases(count: int, seed: int) -> Iterator[Case]:
    """Commands and shapes take turns. The first round of `fit` has every budget, since it can fill them."""
    chance, shapes = random.Random(seed), list(WORDS)
    for number, budget in enumerate(BUDGETS):
        yield Case(number, COMMANDS[0], "zipf", THREADS[number + 1], budget, number % 3 == 0)
    for number in range(len(BUDGETS), count):
        (budget,) = chance.choices(list(BUDGETS), list(BUDGETS.values()))
        command, shape = COMMANDS[number % len(COMMANDS)], shapes[number % len(shapes)]
        yield Case(number, command, shape, chance.choice(THREADS), budget, number % 7 == 0)
    for number, (command, budget) in enumerate(itertools.product(MANY_THREADS, (384, 768, 3072)), count):
        yield Case(number, command, "zipf", 64, budget, False)
    for number, (name, (threads, budget)) in enumerate(
        itertools.product(TABLES, [(2, 384), (64, 640)]), 1000
    ):
        command = f"vocab {{in}}/{name} -o words.txt {TABLES[name][0]}"
        yield Case(number, command, "tables", threads, budget, number % 14 == 0)
    for number, (threads, budget) in enumerate([(2, 320), (64, 512)], 3000):
        yield Case(number, RANKING, "zipf", threads, budget, budget == 320)


def write_shape(path: Path, shape: str) -> None:
    if shape == "zipf":
        write_corpus(path, 3_000_000, WORDS[shape])
        return
    hubs = " ".join(f"h{k}" for k in range(20))
    with path.open("w") as file:
        if shape == "long-words":
            for line in range(WORDS[shape] // 10):
                print(*(f"{(line * 10 + k) % WORDS[shape]:x>998}" for k in range(12)), file=file)
        else:
            for line in range(WORDS[shape] // 10 - 2):
                print(hubs, *(f"n{line}x{k}" for k in range(10)), file=file)


def write_events(path: Path, words: list[str]) -> None:
    """An event log in one row group, which also serves as a table of pairs with counts."""
    rows, chance = 200_000_000 // max(100, len(words[-1])), np.random.default_rng(1)
    columns = {
        "user": pa.array(chance.integers(rows // 10, size=rows)).cast(pa.string()),
        "item": pa.array(words).take(chance.integers(len(words), size=rows)),
        "time": chance.integers(1, 10**6, size=rows),
    }
    pq.write_table(pa.table(columns), path, row_group_size=rows)


def prepare(folder: Path, shape: str) -> None:
    """Make what the commands read, unless an earlier sweep has."""
    if (folder / "queries.txt").exists():
        return
    folder.mkdir(parents=True, exist_ok=True)
    if shape == "tables":
        for name, (_, write) in TABLES.items():
            write(folder / name)
        (folder / "queries.txt").write_text("a b")
        return
    write_shape(folder / "corpus.txt", shape)
    with (folder / "corpus.txt").open() as lines, (folder / "corpus.jsonl").open("w") as records:
        records.writelines(json.dumps({"text": line.strip()}) + "\n" for line in lines)
    for line in [
        f"fit corpus.txt -o vectors.bin --work-dir . --min-count 1 {WINDOWS[shape]} --dim 32 --epochs 1",
        f"count corpus.jsonl -o again.h5 --column text --min-count 1 {WINDOWS[shape]}",
        "export model -o vectors.gvt",
        "export model -o vectors.parquet",
        "export model -o ngrams.gvt --subwords --ngrams 5",
        "export model -o small.gvt --top 50000",
        "export-counts counts.h5 -o stanford",
        "fit corpus.jsonl -o held.gvt --work-dir held --column text --hold-out 1 --top 50000"
        f" --min-count 1 {WINDOWS[shape]} --dim 32 --epochs 1",
    ]:
        ours(*line.split(), cwd=folder)
    words = [line.split()[0] for line in (folder / "stanford/vocab.txt").read_text().splitlines()]
    write_events(folder / "events.parquet", words)
    questions = (" ".join(words[k : k + 4]) for k in range(0, 2000, 4))
    (folder / "analogies.txt").write_text("\n".join([": all", *questions]))
    (folder / "queries.txt").write_text("\n".join(words[:1000]))


def run(case: Case, folder: Path) -> tuple[Measured, bool]:
    """What a case took, and whether it was refused."""
    inputs, place = folder / case.shape, Path(tempfile.mkdtemp(dir=folder))
    a, b = (inputs / "queries.txt").read_text().split()[:2]
    dim = max(8, (case.budget - 256) * MIB * 9 // 10 // (8 * WORDS.get(case.shape, 1)) // 8 * 8 - 4)
    line = case.command.format(
        **{"in": inputs, "window": WINDOWS.get(case.shape), "dim": dim, "a": a, "b": b}
    )
    line += f" --memory {case.budget}M --threads {case.threads}"
    cache = {"NUMBA_CACHE_DIR": str(place / "cache")} if case.cold else {}
    try:
        return ours(*line.split(), cwd=place, env=os.environ | cache, stdout=subprocess.DEVNULL), False
    except Failed as failure:
        if "needs --memory" not in failure.measured.log:
            raise
        return failure.measured, True
    finally:
        shutil.rmtree(place)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=115)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", type=int, nargs="+", metavar="NUMBER", help="run just these cases")
    parser.add_argument("--match", default="", metavar="REGEX", help="run just the commands that match")
    parser.add_argument("--jobs", type=int, default=1, help="cases that run side by side")
    parser.add_argument("--folder", type=Path, help="keeps the inputs for the next sweep")
    given = parser.parse_args()
    chosen = [c for c in cases(given.cases, given.seed) if not given.only or c.number in given.only]
    chosen = [case for case in chosen if re.search(given.match, case.command)]
    tally, fullest = collections.Counter(), 0.0

    def attempt(case: Case) -> None:
        nonlocal fullest
        try:
            measured, refused = run(case, folder)
        except Failed as failure:
            measured, refused = failure.measured, None
            print(measured.log[-500:], file=sys.stderr)
        share = measured.memory / (case.budget * MIB)
        verdict = "OVER" if share > 1 else "FAILED" if refused is None else "refused" if refused else "within"
        tally.update([verdict, *["cold"] * case.cold, *["above three quarters"] * (share > 0.75)])
        fullest = max(fullest, share)
        print(
            f"{case.number:3} {verdict:7} {measured.memory // MIB:5} of {case.budget:4} MiB,"
            f" {measured.cpu_seconds:3.0f} s, {case.threads:3} threads, {'cold' if case.cold else 'warm'},"
            f" {case.shape:10} {case.command.replace('{in}/', '')}",
            flush=True,
        )
        if refused and case.shape == "tables" and case.threads == 2:  # the budget that is asked for must hold
            attempt(
                case._replace(budget=int(re.findall(r"needs --memory (\d+)M", measured.log)[0]), cold=False)
            )

    with contextlib.nullcontext(given.folder) if given.folder else tempfile.TemporaryDirectory() as name:
        folder = Path(name).absolute()
        for shape in {case.shape for case in chosen}:
            prepare(folder / shape, shape)
        with ThreadPoolExecutor(given.jobs) as pool:
            list(pool.map(attempt, chosen))
    print(f"{len(chosen)} cases: {dict(tally)}; the fullest used {fullest:.0%} of its budget")
    sys.exit(bool(tally["OVER"] or tally["FAILED"]))


if __name__ == "__main__":
    main()
