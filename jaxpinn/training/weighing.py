"""The weights of a window's terms: balanced, and for measurements, suited to their noise."""

from collections.abc import Sequence

import numpy as np

from jaxpinn.balancing import Gauge, balanced
from jaxpinn.model import Model
from jaxpinn.noise import noise_share
from jaxpinn.state import Fitting, Window
from jaxpinn.supports import Measured, Smoothness
from jaxpinn.terms import Term

HELD = 1e-12  # the factor on the scale of an unknown that is to stay at its guess
QUIET = 1e-4  # noisier data are weighted down to this, so that the equation does not bend to them
LEAST_TRUST = 0.02
SMOOTHING = 0.3  # the inverse of the curvature that an unknown field is expected to have


def weigh(
    window: Window, model: Model, terms: Sequence[Term], gauges: Sequence[Gauge], fitting: Fitting
) -> list[np.ndarray]:
    """The weights by term. The unknowns are rescaled to match, and keep their values."""
    weights, factors = balanced([gauge.responses for gauge in gauges], model.outputs)
    if model.unknowns:
        _rescale_unknowns(window, model, factors * (HELD if fitting == Fitting.HELD else 1))
    readings, noise, trust = 1, 0.0, 1.0
    for term, weight, gauge in zip(terms, weights, gauges, strict=True):
        if isinstance(term.support, Measured):
            misfit = weight * np.linalg.norm(gauge.residuals, axis=1)
            if fitting == Fitting.NOISE_AWARE:
                share = noise_in(window, term, gauge.residuals)
                weight *= (trust := np.clip(QUIET / (share**0.5 * misfit + 1e-300), LEAST_TRUST, 1))
            readings, noise = readings + gauge.residuals.size, max(noise, np.max(trust * misfit))
    for term, weight in zip(terms, weights, strict=True):
        if isinstance(term.support, Smoothness):  # a prior counts as one more reading
            weight *= SMOOTHING * noise / readings**0.5
    return weights


def noise_in(window: Window, term: Term, residuals: np.ndarray) -> np.ndarray:
    """The share of each mean square of a term of measurements that is noise."""
    assert isinstance(term.support, Measured)
    size = window.frame.high - window.frame.low
    return noise_share(term.support.points.coords[:, 0] / size[:, None], residuals)


def _rescale_unknowns(window: Window, model: Model, factors: np.ndarray) -> None:
    window.params = window.params.copy()
    for part, factor in zip(model.coefficients, factors, strict=True):
        window.params[part] /= factor
    scale = window.frame.scale * np.concatenate([np.ones(model.outputs), factors])
    window.frame = window.frame._replace(scale=scale)
