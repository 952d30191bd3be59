"""The second stage of counting: from spooled pieces, through sorted runs, to the counts file."""

import functools
from pathlib import Path
from typing import Any

from glove_ooc.counts.chunks import ChunkJob, plan_chunks
from glove_ooc.counts.file import BYTES_PER_ROW, Header, write_counts
from glove_ooc.counts.pairs import add_whole, scale_of
from glove_ooc.counts.proof import Counted
from glove_ooc.runtime.allocator import return_freed_memory
from glove_ooc.runtime.budget import Share
from glove_ooc.runtime.execution import Runtime
from glove_ooc.settings import WindowSettings
from glove_ooc.sort.runs import RunFolder
from glove_ooc.vocabulary.reading import SCRATCH_NAMES as READING_NAMES
from glove_ooc.vocabulary.reading import Reading, remove_pieces
from glove_ooc.vocabulary.selection import require_words

PAIR_NAMES = (RunFolder.names("pairs"),)
SCRATCH_NAMES = (*READING_NAMES, *PAIR_NAMES)


def count_pairs(
    reading: Reading, settings: WindowSettings, recipe: dict[str, Any], output: Path, runtime: Runtime
) -> None:
    runs, sizes = RunFolder(reading.folder, "pairs"), reading.pieces["tokens"]
    require_words(len(reading.vocabulary), runtime)
    if gaps := runs.gaps(len(sizes)):
        reading.look_up_pieces(runtime)
        return_freed_memory()
    counting = runtime.beside(Share.UNWRITTEN_PAIRS)
    spans = plan_chunks(reading, gaps, settings.unordered, counting)
    jobs = [ChunkJob(reading.folder, span, settings) for span in spans]
    writing = counting.less(BYTES_PER_ROW * len(reading.vocabulary))
    if spans == [(0, len(sizes))] and not runtime.cluster and not reading.lookup.on_disk:
        counted = jobs[0].pairs(writing)  # a single run needs no merge
    else:
        done = int(sizes.sum() - sum(sizes[start:stop].sum() for start, stop in spans))
        with runtime.report.progress("counting", int(sizes.sum()), "tokens", done) as advance:
            stores = [functools.partial(job.store, runs.path(job.span)) for job in jobs]
            for start, stop in runtime.run_jobs(stores):
                advance(int(sizes[start:stop].sum()))
                if stop < len(sizes) and not runtime.cluster:
                    runs.shrink(add_whole, runtime, "merging")
        implied = runs.total(len(sizes))  # each run was proved as it was written, so the pieces may go
        remove_pieces(reading.folder)
        counted = Counted(runs.merged(add_whole, writing, "merging", len(sizes)), implied)
    header = Header(
        recipe={**recipe, "corpus": reading.corpus},
        symmetric=settings.context == "both",
        scale=scale_of(settings),
        tokens=reading.summary.tokens,
        summary=reading.summary.stored(),
    )
    proved = counted.proved(header.symmetric, Reading.path(reading.folder))
    write_counts(output, proved, reading.vocabulary, header, Share.UNWRITTEN_PAIRS.of(runtime.room))
    runtime.stop.progressed = True
