"""Corners, layers, waves and fronts in a plane or a solid, and two hard ordinary equations."""

from collections.abc import Callable
from types import ModuleType
from typing import Any

import jax.numpy as jnp
import numpy as np
from scipy.integrate import solve_ivp

from experiments.cases.case import Case, against, at_points
from jaxpinn.geometry import Box, Polygon
from jaxpinn.pde.conditions import Condition, Dirichlet, Periodic
from jaxpinn.pde.problem import Problem
from jaxpinn.solution import Solution

PI, START = np.pi, {"t": 0}
SQUARE = Box(x=(0, 1), y=(0, 1))
TORUS = Periodic("x"), Periodic("y")


def corner() -> Case:
    """Laplace's equation on an L, whose slope is infinite at the inner corner."""

    def exact(x: Any, y: Any, xp: ModuleType = jnp) -> Any:
        angle = xp.arctan2(x - y, -x - y)  # from the bisector
        return xp.cbrt(x * x + y * y) * xp.cos(2 * angle / 3)

    shape = Polygon(x=[-1, 1, 1, 0, 0, -1], y=[-1, -1, 0, 0, 1, 1])
    problem = Problem(lambda u_laplacian: u_laplacian, shape, [Dirichlet(exact, at="boundary")])
    return Case(problem, against(lambda x, y: exact(x, y, np)))


def boundary_layer(diffusivity: float = 1e-3) -> Case:
    """A profile is carried along x, against a wall that holds it at zero."""
    slow, fast = sorted(np.roots([diffusivity, -1, -diffusivity * PI**2]))

    def exact(x: np.ndarray, y: np.ndarray) -> np.ndarray:
        along = np.exp(slow * x) - np.exp(slow + fast * (x - 1))
        return along / (1 - np.exp(slow - fast)) * np.sin(PI * y)

    edge = Dirichlet(lambda x, y: (1 - x) * jnp.sin(PI * y), at="boundary")
    problem = Problem(lambda u_x, u_laplacian: u_x - diffusivity * u_laplacian, SQUARE, [edge])
    return Case(problem, against(exact))


def plane_waves(wavenumber: float = 60.0) -> Case:
    """Helmholtz's equation, with three waves that cross."""

    def exact(x: Any, y: Any, xp: ModuleType = jnp) -> Any:
        phases = (wavenumber * (np.cos(a) * x + np.sin(a) * y) + a for a in (0.3, 1.5, 2.6))
        return sum(map(xp.cos, phases))

    edge = Dirichlet(exact, at="boundary")
    problem = Problem(lambda u, u_laplacian: u_laplacian + wavenumber**2 * u, SQUARE, [edge])
    return Case(problem, against(lambda x, y: exact(x, y, np)))


def hot_spot(width: float = 1e-3) -> Case:
    """A Gaussian source in a cold square, against its double sine series."""

    def equation(u_laplacian: Any, x: Any, y: Any) -> Any:
        squared = ((x - 0.4) ** 2 + (y - 0.6) ** 2) / width**2
        return u_laplacian + jnp.exp(-squared / 2) / (2 * PI * width**2)

    k, z = PI * np.arange(1, 2.5 / width), np.linspace(0, 1, 201)
    along = [
        np.sin(np.outer(z, k)) * np.sin(k * c) * np.exp(-((k * width) ** 2) / 2) for c in (0.4, 0.6)
    ]
    exact = along[0] @ (4 / np.add.outer(k**2, k**2)) @ along[1].T
    problem = Problem(equation, SQUARE, [Dirichlet(0, at="boundary")])
    return Case(problem, at_points(np.ix_(z, z), exact))


def bumps(sharpness: float = 100.0) -> Case:
    """Poisson's equation in a cube, whose answer is three Gaussians."""
    centres = np.array([[0.3, 0.4, 0.5], [0.7, 0.6, 0.35], [0.5, 0.25, 0.75]])

    def squares(x: Any, y: Any, z: Any) -> list:
        return [sharpness * ((x - a) ** 2 + (y - b) ** 2 + (z - c) ** 2) for a, b, c in centres]

    def equation(u_laplacian: Any, x: Any, y: Any, z: Any) -> Any:
        return u_laplacian - sharpness * sum((4 * s - 6) * jnp.exp(-s) for s in squares(x, y, z))

    edge = Dirichlet(lambda x, y, z: sum(jnp.exp(-s) for s in squares(x, y, z)), at="boundary")
    problem = Problem(equation, SQUARE * Box(z=(0, 1)), [edge])
    return Case(problem, against(lambda *point: sum(np.exp(-s) for s in squares(*point))))


def cavity() -> Case:
    """Driven flow at Re = 1000, by the three extrema that Botella and Peyret give."""

    def equations(
        u: Any, v: Any, u_x: Any, u_y: Any, v_x: Any, v_y: Any,
        p_x: Any, p_y: Any, u_laplacian: Any, v_laplacian: Any, nu: Any,
    ) -> tuple:  # fmt: skip
        return (
            u * u_x + v * u_y + p_x - nu * u_laplacian,
            u * v_x + v * v_y + p_y - nu * v_laplacian,
            u_x + v_y,
        )

    def error(solution: Solution) -> float:
        line = np.linspace(0, 1, 4001)
        u, v = solution("u", x=0.5, y=line), solution("v", x=line, y=0.5)
        return float(
            max(abs(np.divide([u.min(), v.max(), v.min()], [-0.38857, 0.37694, -0.52708]) - 1))
        )

    conditions = {
        "lid": Condition(lambda u, v: (u - 1, v), at={"y": 1}),
        "walls": Condition(lambda u, v: (u, v), at=[{"x": 0}, {"x": 1}, {"y": 0}]),
        "level": Dirichlet(0, at={"x": 0.5, "y": 0.5}, field="p"),
    }
    return Case(
        Problem(equations, SQUARE, conditions, fields=("u", "v", "p"), constants={"nu": 1e-3}),
        error,
    )


