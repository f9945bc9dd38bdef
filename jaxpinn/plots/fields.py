"""The figure of a solution: a row or two for each quantity."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes

from jaxpinn.errors import InputError
from jaxpinn.models.mosaic import Mosaic
from jaxpinn.plots.canvas import Figure, Panel, figure_of
from jaxpinn.plots.readings import (
    Sample,
    draw_parity,
    draw_readings,
    draw_residuals,
    sample_of,
    series_of,
)
from jaxpinn.plots.unknowns import draw_band, draw_law, error_panels
from jaxpinn.plots.views import Shown, View, checked, colour_scale, views_of

if TYPE_CHECKING:
    from jaxpinn.solution import Solution

MOST_SLICES, COLUMNS = 24, 3


def solution_figure(
    solution: "Solution",
    quantities: Sequence[str | Callable],
    given: Mapping[str, Any],
    part: str,
) -> Figure:
    """By default of the fields, of all else that was measured, and of unknown fields and laws."""
    scope, held, rows = solution.scope, checked(solution.domain, given), list[list[Panel]]()
    if (count := max(map(len, held.values()), default=0)) > MOST_SLICES:
        raise InputError(f"A plot takes up to {MOST_SLICES} slices; got {count}. Use animate.")
    measured = [each.quantity for each in solution.readings]
    usual = dict.fromkeys([*solution.fields, *measured, *scope.unknown_fields, *scope.laws])
    for quantity in quantities or usual:
        shown = Shown(solution.quantity(quantity), part)
        names = shown.quantity.varies_with or solution.domain.names
        is_law = shown.name in scope.laws and isinstance(solution.snapshot, Mosaic)
        if is_law and not (quantities and held):
            rows.append([partial(draw_law, solution=solution, name=shown.name)])
        elif quantities or set(names) - set(held) or shown.name in solution.fields:
            rows += _rows(solution, shown, views_of(solution, names, held), is_sliced=bool(held))
    return figure_of(rows)


def _rows(
    solution: "Solution", shown: Shown, views: list[View], is_sliced: bool
) -> list[list[Panel]]:
    sample = sample_of(solution, shown, views if is_sliced else ())
    residuals = sample and partial(draw_residuals, solution=solution, shown=shown, sample=sample)
    curves = partial(_draw_curves, solution=solution, shown=shown, sample=sample)
    if len(views[0].names) == 1:
        drawn = partial(curves, views=views)
        return [[drawn, partial(residuals, views=views)] if residuals else [drawn]]
    values = [shown(**view.points) for view in views]
    draw = partial(_draw_image, label=shown.label, sample=sample, **colour_scale(values))
    images: list[Panel] = [
        partial(draw, view=v, values=a) for v, a in zip(views, values, strict=True)
    ]
    if shown.name in solution.scope.unknown_fields:
        for view, image in zip(views, values, strict=True):
            images += error_panels(solution, shown, view, image)
    rows = [images[start : start + COLUMNS] for start in range(0, len(images), COLUMNS)]
    if not (sample and residuals):
        return rows
    if series := series_of(solution, sample):
        fit = [partial(curves, views=series), partial(residuals, views=series)]
    else:
        mapped = views if len(views) == 1 else []
        fit = [partial(draw_parity, shown=shown, sample=sample), partial(residuals, views=mapped)]
    return [[*images, *fit]] if len(images) == 1 else [*rows, [*fit]]


def _draw_image(
    axes: Axes, view: View, values: np.ndarray, label: str, sample: Sample | None, **style: Any
) -> None:
    image = view.draw(axes, values, label, **style)
    if sample:
        draw_readings(axes, view, sample, image)


def _draw_curves(
    axes: Axes, solution: "Solution", shown: Shown, views: list[View], sample: Sample | None
) -> None:
    lines = []
    for view in views:
        lines.append(view.draw(axes, values := shown(**view.points), shown.label))
        if sample:
            draw_readings(axes, view, sample, lines[-1])
        if shown.name in solution.scope.unknown_fields:
            errors = solution.uncertainty(shown.name, **view.points)
            draw_band(axes, view.axes[0], values, errors, lines[-1])
    if len(views) > 1:
        axes.set_title(shown.label)
        places = [view.place for view in views]
        axes.legend(lines, places, fontsize="small", ncols=len(views) // 9 + 1)
