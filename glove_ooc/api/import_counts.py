"""`import_counts`, from another tool's counts to a counts file."""

from pathlib import Path
from typing import Any

from glove_ooc.api.public import takes
from glove_ooc.counts.exchange.pair_list import is_pair_table
from glove_ooc.counts.exchange.tasks import ImportingMatrix, ImportingPairList
from glove_ooc.jobs.job import Job
from glove_ooc.settings import ImportCountsOptions, PathName


@takes(ImportCountsOptions)
def import_counts(file: PathName, output: PathName, **options: Any) -> Path:
    """Make a counts file from a table of name, name and perhaps count, or from a matrix.

    The table is CSV, TSV, Parquet, Arrow or JSON Lines, or a folder of such files. The matrix is Stanford's
    `cooccurrence.bin` or SciPy's `.npz`, and needs `vocab` to name its rows.
    """
    with Job(options, ImportCountsOptions, output) as job:
        is_table = is_pair_table(Path(file), listed=bool(job.settings(ImportCountsOptions).vocab))
        job.run((ImportingPairList if is_table else ImportingMatrix)(job, Path(file)))
    return Path(output)