def membrane(end: float = 10.0) -> Case:
    """Two modes of a square drum, of which the faster has 1.8 periods in a unit of time."""

    def exact(x: Any, y: Any, t: Any = 0.0, xp: ModuleType = jnp) -> Any:
        slow = xp.sin(PI * x) * xp.sin(PI * y) * xp.cos(PI * 2**0.5 * t)
        return slow + xp.sin(3 * PI * x) * xp.sin(2 * PI * y) * xp.cos(PI * 13**0.5 * t) / 3

    at_rest = Condition(lambda u, u_t, x, y: (u - exact(x, y), u_t), at=START)
    conditions = at_rest, Dirichlet(0, at="boundary")
    domain = SQUARE * Box(t=(0, end))
    problem = Problem(lambda u_tt, u_laplacian: u_tt - u_laplacian, domain, conditions)
    return Case(problem, against(lambda *point: exact(*point, np)))  # type: ignore[call-arg]


def phase_fronts() -> Case:
    """Allen and Cahn's equation on a torus."""

    def start(x: Any, y: Any, xp: ModuleType = jnp) -> Any:
        return 0.4 * xp.sin(PI * x) * xp.cos(PI * y) + 0.25 * xp.cos(PI * (2 * x + y))

    return _on_torus(lambda u, u_x, u_y: 5 * (u - u**3), 2e-3, start)


def shock_fronts() -> Case:
    """Burgers' equation on a torus."""

    def start(x: Any, y: Any, xp: ModuleType = jnp) -> Any:
        return 0.2 * xp.sin(PI * y) - xp.sin(PI * x) * (0.7 + 0.3 * xp.cos(PI * y))

    return _on_torus(lambda u, u_x, u_y: -u * (u_x + u_y), 0.01, start)


def pendulum(end: float = 200.0) -> Case:
    """From two radians, with a period of 8.3."""
    times = np.linspace(0, end, 2000)
    exact = solve_ivp(
        lambda t, y: (y[1], -np.sin(y[0])),
        (0, end),
        (2, 0),
        "DOP853",
        times,
        rtol=1e-13,
        atol=1e-14,
    )
    start = Condition(lambda u, u_t: (u - 2, u_t), at=START)
    problem = Problem(lambda u, u_tt: u_tt + jnp.sin(u), Box(t=(0, end)), [start])
    return Case(problem, at_points([times], exact.y[0]))


def robertson() -> Case:
    """Three reactions over ten decades of time, scored by the species that stays below 4e-5."""

    def rates(a: Any, b: Any, c: Any) -> tuple:
        net, lost = 0.04 * a - 1e4 * b * c, 3e7 * b * b
        return -net, net - lost, lost

    def equations(a: Any, b: Any, c: Any, a_t: Any, b_t: Any, c_t: Any) -> tuple:
        return tuple(map(jnp.subtract, (a_t, b_t, c_t), rates(a, b, c)))

    times = np.geomspace(1e-5, 1e5, 400)
    exact = solve_ivp(
        lambda t, y: rates(*y), (0, 1e5), (1, 0, 0), "Radau", times, rtol=1e-12, atol=1e-18
    )
    start = Condition(lambda a, b, c: (a - 1, b, c), at=START)
    problem = Problem(equations, Box(t=(0, 1e5)), [start], fields=("a", "b", "c"))
    return Case(problem, at_points([times], exact.y[1], ["b"]))


def _on_torus(rate: Callable, diffusivity: float, start: Callable, points: int = 384) -> Case:
    """u_t = rate(u, u_x, u_y) + diffusivity · Δu, against a Fourier method of lines."""
    z, times = np.linspace(-1, 1, points, endpoint=False), np.linspace(0, 1, 11)
    along_x = 1j * PI * np.fft.fftfreq(points, 1 / points)[:, None]
    along_y = 1j * PI * np.fft.rfftfreq(points, 1 / points)

    def change(t: float, flat: np.ndarray) -> np.ndarray:
        waves = np.fft.rfft2(u := flat.reshape(points, points))
        factors = along_x, along_y, along_x**2 + along_y**2
        u_x, u_y, laplacian = (np.fft.irfft2(factor * waves) for factor in factors)
        return np.ravel(rate(u, u_x, u_y) + diffusivity * laplacian)

    def error(solution: Solution) -> float:
        first = start(*np.ix_(z, z), np).ravel()
        exact = solve_ivp(change, (0, 1), first, "RK23", times, rtol=1e-8, atol=1e-9).y
        values = exact.reshape(points, points, -1)[::3, ::3]
        return at_points(np.ix_(z[::3], z[::3], times), values)(solution)

    problem = Problem(
        lambda u, u_t, u_x, u_y, u_laplacian: u_t - rate(u, u_x, u_y) - diffusivity * u_laplacian,
        Box(x=(-1, 1), y=(-1, 1), t=(0, 1)),
        [Dirichlet(start, at=START), *TORUS],
    )
    return Case(problem, error)
