"""Classical solvers in the race. At a fine resolution they give the references."""

import time
from collections.abc import Callable, Sequence
from math import pi
from typing import Any

import numpy as np
from scipy import fft
from scipy.optimize import least_squares

from experiments.contestants import statements
from experiments.contestants.statements import GUESSES, STATEMENTS, TRUTH, VISCOSITY, Samples
from jaxpinn_reference import burgers as cole_hopf
from jaxpinn_reference.benchmarks.fourier import summed
from jaxpinn_reference.disk_cache import cached
from jaxpinn_reference.etdrk4 import integrate

type Answer = Callable[[], Any]  # evaluates what was solved for, off the clock

MIDDLES = (np.arange(100) + 0.5) / 100
AXES = {  # of the grid on which a problem is scored, or the fit has its readings
    "burgers": (np.linspace(-1, 1, 1001), np.linspace(0, 1, 21)),
    "allen_cahn": (*[np.linspace(-1, 1, 64, endpoint=False)] * 2, np.linspace(0, 1, 11)),
    "corner": (2 * MIDDLES - 1, 2 * MIDDLES - 1),
    "cavity": (MIDDLES, MIDDLES),
    "fit": (np.random.default_rng(0).uniform(-1, 1, 200), np.linspace(0.1, 1, 10)),
}
REFINEMENTS = 0.3, 0.35, 0.4, 0.45, 0.5, 0.6  # factors on the nodes of Cole and Hopf's integral
RESOLUTIONS: dict[str, Sequence[float]] = {
    "burgers": REFINEMENTS,
    "allen_cahn": range(48, 257, 16),
    "corner": range(1, 9),
    "cavity": range(3, 11),
    "fit": REFINEMENTS,
}
FINEST = {"burgers": 2, "allen_cahn": 384, "cavity": 11}  # of the references


def reference_of(problem: str) -> Samples:
    points = _points(problem)
    if problem == "corner":
        values = statements.corner_solution(np, *points.T)
    elif problem == "fit":
        values = _readings(FINEST["burgers"], **TRUTH)
    else:
        values = cached(
            lambda: SOLVERS[problem](FINEST[problem], points)(),
            f"race_{problem}",
            {"points": points},
            {"resolution": FINEST[problem]},
        )
    return Samples(points, values.reshape(len(points), -1))


def save_reference(problem: str, reference: str) -> dict[str, Any]:
    np.savez(reference, **reference_of(problem)._asdict())
    return {}


def race(problem: str, reference: str, seconds: float, goal: float) -> dict[str, Any]:
    """Solve from nothing at each resolution, until one meets the goal or the time is spent."""
    exact, solve = statements.load(reference), SOLVERS[problem]
    if problem in ("corner", "cavity"):
        _elements()  # as no contestant's imports are timed
    curve, resolutions = [], RESOLUTIONS[problem]
    for resolution in resolutions:
        began = time.perf_counter()
        answer = solve(resolution, exact.values if problem == "fit" else exact.points)
        took, found = time.perf_counter() - began, answer()
        curve.append((took, STATEMENTS[problem].error(exact, lambda _, u=found: u, found)))
        if curve[-1][1] <= goal or sum(each for each, _ in curve) > seconds:
            break
    return {"curve": curve, "resolutions": list(resolutions[: len(curve)])}


def _points(problem: str) -> np.ndarray:
    grid = np.meshgrid(*AXES[problem], indexing="ij")
    points = np.stack(grid, axis=-1).reshape(-1, len(grid))
    return points[points.min(axis=1) < 0] if problem == "corner" else points


def _burgers(refinement: float, points: np.ndarray) -> Answer:
    """The integral has no state but its values, so those on the grid are timed."""
    x, t = AXES["burgers"]
    u = cole_hopf.solve(x, t, VISCOSITY, pi, refinement)
    return lambda: u.reshape(-1, 1)


def _readings(refinement: float, a: float, nu: float) -> np.ndarray:
    """The factor a only changes the unit of time."""
    x, t = AXES["fit"]
    return cole_hopf.solve(x, a * t, nu / a, pi, refinement).ravel()


def _fit(refinement: float, readings: np.ndarray) -> Answer:
    def constants(logarithms: np.ndarray) -> dict[str, float]:
        return STATEMENTS["fit"].constants(np, logarithms)

    found = least_squares(
        lambda logarithms: _readings(refinement, **constants(logarithms)) - readings.ravel(),
        np.zeros(len(GUESSES)),
    )
    return lambda: constants(found.x)


def _allen_cahn(count: int, points: np.ndarray) -> Answer:
    """Fourier's method on so many points along each axis, and ETDRK4."""
    z, (*places, times) = np.linspace(-1, 1, count, endpoint=False), AXES["allen_cahn"]
    k = [pi * count * frequencies(count) for frequencies in (fft.fftfreq, fft.rfftfreq)]

    def cubic(waves: np.ndarray, _: float) -> np.ndarray:
        u = fft.irfft2(waves, norm="forward")
        return fft.rfft2(-5 * u * u * u, norm="forward")

    start = fft.rfft2(statements.phase_start(np, *np.ix_(z, z)), norm="forward")
    states = integrate(
        5 - 2e-3 * np.add.outer(k[0] ** 2, k[1] ** 2), cubic, start, times, 12 / count
    )

    def values() -> np.ndarray:
        states[..., 1:-1] *= 2  # for the conjugate waves
        plane = np.reshape(np.meshgrid(*places, indexing="ij"), (2, -1))
        return summed(states, k, plane + 1, lambda phase: np.exp(1j * phase)).real.T.reshape(-1, 1)

    return values


def _elements() -> Any:
    """Imported late, since the other problems need no NGSolve."""
    from experiments.contestants import with_ngsolve

    return with_ngsolve


SOLVERS: dict[str, Callable[[Any, np.ndarray], Answer]] = {
    "burgers": _burgers,
    "allen_cahn": _allen_cahn,
    "corner": lambda *arguments: _elements().corner(*arguments),
    "cavity": lambda *arguments: _elements().cavity(*arguments),
    "fit": _fit,
}
