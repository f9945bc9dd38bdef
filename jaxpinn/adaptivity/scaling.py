"""Finding each field's offset and scale, so that the network works with numbers near one."""

from functools import partial
from typing import NamedTuple

import numpy as np

from jaxpinn.adaptivity.fourier_features import short_waves, tuned_params
from jaxpinn.adaptivity.rough_fit import Extent, RoughFit
from jaxpinn.backend.streams import Streams
from jaxpinn.estimators.status import LINEAR
from jaxpinn.loss.balancing import telling_sizes
from jaxpinn.loss.cutting import share_of
from jaxpinn.loss.objective import Batch
from jaxpinn.loss.partition import Cell
from jaxpinn.loss.points import uniform
from jaxpinn.loss.space import Space, program
from jaxpinn.loss.weighing import SAMPLE, sample, scaled_sizes, slopes
from jaxpinn.pde.diagnosis import is_linear

MOST_TRIALS = 10  # a trial moves a scale by up to two digits
OUTGROWN = 5  # times its scale; a field below 1 / (4 · OUTGROWN) of it is lost in it
HEADROOM = 2  # deviations in a scale; a network learns a small output more easily than a large one
SHRUNK = 1 / (4 * OUTGROWN)


class Scaled(NamedTuple):
    space: Space
    cell: Cell  # with no points, if it starts afresh
    trials: int  # that may follow; the last only lets the fields settle before the unknowns move


def first_scales(space: Space, cell: Cell, rng: Streams) -> Scaled:
    """From a rough fit in polynomials. If that fails, trial steps are to follow."""
    suits = not (space.problem.ansatz or space.size.sums) and share_of(space, cell) == 1
    if (found := _rough_extent(space, cell, rng) if suits else None) is None:
        return Scaled(space, cell, MOST_TRIALS)
    mean, deviation, fitted = found
    # Conditions do not show that a field is small: a source, or another field, may drive it.
    size = HEADROOM * deviation if fitted else np.maximum(HEADROOM * deviation, 1)
    size = np.where(deviation > 1e-9 * np.abs(mean), size, np.maximum(np.abs(mean) / 10, 1))
    if not all(np.isfinite(term.residuals).all() for term in sample(space, cell, rng)):
        near = np.where(np.abs(mean) > 1e-14, np.abs(mean) / 4, np.inf)  # as for a root of it
        cell = _framed(cell, mean, np.minimum(size, near))
    elif (np.hypot(mean, deviation) > OUTGROWN).any() or (size < HEADROOM * SHRUNK).any():
        cell = _framed(cell, mean, size)
    return Scaled(space, cell, bool(space.model.unknowns) if fitted else MOST_TRIALS)


def after_trial(space: Space, cell: Cell, rng: Streams, trials: int) -> Scaled:
    """Start again in a better frame or with sines, or go on. `trials` were left before this one."""
    if trials == 1:
        return Scaled(space, cell, 0)
    (offset, scale), (mean, deviation) = _field_frame(space, cell), _statistics(space, cell, rng)
    distances = _distances(space, cell, rng)
    if _is_unlearnt(space, distances.max()) and (waves := short_waves(space, cell, rng)):
        amplitudes = scale * waves.amplitude * distances / distances.max()
        size = np.where(distances > LINEAR, HEADROOM * np.hypot(deviation, amplitudes), scale)
        space = space.setup.space(space.size._replace(waves=True))
        fresh = _framed(cell, mean, size).afresh(tuned_params(space, waves, rng()))
        return Scaled(space, fresh, bool(space.model.unknowns))
    # A network that had far to travel is saturated, and shows too little of the true variation.
    deviation = np.maximum(deviation, np.abs(mean - offset) / (HEADROOM * OUTGROWN))
    # One that has not set out yet shows it by its residual.
    deviation = np.maximum(deviation, scale * distances * (distances > OUTGROWN))
    # Too large a scale shows at the next trial, but too small a one can hide a field for good.
    grown, least = deviation > OUTGROWN * scale, scale * SHRUNK / OUTGROWN
    changed = grown if grown.any() else deviation < SHRUNK * scale
    centre = np.where(changed, mean, offset)
    size = np.where(changed, np.maximum(HEADROOM * deviation, least), scale)
    if trials == 2 or not changed.any() or not np.isfinite(size).all():
        return Scaled(space, cell, 0)
    if space.model.carries_jets and not (grown.any() or changed.all()) and (size > least).all():
        return Scaled(space, _reframed(space, cell, centre, size), 0)
    fresh = _framed(cell, centre, size).afresh(space.model.initial_params(rng()))
    return Scaled(space, fresh, trials - 1)


