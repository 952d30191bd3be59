"""`merge`, which adds counts files together."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from glove_ooc.api.public import takes
from glove_ooc.counts.exchange.tasks import Merging
from glove_ooc.jobs.job import Job
from glove_ooc.settings import MergeOptions, PathName


@takes(MergeOptions)
def merge(inputs: PathName | Iterable[PathName], output: PathName, **options: Any) -> Path:
    """Add counts files together by word. `min_count` and `max_vocab` apply to the sums, if given."""
    with Job(options, MergeOptions, output) as job:
        names = [inputs] if isinstance(inputs, str | os.PathLike) else inputs
        job.run(Merging(job, [Path(name) for name in names]))
    return Path(output)
