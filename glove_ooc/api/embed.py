"""`embed`, which gives each document of a corpus a vector."""

from pathlib import Path
from typing import Any

from glove_ooc.api.public import takes
from glove_ooc.corpus import CorpusSource
from glove_ooc.embedding.embedder import Embedded
from glove_ooc.embedding.task import Embedding
from glove_ooc.jobs.job import Job
from glove_ooc.settings import EmbedOptions, PathName


@takes(EmbedOptions)
def embed(vectors: PathName, corpus: CorpusSource, output: PathName, **options: Any) -> Embedded:
    """Write a `.npy` matrix with a row for each line or record of a corpus, in order.

    A row is the weighted mean of the document's word vectors, or zeros if it has none. The text is cut as
    the vectors' own corpus was, unless options say otherwise. With `group_by`, the names of the rows go to
    a word list beside the output. The same call carries on after an interruption.
    """
    with Job(options, EmbedOptions, output) as job:
        return job.run(Embedding(job, Path(vectors), corpus)) or Embedded()
