"""Unknown fields and laws, with their uncertainty."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes

from jaxpinn.plots.canvas import Panel, plain
from jaxpinn.plots.views import Shown, View

if TYPE_CHECKING:
    from jaxpinn.solution import Solution

WIDEST = 2.0  # times a curve's own size; a band that is wider runs off the axes


def draw_band(axes: Axes, places: np.ndarray, values: np.ndarray, errors: Any, line: Any) -> None:
    """Two standard errors to either side of a curve."""
    if not np.isfinite(values + errors).any():
        return
    reach = WIDEST * np.nanmax(np.abs(values))
    ends = values - 2 * errors, values + 2 * errors
    band = axes.fill_between(places, *ends, color=line.get_color(), alpha=0.25, lw=0)
    if np.nanmax(2 * errors) > reach:
        low, high = axes.get_ylim()
        axes.set_ylim(max(low, np.nanmin(values) - reach), min(high, np.nanmax(values) + reach))
    if not axes.get_legend():
        axes.legend([band], ["± 2 standard errors"])


def error_panels(solution: "Solution", shown: Shown, view: View, values: np.ndarray) -> list[Panel]:
    """An image of an unknown field's standard error, if that is known."""
    errors = solution.uncertainty(shown.name, **view.points) + 0 * values
    draw = partial(view.draw, values=errors, label=f"Standard error of {shown.label}", cmap="magma")
    return [draw] if np.isfinite(errors).any() else []


def draw_law(axes: Axes, solution: "Solution", name: str) -> None:
    """Over the values that its field takes."""
    field, (low, high) = solution.scope.laws[name], solution.law_range(name)
    places = np.linspace(low, high, 401)
    (line,) = axes.plot(places, values := solution(name, **{field: places}))
    draw_band(axes, places, values, solution.uncertainty(name, **{field: places}), line)
    axes.set(title=plain(f"{name}({field})"), xlabel=plain(field))
