"""What the argument names of a user's function mean."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxpinn.autodiff.expressions import Expression, Point, column, combine, kind_of, number
from jaxpinn.autodiff.functions import UserFunction
from jaxpinn.autodiff.taylor import Index
from jaxpinn.autodiff.tracing.dependence import Trace
from jaxpinn.errors import InputError, require_choice, unknown
from jaxpinn.geometry import Domain, Regions
from jaxpinn.geometry.places import STEP
from jaxpinn.models.series import Expansions, Series
from jaxpinn.pde import calculus
from jaxpinn.pde.calculus import Direction
from jaxpinn.pde.constants import Constant, Piecewise, Range, finite_scalar, unknowns
from jaxpinn.pde.fields import PARTS, Fields
from jaxpinn.pde.tabulated import Table, Tabulated
from jaxpinn.pde.unknowns import LAW_DEGREE, Unknown, law_value

MAX_ORDER = 10
REGION = "the region"  # a column that, if a point has it, stands in for its own region
# With this one too, the jet begins with the fields behind an interface and those ahead of it.
AHEAD = "the region ahead"
DEGREES = {0: 0, 1: 40, 2: 18, 3: 9}  # of an unknown, by how many coordinates it varies with

Value = complex | Callable | Table


class Side(NamedTuple):
    """Of an interface."""

    sign: int = 0  # along its normal
    region: int | None = None  # if that is the same all over


OWN = Side()


@dataclass(frozen=True)
class Scope:
    """The names of a problem: coordinates, fields, constants, definitions and derivatives.

    The model's outputs are the fields of each region in turn, and then the unknowns. After those
    come each law's range and its further coefficients.
    """

    domain: Domain
    fields: Fields
    constants: Mapping[str, Constant]
    regions: Regions
    definitions: Mapping[str, Callable] = field(default_factory=dict)
    ansatz: Callable | None = None
    side: Side = OWN
    functions: dict[int, UserFunction] = field(default_factory=dict)  # those bound so far, by id

    @property
    def declared(self) -> list[str]:
        constants = [name for name, value in self.constants.items() if not isinstance(value, Range)]
        fields = *self.fields.complex, *self.fields
        return [*self.domain.vectors, *self.domain.names, *fields, *constants, *self.definitions]

    @property
    def shown_fields(self) -> tuple[str, ...]:
        """As the user states them; `fields` has the two parts of a complex one instead."""
        return tuple(self.fields.stated)

    @property
    def numbers(self) -> dict[str, float]:
        """The constants that are plain numbers, which a curriculum can change."""
        return {name: value for name, value in self.constants.items() if isinstance(value, float)}

    @cached_property
    def directions(self) -> dict[str, Direction]:
        """By the name of each coordinate and vector."""
        axes = {name: axis for axis, name in enumerate(self.domain.names)}
        return {**axes, **{k: tuple(axes[z] for z in v) for k, v in self.domain.vectors.items()}}

    @cached_property
    def tables(self) -> dict[str, Tabulated]:
        """The constants that are tables."""
        return {k: v.on(self.domain) for k, v in self.constants.items() if isinstance(v, Table)}

    @cached_property
    def unknowns(self) -> dict[str, Unknown]:
        return unknowns(self.constants)

    @cached_property
    def laws(self) -> dict[str, str]:
        """The unknowns that vary with a field, and that field."""
        return {
            name: fitted.varies_with[0]
            for name, fitted in self.unknowns.items()
            if len(fitted.varies_with) == 1 and fitted.varies_with[0] in self.fields
        }

    @property
    def unknown_fields(self) -> list[str]:
        return [n for n, u in self.unknowns.items() if u.varies_with and n not in self.laws]

    @property
    def unknown_constants(self) -> list[str]:
        return [name for name, fitted in self.unknowns.items() if not fitted.varies_with]

    @property
    def guesses(self) -> list[float]:
        """For each output after the fields."""
        further = [-1.0, 1.0, *[0.0] * LAW_DEGREE] * len(self.laws)
        return [*(fitted.guess for fitted in self.unknowns.values()), *further]

    def rows_of(self, name: str) -> list[int]:
        """An unknown's places among the `guesses`. For a law: its range, and its coefficients."""
        own = list(self.unknowns).index(name)
        if name not in self.laws:
            return [own]
        first = len(self.unknowns) + list(self.laws).index(name) * (LAW_DEGREE + 2)
        return [first, first + 1, own, *range(first + 2, first + 2 + LAW_DEGREE)]

    @property
    def outputs(self) -> int:
        """Of the network."""
        return len(self.fields) * self.regions.count

    @property
    def series(self) -> tuple[Series, ...]:
        """For each output after the fields."""
        found = [Series((), 0)] * len(self.guesses)
        for name in self.unknown_fields:
            axes = tuple(map(self.domain.names.index, self.unknowns[name].varies_with))
            found[self.rows_of(name)[0]] = Series(axes, DEGREES[len(axes)])
        return tuple(found)

    @cached_property
    def expansions(self) -> Expansions:
        return Expansions(self.series, self.domain.low, self.domain.high)

    def coefficients_of(self, name: str) -> np.ndarray:
        """An unknown's places among the coefficients of the `expansions`."""
        return np.r_[*(self.expansions.parts[row] for row in self.rows_of(name))]

    def check(self) -> None:
        """Refuse a name that could mean two things, and a constant that does not fit the domain."""
        for name, count in Counter(self.declared).items():
            if not isinstance(name, str) or not name.isidentifier():
                raise InputError(f"A name must be a Python identifier; got {name!r}.")
            if count > 1 or len(list(self._meanings(name))) > 1:
                raise collision(name)
        for name, value in self.constants.items():
            if isinstance(value, Piecewise) and set(value.values) != set(self.regions.names):
                raise InputError(
                    f"The constant {name} needs a value for each of the problem's regions, "
                    f"{list(self.regions.names)}; it has {list(value.values)}."
                )
        for name, fitted in self.unknowns.items():
            if name not in self.laws and set(fitted.varies_with) & set(self.fields):
                raise InputError(f"{name} can vary with coordinates, or with one field alone.")
            for coordinate in () if name in self.laws else fitted.varies_with:
                require_choice(f"coordinate for {name}:", coordinate, self.domain.names)
            if len(fitted.varies_with) not in DEGREES:
                raise InputError(f"{name} can vary with up to {max(DEGREES)} coordinates.")

    def lookup(self, name: str) -> Expression:
        meanings = list(self._meanings(name))
        if len(meanings) > 1:
            raise InputError(
                f"The name {name!r} is ambiguous among the coordinates {self.domain.stated_names}. "
                "Rename one of them."
            )
        if not meanings:
            raise unknown("name", name, self._examples())
        return meanings[0]()

    def bind(self, function: Callable, what: str) -> Expression:
        """The function's value, with each argument looked up by its name."""
        if not callable(function):
            raise InputError(f"{what} must be a function; got {function!r}.")
        bound = self.functions.setdefault(id(function), UserFunction(function, what))
        try:
            return combine(bound, [self.lookup(name) for name in bound.arguments])
        except InputError as error:
            raise InputError(f"{what}: {error}") from None

    def scalar(self, function: Callable, what: str) -> Expression:
        """`bind` for a function that must return one number."""

        def single(value: Any) -> jax.Array:
            if isinstance(value, dict):
                raise InputError(f"{what} must return one number; it returned {len(value)}.")
            return value

        return combine(single, [self.bind(function, what)])

    def value(self, given: Value, what: str) -> Expression:
        """A number, a table, or a function that returns a number."""
        if isinstance(given, Table):
            return given.on(self.domain).expression
        return self.scalar(given, what) if callable(given) else number(finite_scalar(what, given))

    def derivative(self, name: str, axes: Sequence[int]) -> Expression:
        """A field, definition, unknown or table, differentiated along each of the axes in turn.

        `q.real` and `q.imag` are the parts of a complex definition, whose jumps are sought apart.
        """
        if len(axes) > MAX_ORDER:
            raise InputError(f"Derivatives go up to order {MAX_ORDER}; got {len(axes)} of {name}.")
        zero = (0,) * len(self.domain.names)
        index = tuple(axes.count(axis) for axis in range(len(zero)))
        if parts := self.fields.complex.get(name):
            return combine(jax.lax.complex, [self.derivative(each, axes) for each in parts])
        whole, _, part = name.partition(".")
        if part in PARTS:
            return combine(PARTS[part], [self.derivative(whole, axes)])
        if name in self.definitions:
            # A definition sees the others but not itself, which also rules out cycles.
            others = {key: f for key, f in self.definitions.items() if key != name}
            inner = replace(self, definitions=others)
            expression = inner.scalar(self.definitions[name], f"The definition {name!r}")
        elif name in self.tables:
            expression = self.tables[name].expression
        elif name in self.unknowns:
            expression = self._unknown(name)
        elif self.ansatz is not None:
            expression = self._constrained(name)
            fitted = {read for read in expression.reads if read[0] in self.unknowns}
            expression = replace(expression, reads=frozenset({(name, zero), *fitted}))
        else:
            return self._field(name, index)
        may_be_complex = axes and name in self.definitions
        is_complex = may_be_complex and jnp.iscomplexobj(self.shape_of(expression))
        names = [f"{name}.{part}" for part in PARTS] if is_complex else [name]
        for axis in axes:
            expression = expression.derivative(axis)
        if name in self.unknowns:
            return expression
        steps = {(each, tuple(axes[: done + 1])) for each in names for done in range(len(axes))}
        return replace(expression, differentiates=expression.differentiates | steps)

    def by_region(self, choices: Sequence[Expression]) -> Expression:
        """At each point, the choice for its region."""
        if len(choices) == 1 or self.side.region is not None:
            return choices[self.side.region or 0]

        def choose(owner: jax.Array, *values: Any) -> jax.Array:
            dtype = jnp.result_type(kind_of(*values))
            return jax.lax.select_n(owner, *(jnp.asarray(value, dtype) for value in values))

        return combine(choose, [Expression(self.owner), *choices])

    def owner(self, point: Point) -> jax.Array:
        """The number of its region or, on an interface, of the one on this side."""
        columns, step = point.columns, self.side.sign * STEP * self.domain.size
        if REGION in columns:
            return columns[AHEAD if step > 0 and AHEAD in columns else REGION].astype(int)
        moved = zip(jax.lax.stop_gradient(point.coords), self.domain.normal_names, strict=True)
        return self.regions.owner([z + step * columns[n] if step else z for z, n in moved])

    def located(self, expression: Expression) -> Expression:
        """The same, which finds the point's region once for all its parts."""

        def evaluate(point: Point) -> Any:
            columns = {REGION: self.owner(point), **point.columns}
            return expression.evaluate(point._replace(columns=columns))

        return replace(expression, evaluate=evaluate)

    def normal(self, axis: int) -> Expression:
        return replace(column(self.domain.normal_names[axis]), uses_normal=True)

    def blank_point(self, expression: Expression, columns: Sequence[str] = ()) -> Point:
        """A point of the right structure, for tracing."""
        zero = np.zeros((), jnp.result_type(float))
        return Point(
            (zero,) * len(self.domain.names),
            dict.fromkeys(expression.indices, (zero,) * (self.outputs + len(self.guesses))),
            dict.fromkeys([*self.domain.normal_names, *columns], zero),
            dict.fromkeys(self.numbers, zero),
        )

    def trace(self, expression: Expression) -> Trace:
        """With the point's region among its numbers, so that a change of region is no jump."""
        return Trace.of(expression, self.blank_point(expression, [REGION, "measure"]))

    def shape_of(self, expression: Expression) -> Any:
        """The structure and the types of its value."""
        return jax.eval_shape(expression.evaluate, self.blank_point(expression, ["measure"]))

    def tamed(self, outputs: np.ndarray, index: Index) -> np.ndarray:
        """A made-up entry of a jet (outputs, points), with each law a constant."""
        further = np.c_[self.guesses[len(self.unknowns) :]] * (not any(index))
        return np.vstack([outputs[: self.outputs + len(self.unknowns)], further + 0 * outputs[:1]])

    def _output(self, row: int, name: str, index: Index) -> Expression:
        reads = frozenset({(name, index)})
        return Expression(lambda point: point.jet[index][row], frozenset({index}), reads)

    def _field(self, name: str, index: Index) -> Expression:
        rows = range(self.fields.index(name), self.outputs, len(self.fields))
        outputs = [self._output(row, name, index) for row in rows]
        own, sided = self.by_region(outputs), outputs[self.side.sign > 0]
        return replace(own, evaluate=lambda p: (sided if AHEAD in p.columns else own).evaluate(p))

    def _unknown(self, name: str) -> Expression:
        zero, fitted = (0,) * len(self.domain.names), self.unknowns[name]
        parts = [self._output(self.outputs + row, name, zero) for row in self.rows_of(name)]
        if name in self.laws:
            parts = [combine(law_value, [self.derivative(self.laws[name], []), *parts])]
        return combine(fitted.confined, parts)

    def _piecewise(self, name: str, constant: Piecewise) -> Expression:
        def piece(region: str) -> Expression:
            if isinstance(value := constant.values[region], Unknown):
                return self.derivative(f"{name}[{region}]", [])
            return number(value)

        return self.by_region(list(map(piece, self.regions.names)))

    def _constrained(self, name: str) -> Expression:
        """A field after the ansatz, whose own arguments are the network's raw outputs."""
        assert self.ansatz is not None
        raw, stated = replace(self, ansatz=None, definitions={}), self.shown_fields

        def pick(values: Any, output: jax.Array) -> jax.Array:
            if not isinstance(values, dict) and len(stated) == 1:
                values = {stated[0]: values}
            if not isinstance(values, dict) or not set(values) <= set(stated):
                raise InputError(f"The ansatz must return a dict with keys among {stated}.")
            return self.fields.picked(name, values, output)

        return combine(pick, [raw.bind(self.ansatz, "The ansatz"), raw.derivative(name, [])])

    def _meanings(self, name: str) -> Iterator[Callable[[], Expression]]:
        """Every way to read a name; each is built only when it is called."""
        directions, space = self.directions, self.domain.space
        if name in directions:
            yield partial(calculus.by_component, _coordinate, directions[name])
        if name in self.numbers:
            yield lambda: Expression(lambda point: point.constants[name])
        if isinstance(constant := self.constants.get(name), Piecewise):
            yield partial(self._piecewise, name, constant)
        if isinstance(constant, complex):
            yield partial(number, constant)
        if name in self.unknown_constants:
            yield partial(self.derivative, name, [])
        if name.startswith("n_") and "n" not in (*self.shown_fields, *self.definitions):
            direction = directions.get(name.removeprefix("n_"))
            if direction in space or isinstance(direction, tuple):
                yield partial(calculus.by_component, self.normal, direction)
        functions = *self.fields.complex, *self.fields, *self.definitions, *self.tables
        for base in (*functions, *self.unknown_fields, *self.laws):
            if name == base:
                yield partial(self.derivative, base, [])
            elif name.startswith(f"{base}_"):
                suffix = name.removeprefix(f"{base}_")
                if suffix == "n" and space:
                    yield partial(calculus.normal_derivative, self, base)
                if suffix == "laplacian" and space:
                    yield partial(calculus.laplacian, self, base)
                if suffix == "diagonal" and space:
                    yield partial(calculus.along_each, self, base, [], space, 2)
                for axes in itertools.product(*map(self._readings, suffix.split("_"))):
                    yield partial(calculus.tensor, self, base, list(itertools.chain(*axes)))

    def _readings(self, word: str) -> Iterator[list[Direction]]:
        """A word is one coordinate, or a run of one-letter coordinates."""
        if word in self.directions:
            yield [self.directions[word]]
        if len(word) > 1 and set(word) <= self.directions.keys():
            yield [self.directions[letter] for letter in word]

    def _examples(self) -> list[str]:
        suffixes = list(stated := self.domain.stated_names)
        suffixes += [name * 2 if len(name) == 1 else f"{name}_{name}" for name in suffixes]
        suffixes += ["n", "laplacian"] if self.domain.space else []
        bases = (*self.shown_fields, *self.definitions)
        names = [name for name in self.declared if name in stated or name not in self.directions]
        return [*names, *(f"{base}_{suffix}" for base in bases for suffix in suffixes)]


def _coordinate(axis: int) -> Expression:
    return Expression(lambda point: point.coords[axis])


def collision(name: str) -> InputError:
    return InputError(
        f"The name {name!r} collides with another coordinate, field, constant, definition or "
        "derivative. Rename it."
    )
