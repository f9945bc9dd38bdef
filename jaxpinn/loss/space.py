"""A problem as a least-squares problem over one size of network, with its compiled programs."""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, wraps
from typing import Any, Concatenate

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from jaxpinn.autodiff.expressions import Expression, stack
from jaxpinn.autodiff.taylor import Index
from jaxpinn.geometry.many_dimensions import spreads
from jaxpinn.loss.objective import Batch, Objective
from jaxpinn.loss.partition import Cell, Partition
from jaxpinn.methods import METHODS
from jaxpinn.models.evaluation import Evaluator
from jaxpinn.models.model import Frame, Model, Size
from jaxpinn.models.networks import MLP
from jaxpinn.models.snapshot import Snapshot
from jaxpinn.pde.formulation import formulate
from jaxpinn.pde.problem import Problem
from jaxpinn.pde.supports import Points, WindowStart
from jaxpinn.pde.terms import Term
from jaxpinn.recipes import Recipe

MANY_DIMENSIONS = 4  # in space, from which the network is a superposition
RESIDUALS_PER_WEIGHT = 4  # with fewer, a Gauss-Newton step fits the points and not the equation
ROUNDINGS = 300  # that add up in a residual
MOST_AUTOMATIC_POINTS = 40_000  # which bounds the memory of a large network's step


class Setup:
    """What is to be solved, and with what. The seeds of an ensemble share one."""

    def __init__(
        self,
        problem: Problem,
        recipe: Recipe,
        network: nn.Module | None,
        gpinn: Mapping[str, float],
        dtype: str,
    ) -> None:
        self.problem, self.recipe, self.formulation = problem, recipe, formulate(problem)
        axes = {name: problem.domain.names.index(name) for name in gpinn}
        self.interior = problem.interior.with_derivatives(axes) if gpinn else problem.interior
        self.scored = self.interior if recipe.score == "gpinn" else problem.interior
        self.gradient_weights = np.sqrt([1.0, *gpinn.values()])
        self.users_network = network is not None
        self.sizes_itself = network is None and not recipe.width
        self.fits = problem.fits
        options = "activation", "input_gain", "bias_deviation"
        network = network or MLP(**{name: getattr(recipe, name) for name in options})
        scope = problem.scope
        self.model = Model(network, self.formulation.periodic, scope.outputs, dtype, scope.series)
        is_plain = self.sizes_itself and not (recipe.depth or self.model.network.slopes)
        if is_plain and len(problem.domain.space) >= MANY_DIMENSIONS:
            self.model = replace(self.model, spreads=spreads(problem.domain))
        # With no easier stages to lead it, an initial-value problem will likely be marched. One
        # program then serves before and after time is cut.
        is_led = len(problem.stages) > 1 and METHODS[recipe.method].curriculum
        may_cut = recipe.adaptive and not recipe.windows and bool(self.formulation.carried)
        self.expects_cuts = may_cut and not is_led
        self.scorer: str | None = None  # the name of the one in use, once that is chosen
        self.programs: dict[Hashable, Any] = {}
        self.findings: dict[Hashable, Any] = {}  # about the statement, each sought once
        self._spaces: dict[tuple, Space] = {}

    def space(self, size: Size, cut: bool = False, linearised: bool = False) -> "Space":
        key = size, cut or (self.expects_cuts and not size.sums), linearised
        return self._spaces.get(key) or self._spaces.setdefault(key, Space(self, *key))

    def space_of(self, partition: Partition) -> "Space":
        return self.space(partition.size, partition.cut, partition.cell.frame.anchor is not None)


def program[**Options, Built](
    build: Callable[Concatenate["Space", Options], Built],
) -> Callable[Concatenate["Space", Options], Built]:
    """Build something once for each space. Constants, weights and points are its arguments."""

    @wraps(build)
    def cached(space: "Space", /, *options: Options.args, **_: Options.kwargs) -> Built:
        key, built = (build, space.key, *options), space.setup.programs
        return built[key] if key in built else built.setdefault(key, build(space, *options, **_))

    return cached


