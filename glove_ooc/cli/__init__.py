"""The command line: parse, call one function, print."""

import contextlib
import gc
import os
import signal
import sys
import warnings
from typing import NoReturn

import click

from glove_ooc.cli.group import glove_ooc_group
from glove_ooc.cli.printing import complain
from glove_ooc.errors import GloveError, GloveWarning, Stopped
from glove_ooc.runtime.allocator import share_one_heap
from glove_ooc.runtime.limits import raise_open_file_limit
from glove_ooc.runtime.streams import drop_unwritten, occupy_closed_streams, tell


def _leave(number: int, _: object) -> NoReturn:
    """For a signal when there is nothing to store, and for a second Ctrl-C. Stored work is always whole."""
    with contextlib.suppress(RuntimeError):  # the signal came in the middle of another message
        complain(f"stopped by signal {number}: run the same command again to continue", wait=False)
    os._exit(128 + number)


def main() -> NoReturn:
    occupy_closed_streams()
    share_one_heap()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _leave)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # idle BLAS threads spin beside ours
    raise_open_file_limit()  # a model that is being trained is read through open files
    # Numba would spend a fifth of a second on loading SciPy, for a BLAS that no kernel calls.
    sys.modules.setdefault("scipy.linalg.cython_blas", None)  # type: ignore[arg-type]
    warnings.simplefilter("ignore", GloveWarning)  # they are issued only under --quiet
    gc.set_threshold(100_000)  # looking for cycles while modules load is a fifth of the start-up
    try:
        status = glove_ooc_group.main(prog_name="glove-ooc", standalone_mode=False, windows_expand_args=False)
    except click.exceptions.NoArgsIsHelpError as error:
        tell(error.format_message())
        status = error.exit_code
    except click.ClickException as error:
        complain(f"error: {error.format_message()}")
        status = error.exit_code
    except GloveError as error:
        if isinstance(error.__cause__, BrokenPipeError):  # as under `| head`
            os._exit(141)
        stopped = isinstance(error, Stopped)
        complain(error.message if stopped else f"error: {error.message}", wait=not stopped)
        status = error.exit_status
    except OSError as error:  # click writes --help and --version itself
        complain(f"error: {error.strerror}" + (f": {error.filename}" if error.filename else ""))
        os._exit(1)
    drop_unwritten()
    gc.freeze()  # and looking again on the way out would take as long
    sys.exit(status)
