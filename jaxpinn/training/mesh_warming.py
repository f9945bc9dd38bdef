"""Starting a mesh from what an earlier solve has found."""

from jaxpinn.adaptivity.meshing import Ending, Meshing
from jaxpinn.loss.pointwise import DIFFUSION
from jaxpinn.training.mesh_solving import affordable
from jaxpinn.training.run import Run
from jaxpinn.training.state import State

NEEDLESS = 1e-3  # an earlier error this far below the wanted one is of too fine a mesh
ALIKE = 3.0  # times the earlier error, which the same mesh may have for other constants


def warm_start(run: Run, earlier: State) -> Meshing:
    """On its finest mesh if that is affordable, and otherwise on its first good one."""
    given, answer, meshing = earlier.meshing, earlier.answer, run.meshing
    assert given is not None
    work = given.levels[-1].work if given.levels else given.work
    error = answer.error if answer and answer.verdict.status == "converged" else 0.0
    is_apt = error > NEEDLESS * run.stop_at and ALIKE * work < affordable(run)
    if is_apt and (given.ending is Ending.SPENT or not run.budget.is_limited()):
        meshing = meshing.but(enough=min(ALIKE * error, run.tolerance / ALIKE))
    if run.setup.formulation.carried:
        return meshing
    if not (base := given.base):
        return meshing
    scope = run.setup.problem.scope
    last = given.last if is_apt and given.last else base
    if base.unknowns.size != sum(series.size for series in scope.series):
        guesses = scope.expansions.level(scope.guesses)
        base, last = (sheet._replace(unknowns=guesses) for sheet in (base, last))
    target, origin = run.setup.problem.stages[-1] | {DIFFUSION: 1.0}, given.constants
    solved = (origin,) * (origin != target and origin.keys() == target.keys())
    trust = given.trust if is_apt else None
    return Meshing(
        last.mesh.tree, target, last, trust, solved=solved, base=base, enough=meshing.enough
    )
