"""`solve`: from a problem to a judged solution."""

import contextlib
import copy
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from numbers import Integral
from pathlib import Path
from typing import Any

import flax.linen as nn
import jax

from jaxpinn import report
from jaxpinn.devices import agreed, few_blas_threads, on_accelerator, precision
from jaxpinn.errors import InputError, StorageError, finite_number, require_choice
from jaxpinn.identity import identify
from jaxpinn.problem import Problem
from jaxpinn.progress import Display
from jaxpinn.recipes import Recipe, recipe_name, resolve
from jaxpinn.solution import Solution, outline
from jaxpinn.state import Record, Verdict
from jaxpinn.training.curriculum import new_run
from jaxpinn.training.driver import Clock, deferred_signals, drive
from jaxpinn.training.judgement import judge
from jaxpinn.training.programs import Programs
from jaxpinn.training.run import Run
from jaxpinn.training.staging import stages_of
from jaxpinn.workdir import FLAGS, Workdir

UNFINISHED = Verdict(
    "interrupted", "Training was cut short. Repeat the run in its workdir to go on."
)


def solve(
    problem: Problem, *, seed: int = 0, workdir: str | os.PathLike | None = None, **options: Any
) -> Solution:
    """Solve a problem. The same call with the same `workdir` resumes.

    Args:
        problem: What to solve.
        seed: Fixes the initial weights and every point.
        workdir: A folder for checkpoints, the history, plots and `result.json`.
        **options: Any of the following, and any field of `Recipe`, such as `method` or `budget`.
            recipe: "fast" (the default), "paper", or a `Recipe`.
            network: A Flax linen module from a point's features to one value for each field.
            gpinn: The weight of the penalty on the residual's gradient, or a dict by coordinate.
            tolerance: The relative error within which the answer counts as converged (1e-3).
            time_limit: Seconds for the whole solve; without one, training ends when progress does.
            dtype: "float64" (the default, except on a TPU) or "float32".
            progress: Whether to show progress; by default, in a terminal or a notebook.
            callback: Called with the solution so far, about twice a second.
    """
    return _solve(problem, {_seed(seed): workdir}, **options)[0]


def solve_seeds(
    problem: Problem,
    seeds: Iterable[int],
    *,
    workdir: str | os.PathLike | None = None,
    **options: Any,
) -> list[Solution]:
    """Solve with several seeds at once, vectorised on an accelerator. Options are those of `solve`.

    The workdir gets a folder for each seed and a `result.json` with the mean and the deviation.
    `vectorise=True` or `False` overrides the choice by device.
    """
    folders = {_seed(seed): workdir and Path(workdir) / f"seed_{seed}" for seed in seeds}
    if not folders:
        raise InputError("Give at least one seed.")
    return _solve(problem, folders, workdir, **options)


def _solve(
    problem: Problem,
    folders: Mapping[int, Any],
    parent: str | os.PathLike | None = None,
    /,
    *,
    recipe: str | Recipe = "fast",
    network: nn.Module | None = None,
    gpinn: float | Mapping[str, float] = 0.0,
    tolerance: float = 1e-3,
    time_limit: float | None = None,
    dtype: str | None = None,
    progress: bool | None = None,
    callback: Callable[[Solution], None] | None = None,
    vectorise: bool | None = None,
    flagfile: str | None = None,
    **settings: Any,
) -> list[Solution]:
    clock = Clock(None if time_limit is None else _positive("time_limit", time_limit))
    tolerance = _positive("tolerance", tolerance)
    dtype = dtype or ("float32" if jax.default_backend() == "tpu" else "float64")
    require_choice("dtype", dtype, ("float64", "float32"))
    if not isinstance(problem, Problem):
        raise InputError(f"solve needs a Problem; got {problem!r}.")
    problem = problem.for_recipe(recipe_name(recipe))
    recipe, weights = resolve(recipe, problem.settings, settings), _gpinn_weights(problem, gpinn)

    with precision(dtype), few_blas_threads(), contextlib.ExitStack() as stack:
        programs = Programs(problem, recipe, network, weights, dtype)
        model = programs.template
        identity = identify(problem, recipe, model if network else None, weights, dtype)
        runs = [new_run(programs, seed, clock.limit) for seed in folders]
        identities = [identity | {"seed": seed} for seed in folders]
        signals = stack.enter_context(deferred_signals())
        top = parent and stack.enter_context(Workdir(parent, identity | {"seeds": list(folders)}))
        workdirs = [
            stack.enter_context(Workdir(folder, own))
            for folder, own in zip(folders.values(), identities, strict=True)
            if folder is not None
        ]
        if flagfile:
            (top or workdirs[0]).write(FLAGS, flagfile)
        for run, workdir in zip(runs, workdirs, strict=False):
            if saved := workdir.resume():
                run.state = saved.state
        clock.origin -= max(run.state.seconds for run in runs)

        def records(verdicts: Sequence[Verdict] = (UNFINISHED,) * len(runs)) -> list[Record]:
            parts = zip(identities, runs, verdicts, strict=True)
            return [Record(own, outline(problem, model), run.state, v) for own, run, v in parts]

        def on_pause() -> None:
            display.update(runs[0].state)
            for record in records() if callback else ():
                callback(Solution(copy.deepcopy(record), problem.scope, model))  # type: ignore[misc]

        def on_checkpoint() -> None:
            for workdir, record in zip(workdirs, records(), strict=False):
                workdir.save_in_background(record)

        together = len(runs) > 1 and (on_accelerator() if vectorise is None else vectorise)
        with Display(progress, len(stages_of(runs[0])), clock.limit) as display:
            interrupted = drive(runs, clock, signals, together, on_pause, on_checkpoint)
            on_checkpoint()
            verdicts = [UNFINISHED if interrupted else judge(run, tolerance) for run in runs]
        _stop_the_clock(runs, clock)
        solutions = [Solution(record, problem.scope, model) for record in records(verdicts)]
        _write(solutions, workdirs, top or None)
    return solutions


def _stop_the_clock(runs: Sequence[Run], clock: Clock) -> None:
    (seconds,) = agreed(clock())
    for run in runs:
        run.state.seconds = seconds
        run.state.stages[-1].points = run.window.interior.shape[1]


def _write(solutions: list[Solution], workdirs: list[Workdir], top: Workdir | None) -> None:
    try:
        pairs = [pair for pair in zip(solutions, workdirs, strict=False) if pair[1].writes]
        for solution, workdir in pairs:
            workdir.save(solution.record)
        results = [report.write(*pair, plots=pair is pairs[0]) for pair in pairs]
        if top and results:
            report.write_ensemble(results, top)
    except StorageError as error:
        error.solution = solutions if top else solutions[0]
        raise


def _seed(seed: Any) -> int:
    if not isinstance(seed, Integral) or int(seed) < 0:
        raise InputError(f"A seed must be a whole number, 0 or more; got {seed!r}.")
    return int(seed)


def _positive(name: str, value: Any) -> float:
    if finite_number(name, value) <= 0:
        raise InputError(f"{name} must be positive; got {value!r}.")
    return float(value)


def _gpinn_weights(problem: Problem, gpinn: float | Mapping[str, float]) -> dict[str, float]:
    names = problem.domain.names
    given = gpinn if isinstance(gpinn, Mapping) else dict.fromkeys(names, gpinn)
    for name, weight in given.items():
        require_choice("coordinate in gpinn", name, names)
        if finite_number("A gpinn weight", weight) < 0:
            raise InputError(f"A gpinn weight must not be negative; got {weight!r}.")
    return {name: float(given[name]) for name in names if given.get(name)}
