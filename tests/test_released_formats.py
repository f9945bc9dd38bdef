"""What an earlier release saved must still open."""

import json
import shutil
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import pytest

import jaxpinn as jp
from jaxpinn.recipes import SETTINGS

RELEASED = Path(__file__).parent / "released"


def test_format_1_a_solution_of_the_reaction_equation_opens(relative_error):
    solution = jp.load(RELEASED / "format_1")
    x, t = np.meshgrid(np.linspace(0, 2 * np.pi, 41), np.linspace(0, 1, 11))
    start = np.exp(-8 * (x / np.pi - 1) ** 2)
    exact = start / (start + (1 - start) * np.exp(-solution.constants["rho"] * t))
    assert solution.status == "converged" and solution.history
    assert relative_error(solution(x=x, t=t), exact) < 1e-3


def test_format_1_resumes(tmp_path):
    saved = jp.load(shutil.copytree(RELEASED / "format_1", tmp_path / "run"))
    (tmp_path / "run" / "run.json").write_text(json.dumps(saved.record.identity))
    settings = {name: saved.record.identity[name] for name in SETTINGS}
    again = jp.solve(jp.problems.reaction(rho=5), workdir=tmp_path / "run", **settings)
    assert again.history == saved.history and again.status == "converged"


def test_format_2_a_fit_in_two_regions_of_a_shape_opens():
    """Δu = 0 in a disk, with a flux of 1 along x through conductivities 1 and then 4."""
    solution = jp.load(RELEASED / "format_2")
    assert solution.constants["k[right]"] == pytest.approx(4, rel=1e-3)
    assert 0 < solution.standard_errors["k[right]"] < 1e-2
    found = solution(x=[-0.5, 0.4, 0.9], y=[0, 0.2, 0.9])
    np.testing.assert_allclose(found, [-0.5, 0.1, np.nan], atol=1e-3)


def test_format_3_a_solution_that_was_finished_in_slabs_opens(relative_error):
    solution = jp.load(RELEASED / "format_3")
    x, t = np.meshgrid(np.linspace(0, 1, 41), np.linspace(0, 1, 31))
    exact = np.sin(np.pi * x) * np.exp(-0.1 * np.pi**2 * t)
    assert solution.status == "converged" and relative_error(solution(x=x, t=t), exact) < 1e-6


def stepped(place):
    walls = [jp.Dirichlet(0, at="boundary")]
    return jp.Problem(
        lambda u_xx, x: u_xx + jnp.where(x > place, 1.0, 0.0), jp.Box(x=(0, 1)), walls
    )


def test_format_4_a_solution_opens_for_its_own_problem_alone(relative_error):
    solution, x = jp.load(RELEASED / "format_4", stepped(0.3)), np.linspace(0, 1)
    exact = x * 0.7**2 / 2 - np.maximum(x - 0.3, 0) ** 2 / 2
    assert solution.status == "converged" and relative_error(solution(x=x), exact) < 1e-3
    with pytest.raises(jp.InputError, match="not the one that was solved"):
        jp.load(RELEASED / "format_4", stepped(0.3001))
