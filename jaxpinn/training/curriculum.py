"""The loop of Algorithms 1 to 4, which runs all eight methods.

For each stage: train; measure the mean residual; choose the number of loops; and in each loop
select points by their residual and train again.
"""

import math

import numpy as np

from jaxpinn.errors import InputError
from jaxpinn.methods import scaled_loops
from jaxpinn.model import Frame
from jaxpinn.state import Fitting, RunState, Stage, Window
from jaxpinn.training.calibration import size_fields
from jaxpinn.training.marching import march, settle
from jaxpinn.training.phases import loop, train
from jaxpinn.training.polishing import sweep
from jaxpinn.training.programs import Programs
from jaxpinn.training.run import Run, task
from jaxpinn.training.staging import adapt_stride, next_stage

STAGES_SHARE = 0.85  # of a time limit, at most, when polishing follows


def new_run(programs: Programs, seed: int, time_limit: float) -> Run:
    run = Run(
        programs,
        seed,
        RunState(programs.first_size(programs.recipe.windows > 1, time_limit)),
        time_limit,
    )
    domain, scope, windows = run.problem.domain, run.problem.scope, run.recipe.windows
    offset = np.array([0.0] * scope.outputs + [u.guess for u in scope.unknowns.values()])
    frame = Frame(domain.low, domain.high, offset, np.where(offset, np.abs(offset), 1))
    run.state.windows.append(Window(frame, run.model.initial_params(run.rng()), [], []))
    if windows > 1:
        if not programs.formulation.carried:
            raise InputError(
                "Time windows need an initial-value problem: a derivative in t, no data or "
                "unknowns, and no condition at a later time."
            )
        start, end = domain.bounds["t"]
        run.window.frame = run.window_frame(start, start + (end - start) / windows)
        run.state.windowed = True
    run.then([begin_stage])
    return run


@task
def begin_stage(run: Run) -> None:
    state, recipe = run.state, run.recipe
    constants, ahead = next_stage(run)
    state.stages.append(Stage(constants))
    share = min(STAGES_SHARE if recipe.adaptive else 1, run.window_share)
    state.share_ends = run.share(share / ahead)
    first = sum(steps for _, steps in recipe.phases(in_loop=False))
    later = sum(steps for _, steps in recipe.phases(in_loop=True)) * recipe.loops
    fraction = max(first / max(first + later, 1), 0.5) if run.method.refinement else 1
    run.then([train, False, fraction], [plan_loops], [end_stage])
    if len(state.stages) > 1:
        run.balance()
        return
    if recipe.balance and recipe.optimiser == "gauss_newton":
        state.fitting = Fitting.HELD if run.model.unknowns else Fitting.FREE
        run.then([size_fields])
    run.reset_points()


@task
def plan_loops(run: Run) -> None:
    stages, recipe = run.state.stages, run.recipe
    stages[-1].mean_residual = float(run.select().mean_residual)
    loops = recipe.loops if run.method.refinement else 0
    before = stages[-2].mean_residual if stages[1:] else 0
    ratio = stages[-1].mean_residual / before if before else math.nan
    if run.method.difficulty_aware:
        loops = scaled_loops(loops, ratio, recipe.alpha, recipe.min_loops, recipe.max_loops)
    adapt_stride(run, ratio)
    run.then([loop, loops], *([[settle]] if recipe.adaptive else []))


@task
def end_stage(run: Run) -> None:
    state = run.state
    if run.at_target:
        run.then([march], *([[sweep]] if run.recipe.adaptive else []))
        return
    state.stages[-1].points = run.window.interior.shape[1]
    state.stages[-1].snapshot = state.snapshot()
    run.then([begin_stage])
