import jax
import numpy as np
import pytest

from jaxpinn.linalg.qr import factorise


@pytest.mark.parametrize(("weights", "rows"), [(3, 1), (37, 90), (310, 20), (170, 400)])
def test_it_solves_least_squares_as_numpy_does(x64, weights, rows):
    rng = np.random.default_rng(weights)
    triangle = np.triu(rng.normal(size=(weights, weights))) + 9 * np.eye(weights)
    jacobian, right = rng.normal(size=(weights, rows)), rng.normal(size=weights + rows)
    jacobian[0] = 0  # which needs no reflection
    system, matrix = jax.jit(factorise)(triangle, jacobian), np.vstack([triangle, jacobian.T])
    found = system.solve(system.project(right[:weights], right[weights:]))
    np.testing.assert_allclose(found, np.linalg.lstsq(matrix, right)[0], atol=1e-12)
    np.testing.assert_allclose(system.triangle.T @ system.triangle, matrix.T @ matrix, atol=1e-10)
