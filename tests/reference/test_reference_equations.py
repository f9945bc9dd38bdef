"""Each solution satisfies its equation, by finite differences, and its conditions."""

from math import factorial

import numpy as np
import pytest
from numpy import cos, exp, pi, sin

from jaxpinn_reference import NAMES, solve

OFFSETS = np.arange(-4, 5)
CONSTANTS = {
    "allen_cahn": {"rho": 6, "D": 0.002},
    "allen_cahn_sine": {"rho": 5, "D": 0.001},
    "burgers_1": {"nu": 0.05},
    "burgers_2": {"nu": 0.02},
    "kdv": {"lambda1": 0.7, "lambda2": 0.003},
    "reaction": {"rho": 15},
    "huxley": {"k": 0.3},
    "burgers_huxley": {"k": -2},
}
STEADY = ("fourth_order", "helmholtz", "helmholtz_interface")


def evaluate(name, x, t):
    axes = {"x": x, "y" if name in STEADY else "t": t}
    return solve(name, axes, CONSTANTS.get(name, {}), cache=False)


def stencil(order, step, offsets=OFFSETS):
    powers = np.vander(offsets, increasing=True).T
    return np.linalg.solve(powers, factorial(order) * np.eye(len(offsets))[order]) / step**order


class Patch:
    """A solution and its derivatives at a few points of one line of constant t (or y)."""

    def __init__(self, name):
        self.x, self.t = np.array([0.02, 0.27, 0.46, 0.55, 0.93]), 0.2
        self.dx, self.dt = 1e-3, 0.04 if name == "fourth_order" else 1e-3
        x = np.add.outer(self.x, self.dx * OFFSETS).ravel()
        self.values = evaluate(name, x, self.t + self.dt * OFFSETS).reshape(-1, 9, 9)
        self.u = self.d()

    def d(self, x=0, t=0):
        return self.values @ stencil(t, self.dt) @ stencil(x, self.dx)


def allen_cahn(p, rho, D):
    return p.d(t=1), D * p.d(x=2) + rho * (p.u - p.u**3)


def burgers(p, nu=1):
    return p.d(t=1), nu * p.d(x=2) - p.u * p.d(x=1)


def huxley(p, k, advection=0):
    return p.d(t=1), p.d(x=2) + advection * p.u * p.d(x=1) + p.u * (k - p.u) * (p.u - 1)


def fisher(p, advection=0):
    return p.d(t=1), p.d(x=2) + advection * p.u * p.d(x=1) + p.u * (1 - p.u)


def helmholtz(p):
    return -p.d(x=2) - p.d(t=2) - pi**2 * p.u, pi**2 * sin(pi * p.x) * sin(pi * p.t)


def helmholtz_interface(p):
    beta = np.where(p.x < 0.5, 1, 10)
    source = (2 * beta - 1) * sin(pi * p.x) + (5 - 1 / beta) * sin(2 * pi * p.x)
    return -beta * (p.d(x=2) + p.d(t=2)) - pi**2 * p.u, pi**2 * source * sin(pi * p.t)


def kdv(p, lambda1, lambda2):
    return p.d(t=1), -lambda1 * p.u * p.d(x=1) - lambda2 * p.d(x=3)


SIDES = {
    "allen_cahn": allen_cahn,
    "allen_cahn_sine": allen_cahn,
    "burgers_1": burgers,
    "burgers_2": burgers,
    "burgers_wave": burgers,
    "kdv": kdv,
    "reaction": lambda p, rho: (p.d(t=1), rho * p.u * (1 - p.u)),
    "fourth_order": lambda p: (p.d(x=2) - p.d(t=4), (2 - p.x**2) * exp(-p.t)),
    "diffusion": lambda p: (p.d(t=1), p.d(x=2) + (pi**2 - 1) * sin(pi * p.x) * exp(-p.t)),
    "helmholtz": helmholtz,
    "helmholtz_interface": helmholtz_interface,
    "huxley": huxley,
    "burgers_huxley": lambda p, k: huxley(p, k, advection=1),
    "fisher": fisher,
    "burgers_fisher": lambda p: fisher(p, advection=1),
}


@pytest.mark.parametrize("name", NAMES)
def test_satisfies_its_equation(name):
    left, right = SIDES[name](Patch(name), **CONSTANTS.get(name, {}))
    np.testing.assert_allclose(left, right, rtol=0, atol=1e-7)


@pytest.mark.parametrize(
    ("name", "initial"),
    [
        ("allen_cahn", lambda x: x**2 * cos(pi * x)),
        ("allen_cahn_sine", lambda x: -sin(pi * x)),
        ("burgers_1", lambda x: -sin(pi * x)),
        ("burgers_2", lambda x: -sin(2 * pi * x)),
        ("kdv", lambda x: cos(pi * x)),
        ("reaction", lambda x: exp(-8 * (x / pi - 1) ** 2)),
    ],
)
def test_starts_from_its_initial_condition(name, initial):
    x = np.linspace(-1, 1, 37)
    for profile in evaluate(name, x, [0, 1e-14]).T:
        np.testing.assert_allclose(profile, initial(x), rtol=0, atol=1e-12)


@pytest.mark.parametrize(
    ("name", "wall"),
    [("allen_cahn", -1), ("allen_cahn_sine", 0), ("burgers_1", 0), ("burgers_2", 0)],
)
def test_walls_keep_their_value(name, wall):
    np.testing.assert_allclose(evaluate(name, [-1, 1], [0.1, 0.5]), wall, rtol=0, atol=1e-12)


def test_interface_has_continuous_value_and_flux():
    step, offsets = 1e-3, np.arange(1, 8)
    left, right = (
        evaluate("helmholtz_interface", 0.5 + side * step * offsets, [0.3])[:, 0]
        for side in (-1, 1)
    )
    value, slope = stencil(0, step, offsets), stencil(1, step, offsets)
    assert value @ left == pytest.approx(value @ right)
    assert -slope @ left == pytest.approx(10 * slope @ right)


def test_kdv_conserves_mass_momentum_and_energy():
    lambda1, lambda2 = 1.5, 0.0025
    axes = {"t": np.linspace(0, 1, 5), "x": np.linspace(-1, 1, 500, endpoint=False)}
    u = solve("kdv", axes, {"lambda1": lambda1, "lambda2": lambda2}, cache=False)
    u_x = np.fft.irfft(1j * pi * np.arange(251) * np.fft.rfft(u))
    energy = lambda2 * u_x**2 - lambda1 * u**3 / 3
    for density, mean in (u, 0), (u**2, 0.5), (energy, lambda2 * pi**2 / 2):
        np.testing.assert_allclose(density.mean(axis=1), mean, rtol=0, atol=1e-11)


def test_nearly_inviscid_burgers_follows_its_characteristics():
    start, t = np.linspace(0.8, 1, 9), 1.0
    speed = -sin(pi * start)
    u = solve("burgers_1", {"x": start + speed * t, "t": [t]}, {"nu": 1e-4 / pi}, cache=False)
    np.testing.assert_allclose(u[:, 0], speed, rtol=0, atol=1e-4)


def test_fast_reaction_does_not_overflow():
    u = solve("reaction", {"x": np.linspace(0, 2 * pi, 9), "t": [1]}, {"rho": 1e6})
    np.testing.assert_array_equal(u, 1)
