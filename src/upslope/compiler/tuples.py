"""Machine code for the tuples that users' states are made of."""

import math
import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.errors import TypingError
from numba.extending import intrinsic

from upslope.core.layout import LARGEST_EXACT, Layout, item_hints
from upslope.core.pinned import WORD

_NUMBERS = {bool: types.boolean, int: types.int64, float: types.float64}
_DOUBLE = ir.DoubleType()


def type_of(layout: Layout) -> Any:
    if layout.is_number:
        return _NUMBERS[layout.kind]
    return types.BaseTuple.from_types([type_of(item) for item in layout.items], layout.kind)


def _is_tuple(kind: Any) -> bool:
    return isinstance(kind, types.BaseTuple)


def _is_sequence(kind: Any) -> bool:
    return isinstance(kind, types.List) or (isinstance(kind, types.Array) and kind.ndim == 1)


def _check_shape(found: Any, wanted: Any) -> None:
    if found == wanted:
        return
    if _is_sequence(found) and _is_tuple(wanted):
        found = types.UniTuple(found.dtype, len(wanted))
    if _is_tuple(found) and _is_tuple(wanted) and len(found) == len(wanted):
        if getattr(found, "fields", None) in (None, getattr(wanted, "fields", None)) or not hasattr(wanted, "fields"):
            for pair in zip(found, wanted, strict=True):
                _check_shape(*pair)
            return
    elif all(isinstance(kind, types.Integer | types.Float | types.Boolean) for kind in (found, wanted)):
        return
    raise TypingError(f"expected {wanted}, found {found}")


def refuse_if(context: Any, builder: Any, condition: Any) -> None:
    with builder.if_then(condition, likely=False):
        context.call_conv.return_user_exc(builder, ValueError, ("left to the interpreter",))


def _convert(context: Any, builder: Any, value: Any, source: Any, target: Any) -> Any:
    """Cast, but never truncate: a number that would change raises instead."""
    if _is_sequence(source) and _is_tuple(target):
        length = context.get_function(len, types.intp(source))(builder, [value])
        refuse_if(context, builder, builder.icmp_signed("!=", length, length.type(len(target))))
        item = context.get_function(operator.getitem, source.dtype(source, types.intp))
        items = [item(builder, [value, length.type(index)]) for index in range(len(target))]
        source = types.UniTuple(source.dtype, len(target))
        value = context.make_tuple(builder, source, items)
    if _is_tuple(target) and source != target:
        parts = zip(cgutils.unpack_tuple(builder, value, len(source)), source, target, strict=True)
        return context.make_tuple(builder, target, [_convert(context, builder, *part) for part in parts])
    narrowing = isinstance(source, types.Float) or target == types.boolean
    if source == target or isinstance(target, types.Float) or not narrowing:
        return context.cast(builder, value, source, target)
    exact = context.cast(builder, value, source, types.float64)
    if isinstance(source, types.Float):
        refuse_if(context, builder, beyond(builder, exact, LARGEST_EXACT))
    converted = context.cast(builder, value, source, target)
    back = context.cast(builder, converted, target, types.float64)
    refuse_if(context, builder, builder.fcmp_unordered("!=", back, exact))
    return converted


def position(context: Any, builder: Any, index: Any, count: int) -> Any:
    """An index as Python reads it, counted from the front."""
    index = builder.select(cgutils.is_neg_int(builder, index), builder.add(index, index.type(count)), index)
    refuse_if(context, builder, builder.icmp_unsigned(">=", index, index.type(count)))
    return index


def beyond(builder: Any, number: Any, limit: float) -> Any:
    size = builder.call(builder.module.declare_intrinsic("llvm.fabs", [_DOUBLE]), [number])
    return builder.fcmp_unordered(">=", size, _DOUBLE(limit))


