"""The three optimisers, on least-squares problems with known answers."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxpinn as jp
from jaxpinn.optimisers.adam import Adam
from jaxpinn.optimisers.descent import Stop, descend, start
from jaxpinn.optimisers.gauss_newton import GaussNewton
from jaxpinn.optimisers.lbfgs import LBFGS

LINE = jp.Box(x=(-1, 1))
FIT = jp.Problem(lambda u, x: u - jnp.sin(2 * x), LINE)


def prepare(optimiser, started):
    space, cell = started
    batch, params = space.batch(cell), cell.params
    first = jax.jit(partial(start, optimiser, space.objective))(params, batch, np.float64(1e-2))
    step = jax.jit(partial(descend, optimiser, space.objective))
    loss = jax.jit(lambda params: jnp.sum(space.objective.residuals(params, batch) ** 2))
    return first, lambda descent, until: step(descent, batch, until), loss


@pytest.mark.parametrize(
    ("optimiser", "steps", "reached"),
    [(Adam(1e-2), 1000, 1e-3), (LBFGS(), 400, 1e-5), (GaussNewton(), 60, 1e-13)],
)
def test_it_fits_and_pausing_changes_no_bit(start_cell, optimiser, steps, reached):
    first, run_until, loss = prepare(optimiser, start_cell(FIT))
    whole = run_until(first, steps)
    assert whole.loss < reached
    assert loss(whole.params) == pytest.approx(float(whole.loss), rel=1e-5)
    paused = run_until(run_until(first, steps // 3), steps)
    assert np.array_equal(paused.params, whole.params)


def test_a_diverging_adam_leaves_the_parameters_no_worse(start_cell):
    first, run_until, loss = prepare(Adam(1e3), start_cell(FIT))
    assert loss(run_until(first, 30).params) <= loss(first.params)


@pytest.mark.parametrize("optimiser", [LBFGS(), GaussNewton()])
def test_it_says_when_no_step_descends(start_cell, optimiser):
    contradiction = jp.Problem(lambda u: (u - 1, u + 1), LINE)
    first, run_until, _ = prepare(optimiser, start_cell(contradiction, width=1, depth=1))
    found = run_until(first, 5000)
    assert Stop(int(found.stop)) == Stop.NO_DESCENT
    assert found.loss == pytest.approx(2)


@pytest.mark.parametrize("optimiser", [Adam(), LBFGS(), GaussNewton()])
def test_a_non_finite_loss_stops_it_with_the_parameters_kept(start_cell, optimiser):
    first, run_until, _ = prepare(
        optimiser, start_cell(jp.Problem(lambda u, x: u - jnp.log(x), LINE))
    )
    found = run_until(first, 10)
    assert (Stop(int(found.stop)), found.steps) == (Stop.NON_FINITE, 1)
    assert np.array_equal(found.params, first.params)


def test_geodesic_corrections_pay(start_cell):
    started, losses = start_cell(FIT, width=8, depth=3, points=200), []
    for corrections in 1, 8:
        first, run_until, _ = prepare(GaussNewton(corrections), started)
        losses.append(run_until(first, 25).loss)
    assert losses[1] < losses[0] / 10
