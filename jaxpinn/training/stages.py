"""Beginning a stage of the curriculum, or a cell of a march, as every method and recipe does."""

import math

from jaxpinn.adaptivity.continuation import Continuation
from jaxpinn.adaptivity.slabs import Splitting, linearisation
from jaxpinn.adaptivity.time_stepping import TimeStep
from jaxpinn.collocation.selection import fresh_set
from jaxpinn.loss.cutting import share_of, span
from jaxpinn.loss.partition import Cell
from jaxpinn.loss.weighing import weigh
from jaxpinn.methods import METHODS, scaled_loops
from jaxpinn.training.budget import Share
from jaxpinn.training.rounds import measure
from jaxpinn.training.run import Run
from jaxpinn.training.state import Purpose, Round, Stage


def continuation(run: Run) -> Continuation:
    state, listed = run.state, run.setup.problem.stages
    if state.strategy.warm:
        listed = [*state.path[:1], listed[-1]]
    elif not METHODS[run.setup.recipe.method].curriculum:
        listed = listed[-1:]
    return Continuation(listed, state.strategy.step)


def begin_stage(run: Run) -> None:
    """The next one, from the network as it is."""
    state, cell = run.state, run.state.partition.cell
    constants, ahead = continuation(run).next_stage(state.path)
    state.stages.append(Stage(constants))
    state.strategy.settled, state.round = False, Round(Purpose.OPENING, 1)
    run.put(cell.but(constants=constants, residual=math.inf, trend=()))
    run.budget.open(Share.CELL, share_of(run.space, cell) / ahead)


def end_stage(run: Run) -> None:
    """Keep what it found, and begin the next."""
    state = run.state
    points, snapshot = state.partition.cell.interior.shape[1], state.partition.snapshot()
    state.stages[-1] = state.stages[-1]._replace(points=points, snapshot=snapshot)
    begin_stage(run)
    reweigh(run)


def plan_loops(run: Run) -> None:
    """After the first training: as many loops as the stage's difficulty calls for."""
    state, recipe, method = run.state, run.setup.recipe, METHODS[run.setup.recipe.method]
    loops, stage = recipe.loops if method.refinement else 0, state.stages[-1]
    if math.isnan(stage.mean_residual):  # and not just a further cell
        measure(run)
        state.stages[-1] = stage._replace(mean_residual=state.partition.cell.mean_residual)
        before = state.stages[-2].mean_residual if state.stages[1:] else 0
        ratio = state.stages[-1].mean_residual / before if before else math.nan
        if method.difficulty_aware:
            loops = scaled_loops(loops, ratio, recipe.alpha, recipe.min_loops, recipe.max_loops)
        state.strategy.step = continuation(run).adapted(state.path, ratio).step
    state.round = Round(Purpose.LOOPS, loops)


def reweigh(run: Run) -> None:
    run.put(weigh(run.space, run.state.partition.cell, run.state.rng, run.state.strategy.fitting))


def begin_cell(run: Run, cell: Cell) -> None:
    """Make it the active cell, with uniform points and weights to match."""
    run.put(cell)
    run.put(fresh_set(run.space, cell, run.state.rng))
    reweigh(run)
    run.state.round = Round(Purpose.OPENING, 1)


def march(run: Run, easy: bool = False) -> None:
    """Go on to the next cell in time. A new one starts from the network of the last."""
    state, last = run.state, run.state.partition
    state.partition = last.but(active=last.active + 1)
    if last.at_last:
        cell = TimeStep().following(run.setup.space_of(last), last.cell, state.rng, easy)
        begin_cell(run, cell)
    else:
        state.round = Round(Purpose.OPENING, 1)
        run.put(state.partition.cell.but(residual=math.inf, trend=()))
    share_out(run)


def share_out(run: Run) -> None:
    """Give the active cell its part of the time for training, by its length."""
    part = 1.0
    if run.state.partition.cut:
        start, end = span(run.space, run.state.partition.cell)
        part = (end - start) / (run.setup.problem.domain.high[run.space.time] - start)
    run.budget.open(Share.CELL, float(part))


def begin_training(run: Run) -> None:
    """Set some of the time that is left aside for slabs."""
    run.state.strategy.overdue = False
    has_slabs = linearisation(run.space) is not None
    part = Splitting().training_share(run.state.partition.cut) if has_slabs else 1
    run.budget.open(Share.TRAINING, part)
    share_out(run)
