"""Sets of cells as the bits of an integer, so that kernels ask about a whole board at once."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

_WORD = ir.IntType(64)


def _cells(context: Any, builder: Any, kind: Any, board: Any) -> Any:
    data = context.make_array(kind)(context, builder, board).data
    return builder.load(builder.bitcast(data, ir.VectorType(ir.IntType(8), 64).as_pointer()), align=1)


@intrinsic
def differing(context: Any, board: Any, other: Any) -> Any:
    """The cells in which two boards differ."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        left, right = (_cells(context, builder, *pair) for pair in zip(signature.args, values, strict=True))
        return builder.bitcast(builder.icmp_signed("!=", left, right), _WORD)

    return types.int64(board, other), generate


@intrinsic
def holding(context: Any, board: Any, least: Any) -> Any:
    """The cells with at least this many checkers."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        cells = _cells(context, builder, board, values[0])
        return builder.bitcast(builder.icmp_signed(">=", cells, cells.type([least.literal_value] * 64)), _WORD)

    return (types.int64(board, least), generate) if isinstance(least, types.IntegerLiteral) else None


@intrinsic
def copy_board(context: Any, board: Any, into: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        cells, data = (
            _cells(context, builder, board, values[0]),
            context.make_array(into)(context, builder, values[1]).data,
        )
        builder.store(cells, builder.bitcast(data, cells.type.as_pointer()), align=1)

    return types.void(board, into), generate


def _of_a_word(emit: Callable[[Any, Any], Any]) -> Any:
    @intrinsic
    def operation(context: Any, word: Any) -> Any:
        return types.int64(types.int64), lambda context, builder, signature, values: emit(builder, values[0])

    return operation


size = _of_a_word(lambda builder, word: builder.ctpop(word))
lowest = _of_a_word(lambda builder, word: builder.cttz(word, ir.IntType(1)(0)))  # 64 if there is none
highest = _of_a_word(lambda builder, word: builder.sub(_WORD(63), builder.ctlz(word, ir.IntType(1)(0))))  # or -1
reversed_bits = _of_a_word(lambda builder, word: builder.bitreverse(word))
