"""Moving a run to a wider network."""

import math

import numpy as np

from jaxpinn.training import sizing
from jaxpinn.training.buffers import store_interior
from jaxpinn.training.run import ROUND_LOOPS, Run

COMPILE_SECONDS = 7


def can_widen(run: Run, rounds: int, until: float) -> bool:
    """Whether a wider network could take so many rounds of loops by a time, which is finite."""
    state, wide = run.state, run.programs.model(sizing.wider(run.state.size)).size
    if not run.programs.sizes_itself or wide > sizing.weights().most or math.isinf(until):
        return False
    needed = rounds * ROUND_LOOPS * run.loop_seconds * (wide / run.model.size) ** 2.3
    return bool(COMPILE_SECONDS + needed < until - state.seconds)


def widen(run: Run) -> None:
    """Every window keeps its function, and gains points to match."""
    state, narrow = run.state, run.model
    state.size = sizing.wider(state.size)
    for window in state.windows:
        fresh = run.model.initial_params(run.rng())
        window.params = narrow.network.embed(window.params, run.model.network, fresh, narrow.inputs)
    for number, window in enumerate(state.windows):
        state.active, interior = number, window.interior
        if (more := run.point_count - interior.shape[1]) > 0:
            store_interior(window, np.hstack([interior, run.by_residual(more)]), exactly=True)
        run.redraw_conditions()
