"""Carries runs forward, and between their pieces minds signals and checkpoints."""

import itertools
import math
import signal
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence

import jax
import numpy as np

from jaxpinn.backend.capacity import capacity
from jaxpinn.backend.devices import nth
from jaxpinn.backend.processes import gathered, jointly
from jaxpinn.training import rehearsal
from jaxpinn.training.adaptive import adapt
from jaxpinn.training.answers import conclude
from jaxpinn.training.budget import Cost
from jaxpinn.training.foresight import look_ahead
from jaxpinn.training.lanes import kind_of, lane_count, program_for
from jaxpinn.training.meshing import adapt_mesh, pass_on
from jaxpinn.training.paper import curriculum
from jaxpinn.training.run import Job, Run, Work
from jaxpinn.training.starting import begin

UNSAVED_SHARE = 0.07  # of the run
UNSAVED_SECONDS = 1.0, 45.0  # the bounds on that; a solve on a mesh can take less time than a save


def work_of(run: Run) -> Work[None]:
    """All of a run. A replay goes on as often as the run was continued."""
    while True:
        grants = len(run.state.account.grants)
        if run.state.is_on_mesh:
            yield from adapt_mesh(run)
            pass_on(run)
        if not run.state.is_on_mesh:
            run.budget.clock.move_to(capacity())
            rests = run.state.strategy.ended and not (run.stop_at or run.budget.is_limited())
            if not rests and (yield from begin(run)):
                yield from adapt(run) if run.setup.recipe.adaptive else curriculum(run)
            conclude(run)
        is_idle = len(run.state.account.grants) == grants
        if not run.budget.has_script_left or run.state.failure or is_idle:
            return


def drive(
    runs: Sequence[Run],
    signals: list[int],
    together: bool,
    on_pause: Callable[[], bool],
    on_checkpoint: Callable[[], None],
) -> bool:
    """Train and judge every run. False if a signal to any process ends that early.

    If `on_pause` returns True in any, the runs end as they would at a time limit.
    """
    clock, jobs = runs[0].budget.clock, dict[Work[None], Job | None]()
    saved, clock.seeds, vectorised = clock.read(), len(runs), len(runs) if together else 1

    def resume(work: Work[None], result: tuple | None) -> None:
        try:
            jobs[work] = work.send(result)
        except StopIteration:
            jobs.pop(work, None)

    for run in runs:
        resume(work_of(run), None)
    clock.charge(Cost("start", 0, compiling=0), 0)
    while jobs:
        if all(run.state.account.steps for run in runs):
            with jointly():
                is_enough = not clock.is_stopped and on_pause()
            # The largest is SIGTERM's, which is to end every process if it ends one.
            received, stops = gathered(max(signals, default=0), is_enough).max(axis=0)
            if received == signal.SIGTERM:
                signals.append(signal.SIGTERM)
            if received:
                return False
            if stops:
                clock.stop()
            length = clock.now if math.isinf(clock.limit) else max(clock.now, clock.limit / 3)
            if clock.now - saved >= np.clip(UNSAVED_SHARE * length, *UNSAVED_SECONDS):
                on_checkpoint()
                saved = clock.now
        for run in runs:
            look_ahead(run, vectorised)
        groups: dict[Hashable, list[Work[None]]] = defaultdict(list)
        for number, (work, job) in enumerate(jobs.items()):
            groups[kind_of(job) if together and job else number].append(work)
        # The largest group goes first, so that seeds which have drifted apart meet again.
        for group in [max(groups.values(), key=len)] if together else groups.values():
            calls = [job for work in group if (job := jobs[work])]
            if not calls:
                resume(group[0], None)
                continue
            lanes = lane_count(calls[0], vectorised)
            parts = itertools.batched(calls, lanes, strict=False)
            results = [result for part in parts for result in _call(part, lanes)]
            typical = not rehearsal.is_under_way(runs[0].setup)
            clock.charge(calls[0].cost, sum(int(result[-1]) for result in results), typical)
            for work, result in zip(group, results, strict=True):
                resume(work, result)
    return True


def _call(jobs: Sequence[Job], lanes: int) -> list[tuple]:
    program, arguments = program_for(jobs, lanes)
    results = jax.device_get(program(*arguments))
    return [results] if lanes == 1 else [nth(results, number) for number in range(len(jobs))]
