"""Reading a policy file."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from upslope.core.errors import PolicyError
from upslope.core.files import PathLike
from upslope.functions.averagers import restored
from upslope.functions.basis import ARRAYS, Basis
from upslope.policy.archive import POLICY_FILE
from upslope.policy.averaged import AveragedPolicy
from upslope.policy.base import Policy
from upslope.policy.basis import BasisPolicy
from upslope.policy.controller import ControllerPolicy
from upslope.policy.features import FeaturePolicy
from upslope.policy.forms import Features
from upslope.policy.gaussian import GaussianPolicy
from upslope.policy.lookahead import LookaheadPolicy
from upslope.policy.lookup import LookupPolicy
from upslope.policy.network import NetworkPolicy
from upslope.policy.table import TablePolicy
from upslope.problem.spaces import Spaces

_PLAIN: dict[str, Any] = {kind.kind: kind for kind in (TablePolicy, LookupPolicy)}

GivenFeatures = Features | Callable[..., Any] | Sequence[Features] | None


def load_policy(path: PathLike, features: GivenFeatures = None, problem: Any = None) -> Policy:
    """Read a saved policy. The file holds no code, so a policy on the user's own features takes them again.

    Of several `features`, the one with the saved name is used. `problem` is for features that name it, and for
    lookahead.
    """
    header, arrays = POLICY_FILE.read(path)
    try:
        common: dict[str, Any] = {
            "spaces": Spaces.from_json(header["spaces"]),
            "deterministic": bool(header["deterministic"]),
            **arrays,
        }
        if header["kind"] == FeaturePolicy.kind:
            chosen = _chosen(features, header["features"], header["offset"])
            return FeaturePolicy(**common, features=chosen, count=len(arrays["parameters"]), problem=problem)
        if header["kind"] == BasisPolicy.kind:
            basis = restored_basis(header, common, features, problem)
            return BasisPolicy(**common, basis=basis)
        if header["kind"] == AveragedPolicy.kind:
            return AveragedPolicy(common["spaces"], arrays["parameters"], restored(header["averager"], arrays))
        if header["kind"] == LookaheadPolicy.kind:
            basis, gain, discount = (
                restored_basis(header, common, features, problem),
                header["gain"],
                header["discount"],
            )
            return LookaheadPolicy(**common, basis=basis, gain=float(gain), discount=float(discount), problem=problem)
        if header["kind"] == NetworkPolicy.kind:
            return NetworkPolicy(**common, hidden=header["hidden"])
        if header["kind"] == ControllerPolicy.kind:
            return ControllerPolicy(**common, responsive=bool(header["responsive"]))
        if header["kind"] == GaussianPolicy.kind:
            return GaussianPolicy(**common, hidden=header["hidden"])
        return _PLAIN[header["kind"]](**common)
    except PolicyError as error:
        raise PolicyError(f"{path}: {error}") from None
    except (LookupError, TypeError, ValueError, RecursionError) as error:
        raise PolicyError(f"{path} is damaged ({type(error).__name__}: {error})") from None


def restored_basis(header: dict[str, Any], fields: dict[str, Any], features: GivenFeatures, problem: Any) -> Basis:
    """Takes the basis's arrays out of a policy's fields."""
    function = header["features"] and _chosen(features, header["features"], False).function
    types = {"cells": np.int64, "columns": np.int32}
    arrays = {name: np.ascontiguousarray(fields.pop(name), types.get(name, np.float64)) for name in ARRAYS}
    layout = fields["spaces"].observation
    return Basis(int(header["basis"]), int(header["count"]), layout, function=function, problem=problem, **arrays)


def _chosen(given: GivenFeatures, name: str, has_offset: bool) -> Features:
    if isinstance(given, Sequence):
        given = next((features for features in given if features.name == name), None)
    if given is None:
        raise PolicyError(
            f"this policy calls the features {name!r}: pass them as features=, or --features FILE.py:NAME"
        )
    features = given if isinstance(given, Features) else Features(given)
    if has_offset != (features.offset is not None):
        raise PolicyError(
            f"this policy was made {'with' if has_offset else 'without'} an offset to its features {name!r}"
        )
    return features
