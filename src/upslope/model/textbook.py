"""A model as a `Pomdp`: no masks, durations or terminal states, and no observation before the first action."""

import dataclasses
from typing import Any

import numpy as np

from upslope.core.arrays import Floats
from upslope.core.errors import InputError, notice
from upslope.core.layout import Layout
from upslope.model.pomdp import Pomdp
from upslope.model.table import Model


def pomdp_of(model: Model) -> Pomdp:
    """Terminal states absorb and pay nothing. Episodes that are judged by their average must be joined first."""
    from scipy.sparse import csr_array, eye_array, vstack

    discount = 1.0 if model.discount is None else model.discount
    if model.objective == "total":
        notice(f"{model.name} is written with discount 1: read it with --discount 1 for the total reward an episode")
    if model.source is not None and not (model.averaged and model.terminal.any()):
        unstated = model.source.discount is None and model.discount is None
        return dataclasses.replace(model.source, discount=None if unstated else discount)
    _check_expressible(model)
    count, width, pairs = model.state_count, len(model.spaces.actions), len(model.rewards)
    steps = csr_array((model.probabilities, model.successors, model.first_outcome), (pairs, count))
    # A terminal state takes its rows from an identity matrix below the pairs.
    rows = np.where(model.terminal, pairs + np.arange(count), model.first_pair[:-1] + np.arange(width)[:, None])
    transitions = vstack([steps, eye_array(count)], "csr")[rows.ravel()]
    transitions.sum_duplicates()
    sightings, observations = _sightings(model) if model.partly_observed else (None, ())
    return Pomdp(
        transitions=transitions,
        sightings=sightings,
        rewards=np.append(model.rewards, np.zeros(count))[rows],
        start=model.start,
        states=_names(model.state, model.states, model.state_labels),
        actions=model.spaces.actions.names,
        observations=observations,
        discount=discount,
        costs=model.costs,
    )


def _refusal(model: Model, why: str) -> InputError:
    return InputError(f"{model.name} cannot be written as a .pomdp or .mdp file: {why}")


def _check_expressible(model: Model) -> None:
    for state in np.flatnonzero(~model.terminal & (np.diff(model.first_pair) < len(model.spaces.actions)))[:1]:
        action = model.spaces.actions.names[model.masks(state[None])[0].argmin()]
        why = f"the format allows every action everywhere, but state {model.describe(state)} forbids action {action}"
        raise _refusal(model, why)
    if model.durations is not None and (model.durations != 1).any():
        raise _refusal(model, "every step of the format takes one unit of time, but this problem has durations")


def _sightings(model: Model) -> tuple[Any, tuple[str, ...]]:
    from scipy.sparse import csr_array, hstack

    seen, spaces = model.seen, model.spaces
    names = _names(spaces.observation, seen.observations, (*spaces.labels, "nothing") if spaces.labels else ())
    shown = csr_array((seen.chances, seen.shown, seen.first), (model.state_count, len(names)), copy=True)
    firsts = shown[np.flatnonzero(model.start * ~model.terminal)]
    if firsts.shape[0] > 1 and abs(firsts[1:] - firsts[:-1]).max() > 1e-12:
        why = "the format has no observation before the first action, but here that one tells start states apart"
        if model.objective != "average":
            raise _refusal(model, why)
        notice(f"{model.name} is written without its first observation: {why}")
    if model.terminal.any():
        shown, names = hstack([shown, csr_array(model.terminal[:, None] * 1.0)], "csr"), (*names, "ended")
    shown.sum_duplicates()
    return shown[np.tile(np.arange(model.state_count), len(spaces.actions))], names


def _names(layout: Layout, rows: Floats, labels: tuple[str, ...]) -> tuple[str, ...]:
    """Such as `stock=3 open=1`. Plain numbers stay plain."""
    if labels:
        return tuple(labels[int(number)] for number in rows[:, 0])
    heads = [""] if layout.is_number else [f"{name}=" for name in layout.names]
    return tuple(" ".join(map("{}{:.15g}".format, heads, row)) for row in rows.tolist())
