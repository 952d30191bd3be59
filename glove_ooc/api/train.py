"""`train`, from a counts file to a model."""

from pathlib import Path
from typing import Any

from glove_ooc.api.public import takes
from glove_ooc.counts.file import CountsFile
from glove_ooc.jobs.job import Job
from glove_ooc.settings import PathName, TrainOptions
from glove_ooc.training.origin import origin_of
from glove_ooc.training.task import Trainer, Training


@takes(TrainOptions)
def train(counts: PathName, output: PathName, **options: Any) -> Path:
    """Train a model folder from a counts file, and return its path.

    The same call carries on from the last checkpoint. With more `epochs`, a finished model trains on.
    """
    with Job(options, TrainOptions, output) as job:
        source, origin = CountsFile(Path(counts)), origin_of("train", counts, output, job.choices.given)
        job.follow(source.header.recipe)
        job.run(Training(Trainer(job, job.stored_output(), origin), source))
    return Path(output)
