"""Where a problem's terms hold, and where the solver has refined."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.collections import PolyCollection

from jaxpinn.errors import InputError
from jaxpinn.geometry import Domain
from jaxpinn.models.mosaic import Mosaic
from jaxpinn.plots.canvas import Figure, panels, plain
from jaxpinn.plots.views import Shown, View, arrange, checked, views_of

if TYPE_CHECKING:
    from jaxpinn.solution import Solution

MOST_POINTS_DRAWN = 30_000


def problem_figure(domain: Domain, points: Mapping[str, np.ndarray]) -> Figure:
    """Each term's points (coordinates, count), the equation's first, in up to three dimensions."""
    shown, others = arrange(domain, domain.names)
    names, figure = [*shown, *others][:3], Figure(figsize=(7.5, 5), layout="constrained")
    axes: Any = figure.add_subplot(projection="3d" if len(names) == 3 else None)
    marks = []
    for number, coords in enumerate(points.values()):
        rows = _thinned(coords[[*map(domain.names.index, names)]])
        rows = np.stack([rows[0], np.full(rows.shape[1], number)]) if len(names) == 1 else rows
        marks.append(axes.scatter(*rows, **{"s": 10} if number else {"s": 2, "color": "0.7"}))
    axes.set(**{f"{axis}label": name for axis, name in zip("xyz", names, strict=False)})
    if len(names) == 1:
        axes.set_yticks([])
    legend = figure.legend(marks, ["term"] * len(marks), loc="outside right upper")
    for text, name in zip(legend.get_texts(), points, strict=True):
        text.set(text=name, parse_math=False)
    return figure


def refinement_figure(
    solution: "Solution", over: Sequence[Any], given: Mapping[str, Any], part: str
) -> Figure:
    """The cells of a mesh, over a quantity, or the collocation points of a trained network."""
    domain, shown = solution.domain, Shown(solution.quantity((over or solution.fields)[0]), part)
    view, *others = views_of(solution, domain.names, checked(domain, given), one=True)
    if others or len(over) > 1:
        raise InputError("Cells are drawn over one quantity, in one slice.")
    if isinstance(solution.snapshot, Mosaic):
        return _cells_figure(solution.snapshot, view, shown)
    return _points_figure(solution, view)


def _points_figure(solution: "Solution", view: View) -> Figure:
    figure, ((axes,),) = panels(1)
    points = np.hstack([cell.interior for cell in solution.record.state.partition.networks.cells])
    shown = points[[solution.domain.names.index(name) for name in view.names]]
    if len(shown) == 1:
        axes.hist(shown[0], bins=60)
    else:
        axes.scatter(*_thinned(shown), s=1.5, linewidths=0)
        axes.set_ylabel(view.names[1])
    axes.set(title=f"{points.shape[1]} collocation points", xlabel=plain(view.names[0]))
    return figure


def _thinned(coords: np.ndarray) -> np.ndarray:
    return coords[:, :: coords.shape[1] // MOST_POINTS_DRAWN + 1]


def _cells_figure(mosaic: Mosaic, view: View, shown: Shown) -> Figure:
    """The frames of the cells that the view passes through."""
    figure, ((axes,),) = panels(1, height=5.5)
    view.draw(axes, shown(**view.points), f"{len(mosaic.frames)} cells, over {shown.label}")
    frames = view.crosses(mosaic.frames)
    if len(view.names) == 1:
        starts = frames[:, 0] - frames[:, 1]
        axes.plot(starts, [0.02] * len(frames), "k|", transform=axes.get_xaxis_transform())
    else:
        corners = frames[:, :1] + frames[:, 1:] * np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])
        axes.add_collection(PolyCollection(list(corners), facecolor="none", edgecolor="w", lw=0.4))
    return figure
