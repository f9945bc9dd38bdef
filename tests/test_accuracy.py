"""Long runs with the default settings, against references and closed forms."""

import pytest

import jaxpinn as jp
from experiments.cases import everyday
from jaxpinn.accuracy import errors

pytestmark = pytest.mark.slow

STIFF = dict.fromkeys(("allen_cahn", "burgers_1", "burgers_2", "kdv", "reaction"), 1e-6)
COMPARED = dict.fromkeys(jp.problems.CATALOGUE.keys() - STIFF.keys(), 1e-7)
EVERYDAY = {
    "struck_string": 1e-6,
    "clamped_beam": 1e-6,
    "quenched_bar": 1e-3,
    "warm_tissue": 1e-6,
    "two_layers": 1e-5,
    "flow_past_a_disk": 1e-6,
    "logistic_growth": 1e-6,
}


@pytest.mark.parametrize("name", sorted(STIFF | COMPARED))
def test_a_built_in_problem_stops_by_itself_within_the_bound(name):
    solution = jp.solve(getattr(jp.problems, name)())
    assert solution.status == "converged"
    assert errors(solution).relative_l2 < (STIFF | COMPARED)[name]


@pytest.mark.parametrize("name", EVERYDAY)
def test_an_everyday_problem_is_within_the_bound(name):
    case = getattr(everyday, name)()
    solution = jp.solve(case.problem)
    assert (error := case.error(solution)) < EVERYDAY[name]
    assert solution.status == "converged" or error > 1e-5


def test_a_rate_is_within_three_standard_errors():
    solution = jp.solve(everyday.reaction_rate().problem)
    assert abs(solution.constants["A"] - 7.8e8) < 3 * solution.standard_errors["A"] < 0.03 * 7.8e8


def test_three_coefficients_are_within_a_hundredth():
    case = everyday.three_coefficients()
    assert jp.solve(case.problem).constants == pytest.approx(case.constants, rel=0.01)
