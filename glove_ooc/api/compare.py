"""`compare`, which finds the words that corpora use differently."""

from pathlib import Path
from typing import Any

from glove_ooc.api.public import takes
from glove_ooc.comparing.rows import Comparison
from glove_ooc.comparing.task import Comparing
from glove_ooc.corpus import CorpusSource
from glove_ooc.jobs.job import Job
from glove_ooc.settings import CompareOptions, PathName


@takes(CompareOptions).beside_any_arguments
def compare(
    vectors: PathName, *corpora: CorpusSource, output: PathName | None = None, **options: Any
) -> Comparison:
    """Rank the words by how surely two corpora, or two groups of a table, use them differently.

    With `words`, there is a row for each of those in each of any number of groups. The rows are returned,
    and also written to `output` as TSV or Parquet. The same call carries on after an interruption.
    """
    with Job(options, CompareOptions, "-" if output is None else output) as job:
        found = job.run(Comparing(job, Path(vectors), corpora, writes=output is not None))
    return Comparison() if found is None else found
