"""The true error of a built-in problem's solution. Only reports use it; training never does."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from jaxpinn.geometry import TIME, grid
from jaxpinn.loss.pointwise import DIFFUSION
from jaxpinn.loss.relaxation import PSEUDO_TIME
from jaxpinn.models.mosaic import Mosaic
from jaxpinn.models.snapshot import Snapshot

if TYPE_CHECKING:
    from jaxpinn.solution import Solution


class Errors(NamedTuple):
    relative_l2: float | None
    max_error: float | None


def reference(
    solution: "Solution", axes: dict[str, np.ndarray], constants: dict[str, float]
) -> np.ndarray | None:
    """None for a user's problem, and outside the range over which the reference is converged."""
    name = solution.record.outline["builtin"]
    if name is None or DIFFUSION in constants or PSEUDO_TIME in constants:
        return None
    import jaxpinn_reference  # late, so that training need not wait for SciPy's parts

    try:
        return jaxpinn_reference.solve(name, axes, constants)
    except jaxpinn_reference.OutOfRangeError:
        return None


def errors(solution: "Solution", snapshot: Snapshot | Mosaic | None = None) -> Errors:
    """Against the reference at the problem's constants or, for a stage, at the stage's own."""
    axes = grid(solution.domain)
    constants = snapshot.constants if snapshot else solution.record.identity["constants"]
    if (exact := reference(solution, axes, constants)) is None:
        return Errors(None, None)
    mesh = dict(zip(axes, np.meshgrid(*axes.values(), indexing="ij"), strict=True))
    if snapshot and (time := solution.domain.time) is not None:  # it may span one window only
        solved = mesh[TIME] <= snapshot.high[time]
        exact, mesh = exact[solved], {name: values[solved] for name, values in mesh.items()}
    error = solution.evaluate(snapshot or solution.snapshot, None, mesh) - exact
    return Errors(float(np.linalg.norm(error) / np.linalg.norm(exact)), float(np.abs(error).max()))
