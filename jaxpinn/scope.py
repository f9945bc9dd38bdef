"""What the argument names of a user's function mean."""

import inspect
import itertools
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxpinn.errors import InputError, unknown
from jaxpinn.expressions import Expression, Point, column, combine
from jaxpinn.geometry import Box
from jaxpinn.taylor import total

MAX_ORDER = 10


@dataclass(frozen=True)
class Scope:
    """The names of a problem: coordinates, fields, constants, definitions and derivatives."""

    domain: Box
    fields: Sequence[str]
    constants: Sequence[str]
    definitions: Mapping[str, Callable] = field(default_factory=dict)
    ansatz: Callable | None = None

    @property
    def declared(self) -> list[str]:
        return [*self.domain.names, *self.fields, *self.constants, *self.definitions]

    def check(self) -> None:
        """Refuse a declared name that could mean two things."""
        for name, count in Counter(self.declared).items():
            if not isinstance(name, str) or not name.isidentifier():
                raise InputError(f"A name must be a Python identifier; got {name!r}.")
            if count > 1 or len(list(self._meanings(name))) > 1:
                raise InputError(
                    f"The name {name!r} collides with another coordinate, field, constant, "
                    "definition or derivative. Rename it."
                )

    def lookup(self, name: str) -> Expression:
        meanings = list(self._meanings(name))
        if len(meanings) > 1:
            raise InputError(
                f"The name {name!r} is ambiguous among the coordinates {self.domain.names}. "
                "Rename one of them."
            )
        if not meanings:
            raise unknown("name", name, self._examples())
        return meanings[0]()

    def bind(self, function: Callable, what: str) -> Expression:
        """The function's value, with each argument looked up by its name."""
        if not callable(function):
            raise InputError(f"{what} must be a function; got {function!r}.")
        parameters = inspect.signature(function).parameters.values()
        needed = [p for p in parameters if p.default is p.empty]
        if any(p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD) for p in needed):
            raise InputError(f"{what} must name each argument; it takes *args or **kwargs.")
        try:
            parts = [self.lookup(p.name) for p in needed]
        except InputError as error:
            raise InputError(f"{what}: {error}") from None
        positional = sum(p.kind is p.POSITIONAL_ONLY for p in needed)
        keywords = [p.name for p in needed[positional:]]

        def call(*values: jax.Array) -> Any:
            named = dict(zip(keywords, values[positional:], strict=True))
            try:
                result = function(*values[:positional], **named)
            except InputError:
                raise
            except jax.errors.JAXTypeError as error:
                raise InputError(
                    f"{what} must compute with jax.numpy, not numpy or math, and choose with "
                    f"jnp.where, not if ({type(error).__name__})."
                ) from error
            except Exception as error:
                raise InputError(f"{what} raised {type(error).__name__}: {error}") from error
            return _scalars(result, what)

        return combine(call, parts)

    def scalar(self, function: Callable, what: str) -> Expression:
        """`bind` for a function that must return one number."""

        def single(value: Any) -> jax.Array:
            if isinstance(value, dict):
                raise InputError(f"{what} must return one number; it returned {len(value)}.")
            return value

        return combine(single, [self.bind(function, what)])

    def derivative(self, name: str, axes: Sequence[int]) -> Expression:
        """A field or a definition, differentiated along each of the axes in turn."""
        if len(axes) > MAX_ORDER:
            raise InputError(f"Derivatives go up to order {MAX_ORDER}; got {len(axes)} of {name}.")
        zero = (0,) * len(self.domain.names)
        index = tuple(axes.count(axis) for axis in range(len(zero)))
        if name in self.definitions:
            # A definition sees the others but not itself, which also rules out cycles.
            others = {key: f for key, f in self.definitions.items() if key != name}
            inner = replace(self, definitions=others)
            expression = inner.scalar(self.definitions[name], f"The definition {name!r}")
        elif self.ansatz is not None:
            expression = replace(self._constrained(name), reads=frozenset({(name, zero)}))
        else:
            output = self.fields.index(name)
            return Expression(
                lambda point: point.jet[index][output],
                frozenset({index}),
                frozenset({(name, index)}),
            )
        for axis in axes:
            expression = expression.derivative(axis)
        return expression

    def normal(self, axis: int) -> Expression:
        return replace(column(f"n_{self.domain.names[axis]}"), uses_normal=True)

    def blank_point(self, expression: Expression, columns: Sequence[str] = ()) -> Point:
        """A point of the right structure, for tracing."""
        number = np.zeros((), jnp.result_type(float))
        normals = [f"n_{name}" for name in self.domain.names]
        return Point(
            (number,) * len(self.domain.names),
            dict.fromkeys(expression.indices, (number,) * len(self.fields)),
            dict.fromkeys([*normals, *columns], number),
            dict.fromkeys(self.constants, number),
        )

    def _constrained(self, name: str) -> Expression:
        """A field after the ansatz, whose own arguments are the network's raw outputs."""
        assert self.ansatz is not None
        raw = replace(self, ansatz=None, definitions={})

        def pick(values: Any, output: jax.Array) -> jax.Array:
            if not isinstance(values, dict) and len(self.fields) == 1:
                return values
            if not isinstance(values, dict) or not set(values) <= set(self.fields):
                raise InputError(f"The ansatz must return a dict with keys among {self.fields}.")
            return values.get(name, output)

        return combine(pick, [raw.bind(self.ansatz, "The ansatz"), raw.derivative(name, [])])

    def _meanings(self, name: str) -> Iterator[Callable[[], Expression]]:
        """Every way to read a name; each is built only when it is called."""
        names, space = self.domain.names, self.domain.space
        if name in names:
            yield lambda: Expression(lambda point: point.coords[names.index(name)])
        if name in self.constants:
            yield lambda: Expression(lambda point: point.constants[name])
        for axis in space:
            if name == f"n_{names[axis]}" and "n" not in (*self.fields, *self.definitions):
                yield partial(self.normal, axis)
        for base in (*self.fields, *self.definitions):
            if name == base:
                yield partial(self.derivative, base, [])
            elif name.startswith(f"{base}_"):
                suffix = name.removeprefix(f"{base}_")
                if suffix == "n" and space:
                    yield partial(self._normal_derivative, base)
                if suffix == "laplacian" and space:
                    yield partial(self._laplacian, base)
                for axes in itertools.product(*map(self._readings, suffix.split("_"))):
                    yield partial(self.derivative, base, list(itertools.chain(*axes)))

    def _readings(self, word: str) -> Iterator[list[int]]:
        """A word is one coordinate, or a run of one-letter coordinates."""
        names = self.domain.names
        if word in names:
            yield [names.index(word)]
        if len(word) > 1 and set(word) <= set(names):
            yield [names.index(letter) for letter in word]

    def _normal_derivative(self, base: str) -> Expression:
        products = [
            combine(jnp.multiply, [self.normal(axis), self.derivative(base, [axis])])
            for axis in self.domain.space
        ]
        return combine(lambda *terms: total(terms), products)

    def _laplacian(self, base: str) -> Expression:
        seconds = [self.derivative(base, [axis, axis]) for axis in self.domain.space]
        return combine(lambda *terms: total(terms), seconds)

    def _examples(self) -> list[str]:
        suffixes = [*self.domain.names]
        suffixes += [name * 2 if len(name) == 1 else f"{name}_{name}" for name in suffixes]
        suffixes += ["n", "laplacian"] if self.domain.space else []
        bases = (*self.fields, *self.definitions)
        return [*self.declared, *(f"{base}_{suffix}" for base in bases for suffix in suffixes)]


def _scalars(result: Any, what: str) -> Any:
    """A function's result as one real scalar, or as a dict of them."""
    if isinstance(result, tuple | list) or np.ndim(result) == 1:
        result = {str(number): value for number, value in enumerate(result, 1)}
    if isinstance(result, Mapping) and result:
        return {str(key): _scalar(value, what) for key, value in result.items()}
    return _scalar(result, what)


def _scalar(value: Any, what: str) -> jax.Array:
    is_number = isinstance(value, int | float | np.number | np.ndarray | jax.Array)
    if not is_number or np.ndim(value) or jnp.iscomplexobj(value):
        found = f"{value.dtype}{list(np.shape(value))}" if hasattr(value, "dtype") else repr(value)
        raise InputError(
            f"{what} must return a real scalar, or a tuple or dict of them; got {found}."
        )
    if jnp.issubdtype(jnp.result_type(value), bool):
        raise InputError(f"{what} must return a residual, left - right, not a comparison.")
    return jnp.asarray(value, jnp.result_type(float))
