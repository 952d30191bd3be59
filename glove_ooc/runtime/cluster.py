"""Running jobs on a Dask distributed cluster whose workers see our files."""

import contextlib
import logging
from collections.abc import Callable, Iterable, Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any

from glove_ooc.errors import GloveError, ResourceError
from glove_ooc.runtime.execution import Item, Result, in_order
from glove_ooc.runtime.extras import require_extra
from glove_ooc.runtime.stop import Stop

_CONNECT_SECONDS = 5
_WORKER_SECONDS = 20


def _look(path: str) -> str:
    """What a worker can say about itself: its version of glove-ooc, or nothing if it cannot see `path`."""
    return version("glove-ooc") if Path(path).exists() else ""


class DaskCluster:
    def __init__(self, client: Any, address: str) -> None:
        self._client, self._address = client, address

    @property
    def workers(self) -> int:
        return max(1, sum(self._client.nthreads().values()))

    def require_shared(self, path: Path) -> None:
        answers = self._client.run(_look, str(path), on_error="return")
        for worker, answer in answers.items():
            if not answer:
                raise ResourceError(
                    f"the Dask worker {worker} cannot see {path}: put --work-dir on a shared file system"
                )
            if answer != version("glove-ooc"):
                raise ResourceError(
                    f"the Dask worker {worker} needs glove-ooc {version('glove-ooc')}: {answer}"
                )

    def map(
        self, function: Callable[[Item], Result], items: Iterable[Item], stop: Stop, ahead: int
    ) -> Iterator[Result]:
        executor = self._client.get_executor(pure=False)
        try:
            yield from in_order(executor, function, items, max(1, min(ahead, 4 * self.workers)), stop)
        except GloveError:
            raise
        except Exception as error:  # Dask reports lost workers and schedulers in many types
            raise ResourceError(f"the cluster at {self._address} failed: {error!r}") from error


@contextlib.contextmanager
def connect(address: str) -> Iterator[DaskCluster]:
    distributed = require_extra("distributed", "cluster", "--scheduler")
    logging.getLogger("distributed").setLevel(logging.CRITICAL)  # its errors come back as ours
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ResourceError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=_WORKER_SECONDS)
        except TimeoutError:
            raise ResourceError(f"the Dask scheduler at {address} has no workers") from None
        yield DaskCluster(client, address)
