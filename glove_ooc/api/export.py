"""`export`, and the export that ends `fit`."""

import contextlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from glove_ooc.api.call import Call, output_path
from glove_ooc.api.converting import convert
from glove_ooc.api.public import takes
from glove_ooc.counts.file import CountsFile
from glove_ooc.errors import GloveError, InputError, UsageError
from glove_ooc.exporting.borrowing.run import Borrowing
from glove_ooc.exporting.writing import write_vectors
from glove_ooc.model.manifest import Manifest
from glove_ooc.model.reader import model_files, open_model
from glove_ooc.settings import ExportOptions, ExportSettings, PathName
from glove_ooc.storage import files
from glove_ooc.storage.outputs import compressor_bytes
from glove_ooc.units import show_size
from glove_ooc.vectors.formats.names import export_bytes, export_paths, serves_unknown_words
from glove_ooc.vectors.open import is_model
from glove_ooc.vectors.transforms import require_transforms


@takes(ExportOptions)
def export(model: PathName, output: PathName, **options: Any) -> None:
    """Write the word vectors of a model's latest checkpoint, the most frequent word first.

    `model` may also be a table or anyone's vector file, which is converted.
    """
    call = Call(options, ExportOptions)
    if Path(model).exists() and not is_model(Path(model)):
        convert(call, Path(model), output)
        return
    with call.reading():
        manifest = Manifest.read(Path(model))
        call.follow(manifest.recipe)
        counts = _counts_of(Path(model), manifest, call)
    exporter = Exporter(call, output, [*model_files(Path(model)), counts.path if counts else None])
    call.announce_preset(exporter.chosen)
    with call.reading(), open_model(Path(model)) as opened:
        needs = exporter.needs(opened.words, opened.dim)
        files.require_disk(needs)
    if call.dry_run:
        call.runtime.report.say(f"plan: disk needed up to {show_size(sum(needs.values()))}")
        return
    with call.running(exporter.paths, exporter.folders):
        exporter.run(Path(model), counts)


def _counts_of(model: Path, manifest: Manifest, call: Call) -> CountsFile | None:
    """The counts that trained a model, if --smooth needs them: those named, or else those beside it."""
    if not call.choices.settings(ExportSettings).smooth:
        return None
    if named := call.path("counts"):
        if (counts := CountsFile(named)).identity() != manifest.recipe["counts"]:
            raise InputError(f"{model} was not trained on {named}: give --counts the file that it was")
        return counts
    for path in sorted(model.resolve().parent.glob("*.h5")):
        with contextlib.suppress(GloveError):
            if (counts := CountsFile(path)).identity() == manifest.recipe["counts"]:
                return counts
    asker = (
        "--smooth" if "smooth" in call.choices.given else f"--preset {call.choices.preset} smooths, and so"
    )
    raise UsageError(
        f"{asker} needs the counts that trained {model}: name them with --counts, or give --no-smooth"
    )


class Exporter:
    """An export that is ready to start. Making it checks the options and the outputs."""

    def __init__(self, call: Call, output: PathName, inputs: Iterable[Path | None]) -> None:
        self._call, self._output, self._biases = call, output_path(output), call.path("biases")
        self._settings = call.choices.settings(ExportSettings)
        self.chosen = call.choices.chosen(ExportSettings)
        self.paths = export_paths(self._output, self._settings)
        self.paths += [self._biases] if self._biases else []
        call.check_outputs(self.paths, inputs, devices=True)
        self._borrowing = Borrowing(self._settings, serves_unknown_words(self._output, self._settings))
        self._borrowing.refuse_idle(call.choices.given)
        self.folders = [call.work_folder(self._output)] if self._borrowing else []  # where its scratch goes
        for folder in self.folders:
            if folder.exists():
                files.check_writable(folder, folder=True)

    def needs(self, words: int, dim: int) -> dict[Path, int]:
        """The disk that the export of such a model takes. A budget that is too small for it is refused."""
        runtime = self._call.runtime
        require_transforms(dim, self._settings, compressor_bytes(self.paths), runtime)
        self._borrowing.require(words, dim, runtime)
        needs = dict.fromkeys(self.folders, self._borrowing.scratch_bytes(words, dim))
        if self._output:
            needs[self._output] = export_bytes(words, dim, self._output, self._settings)
        return needs

    def run(self, folder: Path, counts: CountsFile | None) -> None:
        runtime = self._call.runtime
        with contextlib.ExitStack() as stack:
            model, borrowed = stack.enter_context(open_model(folder)), None
            if not model.manifest.finished:
                done, epochs = len(model.history), model.manifest.epochs
                runtime.report.warn(
                    f"{folder} is unfinished: exporting its checkpoint after {done} of {epochs} epochs"
                )
            for work in self.folders:
                borrowed = stack.enter_context(self._borrowing.done(model, counts, work, runtime))
            rows = write_vectors(model, self._output, self._settings, runtime, self._biases, borrowed)
        runtime.report.say(f"wrote {rows:,} vectors to {self._output or 'standard output'}")
