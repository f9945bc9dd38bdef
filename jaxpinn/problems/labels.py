"""Labelled points of a built-in problem's solution, for those who ask for them."""

import math
from dataclasses import replace

import numpy as np

from jaxpinn.errors import InputError
from jaxpinn.geometry import grid
from jaxpinn.pde.measurements import Data
from jaxpinn.pde.problem import Problem

LABELS = "labels"


def with_labels(problem: Problem, count: int) -> Problem:
    """The problem with `count` values of its reference, at fixed random nodes, as ordinary data."""
    import jaxpinn_reference  # SciPy's parts are slow to import

    if problem.builtin is None:
        raise InputError("Only a built-in problem has labels; give your own readings to Data.")
    axes = grid(problem.domain)
    shape = tuple(map(len, axes.values()))
    if not 0 <= count <= math.prod(shape):
        raise InputError(f"labels must be from 0 to {math.prod(shape)}; got {count}.")
    if not count:
        return problem
    try:
        exact = jaxpinn_reference.solve(problem.builtin, axes, problem.scope.numbers)
    except jaxpinn_reference.OutOfRangeError as error:
        raise InputError(f"There are no labels: {error}") from None
    nodes = np.unravel_index(np.random.default_rng(0).choice(exact.size, count, False), shape)
    columns = {name: axis[at] for (name, axis), at in zip(axes.items(), nodes, strict=True)}
    data = Data(columns | {problem.fields[0]: exact[nodes]})
    labelled = replace(problem, conditions={**dict(problem.conditions), LABELS: data})
    labelled.builtin = problem.builtin
    return labelled
