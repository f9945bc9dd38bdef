"""The adaptive loop on a mesh: solve, estimate, mark and refine, with all its cells at once."""

import logging

import numpy as np

from jaxpinn.adaptivity.continuation import Continuation
from jaxpinn.adaptivity.meshing import Ending, Meshing, is_aided, obstacle
from jaxpinn.backend.devices import few_blas_threads
from jaxpinn.errors import InputError
from jaxpinn.estimators.indicators import indicators_of
from jaxpinn.estimators.witnesses import witnesses_of
from jaxpinn.geometry.tree import LEAF, Tree
from jaxpinn.loss.pointwise import DIFFUSION
from jaxpinn.loss.statement import Statement
from jaxpinn.training import mesh_marching, mesh_steady
from jaxpinn.training.answers import is_accurate_enough
from jaxpinn.training.mesh_solving import charge, count_loop, give_up, solve_mesh
from jaxpinn.training.run import Run, Work
from jaxpinn.training.state import Stage, State

COMPILING_SECONDS = 10  # that the programs of a trained network take

logger = logging.getLogger("jaxpinn")


def adapt_mesh(run: Run) -> Work[None]:
    """A steady problem is solved on ever finer meshes. One in time is marched, ever more finely."""
    statement = Statement(run.setup)
    scheme = mesh_steady if statement.time is None else mesh_marching
    witnesses = list(witnesses_of(statement))
    while run.meshing.ending is Ending.NOT_YET and not is_accurate_enough(run):
        if (goal := scheme.next_goal(run, statement)) is None:
            return
        try:
            with np.errstate(all="ignore"), few_blas_threads(1):
                # SOLVE: Gauss-Newton, from the function on the mesh before.
                solved = solve_mesh(run, statement, goal)
                count_loop(run, solved)

                # ESTIMATE: each cell's residual on fresh points, and at any narrow feature.
                found = indicators_of(solved.system, witnesses)

                # MARK and REFINE, which judge the answer too if it is whole.
                scheme.refine(run, solved, found)
            charge(run, solved)
            del solved  # and its factors, before the next are made
        except (FloatingPointError, np.linalg.LinAlgError) as cause:
            logger.debug("The mesh is given up. %s", cause)
            give_up(run, "")  # a trained network will say more
        yield None


def begin_on_mesh(run: Run, earlier: State | None) -> None:
    """If a mesh suits. It starts from a coarse answer of an `earlier` solve that had a mesh."""
    setup, state, problem = run.setup, run.state, run.setup.problem
    insists, is_marched = setup.recipe.cells == "always", bool(setup.formulation.carried)
    if (reason := obstacle(setup)) and insists:
        raise InputError(f"cells='always' cannot solve a problem with {reason}.")
    if reason or (is_aided(setup) and not insists):
        return
    root, first = Tree((LEAF,), len(problem.domain.names)), problem.stages[-is_marched]
    state.meshing = Meshing(root, first | {DIFFUSION: 1.0})
    if {np.size(values) for values in problem.curriculum.values()} == {1}:
        state.meshing = state.meshing.but(step=Continuation.longest)
    if earlier and earlier.meshing and (base := earlier.meshing.base) and not is_marched:
        target = problem.stages[-1] | {DIFFUSION: 1.0}
        origin = earlier.meshing.constants
        solved = (origin,) * (origin != target and origin.keys() == target.keys())
        state.meshing = Meshing(base.mesh.tree, target, base, solved=solved, base=base)
    state.stages.append(Stage.of_mesh(state.meshing.constants))


def pass_on(run: Run) -> None:
    """To a trained network, if no mesh has found the answer and there is time to compile one."""
    is_lost = run.meshing.ending is Ending.LOST
    if is_lost and (not run.meshing.sheets or run.budget.has_seconds(COMPILING_SECONDS)):
        emptied = dict.fromkeys(["last", "trust", "base", "march"])
        run.state.meshing = run.meshing.but(ending=Ending.PASSED_ON, **emptied)
        run.state.stages.clear()
        run.state.strategy.warm = False
