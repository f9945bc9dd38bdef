"""The adaptive loop on a mesh: solve, estimate, mark and refine, with all its cells at once."""

import functools
import logging
from types import ModuleType

import numpy as np

from jaxpinn.adaptivity.continuation import Continuation
from jaxpinn.adaptivity.meshing import Ending, Meshing, needs_mesh, obstacle
from jaxpinn.backend.devices import few_blas_threads
from jaxpinn.errors import InputError
from jaxpinn.estimators.indicators import Indicators, indicators_of
from jaxpinn.estimators.witnesses import stated_witnesses
from jaxpinn.loss.pointwise import DIFFUSION
from jaxpinn.loss.statement import Statement
from jaxpinn.optimisers.mesh_newton import Solved
from jaxpinn.pde.viscosity import VISCOSITY
from jaxpinn.training import mesh_fitting, mesh_marching, mesh_shocks, mesh_steady
from jaxpinn.training.answers import is_accurate_enough
from jaxpinn.training.mesh_solving import charge, count_loop, give_up
from jaxpinn.training.mesh_warming import warm_start
from jaxpinn.training.options import TOLERANCE
from jaxpinn.training.run import Run, Work
from jaxpinn.training.state import Stage, State

COMPILING_SECONDS = 10  # that the programs of a trained network take
SINGULAR = "The equations on the cells are singular."

logger = logging.getLogger("jaxpinn")


def adapt_mesh(run: Run) -> Work[None]:
    """A steady problem is solved on ever finer meshes. One in time is marched, ever more finely."""
    stated = functools.cache(functools.partial(Statement, run.setup))
    witnesses = stated_witnesses(stated(False))

    def estimate(solved: Solved) -> Indicators:
        """Each cell's residual on fresh points, and at any narrow feature."""
        count_loop(run, solved)
        return indicators_of(solved.system, witnesses)

    while run.meshing.ending is Ending.NOT_YET and not is_accurate_enough(run):
        statement = stated(VISCOSITY in run.meshing.constants)
        scheme = _scheme_for(statement)
        if (goal := scheme.next_goal(run, statement)) is None:
            return
        try:
            with np.errstate(all="ignore"), few_blas_threads(1):
                # SOLVE from the function on the mesh before, ESTIMATE, MARK and REFINE.
                solved = scheme.advance(run, statement, goal, estimate)
                if scheme is mesh_marching:
                    mesh_shocks.watch(run, solved)
            charge(run, solved)
            del solved  # and its factors, before the next are made
        except (FloatingPointError, np.linalg.LinAlgError) as cause:
            logger.debug("The mesh is given up. %s", cause)
            give_up(run, str(cause) if isinstance(cause, FloatingPointError) else SINGULAR)
        yield None


def _scheme_for(statement: Statement) -> ModuleType:
    if statement.time is None:
        return mesh_fitting if statement.problem.fits else mesh_steady
    return mesh_shocks if statement.is_viscous else mesh_marching


def begin_on_mesh(run: Run, earlier: State | None, is_wanted: bool) -> None:
    """If a mesh suits. It starts from the answer of an `earlier` solve that had a mesh."""
    setup, state, problem = run.setup, run.state, run.setup.problem
    insists, is_marched = setup.recipe.cells == "always", bool(setup.formulation.carried)
    reason = obstacle(setup) if is_wanted else "options that are for training a network"
    if reason and insists:
        raise InputError(f"cells='always' cannot solve a problem with {reason}.")
    if reason and (need := needs_mesh(setup)):
        raise InputError(f"Only a mesh can fit {need}, and a mesh cannot take {reason}.")
    if reason:
        return
    root, first = Statement(setup).root, problem.stages[-is_marched]
    state.meshing = Meshing(root, first | {DIFFUSION: 1.0})
    if {np.size(values) for values in problem.curriculum.values()} == {1}:
        state.meshing = state.meshing.but(step=Continuation.longest)
    if earlier and earlier.is_on_mesh:
        state.meshing = warm_start(run, earlier)
    state.stages.append(Stage.of_mesh(state.meshing.constants))


def pass_on(run: Run) -> None:
    """To a trained network, if no mesh has found the answer and there is time to compile one."""
    answer = run.state.answer
    has_digits = answer and answer.error < TOLERANCE  # which a network would not add to
    if (
        run.meshing.ending is Ending.LOST
        and not has_digits
        and not needs_mesh(run.setup)
        and (not run.meshing.sheets or run.budget.has_seconds(COMPILING_SECONDS))
    ):
        emptied = dict.fromkeys(["last", "trust", "base", "march"])
        run.state.meshing = run.meshing.but(ending=Ending.PASSED_ON, **emptied)
        run.state.stages.clear()
        run.state.strategy.warm = False
