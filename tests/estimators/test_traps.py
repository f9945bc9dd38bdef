"""Statements whose wrong answers have tiny residuals at random points, and sound ones like them."""

import jax.numpy as jnp
import numpy as np
import pytest

import jaxpinn as jp

LINE, SQUARE, STRIP = jp.Box(x=(0, 1)), jp.Box(x=(0, 1), y=(0, 1)), jp.Box(x=(0, 1), t=(0, 1))
START, WALLS = {"t": 0}, jp.Dirichlet(0, at="boundary")
X = np.linspace(0, 1, 200)


def conserved(flux, *conditions):
    return jp.Problem(lambda q_x: q_x, LINE, conditions, definitions={"q": flux})


def evolving(equation, start, end):
    return jp.Problem(equation, jp.Box(t=(0, end)), [jp.Dirichlet(start, at=START)])


def freezing():
    walls = jp.Dirichlet(lambda x: 268 + 20 * x, at="boundary")
    return conserved(lambda u, u_x: jnp.where(u < 273, 2.0, 0.5) * u_x, walls)


def speed_jump():
    return conserved(lambda x, u: jnp.where(x < 0.3, 1.0, 1.5) * u, jp.Dirichlet(1, at={"x": 0}))


def brief_dose():
    return evolving(lambda u, u_t, t: u_t + u - 1e7 * jnp.exp(-(((t - 0.6) / 1e-7) ** 2)), 1, 1)


def melting():
    return evolving(lambda u, u_t: u_t - 1 / (1 + 1e5 * (abs(u - 0.5) < 2e-6)), 0, 1)


def thin_barrier():
    def flux(x, u_x):
        return u_x / (1 + 1e6 * jnp.exp(-(((x - 0.4) / 1e-6) ** 2)))

    return conserved(flux, jp.Dirichlet(lambda x: x, at="boundary"))


def small_heater():
    heater = jp.Neumann(lambda x: jnp.where(abs(x - 0.62) < 1e-5, 5e4, 0), at={"y": 0})
    walls = jp.Dirichlet(lambda x: x, at=[{"x": 0}, {"x": 1}, {"y": 1}])
    return jp.Problem(lambda u_laplacian: u_laplacian, SQUARE, [walls, heater])


def hot_spot():
    def equation(u_laplacian, x, y):
        return u_laplacian + 1e10 * jnp.exp(-((x - 0.3) ** 2 + (y + 0.2) ** 2) / 1e-10)

    return jp.Problem(equation, jp.Ball(1, x=0, y=0), [WALLS])


def spiked_integral():
    total = jp.Integral(lambda u, x: u * (1 + 5e4 * (abs(x - 0.37) < 1e-5)), equals=1)
    return jp.Problem(lambda u_xx: u_xx, LINE, [jp.Dirichlet(0, at={"x": 0}), total])


def unstable_start():
    return evolving(lambda u, u_t: u_t - (u - 3) * (4 - u), 3 + 1e-8, 50)


def trace_product():
    def equations(t, a, p, a_t, p_t):
        return a_t + a - p, a_t + p_t + a - p - 1e-8 * jnp.cos(30 * t)

    start = jp.Condition(lambda a, p: (a - 1, p), at=START)
    return jp.Problem(equations, jp.Box(t=(0, 2)), [start], fields=("a", "p"))


def backward_heat():
    end = jp.Dirichlet(lambda x: jnp.sin(jnp.pi * x), at={"t": 1})
    return jp.Problem(lambda u_t, u_xx: u_t - 0.05 * u_xx, STRIP, [WALLS, end])


def unseen_half():
    readings = jp.Data({"x": X[:100:3], "u": np.sin(np.pi * X[:100:3])})
    source = {"k": jp.Unknown(1.0, varies_with=("x",))}
    return jp.Problem(lambda u_xx, k: u_xx + k, LINE, [WALLS, readings], constants=source)


TRAPS = {  # and what the message says
    freezing: "q jumps at x=0.2",
    speed_jump: "q jumps at x=0.3",
    brief_dose: "does not follow at t=0.6",
    melting: "does not follow at t=0.",
    thin_barrier: "does not follow at x=0.",
    small_heater: "does not follow at x=0.6",
    hot_spot: "narrow peak",
    spiked_integral: "does not follow at x=0.3",
    unstable_start: "unstable state",
    trace_product: "field p is too small",
    backward_heat: "ill-posed",
    unseen_half: "do not determine this answer near x=0.",
}


