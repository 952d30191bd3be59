"""The task of `fit`, whose stages count, train and export."""

from pathlib import Path

from glove_ooc.corpus import CorpusSource
from glove_ooc.counts.reader import choose_preset
from glove_ooc.counts.run import Counting
from glove_ooc.exporting.task import Exporter, Exporting
from glove_ooc.jobs.job import Job, Plan
from glove_ooc.model.manifest import Origin
from glove_ooc.model.reader import model_files
from glove_ooc.training.task import Trainer, Training


class Fitting:
    """Go from a corpus to vectors. The work folder keeps the counts and the model."""

    def __init__(self, job: Job, corpus: CorpusSource, origin: Origin) -> None:
        self._job, self._work = job, job.work_folder()
        choose_preset(job, self._work / "counts.h5")
        self._exporter = Exporter(job)  # first, so that its files are left out of the corpus
        job.reads(*model_files(self._work / "model"))
        self._trainer = Trainer(job, self._work / "model", origin)
        self._counting = Counting(job, corpus, self._work / "counts.h5", verify=False)
        job.runtime = job.runtime.less(self._counting.library_bytes)  # a library cannot be unloaded
        self._dim = self._trainer.settings.dim
        self._exporter.needs(1, self._dim)  # what the dimension alone rules out is refused before counting

    def plan(self) -> Plan:
        """Plan as far as can be seen, for a dry run. Otherwise each stage is planned when it starts."""
        if not self._job.dry_run:
            return Plan()
        self._job.announce(self._counting.plan())
        if counts := self._counting.finished:
            return Training(self._trainer, counts, self._exporter.needs(counts.words, self._dim)).plan()
        return Plan([self._trainer.foresee(self._counting.expected)])

    def run(self) -> Path:
        counts = self._job.perform(self._counting)
        del self._counting  # its list of files and words would take room from training
        model = self._job.perform(
            Training(self._trainer, counts, self._exporter.needs(counts.words, self._dim))
        )
        self._job.perform(Exporting(self._exporter, model, counts))
        return self._work

    def summary(self, result: Path) -> str:
        return f"the counts and the model are kept in {result}"
