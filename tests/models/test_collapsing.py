"""The highest derivatives, carried as one sum, against carrying each of them."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxpinn as jp
from jaxpinn.collocation.scoring import Scored, Scorer
from jaxpinn.models.collapsing import summable

X, T, XX, XXX = (1, 0), (0, 1), (2, 0), (3, 0)
EQUATIONS = {
    "burgers": (lambda u, u_t, u_x, u_xx: u_t + u * u_x - 0.1 * u_xx, [T, XX]),
    "varying": (lambda x, t, u_t, u_xx: (u_t - jnp.exp(x) * u_xx) / (1 + t), [T, XX]),
    "kdv": (lambda u, u_t, u_x, u_xxx: u_t + u * u_x + u_xxx, [T, XXX]),
    "transport": (lambda u_t, u_x: u_t + 2 * u_x, [T, X]),
    "quasilinear": (lambda u, u_t, u_xx: u_t - u * u_xx, [T]),
    "friction": (lambda u_t, u_xx: u_t + jnp.sign(u_t) - u_xx, [XX]),
    "clipped far out": (lambda u_t, u_xx: u_t - jnp.minimum(u_xx, 1e9), [T]),
    "a quotient": (lambda u, u_t, u_xx: (u_t - u_xx) / (2 + u**2), []),
}


def stated(equation, **options):
    start = jp.Dirichlet(lambda x: jnp.sin(jnp.pi * x), at={"t": 0})
    return jp.Problem(equation, jp.Box(x=(-1, 1), t=(0, 1)), [start], **options)


@pytest.mark.parametrize("name", EQUATIONS)
def test_only_linear_highest_derivatives_are_summed(x64, name):
    equation, expected = EQUATIONS[name]
    problem = stated(equation)
    expression = problem.interior.expression
    assert summable(expression, problem.scope.blank_point(expression)) == expected


@pytest.mark.parametrize(
    "problem",
    [
        jp.problems.burgers_1(nu=0.1),  # with an ansatz
        jp.problems.kdv(),  # with periodic features
        stated(EQUATIONS["varying"][0]),
    ],
)
def test_the_loss_its_gradient_and_the_scores_are_those_of_the_whole_jet(start_cell, problem):
    space, cell = start_cell(problem)
    objective, params, batch = space.objective, cell.params, space.batch(cell)

    @jax.jit
    def both():
        whole = jax.value_and_grad(lambda p: jnp.sum(objective.residuals(p, batch) ** 2))(params)
        points = batch.points[0]
        sizes = jnp.abs(objective.residuals(params, batch)[: len(points.weight)] / points.weight)
        state = Scored(params, batch.frame, batch.constants, batch.weights[0])
        scores = Scorer(space.model, problem.interior)(state, points.coords[:, 0])
        return (*objective.loss_and_gradient(params, batch), scores), (*whole, sizes)

    for found, truth in zip(*both(), strict=True):
        np.testing.assert_allclose(found, truth, rtol=1e-9, atol=1e-12)
