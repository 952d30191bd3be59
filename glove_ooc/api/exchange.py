"""`merge`, `import_counts` and `export_counts`."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, Unpack

from glove_ooc.api.call import Call, stored_path
from glove_ooc.api.counting import finished_counts, report_counts
from glove_ooc.api.options import LimitOptions, PathName, RunOptions
from glove_ooc.cooccurrence import interchange, merging
from glove_ooc.cooccurrence.counts import BYTES_PER_PAIR, LISTED, CountsFile
from glove_ooc.settings import CountsFormat, VocabularySettings, one_of
from glove_ooc.system import files
from glove_ooc.system.arrays import digest
from glove_ooc.system.errors import UsageError
from glove_ooc.system.sorting import RECORD_BYTES
from glove_ooc.system.units import show_size
from glove_ooc.system.workspace import Scratch
from glove_ooc.text import file_identity
from glove_ooc.vocabulary.lists import read_list


def merge(inputs: Iterable[PathName], output: PathName, **options: Unpack[LimitOptions]) -> Path:
    """Add counts files together by word. `min_count` and `max_vocab` apply to the sums, if given."""
    call, path = Call(options, LimitOptions), stored_path(output)
    VocabularySettings.pick(options)
    counts = [CountsFile(Path(name)) for name in ([inputs] if isinstance(inputs, str) else inputs)]
    if not counts:
        raise UsageError("give at least one counts file to merge")
    call.check_outputs([path], [each.path for each in counts])
    limits = options.get("min_count"), options.get("max_vocab")
    recipe = merging.shared_settings(counts) | {"--min-count": limits[0], "--max-vocab": limits[1]}
    recipe["inputs"] = f"{digest(' '.join(each.identity() for each in counts).encode()):016x}"
    recipe[LISTED] = merging.shared_list(counts) if limits == (None, None) else None

    def make(folder: Path) -> None:
        merging.merge_counts(counts, recipe, folder, path, call.runtime)

    return _make_counts(call, path, recipe, sum(each.stored for each in counts), make)


def import_counts(
    file: PathName, output: PathName, *, vocab: PathName, **options: Unpack[RunOptions]
) -> Path:
    """Make a counts file from Stanford's `cooccurrence.bin` or SciPy's `.npz`; `vocab` names the rows."""
    call, source, path = Call(options, RunOptions), Path(file), stored_path(output)
    call.check_outputs([path], [source, Path(vocab)])
    with call.reading():
        vocabulary = read_list(Path(vocab), call.runtime)
        recipe = {"inputs": file_identity(source), LISTED: f"{digest(vocabulary.words.text):016x}"}

    def make(folder: Path) -> None:
        interchange.import_counts(source, vocabulary, recipe, folder, path, call.runtime)

    return _make_counts(call, path, recipe, source.stat().st_size // RECORD_BYTES, make)


def export_counts(
    counts: PathName, output: PathName, *, format: CountsFormat = "stanford", **options: Unpack[RunOptions]
) -> Path:
    """Write `vocab.txt` and `cooccurrence.bin` or `cooccurrence.npz` into the folder `output`."""
    call, source, folder = Call(options, RunOptions), CountsFile(Path(counts)), stored_path(output)
    one_of("format", format, CountsFormat)
    files.check_writable(folder, folder=True)
    work = call.work_folder(folder)
    _announce(call, source.pairs, work, folder, RECORD_BYTES)
    if not call.dry_run:
        recipe = {"counts": source.identity()}
        with call.running(folders=[folder, work]), Scratch(work / "sorting").making(recipe, True) as scratch:
            interchange.export_counts(source, format, folder, scratch, call.runtime)
        call.runtime.report.say(f"wrote {source.pairs:,} pairs to {folder / interchange.FILE_NAMES[format]}")
    return folder


def _announce(call: Call, pairs: int, work: Path, output: Path, output_bytes_per_pair: int) -> None:
    scratch = RECORD_BYTES * pairs if 2 * RECORD_BYTES * pairs > call.runtime.room else 0
    written = output_bytes_per_pair * pairs
    call.runtime.report.say(
        f"plan: sort about {pairs:,} pairs; disk needed up to {show_size(scratch + written)}"
    )
    if not (work / "sorting").exists():
        files.require_disk({work: scratch, output: written})


def _make_counts(
    call: Call, path: Path, recipe: dict[str, Any], pairs: int, make: Callable[[Path], None]
) -> Path:
    work = call.work_folder(path)
    scratch = Scratch(work / "sorting")
    if not (finished := finished_counts(path, recipe, call.overwrite)):
        _announce(call, pairs, work, path, BYTES_PER_PAIR)
    if call.dry_run:
        return path
    with call.running([path], [work]):
        if finished:
            finished.file.verify()
            scratch.clear()
        else:
            with scratch.making(recipe, call.overwrite) as folder:
                make(folder)
    report_counts(CountsFile(path), call, "already made" if finished else "wrote")
    return path
