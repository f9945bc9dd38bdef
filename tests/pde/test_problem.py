"""Stating a problem: what names mean, and what is refused."""

import dataclasses

import jax.numpy as jnp
import numpy as np
import pytest

import jaxpinn as jp
from jaxpinn.autodiff.expressions import Point
from jaxpinn.pde.formulation import formulate

pytestmark = pytest.mark.usefixtures("x64")
STRIP = jp.Box(x=(0, 1), t=(0, 1))


def diffusion(u_t, u_xx):
    return u_t - u_xx


def evaluate(problem, name, coords, derivative):
    expression = problem.scope.lookup(name)
    jet = {index: (jnp.array(derivative(*index)),) for index in expression.indices}
    return expression.evaluate(Point(tuple(map(jnp.array, coords)), jet, {}, problem.constants))


@pytest.mark.parametrize(
    ("name", "indices"),
    [
        ("u_rrt", {(2, 0, 1)}),
        ("u_t_r", {(1, 0, 1)}),
        ("u_theta_theta", {(0, 2, 0)}),
        ("u_rr_theta", {(2, 1, 0)}),
        ("u_laplacian", {(2, 0, 0), (0, 2, 0)}),
    ],
)
def test_a_name_asks_for_its_own_derivatives_only(name, indices):
    problem = jp.Problem(lambda u: u, jp.Box(r=(0, 1), theta=(0, 1), t=(0, 1)))
    assert problem.scope.lookup(name).indices == indices


def test_derivatives_pass_through_the_ansatz_and_definitions():
    """The network's output is exp(2x + 3t), so u = x t exp(2x + 3t) and q = a u²."""
    problem = jp.Problem(
        lambda q_x: q_x,
        STRIP,
        constants={"a": 5.0},
        ansatz=lambda u, x, t: x * t * u,
        definitions={"q": lambda u, a: a * u**2},
    )
    x, t = 0.3, 0.8
    e = np.exp(2 * x + 3 * t)
    found = [evaluate(problem, n, (x, t), lambda i, j: 2.0**i * 3**j * e) for n in ("u_xxt", "q_x")]
    expected = [(4 + 4 * x) * (1 + 3 * t) * e, 10 * x * t * e * t * (1 + 2 * x) * e]
    np.testing.assert_allclose(found, expected, rtol=1e-13)


def test_an_argument_with_a_default_is_left_alone():
    problem = jp.Problem(lambda u, whatever=3.0: u * whatever, STRIP)
    point = Point((0.0, 0.0), {(0, 0): (2.0,)}, {}, {})
    assert problem.interior.expression.evaluate(point) == (6.0,)


@pytest.mark.parametrize(
    ("curriculum", "target", "stages"),
    [
        ([1, 2, 3], 5, [1, 2, 3, 5]),
        ([1, 2, 3], 2, [1, 2]),
        ([1, 2, 3], 0.5, [0.5]),
        ([0.3, 0.1, 0.03], 0.05, [0.3, 0.1, 0.05]),
        ([], 2, [2]),
    ],
)
def test_a_curriculum_ends_at_the_constant(curriculum, target, stages):
    problem = jp.Problem(diffusion, STRIP, constants={"k": 9}, curriculum={"k": curriculum})
    assert [stage["k"] for stage in problem.with_constants(k=target).stages] == stages


def test_several_curricula_advance_together():
    problem = jp.Problem(
        diffusion, STRIP, constants={"a": 3, "b": 1}, curriculum={"a": [1, 2], "b": [8, 4]}
    )
    assert problem.stages == [{"a": 1, "b": 8}, {"a": 2, "b": 4}, {"a": 3, "b": 1}]


