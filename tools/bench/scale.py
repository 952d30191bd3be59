"""Memory bounds and speed at scale, on generated Zipf corpora. Each part cleans up after itself.

`huge` and `hundred` need about 50 GB of disk, and run only when named.
"""

import argparse
import filecmp
import functools
import mmap
import os
import re
import shutil
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np

import glove_ooc
from glove_ooc.model.shape import Shape
from glove_ooc.runtime.budget import RESERVE
from glove_ooc.training.plan import make_plan
from glove_ooc.training.schedule import Schedule
from tools.measure import MIB, Measured, older, ours
from tools.zipf import spelling, write_corpus

GIB = 1 << 30
BUDGET = ["--memory", "512M"]


def zipf(folder: Path, tokens: float, words: float, **options: float) -> Path:
    write_corpus(path := folder / f"{tokens:g}-{words:g}.txt", int(tokens), int(words), **options)
    return path


def within_budget(name: str, measured: Measured, budget: int = 512 * MIB) -> None:
    print(f"{name}: {measured}: {'within' if measured.memory <= budget else 'OVER'} {budget // MIB:,} MiB")


def rate(model: Path) -> float:
    epoch = glove_ooc.info(model)["history"][-1]
    return epoch["updates"] / epoch["seconds"] / 1e6


def memory(folder: Path, given: argparse.Namespace) -> None:
    """Peak memory under --memory 512M, and the same counts under the smallest and largest budgets."""
    if corpus := given.corpus:
        fit = ours("fit", corpus, "-o", folder / "v.txt", "--window", 15, "--dim", 300, *BUDGET)
        within_budget(f"fit on {corpus.name} at 300 dimensions", fit)
    for name, text in [
        ("20M distinct tokens", zipf(folder, 6e7, 2e7)),
        ("a single line of 1 GB", zipf(folder, 2.6e8, 1e5, line_tokens=0)),
    ]:
        files = [folder / f"{text.stem}-{budget}.h5" for budget in ("512M", "320M", "20G")]
        for file, budget in zip(files, (512, 320, 20 * 1024), strict=True):
            counted = ours(
                "count", text, "-o", file, "--window", 2, "--min-count", 10, "--memory", f"{budget}M"
            )
            within_budget(f"count on {name} ({text.stat().st_size / 1e9:.2f} GB)", counted, budget * MIB)
        print("  the same bytes under each budget:", all(filecmp.cmp(files[0], f, False) for f in files[1:]))


def words(folder: Path, given: argparse.Namespace) -> None:
    """2M kept words: in 512M at 300 dimensions, and in memory beside a model of few words."""
    text, work = zipf(folder, 2e7, 2e6), folder / "v.bin.work"
    options = ["--window", 5, "--min-count", 1, "--dim", 300, "--epochs", 1]
    within_budget(
        "fit on 2M words at 300 dimensions", ours("fit", text, "-o", folder / "v.bin", *options, *BUDGET)
    )
    partitions = glove_ooc.info(work / "model")["partitions"]
    print(f"  {rate(work / 'model'):.2f}M updates/s in {partitions} partitions")
    small = glove_ooc.count(given.corpus or zipf(folder, 2e7, 7e4), folder / "small.h5", window=15)
    for name, counts in [("few words", small), ("2M words", work / "counts.h5")]:
        ours("train", counts, "-o", folder / name, "--epochs", 3)
        print(f"in memory at 100 dimensions, {name}: {rate(folder / name):.1f}M updates/s")


def linear(folder: Path, _: argparse.Namespace) -> None:
    """Ten times the tokens."""
    runs = [
        ours("count", zipf(folder, tokens, 1e5), "-o", folder / f"{tokens}.h5", "--window", 5, *BUDGET)
        for tokens in (3e7, 3e8)
    ]
    print(f"30M tokens: {runs[0]}\n300M tokens: {runs[1]}")
    print(f"  {runs[1].seconds / runs[0].seconds:.1f} times as long")


