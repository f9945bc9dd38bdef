"""The nine problems of the PINN against gPINN paper, and one with a true interface."""

from collections.abc import Callable
from math import e, pi, sqrt

from jax import Array
from jax.numpy import exp, sin, tanh

from jaxpinn.geometry import Box
from jaxpinn.pde.conditions import Condition, Dirichlet, Interface
from jaxpinn.pde.constants import Piecewise
from jaxpinn.pde.problem import Problem
from jaxpinn.problems.catalogue import builtin
from jaxpinn.problems.stiff import STRIP, diffusivity

SQUARE = Box(x=(0, 1), y=(0, 1))
WALLS = Dirichlet(0, at="boundary")


@builtin
def fourth_order() -> Problem:
    """u_xx − u_yyyy = (2 − x²) exp(−y) on the unit square."""
    return Problem(
        lambda x, y, u_xx, u_yyyy: u_xx - u_yyyy - (2 - x**2) * exp(-y),
        SQUARE,
        {
            "bottom": Condition(lambda x, u, u_yy: (u - x**2, u_yy - x**2), at={"y": 0}),
            "top": Condition(lambda x, u, u_yy: (u - x**2 / e, u_yy - x**2 / e), at={"y": 1}),
            "left": Dirichlet(0, at={"x": 0}),
            "right": Dirichlet(lambda y: exp(-y), at={"x": 1}),
        },
    )


@builtin
def diffusion() -> Problem:
    """u_t = u_xx + (π² − 1) sin πx exp(−t): a decaying sine."""
    return Problem(
        lambda x, t, u_t, u_xx: u_t - u_xx - (pi**2 - 1) * sin(pi * x) * exp(-t),
        STRIP,
        {"initial": Dirichlet(lambda x: sin(pi * x), at={"t": 0}), "walls": WALLS},
    )


@builtin
def allen_cahn_sine(rho: float = 5.0, D: float = 1e-3) -> Problem:
    """u_t = D u_xx + rho (u − u³) from −sin πx: a front, and a layer at each wall."""
    return Problem(
        lambda u, u_t, u_xx, rho, D: u_t - D * u_xx - rho * (u - u**3),
        STRIP,
        {"initial": Dirichlet(lambda x: -sin(pi * x), at={"t": 0}), "walls": WALLS},
        constants={"rho": rho, "D": diffusivity("D", D)},
    )


@builtin
def helmholtz() -> Problem:
    """−Δu − π²u = π² sin πx sin πy on the unit square."""
    return Problem(
        lambda x, y, u, u_laplacian: u_laplacian + pi**2 * (u + sin(pi * x) * sin(pi * y)),
        SQUARE,
        {"walls": WALLS},
    )


@builtin
def helmholtz_interface() -> Problem:
    """−∇·(β∇u) − π²u = f, where β jumps from 1 to 10 at x = ½."""

    def equation(x: Array, y: Array, u: Array, u_laplacian: Array, beta: Array) -> Array:
        along = (2 * beta - 1) * sin(pi * x) + (5 - 1 / beta) * sin(2 * pi * x)
        return beta * u_laplacian + pi**2 * (u + along * sin(pi * y))

    joint = Interface(lambda u: u, lambda beta, u_n: beta * u_n, between=("left", "right"))
    return Problem(
        equation,
        SQUARE,
        {"walls": WALLS, "interface": joint},
        constants={"beta": Piecewise(left=1, right=10)},
        regions={"left": Box(x=(0, 0.5)), "right": Box(x=(0.5, 1))},
    )


@builtin
def burgers_wave() -> Problem:
    """u_t + u u_x = u_xx: a travelling front."""
    return _wave(
        lambda u, u_t, u_x, u_xx: u_t + u * u_x - u_xx,
        lambda x, t: (1 - tanh((x - t / 2) / 4)) / 2,
    )


@builtin
def huxley(k: float = 1.0) -> Problem:
    """u_t = u_xx + u (k − u)(u − 1): a travelling front."""
    return _wave(
        lambda u, u_t, u_xx, k: u_t - u_xx - u * (k - u) * (u - 1),
        lambda x, t, k: (1 + tanh((sqrt(2) * x - (2 * k - 1) * t) / 4)) / 2,
        k=k,
    )


@builtin
def fisher() -> Problem:
    """u_t = u_xx + u (1 − u): a travelling front."""
    return _wave(
        lambda u, u_t, u_xx: u_t - u_xx - u * (1 - u),
        lambda x, t: (1 - tanh((x - 5 * t / sqrt(6)) / (2 * sqrt(6)))) ** 2 / 4,
    )


@builtin
def burgers_huxley(k: float = 1.0) -> Problem:
    """u_t = u_xx + u u_x + u (k − u)(u − 1): a travelling front."""
    return _wave(
        lambda u, u_t, u_x, u_xx, k: u_t - u_xx - u * u_x - u * (k - u) * (u - 1),
        lambda x, t, k: (1 - tanh((x + (4 * k - 1) * t / 2) / 4)) / 2,
        k=k,
    )


@builtin
def burgers_fisher() -> Problem:
    """u_t = u_xx + u u_x + u (1 − u): a travelling front."""
    return _wave(
        lambda u, u_t, u_x, u_xx: u_t - u_xx - u * u_x - u * (1 - u),
        lambda x, t: (1 + tanh((x + 5 * t / 2) / 4)) / 2,
    )


def _wave(equation: Callable, front: Callable, **constants: float) -> Problem:
    """The front gives the values at the start and at both ends, and nowhere else."""
    conditions = {"initial": Dirichlet(front, at={"t": 0}), "ends": Dirichlet(front, at="boundary")}
    return Problem(equation, Box(x=(-10, 10), t=(0, 1)), conditions, constants=constants)
