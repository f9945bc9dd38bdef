"""What the refinement of a mesh remembers, and when it suits a problem at all."""

import enum
import math
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from jaxpinn.estimators.mesh_error import Tally
from jaxpinn.estimators.roughness import profile_of
from jaxpinn.estimators.witnesses import stated_witnesses
from jaxpinn.geometry.tree import Tree
from jaxpinn.loss.emphasis import Emphasis
from jaxpinn.loss.space import Setup
from jaxpinn.loss.statement import Statement
from jaxpinn.models.mosaic import Sheet
from jaxpinn.pde.diagnosis import directions_of_time, flaw, is_solved_by_zero
from jaxpinn.pde.supports import Integrated, Measured, OppositeSides

MOST_COORDINATES = 3  # with more, a cell has too many units, and one network does better
MOST_TRAINED_ON = 200_000  # rows of readings, each of which takes a row of a dense Jacobian


class Ending(enum.IntEnum):
    NOT_YET = 0
    SPENT = 1  # a finer mesh does not pay
    LOST = 2  # no mesh has found the answer, and a trained network is to try
    PASSED_ON = 3  # that has begun


class Level(NamedTuple):
    """One mesh of a steady problem, or one march through time."""

    work: float  # in the units of the budget
    error: float
    tolerance: float  # of a march, or the residual that would cause that error


class March(NamedTuple):
    tolerance: float
    span: tuple[float, float]  # to solve next
    planned: float  # work, beyond which it may be loosened to end in time
    sizes: np.ndarray  # the largest of each field so far
    sheets: tuple[Sheet, ...] = ()
    error: Sheet | None = None  # on the last of them
    tally: Tally | None = None
    work: float = 0.0


@dataclass(frozen=True, eq=False)
class Meshing:
    tree: Tree  # to solve on next
    constants: dict[str, float]  # of the stage, with its factor on diffusion
    last: Sheet | None = None  # the latest solve
    trust: np.ndarray | None = None  # in its cells, if the problem is steady
    work: float = 0.0  # that it took
    levels: tuple[Level, ...] = ()  # at this stage
    solved: tuple[dict[str, float], ...] = ()  # the stages before
    step: float = math.inf  # of the continuation
    base: Sheet | None = None  # a coarse answer, to the last stage that has one
    march: March | None = None
    ending: Ending = Ending.NOT_YET
    cause: str = ""  # of that
    enough: float = 0.0  # an error to stop at, which an earlier solve could not improve on
    emphasis: Emphasis | None = None  # for the next fit
    coarser: np.ndarray | None = None  # the unknowns on the mesh before
    floors: np.ndarray | None = None  # of the equation's divisors, once one has crossed a pole
    attempt: int = 0  # of a fit, each from its guesses
    repeats: int = 0  # of the fit on the present mesh

    @property
    def sheets(self) -> tuple[Sheet, ...]:
        """The function so far."""
        return (self.march and self.march.sheets) or tuple(filter(None, [self.last]))

    def but(self, **changes: object) -> Self:
        return replace(self, **changes)  # type: ignore[arg-type]


def obstacle(setup: Setup) -> str | None:
    """What a mesh cannot take. A trained network either can, or says what is wrong."""
    problem, scope = setup.problem, setup.problem.scope
    unmatched = [
        each for each in setup.formulation.conditions if type(each.support) is OppositeSides
    ]
    if len(problem.domain.names) > MOST_COORDINATES:
        return f"more than {MOST_COORDINATES} coordinates"
    if problem.domain.unbounded:
        return "all of space"
    if setup.model.dtype != "float64":
        return "float32"
    if problem.ansatz and unmatched:
        return "an ansatz that is not periodic"
    if any(
        profile_of(setup, scope.derivative(name, axes[:-1])).may_jump
        for name, axes in problem.interior.expression.differentiates
    ):
        return "the derivative of something that may jump"
    statement = Statement(setup)
    witnessed = [statement.terms[each.term].support for each in stated_witnesses(statement)]
    if any(isinstance(each, Integrated) for each in witnessed):
        return "an integral of something narrow"
    runs_back = bool(setup.formulation.carried) < bool(directions_of_time(problem))
    stand_ins = (Measured, Integrated) if len(problem.domain.space) < 2 else Measured
    may_stand_in = any(isinstance(term.support, stand_ins) for term in problem.condition_terms)
    lacks = not may_stand_in and (runs_back or statement.lacks)
    is_empty = is_solved_by_zero(problem) and not witnessed
    if lacks or is_empty or flaw(problem):
        return "a statement that may not determine its answer"
    return None


def needs_mesh(setup: Setup) -> str | None:
    """What a trained network cannot take."""
    supports = [term.support for term in setup.problem.condition_terms]
    if (
        sum(len(each.points.weight) for each in supports if type(each) is Measured)
        > MOST_TRAINED_ON
    ):
        return f"more than {MOST_TRAINED_ON:,} rows of readings"
    return "an unknown law" if setup.problem.scope.laws else None
