"""Interval arithmetic: the range of a traced function over a box of its arguments.

It guides a search and proves nothing. Rounding is ignored, and so are poles and the extrema of an
operation that has no rule here, other than one at zero.
"""

import itertools
from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Jaxpr, JaxprEqn

from jaxpinn.autodiff.tracing.jaxprs import REARRANGEMENTS, dtype_of, evaluated, interpret


class Interval(NamedTuple):
    """Elementwise bounds, with False below True. A known value is one object at both ends."""

    low: Any
    high: Any

    @property
    def is_known(self) -> bool:
        return self.low is self.high


def known(value: Any) -> Interval:
    return Interval(value, value)


def enclose(jaxpr: Jaxpr, arguments: Sequence[Interval]) -> list[Interval]:
    return interpret(jaxpr, arguments, known, _apply)


def _apply(eqn: JaxprEqn, operands: list[Interval]) -> list[Interval]:
    if all(operand.is_known for operand in operands):
        return [known(result) for result in evaluated(eqn, *(o.low for o in operands))]
    if any(jnp.iscomplexobj(operand.low) for operand in operands):
        return _by_corners(eqn, *operands)
    return RULES.get(eqn.primitive.name, _by_corners)(eqn, *operands)


def _hull(values: Iterable[Any]) -> Interval:
    """NaN, as from the root of a negative bound, is passed over. Complex parts go separately."""
    values = list(values)
    if jnp.iscomplexobj(values[0]):
        parts = (_hull(map(part, values)) for part in (jnp.real, jnp.imag))
        return Interval(*map(jax.lax.complex, *parts))
    return Interval(reduce(jnp.fmin, values), reduce(jnp.fmax, values))


def _at(eqn: JaxprEqn, points: Iterable[Sequence[Any]]) -> list[Interval]:
    """The hull of each result, over some values of the operands."""
    return [_hull(values) for values in zip(*(evaluated(eqn, *p) for p in points), strict=True)]


def _increasing(eqn: JaxprEqn, *operands: Interval) -> list[Interval]:
    lows, highs = (evaluated(eqn, *ends) for ends in zip(*operands, strict=True))
    return list(map(Interval, lows, highs))


def _by_corners(eqn: JaxprEqn, *operands: Interval) -> list[Interval]:
    """Exact for what is monotone in each of two operands, or in one on either side of zero."""
    varying = list({id(o): o for o in operands if not o.is_known}.values())
    if len(varying) > 2:
        return _at(eqn, zip(*operands, strict=True))
    choices = list(map(_corners, varying))
    if len(varying) == 1 and jnp.result_type((lone := varying[0]).low).kind in "fiu":
        choices = [(*lone, jnp.clip(jnp.zeros_like(lone.low), *lone))]
    corners = (dict(zip(map(id, varying), c, strict=True)) for c in itertools.product(*choices))
    return _at(eqn, ([corner.get(id(o), o.low) for o in operands] for corner in corners))


def _corners(interval: Interval) -> Sequence[Any]:
    if not jnp.iscomplexobj(interval.low):
        return interval
    return [real.real + 1j * imaginary.imag for real in interval for imaginary in interval]


def _product(eqn: JaxprEqn, first: Interval, second: Interval) -> list[Interval]:
    """Of matrices, by their centres and radii."""
    if first is second:  # a squared length
        farthest = jnp.maximum(abs(first.low), abs(first.high))
        return _at(eqn, ((z, z) for z in (jnp.clip(0 * farthest, *first), farthest)))
    if not all(jnp.issubdtype(dtype_of(v), jnp.floating) for v in eqn.invars):
        return _by_corners(eqn, first, second)
    (a, da), (b, db) = (((low + high) / 2, (high - low) / 2) for low, high in (first, second))
    (centre,), (reach,) = evaluated(eqn, a, b), evaluated(eqn, abs(a) + da, abs(b) + db)
    radius = reach - evaluated(eqn, abs(a), abs(b))[0]
    return [Interval(centre - radius, centre + radius)]


