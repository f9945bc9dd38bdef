"""Carrying out a round of training on the active cell, a piece at a time."""

import math
from collections.abc import Callable

import jax
import numpy as np

from jaxpinn.backend.devices import stacked
from jaxpinn.collocation import selection
from jaxpinn.collocation.sampling import Selection
from jaxpinn.loss.objective import Batch
from jaxpinn.loss.partition import Cell
from jaxpinn.loss.points import Upwind, conditions, handed_over
from jaxpinn.loss.space import Space
from jaxpinn.methods import METHODS
from jaxpinn.optimisers.descent import Descent, Optimiser, Stop
from jaxpinn.training import costs, programs
from jaxpinn.training.answers import is_accurate_enough, reserve_verdict
from jaxpinn.training.budget import Cost, Share
from jaxpinn.training.run import Job, Run, Work
from jaxpinn.training.state import Purpose, Round

ROUND_LOOPS = 10  # between two looks at the residual, which one loop moves too little to judge
TRIAL_STEPS = 6  # after which a network shows where its fields are going
RECORD_STEPS = 250  # between entries of the history
MOST_DRAWN = 2**24  # numbers that the host draws ahead


def train(run: Run, on_record: Callable[[Run], None] = lambda run: None) -> Work[bool]:
    """Until the round or the cell's share of time is over. False if the whole solve is."""
    state, budget, first = run.state, run.budget, True
    while state.round.loops and not state.failure:
        space, phases = run.space, _phases(run)
        reserve_verdict(run)
        if not phases:  # a recipe may ask for no steps
            state.round = state.round._replace(loops=0)
            break
        name, length = phases[state.round.phase]
        cost = costs.of_step(space, name, len(state.partition.cell.points[0].weight))
        optimiser = programs.optimiser_of(space, name)
        if state.round.descent is None:
            optional = state.round.purpose == Purpose.LOOPS and not (first or state.round.phase)
            share = Share.CELL if optional else Share.ALL
            if state.account.steps and not budget.allows(share, cost):
                return budget.allows(Share.ALL, cost)
            _begin_phase(run, optimiser, len(phases))
        descent, first = _descent(run, optimiser), False
        done, entries = int(descent.steps), len(state.history)
        most = RECORD_STEPS - done % RECORD_STEPS
        most = most if is_compiled_whole(space) else min(most, length - done)
        if count := budget.next_piece(cost, most, least=not done):
            piece = _loops if is_compiled_whole(space) else _steps
            steps, flops = state.account.steps, state.account.flops
            yield from piece(run, optimiser, descent, length, count, cost)
            budget.record(count)
            state.account.flops = flops + cost.flops * (state.account.steps - steps)
        elif budget.record(0) or not budget.allows(Share.ALL, cost):
            record(run, optimiser.name, Stop.TIME_SPENT)  # a larger limit continues this phase
            return False
        else:
            _note(run, optimiser, Stop.TIME_SPENT)
        at_mark = not is_compiled_whole(space) or not state.round.loops
        if at_mark and len(state.history) > entries:  # which does not depend on the pauses
            on_record(run)
            if is_accurate_enough(run):
                return False
    return not state.failure


def is_compiled_whole(space: Space) -> bool:
    """Whether whole loops run on the device. Other optimisers' phases are long enough alone."""
    recipe = space.recipe
    renews = METHODS[recipe.method].refinement and recipe.renewed
    return bool(renews) and recipe.optimiser == "gauss_newton"


def measure(run: Run) -> None:
    """Take the active cell's residual on fresh points, unless its last loop did."""
    cell = run.state.partition.cell
    if not is_compiled_whole(run.space) or math.isinf(cell.residual):
        run.put(selection.measured(cell, selection.select(run.space, cell, run.state.rng)))


def _phases(run: Run) -> list[tuple[str | Optimiser, int]]:
    purpose = run.state.round.purpose
    if purpose == Purpose.TRIAL:
        return [("gauss_newton", TRIAL_STEPS)]
    return run.setup.recipe.phases(in_loop=purpose == Purpose.LOOPS)


def _begin_phase(run: Run, optimiser: Optimiser, phases: int) -> None:
    state, space, recipe = run.state, run.space, run.setup.recipe
    purpose, _, phase, _ = state.round
    refines, part = METHODS[recipe.method].refinement is not None, 1.0
    if purpose == Purpose.OPENING and refines:  # its part of the steps, and at least half
        first, later = (sum(n for _, n in recipe.phases(each)) for each in (False, True))
        part = max(first / (first + later * recipe.loops), 1 / 2)
    run.budget.open(Share.PHASE, part / (phases - phase * part))
    if not is_compiled_whole(space):
        if purpose == Purpose.LOOPS and refines and not phase:
            run.put(selection.refine_points(space, state.partition.cell, state.rng))
            _count_loop(run)
        cell = state.partition.cell
        run.put(cell.but(points=handed_over(space, cell, state.partition.upwind)))
    started = programs.starter(space, optimiser)(*_start_arguments(space, state.partition.cell))
    state.round = state.round._replace(descent=jax.device_get(jax.tree.leaves(started)))


def _start_arguments(space: Space, cell: Cell) -> tuple[np.ndarray, Batch, float]:
    return cell.params, space.batch(cell), space.cast(cell.damping)


def _descent(run: Run, optimiser: Optimiser) -> Descent:
    arguments = _start_arguments(run.space, run.state.partition.cell)
    shapes = jax.eval_shape(programs.starter(run.space, optimiser), *arguments)
    return jax.tree.unflatten(jax.tree.structure(shapes), run.state.round.descent or [])


