"""`recommend`, which writes the next items for each history."""

import contextlib
import tempfile
from pathlib import Path
from typing import Any

from glove_ooc.api.public import takes
from glove_ooc.corpus import CorpusSource
from glove_ooc.jobs.job import Job
from glove_ooc.recommending.task import Recommended, Recommending
from glove_ooc.settings import PathName, RecommendOptions


@takes(RecommendOptions).beside_any_arguments
def recommend(
    vectors: PathName, histories: CorpusSource, output: PathName | None = None, **options: Any
) -> Recommended:
    """Write the best next items for each line or group of a corpus, as TSV or Parquet.

    The same call carries on after an interruption. With no `output`, the result has the rows of the first few
    histories.
    """
    with contextlib.ExitStack() as stack:
        if output is None and not options.get("work_dir"):
            options["work_dir"] = stack.enter_context(tempfile.TemporaryDirectory(prefix="glove-ooc-"))
        job = stack.enter_context(Job(options, RecommendOptions, "-" if output is None else output))
        return job.run(Recommending(job, Path(vectors), histories, shows=output is None)) or Recommended()