def _wave(eqn: JaxprEqn, angle: Interval) -> list[Interval]:
    phase = np.pi / 2 * (eqn.primitive.name == "sin")
    crest = phase + np.pi * jnp.ceil((angle.low - phase) / np.pi)
    extrema = (jnp.minimum(crest + turn, angle.high) for turn in (0, np.pi))
    return _at(eqn, ([value] for value in (*angle, *extrema)))


def _remainder(eqn: JaxprEqn, value: Interval, period: Interval) -> list[Interval]:
    (ends,) = _at(eqn, zip(value, period, strict=True))
    wraps = jnp.trunc(value.low / period.high) != jnp.trunc(value.high / period.low)
    size = jnp.abs(period.high)
    whole = -size * (value.low < 0), size * (value.high > 0)
    return [Interval(*(jnp.where(wraps, *pair) for pair in zip(whole, ends, strict=True)))]


def _equality(eqn: JaxprEqn, first: Interval, second: Interval) -> list[Interval]:
    if first is second:  # a test for NaN
        return [known(*evaluated(eqn, first.low, first.low))]
    surely = (first.low == second.high) & (first.high == second.low)
    possibly = (first.low <= second.high) & (second.low <= first.high)
    is_equal = eqn.primitive.name == "eq"
    return [Interval(surely, possibly) if is_equal else Interval(~possibly, ~surely)]


def _choice(which: Interval, cases: Sequence[Interval]) -> Interval:
    """The hull of the cases whose number is within `which`."""
    first, last = (jnp.asarray(end, int) for end in which)
    low, high = cases[0]
    for number, case in enumerate(cases[1:], 1):
        low = jnp.where(number <= last, jnp.fmin(low, case.low), low)
        high = jnp.where(number <= last, jnp.fmax(high, case.high), high)
        low = jnp.where(number == first, case.low, low)
        high = jnp.where(number == first, case.high, high)
    return Interval(low, high)


def _branches(eqn: JaxprEqn, which: Interval, *operands: Interval) -> list[Interval]:
    results = [enclose(branch, operands) for branch in eqn.params["branches"]]
    return [_choice(which, cases) for cases in zip(*results, strict=True)]


def _look_up(eqn: JaxprEqn, table: Interval, *indices: Interval) -> list[Interval]:
    """The range of all entries from the first that the indices could reach to the last."""
    if all(index.is_known for index in indices):
        return _increasing(eqn, table, *indices)
    places = np.arange(np.size(table.low), dtype=jnp.result_type(table.low, float))
    reach = jnp.stack(_increasing(eqn, known(places.reshape(table.low.shape)), *indices)[0])
    first, last = jnp.sort(jnp.nan_to_num(reach).astype(int), axis=0)
    level = jnp.frexp(last - first + 1.0)[1] - 1
    ends = []
    for values, extreme in (table.low, "minimum"), (table.high, "maximum"):
        runs = jnp.asarray(_running(values.ravel(), extreme))
        ends.append(getattr(jnp, extreme)(runs[level, first], runs[level, last + 1 - 2**level]))
    return [Interval(*ends)]


def _running(values: Any, extreme: str) -> Any:
    """A sparse table: row k has the extreme of the 2ᵏ entries from each place on."""
    xp = np if isinstance(values, np.ndarray) else jnp
    rows = [values]
    for level in range(len(values).bit_length() - 1):
        rows.append(getattr(xp, extreme)(rows[-1], xp.roll(rows[-1], -(2**level))))
    return xp.stack(rows)


def _spline(eqn: JaxprEqn, *coords: Interval) -> list[Interval]:
    return [Interval(*eqn.params["spline"].bounds(*zip(*coords, strict=True)))]


RULES: dict[str, Callable[..., list[Interval]]] = {
    **dict.fromkeys(("add", "add_any", "max", "min", "exp", "tanh", "reduce_sum"), _increasing),
    **dict.fromkeys(REARRANGEMENTS, _increasing),
    "sin": _wave,
    "cos": _wave,
    **dict.fromkeys(("eq", "ne"), _equality),
    **dict.fromkeys(("gather", "dynamic_slice"), _look_up),
    "dot_general": _product,
    "rem": _remainder,
    "select_n": lambda eqn, which, *cases: [_choice(which, cases)],
    "cond": _branches,
    "spline": _spline,
}
