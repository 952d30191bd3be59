"""Instructions that handle many bytes of a uint8 array at once, at any alignment. Little-endian."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types

from glove_ooc.native.compiler.machine import element, instruction


def _address(context: Any, builder: Any, signature: Any, arguments: Any, kind: Any, width: int) -> Any:
    if context.enable_boundscheck:
        length = context.make_array(signature.args[0])(context, builder, arguments[0]).nitems
        for index in (arguments[1], builder.add(arguments[1], arguments[1].type(width - 1))):
            cgutils.do_boundscheck(context, builder, index, length)
    return builder.bitcast(element(context, builder, signature, arguments), kind.as_pointer())


@instruction
def load8(typing: Any, text: Any, at: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments, ir.IntType(64), 8), align=1)

    return types.uint64(text, types.int64), generate


@instruction
def store8(typing: Any, text: Any, at: Any, bits: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, signature, arguments, ir.IntType(64), 8)
        builder.store(arguments[2], address, align=1)

    return types.void(text, types.int64, types.uint64), generate


@instruction
def match64(typing: Any, text: Any, at: Any, byte: Any) -> Any:
    """Return a mask whose bit k says whether `text[at + k] == byte`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.VectorType(ir.IntType(8), 64)
        loaded = builder.load(_address(context, builder, signature, arguments, vector, 64), align=1)
        first = builder.insert_element(vector(None), arguments[2], cgutils.int32_t(0))
        wanted = builder.shuffle_vector(first, first, ir.VectorType(cgutils.int32_t, 64)(None))
        return builder.bitcast(builder.icmp_unsigned("==", loaded, wanted), ir.IntType(64))

    return types.uint64(text, types.int64, types.uint8), generate
