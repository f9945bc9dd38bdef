"""The classical solution of Burgers' equation, which the peers are scored against."""

import time
from typing import Any

import numpy as np

import jaxpinn_reference
from jaxpinn.accuracy import grid
from jaxpinn.problems import burgers_1


def solve(nu: float, reference: str) -> dict[str, Any]:
    """Time the solver with no cache, and save the grid's (x, t) `points` and their `u`."""
    axes = grid(burgers_1(nu).domain)
    began = time.perf_counter()
    u = jaxpinn_reference.solve("burgers_1", axes, {"nu": nu}, cache=False)
    seconds = time.perf_counter() - began
    points = np.stack(np.meshgrid(axes["x"], axes["t"], indexing="ij"), axis=-1)
    np.savez(reference, points=points.reshape(-1, 2), u=u.ravel())
    return {"seconds": seconds}
