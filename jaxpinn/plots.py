"""Figures of a problem and of its solution. No other module of the library imports Matplotlib."""

import io
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import matplotlib.figure
import numpy as np
from matplotlib.collections import PolyCollection
from matplotlib.colors import LogNorm

from jaxpinn.geometry import TIME, Domain, grid
from jaxpinn.models.mosaic import Mosaic

if TYPE_CHECKING:
    from jaxpinn.solution import Solution

SLICES = 0.0, 0.25, 0.5, 0.75, 1.0
MOST_POINTS_DRAWN = 30_000


class Figure(matplotlib.figure.Figure):
    """One that a notebook shows, though pyplot knows nothing of it."""

    def _repr_png_(self) -> bytes:
        self.savefig(image := io.BytesIO(), format="png")
        return image.getvalue()


class View:
    """The solution on a grid along at most two coordinates.

    The first of the others, which is time if it can be, is held `at` a share of its span, and the
    rest are held midway. `exact` is the reference on the whole `grid`, if there is one.
    """

    def __init__(self, solution: "Solution", exact: Any = None, at: float = 1.0) -> None:
        domain, axes = solution.domain, grid(solution.domain)
        self.names, others = _arrange(domain)
        self.held = {
            name: axes[name][round((at if name == others[0] else 0.5) * (len(axes[name]) - 1))]
            for name in others
        }
        self.to_scale = set(self.names) <= set(domain.space_names)
        self.axes = [axes[name] for name in self.names]
        mesh = dict(zip(self.names, np.meshgrid(*self.axes, indexing="ij"), strict=True))
        shown = *solution.fields, *solution.scope.unknown_fields
        self.fields = {name: solution(name, **mesh, **self.held) for name in shown}
        order = [*map(domain.names.index, self.names)]
        self.exact = None if exact is None else exact.transpose(order)
        self.reached = solution.reached

    def draw(self, axes: Any, values: np.ndarray, title: str, **style: Any) -> None:
        held = "".join(f", {name} = {value:g}" for name, value in list(self.held.items())[:2])
        axes.set(title=title + held, xlabel=self.names[0])
        if self.reached is not None:
            self._mark_unsolved(axes, self.reached)
        if values.ndim == 1:
            axes.plot(self.axes[0], values)
            return
        extent = [axis[end] for axis in self.axes for end in (0, -1)]
        squat = 1 / 5 < np.ptp(self.axes[0]) / np.ptp(self.axes[1]) < 5
        aspect = "equal" if self.to_scale and squat else "auto"
        image = axes.imshow(values.T, origin="lower", extent=extent, aspect=aspect, **style)
        axes.set_ylabel(self.names[1])
        axes.figure.colorbar(image, ax=axes)

    def _mark_unsolved(self, axes: Any, reached: float) -> None:
        note = f"not solved beyond t = {reached:g}"
        if self.names[0] == TIME:
            axes.axvspan(reached, self.axes[0][-1], color="0.85", hatch="/", fill=False)
        if self.names[0] == TIME or self.held[TIME] > reached:
            axes.text(0.98, 0.5, note, ha="right", transform=axes.transAxes, backgroundcolor="w")


def problem_figure(domain: Domain, points: Mapping[str, np.ndarray]) -> Figure:
    """Each term's points (coordinates, count), the equation's first, in up to three dimensions."""
    shown, others = _arrange(domain)
    names, figure = [*shown, *others][:3], Figure(figsize=(7.5, 5), layout="constrained")
    axes: Any = figure.add_subplot(projection="3d" if len(names) == 3 else None)
    marks = []
    for number, coords in enumerate(points.values()):
        rows = coords[
            [*map(domain.names.index, names)], :: coords.shape[1] // MOST_POINTS_DRAWN + 1
        ]
        rows = np.stack([rows[0], np.full(rows.shape[1], number)]) if len(names) == 1 else rows
        marks.append(axes.scatter(*rows, **{"s": 10} if number else {"s": 2, "color": "0.7"}))
    axes.set(**{f"{axis}label": name for axis, name in zip("xyz", names, strict=False)})
    if len(names) == 1:
        axes.set_yticks([])
    legend = figure.legend(marks, ["term"] * len(marks), loc="outside right upper")
    for text, name in zip(legend.get_texts(), points, strict=True):
        text.set(text=name, parse_math=False)
    return figure


def solution_figure(solution: "Solution", view: View | None = None) -> Figure:
    """A row for each field. With more than two coordinates, a column for each of several slices."""
    _, others = _arrange(solution.domain)
    if others:
        shares = (0.25, 0.5, 0.75) if others[0] in solution.domain.space_names else SLICES[::2]
        views = [View(solution, at=share) for share in shares]
    else:
        views = [view or View(solution)]
    figure, panels = _panels(len(views[0].fields), len(views), width=7 if not others else 4.5)
    for row, name in zip(panels, views[0].fields, strict=True):
        every = np.ma.masked_invalid([view.fields[name] for view in views])
        for axes, view in zip(row, views, strict=True):
            view.draw(axes, view.fields[name], name, vmin=every.min(), vmax=every.max())
    return figure


def error_figure(view: View) -> Figure:
    figure, panels = _panels(1)
    ((name, values),) = view.fields.items()
    error = np.abs(values - view.exact) + 1e-300
    largest = np.nanmax(error)
    style = {"norm": LogNorm(largest / 1e4, largest, clip=True), "cmap": "magma"}
    view.draw(panels[0, 0], error, f"|{name} − reference|", **style)
    return figure


