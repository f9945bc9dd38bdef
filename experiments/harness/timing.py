"""Timing a piece of work."""

import statistics
import timeit
from collections.abc import Callable


def median_ms(work: Callable[[], object], repeats: int) -> float:
    """After one call that is not timed. The work must wait for its device."""
    work()
    return 1e3 * statistics.median(timeit.repeat(work, number=1, repeat=repeats))
