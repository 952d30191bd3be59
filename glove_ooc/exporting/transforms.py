"""What an export does to vectors. Each transform is a function from a batch to a batch, for any thread.

A row of zeros stands for a word without a vector: it stays zeros, and counts in no mean.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, reduce

import numpy as np

from glove_ooc.errors import UsageError
from glove_ooc.native import Array
from glove_ooc.runtime.budget import Share
from glove_ooc.runtime.execution import Runtime
from glove_ooc.settings import ExportSettings
from glove_ooc.units import MIB, ceil_div
from glove_ooc.vectors.arithmetic import add_product, add_spread, add_weighted, scale_by_counts, scale_to_unit
from glove_ooc.vectors.blas import one_blas_thread
from glove_ooc.vectors.source import Batch, Source, zero_rows

Transform = Callable[[Batch], Batch]

_SPREAD_WORDS = 200_000  # the most frequent; enough for a covariance, and they carry most of the weight
_WHITENING_BYTES = 64  # for each entry of the covariance, with the eigensolver's copies
_SPREAD_ROWS = 4  # of the covariance: fewer are not worth a thread
_SPREAD_BYTES = 64 * MIB  # of vectors that are added at once, since all threads wait at the end of that


def transformed(transforms: Sequence[Transform], batch: Batch) -> Batch:
    return reduce(lambda batch, transform: transform(batch), transforms, batch)


def require_transforms(dim: int, settings: ExportSettings, held: int, runtime: Runtime) -> None:
    """Refuse transforms that vectors of this dimension cannot take within the budget, beside `held` bytes."""
    dim = settings.vector_dim(dim)
    if (settings.reduce or 0) > dim:
        raise UsageError(f"--reduce {settings.reduce} is more than the vectors' {dim} dimensions")
    if settings.whiten or settings.reduce:
        asker = "--whiten" if settings.whiten else "--reduce"
        runtime.require(held + whitening_bytes(dim), f"{asker} at {dim:,} dimensions")


def whitening_bytes(dim: int) -> int:
    return _WHITENING_BYTES * dim**2


def centring(source: Source, settings: ExportSettings, runtime: Runtime) -> list[Transform]:
    """Return the transforms of --center and --whiten, which are measured on all of `source`."""
    if not (settings.center or settings.whiten):
        return []
    power = settings.center_power
    if not any(counts.any() for _, counts in source.vocabulary(runtime)):
        runtime.report.warn(f"{source.path} has no word counts, so --center weighs all words alike")
        power = 0.0
    center = _mean(source, power, runtime)
    transforms: list[Transform] = [partial(_subtract, center)]
    if settings.whiten:
        spread = _spread(source.first(_SPREAD_WORDS), transforms, power, runtime)
        transforms.append(partial(_multiply, _whitening(spread, settings.whiten)))
    return transforms


def scaling(settings: ExportSettings) -> list[Transform]:
    """Return the transforms of --unit-length and --popularity."""
    if settings.unit_length:
        return [_unit_length]
    return [_unit_length, partial(_by_counts, settings.popularity)] if settings.popularity else []


def principal_axes(source: Source, transforms: Sequence[Transform], count: int, runtime: Runtime) -> Array:
    """Return as columns the uncentred axes that keep most of the transformed vectors' dot products."""
    spread = _spread(source.first(_SPREAD_WORDS), transforms, 0.0, runtime)
    with one_blas_thread():
        axes = np.linalg.eigh(spread)[1][:, : -count - 1 : -1]
    signs = np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(count)])  # libraries differ in these
    return np.ascontiguousarray(axes * signs, np.float32)


def product(values: Array, matrix: Array) -> Array:
    """Multiply with sums in a fixed order, so that a row's bytes do not depend on its batch."""
    out = np.zeros((len(values), matrix.shape[1]), np.float32)
    add_product(values, matrix, out)
    return out


def _subtract(center: Array, batch: Batch) -> Batch:
    zeros = zero_rows(batch.values)
    np.subtract(batch.values, center, out=batch.values)
    batch.values[zeros] = 0
    return batch


def _multiply(matrix: Array, batch: Batch) -> Batch:
    return replace(batch, values=product(batch.values, matrix))


def _unit_length(batch: Batch) -> Batch:
    scale_to_unit(batch.values)
    return batch


def _by_counts(power: float, batch: Batch) -> Batch:
    scale_by_counts(batch.values, batch.counts_or_zeros, power)
    return batch


def _mean(source: Source, power: float, runtime: Runtime) -> Array:
    """Return the mean vector, in which a word weighs its count to this power."""
    total = np.zeros(source.dim + 1)
    for batch in map(Batch.with_vectors, source.scan("centring", runtime)):
        add_weighted(batch.values, batch.counts_or_zeros, power, total)
    return np.asarray(total[:-1] / (total[-1] or 1), np.float32)


def _spread(source: Source, transforms: Sequence[Transform], power: float, runtime: Runtime) -> Array:
    """Return the weighted sum of the transformed vectors' outer products. A thread owns its rows of that."""
    spread = np.zeros((source.dim, source.dim))
    step = max(_SPREAD_ROWS, ceil_div(source.dim, runtime.threads))

    def add(batches: list[Batch], first: int) -> None:
        for batch in batches:
            runtime.stop.check()
            add_spread(batch.values, batch.counts_or_zeros, power, first, spread[first : first + step])

    def add_all(batches: list[Batch]) -> None:
        runtime.each(partial(add, batches), range(0, source.dim, step))
        batches.clear()

    waiting, most = list[Batch](), min(_SPREAD_BYTES, Share.VECTOR_BATCHES.of(runtime.room) // 2)
    for batch in map(Batch.with_vectors, source.scan("measuring the spread", runtime)):
        waiting.append(transformed(transforms, batch))
        if sum(each.values.nbytes + each.words.nbytes for each in waiting) >= most:
            add_all(waiting)
    add_all(waiting)
    return spread


def _whitening(spread: Array, strength: float) -> Array:
    """Return the matrix that evens out the principal axes' variances: not at all at 0, and wholly at 1."""
    with one_blas_thread():
        variances, axes = np.linalg.eigh(spread)
        relative = variances / (variances.mean() or 1)
        # With fewer words than dimensions some axes hold only rounding, which must not be blown up.
        scales = np.where(relative > 1e-6, relative, 1) ** (-strength / 2)
        return np.ascontiguousarray((axes * scales) @ axes.T, np.float32)
