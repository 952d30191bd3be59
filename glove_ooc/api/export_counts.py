"""`export_counts`, from a counts file to another tool's format."""

from pathlib import Path
from typing import Any

from glove_ooc.api.public import takes
from glove_ooc.counts.exchange.tasks import ExportingCounts
from glove_ooc.jobs.job import Job
from glove_ooc.settings import ExportCountsOptions, PathName


@takes(ExportCountsOptions)
def export_counts(counts: PathName, output: PathName, **options: Any) -> Path:
    """Write `vocab.txt` and `cooccurrence.bin` or `cooccurrence.npz` into the folder `output`."""
    with Job(options, ExportCountsOptions, output) as job:
        job.run(ExportingCounts(job, Path(counts)))
    return Path(output)
