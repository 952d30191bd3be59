"""Lanes that are stored as float32 or as float16, and computed on as float32 either way.

Each instruction takes a float32 array, the offset of a vector in it, the place of a number in that vector,
and whether the vector is of float16, two to an item. That last must be a constant of the kernel.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import types

from glove_ooc.native.compiler.lanes import Lanes, as_lanes
from glove_ooc.native.compiler.machine import element, instruction

_FLOAT, _HALF, _INT, _SHORT = ir.FloatType(), ir.HalfType(), ir.IntType(32), ir.IntType(16)
_LOST = 13  # bits of a float32's fraction that a float16 lacks
_REBIAS = (127 - 15) << 23  # the difference between the two types' exponents, in a float32's bits
_SIGN, _INFINITY, _LEAST_NORMAL = 0x8000, 0x7C00, 0x0400  # in a float16's bits
_ONE_HALF = 0x3F000000  # the bits of 0.5, whose last place is that of a subnormal float16


class _Converter:
    """Writes the conversions for some number of lanes.

    A CPU that cannot convert gets integer arithmetic with the same results. Left to itself, LLVM would call
    a library that may not be there.
    """

    def __init__(self, context: Any, builder: Any, count: int) -> None:
        triple, _, features = context.codegen().magic_tuple()
        self._in_hardware = "+f16c" in features or triple.startswith(("aarch64", "arm64"))
        self._builder, self._count = builder, count

    def _of(self, number: Any) -> Any:
        return ir.VectorType(number, self._count)

    def _all(self, value: float) -> Any:
        return ir.Constant(self._of(_INT if isinstance(value, int) else _FLOAT), [value] * self._count)

    def _bits(self, floats: Any) -> Any:
        return self._builder.bitcast(floats, self._of(_INT))

    def _floats(self, bits: Any) -> Any:
        return self._builder.bitcast(bits, self._of(_FLOAT))

    def _below(self, bits: Any, limit: int, then: Any, otherwise: Any) -> Any:
        return self._builder.select(self._builder.icmp_signed("<", bits, self._all(limit)), then, otherwise)

    def rounded(self, floats: Any, chance: Any) -> Any:
        """Add the last bits of `chance` to those that a float16 lacks, and drop them."""
        b, lost = self._builder, (1 << _LOST) - 1
        raised = b.add(self._bits(floats), b.and_(self._bits(chance), self._all(lost)))
        return self._floats(b.and_(raised, self._all(~lost)))

    def widened(self, shorts: Any) -> Any:
        b, every = self._builder, self._all
        if self._in_hardware:
            return b.fpext(b.bitcast(shorts, self._of(_HALF)), self._of(_FLOAT))
        bits = b.zext(shorts, self._of(_INT))
        size = b.and_(bits, every(_SIGN - 1))
        normal = b.add(b.shl(size, every(_LOST)), every(_REBIAS))
        subnormal = self._bits(b.fsub(self._floats(b.add(size, every(_ONE_HALF))), every(0.5)))
        finite = self._below(size, _LEAST_NORMAL, subnormal, normal)
        wide = self._below(size, _INFINITY, finite, b.add(normal, every(_REBIAS)))
        return self._floats(b.or_(wide, b.shl(b.xor(bits, size), every(16))))

    def narrowed(self, rounded: Any) -> Any:
        b, every = self._builder, self._all
        if self._in_hardware:
            return b.bitcast(b.fptrunc(rounded, self._of(_HALF)), self._of(_SHORT))
        bits = self._bits(rounded)
        size = b.and_(bits, every(2**31 - 1))
        normal = b.ashr(b.sub(size, every(_REBIAS)), every(_LOST))
        subnormal = b.sub(self._bits(b.fadd(self._floats(size), every(0.5))), every(_ONE_HALF))
        finite = self._below(normal, _LEAST_NORMAL, subnormal, normal)
        narrow = self._below(normal, _INFINITY, finite, every(_INFINITY))
        return b.trunc(b.or_(narrow, b.lshr(b.xor(bits, size), every(16))), self._of(_SHORT))


def _address(context: Any, builder: Any, signature: Any, arguments: Any, count: int) -> Any:
    number = _SHORT if signature.args[3].literal_value else _FLOAT
    vector = builder.bitcast(element(context, builder, signature, arguments), number.as_pointer())
    place = builder.gep(vector, [context.cast(builder, arguments[2], signature.args[2], types.intp)])
    return builder.bitcast(place, ir.VectorType(number, count).as_pointer())


def _reader(count: int) -> Callable[..., Any]:
    def read(typing: Any, array: Any, vector: Any, place: Any, half: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            stored = builder.load(_address(context, builder, signature, arguments, count), align=4)
            return _Converter(context, builder, count).widened(stored) if half.literal_value else stored

        known = isinstance(half, types.BooleanLiteral)
        return (Lanes(count)(array, vector, place, half), generate) if known else None

    return instruction(read)


read4, read16 = _reader(4), _reader(16)


@instruction
def write(typing: Any, array: Any, vector: Any, place: Any, half: Any, value: Any, chance: Any) -> Any:
    """Store lanes, and return them as they were rounded. One of 65,536 or more is stored as infinity.

    A float16 is rounded stochastically, by the last bits of the float32 `chance`. A value a tenth of the way
    from one float16 to the next becomes the next once in ten times, so steps of any smallness still add up.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address, lanes = _address(context, builder, signature, arguments, value.count), arguments[4]
        if not half.literal_value:
            builder.store(lanes, address, align=4)
            return lanes
        convert = _Converter(context, builder, value.count)
        chances = as_lanes(context, builder, arguments[5], chance, value.count)
        rounded = convert.rounded(lanes, chances)
        builder.store(convert.narrowed(rounded), address, align=4)
        return rounded

    known = isinstance(half, types.BooleanLiteral)
    return (value(array, vector, place, half, value, chance), generate) if known else None
