"""Six problems whose solutions others have published, scored against their files."""

import jax.numpy as jnp
import numpy as np
from numpy import pi
from scipy.io import loadmat

from experiments.cases.case import Case, at_points
from jaxpinn import Ball, Box, Condition, Dirichlet, Periodic, Problem, problems
from jaxpinn.geometry import Domain


def burgers(file: str) -> Case:
    data = np.load(file)
    error = at_points(np.ix_(data["x"].ravel(), data["t"].ravel()), data["usol"])
    return Case(problems.burgers_1(nu=0.01 / pi), error)


def kdv(file: str) -> Case:
    data = loadmat(file)
    return Case(problems.kdv(lambda1=1), at_points((data["x"].T, data["tt"]), data["uu"]))


def allen_cahn(file: str) -> Case:
    problem = Problem(
        lambda u, u_t, u_xx: u_t - 1e-4 * u_xx - 5 * (u - u**3),
        Box(x=(-1, 1), t=(0, 1)),
        [Dirichlet(lambda x: x**2 * jnp.cos(pi * x), at={"t": 0}), Periodic("x")],
    )
    data = loadmat(file)
    return Case(problem, at_points((data["x"], data["t"].T), data["usol"]))


def kuramoto_sivashinsky(file: str) -> Case:
    problem = Problem(
        lambda u, u_t, u_x, u_xx, u_xxxx: (
            u_t + 100 / 16 * u * u_x + 100 / 16**2 * u_xx + 100 / 16**4 * u_xxxx
        ),
        Box(x=(0, 2 * pi), t=(0, 1)),
        [Dirichlet(lambda x: jnp.cos(x) * (1 + jnp.sin(x)), at={"t": 0}), Periodic("x")],
    )
    data = loadmat(file)
    return Case(problem, at_points((data["x"], data["t"].T), data["usol"]))


def four_holes(file: str) -> Case:
    plate: Domain = Box(x=(-0.5, 0.5), y=(-0.5, 0.5)).named("edge")
    for x, y in (0.3, 0.3), (0.3, -0.3), (-0.3, 0.3), (-0.3, -0.3):
        plate -= Ball(0.1, x=x, y=y).named("holes")
    conditions = [Dirichlet(1, at="edge"), Dirichlet(0, at="holes")]
    *coords, u = _columns(file)
    return Case(Problem(lambda u_laplacian: u_laplacian, plate, conditions), at_points(coords, u))


def cavity(file: str) -> Case:
    """Scored by its velocity."""
    problem = Problem(
        lambda u, v, u_x, u_y, v_x, v_y, p_x, p_y, u_laplacian, v_laplacian: {
            "x momentum": u * u_x + v * u_y + p_x - 0.01 * u_laplacian,
            "y momentum": u * v_x + v * v_y + p_y - 0.01 * v_laplacian,
            "mass": u_x + v_y,
        },
        Box(x=(0, 1), y=(0, 1)),
        {
            "lid": Condition(lambda x, u, v: (u - 4 * x * (1 - x), v), at={"y": 1}),
            "walls": Condition(lambda u, v: (u, v), at=[{"x": 0}, {"x": 1}, {"y": 0}]),
            "level": Dirichlet(0, at={"x": 0, "y": 0}, field="p"),
        },
        fields=("u", "v", "p"),
    )
    x, y, u, v, _ = _columns(file)
    return Case(problem, at_points((x, y), [u, v], ["u", "v"]))


def _columns(file: str) -> np.ndarray:
    return np.loadtxt(file, comments="%", encoding="utf-8", unpack=True)
