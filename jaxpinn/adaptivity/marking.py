"""What to refine next, as a pure function of the residuals and of the work that is granted."""

import enum
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from jaxpinn.estimators.status import LOST
from jaxpinn.loss.partition import Cell, Partition


class Mark(enum.Enum):
    TRAIN = enum.auto()  # another round, on points that follow the residual
    ACCEPT_STAGE = enum.auto()  # go on to harder constants
    REJECT_STAGE = enum.auto()  # go back, and take a shorter step
    ACCEPT_CELL = enum.auto()  # go on in time
    REJECT_CELL = enum.auto()  # take a shorter span of time
    WIDEN = enum.auto()
    LINEARISE = enum.auto()  # replace each network by its tangent
    FIT = enum.auto()  # the next slab of this pass
    SPLIT = enum.auto()  # a pass with more slabs
    REVIEW = enum.auto()  # nothing pays in this space: judge the answer, then enlarge it or stop
    STOP = enum.auto()


class Allowance(NamedTuple):
    """What the budget grants."""

    limited: bool  # whether there is a time limit to fill
    any_step: bool
    in_cell: bool  # whether the active cell has some of its share left
    in_training: bool  # the same for all training, before the share of the slabs
    new_network: bool  # whether another could be compiled and trained at all
    wider: bool  # whether a wider one could be, within the active cell's share
    all_wider: bool  # the same for every cell, within all the time
    slabs: int


class Options(NamedTuple):
    """What the problem allows, and where the solve stands."""

    settled: float  # the residual at which the active cell is fit to build on
    goal: float  # that at which it is trained far enough
    floor: float  # the same while it still gains a digit in a round
    ready: float  # that below which the equation is nearly linear about the network
    stage_is_open: bool
    overdue: bool  # whether training has been given some of the slabs' time
    is_whole: bool  # whether the cells have the last stage's constants, up to the end of time
    can_shorten: bool
    can_retreat: bool
    can_fit: bool  # whether a pass of slabs suits, and is granted
    astray: bool  # whether time amplifies the residual too much for one cell


@dataclass(frozen=True)
class Marker:
    """Training has *stalled* when its last n rounds leave `gain` of the best residual before them.

    One such round condemns a span of time that is too long. Anything else gets `patience` rounds,
    or a third of all so far, since a thin layer is slow to resolve.
    """

    gain: float = 0.7  # fresh points alone move the residual by about a tenth
    patience: int = 3
    settled: float = 3e-3  # from here a harder stage or a later cell converges
    ode_settled: float = 1e-5  # with no space, any residual can be cured by a shorter cell
    ready: float = 5e-4  # its square is what linearising neglects
    goal: float = 1e-6  # from here slabs gain more in a second than training does
    slab_gain: float = 100  # that they can be counted on for

    def has_stalled(self, trend: Sequence[float], rounds: int, gain: float = gain) -> bool:
        return len(trend) > rounds and min(trend[-rounds:]) > gain * min(trend[:-rounds])

    def has_levelled(self, cell: Cell) -> bool:
        return self.has_stalled(cell.trend, max(self.patience, len(cell.trend) // self.patience))

    def of_network(self, partition: Partition, options: Options, granted: Allowance) -> Mark:
        cell = partition.cell
        stalled, levelled = self.has_stalled(cell.trend, 1), self.has_levelled(cell)
        unfit = not cell.residual < options.settled
        spread = cell.weights[0][0] * cell.mean_residual > options.settled  # not just in a layer
        if not granted.any_step:
            is_ready = options.can_fit and options.floor < partition.residual < LOST
            return Mark.LINEARISE if is_ready and options.is_whole else Mark.STOP
        is_too_long = options.astray or (stalled and spread)
        if is_too_long and options.can_shorten and (partition.cut or granted.new_network):
            return Mark.REJECT_CELL
        if options.stage_is_open:
            if levelled and cell.residual > LOST and options.can_retreat:
                return Mark.REJECT_STAGE
            return Mark.TRAIN if unfit and granted.in_cell and not levelled else Mark.ACCEPT_STAGE

        is_fast = not (partition.cut or self.has_stalled(cell.trend, 1, self.slab_gain**-0.5))
        reached = cell.residual < (options.floor if is_fast else options.goal)
        due = reached or not granted.in_cell
        if partition.cut:  # every later cell builds on this one, so it may overdraw its share
            if (unfit and not levelled) or not (due or stalled):
                return Mark.TRAIN
            if not due and granted.limited and granted.wider and partition.active:
                return Mark.WIDEN
            if not (partition.at_last and options.is_whole):
                return Mark.ACCEPT_CELL
        elif not (due or levelled or options.overdue):
            return Mark.TRAIN
        is_over = partition.cut or levelled or reached
        ready = LOST if is_over else options.ready
        if options.can_fit and options.floor < partition.residual < ready:
            return Mark.LINEARISE
        return Mark.REVIEW if is_over else Mark.TRAIN

    def pays(self, slabs: Partition, before: float) -> bool:
        """Whether a pass has lowered the `indicator` enough for another to follow."""
        return indicator(slabs) < self.gain * before


def indicator(partition: Partition) -> float:
    """The residuals of all cells together. Each is scaled to the error that it adds in its cell."""
    return math.fsum(cell.residual for cell in partition.cells)
