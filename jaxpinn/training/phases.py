"""Optimiser phases: putting them on the agenda, and carrying them out a piece at a time."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from jaxpinn.descent import Descent, Stop
from jaxpinn.devices import agreed
from jaxpinn.objective import Batch
from jaxpinn.training.programs import Phase
from jaxpinn.training.run import TASKS, Run, task

PAUSE_SECONDS = 0.5  # between returns to the host, for signals, checkpoints and the display
RECORD_STEPS = 250
SMALL_WORK = 2e8  # weights² x points


def optimise(run: Run, optimiser: str, steps: int, deadline: float) -> None:
    """The one entry of the agenda that `advance` carries out, since it takes time."""


@task
def train(run: Run, in_loop: bool, fraction: float = 1.0, first: int = 0) -> None:
    """The recipe's phases in turn, within a fraction of what remains of the share of time."""
    if phases := run.recipe.phases(in_loop)[first:]:
        part = fraction / len(phases)
        deadline = run.share(part, run.state.share_ends)
        rest = (fraction - part) / (1 - part) if part < 1 else 0
        run.then([optimise, *phases[0], deadline], [train, in_loop, rest, first + 1])


@task
def loop(run: Run, count: int) -> None:
    """Refine the points, if the method does, and train; `count` times, or while there is time."""
    if count and run.has_time:
        if run.method.refinement:
            run.refine()
            run.state.stages[-1].loops += 1
        run.then([train, True], [loop, count - 1])


@dataclass
class Job:
    """A phase in progress."""

    run: Run
    phase: Phase
    batch: Batch
    descent: Descent
    steps: int
    deadline: float

    @property
    def kind(self) -> tuple:
        """Jobs of one kind can run as one vectorised program."""
        return self.phase, tuple(leaf.shape for leaf in jax.tree.leaves(self.batch))

    def until(self) -> int:
        done = int(self.descent.steps)
        seconds = min(PAUSE_SECONDS, self.deadline - self.run.state.seconds)
        affordable = max(int(seconds / self.phase.pace), 1) if self.phase.pace else 1
        return min(self.steps, done + affordable, (done // RECORD_STEPS + 1) * RECORD_STEPS)


def next_job(run: Run) -> Job | None:
    """Carry out the quick tasks up to the next phase; None when the run is over."""
    state = run.state
    if state.failure:
        return None
    while state.agenda and state.agenda[0][0] != optimise.__name__:
        name, *arguments = state.agenda.pop(0)
        TASKS[name](run, *arguments)
    if not state.agenda:
        return None
    optimiser, steps, deadline = state.agenda[0][1:]
    phase = run.programs.phase(optimiser, state.size, state.windowed, _is_brief(run, optimiser))
    batch = run.batch()
    initial = run.window.params, batch, run.cast(run.window.damping)
    if state.descent is None:
        descent = phase.start(*initial)
        state.descent = jax.tree.leaves(descent)
    else:
        structure = jax.tree.structure(jax.eval_shape(phase.start, *initial))
        descent = jax.tree.unflatten(structure, state.descent)
    return Job(run, phase, batch, descent, steps, deadline)


def postpone(run: Run, now: float) -> None:
    """Charge the time since the last pause, which went on compiling, to all shares alike."""
    state = run.state

    def later(deadline: float) -> float:
        if not state.seconds < deadline < run.time_limit:
            return deadline
        part = (deadline - state.seconds) / (run.time_limit - state.seconds)
        return now + part * (run.time_limit - now)

    state.share_ends = later(state.share_ends)
    if state.agenda and state.agenda[0][0] == optimise.__name__:
        state.agenda[0][-1] = later(state.agenda[0][-1])


def advance(jobs: Sequence[Job], lanes: int) -> None:
    """Take some steps of jobs of one kind. With several `lanes`, vectorise them, padded to that."""
    phase, began = jobs[0].phase, time.perf_counter()
    work = [(job.descent, job.batch, np.int32(job.until())) for job in jobs]
    if lanes == 1:
        results = jax.block_until_ready([phase.descend(*arguments) for arguments in work])
    else:
        work += [(*work[0][:2], np.int32(0))] * (lanes - len(work))
        stacked = jax.tree.map(lambda *leaves: np.stack(leaves), *jax.device_get(work))
        together = jax.device_get(phase.descend_together(*stacked))
        results = [jax.tree.map(lambda a, i=i: a[i], together) for i in range(len(jobs))]
    (seconds,) = agreed(time.perf_counter() - began)
    taken = [_accept(job, result, seconds) for job, result in zip(jobs, results, strict=True)]
    phase.pace = seconds / max(*taken, 1)


def _is_brief(run: Run, optimiser: str) -> bool:
    small = run.model.size**2 * len(run.window.points[0].weight) < SMALL_WORK
    return optimiser == "gauss_newton" and (small or run.hurried)


def _accept(job: Job, descent: Descent, seconds: float) -> int:
    state, window = job.run.state, job.run.window
    taken = int(descent.steps) - int(job.descent.steps)
    window.params, window.loss = np.asarray(descent.params), float(descent.loss)
    state.descent = jax.tree.leaves(descent)
    state.steps += taken
    stop = Stop(int(descent.stop))
    if not stop and int(descent.steps) >= job.steps:
        stop = Stop.STEPS_SPENT
    elif not stop and job.phase.pace and state.seconds + seconds >= job.deadline:
        stop = Stop.TIME_SPENT
    if stop or int(descent.steps) % RECORD_STEPS == 0:
        state.history.append(_record(job, stop, state.seconds + seconds))
    if stop == Stop.NON_FINITE:
        state.failure = _name_the_non_finite(job, getattr(descent.inner, "params", descent.params))
    if stop:
        window.damping = float(getattr(descent.inner, "damping", window.damping))
        state.descent = None
        state.agenda.pop(0)
    return taken


def _record(job: Job, stop: Stop, seconds: float) -> dict[str, Any]:
    state, window = job.run.state, job.run.window
    return {
        "step": state.steps,
        "seconds": round(seconds, 3),
        "stage": len(state.stages) - 1,
        "loop": state.stages[-1].loops,
        "window": state.active,
        "weights": window.params.size,
        "points": int(np.count_nonzero(window.points[0].weight)),
        "optimiser": job.phase.optimiser.name,
        "loss": window.loss if math.isfinite(window.loss) else None,
        "stop": stop.name.lower() if stop else None,
    }


def _name_the_non_finite(job: Job, last: Any) -> str:
    """Find the first term whose residual, or else whose slope, is not a number."""
    objective = job.phase.objective

    @jax.jit
    def finite(params: Any) -> list[jax.Array]:
        return objective.finite_rows(params, job.batch)

    for params in job.run.window.params, np.asarray(last):
        for term, points, fine in zip(
            objective.terms, job.batch.points, finite(params), strict=True
        ):
            for residual, point in np.argwhere(~np.asarray(fine))[:1]:
                where = job.run.problem.domain.point_text(points.coords[:, -1, point])
                return f"The term {term.names[residual]!r} or its slope is not finite at {where}"
    return f"The loss of the terms {[term.names[0] for term in objective.terms]} overflowed"
