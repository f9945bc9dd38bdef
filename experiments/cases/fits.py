"""Fits to made-up readings with noise. Each error is that of what is fitted."""

import jax.numpy as jnp
import numpy as np
from numpy import pi
from scipy.integrate import solve_ivp

from experiments.cases.case import Case, against
from jaxpinn import Box, Condition, Data, Dirichlet, Problem, Solution, Unknown

START, RATE = {"t": 0}, Unknown(1.0, positive=True)


def _of_constants(problem: Problem, **truth: float) -> Case:
    def error(solution: Solution) -> float:
        return max(abs(solution.constants[name] / value - 1) for name, value in truth.items())

    return Case(problem, error, truth)


def _noise(size: float, *shape: int) -> np.ndarray:
    return np.random.default_rng(1).normal(0, size, shape)


def epidemic(people: float = 1e6) -> Case:
    """An SEIR model in head counts, from five cases, with 5% noise on those who are ill."""

    def rates(S: float, E: float, X: float, beta: float, gamma: float) -> tuple[float, ...]:
        new = beta * S * X / people
        return -new, new - 0.2 * E, 0.2 * E - gamma * X

    def equations(
        S: float, E: float, X: float, S_t: float, E_t: float, X_t: float, beta: float, gamma: float
    ) -> jnp.ndarray:
        return jnp.array([S_t, E_t, X_t]) - jnp.array(rates(S, E, X, beta, gamma))

    t = np.arange(2.0, 161, 2)
    ill = solve_ivp(
        lambda _, y: rates(y[0], y[1], y[2], 0.6, 0.15),
        (0, 160),
        [people - 5, 0, 5],
        t_eval=t,
        rtol=1e-10,
    ).y[2]
    start = Condition(lambda S, E, X: (S - people + 5, E, X - 5), at=START)
    readings = Data({"t": t, "X": ill * (1 + _noise(0.05, 80)), "X_sigma": 0.05 * ill})
    problem = Problem(
        equations,
        Box(t=(0, 160)),
        [start, readings],
        fields=tuple("SEX"),
        constants={"beta": RATE, "gamma": RATE},
    )
    return _of_constants(problem, beta=0.6, gamma=0.15)


def lorenz() -> Case:
    """Chaos, with no start, from guesses of one."""

    def rates(y: np.ndarray, s: float, r: float, b: float) -> list[float]:
        return [s * (y[1] - y[0]), y[0] * (r - y[2]) - y[1], y[0] * y[1] - b * y[2]]

    t = np.linspace(0, 6, 241)
    path = solve_ivp(
        lambda _, y: rates(y, 10, 28, 8 / 3), (0, 6), [-8, 7, 27], "DOP853", t, rtol=1e-11
    ).y
    problem = Problem(
        lambda X, Y, Z, X_t, Y_t, Z_t, s, r, b: (
            X_t - s * (Y - X),
            Y_t - X * (r - Z) + Y,
            Z_t - X * Y + b * Z,
        ),
        Box(t=(0, 6)),
        [Data({"t": t} | dict(zip("XYZ", path + _noise(0.5, 3, 241), strict=True)))],
        fields=tuple("XYZ"),
        constants=dict.fromkeys("srb", Unknown(1.0)),
    )
    return _of_constants(problem, s=10, r=28, b=8 / 3)


def cooling_rod(count: int = 1000) -> Case:
    """A diffusivity, from so many readings with 5% noise."""
    x, t = np.random.default_rng(0).random((2, count))
    readings = np.sin(pi * x) * np.exp(-0.1 * pi**2 * t) + _noise(0.05, count)
    conditions = [Dirichlet(lambda x: jnp.sin(pi * x), at=START), Dirichlet(0, at="boundary")]
    problem = Problem(
        lambda u_t, u_xx, k: u_t - k * u_xx,
        Box(x=(0, 1), t=(0, 1)),
        [*conditions, Data({"x": x, "t": t, "u": readings})],
        constants={"k": RATE},
    )
    return _of_constants(problem, k=0.1)


def shock_viscosity(nu: float = 0.01 / pi) -> Case:
    """Burgers' equation with no conditions, from 2000 readings of Cole and Hopf's solution."""
    x, t = np.random.default_rng(0).random((2, 2000)) * [[2], [1]] - [[1], [0]]
    nodes, weights = np.polynomial.hermite.hermgauss(150)
    sources = x[:, None] - np.sqrt(4 * nu * t)[:, None] * nodes
    exponents = -np.cos(pi * sources) / (2 * pi * nu)
    weights = weights * np.exp(exponents - exponents.max(axis=1, keepdims=True))
    readings = -np.average(np.sin(pi * sources), 1, weights) + _noise(0.006, 2000)
    problem = Problem(
        lambda u, u_t, u_x, u_xx, a, nu: u_t + a * u * u_x - nu * u_xx,
        Box(x=(-1, 1), t=(0, 1)),
        [Data({"x": x, "t": t, "u": readings})],
        constants={"a": Unknown(0.0), "nu": Unknown(0.0025, positive=True)},
    )
    return _of_constants(problem, a=1, nu=nu)


def conductivity() -> Case:
    """A field k(x, y) that is known on the boundary, from 2500 readings with 20% noise."""

    def k(x: float, y: float) -> float:
        return 1 / (1 + x**2 + y**2 + (x - 1) ** 2 + (y - 1) ** 2)

    x, y = np.meshgrid(*2 * [np.linspace(0, 1, 50)])
    readings = Data({"x": x, "y": y, "u": np.sin(pi * x) * np.sin(pi * y) + _noise(0.1, 50, 50)})
    fluxes = {
        "p": lambda k, u_x: k * u_x,
        "q": lambda k, u_y: k * u_y,
        "f": lambda x, y: pi * k(x, y) * jnp.cos(pi * x) * jnp.sin(pi * y),
        "g": lambda x, y: pi * k(x, y) * jnp.sin(pi * x) * jnp.cos(pi * y),
    }
    problem = Problem(
        lambda p_x, q_y, f_x, g_y: p_x + q_y - f_x - g_y,
        Box(x=(0, 1), y=(0, 1)),
        [readings, Dirichlet(k, at="boundary", field="k")],
        constants={"k": Unknown(1.0, varies_with=("x", "y"))},
        definitions=fluxes,
    )
    return Case(problem, against(k, "k"))
