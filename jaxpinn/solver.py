"""`solve`: from a problem to a judged solution."""

import contextlib
import copy
import os
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import repeat
from pathlib import Path
from typing import Any

import flax.linen as nn

from jaxpinn import report
from jaxpinn.devices import agreed, few_blas_threads, on_accelerator, precision
from jaxpinn.diagnosis import single_precision
from jaxpinn.errors import InputError, StorageError
from jaxpinn.identity import identify, is_proven
from jaxpinn.options import Options, checked_seed
from jaxpinn.problem import Problem
from jaxpinn.progress import Display
from jaxpinn.recipes import Recipe
from jaxpinn.solution import Solution, outline
from jaxpinn.state import Record, Verdict
from jaxpinn.training.curriculum import new_run
from jaxpinn.training.driver import Clock, conclude, deferred_signals, drive
from jaxpinn.training.judgement import still_holds
from jaxpinn.training.programs import Programs
from jaxpinn.training.run import Run
from jaxpinn.training.staging import stages_of
from jaxpinn.workdir import FLAGS, Workdir

UNFINISHED = Verdict(
    "interrupted", "Training was cut short. Repeat the run in its workdir to go on."
)


def solve(
    problem: Problem,
    *,
    recipe: str | Recipe = "fast",
    method: str | None = None,
    network: nn.Module | None = None,
    gpinn: float | Mapping[str, float] = 0.0,
    seed: int = 0,
    tolerance: float = 1e-3,
    time_limit: float | None = None,
    workdir: str | os.PathLike | None = None,
    dtype: str | None = None,
    progress: bool | None = None,
    callback: Callable[[Solution], None] | None = None,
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
        tolerance: The relative error within which the answer counts as converged.
        time_limit: Seconds for the whole solve; without one, training ends when progress does.
        workdir: A folder for checkpoints, the history, plots and `result.json`.
        dtype: "float64" (the default, except on a TPU) or "float32".
        progress: Whether to show progress; by default, in a terminal or a notebook.
        callback: Called with the solution so far, about twice a second.
        **settings: Any other field of `Recipe`, such as `width` or `budget`.
    """
    training = {"recipe": recipe, "method": method, "network": network, "gpinn": gpinn}
    limits = {"tolerance": tolerance, "time_limit": time_limit, "dtype": dtype}
    options = {"progress": progress, "callback": callback, **training, **limits, **settings}
    return _solve(problem, {checked_seed(seed): workdir}, None, **options)[0]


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
    callback: Callable[[Solution], None] | None = None,
    vectorise: bool | None = None,
    flagfile: str | None = None,
    **given: Any,
) -> list[Solution]:
    options = Options(problem, **given)
    clock = Clock(options.time_limit)
    with precision(options.dtype), few_blas_threads(), contextlib.ExitStack() as stack:
        if options.dtype == "float64" and (notice := single_precision(options.problem)):
            warnings.warn(notice, stacklevel=3)
        seeds = _Seeds(options, folders)
        signals = stack.enter_context(deferred_signals())
        top = seeds.claim(stack, parent)
        if flagfile:
            (top or seeds.workdirs[0]).write(FLAGS, flagfile)
        runs = seeds.runs
        clock.origin -= max(run.state.seconds for run in runs)

        def on_pause() -> None:
            display.update(runs[0].state)
            if callback:
                for record in seeds.records():
                    callback(seeds.solution(copy.deepcopy(record)))

        together = len(runs) > 1 and (on_accelerator() if vectorise is None else vectorise)
        with Display(progress, len(stages_of(runs[0])), clock.limit) as display:
            drive(runs, clock, signals, together, on_pause, seeds.checkpoint)
            seeds.checkpoint()
            verdicts = conclude(runs, clock, signals, options.tolerance, display.update)
        _stop_the_clock(runs, clock)
        solutions = [seeds.solution(record) for record in seeds.records(verdicts)]
        _write(solutions, seeds.workdirs, top)
    return solutions


class _Seeds:
    """The runs of one solve, which share their programs, and the folder of each."""

    def __init__(self, options: Options, folders: Mapping[int, Any]) -> None:
        self.problem, self.folders = options.problem, folders
        programs = Programs(
            self.problem, options.recipe, options.network, options.gpinn, options.dtype
        )
        self.model = programs.template
        own_model = self.model if options.network else None
        self.identity = identify(
            self.problem, options.recipe, own_model, options.gpinn, options.dtype
        )
        self.runs = [new_run(programs, seed, options.time_limit) for seed in folders]
        self.workdirs: list[Workdir] = []

    def claim(self, stack: contextlib.ExitStack, parent: Any) -> Workdir | None:
        """Lock the folders and resume from them. Returns the one that holds an ensemble's."""
        whole = self.identity | {"seeds": list(self.folders)}
        top = stack.enter_context(Workdir(parent, whole)) if parent else None
        for run in self.runs:
            if (folder := self.folders[run.seed]) is not None:
                workdir = stack.enter_context(Workdir(folder, self.identity | {"seed": run.seed}))
                self.workdirs.append(workdir)
                if saved := workdir.resume():
                    run.state = saved.state
                    proven = is_proven(saved.identity["problem"], self.identity["problem"])
                    if not proven and not still_holds(run, saved.verdict):
                        raise workdir.another_run(["its answer does not satisfy this problem"])
        return top

    def records(self, verdicts: Sequence[Verdict] = ()) -> list[Record]:
        drawn = outline(self.problem, self.model)
        return [
            Record(self.identity | {"seed": run.seed}, drawn, run.state, verdict)
            for run, verdict in zip(self.runs, verdicts or repeat(UNFINISHED), strict=False)
        ]

    def checkpoint(self) -> None:
        for workdir, record in zip(self.workdirs, self.records(), strict=False):
            workdir.save_in_background(record)

    def solution(self, record: Record) -> Solution:
        return Solution(record, self.problem.scope, self.model)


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
