"""`vocab`, from a corpus to a word list."""

from typing import Any

from glove_ooc.api.public import takes
from glove_ooc.corpus import CorpusSource
from glove_ooc.counts.run import Listing
from glove_ooc.jobs.job import Job
from glove_ooc.settings import PathName, VocabOptions


@takes(VocabOptions)
def vocab(corpus: CorpusSource, output: PathName, **options: Any) -> None:
    """Write the vocabulary of a corpus as lines of a word and its count, the most frequent first."""
    with Job(options, VocabOptions, output) as job:
        job.run(Listing(job, corpus))
