"""What can be learnt from a problem without solving it: `check`, `plot` and the diagnosis."""

import jax.numpy as jnp
import numpy as np
import pytest
from jax.numpy import exp, pi, sin, sqrt, tanh

import jaxpinn as jp
import jaxpinn_reference
from jaxpinn.loss.noise import noise_share
from jaxpinn.pde.diagnosis import flaw, is_linear, order, shortage

pytestmark = pytest.mark.usefixtures("x64")
LINE, SQUARE = jp.Box(x=(0, 1)), jp.Box(x=(0, 1), y=(0, 1))
HALVES = {"left": jp.Box(x=(0, 0.5)), "right": jp.Box(x=(0.5, 1))}
ENDS = jp.Dirichlet(lambda x: x, at="boundary")
CLOSED_FORMS = {
    "fourth_order": lambda x, y: x**2 * exp(-y),
    "diffusion": lambda x, t: sin(pi * x) * exp(-t),
    "helmholtz": lambda x, y: sin(pi * x) * sin(pi * y),
    "helmholtz_interface": lambda x, y: (
        (sin(pi * x) + sin(2 * pi * x) / jnp.where(x < 0.5, 1, 10)) * sin(pi * y)
    ),
    "burgers_wave": lambda x, t: 0.5 - 0.5 * tanh((x - t / 2) / 4),
    "huxley": lambda x, t: 0.5 + 0.5 * tanh(sqrt(2) * x / 4 - t / 4),
    "fisher": lambda x, t: (1 - tanh((x - 5 * t / sqrt(6)) / (2 * sqrt(6)))) ** 2 / 4,
    "burgers_huxley": lambda x, t: 0.5 - 0.5 * tanh((x + 1.5 * t) / 4),
    "burgers_fisher": lambda x, t: 0.5 + 0.5 * tanh((x + 2.5 * t) / 4),
}


@pytest.mark.parametrize("name", CLOSED_FORMS)
def test_a_closed_form_satisfies_its_problem_and_is_the_reference(name):
    problem = getattr(jp.problems, name)()
    assert max(problem.check(CLOSED_FORMS[name]).values()) < 1e-11
    axes = {z: np.linspace(*bounds, 6) for z, bounds in problem.domain.bounds.items()}
    reference = jaxpinn_reference.solve(name, axes, problem.scope.numbers)
    np.testing.assert_allclose(CLOSED_FORMS[name](*np.ix_(*axes.values())), reference, atol=1e-14)


def test_check_gives_each_terms_residual():
    problem = jp.Problem(
        lambda u_xx, k: u_xx - k,
        LINE,
        {"end": jp.Neumann(0, at={"x": 1}), "mean": jp.Integral(lambda u: u, equals=1)},
        constants={"k": jp.Unknown(5)},
    )
    assert problem.check(lambda x: x**2) == pytest.approx({"equation": 3, "end": 2, "mean": 2 / 3})
    assert problem.check(lambda x: x**2, k=2)["equation"] == 0
    with pytest.raises(jp.InputError, match="candidate"):
        problem.check(lambda u: u)


def test_an_integral_holds_at_every_time_and_on_a_boundary():
    conditions = {
        "mass": jp.Integral(lambda u: u, equals=lambda t: t * pi / 2),
        "flux": jp.Integral(lambda u_n: u_n, equals=lambda t: 4 * pi * t, at="boundary"),
    }
    problem = jp.Problem(lambda u: u, jp.Ball(1, x=0, y=0) * jp.Box(t=(0, 2)), conditions)
    found = problem.check(lambda x, y, t: t * (x**2 + y**2))
    assert found["mass"] < 1e-13 and found["flux"] < 1e-13


def test_a_jump_is_the_second_side_less_the_first():
    joint = jp.Interface(
        lambda u: u, lambda k, u_n: k * u_n, between=("right", "left"), jump=(-1, lambda x: 18 * x)
    )
    constants = {"k": jp.Piecewise(right=10, left=1), "step": jp.Piecewise(left=0, right=1)}
    problem = jp.Problem(lambda u_xx: u_xx, LINE, [joint], constants=constants, regions=HALVES)
    assert max(problem.check(lambda x, step: x + step).values()) < 1e-13


def test_a_range_is_neither_boundary_nor_space():
    problem = jp.Problem(
        lambda u_laplacian, k_0: u_laplacian - 2 * k_0**2,
        LINE,
        [jp.Dirichlet(0, at="boundary")],
        constants={"k_0": jp.Range(1, 2)},
    )
    assert max(problem.check(lambda x, k_0: k_0**2 * x * (x - 1)).values()) < 1e-13
    assert problem.with_constants(k_0=3).domain.names == ("x",)


