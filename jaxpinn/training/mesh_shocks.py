"""A march that has met a shock, repeated with ever less artificial viscosity."""

import logging
import math

import numpy as np

from jaxpinn.adaptivity.meshing import Ending
from jaxpinn.adaptivity.stopping import Stopping
from jaxpinn.estimators.shocks import fastest_wave, with_shock
from jaxpinn.estimators.witnesses import stated_witnesses
from jaxpinn.loss.statement import Statement
from jaxpinn.optimisers.mesh_newton import Solved
from jaxpinn.pde.viscosity import VISCOSITY, may_shock
from jaxpinn.training import mesh_marching
from jaxpinn.training.march_planning import begun
from jaxpinn.training.mesh_solving import SPARE, UNIT, Estimator, affordable, wanted
from jaxpinn.training.run import Run
from jaxpinn.training.state import Stage

THIN, BRIEF = 2.0**-10, 2.0**-11  # a cell and a span, beside the domain
PERSISTENT = 1000  # work; a march that still has those after so much has met a shock
FIRST = 1 / 200  # the first viscosity, over the fastest wave's speed times the domain's size
FALL, GROWTH = 4.0, 0.7  # of the viscosity from one march to the next, and the work's power of that
TOLERANCE = 1e-3  # of each march, whose error is mostly that of the viscosity

logger = logging.getLogger("jaxpinn")


def watch(run: Run, solved: Solved) -> None:
    """Begin again with viscosity, if a hyperbolic system's first march has a step or stalls."""
    statement, meshing = solved.system.points.statement, run.meshing
    if not (march := meshing.march) or meshing.levels or not may_shock(statement.problem):
        return
    (start, end), domain = march.span, statement.domain
    is_stalled = (
        end - start < BRIEF * np.ptp(domain.bounds["t"]) and meshing.tree.sides.min() < THIN
    )
    has_step = any(each.term and each.may_jump for each in stated_witnesses(statement))
    if has_step or meshing.ending is Ending.LOST or (is_stalled and march.work > PERSISTENT):
        run.state.stages.clear()
        _begin(run, statement, FIRST * domain.size * fastest_wave(solved.system), math.inf)


def next_goal(run: Run, statement: Statement) -> float | None:
    meshing, answer = run.meshing, run.state.answer
    if not meshing.march:
        work = meshing.levels[-1].work
        left = (
            affordable(run)
            if run.budget.is_limited()
            else (Stopping.patience / 2 - run.state.account.flops) / UNIT.flops
        )
        fall = min(max(SPARE * left / work, 0) ** (1 / GROWTH), FALL)
        if fall < FALL**0.5 or (answer and answer.error < max(wanted(run), run.tolerance / 2)):
            return None
        _begin(run, statement, meshing.constants[VISCOSITY] / fall, fall**GROWTH * work)
    return mesh_marching.next_goal(run, statement)


def advance(run: Run, statement: Statement, goal: float, estimate: Estimator) -> Solved:
    """Each answer is judged by its distance from the one before."""
    earlier, run.state.answer = run.state.answer, None
    try:
        solved = mesh_marching.advance(run, statement, goal, estimate)
        if (answer := run.state.answer) and earlier and answer.error > min(earlier.error, 1):
            run.state.meshing = run.meshing.but(ending=Ending.SPENT)
        elif answer:
            viscosities = [stage.constants[VISCOSITY] for stage in run.state.stages[-2:]]
            earlier = with_shock(statement, answer, earlier, viscosities, run.tolerance)
            logger.debug("With a viscosity of %.1e: %s", viscosities[-1], earlier.verdict.message)
    finally:
        run.state.answer = earlier
    if earlier and run.meshing.ending is Ending.LOST:
        run.state.meshing = run.meshing.but(ending=Ending.SPENT, cause="")
    return solved


def _begin(run: Run, statement: Statement, viscosity: float, planned: float) -> None:
    constants = run.meshing.constants | {VISCOSITY: viscosity}
    march = begun(statement, TOLERANCE, min(planned, affordable(run) / 2))
    fresh = {"tree": statement.root, "last": None, "floors": None, "work": 0.0, "cause": ""}
    run.state.meshing = run.meshing.but(
        constants=constants, march=march, ending=Ending.NOT_YET, **fresh
    )
    run.state.stages.append(Stage.of_mesh(constants))
