"""The easier problems through which a steady one is reached, and the steps between them.

The first path has more diffusion, which is to say weaker transport, reactions and sources. Where
there is none, or its solutions turn back at a fold, the second goes on in pseudo-time.
"""

import math
from itertools import chain

import numpy as np

from jaxpinn.adaptivity.continuation import Continuation
from jaxpinn.estimators.mesh_verdict import FREE
from jaxpinn.estimators.status import LOST
from jaxpinn.loss.mesh_collocation import Collocation
from jaxpinn.loss.pointwise import DIFFUSION
from jaxpinn.loss.relaxation import PSEUDO_TIME, relaxed
from jaxpinn.loss.statement import Statement
from jaxpinn.models.mosaic import Mosaic, Sheet
from jaxpinn.optimisers.mesh_newton import Solved
from jaxpinn.optimisers.mesh_start import starts
from jaxpinn.training.endings import stage_text
from jaxpinn.training.mesh_solving import give_up
from jaxpinn.training.run import Run
from jaxpinn.training.state import Stage

WEAK = 0.1  # diffusion's share of an equation, below which it makes layers that a mesh can lose
STRONGEST = 1e6  # a factor on diffusion, beyond which more does not help Gauss-Newton
USUAL_STEPS, AIMED_STEPS = 7, 9  # of Gauss-Newton: from a near start, and for a step in pseudo-time
USUAL_MESHES = 8  # within which halving the cells at a jump halves the error
SHORTEST, FIRST, LONGEST = 1e-10, 0.1, 30.0  # steps in pseudo-time, beside diffusion's own time
RETREAT = 4.0  # by which one that is lost is shortened
THINNEST = 1e-10  # of the domain; in such a cell it is rounding that stalls Gauss-Newton
MOST_SOLVES = 400  # in pseudo-time


def is_at_target(run: Run) -> bool:
    return run.meshing.constants == _listed(run)[-1]


def eased(run: Run, statement: Statement) -> Statement:
    """That of the present stage."""
    base = run.meshing.base
    return relaxed(statement, base) if base and PSEUDO_TIME in run.meshing.constants else statement


def has_begun_again(run: Run, solved: Solved, amplification: float) -> bool:
    """From rest in pseudo-time, if Gauss-Newton has collapsed to where the equation is singular."""
    meshing, system = run.meshing, solved.system
    is_found = any(level.error < LOST for level in meshing.levels)
    if is_found or meshing.base or run.state.strategy.warm or PSEUDO_TIME in meshing.constants:
        return False
    is_poor = system.loss > LOST**2 or not system.terms[0].slopes.any()
    return is_poor and amplification > FREE and _relax(run, system.points.statement, None)


def has_moved_on(run: Run, solved: Solved, is_first: bool, place: str) -> bool:
    """Begin another stage, if the latest solve has ended this one or has lost it."""
    meshing, statement = run.meshing, solved.system.points.statement
    is_fit = solved.has_settled and meshing.levels[-1].error < LOST
    is_astray = _is_astray(run, solved)
    if PSEUDO_TIME in meshing.constants:
        return (is_fit or is_astray) and _step_in_pseudo_time(run, solved, is_fit, place)
    if is_fit:
        return not is_at_target(run) and _accept(run)
    may_begin = (is_first or (is_astray and not meshing.base)) and not statement.readings
    if may_begin and (more := _more(solved, meshing.constants[DIFFUSION], is_astray)):
        run.state.stages.clear()
        fresh = {"tree": statement.root, "last": None, "trust": None, "step": Continuation.longest}
        return _begin(run, meshing.constants | {DIFFUSION: more}, **fresh)
    if not is_astray or _reject(run):
        return is_astray
    if cause := too_thin(run, place):
        give_up(run, cause)
        return True
    return not _needs_cells_first(run, statement) and _relax(run, statement, meshing.base)


def too_thin(run: Run, place: str) -> str:
    """The cause, if easier stages have led to a layer that rounding hides."""
    is_thin = bool(run.meshing.solved) and run.meshing.tree.sides.min() < THINNEST
    return f"A layer {place} is too thin for float64. Stretch the coordinate there." * bool(is_thin)


def _needs_cells_first(run: Run, statement: Statement) -> bool:
    """A jump that moves with the fields stalls Gauss-Newton in any wide cell."""
    errors = [level.error for level in run.meshing.levels]
    is_falling = 2 * min(errors) < min(errors[:-USUAL_MESHES], default=math.inf)
    return is_falling and bool(statement.switching_fields)


def _is_astray(run: Run, solved: Solved) -> bool:
    """Whether Gauss-Newton is what has failed, so that smaller cells would not help."""
    errors = [level.error for level in run.meshing.levels]
    if not errors[1:] and not solved.has_settled:
        return True
    if solved.system.points.statement.problem.fits or min(errors) < LOST:
        return False
    if PSEUDO_TIME in run.meshing.constants and errors[-1] > min(errors[:-3], default=math.inf):
        return True
    return (solved.steps > USUAL_STEPS or not solved.has_settled) and not errors[-1] < 1


