"""The eight methods of curriculum-enhanced adaptive sampling, as three independent choices."""

import math
from typing import NamedTuple


class Method(NamedTuple):
    curriculum: bool
    refinement: str | None  # "greedy" (RAR-G) or "distributed" (RAR-D)
    difficulty_aware: bool = False


METHODS = {
    "vanilla": Method(False, None),
    "ce_vanilla": Method(True, None),
    "rar_g": Method(False, "greedy"),
    "rar_d": Method(False, "distributed"),
    "ce_rarg": Method(True, "greedy"),
    "ce_rard": Method(True, "distributed"),
    "ced_rarg": Method(True, "greedy", difficulty_aware=True),
    "ced_rard": Method(True, "distributed", difficulty_aware=True),
}


def scaled_loops(base: int, ratio: float, alpha: float, fewest: int, most: int) -> int:
    """round(base · ratio^α), clamped; `ratio` is this stage's mean residual over the last one's."""
    try:
        loops = base * ratio**alpha
    except OverflowError:
        loops = math.inf
    return base if math.isnan(loops) else round(min(max(loops, fewest), most))
