"""A network of sines, tuned to the short waves that a smooth network leaves in a residual."""

from typing import NamedTuple

import numpy as np

from jaxpinn.balancing import WAVENUMBER
from jaxpinn.state import Window
from jaxpinn.terms import Term
from jaxpinn.training.run import GAUGED_POINTS, Run

POINTS, TRIALS = 1024, 4096
SHORT, SHORTEST = 9.0, 400.0  # wavenumbers, in radians across half of the domain
PROMINENT = 0.12  # of the residual's energy, in one wave
DOMINANT = 0.6  # the same, beside a jump, whose ripple looks like a wave
BY_CHANCE = 40  # a wave can match this many points' worth of any residual


class Waves(NamedTuple):
    vectors: np.ndarray  # (coordinates, waves)
    shares: np.ndarray  # of the residual's energy
    amplitude: float  # of the fields that would cause them, over the present scale


def short_waves(run: Run) -> Waves | None:
    """Those of the largest residual, if any stand out and the network can be changed."""
    allowed = run.recipe.adaptive and run.programs.sizes_itself and run.recipe.activation == "tanh"
    if not allowed or run.state.size.waves or run.state.windowed or any(run.model.periodic):
        return None
    rng, (term, size, z, residual) = run.rng(), _largest_residual(run)

    def shares(vectors: np.ndarray) -> np.ndarray:
        phases = (vectors.T @ z).astype(np.float32)
        power = (np.cos(phases) @ residual) ** 2 + (np.sin(phases) @ residual) ** 2
        return 2 * power / (len(residual) * residual @ residual + 1e-300)

    shape, varies = (len(z), TRIALS), np.ptp(z, axis=1, keepdims=True) > 0
    vectors = varies * np.sinh(np.arcsinh(SHORTEST / 8) * rng.uniform(-1, 1, shape)) * 8
    for spread in 2.0, 0.5:  # search again around the best
        best = vectors[:, np.argsort(shares(vectors))[-32:]]
        vectors = np.repeat(best, 32, axis=1) + varies * rng.normal(0, spread, (len(z), 1024))
    found = shares(vectors)
    short = found * (np.linalg.norm(vectors, axis=0) > SHORT)
    smooth = shares(varies * rng.normal(0, SHORT / 3, (len(z), 256))).max()
    jumps = term is run.programs.interior and run.programs.profile(term.expression).may_jump
    prominent = DOMINANT if jumps else PROMINENT
    if short.max() < max(prominent, 2 * smooth, BY_CHANCE / len(np.unique(z.T, axis=0))):
        return None
    wavenumbers = np.maximum(2 * np.abs(vectors[:, short.argmax()]) / WAVENUMBER, 1)
    gain = max(np.prod(wavenumbers**index) for index in term.expression.indices)
    return Waves(vectors, found, float(size / gain))


def retune(run: Run, waves: Waves) -> None:
    """Start again with sines, half of whose first units have the wave vectors found."""
    state, rng = run.state, run.rng()
    state.size = state.size._replace(waves=True)
    network, inputs = run.model.network, run.model.inputs
    params = run.model.initial_params(rng)
    first, *_, last = network.layers(params, inputs)
    tuned = state.size.width // 2
    chances = waves.shares**2 / np.sum(waves.shares**2)
    first[1:, :tuned] = rng.choice(waves.vectors, tuned, p=chances, axis=1)
    first[0, :tuned] = rng.uniform(-np.pi, np.pi, tuned)
    last *= 0.1
    state.windows[0] = Window(run.window.frame, params, [], [])
    run.reset_points()


def _largest_residual(run: Run) -> tuple[Term, float, np.ndarray, np.ndarray]:
    """Its term, its balanced size, its points in [−1, 1], and its values there less their mean."""
    coords: list[np.ndarray] = []
    values: list[np.ndarray] = []
    while sum(map(len, values)) < POINTS and len(values) < 8:
        points = run.uniform_points(GAUGED_POINTS)
        gauges = run.gauges(points)
        if not values:
            sizes = run.balanced_sizes(gauges)
            term = int(np.argmax([size.max() for size in sizes]))
        coords.append(points[term].coords[:, 0])
        values.append(gauges[term].residuals[sizes[term].argmax()])
    low, high = run.window.frame.low[:, None], run.window.frame.high[:, None]
    z = 2 * (np.hstack(coords)[:, :POINTS] - low) / (high - low) - 1
    residual = np.hstack(values)[:POINTS]
    return run.objective.terms[term], sizes[term].max(), z, residual - residual.mean()
