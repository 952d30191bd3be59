"""`export`, and the export that ends `fit`."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from glove_ooc.api.call import Call, output_path
from glove_ooc.api.converting import convert
from glove_ooc.api.surface import takes
from glove_ooc.model.manifest import Manifest
from glove_ooc.model.reader import model_files, open_model
from glove_ooc.settings import ExportOptions, ExportSettings, PathName
from glove_ooc.storage import files
from glove_ooc.units import show_size
from glove_ooc.vectors.export import write_vectors
from glove_ooc.vectors.formats.naming import export_bytes, export_paths
from glove_ooc.vectors.opening import is_model


@takes(ExportOptions)
def export(model: PathName, output: PathName, **options: Any) -> None:
    """Write the word vectors of a model's latest checkpoint, the most frequent word first.

    `model` may also be anyone's vector file, to be made into a table.
    """
    call = Call(options, ExportOptions)
    if Path(model).exists() and not is_model(Path(model)):
        convert(call, Path(model), output)
        return
    with call.reading():
        call.follow(Manifest.read(Path(model)).recipe)
    exporter = Exporter(call, output, model_files(Path(model)))
    call.announce_preset(exporter.chosen)
    with call.reading(), open_model(Path(model)) as opened:
        needs = exporter.disk_needs(opened.words, opened.dim)
        files.require_disk(needs)
    if call.dry_run:
        call.runtime.report.say(f"plan: disk needed up to {show_size(sum(needs.values()))}")
        return
    with call.running(exporter.paths):
        exporter.run(Path(model))


class Exporter:
    """An export that is ready to start. Making it checks the options and the outputs."""

    def __init__(self, call: Call, output: PathName, inputs: Iterable[Path | None]) -> None:
        self._call, self._output, self._biases = call, output_path(output), call.path("biases")
        self._settings = call.choices.settings(ExportSettings)
        self.chosen = call.choices.chosen(ExportSettings)
        self.paths = export_paths(self._output, self._settings)
        self.paths += [self._biases] if self._biases else []
        call.check_outputs(self.paths, inputs, devices=True)

    def disk_needs(self, words: int, dim: int) -> dict[Path, int]:
        return {self._output: export_bytes(words, dim, self._output, self._settings)} if self._output else {}

    def run(self, folder: Path) -> None:
        report = self._call.runtime.report
        with open_model(folder) as model:
            if not model.manifest.finished:
                done, epochs = len(model.history), model.manifest.epochs
                report.warn(
                    f"{folder} is unfinished: exporting its checkpoint after {done} of {epochs} epochs"
                )
            rows = write_vectors(model, self._output, self._settings, self._call.runtime, self._biases)
        report.say(f"wrote {rows:,} vectors to {self._output or 'standard output'}")
