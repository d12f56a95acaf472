import numpy as np
import pytest
from problems import TwoLines, near

import upslope as up
from upslope.core.layout import Layout
from upslope.functions.encoding import Encoder
from upslope.functions.families import Domain, basis_on

POINTS = np.random.default_rng(0).integers(-3, 4, (500, 2)) * [1.0, 0.37]
DOMAIN = Domain(Layout.of((0.0, 0.0)), POINTS, np.array([[-2.0, 3], [-1, 1.5]]))
FAMILIES = [up.OneHot(), up.Polynomial(3), up.Fourier((2, 3)), up.Radial(3), up.Tiles(4, (3, 5)), up.RandomFeatures(9)]


def own(point):
    return 1.0, point[0] * point[1]


@pytest.mark.parametrize("features", [*FAMILIES, own, up.Aggregation(lambda point: int(point[0] > 0))])
def test_kernels_match_numpy(features):
    basis = basis_on(DOMAIN, features)
    points = np.vstack([POINTS, [[50.0, -50.0]]])
    for fast, plain in zip(Encoder(basis, POINTS)(points), basis.sparse(points), strict=True):
        np.testing.assert_allclose(fast, plain, rtol=1e-9, atol=1e-12)


def test_families_span_what_they_should():
    x, y = POINTS.T
    for features, target in ((up.Polynomial(2), 3 + x * y - y**2), (up.Fourier(2), np.cos(2 * np.pi * (x + 2) / 5))):
        matrix = basis_on(DOMAIN, features)(POINTS)
        assert matrix @ np.linalg.lstsq(matrix, target)[0] == pytest.approx(target, abs=1e-9)
    assert (basis_on(DOMAIN, up.Tiles(4, 3))(POINTS).sum(axis=1) == 4).all()


@pytest.mark.parametrize("features", FAMILIES)
def test_policies_on_features_save_simulate_and_differentiate(features, tmp_path):
    policy = up.make_policy(TwoLines(), features)
    policy.with_parameters(np.random.default_rng(0).normal(size=len(policy.parameters)) / 3).save(tmp_path / "p.npz")
    policy = up.load_policy(tmp_path / "p.npz")
    assert near(up.evaluate(TwoLines(), policy, steps=1 << 18), up.evaluate(TwoLines(), policy, exact=True).reward)
    estimate, truth = up.gpomdp(TwoLines(), policy, beta=0.5, steps=1 << 19), up.exact_gradient(TwoLines(), policy, 0.5)
    assert (np.abs(estimate.gradient - truth.gradient) <= 6 * estimate.standard_error + 1e-6).all()


def test_too_many_features_are_refused_before_they_are_made():
    with pytest.raises(up.InputError, match="exceed the limit"):
        basis_on(Domain(Layout.of((0.0,) * 30), np.zeros((1, 30))), up.Fourier(5))
