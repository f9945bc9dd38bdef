"""A quantity as a pure JAX function."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp

from jaxpinn.autodiff.primitive import Operation
from jaxpinn.autodiff.tracing.dependence import Trace
from jaxpinn.backend.devices import precision
from jaxpinn.errors import InputError, finite_number, require_choice
from jaxpinn.fitted import Law
from jaxpinn.geometry.vectors import joined, split
from jaxpinn.models.lookup import Lookup, MosaicLookup, SnapshotLookup
from jaxpinn.models.mosaic import Mosaic
from jaxpinn.pde.unknowns import law_value
from jaxpinn.quantities.coordinates import points_of
from jaxpinn.quantities.quantity import Quantity


def function_of(quantity: Quantity, held: Mapping[str, Any]) -> Callable[..., jax.Array]:
    """Of the coordinates that it varies with and that are not `held`. A law is one of its field."""
    quantity.single().refuse_normals()
    if quantity.name in quantity.scope.laws:
        return _law(Law(quantity.scope, quantity.name, quantity.snapshot), held)
    domain, unneeded = quantity.domain, quantity.unneeded
    single = split(held, domain.vectors).items()
    fixed = unneeded | {name: finite_number(f"The coordinate {name}", z) for name, z in single}
    points_of(domain, fixed)
    evaluate = partial(_lookup(quantity), anywhere=bool(unneeded))
    operation = Operation(evaluate, quantity.expression, quantity.model.dtype, quantity.is_complex)
    may_jump = _may_jump(quantity)

    def function(given: Mapping[str, Any]) -> jax.Array:
        point = fixed | split(given, domain.vectors, jnp.asarray)
        values = operation(*map(point.get, domain.names))
        # This changes no value, but shows a problem that uses it that it may have a step.
        return jnp.where(jnp.isnan(values), -values, values) if may_jump else values

    free = dict.fromkeys(name for name in domain.names if name not in fixed)
    return _signed(function, quantity.name, list(joined(free, domain.vectors)))


def _law(law: Law, held: Mapping[str, Any]) -> Callable[..., jax.Array]:
    if held:
        raise InputError(
            f"The law {law.name} is a function of {law.field} alone; got {list(held)}."
        )
    numbers = *law.range.tolist(), *law.coefficients.tolist()

    def function(given: Mapping[str, Any]) -> jax.Array:
        argument = jnp.asarray(given[law.field], jnp.result_type(float))
        return law.unknown.confined(law_value(argument, *numbers))

    return _signed(function, law.name, [law.field])


def _lookup(quantity: Quantity) -> Lookup:
    if isinstance(snapshot := quantity.snapshot, Mosaic):
        return MosaicLookup(quantity.scope.regions, quantity.scope.expansions, snapshot)
    return SnapshotLookup(quantity.domain, quantity.model, snapshot)


def _may_jump(quantity: Quantity) -> bool:
    """As it does between regions, or through a comparison in a definition."""
    with precision(quantity.model.dtype):
        trace = Trace.of(quantity.expression, quantity.scope.blank_point(quantity.expression))
    return bool(trace.reads().abruptly)


def _signed(function: Callable, name: str, arguments: Sequence[str]) -> Callable[..., jax.Array]:
    """With a signature, from which a problem reads what to pass."""
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    signature = inspect.Signature([inspect.Parameter(each, kind) for each in arguments])

    def signed(*values: Any, **named: Any) -> jax.Array:
        for key in named:
            require_choice(f"argument of {name}:", key, arguments)
        try:
            given = signature.bind(*values, **named).arguments
        except TypeError as error:
            raise InputError(f"{name} takes ({', '.join(arguments)}): {error}.") from None
        return function(given)

    signed.__signature__, signed.__name__ = signature, name.partition("(")[0]  # type: ignore[attr-defined]
    return signed