@dataclass(frozen=True, eq=False)
class Space:
    """A trial space: networks of one size or, if it is `linearised`, their tangents."""

    setup: Setup = field(repr=False)
    size: Size
    cut: bool
    linearised: bool

    @property
    def key(self) -> tuple[Size, bool, bool]:
        return self.size, self.cut, self.linearised

    @property
    def of_networks(self) -> "Space":
        """The same, not linearised."""
        return self.setup.space(self.size, self.cut)

    @property
    def problem(self) -> Problem:
        return self.setup.problem

    @property
    def recipe(self) -> Recipe:
        return self.setup.recipe

    @property
    def time(self) -> int | None:
        return self.problem.domain.time

    @cached_property
    def model(self) -> Model:
        return self.setup.model.resized(self.size)

    @property
    def eps(self) -> float:
        return float(np.finfo(self.model.dtype).eps)

    @property
    def floor(self) -> float:
        """A scaled residual that is all round-off."""
        return ROUNDINGS * self.eps

    @cached_property
    def terms(self) -> tuple[Term, ...]:
        formulation = self.setup.formulation
        terms = [self.setup.interior, *formulation.conditions]
        terms += [formulation.start_term(self.problem.domain)] if self.cut else []
        return tuple(sorted(terms, key=lambda term: len(term.support.signs)))

    @cached_property
    def start(self) -> int | None:
        """The number of the term that ties a cell to the one before."""
        starts = (n for n, term in enumerate(self.terms) if isinstance(term.support, WindowStart))
        return next(starts, None)

    @cached_property
    def objective(self) -> Objective:
        return Objective(self.model, self.terms)

    @property
    def equations(self) -> int:
        """How many hold at a point."""
        return len(self.problem.interior.names) // self.problem.scope.regions.count

    @property
    def point_count(self) -> int:
        automatic = self.points_for(RESIDUALS_PER_WEIGHT * self.model.size)
        return self.recipe.points or min(automatic, MOST_AUTOMATIC_POINTS)

    def points_for(self, residuals: int) -> int:
        """How many interior points give that many, rounded up to suit tiles and devices."""
        return 64 * math.ceil(residuals / self.equations / 64)

    def cast[Tree](self, tree: Tree) -> Tree:
        return jax.tree.map(lambda leaf: np.asarray(leaf, self.model.dtype), tree)

    def frame(self, cell: Cell) -> Frame:
        """A network is its own tangent, so that one program can serve for both."""
        return (cell.linearised if self.linearised else cell).frame

    def batch(self, cell: Cell, points: Sequence[Points] = ()) -> Batch:
        points = tuple(points or cell.points)
        return self.cast(Batch(points, cell.weights, cell.constants, self.frame(cell)))

    def evaluate(self, evaluator: Evaluator, cell: Cell, coords: np.ndarray) -> np.ndarray:
        arguments = self.cast((cell.params, self.frame(cell), cell.constants))
        return evaluator.in_cell(*arguments, coords)

    def snapshot(self, cells: Sequence[Cell]) -> Snapshot:
        frames, params = [self.frame(cell) for cell in cells], [cell.params for cell in cells]
        return Snapshot(cells[0].constants, self.size, frames, params)

    @program
    def carried(self) -> Evaluator:
        """What a cell hands to the next, as (quantities, points)."""
        return self.stacked(list(self.setup.formulation.carried.values()))

    @program
    def jets(self, indices: tuple[Index, ...]) -> Evaluator:
        """Derivatives of the outputs before any ansatz, as (indices, outputs, points)."""
        jet = Expression(lambda p: jnp.array([p.jet[i] for i in indices]), frozenset(indices))
        return Evaluator(self.model, jet, quickly=True)

    def stacked(self, quantities: Sequence[Expression]) -> Evaluator:
        return Evaluator(self.model, stack(quantities), quickly=True)
