"""The command line: parse, call one function, print."""

import gc
import os
import signal
import sys
from typing import NoReturn

import click

from glove_ooc.cli.group import glove_ooc_group
from glove_ooc.cli.printing import complain
from glove_ooc.errors import GloveError, Stopped


def _leave(number: int, _: object) -> NoReturn:
    """For a signal when there is nothing to store, and for a second Ctrl-C. Stored work is always whole."""
    os.write(2, f"\nglove-ooc: stopped by signal {number}: run the same command again to continue\n".encode())
    os._exit(128 + number)


def main() -> NoReturn:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _leave)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # idle BLAS threads spin beside ours
    gc.set_threshold(100_000)  # looking for cycles while Numba loads is a fifth of the start-up
    try:
        status = glove_ooc_group.main(prog_name="glove-ooc", standalone_mode=False)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        status = error.exit_code
    except click.ClickException as error:
        complain(f"error: {error.format_message()}")
        status = error.exit_code
    except GloveError as error:
        if isinstance(error.__cause__, BrokenPipeError):  # as under `| head`
            os._exit(141)
        complain(error.message if isinstance(error, Stopped) else f"error: {error.message}")
        status = error.exit_status
    gc.freeze()  # and looking again on the way out would take as long
    sys.exit(status)
