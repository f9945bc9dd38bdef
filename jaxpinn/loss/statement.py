"""What a problem asks of any mesh: its terms, and which derivatives must be continuous."""

import math
from collections import Counter
from collections.abc import Callable
from functools import cached_property
from itertools import product

import numpy as np

from jaxpinn.autodiff.expressions import gather
from jaxpinn.autodiff.taylor import Index, shift
from jaxpinn.geometry import Face, faces
from jaxpinn.geometry.mesh import Mesh, mesh_of
from jaxpinn.geometry.tree import LEAF, Tree
from jaxpinn.loss.balancing import size_of
from jaxpinn.loss.pointwise import Pointwise
from jaxpinn.loss.space import Setup
from jaxpinn.pde.breaks import breaks_of
from jaxpinn.pde.diagnosis import is_linear, shortage
from jaxpinn.pde.mixed_form import has_positive_coefficients
from jaxpinn.pde.problem import Problem
from jaxpinn.pde.supports import Between, Integrated, OnFaces, OppositeSides, Readings
from jaxpinn.pde.terms import Term
from jaxpinn.pde.viscosity import viscous_equation

MOST_WEIGHTS = 600  # of a cell, whose work grows as their cube
MOST_BREAKS = {1: 4096, 2: 256, 3: 32}  # along an axis, by the number of coordinates


