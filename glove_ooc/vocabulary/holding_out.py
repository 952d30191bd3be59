"""--hold-out: the pieces written again without the last tokens of each line."""

import dataclasses
import itertools

from glove_ooc.corpus import LINE_END, Tokens
from glove_ooc.errors import InputError
from glove_ooc.native import Array
from glove_ooc.native.jit import kernel
from glove_ooc.runtime.budget import Share
from glove_ooc.runtime.execution import Runtime
from glove_ooc.vocabulary.phrases import Stretch, stretches
from glove_ooc.vocabulary.spool import Spool, pass_progress

SHORTENED = "shortened"  # the name of the pieces that result


def hold_out(whole: Spool, size: int, runtime: Runtime) -> Spool:
    """Return the pieces without the last `size` tokens of each line, and write those that are missing."""
    shortened, summaries = Spool(whole.folder, SHORTENED), whole.summaries()
    done, step = len(shortened.summaries()), runtime.within(Share.LOADED_PIECES)

    def store(numbered: tuple[int, Stretch]) -> int:
        number, stretch = numbered
        shortened.store(number, _shortened(stretch, size), summaries[number].consumed, {})
        return summaries[number].tokens

    pieces = zip(itertools.count(done), stretches(whole.read(summaries, done, step), size))
    with pass_progress("holding out", summaries, done, runtime) as advance:
        for tokens in step.map(store, pieces, 2 * max(each.nbytes for each in summaries)):
            runtime.stop.progressed = True
            advance(tokens)
    before, after = (sum(each.tokens for each in spool.summaries()) for spool in (whole, shortened))
    if not after:
        raise InputError(
            f"--hold-out {size} leaves nothing, since no line or group has more tokens than that"
        )
    runtime.report.say(f"held out {before - after:,} of {before:,} tokens")
    return shortened


def _shortened(stretch: Stretch, size: int) -> Tokens:
    ids, counts = stretch.tokens.ids.copy(), stretch.tokens.counts.copy()
    first = _drop_last(ids, counts, size, len(stretch.following))
    return dataclasses.replace(stretch.tokens, ids=ids[first:], counts=counts)


@kernel
def _drop_last(ids: Array, counts: Array, size: int, following: int) -> int:
    """Move the ids that stay to the end, and return where they start. The last line has `following` more."""
    first = len(ids)
    for k in range(len(ids) - 1, -1, -1):
        following = 0 if ids[k] == LINE_END else following + 1
        if 0 < following <= size:
            counts[ids[k]] -= 1
        else:
            first -= 1
            ids[first] = ids[k]
    return first
