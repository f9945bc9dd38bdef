"""Evaluating terms with no network, on jets that are made up."""

from collections.abc import Mapping, Sequence

import numpy as np

from jaxpinn.autodiff.taylor import Jet
from jaxpinn.backend.devices import epsilon
from jaxpinn.pde.scope import Scope
from jaxpinn.pde.supports import Interior, Points
from jaxpinn.pde.terms import Term

PROBES, CHECKED_POINTS = 16, 1024


def probe_points(scope: Scope, term: Term, count: int = PROBES) -> Points:
    return term.support.draw(np.random.default_rng(0), scope.domain.low, scope.domain.high, count)


def refuse_uncovered(scope: Scope, term: Term) -> None:
    """Refuse a term with points, or corners of its faces, beyond a table that it reads."""
    if not term.expression.tables:
        return
    domain, support = scope.domain, term.support
    found = [probe_points(scope, term, CHECKED_POINTS).coords.reshape(len(domain.names), -1)]
    corners = np.tile([0.0, 1.0], (len(domain.names), 1))
    for face in [support.inside] if isinstance(support, Interior) else support.faces:
        coords, _, kept = face.place(corners, domain.low, domain.high)
        found.append(coords[:, kept])
    for table in term.expression.tables:
        table.refuse_beyond(domain, np.hstack(found))


def made_up_jet(scope: Scope, term: Term, count: int, seed: int = 0) -> Jet:
    """Fixed numbers in (½, 1), where roots and logarithms exist."""
    shape = scope.outputs + len(scope.unknowns), count
    return {
        index: scope.tamed(np.random.default_rng([seed, *index]).uniform(0.5, 1, shape), index)
        for index in term.expression.indices
    }


def probe(scope: Scope, term: Term, points: Points, seed: int = 0) -> np.ndarray:
    """A term's residuals (names, points) for a made-up jet."""
    jet = made_up_jet(scope, term, points.coords[0].size, seed)
    return np.asarray(term.compiled_values(points, jet, scope.numbers), float)


def negligible(small: np.ndarray, large: np.ndarray, roundings: float = 100) -> bool:
    return bool(np.abs(small).max() <= roundings * epsilon() * np.abs(large).max())


def residuals_of(
    scope: Scope, terms: Sequence[Term], constants: Mapping[str, float]
) -> dict[str, float]:
    """Root mean squares, where the ansatz gives the fields and the unknowns are constant."""
    values = {name: unknown.guess for name, unknown in scope.unknowns.items()} | dict(constants)
    fitted = [*(values[name] for name in scope.unknowns), *scope.guesses[len(scope.unknowns) :]]
    outputs = np.array([0.0] * scope.outputs + fitted)
    numbers = {name: float(values.get(name, value)) for name, value in scope.numbers.items()}
    found: dict[str, float] = {}
    for term in terms:
        points = probe_points(scope, term, CHECKED_POINTS)
        flat = np.tile(outputs[:, None], points.coords[0].size)
        jet = {index: flat * (not any(index)) for index in term.expression.indices}
        residuals = points.weight * np.asarray(term.compiled_values(points, jet, numbers))
        found |= zip(term.names, np.linalg.norm(residuals, axis=1).tolist(), strict=True)
    return found
