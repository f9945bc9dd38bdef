"""Natural-parameter continuation: which constants the next stage of a curriculum has."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

Constants = dict[str, float]


@dataclass(frozen=True)
class Continuation:
    """Steps along the listed stages, or between them.

    A step is the logarithm of the largest ratio of constants. After a stage whose difficulty ratio
    (the first paper's εᵢ / εᵢ₋₁) is ρ, the next step is the last times log(`wanted`) / log ρ, as in
    the step control of Allgower and Georg. A stage that is lost is rejected, for one half as far.
    """

    listed: Sequence[Constants]
    step: float = math.inf  # an endless one reaches the next listed stage at once

    wanted: ClassVar = 4.0  # a ratio that one round of training makes up
    shortest: ClassVar = math.log(1.15)  # shorter steps cost more than training on would
    longest: ClassVar = math.log(3)  # longer ones lose a layer that narrows with the constant

    def started(self) -> Self:
        """For a path of which only the two ends are given."""
        return replace(self, step=math.log(2))

    def next_stage(self, solved: Sequence[Constants]) -> tuple[Constants, int]:
        """Its constants, and about how many stages are left with it."""
        goal, *later = [stage for stage in self.listed if stage not in solved]
        if not solved:
            return goal, 1 + sum(self._steps(goal, stage) for stage in later[:1]) + len(later[1:])
        if (count := self._steps(solved[-1], goal)) == 1:
            return goal, 1 + len(later)
        between = {name: _towards(solved[-1][name], end, 1 / count) for name, end in goal.items()}
        return between, count + len(later)

    def adapted(self, stages: Sequence[Constants], ratio: float) -> Self:
        """After the last of the stages, whose difficulty ratio is given."""
        if math.isinf(self.step) or not ratio > 0:
            return self
        factor = math.log(self.wanted) / math.log(ratio) if ratio > 1 else math.inf
        step = self._last_step(stages) * min(max(factor, 2**-0.5), 2**0.5)
        return replace(self, step=min(max(step, self.shortest), self.longest))

    def rejected(self, stages: Sequence[Constants]) -> Self | None:
        """After giving up the last of the stages; None if there is no room for a nearer one."""
        step = self._last_step(stages) / 2
        return replace(self, step=step) if step >= self.shortest else None

    def _last_step(self, stages: Sequence[Constants]) -> float:
        return self._distance(stages[-2], stages[-1]) if stages[1:] else 0.0

    def _steps(self, start: Constants, goal: Constants) -> int:
        return max(math.ceil((self._distance(start, goal) - self.shortest) / self.step), 1)

    def _distance(self, start: Constants, end: Constants) -> float:
        """A constant that passes through zero has no ratio; its whole path counts as two steps."""
        first, last = self.listed[0], self.listed[-1]
        return max(
            abs(math.log(end[name] / value))
            if value * end[name] > 0
            else 2 * self.longest * abs((end[name] - value) / ((last[name] - first[name]) or 1))
            for name, value in start.items()
        )


def _towards(start: float, goal: float, share: float) -> float:
    return start * (goal / start) ** share if start * goal > 0 else start + share * (goal - start)
