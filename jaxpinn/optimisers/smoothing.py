"""How smooth to take an unknown field or law: as its data make most probable (MacKay's evidence).

Its coefficient of degree n is given a normal prior, whose deviation falls with n as a power or
geometrically. The rate and the amplitude are those under which the linearised misfit is likeliest.
"""

import numpy as np

from jaxpinn.linalg.mesh_unknowns import Reduced
from jaxpinn.pde.scope import Scope

POWERS, RATES = (2, 3, 4, 6), (0.3, 0.6, 1.0, 1.5)
AMPLITUDES = np.logspace(-1, 16, 120)  # of the clearest mode, over the noise
AS_LIKELY = 1.0  # in −2 log probability; of such amplitudes the largest smooths least


def expansion(scope: Scope, reduced: Reduced, name: str) -> tuple[np.ndarray, ...]:
    """An unknown's places among the fitted coefficients, their Euclidean degrees and sizes."""
    places = reduced.places(scope.coefficients_of(name))
    if name in scope.laws:
        return places, np.arange(len(places)), np.ones(len(places))
    series = scope.series[scope.rows_of(name)[0]]
    return places, np.linalg.norm(series.degrees, axis=1), series.sizes


def prior_of(scope: Scope, reduced: Reduced, deviation: float) -> np.ndarray:
    """The weight of a row for each coefficient, beside rows of that standard deviation."""
    prior, names = np.zeros(len(reduced.fitted)), [*scope.unknown_fields, *scope.laws]
    for name in names * min(len(names), 2):
        places, degrees, sizes = (each[1:] for each in expansion(scope, reduced, name))
        prior[places] = 0
        triangle, misfit = _alone(reduced, prior, places)
        shapes = [(1.0 + degrees) ** -p for p in POWERS] + [np.exp(-r * degrees) for r in RATES]
        tried = (_likeliest(triangle, misfit / deviation, shape / sizes) for shape in shapes)
        prior[places] = 1 / min(tried, key=lambda pair: pair[0])[1]
    return prior


def _alone(reduced: Reduced, prior: np.ndarray, places: np.ndarray) -> tuple[np.ndarray, ...]:
    """The reduced problem for the values of some coefficients, once the others follow them."""
    others = np.setdiff1d(np.arange(len(prior)), places)
    triangle, misfit = reduced.informative
    ridge = prior + 1e-12 * np.linalg.norm(triangle, axis=0)
    matrix = np.vstack([triangle, np.diag(ridge)[others]])
    misfit = np.append(misfit, (prior * reduced.values)[others])
    misfit -= matrix[:, places] @ reduced.values[places]
    factor = np.linalg.qr(np.c_[matrix[:, others], matrix[:, places], misfit], "r")
    own = factor[len(others) : len(prior), len(others) :]
    return own[:, :-1], own[:, -1]


def _likeliest(
    triangle: np.ndarray, misfit: np.ndarray, shape: np.ndarray
) -> tuple[float, np.ndarray]:
    """−2 log of the evidence, and the deviations over that of a row."""
    modes, strengths, _ = np.linalg.svd(triangle * shape)
    amplitudes = AMPLITUDES / (strengths[0] or 1)
    variances = 1 + np.outer(amplitudes, strengths) ** 2
    surprise = np.sum(np.log(variances) + (misfit @ modes) ** 2 / variances, axis=1)
    return surprise.min(), amplitudes[surprise <= surprise.min() + AS_LIKELY].max() * shape