def disk_speed(folder: Path, size: int = 2 * GIB) -> float:
    """Bytes a second over writing a file through fsync and reading it back from the disk, at its best.

    That is with direct I/O into a file that exists, which beats the page cache and a growing file.
    """
    block = mmap.mmap(-1, 16 * MIB)
    block.write(np.random.default_rng(1).bytes(len(block)))
    with os.fdopen(
        os.open(folder / "probe", os.O_RDWR | os.O_CREAT | os.O_DIRECT), "r+b", buffering=0
    ) as file:
        for _ in range(2):
            started = time.perf_counter()
            file.seek(0)
            for _ in range(size // len(block)):
                file.write(block)
            os.fsync(file.fileno())
        file.seek(0)
        while file.readinto(block):
            pass
    seconds = time.perf_counter() - started
    (folder / "probe").unlink()
    return 2 * size / seconds


def streaming(folder: Path, _: argparse.Namespace) -> None:
    """An epoch with state 8 times the budget, against its two limits; and what a checkpoint costs."""
    counts = glove_ooc.count(zipf(folder, 5e7, 1.77e6), folder / "counts.h5", window=5, min_count=1)
    options = ["--dim", 300, "--epochs", 2]
    resident = ours("train", counts, "-o", folder / "resident", *options)
    compute = glove_ooc.info(folder / "resident")["history"][-1]["seconds"]
    print(f"in memory: {compute:.1f} s an epoch; the whole command {resident}")
    ours("train", counts, "-o", folder / "streamed", *options[:2], "--epochs", 1, *BUDGET)
    speeds = [disk_speed(folder)]
    # Partitions bypass the page cache, and the epoch is timed to the end of its checkpoint's fsync.
    streamed = ours("train", counts, "-o", folder / "streamed", *options, *BUDGET)
    speeds.append(disk_speed(folder))
    found = glove_ooc.info(folder / "streamed")
    epoch = found["history"][-1]
    seconds = epoch["seconds"] + checkpoint_seconds(streamed)
    speed = statistics.mean(speeds)
    moving = epoch["bytes_moved"] / speed
    print(
        f"state {found['state_bytes'] / (512 * MIB):.1f} times the budget: {seconds:.1f} s an epoch, moving"
        f" {epoch['bytes_moved'] / 1e9:.1f} GB, which takes {moving:.1f} s at {speed / 1e9:.2f} GB/s:"
        f" {seconds / max(compute, moving):.2f} times the larger limit; the whole command {streamed}"
    )
    for name, measured in [("in memory", resident), ("streaming", streamed)]:
        took = checkpoint_seconds(measured)
        print(f"a checkpoint, {name}: {took:.1f} s, {took / max(600, 40 * took):.2%} of the default interval")


def checkpoint_seconds(measured: Measured) -> float:
    return float(re.findall(r"checkpoint written in ([\d.]+) s", measured.log)[-1])


def plans(*_: object) -> None:
    """Plans and whole schedules for 100M words."""
    for pairs_each in (200, 20_000):
        started = time.perf_counter()
        plan = make_plan(10**8, 10**8 * pairs_each // 2, Shape(300, False), 96 * GIB - RESERVE)
        sweeps = sum(map(len, Schedule(plan, 1, 0, range(1)).sweeps()))
        print(
            f"100M words with {pairs_each:,} pairs each in 96 GiB:"
            f" {plan.partitions} partitions of {plan.strata} strata,"
            f" {plan.resident_bytes / GIB:.1f} GiB resident, {plan.swapped_bytes(1) / GIB:,.0f} GiB each way;"
            f" {sweeps:,} sweeps in {time.perf_counter() - started:.2f} s"
        )


def scratch(folder: Path, given: argparse.Namespace) -> None:
    """Peak disk and time of counting ten copies of --corpus under 512M, beside --released."""
    sides = {"ours": ours} | (
        {"released": functools.partial(older, given.released)} if given.released else {}
    )
    command = ["count", *[given.corpus] * 10, "-o", folder / "c.h5", "--window", 15, *BUDGET]
    runs = {name: [] for name in sides}
    for _ in range(3):
        for name, run in sides.items():
            runs[name].append(run(*command, watch=folder))
            (folder / "c.h5").unlink()
    for name, measured in runs.items():
        seconds, disk, memory = (
            statistics.median(getattr(each, field) for each in measured)
            for field in ("seconds", "disk", "memory")
        )
        rounds = ", ".join(f"{each.seconds:.1f}" for each in measured)
        print(
            f"{name}: {seconds:.1f} s ({rounds}), disk {disk / MIB:,.0f} MiB, memory {memory / MIB:.0f} MiB"
        )


def estimates(folder: Path, given: argparse.Namespace) -> None:
    """The time that --dry-run foresees, beside that of `fit`: on --corpus, and on --sessions if given."""
    cases = [(given.corpus, "--window 15"), (given.corpus, "--window 15 --dim 300 --memory 400M")]
    for corpus, options in cases + [(given.sessions, "--preset sessions")] * bool(given.sessions):
        fit = ["fit", corpus, "-o", folder / "v.bin", *options.split()]
        foreseen = re.search(r"counting and training take about (.*)", ours(*fit, "--dry-run").log)[1]
        took = []
        for _ in range(3):
            took.append(ours(*fit).seconds)
            shutil.rmtree(folder / "v.bin.work")
        print(f"{corpus.name} {options}: foreseen {foreseen}; took {statistics.median(took):.1f} s")


def _to_table(folder: Path, tokens: float, words: float, budget: int, *options: object) -> None:
    """From text to a table, in which the last word is then looked up."""
    text, table = zipf(folder, tokens, words), folder / "v.gvt"
    options += ("--min-count", 1, "--window", 2, "--dim", 32, "--epochs", 1, "--checkpoint-every", "1d")
    fit = ours("fit", text, "-o", table, *options, "--memory", f"{budget}M", watch=folder)
    print(fit.log)
    within_budget(f"fit on {words:,.0f} words, with {fit.disk / 1e9:.1f} GB of disk", fit, budget * MIB)
    vectors, last = glove_ooc.Vectors(table, memory=f"{budget}M"), spelling(int(words) - 1)
    assert len(vectors) == words, "the table has lost words"
    assert 0 < np.linalg.norm(vectors[last]) < np.inf, "the last word has no vector"


def twenty(folder: Path, _: argparse.Namespace) -> None:
    """20M words at 32 dimensions in 512M."""
    _to_table(folder, 3e7, 2e7, 512, "--precision", "half")


def hundred(folder: Path, _: argparse.Namespace) -> None:
    """100M words at 32 dimensions in half precision in 4G."""
    _to_table(folder, 1.3e8, 1e8, 4096, "--precision", "half")


def huge(folder: Path, given: argparse.Namespace) -> None:
    """An epoch of 12M words at 300 dimensions in 6G: in half precision, and by --released."""
    text, budget = zipf(folder, 8.5e7, 1.2e7), ["--memory", "6G"]
    sides = [("ours", ours, ["--precision", "half"])]
    sides += [("released", functools.partial(older, given.released), [])] if given.released else []
    for name, run, options in sides:
        counts, model = folder / f"{name}.h5", folder / "model"
        within_budget(
            f"{name}, count",
            run("count", text, "-o", counts, "--min-count", 1, "--window", 5, *budget),
            6 * GIB,
        )
        options += ["--dim", 300, "--epochs", 1, "--checkpoint-every", "1d"]
        small = folder / f"{name}-small"  # so that the epoch's time has no compiling in it
        run("fit", zipf(folder, 1e5, 1e4), "-o", small, *options)
        train = run("train", counts, "-o", model, *options, *budget, watch=folder)
        print(train.log)
        within_budget(f"{name}, train, with {train.disk / 1e9:.1f} GB of disk", train, 6 * GIB)
        (epoch,) = glove_ooc.info(model)["history"]
        print(
            f"{name}: the epoch took {epoch['seconds']:.0f} s and moved {epoch['bytes_moved'] / 1e9:.0f} GB"
        )
        shutil.rmtree(model)
    if given.keep:
        shutil.move(folder / "ours.h5", given.keep)


def main() -> None:
    parts = {
        part.__name__: part
        for part in (memory, words, linear, streaming, plans, scratch, estimates, twenty, huge, hundred)
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    described = "\n".join(f"{name}: {part.__doc__}" for name, part in parts.items())
    parser.add_argument("parts", nargs="*", default=list(parts)[:-2], help=described)
    parser.add_argument(
        "--corpus",
        type=lambda name: Path(name).resolve(),
        help="a real corpus, for the parts that can use one",
    )
    parser.add_argument("--folder", type=Path, help="on the disk to measure")
    parser.add_argument("--sessions", type=Path, help="a real corpus of sessions")
    parser.add_argument("--released", type=Path, help="a checkout of an earlier release, to compare with")
    parser.add_argument("--keep", type=Path, help="a name for the counts of `huge`, for simulate_threads.py")
    given = parser.parse_args()
    for name in given.parts:
        print(f"\n{parts[name].__doc__}", flush=True)
        with tempfile.TemporaryDirectory(dir=given.folder) as folder:
            parts[name](Path(folder).resolve(), given)


if __name__ == "__main__":
    main()
