"""Carries runs forward, and between their pieces minds the clock, signals and checkpoints."""

import contextlib
import math
import signal
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from jaxpinn.devices import agreed
from jaxpinn.state import RunState, Verdict
from jaxpinn.training import examination, finishing
from jaxpinn.training.judgement import judge
from jaxpinn.training.phases import Job, advance, next_job, postpone
from jaxpinn.training.run import Run

LONGEST_UNSAVED = 45.0  # seconds
UNSAVED_SHARE = 0.07  # of the run, at most


class Clock:
    """Seconds of the whole solve, earlier attempts included."""

    def __init__(self, limit: float) -> None:
        self.limit = limit
        self.origin = time.perf_counter()

    def __call__(self) -> float:
        return time.perf_counter() - self.origin


@contextlib.contextmanager
def deferred_signals() -> Iterator[list[int]]:
    """Collect SIGINT and SIGTERM instead of stopping at once; a second Ctrl-C does stop.

    SIGTERM is passed on to its former handler afterwards, so a batch job still ends.
    """
    received: list[int] = []
    if threading.current_thread() is not threading.main_thread():
        yield received
        return

    def collect(number: int, frame: Any) -> None:
        if number == signal.SIGINT and number in received:
            raise KeyboardInterrupt
        received.append(number)

    former = {number: signal.signal(number, collect) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield received
    finally:
        for number, handler in former.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)
        if signal.SIGTERM in received:
            signal.raise_signal(signal.SIGTERM)


def drive(
    runs: Sequence[Run],
    clock: Clock,
    signals: list[int],
    together: bool,
    on_pause: Callable[[], None],
    on_checkpoint: Callable[[], None],
) -> None:
    """Train until every run is over, time is up or a signal comes."""
    saved, built = clock(), len(runs[0].programs.built)
    while True:
        now, interrupted = agreed(clock(), bool(signals))
        examining = min(sum(map(examination.expected_seconds, runs)), 0.2 * clock.limit)
        ending = sum(finishing.expected_seconds(run, clock.limit / len(runs)) for run in runs)
        reserve = max(examining, ending)
        for run in runs:
            run.time_limit = clock.limit - reserve
            if len(run.programs.built) > built:
                postpone(run, now)
            run.state.seconds = now
        built = len(runs[0].programs.built)
        if all(run.state.steps for run in runs):
            on_pause()
            due = all(map(finishing.is_due, runs))
            if interrupted or now >= clock.limit - (reserve if due else examining):
                return
            length = now if math.isinf(clock.limit) else max(now, clock.limit / 3)
            if now - saved >= min(UNSAVED_SHARE * length, LONGEST_UNSAVED):
                on_checkpoint()
                saved = now
        kinds: dict[tuple, list[Job]] = defaultdict(list)
        for job in filter(None, map(next_job, runs)):
            kinds[job.kind].append(job)
        if not kinds:
            return
        if together:  # the largest group goes first, so that seeds which drift apart meet again
            advance(max(kinds.values(), key=len), lanes=len(runs))
        else:
            for jobs in kinds.values():
                advance(jobs, lanes=1)


def conclude(
    runs: Sequence[Run],
    clock: Clock,
    signals: list[int],
    tolerance: float,
    show: Callable[[RunState], None],
) -> list[Verdict]:
    """Finish and judge the runs, each in its share of the time left; none if a signal comes."""

    def watch(state: RunState) -> float:
        state.seconds, interrupted = agreed(clock(), bool(signals))
        if interrupted:
            raise InterruptedError
        show(state)
        return state.seconds

    verdicts = []
    try:
        for number, run in enumerate(runs):
            now = watch(run.state)
            deadline = now + (clock.limit - now) / (len(runs) - number)
            verdicts.append(judge(run, tolerance, deadline, watch))
    except InterruptedError:
        return []
    return verdicts
