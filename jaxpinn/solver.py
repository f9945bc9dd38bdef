"""`solve`: from a problem to a judged solution."""

import os
import warnings
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import flax.linen as nn
import numpy as np

from jaxpinn.backend.capacity import agreed_capacity, assuming, capacity
from jaxpinn.backend.devices import few_blas_threads, precision
from jaxpinn.backend.notices import mention_an_idle_gpu
from jaxpinn.backend.processes import JointStack, jointly
from jaxpinn.backend.signals import deferred_signals
from jaxpinn.errors import InputError, StorageError
from jaxpinn.io.seeds import Seeds, as_saved
from jaxpinn.io.workdir import FLAGS, Workdir, read_record
from jaxpinn.pde.diagnosis import single_precision
from jaxpinn.pde.problem import Problem
from jaxpinn.recipes import Recipe
from jaxpinn.reporting import report
from jaxpinn.reporting.progress import Display
from jaxpinn.solution import Solution
from jaxpinn.training.budget import Clock
from jaxpinn.training.driver import drive
from jaxpinn.training.options import Options, checked_seed
from jaxpinn.training.stages import continuation
from jaxpinn.training.state import Record

type Earlier = Solution | str | os.PathLike | None
type Callback = Callable[[Solution], Any]


def solve(
    problem: Problem,
    *,
    recipe: str | Recipe = "fast",
    method: str | None = None,
    network: nn.Module | None = None,
    gpinn: float | Mapping[str, float] = 0.0,
    seed: int = 0,
    tolerance: float | None = None,
    stop_at: float | None = None,
    time_limit: float | None = None,
    init: Earlier = None,
    replay: Earlier = None,
    workdir: str | os.PathLike | None = None,
    dtype: str | None = None,
    progress: bool | None = None,
    callback: Callback | None = None,
    **settings: Any,
) -> Solution:
    """Solve a problem. The same call with the same `workdir` resumes.

    Ctrl-C, or interrupting a notebook's cell, returns the solution so far.

    Args:
        problem: What to solve.
        recipe: "fast", "paper", "paper_gpinn", or a `Recipe`.
        method: One of the eight, such as "ced_rard"; by default the recipe's.
        network: A Flax linen module from a point's features to one value for each field.
        gpinn: The weight of the penalty on the residual's gradient, or a dict by coordinate.
        seed: Fixes the initial weights and every point.
        tolerance: The relative error within which the answer counts as converged: 1e-3, or a
            larger `stop_at`.
        stop_at: End as soon as the estimated error is below this.
        time_limit: Seconds for the whole solve; without one, training ends when progress does.
        init: An earlier solution, or its folder, whose networks to start from.
        replay: An earlier solution of this same call, or its folder. Its work is repeated to the
            same bits, however long that takes.
        workdir: A folder for checkpoints, the history, plots and `result.json`.
        dtype: "float64" (the default) or "float32" (the default and the only choice on a TPU).
        progress: Whether to show progress; by default, in a terminal or a notebook.
        callback: Called with the solution so far, whose status is "running": about once a second,
            or after each solve on a mesh. If it returns True, the answer so far is judged and
            returned.
        **settings: Any other field of `Recipe`, such as `width` or `budget`. `optimiser` and
            `sampler` take objects of your own.
    """
    training = {"recipe": recipe, "method": method, "network": network, "gpinn": gpinn}
    limits = {"tolerance": tolerance, "stop_at": stop_at, "time_limit": time_limit, "dtype": dtype}
    others = {"init": init, "replay": replay, "progress": progress, "callback": callback}
    options: dict[str, Any] = {**training, **limits, **others, **settings}
    return _solve(problem, {checked_seed(seed): workdir}, None, **options)[0]


