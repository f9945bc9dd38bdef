"""Nine problems of kinds that often defeat PINNs, in their own units and with no settings."""

import jax.numpy as jnp
import numpy as np
from numpy import pi, sin
from scipy.special import erf

from experiments.cases.case import Case, against
from jaxpinn import (
    Ball,
    Box,
    Condition,
    Data,
    Dirichlet,
    Interface,
    Neumann,
    Piecewise,
    Problem,
    Unknown,
)


def struck_string() -> Case:
    problem = Problem(
        lambda u_tt, u_xx: u_tt - u_xx,
        Box(x=(0, 1), t=(0, 1)),
        {
            "ends": Dirichlet(0, at="boundary"),
            "shape": Dirichlet(lambda x: jnp.sin(pi * x) / 2, at={"t": 0}),
            "velocity": Condition(lambda x, u_t: u_t - pi * jnp.sin(3 * pi * x), at={"t": 0}),
        },
    )
    error = against(
        lambda x, t: sin(pi * x) * np.cos(pi * t) / 2 + sin(3 * pi * x) * sin(3 * pi * t) / 3
    )
    return Case(problem, error)


def clamped_beam() -> Case:
    clamps = [Dirichlet(0, at="boundary"), Neumann(0, at="boundary")]
    problem = Problem(lambda u_xxxx: u_xxxx + 1, Box(x=(0, 1)), clamps)
    return Case(problem, against(lambda x: -(x**2) * (1 - x) ** 2 / 24))


def quenched_bar() -> Case:
    problem = Problem(
        lambda u_t, u_xx: u_t - 0.0486 * u_xx,
        Box(x=(0, 10), t=(0, 1)),
        {
            "cold": Dirichlet(0, at={"x": 0}),
            "insulated": Neumann(0, at={"x": 10}),
            "initial": Dirichlet(1, at={"t": 0}),
        },
    )
    error = against(lambda x, t: erf(x / (2 * np.sqrt(0.0486 * t))), where=lambda x, t: t >= 0.01)
    return Case(problem, error)


def warm_tissue() -> Case:
    k = np.sqrt(4000)
    cosh, sinh = np.cosh(0.03 * k), np.sinh(0.03 * k)
    odd = (122 - 2 * cosh - 0.1 * k * sinh) / (0.5 * k * cosh + 10 * sinh)  # from the skin's flux

    def exact(x: np.ndarray) -> np.ndarray:
        return 310.2 - 0.2 * np.cosh(k * (0.03 - x)) - odd * np.sinh(k * (0.03 - x))

    problem = Problem(
        lambda T, T_xx: 0.5 * T_xx - 2000 * T + 620400,
        Box(x=(0, 0.03)),
        {
            "skin": Condition(lambda T, T_x: -0.5 * T_x - 10 * (298 - T), at={"x": 0}),
            "core": Dirichlet(310, at={"x": 0.03}),
        },
        fields=("T",),
    )
    return Case(problem, against(exact, less=310))


def two_layers() -> Case:
    problem = Problem(
        lambda k, T_laplacian: k * T_laplacian,
        Box(x=(0, 1), y=(0, 1)),
        {
            "bottom": Dirichlet(293.15, at={"y": 0}),
            "top": Condition(lambda k, T_y: k * T_y - 200, at={"y": 1}),
            "sides": Neumann(0, at=[{"x": 0}, {"x": 1}]),
            "joint": Interface(lambda T: T, lambda k, T_n: k * T_n, between=("glass", "copper")),
        },
        fields=("T",),
        constants={"k": Piecewise(glass=1.38, copper=400)},
        regions={"glass": Box(x=(0, 1), y=(0, 0.5)), "copper": Box(x=(0, 1), y=(0.5, 1))},
    )
    error = against(
        lambda x, y: 293.15 + 200 * np.minimum(y, 0.5) / 1.38 + np.maximum(y - 0.5, 0) / 2
    )
    return Case(problem, error)


def reaction_rate() -> Case:
    factor = np.exp(-111000 / (8.314 * 371))

    def exact(t: np.ndarray) -> np.ndarray:
        return 1 / (1e-3 + 7.8e8 * factor * t)

    t = np.linspace(0, 24000, 40)
    readings = exact(t) * (1 + 0.02 * np.random.default_rng(0).normal(size=40))
    problem = Problem(
        lambda P, P_t, A: P_t + A * factor * P**2,
        Box(t=(0, 24000)),
        {"initial": Dirichlet(1000, at={"t": 0}), "readings": Data({"t": t, "P": readings})},
        fields=("P",),
        constants={"A": Unknown(1.0, positive=True)},
    )
    return Case(problem, against(exact), {"A": 7.8e8})


def flow_past_a_disk() -> Case:
    def flux(x: float, y: float, n_x: float, n_y: float) -> float:
        return n_x + 0.25 * ((y**2 - x**2) * n_x - 2 * x * y * n_y) / (x**2 + y**2) ** 2

    problem = Problem(
        lambda phi_laplacian: phi_laplacian,
        Box(x=(-2, 2), y=(-2, 2)).named("outside") - Ball(0.5, x=0, y=0).named("disk"),
        {
            "disk": Neumann(0, at="disk"),
            "outside": Neumann(flux, at="outside"),
            "level": Dirichlet(0, at={"x": 0, "y": 2}),
        },
        fields=("phi",),
    )
    return Case(problem, against(lambda x, y: x * (1 + 0.25 / (x**2 + y**2))))


def logistic_growth() -> Case:
    problem = Problem(lambda u, u_t: u_t - u * (1 - u), Box(t=(0, 10)), [Dirichlet(0.01, {"t": 0})])
    return Case(problem, against(lambda t: 1 / (1 + 99 * np.exp(-t))))


def three_coefficients() -> Case:
    def forcing(x: float, t: float) -> jnp.ndarray:
        advection = jnp.sin(2 * x) * jnp.sin(t) ** 2 / 2
        return advection - 0.0025 * jnp.cos(x) * jnp.sin(t) + jnp.sin(x) * jnp.cos(t)

    x, t = np.random.default_rng(0).uniform(size=(2, 400))
    problem = Problem(
        lambda u, u_t, u_x, u_xxx, g, A, B, C: u_t + A * u * u_x + B * u_xxx - C * g,
        Box(x=(0, 1), t=(0, 1)),
        {"samples": Data({"x": x, "t": t, "u": sin(x) * sin(t)})},
        constants=dict.fromkeys("ABC", Unknown(0.5)),
        definitions={"g": forcing},
    )
    return Case(problem, against(lambda x, t: sin(x) * sin(t)), {"A": 1, "B": 0.0025, "C": 1})
