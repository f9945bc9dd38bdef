"""The five stiff problems with no ansatz, curriculum or settings, and past the paper's limit."""

from dataclasses import replace

import numpy as np

import jaxpinn_reference
from experiments.cases.case import Case, at_points
from jaxpinn.geometry import grid
from jaxpinn.problems import CATALOGUE


def plain(name: str, start: float | None = None) -> Case:
    """With a `start`, the solver is told that this value of the first constant is easy."""
    stated = CATALOGUE[name]()
    curriculum = {} if start is None else {next(iter(stated.constants)): [start]}
    axes = grid(stated.domain)
    error = at_points(np.ix_(*axes.values()), jaxpinn_reference.solve(name, axes, stated.constants))
    return Case(replace(stated, ansatz=None, curriculum=curriculum, variants={}), error)


def thin_shock() -> Case:
    """Burgers at ν = 0.0005/π, on a grid with some 25 points across the shock."""
    problem = CATALOGUE["burgers_1"](nu=0.0005 / np.pi)
    axes = grid(problem.domain) | {"x": np.linspace(-1, 1, 40_001)}
    exact = jaxpinn_reference.solve("burgers_1", axes, problem.constants)
    return Case(problem, at_points(np.ix_(*axes.values()), exact))
