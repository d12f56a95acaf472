"""Controllers to start learning from.

If all nodes behave alike, the memory's gradient is zero. Sparse random graphs break that symmetry (Aberdeen and Baxter,
2002). Here one of each node's edges also stays put, and one leads to a node that stands for the observation, so an
early observation can still matter many steps later.
"""

import numpy as np

from upslope.core.arrays import Floats
from upslope.core.errors import require
from upslope.policy.controller import ControllerPolicy
from upslope.problem.spaces import Spaces

MAX_NODES, MAX_OBSERVATIONS, MAX_PARAMETERS = 1000, 256, 1_000_000
_PROTOTYPES = 24


def listed_observations(seen: Floats, generator: np.random.Generator) -> tuple[Floats, Floats]:
    """The distinct observations of a sample, or if they are too many, centres of clusters; and each one's share."""
    distinct, counts = np.unique(seen, axis=0, return_counts=True)
    if len(distinct) > MAX_OBSERVATIONS:
        scaled = seen / np.where(seen.std(axis=0) > 0, seen.std(axis=0), 1.0)
        centres = scaled[generator.choice(len(seen), _PROTOTYPES, replace=False)]
        for _ in range(8):  # Lloyd's algorithm
            nearest = ((centres**2).sum(axis=1) - 2 * scaled @ centres.T).argmin(axis=1)
            members = [nearest == centre for centre in np.unique(nearest)]
            centres = np.array([scaled[own].mean(axis=0) for own in members])
        distinct, counts = np.array([seen[own].mean(axis=0) for own in members]), np.sum(members, axis=1)
    return distinct, counts / counts.sum()


def random_controller(
    spaces: Spaces, observations: Floats, shares: Floats, nodes: int, generator: np.random.Generator
) -> ControllerPolicy:
    require(isinstance(nodes, int) and 1 <= nodes <= MAX_NODES, f"memory must be from 1 to {MAX_NODES:,} nodes")
    shape, degree = (nodes, len(observations)), min(nodes, 3)
    count = nodes * len(observations) * (degree + len(spaces.actions))
    require(
        count <= MAX_PARAMETERS, f"this controller has {count:,} parameters, over {MAX_PARAMETERS:,}: use less memory"
    )
    # Sorting by these keys puts a node's own edge first, its observation's second, and then one at random.
    keys, homes = generator.random((*shape, nodes), np.float32), np.argsort(np.argsort(shares, kind="stable")) % nodes
    keys[:, np.arange(shape[1]), generator.permutation(nodes)[homes]] = -1
    keys[np.arange(nodes), :, np.arange(nodes)] = -2
    successors = np.argsort(keys, axis=2)[:, :, :degree].astype(np.int32)
    scores = generator.normal(0.0, 0.5, successors.shape)
    # A common observation should seldom overwrite the memory.
    scores[:, :, 0] += np.log(shares * len(shares) + 1e-3).clip(-2, 1) + generator.normal(1.5, 1.5, shape[1])
    scores[:, :, 2:] -= 1.0
    parameters = np.append(scores, np.zeros(count - scores.size))
    return ControllerPolicy(spaces, parameters, observations, successors, True)
