"""One seed's run: what is solved, how far that has come, and the time that it may spend."""

from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import Any, NamedTuple

from jaxpinn.adaptivity.meshing import Meshing
from jaxpinn.loss.partition import Cell
from jaxpinn.loss.space import Setup, Space
from jaxpinn.training.budget import Budget, Cost
from jaxpinn.training.state import State


class Job(NamedTuple):
    """A call of a compiled program, which the driver may vectorise with those of other seeds.

    Its last argument is how many steps it may take, and its last result how many it took.
    """

    alone: Callable[..., tuple]
    together: Callable[..., tuple]
    arguments: tuple
    cost: Cost


# Training is a generator of jobs, and is sent their results. Wherever it yields, its state can be
# saved, and starting again from that state does the same work. None asks for such a pause alone.
type Work[Result] = Generator[Job | None, Any, Result]


@dataclass(frozen=True, eq=False)
class Run:
    setup: Setup
    state: State
    budget: Budget
    tolerance: float
    stop_at: float = 0.0

    @property
    def space(self) -> Space:
        return self.setup.space_of(self.state.partition)

    @property
    def meshing(self) -> Meshing:
        assert self.state.meshing is not None
        return self.state.meshing

    @property
    def at_target(self) -> bool:
        return self.state.partition.cell.constants == self.setup.problem.stages[-1]

    @property
    def at_end(self) -> bool:
        """Whether the cells reach the end of time."""
        return self.state.partition.reaches(self.setup.problem.domain.high)

    def put(self, cell: Cell) -> None:
        """In place of the active one."""
        self.state.partition = self.state.partition.with_cell(cell)
