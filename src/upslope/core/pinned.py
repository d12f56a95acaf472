"""Records at a fixed address, which compiled code reads without going through Python.

A record is a tuple of numbers, arrays and further tuples. Its numbers, and the address and shape of each array,
are laid out in a row of 64-bit words, so a single integer hands all of it to a kernel.
"""

import itertools
import math
import struct
import typing
import weakref
from collections.abc import Iterator
from typing import Annotated, Any, ClassVar, Generic, TypeVar

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from upslope.core.arrays import Array

Record = TypeVar("Record", bound=tuple[Any, ...])
WORD = ir.IntType(64)

Flags1 = Annotated[Array, types.boolean[::1]]
Counts1 = Annotated[Array, types.int8[::1]]
Counts2 = Annotated[Array, types.int8[:, ::1]]
Bytes1 = Annotated[Array, types.uint8[::1]]
Bytes2 = Annotated[Array, types.uint8[:, ::1]]
Bytes3 = Annotated[Array, types.uint8[:, :, ::1]]
Ints1 = Annotated[Array, types.int64[::1]]
Ints2 = Annotated[Array, types.int64[:, ::1]]
Indices1 = Annotated[Array, types.int32[::1]]
Indices2 = Annotated[Array, types.int32[:, ::1]]
Indices3 = Annotated[Array, types.int32[:, :, ::1]]
Words1 = Annotated[Array, types.uint64[::1]]
Words2 = Annotated[Array, types.uint64[:, ::1]]
Singles1 = Annotated[Array, types.float32[::1]]
Singles2 = Annotated[Array, types.float32[:, ::1]]
Singles3 = Annotated[Array, types.float32[:, :, ::1]]
Doubles1 = Annotated[Array, types.float64[::1]]
Doubles2 = Annotated[Array, types.float64[:, ::1]]
Doubles3 = Annotated[Array, types.float64[:, :, ::1]]

_SCALARS = {bool: types.boolean, int: types.int64, float: types.float64}
_declared: dict[type, Any] = {}


def declared_type(record_class: Any) -> Any:
    """The Numba type that a NamedTuple's annotations describe."""
    if record_class not in _declared:
        hints = typing.get_type_hints(record_class, include_extras=True).values()
        members = [
            hint.__metadata__[0] if hasattr(hint, "__metadata__") else _SCALARS.get(hint) or declared_type(hint)
            for hint in hints
        ]
        _declared[record_class] = types.BaseTuple.from_types(members, record_class)
    return _declared[record_class]


def _words(value: Any, kind: Any) -> Iterator[int]:
    if isinstance(kind, types.BaseTuple):
        for member, member_kind in zip(value, kind, strict=True):
            yield from _words(member, member_kind)
    elif isinstance(kind, types.Array):
        fits = value.ndim == kind.ndim and value.dtype == kind.dtype.name and value.flags.c_contiguous
        if not fits:
            raise TypeError(f"expected {kind}, got {value.dtype} with shape {value.shape}")
        yield value.ctypes.data
        yield from value.shape
    elif isinstance(kind, types.Float):
        yield struct.unpack("q", struct.pack("d", value))[0]
    else:
        yield int(value)


class Pinned(Generic[Record]):
    """Keeps a record alive and gives its address."""

    _live: ClassVar[weakref.WeakValueDictionary[int, Any]] = weakref.WeakValueDictionary()

    def __init__(self, record: Record, kind: Any = None) -> None:
        self.record = record
        kind = declared_type(type(record)) if kind is None else kind
        self._words = np.array([*_words(record, kind), 0], dtype=np.int64)
        self.address = self._words.ctypes.data
        self._live[self.address] = self

    @classmethod
    def at(cls, address: int) -> Any:
        return cls._live[address].record


def _read(context: Any, builder: Any, kind: Any, words: Iterator[Any]) -> Any:
    if isinstance(kind, types.BaseTuple):
        return context.make_tuple(builder, kind, [_read(context, builder, member, words) for member in kind])
    if isinstance(kind, types.Array):
        array = context.make_array(kind)(context, builder)
        data = builder.inttoptr(next(words), array.data.type)
        shape = [next(words) for _ in range(kind.ndim)]
        strides = [WORD(context.get_abi_sizeof(context.get_data_type(kind.dtype)))]
        for length in reversed(shape[1:]):
            strides.insert(0, builder.mul(strides[0], length))
        context.populate_array(array, data=data, shape=shape, strides=strides, itemsize=strides[-1], meminfo=None)
        return array._getvalue()
    if isinstance(kind, types.Float):
        return builder.bitcast(next(words), ir.DoubleType())
    return context.cast(builder, next(words), types.int64, kind)


def reader_of(kind: Any) -> Any:
    """Code that reads a pinned record of this type from the address in its last argument."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        base = builder.inttoptr(arguments[-1], WORD.as_pointer())
        words = (builder.load(cgutils.gep_inbounds(builder, base, index)) for index in range(1 << 30))
        return _read(context, builder, kind, words)

    return generate


@intrinsic
def unpin(context: Any, record_class: Any, address: Any) -> Any:
    """In a kernel, the record of this class that is pinned at the address."""
    kind = declared_type(record_class.instance_class)
    return kind(record_class, types.int64), reader_of(kind)


def _pointer_to(element: Any) -> Any:
    @intrinsic
    def pointer(context: Any, address: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return builder.inttoptr(arguments[0], context.get_value_type(signature.return_type))

        return types.CPointer(element)(types.int64), generate

    return pointer


words_at = _pointer_to(types.uint64)
doubles_at = _pointer_to(types.float64)


_PAGE = 4096
_staggers = itertools.cycle(line * 64 * 11 % _PAGE for line in range(64))


def aligned_zeros(shape: tuple[int, ...], dtype: Any) -> Array:
    """Zeros for one thread to write, aligned to a cache line so that vector loads never split.

    They get whole pages to themselves, since prefetchers pull in lines from all over a page, and start at varying
    offsets so that arrays used together fall in different cache sets.
    """
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + 3 * _PAGE, np.uint8)
    start = -memory.ctypes.data % _PAGE + next(_staggers)
    return memory[start : start + size].view(dtype).reshape(shape)
