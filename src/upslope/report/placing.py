"""Places a graph's nodes so that linked ones are near, and none overlap."""

import math

import numpy as np

from upslope.core.arrays import Floats

_ROUNDS = 150


def place_nodes(linked: Floats, columns: int) -> Floats:
    """Spots on a staggered grid of unit spacing, for a matrix that is positive where there is an edge."""
    count = len(linked)
    points = _spread(_distances(linked))
    rows = max(1, math.ceil(1.5 * count / columns))
    across, down = np.meshgrid(np.arange(columns), np.arange(rows))
    spots = np.column_stack([(across + 0.5 * (down % 2)).ravel(), 0.87 * down.ravel()])
    points = (points - points.min(axis=0)) / np.maximum(np.ptp(points, axis=0), 1e-9)
    ranks = points.argsort(axis=0).argsort(axis=0) / max(1, count - 1)  # These open up a crowded middle.
    points = (points + ranks) / 2 * np.ptp(spots, axis=0)
    costs = ((points[:, None] - spots) ** 2).sum(axis=2)
    # Rows for the empty spots cost nothing anywhere. Swapping then settles who stands where.
    costs, taken = np.vstack([costs, np.zeros((len(spots) - count, len(spots)))]), np.arange(len(spots))
    while True:
        own = costs[:, taken]
        savings = np.diag(own)[:, None] + np.diag(own) - own - own.T
        first, second = np.unravel_index(savings.argmax(), savings.shape)
        if savings[first, second] <= 1e-9:
            return spots[taken[:count]]
        taken[[first, second]] = taken[[second, first]]


def _distances(linked: Floats) -> Floats:
    distances = np.where((linked + linked.T) > 0, 1.0, np.inf)
    np.fill_diagonal(distances, 0.0)
    for middle in range(len(distances)):
        distances = np.minimum(distances, distances[:, [middle]] + distances[middle])
    return np.minimum(distances, distances[np.isfinite(distances)].max() + 1)


def _spread(distances: Floats) -> Floats:
    """Classical scaling, then stress majorisation. The first node goes on the left."""
    count = len(distances)
    centring = np.eye(count) - 1 / count
    sizes, directions = np.linalg.eigh(-centring @ distances**2 @ centring / 2)
    points = np.random.default_rng(0).normal(0, 0.05, (count, 2))
    points[:, : min(2, count)] += (directions * np.sqrt(sizes.clip(0)))[:, ::-1][:, :2]
    weights = np.divide(1, distances**2, out=np.zeros_like(distances), where=distances > 0)[:, :, None]
    for _ in range(_ROUNDS if count > 1 else 0):
        gaps = points[:, None] - points
        wanted = points + distances[:, :, None] * gaps / np.maximum(np.linalg.norm(gaps, axis=2, keepdims=True), 1e-9)
        points = (points + (weights * wanted).sum(axis=1) / weights.sum(axis=1)) / 2
    return points if points[0, 0] <= points[:, 0].mean() else -points
