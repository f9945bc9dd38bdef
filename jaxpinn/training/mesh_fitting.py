"""A fit on ever finer meshes of all its space and time, with ever less weight on its readings."""

import logging

import numpy as np

from jaxpinn.adaptivity.emphasising import Emphasising
from jaxpinn.adaptivity.first_mesh import following_readings, holding_waves
from jaxpinn.adaptivity.meshing import Ending
from jaxpinn.adaptivity.stopping import Stopping
from jaxpinn.estimators.fit_error import fit_error
from jaxpinn.estimators.fit_verdict import SLIGHT, judge_fit
from jaxpinn.estimators.posterior import Posterior
from jaxpinn.linalg.mesh_system import System
from jaxpinn.loss.mesh_sizes import without_gauges
from jaxpinn.loss.statement import Statement
from jaxpinn.models.mosaic import Sheet
from jaxpinn.optimisers import mesh_fit
from jaxpinn.optimisers.mesh_newton import Solved
from jaxpinn.training import mesh_steady
from jaxpinn.training.mesh_solving import Estimator, affordable, judged, keep, points_of, starts_of
from jaxpinn.training.mesh_steady import next_goal as next_goal
from jaxpinn.training.run import Run

MOST_REPEATS = 8  # of the fit on one mesh
NEGLIGIBLE = 0.02  # of a standard error; a smaller error of solving is not worth a finer mesh
ROUNDED = 1e-11  # an error that the normal equations of a fit do not reliably improve on

logger = logging.getLogger("jaxpinn")


def advance(run: Run, statement: Statement, goal: float, estimate: Estimator) -> Solved:
    if statement.readings and not run.meshing.last:
        run.state.meshing = run.meshing.but(tree=following_readings(statement))
    meshing, points = run.meshing, points_of(run, statement)
    emphasis = meshing.emphasis or Emphasising().begun(statement, len(points.mesh))
    points = points.but((meshing.last or points).unknowns, emphasis)
    steps = min(mesh_fit.MOST_STEPS, int(2 * affordable(run, late=True) / max(meshing.work, 1)))
    fitted = mesh_fit.fit(points, starts_of(run, points), goal, steps if meshing.last else 0)
    solved, posterior = fitted.solved, Posterior(fitted)
    found, sheet = estimate(solved), _sheet(solved.system)
    following = Emphasising().following(posterior) if statement.readings else emphasis
    logger.debug(
        "%d cells fit %s with %s: %s, pull %.1e, defect %.1e %.1e",
        len(points.mesh),
        sheet.unknowns[:4],
        emphasis,
        solved,
        *posterior.strain,
        solved.system.ripple,
    )
    run.state.meshing = meshing = meshing.but(emphasis=following)

    if not meshing.last and (finer := holding_waves(solved.system)):
        run.state.meshing = meshing.but(tree=finer)
        return solved
    is_settled = solved.has_settled and Emphasising().is_settled(posterior)
    has_time = 2 * meshing.work < affordable(run)
    if not meshing.last or (not is_settled and has_time and meshing.repeats < MOST_REPEATS):
        run.state.meshing = meshing.but(
            last=sheet, trust=points.trust, repeats=meshing.repeats + 1, tree=points.mesh.tree
        )
        return solved

    fit, error = fit_error(posterior, found, meshing.coarser), None
    run.state.meshing = meshing.but(repeats=0, coarser=sheet.unknowns)
    if mesh_steady.is_at_target(run):
        forward, norms = judged(run, statement, (sheet,), fit.tally)
        answer, report = judge_fit(forward, fit, np.array(norms.sizes), run.tolerance)
        logger.debug("%s %s", report.errors, answer.verdict.message)
        best, error = run.state.answer, forward.error
        run.state.answer = best if best and best.verdict.status == "converged" else None
        keep(run, answer)
        has_ripples = statement.is_smoothed or statement.fits_functions
        is_cheap = run.state.account.flops < Stopping.patience / 50 and not has_ripples
        is_final = (
            report.is_within(
                0, NEGLIGIBLE if is_cheap else SLIGHT / 2 * (1 + statement.is_smoothed)
            )
            and is_settled
        )
        is_final &= not len(fit.free) and (answer.error < run.tolerance / 3 or not is_cheap)
        is_exact = answer.error < (run.tolerance / 100 if report.flaws else ROUNDED)
        if is_final or (is_exact and (is_settled or answer.error < ROUNDED)):
            run.state.answer = answer
            run.state.meshing = run.meshing.but(
                last=sheet, base=meshing.base or sheet, trust=points.trust, ending=Ending.SPENT
            )
            return solved
    mesh_steady.refine(run, solved, found, fit.tally, error)
    return solved


def _sheet(system: System) -> Sheet:
    points, weights = system.points, system.weights.copy()
    if gauges := list(points.statement.gauges):
        values = points.grid.values(weights)
        means = points.grid.fit(points.grid.packed(values - without_gauges(points.grid, values)))
        weights[:, gauges] -= means[:, gauges]
    return points.sheet(weights)
