"""REFINE: what each mark does to a run."""

import math

from jaxpinn.adaptivity import widening
from jaxpinn.adaptivity.marking import Allowance, Marker, indicator
from jaxpinn.adaptivity.scaling import following_fields
from jaxpinn.adaptivity.slabs import Splitting, linearisation
from jaxpinn.adaptivity.stopping import Review
from jaxpinn.adaptivity.time_stepping import TimeStep
from jaxpinn.loss.cutting import share_of
from jaxpinn.loss.partition import Partition
from jaxpinn.loss.weighing import Fitting
from jaxpinn.models.snapshot import Snapshot
from jaxpinn.training import stages
from jaxpinn.training.budget import Share
from jaxpinn.training.rounds import ROUND_LOOPS
from jaxpinn.training.run import Run
from jaxpinn.training.state import Purpose, Round


def train_on(run: Run, granted: Allowance) -> None:
    """A share that is overdrawn is taken anew from what is left."""
    state = run.state
    if not granted.in_training:
        run.budget.renew(Share.TRAINING)
        state.strategy.overdue = True
    if not granted.in_cell:
        run.budget.renew(Share.CELL)
    if state.round.loops:
        return
    if state.strategy.settled and state.partition.cell.trend:
        state.strategy.fitting = Fitting.NOISE_AWARE
    _follow_fields(run)
    state.round = Round(Purpose.LOOPS, ROUND_LOOPS)


def accept_stage(run: Run) -> None:
    _follow_fields(run)
    if not run.at_target:
        stages.end_stage(run)
        return
    run.state.strategy.settled, run.state.round = True, Round(Purpose.LOOPS, 0)
    if not run.state.partition.cut:
        run.put(run.state.partition.cell.but(trend=()))
        stages.share_out(run)


def reject_stage(run: Run) -> None:
    state = run.state
    nearer = stages.continuation(run).rejected(state.path)
    state.stages.pop()
    earlier = state.stages[-1].snapshot
    assert nearer is not None and isinstance(earlier, Snapshot)
    state.strategy.step = nearer.step
    run.put(state.partition.cell.but(frame=earlier.frames[0], params=earlier.params[0]))
    stages.begin_stage(run)
    stages.reweigh(run)


def accept_cell(run: Run, granted: Allowance) -> None:
    if not granted.in_training:
        run.budget.renew(Share.TRAINING)
    _follow_fields(run)
    cell = run.state.partition.cell
    stages.march(run, easy=cell.residual < 2 * Marker.goal * share_of(run.space, cell))


def shorten_cell(run: Run) -> None:
    """The cells after it are dropped, since they started from it."""
    state, partition = run.state, run.state.partition
    cell, size = TimeStep().shortened(run.space, partition.cell, state.rng), partition.size
    if not (partition.cut or size.waves):  # a stalled network is a poor start; a smaller will do
        size = widening.Sizing().first_size(run.setup, cut=True)
        cell = cell.afresh(run.setup.space(size).model.initial_params(state.rng()))
    kept = partition.cells[: partition.active + 1]
    state.partition = Partition(size, kept, partition.active, cut=True)
    stages.begin_cell(run, cell)
    if not partition.cut:
        stages.begin_training(run)
    stages.share_out(run)
    if not run.at_target:  # the stages ahead are solved on this cell too
        ahead = stages.continuation(run).next_stage(state.path)[1]
        run.budget.open(Share.CELL, share_of(run.space, cell) / (ahead + 1))


def widen(run: Run) -> None:
    state, wide = run.state, widening.Sizing().wider(run.space)
    assert wide is not None
    state.partition = widening.widened(run.space, wide, state.partition, state.rng)
    state.round = Round(Purpose.LOOPS, ROUND_LOOPS)


def begin_pass(run: Run, affordable: int) -> None:
    """Over the slabs or, at first, over the networks as their own tangents."""
    state, partition = run.state, run.state.partition
    plan = Splitting().plan(partition, affordable, run.space.floor)
    assert plan is not None
    state.strategy.indicator = indicator(partition) if partition.trained else math.inf
    if not partition.trained:
        space = linearisation(run.space)
        assert space is not None
        cells = tuple(cell.linearised for cell in partition.cells)
        partition = Partition(partition.size, cells, 0, space.cut, partition)
    state.partition, state.strategy.slabs = partition.but(active=plan.first - 1), plan.slabs
    next_slab(run, affordable)


def next_slab(run: Run, affordable: int) -> None:
    state = run.state
    state.partition = state.partition.but(active=state.partition.active + 1)
    slabs, floor = min(state.strategy.slabs, affordable), run.space.floor
    state.partition = Splitting().split(run.space, state.partition, slabs, floor)
    state.strategy.slabs, state.round = state.strategy.slabs - 1, Round(Purpose.LOOPS, 1)


def return_to_networks(run: Run) -> None:
    """After a review, to train them until their slabs can be much better."""
    state, networks = run.state, run.state.partition.networks
    state.partition = networks.but(cells=tuple(c.but(trend=()) for c in networks.cells), active=0)
    state.round = Round(Purpose.LOOPS, 0)
    state.strategy.review = Review(networks.size.width, networks.residual)
    state.strategy.goal = networks.residual / Marker.slab_gain
    stages.begin_training(run)


def _follow_fields(run: Run) -> None:
    """Weigh the terms again if a field has a new frame, or if a fit may have moved."""
    if cell := following_fields(run.space, run.state.partition.cell, run.state.rng):
        run.put(cell)
    if cell or run.setup.fits:
        stages.reweigh(run)
