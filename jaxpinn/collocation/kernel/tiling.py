"""How the threads of a GPU block share a layer's (units, points) arrays."""

from typing import NamedTuple

WARPS, THREADS = 4, 128  # in a block
VECTOR = 2  # points for a thread, loaded together
MAX_SUMS = 32  # vectors that a thread accumulates: half of its registers in float64
MAX_UNITS = 8  # for a thread, whose activations are unrolled


class Tiling(NamedTuple):
    """A thread holds every `groups`-th unit at `VECTOR` neighbouring points."""

    width: int
    groups: int

    @property
    def units(self) -> int:
        """The width, padded with units of zero weight."""
        return self.width + -self.width % self.groups

    @property
    def points(self) -> int:
        return THREADS // self.groups * VECTOR


def choose_tiling(width: int, derivatives: int) -> Tiling:
    """As many units a thread as registers allow, so that each load feeds many products."""
    most_units = min(MAX_UNITS, MAX_SUMS // derivatives)
    tilings = [Tiling(width, groups) for groups in (4, 8, 16)]
    fitting = (t for t in tilings if t.units // t.groups <= most_units)
    return next(fitting, tilings[-1])