class Statement:
    def __init__(self, setup: Setup, is_viscous: bool = False) -> None:
        self.is_viscous = is_viscous
        self.setup, self.problem = setup, (problem := setup.problem)
        self.domain, self.shapes = problem.domain, problem.scope.regions
        self.time = self.domain.time if setup.formulation.carried else None  # if it is marched

        def compiled(number: int, term: Term) -> Pointwise:
            """Those of an earlier solve with other constants will do."""
            key = Pointwise, number, is_viscous
            return setup.programs.setdefault(key, Pointwise(problem.scope, term, not number))

        stated = setup.formulation.conditions
        self.terms = [
            viscous_equation(problem) if is_viscous else problem.interior,
            *(t for t in stated if isinstance(t.support, OnFaces | Integrated)),
        ]
        self.equation, *self.conditions = map(compiled, range(len(self.terms)), self.terms)
        if self.has_front and self._found(has_positive_coefficients):
            self.equation = self.equation.but(normalised=self.switching_fields)
        self.ansatz = compiled(-1, problem.field_values) if problem.ansatz else None
        self.readings, self.measured = list[Readings](), list[Pointwise]()  # by column
        for term in stated:
            for number, column in enumerate(term.support.readings):
                expression = gather([problem.scope.lookup(column.quantity)])
                quantity = Term((term.names[number],), expression, term.support)
                self.readings.append(column)
                self.measured.append(compiled(len(self.terms) + len(self.measured), quantity))
        self.counts_read = np.array([len(column.values) for column in self.readings], float)
        self.sizes_read = np.array([size_of(c.values, c.shares) or 1.0 for c in self.readings])
        self.last_read: tuple[tuple[int, ...], list] = (), []  # a tree, and the readings on it
        self.expansions = problem.scope.expansions
        supports = [term.support for term in problem.condition_terms]
        self.periodic = {each.axis for each in supports if isinstance(each, OppositeSides)}

    @property
    def zero(self) -> Index:
        return (0,) * len(self.domain.names)

    @property
    def fields(self) -> int:
        return len(self.problem.fields)

    @cached_property
    def orders(self) -> np.ndarray:
        """Of each field's highest derivative in the equation."""
        reads = self.terms[0].expression.reads
        orders = [[sum(i) for name, i in reads if name == field] for field in self.problem.fields]
        return np.array([max(each, default=0) for each in orders])

    @cached_property
    def switching_fields(self) -> list[int]:
        """In a forward problem, those with whose values the equation may jump, or nearly."""
        expression, scope = self.terms[0].expression, self.problem.scope
        if self.problem.fits or self.zero not in expression.indices:
            return []
        trace = scope.trace(expression)
        reads, places = trace.reads(), trace.places.jet[self.zero]
        may_be_steep = scope.fields.fluxes and self.domain.time is None  # which made it mixed
        read = reads.steeply if may_be_steep else reads.abruptly
        return sorted({row % self.fields for row, place in enumerate(places) if place in read})

    @property
    def has_front(self) -> bool:
        """Whether a flux or a density may jump with the fields, at a place that moves with them."""
        return bool(self.problem.fields.fluxes and self.switching_fields)

    @cached_property
    def gauges(self) -> dict[int, bool]:
        """In a fit, the fields that only their derivatives are asked of, as a pressure's are.

        Any constant can be added to one. True if any function of time can.
        """
        time, fields = self.domain.time, self.problem.fields
        terms = [*self.terms, *(each.term for each in self.measured)]
        reads = [read for term in terms for read in term.expression.reads]
        read = [[index for name, index in reads if name == field] for field in fields]
        return {
            number: time is not None and all(sum(index) > index[time] for index in indices)
            for number, indices in enumerate(read)
            if self.problem.fits and not self.ansatz and all(map(any, indices))
        }

    @cached_property
    def lacks(self) -> bool:
        """Whether the start or the boundary seems to lack a condition."""
        return bool(shortage(self.problem))

    @property
    def is_linear(self) -> bool:
        return self._found(is_linear)

    @property
    def is_planar_march(self) -> bool:
        """Whether it is marched with two further coordinates, which is the costliest kind."""
        return self.time is not None and len(self.zero) == 3

    @property
    def is_open(self) -> bool:
        """Whether readings stand in for a condition."""
        return bool(self.readings) and self.lacks

    @property
    def fits_functions(self) -> bool:
        return any(unknown.varies_with for unknown in self.problem.scope.unknowns.values())

    @property
    def has_ripples(self) -> bool:
        """Whether a fit has ever finer modes that only the readings fix."""
        return self.is_smoothed or self.fits_functions

    @property
    def is_smoothed(self) -> bool:
        """Whether that condition is a whole function, which finitely many cannot fix."""
        return self.is_open and len(self.zero) > 1

    @cached_property
    def degree(self) -> int:
        """Of the cells' units: the lowest suits a march in a plane, which solves most often."""
        count = len(self.zero)
        degrees = [16] if count == 1 else [12, 10] * (count == 2 or self.time is None)
        fitting = (d for d in degrees if self.fields * math.comb(d + count, d) <= MOST_WEIGHTS)
        return next(fitting, 8) + max(self.order - 2, 0)

    @property
    def order(self) -> int:
        return int(self.orders.max())

    def continuous(self, axis: int) -> list[tuple[int, Index]]:
        """Each field's derivatives along an axis below the equation's order, by its number."""
        reads, least = self.terms[0].expression.reads, int(axis in self.periodic)
        return [
            (number, shift(self.zero, axis, order))
            for number, field in enumerate(self.problem.fields)
            for order in range(max([least, *(i[axis] for name, i in reads if name == field)]))
        ]

    @property
    def breaks(self) -> list[np.ndarray]:
        return self._found(breaks_of)

    def _found[T](self, find: Callable[[Problem], T]) -> T:
        if find not in self.setup.findings:
            self.setup.findings[find] = find(self.problem)
        return self.setup.findings[find]

    def supports(self, axis: int, field: int, order: int) -> list[float]:
        """The inner planes on which a field's derivative may jump, since a condition holds it.

        Each such condition acts as a support under a beam does, and frees the highest derivative
        that is still continuous. That is only if the boundary has all the conditions that it needs.
        """
        name, (low, high) = self.problem.fields[field], self.domain.bounds[self.domain.names[axis]]
        planes = Counter(
            face.fixed[axis]
            for term in self.terms
            if type(term.support) is OnFaces and {f for f, _ in term.expression.reads} == {name}
            for face, _ in product(term.support.faces, term.names)
            if list(face.fixed) == [axis] and not face.spans and low < face.fixed[axis] < high
        )
        if not planes or axis == self.domain.time or self.problem.fits or self.lacks:
            return []
        count = sum(number == field for number, _ in self.continuous(axis))
        return [z for z, held in planes.items() if order >= max(count - held, held)]

    @cached_property
    def root(self) -> Tree:
        """One leaf, to be cut at the breaks. Curved faces would miss a cell between near ones."""
        domain, found = self.domain, []
        is_straight = all(each.is_box for each in (domain, *self.shapes.shapes.values()))
        for axis, along in enumerate(self.breaks):
            unit = (along - domain.low[axis]) / (domain.high - domain.low)[axis]
            is_plain = is_straight or np.diff(np.r_[0, unit, 1]).min() > 1 / 16
            is_kept = is_plain and axis != self.time and len(unit) <= MOST_BREAKS[len(self.zero)]
            found.append(unit if is_kept else unit[:0])
        return Tree((LEAF,), len(found), tuple(found) * any(map(len, found)))

    def mesh(self, tree: Tree, span: tuple[float, float] | None = None) -> Mesh:
        """Of the whole domain, or of a span of time."""
        low, high = self.domain.low.copy(), self.domain.high.copy()
        if span:
            low[self.time], high[self.time] = span
        return mesh_of(self.shapes, self._surfaces, tree, low, high)

    def faces(self, number: int, low: np.ndarray, high: np.ndarray) -> list[Face]:
        """Those of a term that lie within a box."""
        return [face for face in self.terms[number].support.faces if face.meets(low, high)]

    @cached_property
    def _surfaces(self) -> list[Face]:
        if self.domain.is_box and not self.shapes:
            return []
        inner = [f for t in self.terms if isinstance(t.support, Between) for f in t.support.faces]
        return [*faces(self.domain, "boundary"), *inner]
