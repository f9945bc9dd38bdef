"""A run's first state, from random weights or another solve's networks, and its fields' scales."""

import numpy as np

from jaxpinn.adaptivity import scaling
from jaxpinn.adaptivity.widening import Sizing
from jaxpinn.backend.capacity import capacity
from jaxpinn.backend.streams import Streams
from jaxpinn.collocation.selection import fresh_set
from jaxpinn.errors import InputError
from jaxpinn.loss.cutting import over, span
from jaxpinn.loss.partition import Cell, Partition
from jaxpinn.loss.points import conditions
from jaxpinn.loss.space import Setup, Space
from jaxpinn.loss.weighing import Fitting, weigh
from jaxpinn.methods import METHODS
from jaxpinn.models.model import Frame
from jaxpinn.pde.supports import weighted
from jaxpinn.training import stages
from jaxpinn.training.budget import Budget, Share
from jaxpinn.training.rounds import train
from jaxpinn.training.run import Run, Work
from jaxpinn.training.state import Purpose, Round, Stage, State

AMPLE_SECONDS = 50  # with a shorter limit, a smaller network gets further


def first_state(setup: Setup, seed: int, budget: Budget) -> State:
    domain, windows, rng = setup.problem.domain, setup.recipe.windows, Streams((seed,))
    seconds = budget.whole_seconds(AMPLE_SECONDS)
    share = 1 if capacity().is_fast else (seconds / AMPLE_SECONDS) ** 0.6
    space = setup.space(Sizing().first_size(setup, windows > 1, share), windows > 1)
    cell = Cell(_first_frame(space), space.model.initial_params(rng()), setup.problem.stages[0])
    if windows > 1:
        _require_marching(setup, "Time windows need")
        start, end = domain.bounds["t"]
        cell = over(space, cell, start, start + (end - start) / windows, zoom=False)
    return State(Partition(space.size, (cell,), cut=windows > 1), rng, account=budget.account)


def take_over(run: Run, earlier: State, same_unknowns: bool, same_domain: bool) -> None:
    """Start from another solve's networks. Its constants are the first stage, already solved."""
    state, setup, given = run.state, run.setup, earlier.partition.networks
    space = setup.space(given.size, given.cut)
    if given.cut:
        _require_marching(setup, "The solution given as init was solved in time windows, so needs")
    target, first = setup.problem.stages[-1], _first_frame(space)
    weights = space.model.size if same_unknowns else space.model.network_size
    outputs = len(first.scale) if same_unknowns else space.model.outputs

    def moved(cell: Cell) -> Cell:
        offset = np.append(cell.frame.offset[:outputs], first.offset[outputs:])
        scale = np.append(cell.frame.scale[:outputs], first.scale[outputs:])
        frame = first._replace(offset=offset, scale=scale)
        if given.cut:
            frame = frame.with_span(space.time, *span(space, cell))
        params = space.cast(np.pad(cell.params[:weights], (0, space.model.size - weights)))
        new = fresh_set(space, Cell(frame, params, target, damping=cell.damping), state.rng)
        if same_domain and cell.interior.shape == new.points[0].coords[:, 0].shape:
            new = new.with_interior(weighted(cell.interior[:, None], {}))
        return weigh(space, new, state.rng)

    state.partition = Partition(given.size, tuple(map(moved, given.cells)), cut=given.cut)
    origin, state.strategy.fitting = given.cell.constants, Fitting.FREE
    steps = setup.recipe.adaptive and METHODS[setup.recipe.method].curriculum and not given.cut
    state.strategy.warm = True
    if steps and origin != target and origin.keys() == target.keys():
        snapshot = state.partition.with_cell(state.partition.cell.but(constants=origin)).snapshot()
        state.stages.append(Stage(origin, snapshot=snapshot))


def begin(run: Run) -> Work[bool]:
    """The first stage, and the trial steps that find the fields' scales. False if time runs out."""
    state, strategy = run.state, run.state.strategy
    if not state.account.shares:
        _begin_first_stage(run)
    elif not state.partition.trained and len(state.partition.cell.points) < len(run.space.terms):
        _add_start_term(run)
    while strategy.trials:
        if not (yield from train(run)):
            return False
        cell = state.partition.cell
        _rescale(run, scaling.after_trial(run.space, cell, state.rng, strategy.trials))
    return True


def _begin_first_stage(run: Run) -> None:
    state, strategy = run.state, run.state.strategy
    recipe, problem = run.setup.recipe, run.setup.problem
    stages.begin_training(run)
    only_a_start = {np.size(values) for values in problem.curriculum.values()} == {1}
    if recipe.adaptive and (only_a_start or (strategy.warm and problem.curriculum)):
        strategy.step = stages.continuation(run).started().step
    stages.begin_stage(run)
    scales = recipe.balance and recipe.optimiser == "gauss_newton"
    if strategy.warm:
        if scales and not state.partition.cut:  # other data may give the fields other sizes
            _rescale(run, scaling.Scaled(run.space, state.partition.cell, scaling.MOST_TRIALS))
        return
    strategy.fitting = Fitting.HELD if scales and run.space.model.unknowns else Fitting.FREE
    stages.begin_cell(run, state.partition.cell)
    if scales:
        _rescale(run, scaling.first_scales(run.space, state.partition.cell, state.rng))


def _add_start_term(run: Run) -> None:
    """To a run that was saved with none, before it had to be cut."""
    cell = run.state.partition.cell
    others = conditions(run.space, cell, len(cell.points[0].weight), run.state.rng)
    run.put(cell.but(points=(cell.points[0], *others)))
    stages.reweigh(run)


def _rescale(run: Run, scaled: scaling.Scaled) -> None:
    """Unknowns are held until the last trial is over."""
    state = run.state
    state.partition = state.partition.but(size=scaled.space.size)
    state.strategy.trials = scaled.trials
    if not scaled.trials:
        state.strategy.fitting = Fitting.FREE
    if scaled.cell.points:
        run.put(scaled.cell)
        stages.reweigh(run)
    else:
        stages.begin_cell(run, scaled.cell)
    state.round = Round(Purpose.TRIAL if scaled.trials else Purpose.OPENING, 1)
    run.budget.renew(Share.CELL)


def _first_frame(space: Space) -> Frame:
    domain, scope = space.problem.domain, space.problem.scope
    offset = np.array([0.0] * scope.outputs + scope.guesses)
    return Frame(domain.low, domain.high, offset, np.where(offset, np.abs(offset), 1))


def _require_marching(setup: Setup, subject: str) -> None:
    if not setup.formulation.carried:
        raise InputError(
            f"{subject} an initial-value problem: a derivative in t, no data or unknowns, and no "
            "condition at a later time."
        )
