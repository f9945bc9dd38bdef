"""Which loss terms a problem needs, found by evaluating its functions on made-up jets."""

from collections.abc import Mapping
from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np

from jaxpinn.conditions import lower_derivatives
from jaxpinn.errors import InputError
from jaxpinn.expressions import Expression, column, combine
from jaxpinn.problem import Problem
from jaxpinn.terms import Interior, Measured, OnFaces, OppositeSides, Points, Term, WindowStart

PROBES = 16


@dataclass(frozen=True)
class Formulation:
    conditions: tuple[Term, ...]  # those that neither the ansatz nor the network's input builds in
    periodic: tuple[bool, ...]
    carried: Mapping[str, Expression]  # what a time window hands to the next; empty if it cannot

    def start_term(self, axis: int) -> Term:
        misfits = [combine(jnp.subtract, [q, column(name)]) for name, q in self.carried.items()]
        names = tuple(f"window start[{name}]" for name in self.carried)
        return Term(names, combine(lambda *values: values, misfits), WindowStart(axis))


def formulate(problem: Problem) -> Formulation:
    seams = {t.support.axis: t for t in problem.condition_terms if hasattr(t.support, "axis")}
    periodic = tuple(
        axis in seams and _smoothly_periodic(problem, axis)
        for axis in range(len(problem.domain.names))
    )
    built_in = [seams[axis] for axis in seams if periodic[axis]]
    conditions = tuple(
        term
        for term in problem.condition_terms
        if term not in built_in and not _enforced_by_ansatz(problem, term)
    )
    return Formulation(conditions, periodic, _carried_between_windows(problem))


def fingerprint(problem: Problem) -> dict[str, list[float]]:
    """Numbers that tell this problem from another, and that a workdir can hold instead of code."""
    prints = {"fields": _probe(problem, _fields(problem), _points(problem)).ravel().tolist()}
    for term in problem.interior, *problem.condition_terms:
        values = _probe(problem, term, _points(problem, term))
        sums = [part.sum(axis=-1) for part in np.array_split(values, PROBES, axis=-1)]
        where = _points(problem, term).coords.sum(axis=-1)
        prints[", ".join(term.names)] = np.concatenate([*sums, where], axis=None).tolist()
    return prints


def _fields(problem: Problem) -> Term:
    values = combine(lambda *values: values, map(problem.scope.lookup, problem.fields))
    return Term(tuple(problem.fields), values, Interior())


def _points(problem: Problem, term: Term | None = None) -> Points:
    support = term.support if term else Interior()
    return support.draw(np.random.default_rng(0), problem.domain.low, problem.domain.high, PROBES)


def _moved(points: Points, axis: int, value: float) -> Points:
    coords = points.coords.copy()
    coords[axis] = value
    return points._replace(coords=coords)


def _probe(problem: Problem, term: Term, points: Points, seed: int = 0) -> np.ndarray:
    """A term's residuals for a jet of fixed numbers in (½, 1), where roots and logs exist."""
    shape = len(problem.fields), points.coords[0].size
    jet = {
        index: np.random.default_rng([seed, *index]).uniform(0.5, 1, shape)
        for index in term.expression.indices
    }
    return np.asarray(term.compiled_values(points, jet, dict(problem.constants)), float)


def _negligible(small: np.ndarray, large: np.ndarray, roundings: float = 100) -> bool:
    epsilon = np.finfo(jnp.result_type(float)).eps
    return bool(np.abs(small).max() <= roundings * epsilon * np.abs(large).max())


def _pinned(problem: Problem, term: Term, points: Points) -> tuple[np.ndarray, np.ndarray] | None:
    """If the network has no say in a term at these points: its values there and in the interior."""
    anywhere = np.random.default_rng(0).uniform(size=points.coords.shape)
    low, high = problem.domain.low[:, None, None], problem.domain.high[:, None, None]
    inside = points._replace(coords=low + (high - low) * anywhere)
    here, elsewhere = (
        [_probe(problem, term, where, seed) for seed in range(2)] for where in (points, inside)
    )
    pinned = _negligible(here[0] - here[1], elsewhere[0] - elsewhere[1])
    return (here[0], elsewhere[0]) if pinned else None


def _enforced_by_ansatz(problem: Problem, term: Term) -> bool:
    if problem.ansatz is None or not isinstance(term.support, OnFaces):
        return False
    if (values := _pinned(problem, term, _points(problem, term))) is None:
        return False
    if np.abs(values[0]).max() > 1e-4 * np.abs(values[1]).max():
        raise InputError(
            f"The ansatz contradicts the condition {term.names[0]!r}: whatever the network gives, "
            f"its residual is up to {np.abs(values[0]).max():.3g}."
        )
    return True


def _smoothly_periodic(problem: Problem, axis: int) -> bool:
    """Whether every function of the problem, with two derivatives, agrees across the seam."""
    ends = problem.domain.low[axis], problem.domain.high[axis]
    for term in _fields(problem), problem.interior, *problem.condition_terms:
        if isinstance(term.support, Measured | OppositeSides):
            continue
        if any(axis in face.fixed for face in getattr(term.support, "faces", ())):
            continue
        first = term.expression.derivative(axis)
        parts = [term.expression, first, first.derivative(axis)]
        smooth = Term(term.names * 3, combine(lambda *a: sum(a, ()), parts), term.support)
        points = _points(problem, term)
        left, right = (_probe(problem, smooth, _moved(points, axis, end)) for end in ends)
        rows = zip(left - right, _probe(problem, smooth, points), strict=True)
        if not all(_negligible(jump, typical, 1000) for jump, typical in rows):
            return False
    return True


def _carried_between_windows(problem: Problem) -> dict[str, Expression]:
    """The state of an initial-value problem; nothing for a problem that must be solved whole."""
    domain, time = problem.domain, problem.domain.time
    if time is None:
        return {}
    for term in problem.condition_terms:
        times = [face.fixed.get(time) for face in getattr(term.support, "faces", ())]
        if isinstance(term.support, Measured) or term.support == OppositeSides(time):
            return {}
        if any(t not in (None, domain.low[time]) for t in times):
            return {}
    if problem.ansatz is not None:  # it may build in a condition at the end time
        at_end = _moved(_points(problem), time, domain.high[time])
        if _pinned(problem, _fields(problem), at_end):
            return {}
    return lower_derivatives(problem.scope, problem.interior.expression, time, at_least=0)
