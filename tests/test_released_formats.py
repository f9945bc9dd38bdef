"""What an earlier release saved must still open."""

from pathlib import Path

import numpy as np
import pytest

import jaxpinn as jp


@pytest.mark.parametrize("saved", sorted((Path(__file__).parent / "released").iterdir()))
def test_a_saved_solution_of_the_reaction_equation_opens(saved, relative_error):
    solution = jp.load(saved)
    x, t = np.meshgrid(np.linspace(0, 2 * np.pi, 41), np.linspace(0, 1, 11))
    start = np.exp(-8 * (x / np.pi - 1) ** 2)
    exact = start / (start + (1 - start) * np.exp(-solution.constants["rho"] * t))
    assert solution.status == "converged" and solution.history
    assert relative_error(solution(x=x, t=t), exact) < 1e-3
