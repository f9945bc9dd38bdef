"""The five stiff problems of the curriculum paper; the defaults are its hardest values.

Each curriculum runs on past that value, because stages beyond the target are dropped.
"""

from collections.abc import Callable
from math import floor, log, pi

import jax.numpy as jnp
from jax import Array

from jaxpinn.errors import InputError, finite_number
from jaxpinn.geometry import Box
from jaxpinn.pde.conditions import Dirichlet, Periodic
from jaxpinn.pde.problem import Problem
from jaxpinn.problems.catalogue import builtin

STRIP = Box(x=(-1, 1), t=(0, 1))
PLAIN: dict[str, dict] = {"cells": {"ansatz": None, "curriculum": {}}}  # a mesh needs no aids


@builtin
def allen_cahn(rho: float = 10.0, D: float = 1e-3) -> Problem:
    """u_t = D u_xx + rho (u − u³): phase separation into thin fronts."""

    def initial(x: Array) -> Array:
        return x**2 * jnp.cos(pi * x)

    return Problem(
        lambda u, u_t, u_xx, rho, D: u_t - D * u_xx - rho * (u - u**3),
        STRIP,
        {"initial": Dirichlet(initial, at={"t": 0}), "walls": Dirichlet(-1, at="boundary")},
        constants={"rho": rho, "D": diffusivity("D", D)},
        curriculum={"rho": _ladder(rho, 2.5, 1 / 1.4)},
        ansatz=lambda u, x, t: initial(x) + t * (1 - x**2) * u,
        variants={
            "paper": {"curriculum": {"rho": range(5, 60)}, "settings": {"max_loops": 200}},
            **PLAIN,
        },
    )


@builtin
def burgers_1(nu: float = 0.003 / pi) -> Problem:
    """u_t + u u_x = nu u_xx from −sin πx: one standing shock."""
    return _burgers(
        nu,
        lambda x: -jnp.sin(pi * x),
        paper_stages=[0.009, 0.008, 0.007, 0.006, 0.005, 0.003],
        wall_factor=lambda x: 1 - x**2,
    )


@builtin
def burgers_2(nu: float = 0.005 / pi) -> Problem:
    """u_t + u u_x = nu u_xx from −sin 2πx: a shock, and a layer at each wall."""
    return _burgers(
        nu,
        lambda x: -jnp.sin(2 * pi * x),
        paper_stages=[0.02, 0.01, 0.009, 0.008, 0.007, 0.005, 0.003],
        wall_factor=lambda x: 1,  # the paper's 1 − x² cannot carry the layers at the walls
    )


@builtin
def kdv(lambda1: float = 2.5, lambda2: float = 0.0025) -> Problem:
    """u_t + lambda1 u u_x + lambda2 u_xxx = 0, periodic: a cosine breaks into solitons."""

    def initial(x: Array) -> Array:
        return jnp.cos(pi * x)

    return Problem(
        lambda u, u_t, u_x, u_xxx, lambda1, lambda2: u_t + lambda1 * u * u_x + lambda2 * u_xxx,
        STRIP,
        {"initial": Dirichlet(initial, at={"t": 0}), "periodic": Periodic("x")},
        constants={"lambda1": lambda1, "lambda2": lambda2},
        variants={
            "paper": {
                "curriculum": {"lambda1": [1, 1.3, 1.5, 1.7, *(n / 2 for n in range(4, 20))]},
                "ansatz": lambda u, x, t: initial(x) + t * u,
            }
        },
    )


@builtin
def reaction(rho: float = 50.0) -> Problem:
    """u_t = rho u (1 − u) from a Gaussian: logistic growth from almost nothing."""

    def initial(x: Array) -> Array:
        return jnp.exp(-((x - pi) ** 2) / (2 * (pi / 4) ** 2))

    return Problem(
        lambda u, u_t, rho: u_t - rho * u * (1 - u),
        Box(x=(0, 2 * pi), t=(0, 1)),
        {"initial": Dirichlet(initial, at={"t": 0}), "periodic": Periodic("x")},
        constants={"rho": rho},
        curriculum={"rho": _ladder(rho, 3, 1 / 1.6)},
        ansatz=lambda u, x, t: initial(x) + t * u,
        variants={
            "paper": {
                "curriculum": {"rho": [15, 20, 25, 30, 40, *(50 * 1.25**n for n in range(12))]},
                "settings": {"max_loops": 200},
            },
            **PLAIN,
        },
    )


def _burgers(
    nu: float, initial: Callable, paper_stages: list[float], wall_factor: Callable
) -> Problem:
    beyond = [paper_stages[-1] * 0.6**n for n in range(1, 8)]
    return Problem(
        lambda u, u_t, u_x, u_xx, nu: u_t + u * u_x - nu * u_xx,
        STRIP,
        {"initial": Dirichlet(initial, at={"t": 0}), "walls": Dirichlet(0, at="boundary")},
        constants={"nu": diffusivity("nu", nu)},
        curriculum={"nu": _ladder(nu, 0.1 / pi, 2.2)},
        ansatz=lambda u, x, t: initial(x) + t * wall_factor(x) * u,
        variants={
            "paper": {
                "curriculum": {"nu": [value / pi for value in paper_stages + beyond]},
                "ansatz": lambda u, x, t: initial(x) + t * (1 - x**2) * u,
            },
            **PLAIN,
        },
    )


def _ladder(target: float, easiest: float, factor: float) -> list[float]:
    """Values in a fixed ratio through the target, from about the easiest on."""
    target = finite_number("The constant", target)
    below = floor(log(easiest / target, factor)) if target > 0 else 0
    return [target * factor**n for n in range(max(below, 0), -6, -1)]


def diffusivity(name: str, value: float) -> float:
    if finite_number(f"The constant {name}", value) <= 0:
        raise InputError(f"{name} must be positive, or the problem is ill-posed; got {value}.")
    return value
