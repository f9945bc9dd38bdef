"""Error against wall time. States are kept during training and scored after it."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from experiments.harness.machine import peak_megabytes

SHORTEST_GAP, GROWTH = 0.4, 1.06  # between kept states: seconds, and a ratio of times


class Trace:
    """Keeps the states of a run at times that spread out geometrically."""

    def __init__(self) -> None:
        self.kept: list[tuple[float, int, Any]] = []
        self._due = 0.0

    def offer(self, seconds: float, steps: int, state: Callable[[], Any]) -> None:
        if seconds >= self._due:
            self.kept.append((seconds, steps, state()))
            self._due = max(seconds + SHORTEST_GAP, seconds * GROWTH)

    def finish(
        self, seconds: float, steps: int, state: Any, error: Callable[[Any], float]
    ) -> dict[str, Any]:
        """Add the final state and score them all."""
        peak = peak_megabytes()  # before scoring raises it
        self.kept.append((seconds, steps, state))
        first_seconds, first_steps, _ = self.kept[0]
        later_steps = steps - first_steps
        curve = [(when, error(kept)) for when, _, kept in self.kept]
        return {
            "error": curve[-1][1],
            "seconds": seconds,
            "steps": steps,
            "ms_per_step": 1e3 * (seconds - first_seconds) / later_steps if later_steps else None,
            "peak_mb": peak,
            "curve": curve,
        }


def relative_l2(values: Any, exact: np.ndarray) -> float:
    return float(np.linalg.norm(np.reshape(values, exact.shape) - exact) / np.linalg.norm(exact))


def time_to_error(curve: Sequence[Sequence[float]], target: float | None) -> float | None:
    """The first time at which the error was seen at or below the target."""
    if target is None or not math.isfinite(target):
        return None
    return next((seconds for seconds, error in curve if error <= target), None)
