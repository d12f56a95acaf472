"""Where users' code is lowered differently from Numba's default."""

import operator
from typing import Any

from numba import types
from numba.core import cgutils, compiler_machinery, ir, lowering, typed_passes
from numba.core.errors import TypingError

from upslope.compiler import tuples

_WITH_OVERFLOW = {
    **dict.fromkeys((operator.add, operator.iadd), "sadd_with_overflow"),
    **dict.fromkeys((operator.sub, operator.isub), "ssub_with_overflow"),
    **dict.fromkeys((operator.mul, operator.imul), "smul_with_overflow"),
}
_GROWING = (operator.pow, operator.ipow, operator.lshift, operator.ilshift)


_EVEN = types.UniTuple | types.NamedUniTuple


def _only_numbers(kind: Any) -> bool:
    return all(map(_only_numbers, kind)) if isinstance(kind, types.BaseTuple) else isinstance(kind, types.Number)


class _CheckedLower(lowering.Lower):
    def lower_binop(self, result_type: Any, expression: Any, operation: Any) -> Any:
        """Raise wherever 64-bit integers would silently differ from Python's: overflow and negative powers."""
        signature = self.fndesc.calltypes[expression]
        whole = all(isinstance(kind, types.Integer | types.Boolean) for kind in signature.args)
        if whole and (operation in _WITH_OVERFLOW or operation in _GROWING):
            builder, sides = self.builder, (expression.lhs, expression.rhs)
            kind = types.int64 if operation in _WITH_OVERFLOW else types.float64
            left, right = (self.context.cast(builder, self.loadvar(v.name), self.typeof(v.name), kind) for v in sides)
            if operation in _WITH_OVERFLOW:
                differs = builder.extract_value(getattr(builder, _WITH_OVERFLOW[operation])(left, right), 1)
            else:
                shifts = operation in (operator.lshift, operator.ilshift)
                power = builder.module.declare_intrinsic("llvm.pow", [left.type])
                size = builder.call(power, [left.type(2.0) if shifts else left, right])
                too_large = tuples.beyond(builder, builder.fmul(size, left) if shifts else size, 2.0**63)
                differs = builder.or_(too_large, builder.fcmp_ordered("<", right, right.type(0.0)))
            tuples.refuse_if(self.context, builder, differs)
        return super().lower_binop(result_type, expression, operation)

    def lower_inst(self, statement: Any) -> Any:
        if isinstance(statement, ir.SetItem | ir.StaticSetItem):
            items, value = self.typeof(statement.target.name), self.typeof(statement.value.name)
            if isinstance(items, types.List) and items.dtype != self.context.typing_context.unify_types(
                items.dtype, value
            ):
                raise TypingError(
                    "it stores a fraction in a list of whole numbers; start the list with floats", statement.loc
                )
        return super().lower_inst(statement)

    def lower_getitem(self, result_type: Any, expression: Any, value: Any, index: Any, signature: Any) -> Any:
        """Index a tuple of numbers through memory. Numba's jump table is mispredicted whenever the index is random."""
        kind, builder = self.typeof(value.name), self.builder
        if not (isinstance(kind, _EVEN) and _only_numbers(kind) and isinstance(self.typeof(index.name), types.Integer)):
            return super().lower_getitem(result_type, expression, value, index, signature)
        at = self.context.cast(builder, self.loadvar(index.name), self.typeof(index.name), types.int64)
        items = cgutils.alloca_once_value(builder, self.loadvar(value.name))
        item = builder.load(builder.gep(items, [at.type(0), tuples.position(self.context, builder, at, len(kind))]))
        return self.context.cast(builder, item, kind.dtype, result_type)


@compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)
class CheckedLowering(typed_passes.NativeLowering):
    _name = "upslope_checked_lowering"
    lowering_class = _CheckedLower
