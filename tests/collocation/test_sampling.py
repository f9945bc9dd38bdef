"""Selection against equation (8), with a scorer whose residual is known."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

import jaxpinn as jp
from jaxpinn.collocation import sampling
from jaxpinn.collocation.sampling import Sampler
from jaxpinn.collocation.scoring import Scored, Scorer
from jaxpinn.models.model import Frame

pytestmark = pytest.mark.usefixtures("x64")
UNIT = Scored(None, Frame(np.zeros(2), np.ones(2), 0, 1), {}, None)
SEED = np.array([3, 4], np.uint32)


def select(sampler, residual=lambda z: 7 * z[0]):
    return jax.jit(lambda seed: sampler(lambda _, z: residual(z), UNIT, seed))(SEED)


@pytest.mark.parametrize(("k", "c"), [(2, 0), (1, 1), (2, 1), (3, 0.2), (0, 0)])
def test_rar_d_draws_from_the_density_of_equation_8(k, c):
    """With ε ∝ x the density is ((k + 1) xᵏ + c) / (1 + c)."""
    x, t = np.asarray(select(Sampler(300_000, 4000, False, k, c)).coords)
    assert stats.kstest(x, lambda x: (x ** (k + 1) + c * x) / (1 + c)).pvalue > 1e-3
    assert stats.kstest(x[:500], lambda x: (x ** (k + 1) + c * x) / (1 + c)).pvalue > 1e-3
    assert stats.kstest(t, "uniform").pvalue > 1e-3


def test_rar_d_draws_without_replacement():
    coords = select(Sampler(500, 400, False, 2, 1)).coords
    assert len(np.unique(np.asarray(coords), axis=1).T) == 400


def test_rar_g_takes_the_largest_residuals_of_all_chunks(monkeypatch):
    monkeypatch.setattr(sampling, "CPU_CHUNK", 128)
    everyone, best = (select(Sampler(1001, count, True)) for count in (1001, 25))
    x = np.asarray(everyone.coords[0])
    assert len(set(x)) == 1001
    np.testing.assert_array_equal(best.coords[0], np.sort(x)[::-1][:25])
    assert best.mean_residual == pytest.approx(7 * x.mean())


def test_candidates_without_a_finite_residual_are_passed_over():
    found = select(Sampler(2000, 50, False, 2, 1), lambda z: jnp.sqrt(z[0] - 0.5))
    assert (found.coords[0] >= 0.5).all() and np.isfinite(found.mean_residual)


def test_scoring_is_one_program_whose_memory_does_not_grow(start_cell):
    space, cell = start_cell(jp.problems.burgers_1())
    scorer = Scorer(space.model, space.problem.interior)
    state = Scored(cell.params, cell.frame, cell.constants, np.ones(1))
    memory = []
    for candidates in 2**18, 2**24:
        program = jax.jit(lambda *a, n=candidates: Sampler(n, 25, False, 2, 1)(scorer, *a))
        compiled = program.lower(state, SEED).compile()
        assert "callback" not in compiled.as_text()
        memory.append(compiled.memory_analysis().temp_size_in_bytes)
    assert memory[1] < 1.1 * memory[0]


def test_the_score_is_the_size_of_the_training_residual(start_cell):
    space, cell = start_cell(jp.problems.allen_cahn())
    state = Scored(cell.params, cell.frame, cell.constants, np.ones(1))
    scores = jax.jit(Scorer(space.model, space.problem.interior))(state, cell.interior)
    residuals = jax.jit(space.objective.residuals)(cell.params, space.batch(cell))
    np.testing.assert_allclose(scores, np.abs(residuals) * np.sqrt(48), rtol=1e-10)
