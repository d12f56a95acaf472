"""Everyday Python that Numba lacks, in forms that it has."""

import ast
import linecache
import math
from types import CodeType, FunctionType
from typing import Any

import numpy as np
from numba import types
from numba.extending import overload

from upslope.compiler.program import codes_in


def _any(items: Any) -> bool:
    found = False
    for item in items:
        found |= item != 0
    return found


def _all(items: Any) -> bool:
    found = True
    for item in items:
        found &= item != 0
    return found


def _clip(x: Any, a_min: Any, a_max: Any) -> Any:
    return np.minimum(np.maximum(x, a_min), a_max)


def _comb(n: int, k: int) -> int:
    if n < 0 or k < 0:
        raise ValueError
    ways = int(k <= n)
    for taken in range(min(k, n - k)):
        ways = ways * (n - taken) // (taken + 1)
    return ways


def _factorial(n: int) -> int:
    if n < 0:
        raise ValueError
    product = 1
    for factor in range(2, n + 1):
        product *= factor
    return product


def as_tuple(items: Any) -> Any:
    """A list's length is not part of its type, so it stays a list until it lands in a state's field."""


@overload(as_tuple, strict=False)
def _tuple_for(items: Any) -> Any:
    return (lambda items: items) if isinstance(items, types.BaseTuple) else lambda items: list(items)


SUBSTITUTES: dict[Any, Any] = {any: _any, all: _all, np.clip: _clip, math.comb: _comb, math.factorial: _factorial}

_CONSUMERS = ("sum", "any", "all", "min", "max", "tuple", "list", "sorted")


class _Eager(ast.NodeTransformer):
    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        first = node.args[0] if node.args else None
        if getattr(node.func, "id", None) in _CONSUMERS and isinstance(first, ast.GeneratorExp):
            node.args[0] = ast.copy_location(ast.ListComp(first.elt, first.generators), first)
        return node


def without_generators(function: FunctionType) -> CodeType:
    """The function's code with `sum(x for ...)` and its like as list comprehensions, if its source can be trusted."""
    code = function.__code__
    if not any(inner.co_name == "<genexpr>" for inner in codes_in(code)):
        return code
    linecache.checkcache(code.co_filename)

    def version(tree: ast.Module) -> list[CodeType]:
        module = compile(tree, code.co_filename, "exec", dont_inherit=True)
        return [
            c for c in codes_in(module) if (c.co_qualname, c.co_firstlineno) == (code.co_qualname, code.co_firstlineno)
        ]

    try:
        tree = ast.parse("".join(linecache.getlines(code.co_filename)))
    except SyntaxError:
        return code
    return version(_Eager().visit(tree))[0] if version(tree) == [code] else code
