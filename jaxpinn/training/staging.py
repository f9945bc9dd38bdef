"""Which constants the next stage has: the next listed ones, or some on the way to them."""

import math

import numpy as np

from jaxpinn.training.run import Run

Constants = dict[str, float]

FIRST_STRIDE, SHORTEST_STRIDE, LONGEST_STRIDE = math.log(2), math.log(1.15), math.log(3)
WANTED_RATIO = 4.0  # of one stage's mean residual to the last one's
THROUGH_ZERO = math.log(16)  # the length of a whole curriculum that has no ratio


def stages_of(run: Run) -> list[Constants]:
    """Those that the problem lists."""
    return run.problem.stages if run.method.curriculum else run.problem.stages[-1:]


def next_stage(run: Run) -> tuple[Constants, int]:
    """Its constants, and about how many stages are left with it."""
    state, listed = run.state, stages_of(run)
    solved = [stage.constants for stage in state.stages]
    goal, *later = [stage for stage in listed if stage not in solved]
    only_a_start = {np.size(values) for values in run.problem.curriculum.values()} == {1}
    if run.recipe.adaptive and only_a_start and later and not solved:
        state.stride = FIRST_STRIDE
    if not solved:
        return goal, 1 + sum(_strides(run, goal, stage) for stage in later[:1]) + len(later[1:])
    if (count := _strides(run, solved[-1], goal)) == 1:
        return goal, 1 + len(later)
    between = {name: _towards(solved[-1][name], value, 1 / count) for name, value in goal.items()}
    return between, count + len(later)


def adapt_stride(run: Run, ratio: float) -> None:
    """Lengthen or shorten the stride so that the difficulty ratio becomes the wanted one."""
    if math.isfinite(run.state.stride) and ratio > 0:
        factor = math.log(WANTED_RATIO) / max(math.log(ratio), 1e-3)
        stride = last_stride(run) * min(max(factor, 0.6), 1.4)
        run.state.stride = min(max(stride, SHORTEST_STRIDE), LONGEST_STRIDE)


def retreat(run: Run) -> None:
    """Give up a stage, if there is room for one half as far from the last."""
    state, stride = run.state, last_stride(run) / 2
    if stride < SHORTEST_STRIDE or state.windowed or state.misfits:
        return
    state.stages.pop()
    earlier = state.stages[-1].snapshot
    assert earlier is not None
    run.window.frame, run.window.params = earlier.frames[0], earlier.params[0]
    state.descent, state.stride, state.agenda = None, stride, [["begin_stage"]]


def last_stride(run: Run) -> float:
    stages = run.state.stages
    return _distance(run, stages[-2].constants, stages[-1].constants) if stages[1:] else 0.0


def _strides(run: Run, start: Constants, goal: Constants) -> int:
    return max(math.ceil(_distance(run, start, goal) / run.state.stride - 0.2), 1)


def _distance(run: Run, start: Constants, end: Constants) -> float:
    """The largest logarithm of a ratio."""
    first, last = stages_of(run)[0], stages_of(run)[-1]
    return max(
        abs(math.log(end[name] / value))
        if value * end[name] > 0
        else THROUGH_ZERO * abs((end[name] - value) / ((last[name] - first[name]) or 1))
        for name, value in start.items()
    )


def _towards(start: float, goal: float, share: float) -> float:
    return start * (goal / start) ** share if start * goal > 0 else start + share * (goal - start)