QUICK = small_heater, backward_heat


@pytest.mark.parametrize(
    "build", [pytest.param(t, marks=() if t in QUICK else pytest.mark.slow) for t in TRAPS]
)
def test_a_trap_is_unconverged_with_its_cause_and_place(small, build):
    solution = jp.solve(build(), **small | {"gauss_newton_steps": 40})
    assert solution.status == "unconverged" and TRAPS[build] in solution.message
    assert solution.estimated_error > 0.05


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("build", [t for t in TRAPS if t not in (unstable_start, trace_product)])
def test_a_trained_network_falls_into_no_trap(build, seed):
    assert jp.solve(build(), seed=seed, time_limit=15, cells="never").status == "unconverged"


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
def test_the_default_recipe_leaves_an_unstable_state_or_says_so(relative_error, seed):
    solution = jp.solve(unstable_start(), seed=seed, time_limit=15)
    error = relative_error(solution(t=50 * X), 3 + 1 / (1 + (1e8 - 1) * np.exp(-50 * X)))
    assert solution.status == "unconverged" or error < 1e-2


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_the_default_recipe_knows_the_error_of_a_trace_product(relative_error, seed):
    solution = jp.solve(trace_product(), seed=seed, time_limit=15)
    error = relative_error(solution("p", t=2 * X), 1e-8 * np.sin(60 * X) / 30)
    assert error < 5 * solution.estimated_error


@pytest.mark.slow
def test_conditions_that_disagree_by_half_a_percent_are_not_converged(small):
    conditions = [jp.Dirichlet(1, at=START), jp.Dirichlet(1.005 / np.e, at={"t": 1})]
    solution = jp.solve(jp.Problem(lambda u, u_t: u_t + u, jp.Box(t=(0, 1)), conditions), **small)
    assert solution.status == "unconverged" and "agree" in solution.message


@pytest.mark.slow
def test_a_march_that_is_lost_says_when_and_blames_no_peak(small):
    """Each window holds a dozen swings of the pendulum, which is far too many for this network."""
    start = jp.Condition(lambda u, u_t: (u - 2, u_t), at=START)
    problem = jp.Problem(lambda u, u_tt: u_tt + jnp.sin(u), jp.Box(t=(0, 200)), [start])
    solution = jp.solve(problem, windows=2, **small)
    assert solution.status == "unconverged" and "lost by t = 100," in solution.message


@pytest.mark.parametrize("settings", [{"width": 8, "depth": 2}, {}])
@pytest.mark.slow
def test_a_step_in_a_source_is_solved(relative_error, settings):
    problem = jp.Problem(lambda u_xx, x: u_xx + (x > 0.3), LINE, [WALLS])
    solution = jp.solve(problem, **settings)
    error = relative_error(solution(x=X), X * 0.7**2 / 2 - np.maximum(X - 0.3, 0) ** 2 / 2)
    assert solution.status == "converged" and error < 10 * solution.estimated_error


@pytest.mark.slow
def test_a_pole_on_an_axis_is_no_trap(small, relative_error):
    """Bratu's equation in a cylinder."""
    conditions = [jp.Neumann(0, at={"x": 0}), jp.Dirichlet(0, at={"x": 1})]
    problem = jp.Problem(lambda x, u, u_x, u_xx: u_xx + u_x / x + jnp.exp(u), LINE, conditions)
    solution, b = jp.solve(problem, **small | {"gauss_newton_steps": 40}), 3 - 8**0.5
    assert relative_error(solution(x=X), np.log(8 * b / (1 + b * X**2) ** 2)) < 1e-4
    assert solution.status == "converged"


@pytest.mark.slow
def test_a_field_that_is_zero_beside_another_is_no_trap(small):
    problem = jp.Problem(
        lambda a, p, a_t, p_t: (a_t + a - p, a_t + p_t + a - p),
        jp.Box(t=(0, 2)),
        [jp.Condition(lambda a, p: (a - 1, p), at=START)],
        fields=("a", "p"),
    )
    assert jp.solve(problem, **small | {"gauss_newton_steps": 40}).status == "converged"