def _more(solved: Solved, factor: float, is_astray: bool) -> float | None:
    """A factor on diffusion: to match the rest of every equation, or to make it nearly linear."""
    statement, near = solved.system.points.statement, solved.system.weighted.scaling.near
    parts = near.shares[:, statement.equation.diffusive].sum(axis=(1, 2)).mean(axis=1)
    weakest = float(parts.min(initial=1, where=parts > 0))
    if factor == 1 and weakest < WEAK:
        return 1 / weakest
    return factor / WEAK if parts.any() and is_astray and factor < STRONGEST else None


def _listed(run: Run) -> list[dict[str, float]]:
    """The stages that the problem itself asks for."""
    listed = run.setup.problem.stages[-1 if run.state.strategy.warm else 0 :]
    return [stage | {DIFFUSION: 1.0} for stage in listed]


def _path(run: Run) -> Continuation:
    listed, first = _listed(run), (*run.meshing.solved, run.meshing.constants)[0]
    return Continuation([first] * (first != listed[0]) + listed, run.meshing.step)


def _begin(run: Run, constants: dict[str, float], **changes: object) -> bool:
    run.state.meshing = run.meshing.but(constants=constants, levels=(), **changes)
    run.state.stages.append(Stage.of_mesh(constants))
    return True


def _accept(run: Run) -> bool:
    """A stage that needed no finer mesh than the one before is no harder."""
    meshing, stages, sheet = run.meshing, run.state.stages, _finished(run)
    done, ratio = (*meshing.solved, meshing.constants), 1.0
    if stages[1:] and meshing.levels[1:]:
        ratio = stages[-1].mean_residual / (stages[-2].mean_residual or math.nan)
    path = _path(run).adapted(done, ratio) if meshing.solved else _path(run)
    return _begin(run, path.next_stage(done)[0], solved=done, base=sheet, step=path.step)


def _reject(run: Run) -> bool:
    """For a stage half as far from the last, if there is room."""
    solved, base = run.meshing.solved, run.meshing.base
    if not (solved and (nearer := _path(run).rejected([*solved, run.meshing.constants]))):
        return False
    run.state.stages.pop()
    return _begin(run, nearer.next_stage(solved)[0], step=nearer.step, **_from(base))


def _finished(run: Run) -> Sheet:
    stage, sheet = run.state.stages[-1], run.meshing.last
    assert sheet is not None
    run.state.stages[-1] = stage._replace(snapshot=Mosaic(stage.constants, (sheet,)))
    return sheet


def _from(base: Sheet | None) -> dict[str, object]:
    assert base is not None
    return {"tree": base.mesh.tree, "last": base, "base": base, "trust": None}


def _relax(run: Run, statement: Statement, base: Sheet | None) -> bool:
    """Begin pseudo-time towards the next listed stage, from a solved one or from rest."""
    meshing = run.meshing
    if statement.problem.fits or meshing.constants in meshing.solved:
        return False
    goal = next(stage for stage in _listed(run) if stage not in meshing.solved)
    if not (base := base or _rest(statement, goal)):
        return False
    run.state.stages.pop()
    return _begin(run, goal | {PSEUDO_TIME: FIRST}, **_from(base))


def _rest(statement: Statement, constants: dict[str, float]) -> Sheet | None:
    """The plainest function at which all is finite, and the equation keeps its order."""
    points = Collocation(statement, statement.mesh(statement.root), statement.degree, constants)
    orders = np.sum(statement.equation.indices, axis=1)
    degrees = np.broadcast_to(points.network.degrees.sum(axis=1), points.shape)
    plain = (1.0 * (degrees < count) for count in range(3))  # zero, a level and a slope
    for weights in chain(plain, starts(points, None)):
        terms = points.linearised(weights)
        is_finite = all(np.isfinite(array).all() for term in terms for array in term)
        if is_finite and terms[0].slopes[:, orders == orders.max()].any():
            return points.sheet(weights)
    return None


def _step_in_pseudo_time(run: Run, solved: Solved, is_fit: bool, place: str) -> bool:
    """All of them make one stage. The easier a step was for Gauss-Newton, the longer the next."""
    meshing, stages, goal = run.meshing, run.state.stages, dict(run.meshing.constants)
    step = goal.pop(PSEUDO_TIME)
    if is_fit and step > LONGEST:  # the goal counts as solved, so that nothing is tried again
        return _begin(run, goal, solved=(*meshing.solved, goal), base=_finished(run))
    if is_fit:
        step *= 1 if meshing.levels[1:] else AIMED_STEPS / solved.steps
        meshing = meshing.but(base=meshing.last)
    else:
        step, meshing = step / RETREAT, meshing.but(**_from(meshing.base))
    run.state.meshing = meshing.but(constants=goal | {PSEUDO_TIME: step}, levels=())
    stages[-1] = stages[-1]._replace(constants=Stage.of_mesh(run.meshing.constants).constants)
    if step < SHORTEST or stages[-1].loops > MOST_SOLVES:
        give_up(run, _unsteadiness(run, f"run away {place}" if step < SHORTEST else "never settle"))
    return True


def _unsteadiness(run: Run, outcome: str) -> str:
    solved, stated = run.meshing.solved, run.setup.problem.stages[-1] | {DIFFUSION: 1.0}
    nearest = stage_text(solved[-1], stated) if solved else ""
    found = f" The nearest problem that was solved has {nearest}." * bool(nearest)
    return (
        f"In pseudo-time the fields {outcome}, so the problem may have no steady solution.{found} "
        "Check the signs and sizes of its sources, or give init= a solution nearby."
    )