def following_fields(space: Space, cell: Cell, rng: Streams) -> Cell | None:
    """A new frame for fields that have left theirs, or are lost in it beside the others."""
    if not (space.recipe.balance and space.model.carries_jets):
        return None
    (offset, scale), (mean, deviation) = _field_frame(space, cell), _statistics(space, cell, rng)
    changed = np.hypot(deviation, mean - offset) > OUTGROWN * scale
    size = np.maximum(HEADROOM * deviation, scale)
    if len(space.problem.fields) > 1 and share_of(space, cell) == 1 and not changed.any():
        telling = telling_sizes(slopes(space, cell, rng), HEADROOM * deviation)
        size = np.maximum(HEADROOM * deviation, telling)
        changed = (telling > 0) & (size < scale * SHRUNK / OUTGROWN)
    centre, size = np.where(changed, mean, offset), np.where(changed, size, scale)
    return _reframed(space, cell, centre, size) if changed.any() else None


def _is_unlearnt(space: Space, distance: float) -> bool:
    """A nonlinear equation may steepen waves into fronts, which suit tanh, so it needs more."""
    return distance > HEADROOM or (distance > LINEAR and is_linear(space.problem))


def _distances(space: Space, cell: Cell, rng: Streams) -> np.ndarray:
    """How many scales each output would have to move to remove its share of any residual."""
    found = sample(space, cell, rng)
    residuals = np.concatenate(scaled_sizes(cell, found))
    responses = np.vstack([term.responses for term in found])[:, : space.model.outputs]
    shares = responses / (responses.max(axis=1, keepdims=True) + np.finfo(responses.dtype).tiny)
    return np.nan_to_num(residuals[:, None] * shares).max(axis=0)


def _reframed(space: Space, cell: Cell, centre: np.ndarray, size: np.ndarray) -> Cell:
    """The same function in another frame."""
    (offset, scale), model = _field_frame(space, cell), space.model
    params = model.network.remap(cell.params, model.inputs, scale / size, (offset - centre) / size)
    return _framed(cell, centre, size).but(params=params)


def _framed(cell: Cell, offset: np.ndarray, scale: np.ndarray) -> Cell:
    frame, count = cell.frame, len(offset)
    offset, scale = np.append(offset, frame.offset[count:]), np.append(scale, frame.scale[count:])
    return cell.but(frame=frame._replace(offset=offset, scale=scale))


def _field_frame(space: Space, cell: Cell) -> tuple[np.ndarray, np.ndarray]:
    return cell.frame.offset[: space.model.outputs], cell.frame.scale[: space.model.outputs]


@program
def _rough_fit(space: Space) -> RoughFit:
    problem = space.problem
    return RoughFit(problem.terms, len(problem.domain.names), problem.scope.outputs)


def _rough_extent(space: Space, cell: Cell, rng: Streams) -> Extent | None:
    terms, frame = space.problem.terms, cell.frame
    points = [
        term.support.draw(rng(), frame.low, frame.high, SAMPLE // 4 if number else 2 * SAMPLE)
        for number, term in enumerate(terms)
    ]
    if max(drawn.coords[0].size for drawn in points) > 20_000:  # its Jacobian is formed whole
        return None
    ones = tuple(np.ones(len(term.names)) for term in terms)
    batch = space.cast(Batch(tuple(points), ones, cell.constants, frame))
    with np.errstate(all="ignore"):  # undamped steps may diverge
        return _rough_fit(space)(batch, partial(_moments, space, points[0].coords[:, 0]))


def _statistics(space: Space, cell: Cell, rng: Streams) -> tuple[np.ndarray, np.ndarray]:
    coords = uniform(space, cell, 2 * SAMPLE if space.problem.regions else SAMPLE // 2, rng)
    (outputs,) = space.evaluate(space.jets(space.objective.indices[:1]), cell, coords)
    return _moments(space, coords, outputs[: space.model.outputs])


def _moments(
    space: Space, coords: np.ndarray, outputs: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the deviation of each of the network's outputs, in its own region."""
    scope = space.problem.scope
    own = scope.regions.owners(coords) == np.arange(scope.outputs)[:, None] // len(scope.fields)
    own |= own.sum(axis=1, keepdims=True) < 2
    return outputs.mean(axis=1, where=own), outputs.std(axis=1, where=own)