def stated(conditions=(), equation=diffusion, domain=STRIP, **options):
    return lambda: formulate(jp.Problem(equation, domain, conditions, **options))


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (stated(equation=lambda u_t, u_xz: u_t), r"'u_xz'\. Did you mean 'u_x'.*u_xx"),
        (stated(equation=lambda x: x), "none of the fields"),
        (stated(equation=lambda u: np.sin(u)), "jax.numpy"),
        (stated(equation=lambda u: None), "return a scalar"),
        (stated(equation=lambda u: u == 1), "comparison"),
        (stated(equation=lambda u_n: u_n), "normal"),
        (stated(equation=lambda *u: u), "name each argument"),
        (stated(constants={"u_x": 1}), "collides"),
        (stated(constants={"x": 1}), "collides"),
        (stated(constants={"k": np.nan}), "finite"),
        (stated(fields=("u", "p")), "names the field 'p'"),
        (stated(curriculum={"k": [1]}), "Unknown constant"),
        (stated(constants={"k": 9}, curriculum={"k": [1, 3, 2]}), "rise or fall"),
        (stated(definitions={"a": lambda b: b, "b": lambda a: a}), "definition"),
        (stated(equation=lambda u_xy: u_xy, domain=jp.Box(x=(0, 1), y=(0, 1), xy=(0, 1))), "ambig"),
        (stated({"c": jp.Dirichlet(0, at={"x": 2})}), "'c'.*misses the domain"),
        (stated({"c": jp.Dirichlet(0, at={"y": 0})}), "Unknown coordinate 'y'.*x, t"),
        (stated({"c": jp.Dirichlet(0, at="bondary")}), "Did you mean 'boundary'"),
        (stated({"c": jp.Dirichlet(0, at=[])}), "selects no points"),
        (stated({"c": jp.Dirichlet(0, at={})}), "selects no points"),
        (stated({"c": jp.Dirichlet(0, at="boundary", field="v")}), "Unknown field 'v'"),
        (stated({"c": jp.Condition(lambda x: x, at="boundary")}), "empty"),
        (stated({"c": jp.Neumann(0, at={"t": 0})}), "no outward normal"),
        (stated({"c": jp.Neumann(0, at={"x": 0.5})}), "no outward normal"),
        (stated({"c": jp.Periodic("z")}), "Unknown coordinate"),
        (stated({"c": 0}), "must be a Dirichlet"),
        (stated({"c": jp.Data({"x": [], "t": [], "u": []})}), "no rows"),
        (stated({"c": jp.Data({"x": [0, 3], "t": [0, 0], "u": [1, 1]})}), "row 2.*outside"),
        (stated([jp.Dirichlet(1, at={"t": 0})], ansatz=lambda u, t: t * u), "contradicts"),
        (stated([jp.Dirichlet(0, "boundary")], lambda u_t: u_t, jp.Box(t=(0, 1))), "no points"),
        (lambda: jp.Box(x=(1, 0)), "low < high"),
        (lambda: jp.Box(x=(0, np.inf)), "finite"),
        (lambda: jp.Box(x=1), r"\(low, high\)"),
        (lambda: jp.problems.burgers_1(nu=-1), "positive"),
    ],
)
def test_a_mistake_is_refused_with_its_cause(build, message):
    with pytest.raises(jp.InputError, match=message):
        build()


@pytest.mark.parametrize(
    ("initial", "built_in"),
    [
        (lambda x: jnp.sin(2 * jnp.pi * x), True),
        (lambda x: x * (1 - x), False),  # a kink across the seam
        (lambda x: jnp.sin(jnp.pi * x) ** 2 + x, False),
    ],
)
def test_periodicity_is_built_in_only_for_smoothly_periodic_data(initial, built_in):
    conditions = {"start": jp.Dirichlet(initial, at={"t": 0}), "seam": jp.Periodic("x")}
    found = formulate(jp.Problem(lambda u_t, u_xxx: u_t + u_xxx, STRIP, conditions))
    assert found.periodic == (built_in, False)
    penalised = [name for term in found.conditions[1:] for name in term.names]
    assert penalised == ([] if built_in else ["seam[u]", "seam[u_x]", "seam[u_x_x]"])


def test_only_conditions_that_the_ansatz_leaves_open_are_penalised():
    problem = jp.problems.burgers_2()
    assert [term.names for term in formulate(problem).conditions] == [("walls",)]
    assert not formulate(problem.for_recipe("paper")).conditions


def test_only_an_initial_value_problem_can_be_cut_into_windows():
    start, end = jp.Dirichlet(0, at={"t": 0}), jp.Dirichlet(0, at={"t": 1})

    def wave(u_tt, u_xx):
        return u_tt - u_xx

    assert list(stated([start], wave)().carried) == ["u", "u_t"]
    assert not stated([start, end], wave)().carried
    assert not stated([jp.Periodic("t")], wave)().carried
    assert not stated([], wave, ansatz=lambda u, t: t * (1 - t) * u)().carried


def test_an_altered_built_in_problem_is_not_scored_as_the_original():
    problem = jp.problems.reaction()
    assert problem.with_constants(rho=7).builtin == "reaction"
    assert dataclasses.replace(problem, equation=lambda u_t: u_t).builtin is None
    assert problem.with_constants(rho=jp.Range(1, 2)).builtin is None
    assert jp.problems.huxley(k=jp.Unknown(1)).builtin is None
    assert jp.problems.helmholtz_interface().with_constants().builtin == "helmholtz_interface"


@pytest.mark.parametrize("name", ["allen_cahn", "burgers_1", "burgers_2", "kdv", "reaction"])
def test_the_paper_recipe_has_six_stages(name):
    assert len(getattr(jp.problems, name)().for_recipe("paper").stages) == 6
