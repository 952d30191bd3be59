"""`export` of vectors that are already finished: a vector file, or a table."""

from pathlib import Path

from glove_ooc.api.call import Call, output_path
from glove_ooc.errors import UsageError
from glove_ooc.settings import ExportOptions, ExportSettings, PathName, RunOptions, flag
from glove_ooc.storage import files
from glove_ooc.units import show_size
from glove_ooc.vectors.formats.naming import export_bytes, export_paths, format_of
from glove_ooc.vectors.opening import open_source
from glove_ooc.vectors.table_export import convert_to_table

_WITHOUT_A_MODEL = {"format", "dtype", "top", "unit_length", "errors", *RunOptions.options}


def convert(call: Call, path: Path, name: PathName) -> None:
    for option, value in call.options.items():
        if option not in _WITHOUT_A_MODEL and value != ExportOptions.options[option].default:
            raise UsageError(f"{flag(option)} needs a model folder, and {path} holds finished vectors")
    output, settings = output_path(name), call.choices.settings(ExportSettings)
    if output is None or format_of(output, settings) != "table":
        raise UsageError(f"{path} is not a model folder, so it can only become a table: give -o NAME.gvt")
    call.check_outputs(export_paths(output, settings), [path])
    errors = call.options.get("errors", "strict")
    with call.reading() as runtime, open_source(path, runtime, errors=errors) as source:
        size = export_bytes(source.rows, source.dim, output, settings) if source.rows else path.stat().st_size
        files.require_disk({output: size})
        if call.dry_run:
            runtime.report.say(f"plan: disk needed about {show_size(size)}")
            return
        with call.running([output]):
            rows = convert_to_table(source, output, settings, runtime)
    runtime.report.say(f"wrote {rows:,} vectors to {output}")
