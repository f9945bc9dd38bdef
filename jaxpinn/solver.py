"""`solve`: from a problem to a judged solution."""

import contextlib
import functools
import itertools
import json
import os
import warnings
from collections.abc import Callable, Hashable, Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import flax.linen as nn

from jaxpinn.backend.devices import few_blas_threads, on_accelerator, precision
from jaxpinn.errors import InputError, StorageError
from jaxpinn.estimators.results import Verdict
from jaxpinn.io.earlier import grants_of, likeness
from jaxpinn.io.identity import differences, identify, is_proven
from jaxpinn.io.workdir import FLAGS, IDENTITY, Workdir, read_identity, read_record
from jaxpinn.loss.space import Setup
from jaxpinn.pde.diagnosis import single_precision
from jaxpinn.pde.problem import Problem
from jaxpinn.recipes import Recipe, recipe_name
from jaxpinn.reporting import report
from jaxpinn.reporting.progress import Display
from jaxpinn.solution import Solution, outline
from jaxpinn.training.answers import judge_stored, verdict_of
from jaxpinn.training.budget import Budget, Clock
from jaxpinn.training.driver import deferred_signals, drive
from jaxpinn.training.options import Options, checked_seed
from jaxpinn.training.run import Run
from jaxpinn.training.stages import continuation
from jaxpinn.training.starting import first_state, take_over
from jaxpinn.training.state import Account, Json, Record

type Earlier = Solution | str | os.PathLike | None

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
    tolerance: float | None = None,
    stop_at: float | None = None,
    time_limit: float | None = None,
    init: Earlier = None,
    replay: Earlier = None,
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
        tolerance: The relative error within which the answer counts as converged: 1e-3, or a
            larger `stop_at`.
        stop_at: End as soon as the estimated error is below this.
        time_limit: Seconds for the whole solve; without one, training ends when progress does.
        init: An earlier solution, or its folder, whose networks to start from.
        replay: An earlier solution of this same call, or its folder. Its work is repeated to the
            same bits, however long that takes.
        workdir: A folder for checkpoints, the history, plots and `result.json`.
        dtype: "float64" (the default, except on a TPU) or "float32".
        progress: Whether to show progress; by default, in a terminal or a notebook.
        callback: Called with the solution so far, about once a second.
        **settings: Any other field of `Recipe`, such as `width` or `budget`. `optimiser` and
            `sampler` take objects of your own.
    """
    training = {"recipe": recipe, "method": method, "network": network, "gpinn": gpinn}
    limits = {"tolerance": tolerance, "stop_at": stop_at, "time_limit": time_limit, "dtype": dtype}
    others = {"init": init, "replay": replay, "progress": progress, "callback": callback}
    return _solve(
        problem, {checked_seed(seed): workdir}, None, **training, **limits, **others, **settings
    )[0]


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
    init: Earlier = None,
    replay: Earlier = None,
    **given: Any,
) -> list[Solution]:
    options = Options(problem, **given)
    clock = Clock(options.time_limit if replay is None else float("inf"))
    with precision(options.dtype), few_blas_threads(), contextlib.ExitStack() as stack:
        if options.dtype == "float64" and (notice := single_precision(options.problem)):
            warnings.warn(notice, stacklevel=3)
        seeds = _Seeds(*_as_saved(problem, options, given, folders), folders)
        seeds.start(clock, _record_of("init", init), _record_of("replay", replay))
        signals = stack.enter_context(deferred_signals())
        top = seeds.claim(stack, parent)
        if flagfile:
            (top or seeds.workdirs[0]).write(FLAGS, flagfile)
        runs = seeds.runs
        clock.resume(max((run.state.account for run in runs), key=lambda account: account.seconds))

        def on_pause() -> None:
            records = seeds.records()
            display.update(records[0].state)
            for record in records if callback else ():
                callback(seeds.solution(record))  # type: ignore[misc]

        together = len(runs) > 1 and (on_accelerator() if vectorise is None else vectorise)
        with Display(progress, len(continuation(runs[0]).listed), clock.limit) as display:
            finished = drive(runs, signals, together, on_pause, seeds.checkpoint)
        clock.read()
        solutions = [seeds.solution(record) for record in seeds.records(finished)]
        _write(solutions, seeds.workdirs, top)
    return solutions


class _Statement(NamedTuple):
    options: Options
    setup: Setup
    identity: Json


def _as_saved(
    problem: Problem, options: Options, given: Mapping[str, Any], folders: Mapping[int, Any]
) -> _Statement:
    """A built-in problem's run goes on as that problem was stated when the run began."""
    first, (seed, folder) = _stated(options), next(iter(folders.items()))
    if not (
        problem.builtin and folder and ((path := Path(folder).expanduser()) / IDENTITY).exists()
    ):
        return first
    saved = read_identity(path)
    others = list(problem.statements(recipe_name(options.recipe)))[1:]
    for found in itertools.chain([first], (_stated(Options(other, **given)) for other in others)):
        if not any(differences(saved, found.identity | {"seed": seed}, options.dtype)):
            return found
    return first


