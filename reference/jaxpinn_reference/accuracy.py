"""Measures the numerical solutions against finer runs of themselves and against stored ones."""

import math
import re
import time
from collections.abc import Mapping
from itertools import product
from pathlib import Path

import numpy as np

from jaxpinn_reference.api import solve
from jaxpinn_reference.catalogue import CATALOGUE

GRID = {"x": np.linspace(-1, 1, 2001), "t": np.linspace(0, 1, 101)}
REFINEMENT = 1.5
# The hardest published case of each numerical problem.
PUBLISHED = {
    "allen_cahn": {"rho": 10.0, "D": 0.001},
    "allen_cahn_sine": {"rho": 5.0, "D": 0.001},
    "burgers_1": {"nu": 0.003 / math.pi},
    "burgers_2": {"nu": 0.005 / math.pi},
    "kdv": {"lambda1": 2.5, "lambda2": 0.0025},
}


def relative_l2(u: np.ndarray, truth: np.ndarray) -> float:
    return float(np.linalg.norm(u - truth) / np.linalg.norm(truth))


def cases(name: str) -> list[dict[str, float]]:
    """The published constants, then the middle and every corner of the ranges."""
    ranges = CATALOGUE[name].constants
    published = tuple(PUBLISHED[name][constant] for constant in ranges)
    middle = tuple((low + high) / 2 for low, high in ranges.values())
    distinct = dict.fromkeys([published, middle, *product(*ranges.values())])
    return [dict(zip(ranges, values, strict=True)) for values in distinct]


def self_convergence(
    name: str, constants: Mapping[str, float], axes: Mapping[str, np.ndarray] = GRID
) -> tuple[float, float]:
    """The distance from a run refined in space and time, and the seconds that `solve` took."""
    start = time.perf_counter()
    u = solve(name, axes, constants, cache=False)
    seconds = time.perf_counter() - start
    refined = CATALOGUE[name].function(**axes, **constants, refinement=REFINEMENT)
    return relative_l2(u, refined), seconds


def agreement(path: Path) -> float:
    """The distance from `x`, `t`, `u[t, x]` in a file named like `kdv_lambda2.5.npz`."""
    match = re.fullmatch(r"(\w+)_(rho|nu|lambda)(\d+(?:\.\d+)?)", path.stem)
    if not match:
        raise ValueError("the name must be PROBLEM_rhoVALUE, _nuVALUE or _lambdaVALUE")
    name, label, value = match[1], match[2], float(match[3])
    varied = {"rho": {"rho": value}, "nu": {"nu": value / math.pi}, "lambda": {"lambda1": value}}
    constants = PUBLISHED.get(name, {}) | varied[label]
    with np.load(path, allow_pickle=False) as stored:
        u = solve(name, {"t": stored["t"], "x": stored["x"]}, constants, cache=False)
        return relative_l2(u, stored["u"])
