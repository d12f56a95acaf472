"""Compiled code is used only after it has matched the interpreter, which also stands behind it while it runs."""

from collections.abc import Callable
from typing import Any

import numpy as np

from upslope.compiler.build import Compiled
from upslope.compiler.program import CompileError
from upslope.core.arrays import Array
from upslope.core.blame import place_of
from upslope.core.errors import notice
from upslope.core.pinned import Pinned
from upslope.core.routine import OK, Interpreted, Routine

_DIFFERENCES = (
    "a negative power of an integer (write 2.0 ** -k), an integer beyond 64 bits, or a fraction in an int field"
)


class Trusted:
    """One of the user's functions, compiled if that is possible and faithful."""

    def __init__(self, name: str, function: Any) -> None:
        self.name, self.function = name, function
        self.compiled: Compiled | None = None
        self._fell_back = False

    def compile(
        self, build: Callable[[], Compiled], record: Any, interpreted: Interpreted, sample: Any, outputs: list[Array]
    ) -> None:
        """Compile, then run both versions on row 0 of a sample block and compare what they write to `outputs`."""
        block = Pinned(sample)
        before = [output.copy() for output in outputs]
        interpreted(sample, 0)
        expected = [output.copy() for output in outputs]
        for output, saved in zip(outputs, before, strict=True):
            output[...] = saved
        try:
            compiled = build()
        except CompileError as error:
            self.give_up(
                str(error),
                "keep to numbers, tuples, arrays, math and rng there; parameters and properties may use anything",
            )
            return
        ran = compiled.bind(record)(block, 0) == OK
        if ran and all(np.allclose(a, b, rtol=1e-5, atol=1e-9) for a, b in zip(outputs, expected, strict=True)):
            self.compiled = compiled
        else:
            self.give_up(f"compiled, it gives other results\n{place_of(self.function)}", f"look for {_DIFFERENCES}")

    def give_up(self, reason: str, remedy: str) -> None:
        notice(f"{self.name} runs interpreted, which is right but far slower: {reason}\n  To compile it, {remedy}.")

    def bind(self, record: Any, interpreted: Interpreted) -> Routine:
        if self.compiled is None:
            return Routine(interpreted=interpreted)

        def fall_back(block: Any, row: int) -> None:
            interpreted(block, row)
            if not self._fell_back:
                self._fell_back = True
                self.give_up(
                    f"some of its calls cannot run compiled\n{place_of(self.function)}", f"look for {_DIFFERENCES}"
                )

        return self.compiled.bind(record, fall_back)
