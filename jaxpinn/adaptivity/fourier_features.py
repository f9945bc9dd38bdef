"""Fourier features: sines, tuned to the short waves that a smooth network leaves in a residual."""

from typing import NamedTuple

import numpy as np

from jaxpinn.backend.streams import Streams
from jaxpinn.estimators.roughness import profile_of
from jaxpinn.loss.balancing import WAVENUMBER
from jaxpinn.loss.partition import Cell
from jaxpinn.loss.points import uniform_points
from jaxpinn.loss.space import Space
from jaxpinn.loss.weighing import SAMPLE, measure, scaled_sizes
from jaxpinn.pde.terms import Term

POINTS = 2 * SAMPLE
SHORT, SHORTEST = 9.0, 400.0  # wavenumbers, in radians across half of the domain
PROMINENT = 0.12  # of the residual's energy, in one wave
DOMINANT = 0.6  # the same, beside a jump, whose ripple looks like a wave
BY_CHANCE = 40  # a wave can match this many points' worth of any residual


class Waves(NamedTuple):
    vectors: np.ndarray  # (coordinates, waves)
    shares: np.ndarray  # of the residual's energy
    amplitude: float  # of the fields that would cause them, over the present scale


def short_waves(space: Space, cell: Cell, rng: Streams) -> Waves | None:
    """Those of the largest residual, if any stand out and the network can be changed."""
    allowed = space.recipe.adaptive and space.setup.sizes_itself and space.recipe.windows < 2
    is_plain = not (space.size.sums or any(space.model.periodic))
    if not (allowed and is_plain and space.model.network.activation == "tanh"):
        return None
    random, (term, size, z, residual) = rng(), _largest_residual(space, cell, rng)

    def shares(vectors: np.ndarray) -> np.ndarray:
        phases = (vectors.T @ z).astype(np.float32)
        power = (np.cos(phases) @ residual) ** 2 + (np.sin(phases) @ residual) ** 2
        return 2 * power / (len(residual) * residual @ residual + 1e-300)

    shape, varies = (len(z), 4 * POINTS), np.ptp(z, axis=1, keepdims=True) > 0
    vectors = varies * np.sinh(np.arcsinh(SHORTEST / SHORT) * random.uniform(-1, 1, shape)) * SHORT
    for spread in 2.0, 0.5:  # search again around the best
        best = vectors[:, np.argsort(shares(vectors))[-32:]]
        vectors = np.repeat(best, 32, axis=1) + varies * random.normal(0, spread, (len(z), 32**2))
    found = shares(vectors)
    short = found * (np.linalg.norm(vectors, axis=0) > SHORT)
    smooth = shares(varies * random.normal(0, SHORT / 3, (len(z), SAMPLE // 2))).max()
    jumps = term is space.setup.interior and profile_of(space.setup, term.expression).may_jump
    prominent = DOMINANT if jumps else PROMINENT
    if not short.max() >= max(prominent, 2 * smooth, BY_CHANCE / len(np.unique(z.T, axis=0))):
        return None
    wavenumbers = np.maximum(2 * np.abs(vectors[:, short.argmax()]) / WAVENUMBER, 1)
    gain = max(np.prod(wavenumbers**index) for index in term.expression.indices)
    return Waves(vectors, found, float(size / gain))


def tuned_params(space: Space, waves: Waves, rng: np.random.Generator) -> np.ndarray:
    """For a space of sines: half of the first layer's units have the wave vectors found."""
    network, inputs = space.model.network, space.model.inputs
    params = space.model.initial_params(rng)
    first, *_, last = network.layers(params, inputs)
    tuned = space.size.width // 2
    chances = waves.shares**2 / np.sum(waves.shares**2)
    first[1:, :tuned] = rng.choice(waves.vectors, tuned, p=chances, axis=1)
    first[0, :tuned] = rng.uniform(-np.pi, np.pi, tuned)
    last *= 0.1
    return params


def _largest_residual(
    space: Space, cell: Cell, rng: Streams
) -> tuple[Term, float, np.ndarray, np.ndarray]:
    """Its term, its scaled size, its points in [−1, 1], and its values there less their mean."""
    coords: list[np.ndarray] = []
    values: list[np.ndarray] = []
    while sum(map(len, values)) < POINTS and len(values) < 8:
        points = uniform_points(space, cell, SAMPLE, rng)
        found = measure(space, cell, points)
        if not values:
            sizes = scaled_sizes(cell, found)
            term = int(np.argmax([size.max() for size in sizes]))
        coords.append(points[term].coords[:, 0])
        values.append(found[term].residuals[sizes[term].argmax()])
    low, high = cell.frame.low[:, None], cell.frame.high[:, None]
    z = 2 * (np.hstack(coords)[:, :POINTS] - low) / (high - low) - 1
    residual = np.hstack(values)[:POINTS]
    return space.terms[term], sizes[term].max(), z, residual - residual.mean()
