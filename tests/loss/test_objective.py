"""The residual vector's gradient, Jacobian and linear systems against plain autodiff."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxpinn as jp
from jaxpinn.linalg import normal_equations as linear_systems
from jaxpinn.linalg.normal_equations import choose_form, linear_system
from jaxpinn.models.model import Model


@pytest.fixture
def linearised(start_cell, coupled, monkeypatch):
    monkeypatch.setattr(Model, "tile", 32)  # several tiles, some of them padding
    monkeypatch.setattr(linear_systems, "GRAM_TILE_ROWS", 64)
    space, cell = start_cell(coupled, points=70, condition_points=6, renewed=0.0, depth=1)
    objective, params, batch = space.objective, cell.params, space.batch(cell)
    residuals = jax.jit(objective.residuals)
    return objective, params, batch, residuals(params, batch), jax.jacfwd(residuals)(params, batch)


def test_the_gradient_and_jacobian_are_those_of_the_residual_vector(linearised):
    objective, params, batch, residuals, jacobian = linearised

    @jax.jit
    def ours():
        values, rows = objective.linearise(params, batch)
        blocks = objective.jacobian(params, batch.frame, rows)
        return values, jnp.vstack(blocks).T, *objective.loss_and_gradient(params, batch)

    expected = residuals, jacobian, residuals @ residuals, 2 * residuals @ jacobian
    for found, truth in zip(ours(), expected, strict=True):
        np.testing.assert_allclose(found, truth, rtol=1e-10, atol=1e-12)


@pytest.mark.parametrize("form", ["primal", "dual", "tiled", "sketched"])
def test_every_form_solves_the_damped_normal_equations(linearised, form):
    objective, params, batch, residuals, jacobian = linearised
    damping = 1e3 if form == "sketched" else 1e-3  # a sketch is iterated to the solution

    @jax.jit
    def solve():
        system = linear_system(
            objective, params, batch.frame, objective.linearise(params, batch)[1], form
        )
        factor = system.factorise(damping)

        def correct(_, step):
            linear = residuals + system.push_forward(step)
            slope = system.pull_back(linear) + damping * step
            return step + system.correction(factor, damping, linear, step, slope)

        return jax.lax.fori_loop(0, 20 if form == "sketched" else 1, correct, 0 * params)

    gram = jacobian.T @ jacobian + damping * np.eye(params.size)
    np.testing.assert_allclose(solve(), -np.linalg.solve(gram, residuals @ jacobian), 1e-7, 1e-9)


def test_the_form_follows_the_size():
    sizes = (1000, 4000), (8577, 5000), (2000, 200_000), (50_000, 200_000)
    assert [choose_form(*size, 1.25e8) for size in sizes] == ["primal", "dual", "tiled", "sketched"]


def test_gpinn_terms_are_the_finite_differences_of_the_residual(start_cell):
    space, cell = start_cell(jp.problems.burgers_1(nu=0.1), gpinn={"x": 4.0, "t": 9.0})
    (points,), residuals, h = cell.points, jax.jit(space.objective.residuals), 1e-5

    def rows(shift):
        moved = points._replace(coords=points.coords + np.reshape(shift, (2, 1, 1)))
        return residuals(cell.params, space.batch(cell, [moved])).reshape(3, -1)

    for row, root_weight, step in (1, 2, np.array([h, 0])), (2, 3, np.array([0, h])):
        difference = (rows(step)[0] - rows(-step)[0]) / (2 * h)
        np.testing.assert_allclose(rows([0, 0])[row], root_weight * difference, atol=1e-6)


def test_the_jacobian_reaches_unknowns_regions_and_integrals(start_cell):
    problem = jp.Problem(
        lambda u, u_xx, k, f, f_x: k * u_xx + f * u + f_x,
        jp.Box(x=(0, 1)),
        [
            jp.Integral(lambda u, k: k * u**2, 1),
            jp.Interface(lambda k, u_n: k * u_n, between=("a", "b")),
        ],
        constants={"k": jp.Piecewise(a=2, b=jp.Unknown(3)), "f": jp.Unknown(1, varies_with="x")},
        regions={"a": jp.Box(x=(0, 0.4)), "b": jp.Box(x=(0.4, 1))},
    )
    space, cell = start_cell(problem, depth=1)
    objective, batch = space.objective, space.batch(cell)
    params = np.random.default_rng(0).normal(size=space.model.size)

    @jax.jit
    def both():
        blocks = objective.jacobian(params, batch.frame, objective.linearise(params, batch)[1])
        return jnp.vstack(blocks).T, jax.jacfwd(objective.residuals)(params, batch)

    np.testing.assert_allclose(*both(), rtol=1e-9, atol=1e-9)