def _cells(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """Pointers to `rows[row, :, lane]`."""
    kind = signature.args[0]
    array = context.make_array(kind)(context, builder, values[0])
    for column in range(1 << 30):
        yield cgutils.get_item_pointer(context, builder, kind, array, [values[1], values[1].type(column), values[2]])


def reader(layout: Layout | None) -> Any:
    """`read(rows, row, lane)` gives the value stored at `rows[row, :, lane]`; without a layout, the lane itself."""
    kind = types.int64 if layout is None else type_of(layout)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        cells = _cells(context, builder, signature, values)

        def read(part: Any) -> Any:
            if _is_tuple(part):
                return context.make_tuple(builder, part, [read(item) for item in part])
            return context.cast(builder, builder.load(next(cells)), types.float64, part)

        return values[2] if layout is None else read(kind)

    return intrinsic(lambda context, rows, row, lane: (kind(rows, types.int64, types.int64), generate))


def writer(layout: Layout) -> Any:
    """`write(rows, row, lane, value)` stores a value, and raises if a number is not finite or not of its kind."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        cells = _cells(context, builder, signature, values)

        def write(value: Any, kind: Any) -> None:
            if _is_tuple(kind):
                for pair in zip(cgutils.unpack_tuple(builder, value, len(kind)), kind, strict=True):
                    write(*pair)
                return
            number = context.cast(builder, value, kind, types.float64)
            cell = next(cells)
            if kind != types.boolean:
                refuse_if(context, builder, beyond(builder, number, LARGEST_EXACT if kind == types.int64 else math.inf))
            if kind != types.float64:  # As an integer: choosing between two doubles costs x86 a branch.
                number, cell = builder.bitcast(number, WORD), builder.bitcast(cell, WORD.as_pointer())
            builder.store(number, cell)

        write(_convert(context, builder, values[3], signature.args[3], type_of(layout)), type_of(layout))

    @intrinsic
    def write(context: Any, rows: Any, row: Any, lane: Any, value: Any) -> Any:
        _check_shape(value, type_of(layout))
        return types.void(rows, types.int64, types.int64, value), generate

    return write


def _converter(source: Any, target: Any) -> Any:
    _check_shape(source, target)
    return target(source), lambda context, builder, _, values: _convert(context, builder, values[0], source, target)


def _widened_by(kind: Any, hint: Any) -> Any:
    if _is_tuple(kind):
        items = [_widened_by(*pair) for pair in zip(kind, item_hints(hint, len(kind)), strict=True)]
        return types.BaseTuple.from_types(items, getattr(kind, "instance_class", tuple))
    if hint is float or (hint is int and kind == types.boolean):
        return _NUMBERS[hint]
    return types.unliteral(kind)


def _record_type(record_class: type, items: Any, records: dict[type, Layout]) -> Any:
    """Numba will not unify int with float inside a NamedTuple, so each class gets one set of field types."""
    if record_class in records:
        return type_of(records[record_class])
    return _widened_by(types.BaseTuple.from_types(list(items), record_class), record_class)


def constructor(record_class: type, records: dict[type, Layout]) -> Any:
    """`construct(items)` is `record_class(*items)`."""
    return intrinsic(lambda context, items: _converter(items, _record_type(record_class, items, records)))


def replacer(names: tuple[str, ...], records: dict[type, Layout]) -> Any:
    """`replace(record, items)` is `record._replace(**dict(zip(names, items)))`."""

    @intrinsic
    def replace(context: Any, record: Any, items: Any) -> Any:
        if not set(names) <= set(getattr(record, "fields", ())):
            raise TypingError(f"{record} lacks one of the fields {names}")

        def merged(old: Any, new: Any) -> list[Any]:
            changes = dict(zip(names, new, strict=True))
            return [changes.get(name, item) for name, item in zip(record.fields, old, strict=True)]

        source = types.Tuple(merged(record, items))
        target = _record_type(record.instance_class, source, records)
        _check_shape(source, target)

        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            parts = merged(*(cgutils.unpack_tuple(builder, value) for value in values))
            return _convert(context, builder, context.make_tuple(builder, source, parts), source, target)

        return target(record, items), generate

    return replace


@intrinsic
def put(context: Any, items: Any, index: Any, value: Any) -> Any:
    kinds = [context.unify_types(types.unliteral(item), types.unliteral(value)) for item in items]
    if None in kinds or not isinstance(index, types.Integer | types.Boolean):
        raise TypingError(f"cannot put {value} into {items} at {index}")
    named = hasattr(items, "fields")
    target = items if named else types.Tuple(kinds)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        at = position(context, builder, values[1], len(kinds))
        parts = [
            builder.select(
                builder.icmp_signed("==", at, at.type(place)),
                context.cast(builder, values[2], value, kind),
                context.cast(builder, old, items[place], kind),
            )
            for place, (old, kind) in enumerate(zip(cgutils.unpack_tuple(builder, values[0]), kinds, strict=True))
        ]
        source = types.Tuple(kinds)
        return _convert(context, builder, context.make_tuple(builder, source, parts), source, target)

    return target(items, types.int64, value), generate


@intrinsic
def real(context: Any, number: Any) -> Any:
    """`float(number)`, which Numba lacks for booleans."""
    return _converter(types.unliteral(number), types.float64)


@intrinsic
def evened(context: Any, items: Any) -> Any:
    """A tuple of mixed ints and floats as all floats, so that it can be indexed or iterated. Others pass through."""
    common = context.unify_types(*map(types.unliteral, items)) if _is_tuple(items) and len(items) else None
    if common is None:
        return items(items), lambda context, builder, _, values: _passed(context, builder, items, values[0])
    target = types.UniTuple(common, len(items))

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _passed(context, builder, target, _convert(context, builder, values[0], items, target))

    return target(items), generate


def _passed(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    if context.enable_nrt:
        context.nrt.incref(builder, kind, value)
    return value
