"""Exact solutions. Coordinates are arrays that broadcast against each other."""

import numpy as np
from numpy import exp, pi, sin, sqrt, tanh


def reaction(x: np.ndarray, t: np.ndarray, rho: float) -> np.ndarray:
    """u_t = rho u (1 - u), from a Gaussian centred on pi."""
    initial = exp(-((x - pi) ** 2) / (2 * (pi / 4) ** 2))
    return initial / (initial + (1 - initial) * exp(-rho * t))


def fourth_order(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """u_xx - u_yyyy = (2 - x^2) exp(-y)."""
    return x**2 * exp(-y)


def diffusion(x: np.ndarray, t: np.ndarray) -> np.ndarray:
    """u_t = u_xx + (pi^2 - 1) sin(pi x) exp(-t)."""
    return sin(pi * x) * exp(-t)


def helmholtz(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """-laplacian(u) - pi^2 u = pi^2 sin(pi x) sin(pi y)."""
    return sin(pi * x) * sin(pi * y)


def helmholtz_interface(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """-div(beta grad u) - pi^2 u = f, with u and beta u_x continuous where beta jumps."""
    beta = np.where(x < 0.5, 1, 10)
    return (sin(pi * x) + sin(2 * pi * x) / beta) * sin(pi * y)


def burgers_wave(x: np.ndarray, t: np.ndarray) -> np.ndarray:
    """u_t + u u_x = u_xx."""
    return (1 - tanh((x - t / 2) / 4)) / 2


def huxley(x: np.ndarray, t: np.ndarray, k: float) -> np.ndarray:
    """u_t = u_xx + u (k - u) (u - 1)."""
    return (1 + tanh((sqrt(2) * x - (2 * k - 1) * t) / 4)) / 2


def fisher(x: np.ndarray, t: np.ndarray) -> np.ndarray:
    """u_t = u_xx + u (1 - u)."""
    return (1 - tanh((x - 5 * t / sqrt(6)) / (2 * sqrt(6)))) ** 2 / 4


def burgers_huxley(x: np.ndarray, t: np.ndarray, k: float) -> np.ndarray:
    """u_t = u_xx + u u_x + u (k - u) (u - 1)."""
    return (1 - tanh((x + (4 * k - 1) * t / 2) / 4)) / 2


def burgers_fisher(x: np.ndarray, t: np.ndarray) -> np.ndarray:
    """u_t = u_xx + u u_x + u (1 - u)."""
    return (1 + tanh((x + 5 * t / 2) / 4)) / 2
