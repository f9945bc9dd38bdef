"""Whether a fit explains its readings. Neighbours predict a wrong model's misfit, and not noise."""

import math
from collections.abc import Iterator

import numpy as np

from jaxpinn.estimators.posterior import SIGNIFICANCE, Posterior
from jaxpinn.estimators.status import percent
from jaxpinn.geometry.panels import Nodes
from jaxpinn.loss.mesh_points import Placed
from jaxpinn.loss.noise import FEWEST_READINGS, noise_share

LOOKED_AT = 4000  # readings of a column, whose misfits are compared with their neighbours'
GROSS = 0.2  # of a column's variation; a misfit above it, with less than that share of noise
REMEDY = "The model may be wrong; if it is not, give it better guesses."


def misfit_remarks(posterior: Posterior, negligible: float) -> Iterator[tuple[bool, str]]:
    """Sentences, each with whether it shows that the fit was not found."""
    statement = posterior.statement
    for number, column in enumerate(statement.readings):
        name, count, shares = statement.measured[number].names[0], len(column.values), column.shares
        variation = math.sqrt(shares @ (column.values - shares @ column.values) ** 2)
        misfit = posterior.misfits[number] / max(variation, statement.sizes_read[number] / 10)
        if misfit <= negligible:
            continue
        share = _noise_share(posterior, number) if count >= FEWEST_READINGS else 1.0
        missed = f"The fit misses {name!r} by {percent(misfit)} of its variation"
        if misfit > 1 + SIGNIFICANCE / (2 * count) ** 0.5 and count >= FEWEST_READINGS:
            yield True, f"{missed}, which a constant would not. {REMEDY}"
        elif share < GROSS < misfit:
            yield True, f"{missed}, too smoothly for noise. {REMEDY}"
        elif share < 1:
            yield False, f"{missed}, in part too smoothly for noise."
    if posterior.excess > 1:
        excess = f"{posterior.excess:.3g} times sigma"
        yield False, f"The misfit is {excess}, which the errors allow for."


def _noise_share(posterior: Posterior, number: int) -> float:
    statement, points = posterior.statement, posterior.system.points
    term, column = statement.measured[number], statement.readings[number]
    chosen = np.random.default_rng(0).permutation(len(column.values))[:LOOKED_AT]
    coords, domain = column.coords[:, chosen], statement.domain
    cells = points.mesh.owners(statement.shapes, coords)
    placed = Placed(term, points.mesh, Nodes(coords, 0 * coords, *coords[[0, 0]]), cells[None])
    jets = points.sheet(posterior.system.weights).jets(cells, coords, term.indices)
    values = placed.linearised(jets[None], points.unknowns, points.constants).values
    misfits = (values - column.values[chosen]) * np.sqrt(column.shares[chosen] * len(column.values))
    return float(noise_share(coords / (domain.high - domain.low)[:, None], misfits)[0])
