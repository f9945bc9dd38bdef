"""The runs of one solve: beginning them, resuming them from their folders, and saving them."""

import contextlib
import functools
import itertools
import logging
from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from jaxpinn.estimators.results import Verdict
from jaxpinn.io.earlier import grants_of, likeness
from jaxpinn.io.identity import differences, family, identify, is_proven, outline
from jaxpinn.io.workdir import IDENTITY, Workdir, read_identity
from jaxpinn.loss.space import Setup
from jaxpinn.pde.problem import Problem
from jaxpinn.recipes import recipe_name
from jaxpinn.training.answers import judge_stored
from jaxpinn.training.budget import Budget, Clock
from jaxpinn.training.endings import verdict_of
from jaxpinn.training.meshing import begin_on_mesh
from jaxpinn.training.options import Options
from jaxpinn.training.run import Run
from jaxpinn.training.starting import first_state, take_over
from jaxpinn.training.state import Account, Json, Record

UNFINISHED = Verdict(
    "interrupted", "Training was cut short. Repeat the run in its workdir to go on."
)

logger = logging.getLogger("jaxpinn")


class Stated(NamedTuple):
    options: Options
    setup: Setup
    identity: Json


def as_saved(
    problem: Problem, options: Options, given: Mapping[str, Any], folders: Mapping[int, Any]
) -> Stated:
    """A run goes on as its problem was stated when the run began."""
    first, (seed, folder) = _stated(options), next(iter(folders.items()))
    is_restated = problem.builtin or options.problem.fields.fluxes
    if not (is_restated and folder and ((path := Path(folder).expanduser()) / IDENTITY).exists()):
        return first
    saved, others = read_identity(path), problem.statements(recipe_name(options.recipe))
    restated = (_stated(Options(other, **given, as_stated=True)) for other in others)
    for found in itertools.chain([first], restated):
        if not any(differences(saved, found.identity | {"seed": seed}, options.dtype)):
            return found
    return first


def _stated(options: Options) -> Stated:
    problem, recipe, gpinn, dtype = options.problem, options.recipe, options.gpinn, options.dtype
    key = None if options.network else family(problem, recipe, gpinn, dtype)
    kept = _kept_for(key) if key else {}
    problem = problem.with_terms_of(kept.setdefault(Problem, problem))
    setup = Setup(problem, recipe, options.network, gpinn, dtype)
    found = setup.formulation
    names = tuple(term.names for term in found.conditions)
    setup.programs = kept.setdefault((names, found.periodic, *found.carried), {})
    identity = identify(problem, recipe, setup.model if options.network else None, gpinn, dtype)
    return Stated(options, setup, identity)


@functools.lru_cache(1)
def _kept_for(family: str) -> dict[Hashable, Any]:
    """The last solve's terms and programs, so that one with other constants compiles nothing."""
    return {}


class Seeds:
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
            identity = self.identity | {"seed": seed}
            script = grants_of(replay, identity, bool(init)) if replay else None
            budget = Budget(clock, Account(), script)
            state = first_state(self.setup, seed, budget)
            run = Run(self.setup, state, budget, self.options.tolerance, self.options.stop_at)
            self.runs.append(run)
            begin_on_mesh(run, init.state if init else None, self.options.wants_cells)
            if init and init.state.is_on_mesh and not state.meshing:
                logger.warning("init was solved on cells, so this network starts without it.")
            elif init:
                alike, state.strategy.warm = likeness(init, self.identity, self.outline), True
                if not state.meshing:
                    take_over(run, init.state, *alike)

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
            state.scorer = self.setup.scorer
            if not state.is_on_mesh and state.stages:
                points = state.partition.networks.cell.interior.shape[1]
                state.stages[-1] = state.stages[-1]._replace(points=points)
            verdict = verdict_of(run) if finished else UNFINISHED
            records.append(Record(self.identity | {"seed": seed}, self.outline, state, verdict))
        return records

    def checkpoint(self) -> None:
        for workdir, record in zip(self.workdirs, self.records(), strict=False):
            workdir.save_in_background(record)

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
