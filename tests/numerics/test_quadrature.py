import numpy as np
import pytest

from femwalk.numerics.quadrature import simplex_rule


@pytest.mark.parametrize("dim", [1, 2, 3])
@pytest.mark.parametrize("splits", [1, 2, 3])
def test_rules_are_inside_and_exact_for_quadratics(dim, splits):
    rule = simplex_rule(dim, splits)
    assert len(rule) == (dim + 1) * splits**dim
    assert rule.min() > 0
    moments = (1 + np.eye(dim + 1)) / ((dim + 1) * (dim + 2))
    np.testing.assert_allclose(rule.T @ rule / len(rule), moments)