def solve_seeds(
    problem: Problem,
    seeds: Iterable[int],
    *,
    workdir: str | os.PathLike | None = None,
    **options: Any,
) -> list[Solution]:
    """Solve with several seeds at once, vectorised on a fast device. Options are those of `solve`.

    The workdir gets a folder for each seed and a `result.json` with the mean and the deviation.
    `vectorise=True` or `False` overrides the choice by device.
    """
    folders = {checked_seed(seed): workdir and Path(workdir) / f"seed_{seed}" for seed in seeds}
    if not folders:
        raise InputError("Give at least one seed.")
    return _solve(problem, folders, workdir, **options)


def _solve(
    problem: Problem,
    folders: Mapping[int, Any],
    parent: str | os.PathLike | None,
    /,
    *,
    progress: bool | None = None,
    callback: Callback | None = None,
    vectorise: bool | None = None,
    flagfile: str | None = None,
    init: Earlier = None,
    replay: Earlier = None,
    **given: Any,
) -> list[Solution]:
    if not (callback is None or callable(callback)):
        raise InputError(f"callback must be a function of the solution so far; got {callback!r}.")
    with jointly():
        start, script = _record_of("init", init), _record_of("replay", replay)
    is_trained = start is not None and not start.state.is_on_mesh
    given["from_network"] = is_trained or (script is not None and not script.state.meshing)
    given["fluxes"] = start and start.identity["problem"].get("fluxes", ())
    options = Options(problem, **given)
    mention_an_idle_gpu()
    clock = Clock(options.time_limit if replay is None else float("inf"))
    with precision(options.dtype), few_blas_threads(), JointStack() as stack:
        if options.dtype == "float64" and (notice := single_precision(options.problem)):
            warnings.warn(notice, stacklevel=3)
        seeds = Seeds(*as_saved(problem, options, given, folders), folders)
        stack.enter_context(assuming(agreed_capacity(script.outline if script else {})))
        seeds.start(clock, start, script)
        signals = stack.enter_context(deferred_signals())
        top = seeds.claim(stack, parent)
        for workdir in seeds.workdirs[:1]:
            stack.enter_context(assuming(agreed_capacity(workdir.outline)))
        seeds.outline |= capacity().entry
        if flagfile:
            with jointly():
                (top or seeds.workdirs[0]).write(FLAGS, flagfile)
        runs = seeds.runs
        clock.resume(max((run.state.account for run in runs), key=lambda account: account.seconds))

        def solution(record: Record) -> Solution:
            stated = seeds.setup.problem
            return Solution(record, stated.scope, seeds.setup.model, stated.condition_terms)

        def on_pause() -> bool:
            records = seeds.records()
            display.update(records[0].state)
            if callback is None:
                return False
            replies = [callback(_running(solution(record))) for record in records]
            return any(map(_is_true, replies))

        together = len(runs) > 1 and (capacity().is_fast if vectorise is None else vectorise)
        with Display(progress, len(continuation(runs[0]).listed), clock.limit) as display:
            finished = drive(runs, signals, together, on_pause, seeds.checkpoint)
        clock.read()
        solutions = [solution(record) for record in seeds.records(finished)]
        with jointly():  # and none ends before the answer is saved
            _write(solutions, seeds.workdirs, top)
    return solutions


def _running(so_far: Solution) -> Solution:
    """Its record stays that of an interrupted run, which is what saving it must leave."""
    so_far.status, so_far.message = "running", "The solve is under way."
    if best := so_far.record.state.answer:
        so_far.estimated_error = best.verdict.estimated_error
        so_far.residuals = best.verdict.residuals
        so_far.standard_errors |= best.verdict.standard_errors
    return so_far


def _is_true(reply: Any) -> bool:
    """Only a boolean counts, since a lambda may return a count or a line by accident."""
    return reply is True or (getattr(reply, "dtype", None) == np.dtype(bool) and reply.all())


def _record_of(name: str, given: Earlier) -> Record | None:
    if given is None or isinstance(given, Solution):
        return given.record if given else None
    if not isinstance(given, str | os.PathLike):
        raise InputError(f"{name} must be a Solution, or the folder of one; got {given!r}.")
    return read_record(given)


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
