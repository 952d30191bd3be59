"""`count` and `vocab`, the functions that read a corpus."""

from pathlib import Path
from typing import Any

from glove_ooc.api.call import Call, output_path, stored_path
from glove_ooc.api.public import takes
from glove_ooc.corpus import CorpusSource
from glove_ooc.counts.run import CorpusReader, Counting
from glove_ooc.settings import (
    CountOptions,
    PathName,
    TextSettings,
    VocabOptions,
    VocabularySettings,
)
from glove_ooc.storage.outputs import writing
from glove_ooc.vocabulary.lists import write_list


@takes(CountOptions)
def count(corpus: CorpusSource, output: PathName, **options: Any) -> Path:
    """Count the co-occurrences of a corpus into a counts file, and return its path.

    `corpus` is a path, a list of paths, or any iterable of lines or of token lists. The same call
    carries on after an interruption, and does nothing once the file is finished.
    """
    call, path = Call(options, CountOptions), stored_path(output)
    work = call.work_folder(path)
    call.check_outputs([path], [call.path("vocab"), call.path("phrase_list")])
    with call.reading():
        counting = Counting(call.request(work, [path]), corpus, path)
        call.announce_preset(counting.chosen)
        if call.dry_run:
            counting.announce(dry_run=True)
            return path
    with call.running([path], [work]):
        counting.run(verify=True)
    return path


@takes(VocabOptions)
def vocab(corpus: CorpusSource, output: PathName, **options: Any) -> None:
    """Write the vocabulary of a corpus as lines of a word and its count, the most frequent first."""
    call, path = Call(options, VocabOptions), output_path(output)
    outputs, work = [path] if path else [], call.work_folder(path)
    call.check_outputs(outputs, [call.path("phrase_list")], devices=True)
    reader = CorpusReader(call.request(work, outputs), corpus)
    call.announce_preset(reader.choices.chosen(TextSettings, VocabularySettings))
    reader.announce()
    if call.dry_run:
        return
    with call.running(outputs, [work]), reader.making():
        reading = reader.read(reader.runtime)
        with writing([path]) as (write,):
            for part in reading.vocabulary.parts():
                write_list(part, write)
