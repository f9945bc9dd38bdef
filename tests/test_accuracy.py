"""The five stiff problems at their hardest values, to a hundredth of the paper's best error."""

import pytest

import jaxpinn as jp
from jaxpinn.accuracy import errors

BOUNDS = {
    "allen_cahn": 4.6e-5,
    "burgers_1": 2.3e-5,
    "burgers_2": 1.7e-4,
    "kdv": 1e-4,
    "reaction": 2.5e-5,
}


@pytest.mark.slow
@pytest.mark.parametrize("name", BOUNDS)
def test_the_default_recipe_stops_by_itself_within_the_bound(name):
    solution = jp.solve(getattr(jp.problems, name)())
    assert solution.status == "converged" and errors(solution).relative_l2 < BOUNDS[name]
