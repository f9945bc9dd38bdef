"""Errors that grow in time faster than one window's tangent can show."""

import math
from collections.abc import Iterator

import numpy as np

from jaxpinn.diagnosis import directions_of_time
from jaxpinn.geometry import TIME
from jaxpinn.stability import exponents
from jaxpinn.state import Doubt, Survey
from jaxpinn.taylor import Index
from jaxpinn.training.examination import examine_windows
from jaxpinn.training.run import GAUGED_POINTS, Run
from jaxpinn.training.slabs import draw_points, open_slab

# A survey sees about so many e-foldings in a window. Beyond them, time is cut into shorter slabs.
VISIBLE_GROWTH, SLAB_GROWTH, MOST_SLABS = 6.0, 3.0, 32
WAVES = 0, 1, 4, 16, 64  # half-waves across the domain
SHORT_WAVES = 50, 1e3, 2e4
COMMON = 0.85  # the quantile of the points whose growth counts, which leaves out that in a shock
WATCHED_WINDOWS = 4

Slopes = dict[Index, np.ndarray]


def ill_posedness(run: Run) -> Doubt | None:
    """Hadamard's test: do ever shorter waves grow ever faster, away from the time that is given?"""
    domain = run.problem.domain
    if not domain.space or not (directions := directions_of_time(run.problem)):
        return None
    run = run.copy()
    watched = np.unique(np.linspace(0, len(run.state.windows) - 1, WATCHED_WINDOWS).astype(int))
    frozen = [slopes for run.state.active in watched for slopes in _frozen(run)]
    for direction, name in directions.items():
        rates = np.array([_rates(run, slopes, SHORT_WAVES, direction) for slopes in frozen])
        growth = np.median(rates, axis=0) * np.ptp(domain.bounds[TIME])
        if growth[0] > VISIBLE_GROWTH and (np.diff(growth) > growth[:-1]).all():
            message = (
                f"The problem is ill-posed: {name} from the time of its conditions, ever shorter "
                "waves grow ever faster, as when heat runs backwards. Check the equation's signs, "
                "and at which end of time its conditions stand."
            )
            return Doubt(math.inf, message)
    return None


def instability(run: Run, found: Survey, enough: float) -> Doubt | None:
    """Hand the error on through slabs in which it grows little, until it is large `enough`."""
    if not (run.programs.formulation.carried and run.model.carries_jets):
        return None
    windows, run = run.state.windows, run.copy()
    growths = [_growth(run) for run.state.active in range(len(windows))]
    if max(growths) <= VISIBLE_GROWTH:
        return None
    run.state.windows, run.state.windowed = [], True
    for window, growth in zip(windows, growths, strict=True):
        count = max(math.ceil(growth / SLAB_GROWTH), 1)
        for number in range(min(count, len(windows) + MOST_SLABS - len(run.state.windows))):
            open_slab(run, window, number / count, (number + 1) / count)
            run.balance()
            draw_points(run)
    squares, fields = 0.0, len(found.sizes)
    for share, findings, coords in examine_windows(run):
        squares += share * np.mean(
            findings.correction[:fields, : coords.shape[1]].astype(float) ** 2, axis=1
        )
        if not (error := float(np.max(np.sqrt(squares) / found.sizes))) < enough:
            break
    if error < 2 * found.error:  # the survey saw it too
        return None
    message = (
        "The answer stays near an unstable state, from which the solution grows away by "
        f"t = {run.window.frame.high[run.time]:.3g}. Solve a shorter span of time, or set windows=."
    )
    return Doubt(error if math.isfinite(error) else math.inf, message)


def _growth(run: Run) -> float:
    """The e-foldings in the active window."""
    waves = WAVES if run.problem.domain.space else WAVES[:1]
    rates = [max(_rates(run, slopes, waves, 1)) for slopes in _frozen(run)]
    frame = run.window.frame
    return float(np.quantile(rates, COMMON) * (frame.high - frame.low)[run.time])


def _frozen(run: Run) -> Iterator[Slopes]:
    """The equation's slopes (equations, fields), at each of some points of the active window."""
    slopes = run.gauges(run.uniform_points(GAUGED_POINTS))[0].slopes
    rows, regions = len(run.problem.interior.names), len(run.problem.regions) or 1
    shape = regions, run.equations, regions, len(run.problem.fields), -1
    merged = {
        index: slope[:rows, : run.model.outputs].astype(float).reshape(shape).sum(axis=(0, 2))
        for index, slope in slopes.items()
    }
    for point in zip(*(slope.transpose(2, 0, 1) for slope in merged.values()), strict=True):
        yield dict(zip(merged, point, strict=True))


def _rates(run: Run, slopes: Slopes, waves: tuple[float, ...], direction: int) -> list[float]:
    """The fastest growth of each wave, in a random direction. Rounding alone gives none."""
    domain, rates = run.problem.domain, []
    heading = np.zeros(len(domain.names))
    heading[list(domain.space)] = run.rng().normal(size=len(domain.space))
    heading *= np.pi / (domain.high - domain.low) / (np.linalg.norm(heading) or 1)
    for wave in waves:
        roots = exponents(slopes, domain.names.index(TIME), wave * heading)
        grows = direction * roots.real > 1e-3 * np.abs(roots)
        rates.append(np.max(np.abs(roots.real), where=grows, initial=0))
    return rates
