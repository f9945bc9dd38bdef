"""The planes on which a statement may jump or kink, which are to be boundaries of cells."""

from collections.abc import Iterator
from operator import attrgetter

import numpy as np

from jaxpinn.autodiff.tracing.switches import switches
from jaxpinn.pde.problem import Problem
from jaxpinn.pde.scope import Scope
from jaxpinn.pde.supports import Measured
from jaxpinn.pde.terms import Term

NEAREST = 1e-12  # of a side; nearer planes are one


def breaks_of(problem: Problem) -> list[np.ndarray]:
    """By coordinate and in order: where a condition lies, a region's box ends, a table has a row,
    or one of the user's functions switches, as `jnp.where`, `abs` and `jnp.interp` do."""
    terms = [term for term in problem.terms if type(term.support) is not Measured]
    found, pairs = [], [pair for term in terms for pair in _breaks(problem.scope, term)]
    for box in filter(attrgetter("is_box"), problem.regions.values()):
        pairs += [(problem.domain.names.index(z), np.array(at)) for z, at in box.bounds.items()]
    for axis, (low, high) in enumerate(problem.domain.bounds.values()):
        values = np.unique(np.hstack([low, *(z for a, z in pairs if a == axis)]).clip(low))
        least = NEAREST * (high - low)
        found.append(values[(np.diff(values, prepend=low) > least) & (values < high - least)])
    return found


def _breaks(scope: Scope, term: Term) -> Iterator[tuple[int, np.ndarray]]:
    faces, grids = term.support.faces, (table.grid for table in term.expression.tables)
    for given in *(face.fixed for face in faces), *(face.spans for face in faces), *grids:
        yield from ((axis, np.array(values, ndmin=1)) for axis, values in given.items())
    jaxpr, places = trace = scope.trace(term.expression)
    values = {place: np.float64(scope.numbers[name]) for name, place in places.constants.items()}
    steep, known = trace.reads(values).steeply, list(map(values.get, range(len(jaxpr.invars))))
    low, high = scope.domain.low, scope.domain.high
    for axis, place in enumerate(places.coords):
        if place in steep and not (faces and all(axis in face.fixed for face in faces)):
            yield axis, switches(jaxpr, known, place, low[axis], high[axis])
