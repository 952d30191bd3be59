"""Short float32 vectors as values in kernels, with `+ - * /` and a few functions.

They are LLVM's own vectors, which it maps to whatever the CPU has: sixteen lanes are one AVX-512
register, two of AVX2 or four of NEON. Unlike a loop left to the vectoriser, this fixes the order of
every sum, and leaves no scalar remainder.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import models, overload, register_model

from glove_ooc.native.compiler.machine import element, instruction


class Lanes(types.Type):  # type: ignore[misc]
    def __init__(self, count: int) -> None:
        self.count = count
        super().__init__(f"Lanes({count})")


def _vector(count: int) -> Any:
    return ir.VectorType(ir.FloatType(), count)


register_model(Lanes)(lambda manager, lanes: models.PrimitiveModel(manager, lanes, _vector(lanes.count)))


def _shuffle(builder: Any, value: Any, order: list[int], more: Any = None) -> Any:
    """Pick lanes by number. Those of `more` are numbered after those of `value`."""
    return builder.shuffle_vector(value, more or value, ir.VectorType(cgutils.int32_t, len(order))(order))


def _build(builder: Any, scalars: list[Any]) -> Any:
    value = ir.Constant(_vector(len(scalars)), None)
    for lane, scalar in enumerate(scalars):
        value = builder.insert_element(value, scalar, cgutils.int32_t(lane))
    return value


def as_lanes(context: Any, builder: Any, value: Any, kind: Any, count: int) -> Any:
    """Turn a value into lanes. A number stands for itself in every lane."""
    if isinstance(kind, Lanes):
        return value
    return _shuffle(
        builder, _build(builder, [context.cast(builder, value, kind, types.float32)]), [0] * count
    )


def _loader(count: int) -> Callable[..., Any]:
    def load(typing: Any, array: Any, index: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            address = element(context, builder, signature, arguments)
            return builder.load(builder.bitcast(address, _vector(count).as_pointer()), align=4)

        return Lanes(count)(array, index), generate

    return instruction(load)


load4, load16 = _loader(4), _loader(16)


@instruction
def store(typing: Any, array: Any, index: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = element(context, builder, signature, arguments)
        builder.store(arguments[2], builder.bitcast(address, arguments[2].type.as_pointer()), align=4)

    return types.void(array, index, value), generate


@instruction
def zeros16(typing: Any) -> Any:
    return Lanes(16)(), lambda *_: ir.Constant(_vector(16), None)


@instruction
def pack(typing: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    return Lanes(4)(*[types.float32] * 4), lambda context, builder, _, scalars: _build(builder, scalars)


@instruction
def unpack(typing: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        scalars = [builder.extract_element(arguments[0], cgutils.int32_t(k)) for k in range(value.count)]
        return context.make_tuple(builder, signature.return_type, scalars)

    return types.UniTuple(types.float32, value.count)(value), generate


@instruction
def transpose(typing: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    """Turn four values of four lanes into one of their first lanes, one of their second, and so on."""

    def generate(context: Any, builder: Any, signature: Any, rows: Any) -> Any:
        columns = []
        for mixed in ([0, 4, 1, 5], [2, 6, 3, 7]):
            ab, cd = (_shuffle(builder, rows[k], mixed, rows[k + 1]) for k in (0, 2))
            columns += [_shuffle(builder, ab, order, cd) for order in ([0, 1, 4, 5], [2, 3, 6, 7])]
        return context.make_tuple(builder, signature.return_type, columns)

    return types.UniTuple(a, 4)(a, b, c, d), generate


@instruction
def fold(typing: Any, value: Any) -> Any:
    """Add the upper half of the lanes to the lower."""
    lanes, half = list(range(value.count)), value.count // 2

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.fadd(*(_shuffle(builder, arguments[0], part) for part in (lanes[:half], lanes[half:])))

    return Lanes(half)(value), generate


@instruction
def sqrt(typing: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        shape = ir.FunctionType(arguments[0].type, [arguments[0].type])
        name = f"llvm.sqrt.v{value.count}f32"
        return builder.call(cgutils.get_or_insert_function(builder.module, shape, name), arguments)

    return value(value), generate


def _bound(relation: str) -> Callable[..., Any]:
    def bound(typing: Any, value: Any, limit: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            limits = as_lanes(context, builder, arguments[1], limit, value.count)
            return builder.select(builder.fcmp_ordered(relation, arguments[0], limits), limits, arguments[0])

        return value(value, limit), generate

    return instruction(bound)


at_least, at_most = _bound("<"), _bound(">")  # of a value and a limit; NaN stays NaN


def _define(operation: Callable[..., Any], name: str) -> None:
    @instruction
    def apply(typing: Any, left: Any, right: Any) -> Any:
        result = left if isinstance(left, Lanes) else right

        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            typed = zip(arguments, signature.args, strict=True)
            operands = (as_lanes(context, builder, value, kind, result.count) for value, kind in typed)
            return getattr(builder, name)(*operands, flags=["contract"])  # a multiply and an add may fuse

        return result(left, right), generate

    def implement(left: Any, right: Any) -> Any:
        if isinstance(left, Lanes) or isinstance(right, Lanes):
            return lambda left, right: apply(left, right)
        return None

    overload(operation, strict=False)(implement)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
