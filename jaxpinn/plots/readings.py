"""Measurements beside a fit, and what the fit leaves of them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from jaxpinn.geometry import TIME
from jaxpinn.plots.canvas import plain
from jaxpinn.plots.views import Shown, View, add_scale

if TYPE_CHECKING:
    from jaxpinn.solution import Solution

MOST_DRAWN, MOST_BARS, MOST_CURVES = 2000, 100, 8


class Sample(NamedTuple):
    """Some of the readings of one quantity."""

    coords: np.ndarray  # (coordinates, readings)
    values: np.ndarray
    sigma: np.ndarray  # NaN where it is not given
    fitted: np.ndarray
    total: int  # that it was drawn from

    @property
    def style(self) -> dict[str, Any]:
        """The more readings, the smaller and fainter."""
        crowding = max(len(self.values) / MOST_BARS, 1)
        return {"s": 20 / crowding**0.4, "alpha": crowding**-0.25, "linewidths": 0}


def sample_of(solution: "Solution", shown: Shown, views: Sequence[View] = ()) -> Sample | None:
    """Of those that lie in any of the `views`, if there are views."""
    columns = [each for each in solution.readings if each.quantity == shown.name]
    if not columns:
        return None
    coords = np.hstack([each.coords for each in columns])
    values = np.hstack([each.values for each in columns])
    given = [np.nan if each.sigma is None else each.sigma for each in columns]
    sigma = np.hstack([*map(np.broadcast_to, given, (each.values.shape for each in columns))])
    chosen = np.flatnonzero(np.any([view.holds(coords) for view in views] or [values == values], 0))
    if not (total := len(chosen)):
        return None
    chosen = np.random.default_rng(0).choice(chosen, min(total, MOST_DRAWN), replace=False)
    fitted = shown(**dict(zip(solution.domain.names, coords[:, chosen], strict=True)))
    return Sample(coords[:, chosen], shown.part(values[chosen]), sigma[chosen], fitted, total)


def series_of(solution: "Solution", sample: Sample) -> list[View]:
    """Lines that hold all the readings, if a few do: sensors in time, or profiles at instants."""
    names, found = solution.domain.names, []
    for axis, name in enumerate(names):
        places = np.unique(np.delete(sample.coords, axis, axis=0).T, axis=0)
        found.append((len(places), name != TIME, name, places))
    count, _, along, places = min(found)
    if count > min(MOST_CURVES, len(sample.values) / 2):
        return []
    others = [name for name in names if name != along]
    return [View(solution, [along], dict(zip(others, place, strict=True))) for place in places]


def draw_readings(axes: Axes, view: View, sample: Sample, artist: Any) -> None:
    """Those in a view, in the colour of its curve or on the scale of its image."""
    own, names = view.holds(sample.coords), view.solution.domain.names
    places, values = sample.coords[[*map(names.index, view.names)]][:, own], sample.values[own]
    if len(places) == 2:
        style: dict = sample.style | {"alpha": 1, "linewidths": min(sample.style["s"] / 25, 0.5)}
        x, y = places
        axes.scatter(x, y, c=values, norm=artist.norm, edgecolors="w", clip_on=False, **style)
        return
    axes.scatter(places[0], values, color=artist.get_color(), **sample.style)
    if len(sample.values) > MOST_BARS:  # the curve would be lost among its readings
        axes.plot(*artist.get_data(), color="0.1", lw=0.8)
    elif np.isfinite(sample.sigma[own]).any():
        axes.errorbar(places[0], values, sample.sigma[own], fmt="none", color=artist.get_color())


def draw_parity(axes: Axes, shown: Shown, sample: Sample) -> None:
    axes.scatter(sample.fitted, sample.values, **sample.style)
    axes.axline((sample.values[0],) * 2, slope=1, color="0.1", lw=0.8)
    axes.set(title=f"Readings of {shown.label}", xlabel="fit", ylabel="reading")


def draw_residuals(
    axes: Axes, solution: "Solution", shown: Shown, sample: Sample, views: Sequence[View]
) -> None:
    """Along the views' one coordinate, on a map of their two, or else against the fit."""
    is_scaled, names = np.isfinite(sample.sigma).all(), solution.domain.names
    residuals = (sample.values - sample.fitted) / (sample.sigma if is_scaled else 1)
    finite = residuals[np.isfinite(residuals)]
    size = np.sqrt(np.mean(finite**2)) if finite.size else np.nan
    label = "(reading − fit) / σ" if is_scaled else "reading − fit"
    some = f"{len(residuals):,} of " * (len(residuals) < sample.total)
    title = f"Residuals of {shown.label}\nRMS {size:.3g} in {some}{sample.total:,} readings"
    along = views[0].names if views else []
    places = sample.coords[[*map(names.index, along)]] if along else [sample.fitted]
    axes.set(title=title, xlabel=plain(along[0]) if along else "fit")
    if len(along) == 2:
        most = np.abs(finite).max(initial=1e-300)
        style: dict = sample.style | {"alpha": 1, "cmap": "coolwarm", "vmin": -most, "vmax": most}
        add_scale(axes, axes.scatter(places[0], places[1], c=residuals, **style)).set_label(label)
        axes.set_ylabel(plain(along[1]))
        return
    if is_scaled:
        axes.axhspan(-2, 2, color="0.92", zorder=0)
    axes.axhline(0, color="0.1", lw=0.8)
    for own in [view.holds(sample.coords) for view in views] or [np.isfinite(residuals)]:
        axes.scatter(places[0][own], residuals[own], **sample.style)
    axes.set_ylabel(label)
