"""`export`, from a model or from other vectors to a vector file."""

from pathlib import Path
from typing import Any

from glove_ooc.api.public import takes
from glove_ooc.exporting.converting import Converting
from glove_ooc.exporting.task import exporting_model
from glove_ooc.jobs.job import Job
from glove_ooc.settings import ExportOptions, PathName
from glove_ooc.vectors.open import is_model


@takes(ExportOptions)
def export(model: PathName, output: PathName, **options: Any) -> None:
    """Write the word vectors of a model's latest checkpoint, the most frequent word first.

    `model` may also be a table or anyone's vector file, which is converted.
    """
    with Job(options, ExportOptions, output) as job:
        path = Path(model)
        job.run(Converting(job, path) if path.exists() and not is_model(path) else exporting_model(job, path))