def test_the_plot_shows_each_condition_by_its_name_as_text():
    plate = SQUARE - jp.Ball(0.2, x=0.5, y=0.5).named("hole")
    figure = jp.Problem(lambda u: u, plate, {r"_$\hole$": jp.Dirichlet(0, at="hole")}).plot()
    x, y = figure.axes[0].collections[1].get_offsets().T
    np.testing.assert_allclose(np.hypot(x - 0.5, y - 0.5), 0.2)
    assert figure.legends[0].get_texts()[1].get_text() == r"_$\hole$" and figure._repr_png_()


@pytest.mark.parametrize(
    ("conductivity", "found"),
    [
        (lambda y: jnp.where(y < 0.37, 1.38, 400), "y=0.37"),
        (lambda x, y: jnp.where(jnp.hypot(x - 0.5, y - 0.5) < 0.05, 1.1, 1), "jumps"),
        (lambda y: 1 + tanh(300 * (y - 0.5)), None),
        (lambda x: abs(x - 0.5), None),
        (lambda x: 1 / x, None),
    ],
)
def test_a_jump_in_a_leading_coefficient_is_found(conductivity, found):
    definitions = {"k": conductivity, "q": lambda k, u_y: k * u_y}
    source = lambda x: jnp.where(x < 0.3, 0, 50)  # noqa: E731  (this jump does no harm)
    problem = jp.Problem(
        lambda q_y, u_xx, x: q_y + u_xx - source(x), SQUARE, [ENDS], definitions=definitions
    )
    assert found in flaw(problem) if found else flaw(problem) is None


def test_regions_need_an_interface_and_then_may_jump():
    assert "Add an Interface" in flaw(jp.Problem(lambda u_xx: u_xx, LINE, [ENDS], regions=HALVES))
    assert flaw(jp.problems.helmholtz_interface()) is None


def test_a_shortage_of_conditions_is_placed():
    plate = SQUARE.named("edge") - jp.Ball(0.2, x=0.5, y=0.5)
    strip, start = jp.Box(x=(0, 1), t=(0, 1)), jp.Dirichlet(0, at={"t": 0})
    assert shortage(jp.Problem(lambda u_laplacian: u_laplacian, plate, [jp.Dirichlet(0, "edge")]))
    assert not shortage(jp.Problem(lambda u_laplacian: u_laplacian, plate, [ENDS]))
    assert shortage(jp.Problem(lambda u_xxxx: u_xxxx, LINE, [ENDS])) == "x=0"
    assert shortage(jp.Problem(lambda u_tt, u_xx: u_tt - u_xx, strip, [ENDS, start])) == "the start"
    assert not any(shortage(getattr(jp.problems, n)()) for n in ("kdv", "helmholtz_interface"))


def test_order_and_linearity():
    problems = [getattr(jp.problems, name)() for name in ("fourth_order", "fisher", "kdv")]
    assert [(order(p), is_linear(p)) for p in problems] == [(4, True), (2, False), (3, False)]


def test_noise_is_told_from_a_wrong_model():
    rng = np.random.default_rng(0)
    x = rng.uniform(size=(1, 100))
    misfits = np.vstack([rng.normal(size=(20, 100)), np.sin(9 * x) + 0.1 * rng.normal(size=100)])
    *noise, wrong = noise_share(x, misfits)
    assert min(noise) == 1 and wrong < 0.1
    assert not noise_share(x[:, :3], misfits[:, :3]).any()


def test_a_smooth_misfit_of_twelve_readings_is_not_noise():
    t = np.linspace(0, 1, 12)[None]
    smooth = np.vstack([np.sin(7 * t), (t - 0.5) ** 2 - 0.1, np.exp(-5 * t) - 0.6 * np.exp(-t)])
    assert noise_share(t, smooth).max() < 0.1
    assert np.mean(noise_share(t, np.random.default_rng(0).normal(size=(400, 12))) < 1) < 0.03


def stated(conditions=(), equation=lambda u, k: u - k, **options):
    return lambda: jp.Problem(equation, LINE, conditions, **{"constants": {"k": 1}} | options)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (stated(constants={"k": jp.Piecewise(left=1)}, regions=HALVES), "each of the problem's"),
        (stated(constants={"k": 1, "c": jp.Unknown(1)}), "names the unknown 'c'"),
        (stated(constants={"k": jp.Unknown(1, varies_with="t")}), "coordinate for k"),
        (stated(constants={"k": jp.Unknown(1)}, curriculum={"k": [2]}), "curriculum"),
        (stated(constants={"k": 1, "x": jp.Range(0, 1)}), "collides"),
        (stated([jp.Interface(lambda u: u, between=("left", "rigth"))], regions=HALVES), "'right'"),
        (stated([jp.Integral(lambda u_n: u_n)]), "no outward normal"),
        (lambda: jp.Interface(abs, abs, between=("a", "b"), jump=1), "a jump for each"),
        (lambda: jp.Unknown(-1, positive=True), "positive guess"),
        (lambda: jp.Range(2, 1), "low < high"),
    ],
)
def test_a_mistake_is_refused_with_its_cause(build, message):
    with pytest.raises(jp.InputError, match=message):
        build()
