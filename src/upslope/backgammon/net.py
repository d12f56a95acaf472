"""A network's weights, and their file."""

from pathlib import Path
from typing import Any

import numpy as np

from upslope.backgammon.inputs import INPUTS
from upslope.backgammon.network import CHANCES, Weights
from upslope.core.arrays import Array
from upslope.core.errors import PolicyError, require, unknown
from upslope.core.files import PathLike
from upslope.core.pinned import Pinned, aligned_zeros
from upslope.core.simd import PACK
from upslope.policy.archive import Format

SHIPPED = Path(__file__).with_name("default.npz")
MOST_HIDDEN = 2048

_FILE = Format("upslope-backgammon", 1, "backgammon net")


class Net:
    """One layer of sigmoid units, and sigmoid outputs."""

    def __init__(self, inputs: str, hidden: int, outputs: int) -> None:
        require(inputs in INPUTS, unknown("inputs", str(inputs), INPUTS))
        is_whole = isinstance(hidden, int | np.integer)
        require(is_whole and 1 <= hidden <= MOST_HIDDEN, f"hidden must be from 1 to {MOST_HIDDEN:,}, not {hidden!r}")
        require(outputs in (1, CHANCES), f"outputs must be 1 (wins) or 5 (with gammons), not {outputs!r}")
        self.inputs, self.hidden, self.outputs = inputs, int(hidden), int(outputs)
        self.units = -(-self.hidden // PACK) * PACK
        first = aligned_zeros((INPUTS[inputs], self.units), np.float32)
        self.weights = Pinned(Weights(first, aligned_zeros((CHANCES, self.units + PACK), np.float32), outputs > 1))
        self._output_columns = np.r_[: self.hidden, self.units]

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy needs addresses of its own."""
        return Net, (self.inputs, self.hidden, self.outputs), self.layers

    def __setstate__(self, layers: tuple[Array, Array]) -> None:
        self.add(*layers)

    def blank(self) -> "Net":
        return Net(self.inputs, self.hidden, self.outputs)

    @property
    def layers(self) -> tuple[Array, Array]:
        """(input, unit), and (output, unit) with the bias last."""
        weights = self.weights.record
        return weights.hidden[:, : self.hidden], weights.output[: self.outputs, self._output_columns]

    def add(self, first: Array, last: Array) -> None:
        weights = self.weights.record
        weights.hidden[:, : self.hidden] += first
        weights.output[: self.outputs, self._output_columns] += last

    def clear(self) -> None:
        for layer in self.weights.record[:2]:
            layer.fill(0.0)

    def absorb(self, other: "Net") -> None:
        for layer, others in zip(self.weights.record[:2], other.weights.record[:2], strict=True):
            layer += others

    def save(self, path: PathLike, header: dict[str, Any], arrays: dict[str, Array]) -> None:
        first, last = self.layers
        shape = {"inputs": self.inputs, "hidden": self.hidden, "outputs": self.outputs}
        _FILE.write(path, shape | header, {"hidden": first, "output": last, **arrays})


def read_net(path: PathLike) -> tuple[Net, dict[str, Any], dict[str, Array]]:
    """The net, the file's header, and its other arrays."""
    header, arrays = _FILE.read(path)
    try:
        net = Net(header["inputs"], header["hidden"], header["outputs"])
        layers = arrays.pop("hidden"), arrays.pop("output")
        for stored, blank in zip(layers, net.layers, strict=True):
            require(stored.shape == blank.shape and stored.dtype == blank.dtype, "its weights have the wrong shape")
            require(np.all(np.abs(stored) < 1e6), "some weights are not finite, or absurdly large")
    except KeyError as error:
        raise PolicyError(f"{path} is damaged: it lacks {error}") from None
    except (ValueError, TypeError) as error:
        raise PolicyError(f"{path} is damaged: {error}") from None
    net.add(*layers)
    return net, header, arrays
