"""A rough answer in polynomials, which shows where each field lies and how much it varies.

Unlike a network, a polynomial reaches the solution of a linear problem in one undamped step, in
any units, and however weakly a condition ties a field down.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxpinn.autodiff.taylor import Index, Jet
from jaxpinn.backend.devices import QUICK, Array, compile_replicated
from jaxpinn.loss.balancing import Sensitivity, balanced, sensitivities
from jaxpinn.loss.objective import Batch, Objective
from jaxpinn.models.model import Frame
from jaxpinn.models.series import Series
from jaxpinn.pde.terms import Term

DEGREES = {1: 12, 2: 6, 3: 4, 4: 3, 5: 2, 6: 2}  # by the number of coordinates; 1 beyond
STEPS = 10
TRUSTED_RESIDUAL = 0.05  # balanced
LEAST_SHARE = 1e-7  # a field that varies less than this beside the others is taken to be constant


class Extent(NamedTuple):
    """Of each of the network's outputs."""

    mean: np.ndarray
    deviation: np.ndarray  # zero if nothing shows it
    fitted: bool  # whether polynomials came near a solution; if not, the conditions alone gave this


@dataclass(frozen=True, eq=False)
class Polynomials:
    """Stands in for a `Model`. Unknowns stay at their offsets."""

    series: Series
    outputs: int
    tile = 2**20

    def jets(self, params: Array, frame: Frame, coords: Array, indices: Sequence[Index]) -> Jet:
        unknowns = len(frame.scale) - self.outputs
        mix = jnp.pad(params.reshape(self.outputs, -1), [(0, unknowns), (0, 0)])
        basis = self.series.basis(frame.low, frame.high, coords, indices)
        jet = {index: mix @ value for index, value in basis.items()}
        jet[indices[0]] += frame.offset[:, None]
        return jet


class RoughFit:
    """The compiled linearisation of some terms, and the steps that use it."""

    def __init__(self, terms: Sequence[Term], dimensions: int, outputs: int) -> None:
        series = Series(tuple(range(dimensions)), DEGREES.get(dimensions, 1))
        self.model = Polynomials(series, outputs)
        objective = Objective(self.model, tuple(terms))  # type: ignore[arg-type]

        def linearise(params: jax.Array, batch: Batch) -> tuple:
            inside = batch.points[0].coords[:, 0]
            values = self.model.jets(params, batch.frame, inside, objective.indices[:1])
            jacobian = jax.jacfwd(objective.residuals)(params, batch)
            return sensitivities(objective, params, batch), jacobian, *values.values()

        self._linearise = compile_replicated(linearise, QUICK)

    def __call__(self, batch: Batch, statistics: Callable) -> Extent:
        """`statistics` gives each output's mean and deviation from its values in the interior."""
        count, size = self.model.outputs, self.model.series.size
        params, scale = np.zeros(count * size, batch.frame.scale.dtype), batch.frame.scale.copy()
        params[::size] = 0.1  # many terms have no slope at zero
        for _ in range(3):  # constants that suit the conditions; the equation may not exist yet
            terms, jacobian, _ = jax.device_get(self._linearise(params, batch))
            rows = jacobian[terms[0].residuals.size :, ::size]
            params[::size] += _step(terms[1:], rows, np.ones_like(scale), count)[0]
        terms = jax.device_get(self._linearise(params, batch)[0])
        level = Extent(params[::size].copy(), _spread(terms[1:], count), fitted=False)

        for _ in range(STEPS):
            terms, jacobian, values = jax.device_get(self._linearise(params, batch))
            mean, deviation = statistics(values[:count])
            relative = deviation / scale[:count]
            varies = deviation > LEAST_SHARE * np.abs(mean)
            varies &= relative > LEAST_SHARE * relative.max()
            scale[:count] = np.where(varies, deviation, scale[:count])
            step, residual, gain = _step(terms, jacobian, scale / batch.frame.scale, count)
            params += step
            if varies.any() and not gain > TRUSTED_RESIDUAL / 100:
                return Extent(mean, scale[:count], True) if residual < TRUSTED_RESIDUAL else level
        return level


def _step(
    terms: Sequence[Sensitivity], jacobian: np.ndarray, scale: np.ndarray, fields: int
) -> tuple[np.ndarray, float, float]:
    """Gauss-Newton's step, the balanced residual before it, and the part that it removes."""
    if not terms or not all(np.isfinite(a).all() for a in jax.tree.leaves((terms, jacobian))):
        return np.zeros(jacobian.shape[1]), np.nan, np.nan
    weights = balanced([term.responses * scale for term in terms], fields)[0]
    counts = [term.residuals.shape[1] for term in terms]
    rows = np.concatenate(list(map(np.repeat, weights, counts)))
    residuals = rows * np.concatenate([term.residuals for term in terms], axis=None)
    weighted = rows[:, None] * jacobian
    norms = np.linalg.norm(weighted, axis=0) + 1e-300
    cutoff = np.finfo(jacobian.dtype).eps ** 0.6
    step = np.linalg.lstsq(weighted / norms, -residuals, cutoff)[0] / norms
    return step, float(np.linalg.norm(residuals)), float(np.linalg.norm(weighted @ step))


def _spread(terms: Sequence[Sensitivity], fields: int) -> np.ndarray:
    """How far each field is from meeting the conditions that concern it alone."""
    spread = np.zeros(fields)
    for responses, residuals, *_ in terms:
        own = responses[:, :fields]
        alone = (own > 0) & (own == own.sum(axis=1, keepdims=True))
        sizes = np.linalg.norm(residuals, axis=1, keepdims=True) / np.where(alone, own, np.inf)
        spread = np.fmax(spread, sizes.max(axis=0))
    return spread
