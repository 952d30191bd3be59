"""`export` of vectors that are already finished: a vector file, or a table."""

from pathlib import Path

from glove_ooc.api.call import Call, output_path
from glove_ooc.errors import UsageError
from glove_ooc.exporting.writing import convert_vectors
from glove_ooc.settings import ExportOptions, ExportSettings, PathName, RunOptions, flag
from glove_ooc.storage import files
from glove_ooc.storage.outputs import compressor_bytes
from glove_ooc.units import show_size
from glove_ooc.vectors.formats.names import (
    export_bytes,
    export_paths,
    format_of,
    metadata_path,
    word_list_path,
)
from glove_ooc.vectors.open import open_source
from glove_ooc.vectors.source import likely_rows

_WITHOUT_A_MODEL = {"format", "dtype", "top", "unit_length", "errors", *RunOptions.options}


def convert(call: Call, path: Path, name: PathName) -> None:
    for option, value in call.options.items():
        if option not in _WITHOUT_A_MODEL and value != ExportOptions.options[option].default:
            raise UsageError(f"{flag(option)} needs a model folder, and {path} holds finished vectors")
    output, settings = output_path(name), call.choices.settings(ExportSettings)
    if format_of(output, settings) == "fasttext":
        raise UsageError(f"--format fasttext needs a model folder, and {path} holds finished vectors")
    paths, errors = export_paths(output, settings), call.options.get("errors", "strict")
    call.check_outputs(paths, [path, word_list_path(path), metadata_path(path)], devices=True)
    with (
        call.reading() as runtime,
        open_source(path, runtime.less(compressor_bytes(paths)), errors=errors) as source,
    ):
        size = export_bytes(likely_rows(source), source.dim, output, settings)
        files.require_disk(dict.fromkeys(paths[:1], size))
        if call.dry_run:
            runtime.report.say(f"plan: disk needed about {show_size(size)}")
            return
        with call.running(paths):
            rows = convert_vectors(source, output, settings, runtime)
    runtime.report.say(f"wrote {rows:,} vectors to {output or 'standard output'}")
