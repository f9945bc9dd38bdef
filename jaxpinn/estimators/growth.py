"""Errors that grow in time faster than one cell's tangent can show."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import islice, pairwise

import numpy as np

from jaxpinn.autodiff.taylor import Index
from jaxpinn.backend.streams import Streams
from jaxpinn.estimators.cell_errors import FIELD_POINTS, errors_in_turn
from jaxpinn.estimators.results import Doubt, ErrorEstimate
from jaxpinn.estimators.stability import exponents
from jaxpinn.geometry import TIME, Domain
from jaxpinn.loss.cutting import over, share_of, span
from jaxpinn.loss.partition import Cell
from jaxpinn.loss.space import Space
from jaxpinn.loss.weighing import sample, weigh
from jaxpinn.pde.diagnosis import directions_of_time
from jaxpinn.pde.problem import Problem

# An estimate sees about so many e-foldings in a cell. Beyond them, time is cut into shorter slabs.
VISIBLE_GROWTH, MOST_SLABS = 6.0, 32
WAVES = 0, 1, 4, 16, 64  # half-waves across the domain
SHORT_WAVES = 50, 1e3, 2e4
COMMON = 0.85  # the quantile of the points whose growth counts, which leaves out that in a shock
WATCHED_CELLS = 4

Slopes = dict[Index, np.ndarray]
type Random = Callable[[], np.random.Generator]


def ill_posedness(space: Space, cells: Sequence[Cell], rng: Streams) -> Doubt | None:
    if not space.problem.domain.space or not directions_of_time(space.problem):
        return None
    watched = np.unique(np.linspace(0, len(cells) - 1, WATCHED_CELLS).astype(int))
    frozen = [slopes for number in watched for slopes in _frozen(space, cells[number], rng)]
    return hadamard(space.problem, frozen, rng)


def hadamard(problem: Problem, frozen: Sequence[Slopes], rng: Random) -> Doubt | None:
    """Hadamard's test: do ever shorter waves grow ever faster, away from the time that is given?"""
    domain = problem.domain
    for direction, name in directions_of_time(problem).items():
        rates = np.array([_rates(domain, rng, slopes, SHORT_WAVES, direction) for slopes in frozen])
        growth = np.median(rates, axis=0) * np.ptp(domain.bounds[TIME])
        if growth[0] > VISIBLE_GROWTH and (np.diff(growth) > growth[:-1]).all():
            message = (
                f"The problem is ill-posed: {name} from the time of its conditions, ever shorter "
                "waves grow ever faster, as when heat runs backwards. Check the equation's signs, "
                "and at which end of time its conditions stand."
            )
            return Doubt(math.inf, message)
    return None


def instability(
    space: Space, cells: Sequence[Cell], rng: Streams, found: ErrorEstimate, enough: float
) -> Doubt | None:
    """Hand the error on through slabs in which it grows little, until it is large `enough`."""
    if not (space.setup.formulation.carried and space.model.carries_jets):
        return None
    growths = [_growth(space, cell, rng) for cell in cells]
    if max(growths) <= VISIBLE_GROWTH:
        return None
    space, most = space.setup.space(space.size, True, True), len(cells) + MOST_SLABS
    counts = [max(math.ceil(growth / (VISIBLE_GROWTH / 2)), 1) for growth in growths]
    cuts = (
        (cell, *ends)
        for cell, count in zip(cells, counts, strict=True)
        for ends in pairwise(
            np.interp(np.arange(min(count, most) + 1), [0, count], span(space, cell))
        )
    )
    parts = [over(space, *cut, zoom=True) for cut in islice(cuts, most)]
    slabs = [weigh(space, part, rng, always=True) for part in parts]
    squares, fields = 0.0, len(found.sizes)
    for slab, findings, _ in errors_in_turn(space, slabs, rng):
        errors = findings.correction[:fields, :FIELD_POINTS].astype(float)
        squares += share_of(space, slab) * np.mean(errors**2, axis=1)
        if not (error := float(np.max(np.sqrt(squares) / found.sizes))) < enough:
            break
    if error < 2 * found.error:  # the estimate saw it too
        return None
    message = (
        "The answer stays near an unstable state, from which the solution grows away by "
        f"t = {span(space, slab)[1]:.3g}. Solve a shorter span of time, or set windows=."
    )
    return Doubt(error if math.isfinite(error) else math.inf, message)


def _growth(space: Space, cell: Cell, rng: Streams) -> float:
    """The e-foldings in a cell."""
    rate = fastest_growth(space.problem.domain, list(_frozen(space, cell, rng)), rng)
    return rate * float(cell.sides[space.time])


def fastest_growth(domain: Domain, frozen: Sequence[Slopes], rng: Random) -> float:
    """The rate of the wave that grows fastest, at most of the points."""
    waves = WAVES if domain.space else WAVES[:1]
    return float(np.quantile([max(_rates(domain, rng, s, waves, 1)) for s in frozen], COMMON))


def _frozen(space: Space, cell: Cell, rng: Streams) -> Iterator[Slopes]:
    """The equation's slopes (equations, fields), at each of some points of a cell."""
    slopes = sample(space, cell, rng)[0].slopes
    rows, regions = len(space.problem.interior.names), space.problem.scope.regions.count
    shape = regions, space.equations, regions, len(space.problem.fields), -1
    merged = {
        index: slope[:rows, : space.model.outputs].astype(float).reshape(shape).sum(axis=(0, 2))
        for index, slope in slopes.items()
    }
    for point in zip(*(slope.transpose(2, 0, 1) for slope in merged.values()), strict=True):
        yield dict(zip(merged, point, strict=True))


def _rates(
    domain: Domain, rng: Random, slopes: Slopes, waves: tuple[float, ...], direction: int
) -> list[float]:
    """The fastest growth of each wave, in a random direction. Rounding alone gives none."""
    rates, heading = [], np.zeros(len(domain.names))
    heading[list(domain.space)] = rng().normal(size=len(domain.space))
    heading *= np.pi / (domain.high - domain.low) / (np.linalg.norm(heading) or 1)
    for wave in waves:
        roots = exponents(slopes, domain.names.index(TIME), wave * heading)
        grows = direction * roots.real > 1e-3 * np.abs(roots)
        rates.append(np.max(np.abs(roots.real), where=grows, initial=0))
    return rates
