"""`neighbours`, which writes the nearest words of many words."""

from pathlib import Path
from typing import Any

from glove_ooc.api.public import takes
from glove_ooc.jobs.job import Job
from glove_ooc.search.task import Searching
from glove_ooc.settings import NeighbourOptions, PathName


@takes(NeighbourOptions)
def neighbours(vectors: PathName, output: PathName, **options: Any) -> float:
    """Write the nearest words of every word, or of those in `of`, as TSV or Parquet.

    The same call carries on after an interruption. Returns the recall on a sample, which is 1 if exact.
    """
    with Job(options, NeighbourOptions, output) as job:
        tuning = job.run(Searching(job, Path(vectors)))
    return tuning.recall if tuning else 1.0
