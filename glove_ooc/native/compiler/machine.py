"""The few machine instructions that Numba does not offer: prefetching, bit scans, atomics and a read."""

from collections.abc import Callable
from typing import Any, cast

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic


def instruction(define: Callable[..., Any]) -> Callable[..., Any]:
    """Declare an instruction, as Numba's `intrinsic` does."""
    return cast(Callable[..., Any], intrinsic(define))


def element(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Return the address of `array[index]`, for an instruction whose first arguments are those two."""
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.gep(array.data, [context.cast(builder, arguments[1], signature.args[1], types.intp)])


def _prefetcher(closeness: int) -> Callable[..., Any]:
    def prefetch(typing: Any, array: Any, index: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
            address = builder.bitcast(element(context, builder, signature, arguments), cgutils.voidptr_t)
            shape = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t] + [cgutils.int32_t] * 3)
            function = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
            read, data = cgutils.int32_t(0), cgutils.int32_t(1)
            builder.call(function, [address, read, cgutils.int32_t(closeness), data])

        return types.void(array, index), generate

    return instruction(prefetch)


# These start fetching the line of `array[index]` into the first-level cache, and into the second-level one.
# An index outside the array is harmless.
prefetch, prefetch_far = _prefetcher(3), _prefetcher(2)


@instruction
def opaque(typing: Any, number: Any) -> Any:
    """Hide an integer from the optimiser. A loop that counts with one is not unrolled."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        shape = ir.FunctionType(arguments[0].type, [arguments[0].type])
        return builder.asm(shape, "", "=r,0", arguments, side_effect=True)

    return number(number), generate


@instruction
def trailing_zeros(typing: Any, bits: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], cgutils.false_bit)

    return bits(bits), generate


@instruction
def leading_zeros(typing: Any, bits: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctlz(arguments[0], cgutils.false_bit)

    return bits(bits), generate


@instruction
def atomic_add(typing: Any, array: Any, index: Any, amount: Any) -> Any:
    """Add to an int64 and return its old value. Other threads see all earlier writes first."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = element(context, builder, signature, arguments)
        return builder.atomic_rmw("add", address, arguments[2], "acq_rel")

    return types.int64(array, index, types.int64), generate


@instruction
def atomic_replace(typing: Any, array: Any, index: Any, old: Any, new: Any) -> Any:
    """Store `new` if `array[index]` is still `old`, and say whether it was."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = element(context, builder, signature, arguments)
        return builder.extract_value(builder.cmpxchg(address, *arguments[2:], "monotonic"), 1)

    return types.boolean(array, index, array.dtype, array.dtype), generate


@instruction
def atomic_load(typing: Any, array: Any, index: Any) -> Any:
    """Read an int64, and with it all that its writer wrote before."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load_atomic(element(context, builder, signature, arguments), "acquire", 8)

    return types.int64(array, index), generate


@instruction
def pread(typing: Any, array: Any, index: Any, size: Any, descriptor: Any, offset: Any) -> Any:
    """Read `size` bytes of a file to `array[index]`, and return how many came. Windows has no such call."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address, (size, descriptor, offset) = element(context, builder, signature, arguments), arguments[2:]
        shape = ir.FunctionType(size.type, [descriptor.type, address.type, size.type, offset.type])
        function = cgutils.get_or_insert_function(builder.module, shape, "pread")
        return builder.call(function, [descriptor, address, size, offset])

    return types.intp(array, index, types.intp, types.intc, types.int64), generate