def _stated(options: Options) -> _Statement:
    problem, recipe, gpinn, dtype = options.problem, options.recipe, options.gpinn, options.dtype
    setup = Setup(problem, recipe, options.network, gpinn, dtype)
    identity = identify(problem, recipe, setup.model if options.network else None, gpinn, dtype)
    if identity["problem"]["traces"] and not options.network:
        stated = identity | {
            "problem": identity["problem"] | {"probes": list(identity["problem"]["probes"])}
        }
        stated |= {"constants": list(identity["constants"]), "curriculum": None}
        conditions = [term.names for term in setup.formulation.conditions]
        formulation = conditions, setup.formulation.periodic, list(setup.formulation.carried)
        setup.programs = _programs_of(json.dumps([stated, formulation]))
    return _Statement(options, setup, identity)


@functools.lru_cache(1)
def _programs_of(statement: str) -> dict[Hashable, Any]:
    """Those of the last solve are kept, so that one with other constants compiles nothing."""
    return {}


def _record_of(name: str, given: Earlier) -> Record | None:
    if given is None or isinstance(given, Solution):
        return given and given.record
    if not isinstance(given, str | os.PathLike):
        raise InputError(f"{name} must be a Solution, or the folder of one; got {given!r}.")
    return read_record(given)


class _Seeds:
    """The runs of one solve, which share their programs, and the folder of each."""

    def __init__(
        self, options: Options, setup: Setup, identity: Json, folders: Mapping[int, Any]
    ) -> None:
        self.options, self.setup, self.identity, self.folders = options, setup, identity, folders
        self.outline = outline(setup.problem, setup.model)
        self.runs: list[Run] = []
        self.workdirs: list[Workdir] = []

    def start(self, clock: Clock, init: Record | None, replay: Record | None) -> None:
        for seed in self.folders:
            script = replay and grants_of(replay, self.identity | {"seed": seed}, warm=bool(init))
            budget = Budget(clock, Account(), script)
            state = first_state(self.setup, seed, budget)
            self.runs.append(
                run := Run(self.setup, state, budget, self.options.tolerance, self.options.stop_at)
            )
            if init:
                take_over(run, init.state, *likeness(init, self.identity, self.outline))

    def claim(self, stack: contextlib.ExitStack, parent: Any) -> Workdir | None:
        """Lock the folders and resume from them. Returns the one that holds an ensemble's."""
        whole = self.identity | {"seeds": list(self.folders)}
        top = stack.enter_context(Workdir(parent, whole)) if parent else None
        for number, (seed, folder) in enumerate(self.folders.items()):
            if folder is not None:
                workdir = stack.enter_context(Workdir(folder, self.identity | {"seed": seed}))
                self.workdirs.append(workdir)
                if saved := workdir.resume():
                    self.runs[number] = self._resumed(self.runs[number], saved, workdir)
        return top

    def records(self, finished: bool = False) -> list[Record]:
        records = []
        for seed, run in zip(self.folders, self.runs, strict=True):
            state, clock = run.state.copy(), run.budget.clock
            state.account.seconds, state.account.compiling = clock.now, clock.compiling
            state.scorer, points = (
                self.setup.scorer,
                state.partition.networks.cell.interior.shape[1],
            )
            state.stages[-1] = state.stages[-1]._replace(points=points)
            verdict = verdict_of(run) if finished else UNFINISHED
            records.append(Record(self.identity | {"seed": seed}, self.outline, state, verdict))
        return records

    def checkpoint(self) -> None:
        for workdir, record in zip(self.workdirs, self.records(), strict=False):
            workdir.save_in_background(record)

    def solution(self, record: Record) -> Solution:
        return Solution(record, self.setup.problem.scope, self.setup.model)

    def _resumed(self, fresh: Run, saved: Record, workdir: Workdir) -> Run:
        state, self.setup.scorer = saved.state, saved.state.scorer
        budget = Budget(fresh.budget.clock, state.account, fresh.budget.script)
        run = Run(self.setup, state, budget, fresh.tolerance, fresh.stop_at)
        if not is_proven(saved.identity["problem"], self.identity["problem"]):
            if not judge_stored(run, strictly=True):
                raise workdir.another_run(["its answer does not satisfy this problem"])
        elif state.answer and state.answer.verdict.tolerance != run.tolerance:
            judge_stored(run, strictly=False)
        return run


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
