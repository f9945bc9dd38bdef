"""A PDE problem, checked when it is built."""

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import TYPE_CHECKING, Any

import jax.numpy as jnp
import numpy as np

from jaxpinn.autodiff.expressions import Expression, combine, gather
from jaxpinn.backend.devices import precision
from jaxpinn.errors import InputError, finite_number, require_choice
from jaxpinn.geometry import Domain, Regions
from jaxpinn.geometry.domain import Ranged
from jaxpinn.pde.conditions import Periodic
from jaxpinn.pde.constants import SPECIAL, Range, checked
from jaxpinn.pde.fields import Fields
from jaxpinn.pde.probing import probe_points, refuse_uncovered, residuals_of
from jaxpinn.pde.scope import Scope, collision
from jaxpinn.pde.supports import Interior
from jaxpinn.pde.terms import Term, make_term

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(eq=False)
class Problem:
    """An equation on a domain, with its conditions.

    Attributes:
        equation: Returns the residual, or a tuple or dict of them. Its argument names say what it
            needs: coordinates, fields, derivatives (`u_xx`), constants and definitions.
        domain: Where the equation holds.
        conditions: Conditions by name, or a list of them.
        fields: The names of the unknown functions, or a dict that makes each `float` or `complex`.
            Once built, it lists real functions: `h_real` and `h_imag` for a complex `h`.
        constants: What functions may name as arguments: numbers, `Table`, `Unknown`, `Range` and
            `Piecewise`.
        curriculum: For some constants, easier values to solve first, easiest first. From a single
            value, the `fast` recipe chooses the stages itself.
        definitions: Named functions, which can be used and differentiated like fields.
        regions: Named shapes that fill the domain; fields may kink or jump between them.
        ansatz: Turns the network's raw outputs into the fields, to build conditions in.
        settings: Changes to a named recipe that suit this problem; `solve` can override them.
        variants: By the name of a recipe, or "cells", other values of the attributes above.
    """

    equation: Callable
    domain: Domain
    conditions: Mapping[str, Any] | Sequence[Any] = ()
    _: KW_ONLY
    fields: Any = ("u",)
    constants: Mapping[str, Any] = field(default_factory=dict)
    curriculum: Mapping[str, Any] = field(default_factory=dict)
    definitions: Mapping[str, Callable] = field(default_factory=dict)
    regions: Mapping[str, Domain] = field(default_factory=dict)
    ansatz: Callable | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    variants: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    builtin: str | None = field(default=None, init=False)  # for reloading and scoring, not solving

    @precision("float64")
    def __post_init__(self) -> None:
        if not isinstance(self.domain, Domain):
            raise InputError(
                f"The domain must be a Box, Ball, Polygon or Normal; got {self.domain!r}."
            )
        self.fields = Fields(self.fields)
        self.constants = {name: checked(name, value) for name, value in self.constants.items()}
        self.domain = self._with_ranges()
        regions = Regions(self.domain, self.regions)
        self.scope = Scope(
            self.domain, self.fields, self.constants, regions, self.definitions, self.ansatz
        )
        self.scope.check()
        for name in (*self.fields, *self.definitions):
            self.scope.shape_of(self.scope.lookup(name))
        self.stages = self._stages()
        self.interior = self._interior()
        values = gather(map(self.scope.lookup, self.fields))
        self.field_values = Term(tuple(self.fields), values, self.interior.support)
        self.condition_terms = [self._condition(*item) for item in self.named_conditions().items()]
        used = {name for term in self.terms for name, _ in term.expression.reads}
        if unused := [name for name, parts in self.fields.stated.items() if not used >= {*parts}]:
            raise InputError(f"No equation or condition names the field {unused[0]!r}.")
        if unused := [name for name in self.scope.unknowns if name not in used]:
            raise InputError(f"No equation or condition names the unknown {unused[0]!r}.")

    @property
    def terms(self) -> tuple[Term, ...]:
        """The equation's, and then each condition's."""
        return self.interior, *self.condition_terms

    @property
    def fits(self) -> bool:
        """Whether it has measurements or unknowns."""
        return bool(self.scope.unknowns) or any(term.support.readings for term in self.terms)

    def check(self, candidate: Callable, **constants: float) -> dict[str, float]:
        """Each term's root mean square residual for a solution that you propose.

        `candidate` is a function of coordinates and constants, and returns a dict for a system.
        Unknowns have their guesses, unless `constants` gives them values.
        """
        self._refuse_incomplete(candidate)
        for name in constants:
            require_choice("constant", name, [*self.scope.numbers, *self.scope.unknowns])
        stated = self._changed(ansatz=candidate)
        with precision("float64"):
            return residuals_of(stated.scope, stated.terms, constants)

    def plot(self) -> "Figure":
        """A Matplotlib figure of where the points of the equation and of each condition fall."""
        from jaxpinn import plots

        points = {"equation": probe_points(self.scope, self.interior, 2000)}
        for name, term in zip(self.named_conditions(), self.condition_terms, strict=True):
            points[name] = probe_points(self.scope, term, 200)
        flat = {name: drawn.coords.reshape(len(drawn.coords), -1) for name, drawn in points.items()}
        return plots.problem_figure(self.domain, flat)

    def with_constants(self, **constants: Any) -> "Problem":
        """The same problem with other target values; the curriculum is cut to end there."""
        for name in constants:
            require_choice("constant", name, self.constants)
        special = [name for name, value in constants.items() if isinstance(value, SPECIAL)]
        curriculum = {name: way for name, way in self.curriculum.items() if name not in special}
        changes = {"constants": {**self.constants, **constants}, "curriculum": curriculum}
        problem = self._changed(**changes) if constants else self
        if special or not constants.keys() <= self.scope.numbers.keys():
            problem.builtin = None  # its reference and its name no longer describe it
        return problem

    def for_recipe(self, name: str) -> "Problem":
        """The problem as it is stated for a recipe, with its functions as they are now."""
        return self._changed(**self.variants.get(name, {}), variants={})

    def with_terms_of(self, other: "Problem") -> "Problem":
        """A copy with the compiled terms of one that differs only in the values of constants."""
        problem = copy.copy(self)
        problem.interior, problem.field_values = other.interior, other.field_values
        problem.condition_terms = other.condition_terms
        return problem

    def statements(self, recipe: str) -> Iterator["Problem"]:
        """As it is stated for a recipe, and then in every other way that a saved run may be of."""
        return map(self.for_recipe, dict.fromkeys([recipe, *self.variants]))

    def named_conditions(self) -> dict[str, Any]:
        """A vector is periodic in each of its components."""
        given, named = self.conditions, dict[str, Any]()
        if not isinstance(given, Mapping):
            listed = given if isinstance(given, Sequence) else [given]
            given = {f"{type(c).__name__.lower()}_{n}": c for n, c in enumerate(listed, 1)}
        for name, each in given.items():
            coordinate = str(each.coordinate) if type(each) is Periodic else ""
            parts = self.domain.vectors.get(coordinate, ())
            named |= {f"{name}[{part}]": Periodic(part) for part in parts} or {str(name): each}
        return named

    def _changed(self, **changes: Any) -> "Problem":
        problem = replace(self, **changes)
        problem.builtin = self.builtin
        return problem

    def _with_ranges(self) -> Domain:
        domain = self.domain.base if isinstance(self.domain, Ranged) else self.domain
        ranges = {k: (v.low, v.high) for k, v in self.constants.items() if isinstance(v, Range)}
        if shared := set(ranges) & set(domain.names):
            raise collision(min(shared))
        return Ranged(domain, ranges) if ranges else domain

    def _refuse_incomplete(self, candidate: Callable) -> None:
        fieldless = Scope(self.domain, Fields(()), self.constants, self.scope.regions)
        given = fieldless.shape_of(fieldless.bind(candidate, "The candidate"))
        fields = self.scope.shown_fields
        if set(given if isinstance(given, dict) else fields[:1]) != set(fields):
            raise InputError(f"The candidate must return a dict of the fields {fields}.")

    def _stages(self) -> list[dict[str, float]]:
        """The constants of each stage; no list passes its target, and the last stage is that."""
        lists, numbers = {}, self.scope.numbers
        for name, given in self.curriculum.items():
            require_choice("constant in the curriculum", name, numbers)
            given = [given] if isinstance(given, float | int) else given
            if np.ndim(given) != 1:
                raise InputError(f"The curriculum of {name} must be a list; got {given!r}.")
            values = np.array([finite_number(f"A curriculum value of {name}", v) for v in given])
            steps = np.diff(values)
            if (steps > 0).any() and (steps < 0).any():
                raise InputError(f"The curriculum of {name} must rise or fall; got {list(given)}.")
            target = numbers[name]
            beyond = (values - target) * np.sign(steps.sum()) > 0
            lists[name] = np.where(beyond | np.isclose(values, target, 1e-9, 0), target, values)
        if len({len(values) for values in lists.values()}) > 1:
            raise InputError("The lists of a curriculum advance together, so need one length.")
        rows = zip(*(values.tolist() for values in lists.values()), strict=True)
        stages = [{**numbers, **dict(zip(lists, row, strict=True))} for row in rows]
        return [*(stage for stage in stages if stage != numbers), numbers]

    def _interior(self) -> Term:
        expression = self.scope.bind(self.equation, "The equation")
        if not any(name in self.fields for name, _ in expression.reads):
            raise InputError(f"The equation names none of the fields {self.scope.shown_fields}.")
        if expression.uses_normal:
            raise InputError("The equation names a normal, which exists only on the boundary.")
        term = make_term("equation", expression, Interior(self.domain), self.scope)
        refuse_uncovered(self.scope, term)
        return self._by_region(term) if self.regions else term

    def _by_region(self, term: Term) -> Term:
        """The residuals of each region apart, and zero outside it, so that each has its weight."""

        def apart(owner: Any, residuals: tuple) -> tuple:
            within = owner == np.arange(len(self.regions))
            return tuple(jnp.outer(within, jnp.stack(residuals)).ravel())

        names = tuple(f"{name} in {region}" for region in self.regions for name in term.names)
        parts = [Expression(self.scope.owner), term.expression]
        return Term(names, self.scope.located(combine(apart, parts)), term.support)

    def _condition(self, name: str, condition: Any) -> Term:
        if name == "equation":
            raise InputError("A condition cannot be called 'equation'.")
        if not hasattr(condition, "term"):
            raise InputError(
                f"The condition {name!r} must be a Dirichlet, Neumann, Periodic, Integral, "
                f"Interface, Data or Condition; got {condition!r}."
            )
        try:
            term = condition.term(name, self.scope, self.interior.expression)
            refuse_uncovered(self.scope, term)
        except InputError as error:
            raise InputError(f"The condition {name!r}: {error}") from error.__cause__
        return term
