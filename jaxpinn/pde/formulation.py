"""Which loss terms a problem needs, found by evaluating its functions on made-up jets."""

from collections.abc import Mapping
from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np

from jaxpinn.autodiff.expressions import Expression, column, combine, gather
from jaxpinn.errors import InputError
from jaxpinn.geometry import Domain
from jaxpinn.pde.conditions import lower_derivatives
from jaxpinn.pde.probing import negligible, probe, probe_points
from jaxpinn.pde.problem import Problem
from jaxpinn.pde.scope import Scope
from jaxpinn.pde.supports import (
    Integrated,
    Measured,
    OnFaces,
    OppositeSides,
    Points,
    Smoothness,
    WindowStart,
)
from jaxpinn.pde.terms import Term


@dataclass(frozen=True)
class Formulation:
    conditions: tuple[Term, ...]  # those that neither the ansatz nor the network's input builds in
    periodic: tuple[bool, ...]
    carried: Mapping[str, Expression]  # what a time window hands to the next; empty if it cannot

    def start_term(self, domain: Domain) -> Term:
        misfits = [combine(jnp.subtract, [q, column(name)]) for name, q in self.carried.items()]
        names = tuple(f"window start[{name}]" for name in self.carried)
        return Term(names, gather(misfits), WindowStart(domain))


def formulate(problem: Problem) -> Formulation:
    seams = {t.support.axis: t for t in problem.condition_terms if t.support.axis is not None}
    periodic = tuple(
        axis in seams and _smoothly_periodic(problem, axis)
        for axis in range(len(problem.domain.names))
    )
    built_in = [seams[axis] for axis in seams if periodic[axis]]
    conditions = [
        each
        for term in problem.condition_terms
        if term not in built_in and not _enforced_by_ansatz(problem, term)
        for each in (term.apart() if isinstance(term.support, Integrated) else [term])
    ]
    conditions += [_smoothness(problem.scope, name) for name in problem.scope.unknown_fields]
    carried = _carried_between_windows(problem)
    return Formulation(tuple(conditions), periodic, carried)


def _smoothness(scope: Scope, name: str) -> Term:
    """An unknown field's curvature, which keeps it from following the noise of the data."""
    along = scope.unknowns[name].varies_with
    curvatures = [scope.derivative(name, [scope.domain.names.index(z)] * 2) for z in along]
    names = tuple(f"smoothness[{name}, {z}]" for z in along)
    return Term(names, gather(curvatures), Smoothness(scope.domain))


def _moved(points: Points, axis: int, value: float) -> Points:
    coords = points.coords.copy()
    coords[axis] = value
    return points._replace(coords=coords)


def _pinned(scope: Scope, term: Term, points: Points) -> tuple[np.ndarray, np.ndarray] | None:
    """If the network has no say in a term at these points: its values there and in the interior."""
    anywhere = np.random.default_rng(0).uniform(size=points.coords.shape)
    low, high = scope.domain.low[:, None, None], scope.domain.high[:, None, None]
    inside = points._replace(coords=low + (high - low) * anywhere)
    here, elsewhere = (
        [probe(scope, term, where, seed) for seed in range(2)] for where in (points, inside)
    )
    pinned = negligible(here[0] - here[1], elsewhere[0] - elsewhere[1])
    return (here[0], elsewhere[0]) if pinned else None


def _enforced_by_ansatz(problem: Problem, term: Term) -> bool:
    if problem.ansatz is None or not isinstance(term.support, OnFaces):
        return False
    if (values := _pinned(problem.scope, term, probe_points(problem.scope, term))) is None:
        return False
    if np.abs(values[0]).max() > 1e-4 * np.abs(values[1]).max():
        raise InputError(
            f"The ansatz contradicts the condition {term.names[0]!r}: whatever the network gives, "
            f"its residual is up to {np.abs(values[0]).max():.3g}."
        )
    return True


def _smoothly_periodic(problem: Problem, axis: int) -> bool:
    """Whether every function of the problem, with two derivatives, agrees across the seam."""
    scope, ends = problem.scope, (problem.domain.low[axis], problem.domain.high[axis])
    if scope.regions:
        return False
    for term in problem.field_values, *problem.terms:
        if isinstance(term.support, Measured | OppositeSides | Integrated):
            continue
        if any(axis in face.fixed for face in term.support.faces):
            continue
        if any(axis in face.spans for face in term.support.faces):
            return False
        first = term.expression.derivative(axis)
        parts = [term.expression, first, first.derivative(axis)]
        smooth = Term(term.names * 3, combine(lambda *a: sum(a, ()), parts), term.support)
        points = probe_points(scope, term)
        left, right = (probe(scope, smooth, _moved(points, axis, end)) for end in ends)
        rows = zip(left - right, probe(scope, smooth, points), strict=True)
        if not all(negligible(jump, typical, 1000) for jump, typical in rows):
            return False
    return True


def _carried_between_windows(problem: Problem) -> dict[str, Expression]:
    """The state of an initial-value problem; nothing for a problem that must be solved whole."""
    scope, domain, time = problem.scope, problem.domain, problem.domain.time
    if time is None or scope.unknowns:
        return {}
    for support in (term.support for term in problem.condition_terms):
        over_time = isinstance(support, Integrated) and not domain.space
        if over_time or isinstance(support, Measured) or support.axis == time:
            return {}
        if any(face.fixed.get(time) not in (None, domain.low[time]) for face in support.faces):
            return {}
    if problem.ansatz is not None:  # it may build in a condition at the end time
        at_end = _moved(probe_points(scope, problem.interior), time, domain.high[time])
        if _pinned(scope, problem.field_values, at_end):
            return {}
    return lower_derivatives(scope, problem.interior.expression, time, at_least=0)
