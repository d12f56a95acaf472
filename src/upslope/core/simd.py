"""A pack: sixteen float32 numbers that kernels treat as one value.

LLVM maps a pack onto whatever vector registers the machine has. Spelling the vectors out lets kernels keep sums in
registers, which the loop vectoriser does not do across an outer loop.
"""

import operator
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from upslope.core.jit import inline

PACK = 16
Pack = Any

_FLOATS = ir.VectorType(ir.FloatType(), PACK)
_INTS = ir.VectorType(ir.IntType(32), PACK)


class _VectorType(types.Type):
    pass


_pack, _flags = _VectorType("pack"), _VectorType("pack of flags")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _FLOATS if kind == _pack else ir.VectorType(ir.IntType(1), PACK))


def _as_pack(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == _pack:
        return value
    single = context.cast(builder, value, kind, types.float32)
    first = builder.insert_element(_FLOATS(ir.Undefined), single, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _INTS([0] * PACK))


def _define(operation: Any, result: Any, emit: Any) -> None:
    @type_callable(operation)
    def typer(context: Any) -> Any:
        def infer(left: Any, right: Any) -> Any:
            numeric = all(kind == _pack or isinstance(kind, types.Number) for kind in (left, right))
            return result if numeric and _pack in (left, right) else None

        return infer

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return emit(
            builder, *(_as_pack(context, builder, *pair) for pair in zip(arguments, signature.args, strict=True))
        )

    for kinds in ((_VectorType, _VectorType), (_VectorType, types.Number), (types.Number, _VectorType)):
        lower_builtin(operation, *kinds)(generate)


def larger(left: Pack, right: Pack) -> Pack:
    """Elementwise maximum; `right` wherever either is NaN."""


def smaller(left: Pack, right: Pack) -> Pack:
    """Elementwise minimum; `right` wherever either is NaN."""


for _plain, _in_place, _name in (
    (operator.add, operator.iadd, "fadd"),
    (operator.sub, operator.isub, "fsub"),
    (operator.mul, operator.imul, "fmul"),
    (operator.truediv, operator.itruediv, "fdiv"),
):
    for _operation in (_plain, _in_place):
        _define(_operation, _pack, lambda builder, a, b, name=_name: getattr(builder, name)(a, b, flags=["contract"]))
for _operation, _symbol in ((operator.gt, ">"), (operator.le, "<="), (operator.eq, "==")):
    _define(_operation, _flags, lambda builder, a, b, symbol=_symbol: builder.fcmp_ordered(symbol, a, b))
_define(larger, _pack, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
_define(smaller, _pack, lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))


@intrinsic
def splat(context: Any, number: Any) -> Any:
    return _pack(number), lambda context, builder, signature, values: _as_pack(context, builder, values[0], number)


@intrinsic
def where(context: Any, flags: Any, chosen: Any, otherwise: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(values[0], *(_as_pack(context, builder, values[i], signature.args[i]) for i in (1, 2)))

    return _pack(flags, chosen, otherwise), generate


def _pack_pointer(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    kind, index_kind = signature.args[:2]
    array = context.make_array(kind)(context, builder, values[0])
    index = [
        context.cast(builder, value, member, types.intp)
        for value, member in zip(cgutils.unpack_tuple(builder, values[1]), index_kind, strict=True)
    ]
    checked = bool(numba.config.BOUNDSCHECK)
    if checked:
        last = [*index[:-1], builder.add(index[-1], index[-1].type(PACK - 1))]
        cgutils.get_item_pointer(context, builder, kind, array, last, boundscheck=True)
    pointer = cgutils.get_item_pointer(context, builder, kind, array, index, boundscheck=checked)
    return builder.bitcast(pointer, ir.VectorType(context.get_data_type(kind.dtype), PACK).as_pointer())


@intrinsic
def load(context: Any, array: Any, index: Any) -> Any:
    """The pack that starts at a tuple index and runs along the last axis, converted to float32."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        loaded = builder.load(_pack_pointer(context, builder, signature, values), align=1)
        if isinstance(array.dtype, types.Integer):
            return (builder.sitofp if array.dtype.signed else builder.uitofp)(loaded, _FLOATS)
        return loaded if array.dtype == types.float32 else builder.fptrunc(loaded, _FLOATS)

    return _pack(array, index), generate


@intrinsic
def store(context: Any, array: Any, index: Any, pack: Any) -> Any:
    """Write a pack into a float32 or int32 array."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        stored = values[2] if array.dtype == types.float32 else builder.fptosi(values[2], _INTS)
        builder.store(stored, _pack_pointer(context, builder, signature, values), align=1)

    return types.void(array, index, _pack), generate


@intrinsic
def total(context: Any, pack: Any) -> Any:
    """The sum of a pack's numbers, always in the same order."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        summed, half = values[0], PACK // 2
        while half:
            swapped = builder.shuffle_vector(summed, summed, _INTS([i ^ half for i in range(PACK)]))
            summed, half = builder.fadd(summed, swapped), half // 2
        return builder.extract_element(summed, ir.IntType(32)(0))

    return types.float32(_pack), generate


_ROUNDER = 12582912.0 + 127.0  # Adding 1.5·2²³ rounds to a whole number; 127 is float32's exponent bias.


@intrinsic
def _low_bits_as_exponent(context: Any, pack: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.bitcast(builder.shl(builder.bitcast(values[0], _INTS), _INTS([23] * PACK)), _FLOATS)

    return _pack(_pack), generate


@inline
def exp(x: Pack) -> Pack:
    """eˣ = 2ⁿ eʳ with |r| ≤ ½ ln 2, to float32 precision. Saturates beyond ±40, well short of slow subnormals."""
    x = smaller(40.0, larger(-40.0, x))
    shifted = x * 1.4426950408889634 + _ROUNDER
    r = x - (shifted - _ROUNDER) * 0.6931471805599453
    series = 1.0 + r * (1.0 + r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * (1 / 120 + r * (1 / 720))))))
    return series * _low_bits_as_exponent(shifted)


@inline
def tanh(x: Pack) -> Pack:
    """Lambert's continued fraction, cut at degree 9 over 8 and held where it reaches 1. The error is below 1e-5."""
    x = smaller(6.297, larger(-6.297, x))
    s = x * x
    above = 34459425.0 + s * (4729725.0 + s * (135135.0 + s * (990.0 + s)))
    return x * above / (34459425.0 + s * (16216200.0 + s * (945945.0 + s * (13860.0 + s * 45.0))))
