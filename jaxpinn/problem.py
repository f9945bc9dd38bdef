"""A PDE problem, checked when it is built."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any

import numpy as np

from jaxpinn.errors import InputError, finite_number, require_choice
from jaxpinn.geometry import Box
from jaxpinn.scope import Scope
from jaxpinn.terms import Interior, Term, make_term


@dataclass(eq=False)
class Problem:
    """An equation on a domain, with its conditions.

    Attributes:
        equation: Returns the residual, or a tuple or dict of them. Its argument names say what it
            needs: coordinates, fields, derivatives (`u_xx`), constants and definitions.
        domain: Where the equation holds.
        conditions: Conditions by name, or a list of them.
        fields: The unknown functions.
        constants: Numbers that functions may name as arguments.
        curriculum: For some constants, easier values to solve first, easiest first.
        definitions: Named functions, which can be used and differentiated like fields.
        ansatz: Turns the network's raw outputs into the fields, to build conditions in.
        settings: Changes to a named recipe that suit this problem; `solve` can override them.
        variants: By the name of a recipe, other values of the attributes above to use with it.
    """

    equation: Callable
    domain: Box
    conditions: Mapping[str, Any] | Sequence[Any] = ()
    _: KW_ONLY
    fields: Sequence[str] = ("u",)
    constants: Mapping[str, float] = field(default_factory=dict)
    curriculum: Mapping[str, Sequence[float]] = field(default_factory=dict)
    definitions: Mapping[str, Callable] = field(default_factory=dict)
    ansatz: Callable | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    variants: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    builtin: str | None = field(default=None, init=False)  # for reloading and scoring, not solving

    def __post_init__(self) -> None:
        if not isinstance(self.domain, Box):
            raise InputError(f"The domain must be a Box; got {self.domain!r}.")
        self.fields = (self.fields,) if isinstance(self.fields, str) else tuple(self.fields)
        self.constants = {
            name: finite_number(f"The constant {name}", value)
            for name, value in self.constants.items()
        }
        self.scope = Scope(
            self.domain, self.fields, tuple(self.constants), self.definitions, self.ansatz
        )
        self.scope.check()
        for name in (*self.fields, *self.definitions):
            self.scope.lookup(name)
        self.stages = self._stages()
        self.interior = self._interior()
        self.condition_terms = [self._condition(*item) for item in self._named_conditions()]
        used = {name for term in (self.interior, *self.condition_terms)
                for name, _ in term.expression.reads}  # fmt: skip
        if unused := [name for name in self.fields if name not in used]:
            raise InputError(f"No equation or condition names the field {unused[0]!r}.")

    def with_constants(self, **constants: float) -> "Problem":
        """The same problem with other target values; the curriculum is cut to end there."""
        for name in constants:
            require_choice("constant", name, self.constants)
        return self._changed(constants={**self.constants, **constants}) if constants else self

    def for_recipe(self, name: str) -> "Problem":
        """The problem as it is stated for a recipe."""
        return self._changed(**self.variants[name], variants={}) if name in self.variants else self

    def _changed(self, **changes: Any) -> "Problem":
        problem = replace(self, **changes)
        problem.builtin = self.builtin
        return problem

    def _stages(self) -> list[dict[str, float]]:
        """The constants of each stage; no list passes its target, and the last stage is that."""
        lists = {}
        for name, given in self.curriculum.items():
            require_choice("constant in the curriculum", name, self.constants)
            if np.ndim(given) != 1:
                raise InputError(f"The curriculum of {name} must be a list; got {given!r}.")
            values = np.array([finite_number(f"A curriculum value of {name}", v) for v in given])
            steps = np.diff(values)
            if (steps > 0).any() and (steps < 0).any():
                raise InputError(f"The curriculum of {name} must rise or fall; got {list(given)}.")
            target = self.constants[name]
            beyond = (values - target) * np.sign(steps.sum()) > 0
            lists[name] = np.where(beyond | np.isclose(values, target, 1e-9, 0), target, values)
        if len({len(values) for values in lists.values()}) > 1:
            raise InputError("The lists of a curriculum advance together, so need one length.")
        rows = zip(*(values.tolist() for values in lists.values()), strict=True)
        stages = [{**self.constants, **dict(zip(lists, row, strict=True))} for row in rows]
        return [*(stage for stage in stages if stage != self.constants), dict(self.constants)]

    def _interior(self) -> Term:
        expression = self.scope.bind(self.equation, "The equation")
        if not expression.reads:
            raise InputError(f"The equation names none of the fields {self.fields}.")
        if expression.uses_normal:
            raise InputError("The equation names a normal, which exists only on the boundary.")
        return make_term("equation", expression, Interior(), self.scope)

    def _named_conditions(self) -> list[tuple[str, Any]]:
        if isinstance(self.conditions, Mapping):
            return [(str(name), condition) for name, condition in self.conditions.items()]
        listed = self.conditions if isinstance(self.conditions, Sequence) else [self.conditions]
        return [(f"{type(c).__name__.lower()}_{number}", c) for number, c in enumerate(listed, 1)]

    def _condition(self, name: str, condition: Any) -> Term:
        if name == "equation":
            raise InputError("A condition cannot be called 'equation'.")
        if not hasattr(condition, "term"):
            raise InputError(
                f"The condition {name!r} must be a Dirichlet, Neumann, Periodic, Data or "
                f"Condition; got {condition!r}."
            )
        try:
            return condition.term(name, self.scope, self.interior.expression)
        except InputError as error:
            raise InputError(f"The condition {name!r}: {error}") from error.__cause__
