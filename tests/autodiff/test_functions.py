"""Arrays in users' functions."""

import jax.numpy as jnp
import numpy as np
import pytest

import jaxpinn as jp
from jaxpinn.pde.diagnosis import single_precision

TIMES, LEVELS = np.array([0, 0.3, 0.7, 1]), np.array([0.1, 0.4, 0.2, 0.9])


def driven(equation):
    return jp.Problem(equation, jp.Box(t=(0, 1)), [jp.Dirichlet(0, at={"t": 0})])


@pytest.mark.parametrize(
    "source",
    [
        lambda t, np: np.interp(t, TIMES, LEVELS),
        lambda t, np: np.asarray(LEVELS)[np.searchsorted(TIMES, t)],
        lambda t, np: np.sum((t >= TIMES) * LEVELS),
    ],
)
def test_numpy_arrays_keep_their_precision(source):
    source(0.5, jnp)  # as when a user tries it first, in float32
    problem = driven(lambda u_t, t: u_t - source(t, jnp))
    slope = source(0.5, np)
    narrow = jp.Problem(problem.equation, jp.Box(t=(0.5, 0.5 + 1e-12)))
    assert narrow.check(lambda t: slope * t)["equation"] < 1e-11
    assert single_precision(problem) is None


@pytest.mark.slow
def test_a_table_drives_a_solve_in_each_precision(small):
    ramp = 0.1 + 0.7 * TIMES
    problem, t = driven(lambda u_t, t: u_t - jnp.interp(t, TIMES, ramp)), np.linspace(0, 1)
    for dtype in "float64", "float32":
        solution = jp.solve(problem, **small, dtype=dtype)
        np.testing.assert_allclose(solution(t=t), 0.1 * t + 0.35 * t**2, atol=2e-4)


@pytest.mark.parametrize("trains", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_float32_array_is_named(small, trains):
    rates, settings = jnp.array([0.1, 0.2]), small | {"tolerance": 1e-9} if trains else {}
    with pytest.warns(UserWarning, match="float32 array rates"):
        solution = jp.solve(driven(lambda u_t: u_t - rates.sum()), **settings)
    assert solution.status == ("unconverged" if trains else "converged")
    assert solution.estimated_error > 1e-7 and "float32 array rates" in solution.message


def test_a_float32_array_that_lost_nothing_is_no_cause_for_a_notice():
    halves = jnp.array([0.5, 2.0])
    assert single_precision(driven(lambda u_t, t: u_t - jnp.sum(t * halves))) is None