def _steps(
    run: Run, optimiser: Optimiser, descent: Descent, length: int, count: int, cost: Cost
) -> Work[None]:
    """Some steps of one phase, on fixed points."""
    batch = run.space.batch(run.state.partition.cell)
    compiled = programs.steps(run.space, optimiser)
    descent, taken = yield Job(*compiled, (descent, batch, np.int32(count)), cost)
    run.state.account.steps += int(taken)
    _keep(run, optimiser, descent, batch, length)


def _loops(
    run: Run, optimiser: Optimiser, descent: Descent, length: int, count: int, cost: Cost
) -> Work[None]:
    """Some steps of several loops. Each loop's points depend on its number, not on the pauses."""
    state, space, cell = run.state, run.space, run.state.partition.cell
    sampler, renewals = selection.sampler_for(space, cell), []
    drawn = 0 if space.problem.domain.is_box else sampler.candidates
    drawn += sum(points.coords.size for points in cell.points)
    room = int(np.clip(MOST_DRAWN // drawn, 1, ROUND_LOOPS))
    for number in range(min(state.round.loops, count, room)):
        rng = state.rng.fork("loop", state.account.phases + number)
        others = space.cast(conditions(space, cell, len(cell.points[0].weight), rng))
        seed, pool = rng.seed(), selection.pool_for(space, cell, sampler, rng)
        renewals.append(programs.Renewal(seed, pool, others))
    blank = space.cast((Selection(None, 0, 0), np.zeros((room, 3))))
    now = programs.Loops(descent, space.batch(cell), np.int32(cell.replaced), *blank, np.int32(0))
    fixed = Upwind.of(space, state.partition.upwind), selection.adjoint_of(space, cell)
    counts = np.array([length, len(renewals), count], np.int32)
    scorer = selection.scorer_for(space, cell, sampler.candidates)
    compiled = programs.loops(space, sampler, scorer)
    began, entries = run.budget.clock.now, len(state.history)
    now, taken = yield Job(*compiled, (now, *fixed, stacked(renewals, room), *counts), cost)

    last = state.account.steps + int(taken)
    state.account.steps -= int(descent.steps)
    run.put(cell.but(points=now.batch.points, replaced=int(now.replaced)))
    for steps, loss, stop in now.log[: now.done].tolist():
        state.account.steps += int(steps)
        run.put(selection.measured(state.partition.cell, now.found).but(loss=loss))
        if state.round.purpose == Purpose.LOOPS:
            _count_loop(run)
        _note(run, optimiser, Stop(int(stop)) or Stop.STEPS_SPENT)
    for entry in state.history[entries:]:  # they ended one after another, within the call
        early = (last - entry["step"]) / int(taken) * (run.budget.clock.now - began)
        entry["seconds"] = round(entry["seconds"] - early, 3)
    state.account.steps = last
    _keep(run, optimiser, now.descent, now.batch, length)


def _keep(run: Run, optimiser: Optimiser, descent: Descent, batch: Batch, length: int) -> None:
    """Take over the optimiser's state."""
    state, cell = run.state, run.state.partition.cell
    damping = float(getattr(descent.inner, "damping", cell.damping))
    run.put(cell := cell.but(params=descent.params, damping=damping))
    state.is_judged = False
    if not descent.steps:  # between two loops
        return
    run.put(cell.but(loss=float(descent.loss)))
    state.round = state.round._replace(descent=jax.tree.leaves(descent))
    stop = Stop(int(descent.stop)) or Stop(int(descent.steps >= length))
    if stop or descent.steps % RECORD_STEPS == 0:
        _note(run, optimiser, stop)
    if stop == Stop.NON_FINITE:
        last = getattr(descent.inner, "params", descent.params)
        state.failure = _name_the_non_finite(run.space, batch, [cell.params, last])


def _count_loop(run: Run) -> None:
    run.state.stages[-1] = run.state.stages[-1]._replace(loops=run.state.stages[-1].loops + 1)


def _note(run: Run, optimiser: Optimiser, stop: Stop) -> None:
    """Add to the history and, if the phase has stopped, go on to the next."""
    record(run, optimiser.name, stop)
    if stop:
        state = run.state
        loops, phase = divmod(state.round.phase + 1, len(_phases(run)))
        state.round = Round(state.round.purpose, state.round.loops - loops, phase)
        state.account.phases += 1


def record(run: Run, optimiser: str, stop: Stop) -> None:
    """Add the active cell to the history."""
    state, cell = run.state, run.state.partition.cell
    state.history.append(
        {
            "step": state.account.steps,
            "seconds": round(run.budget.clock.now, 3),
            "stage": len(state.stages) - 1,
            "loop": state.stages[-1].loops,
            "window": state.partition.active,
            "weights": cell.params.size,
            "points": int(np.count_nonzero(cell.points[0].weight)),
            "optimiser": optimiser,
            "loss": cell.loss if math.isfinite(cell.loss) else None,
            "stop": stop.name.lower() if stop else None,
        }
    )


def _name_the_non_finite(space: Space, batch: Batch, tried: list[np.ndarray]) -> str:
    """Find the first term whose residual, or else whose slope, is not a number."""
    finite_rows = jax.jit(space.objective.finite_rows)
    for params in tried:
        are_fine = finite_rows(params, batch)
        for term, points, fine in zip(space.terms, batch.points, are_fine, strict=True):
            for residual, point in np.argwhere(~np.asarray(fine))[:1]:
                where = space.problem.domain.point_text(points.coords[:, -1, point])
                return f"The term {term.names[residual]!r} or its slope is not finite at {where}"
    return f"The loss of the terms {[term.names[0] for term in space.terms]} overflowed"
