"""`count`, from a corpus to a counts file."""

from pathlib import Path
from typing import Any

from glove_ooc.api.public import takes
from glove_ooc.corpus import CorpusSource
from glove_ooc.counts.run import Counting
from glove_ooc.jobs.job import Job
from glove_ooc.settings import CountOptions, PathName


@takes(CountOptions)
def count(corpus: CorpusSource, output: PathName, **options: Any) -> Path:
    """Count the co-occurrences of a corpus into a counts file, and return its path.

    `corpus` is a path, a list of paths, or any iterable of lines or of token lists. The same call
    carries on after an interruption, and does nothing once the file is finished.
    """
    with Job(options, CountOptions, output) as job:
        job.run(Counting(job, corpus, job.stored_output(), verify=True))
    return Path(output)