def slices_figure(view: View) -> Figure:
    figure, panels = _panels(len(view.fields), len(SLICES), width=2.6, height=2.8, sharey="row")
    for row, (name, values) in zip(panels, view.fields.items(), strict=True):
        for axes, fraction in zip(row, SLICES, strict=True):
            at = round(fraction * (len(values) - 1))
            if view.exact is not None:
                axes.plot(view.axes[1], view.exact[at], color="0.75", lw=4, label="reference")
            axes.plot(view.axes[1], values[at], lw=1.2, label="jaxpinn")
            unsolved = ", not solved" * bool(
                view.reached is not None and np.isnan(values[at]).all()
            )
            axes.set(
                title=f"{view.names[0]} = {view.axes[0][at]:g}{unsolved}", xlabel=view.names[1]
            )
        row[0].set_ylabel(name)
    figure.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside upper right", ncols=2)
    return figure


def refinement_figure(solution: "Solution", view: View | None = None) -> Figure:
    """The cells of a mesh, or the collocation points of a trained network."""
    view = view or _last_view(solution)
    if isinstance(solution.snapshot, Mosaic):
        return cells_figure(solution, solution.snapshot, view)
    return points_figure(solution, view)


def points_figure(solution: "Solution", view: View) -> Figure:
    figure, panels = _panels(1)
    points = np.hstack([cell.interior for cell in solution.record.state.partition.networks.cells])
    shown = points[[solution.domain.names.index(name) for name in view.names]]
    axes = panels[0, 0]
    if len(shown) == 1:
        axes.hist(shown[0], bins=60)
    else:
        axes.scatter(*shown[:, :: shown.shape[1] // MOST_POINTS_DRAWN + 1], s=1.5, linewidths=0)
        axes.set_ylabel(view.names[1])
    axes.set(title=f"{points.shape[1]} collocation points", xlabel=view.names[0])
    return figure


def cells_figure(solution: "Solution", mosaic: Mosaic, view: View) -> Figure:
    """The frames of the cells that the view passes through, over the first field."""
    figure, panels = _panels(1, height=5.5)
    axes, names, (name, values) = (
        panels[0, 0],
        solution.domain.names,
        next(iter(view.fields.items())),
    )
    frames = np.concatenate([sheet.mesh.frames for sheet in mosaic.sheets])
    view.draw(axes, values, f"{len(frames)} cells, over {name}")
    for held, value in view.held.items():
        centres, halves = frames[:, :, names.index(held)].T
        frames = frames[np.abs(value - centres) <= halves * (1 + 1e-9)]
    shown = frames[:, :, [*map(names.index, view.names)]]
    if len(view.names) == 1:
        axes.plot(
            shown[:, 0] - shown[:, 1],
            [0.02] * len(shown),
            "k|",
            transform=axes.get_xaxis_transform(),
        )
    else:
        corners = shown[:, :1] + shown[:, 1:] * np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])
        axes.add_collection(PolyCollection(list(corners), facecolor="none", edgecolor="w", lw=0.4))
    return figure


def loss_figure(solution: "Solution") -> Figure:
    figure, panels = _panels(1, width=8.5)
    axes, stages = panels[0, 0], solution.record.state.stages
    varied = [
        name
        for name, value in stages[0].constants.items()
        if value != stages[-1].constants.get(name)
    ]
    for number, stage in enumerate(stages):
        entries = [e for e in solution.history if e["stage"] == number and e["loss"]]
        label = ", ".join(f"{name} = {stage.constants.get(name, 1):.3g}" for name in varied)
        axes.semilogy(
            *([e[key] for e in entries] for key in ("step", "loss")), ".-", ms=2, label=label
        )
    axes.set(title="Loss by stage", xlabel="optimiser step", ylabel="loss")
    if varied:
        figure.legend(loc="outside right upper")
    return figure


def save_all(solution: "Solution", exact: np.ndarray | None, folder: Path) -> None:
    view = _last_view(solution, exact)
    figures = {
        "solution": solution_figure(solution, view),
        "points": refinement_figure(solution, view),
        "loss": loss_figure(solution),
    }
    if view.exact is not None:
        figures["error"] = error_figure(view)
    if len(view.names) == 2:
        figures["slices"] = slices_figure(view)
    folder.mkdir(exist_ok=True)
    for name, figure in figures.items():
        figure.savefig(folder / f"{name}.png", dpi=120)


def _last_view(solution: "Solution", exact: np.ndarray | None = None) -> View:
    return View(solution, exact, at=1.0 if solution.domain.time is not None else 0.5)


def _arrange(domain: Domain) -> tuple[list[str], list[str]]:
    """The coordinates to draw along, and the others. Time comes first in either."""
    space = list(domain.space_names)
    rest = sorted((name for name in domain.names if name not in space), key=lambda n: n != TIME)
    shown = [*space, *rest][:2]
    return sorted(shown, key=lambda n: n != TIME), [n for n in [*rest, *space] if n not in shown]


def _panels(
    rows: int, columns: int = 1, width: float = 7, height: float = 4, **options: Any
) -> tuple[Figure, Any]:
    figure = Figure(figsize=(width * columns, height * rows), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **options)
