"""Running jobs on a Dask distributed cluster whose workers see our files."""

import contextlib
import functools
import importlib.util
import logging
import sys
import time
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any

from glove_ooc.errors import GloveError, ResourceError
from glove_ooc.runtime.attempt import working_for
from glove_ooc.runtime.execution import Item, Result, in_order
from glove_ooc.runtime.extras import require_extra
from glove_ooc.runtime.stop import RESUME_ADVICE, Stop

_CONNECT_SECONDS = 5
_WORKER_SECONDS = 20  # how long a cluster may be without workers
_LOOK_SECONDS = 1


@functools.cache
def _versions() -> str:
    """What a worker must share with us. Unicode's version decides how text is split and normalised."""
    python = f"{sys.version_info.major}.{sys.version_info.minor}"
    return f"glove-ooc {version('glove-ooc')}, Python {python} and Unicode {unicodedata.unidata_version}"


def _unfit(path: Path, versions: str) -> str:
    """On a worker, why it cannot work for us. The text is empty if it can."""
    if _versions() != versions:
        return f"has {_versions()}: it needs {versions}"
    return "" if path.exists() else f"cannot see {path}: put --work-dir on a shared file system"


def _work(attempt: Path, versions: str, function: Callable[[Item], Result], item: Item) -> Result:
    """On a worker, do one job. It may have joined the cluster after the others were examined."""
    if problem := _unfit(attempt, versions):
        raise ResourceError(f"a Dask worker {problem}")
    with working_for(attempt):
        return function(item)


@contextlib.contextmanager
def _explained(address: str) -> Iterator[None]:
    try:
        yield
    except GloveError:
        raise
    except Exception as error:  # Dask reports lost workers and schedulers in many types
        # Without its cause, or a socket's broken pipe could pass for that of standard output.
        raise ResourceError(
            f"the Dask cluster at {address} failed or was lost ({error!r:.200}): {RESUME_ADVICE}"
        ) from None


class DaskCluster:
    """A cluster that works for the attempt whose folder is `attempt`. Making it examines the workers."""

    def __init__(self, client: Any, address: str, attempt: Path) -> None:
        self._client, self._address, self._attempt = client, address, attempt
        self._looked = self._staffed = time.monotonic()
        with _explained(address):
            answers = client.run(_unfit, attempt, _versions(), on_error="return")
        for worker, answer in answers.items():
            if answer:
                problem = answer if isinstance(answer, str) else f"needs {_versions()}: {answer!r}"
                raise ResourceError(f"the Dask worker {worker} {problem}")

    @property
    def workers(self) -> int:
        return max(1, self._threads())

    def _threads(self) -> int:
        with _explained(self._address):
            if self._client.status != "running":
                raise ResourceError(f"the Dask scheduler at {self._address} is gone: {RESUME_ADVICE}")
            return sum(self._client.nthreads().values())

    def require_alive(self) -> None:
        """Refuse to wait any longer for a cluster that has lost its scheduler or all its workers."""
        if time.monotonic() - self._looked < _LOOK_SECONDS:
            return
        threads, self._looked = self._threads(), time.monotonic()
        if threads:
            self._staffed = self._looked
        elif self._looked - self._staffed > _WORKER_SECONDS:
            raise ResourceError(
                f"the Dask cluster at {self._address} has lost all its workers: {RESUME_ADVICE}"
            )

    def map(
        self, function: Callable[[Item], Result], items: Iterable[Item], stop: Stop, ahead: int
    ) -> Iterator[Result]:
        job = functools.partial(_work, self._attempt, _versions(), function)
        self._staffed = time.monotonic()
        with _explained(self._address):
            executor = self._client.get_executor(pure=False)
            ahead = max(1, min(ahead, 4 * self.workers))
            yield from in_order(executor, job, items, ahead, _ClusterStop(stop, self))


class _ClusterStop(Stop):
    """Stops a wait when the command is to stop, and also when the cluster is lost."""

    def __init__(self, stop: Stop, cluster: DaskCluster) -> None:
        self._stop, self._cluster = stop, cluster

    def check(self) -> None:
        self._stop.check()
        self._cluster.require_alive()


@contextlib.contextmanager
def _silenced() -> Iterator[None]:
    """Keep Dask from logging its errors, which come back as ours. It gives the client a level of its own."""
    with contextlib.ExitStack() as restoring:
        for logger in map(logging.getLogger, ("distributed", "distributed.client")):
            restoring.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.CRITICAL)
        yield


@contextlib.contextmanager
def connect(address: str) -> Iterator[Callable[[Path], DaskCluster]]:
    """Reach a cluster that has workers. What is yielded takes the folder of an attempt."""
    distributed = require_extra("distributed", "cluster", "--scheduler")
    with _silenced():
        try:
            client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise ResourceError(f"cannot reach a Dask scheduler at {address}: {error}") from None
        try:
            with _explained(address):
                # The scheduler unpickles each job before it hands it on.
                if not client.run_on_scheduler(importlib.util.find_spec, "glove_ooc"):
                    raise ResourceError(f"the Dask scheduler at {address} needs {_versions()} installed too")
                try:
                    client.wait_for_workers(1, timeout=_WORKER_SECONDS)
                except TimeoutError:
                    raise ResourceError(f"the Dask scheduler at {address} has no workers") from None
            yield functools.partial(DaskCluster, client, address)
        finally:
            with contextlib.suppress(Exception):  # a lost scheduler cannot be told
                client.close()
