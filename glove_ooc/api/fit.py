"""`fit`, from a corpus to vectors."""

from pathlib import Path
from typing import Any

from glove_ooc.api.public import takes
from glove_ooc.corpus import CorpusSource
from glove_ooc.jobs.job import Job
from glove_ooc.settings import FitOptions, PathName
from glove_ooc.training.fit import Fitting
from glove_ooc.training.origin import origin_of


@takes(FitOptions)
def fit(corpus: CorpusSource, output: PathName, **options: Any) -> Path:
    """Count, train and export. Returns the work folder, which keeps `counts.h5` and `model`.

    `corpus` is a path, a list of paths, or any iterable of lines or of token lists. The same call
    carries on after an interruption at any stage.
    """
    with Job(options, FitOptions, output) as job:
        job.run(Fitting(job, corpus, origin_of("fit", corpus, output, job.choices.given)))
        return job.work_folder()
