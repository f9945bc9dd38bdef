"""The plots of a workdir."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.colors import LogNorm

from jaxpinn.plots.canvas import Figure, panels, plain
from jaxpinn.plots.fields import solution_figure
from jaxpinn.plots.losses import loss_figure
from jaxpinn.plots.points import refinement_figure
from jaxpinn.plots.views import Shown, View, views_of

if TYPE_CHECKING:
    from jaxpinn.solution import Solution

SLICES = 0.0, 0.25, 0.5, 0.75, 1.0

type Reference = Callable[[dict[str, np.ndarray]], np.ndarray | None]


def save_all(solution: "Solution", reference: Reference, folder: Path) -> None:
    """`reference` gives the true solution on a grid, or None if it is not known."""
    (view,) = views_of(solution, solution.domain.names, {}, one=True)
    figures = {
        "solution": solution_figure(solution, (), {}, "abs"),
        "points": refinement_figure(solution, (), {}, "abs"),
        "loss": loss_figure(solution),
    }
    names = solution.domain.names
    exact = None if view.held else reference({z: view.axes[view.names.index(z)] for z in names})
    if exact is not None:
        exact = exact.transpose([*map(names.index, view.names)])
        figures["error"] = _error_figure(solution, view, exact)
    if len(view.names) == 2:
        figures["slices"] = _slices_figure(solution, view, exact)
    folder.mkdir(exist_ok=True)
    for name, figure in figures.items():
        figure.savefig(folder / f"{name}.png", dpi=120)


def _error_figure(solution: "Solution", view: View, exact: np.ndarray) -> Figure:
    figure, ((axes,),) = panels(1)
    error = np.abs(solution(**view.points) - exact) + 1e-300
    largest = np.nanmax(error)
    style: dict[str, Any] = {"norm": LogNorm(largest / 1e4, largest, clip=True), "cmap": "magma"}
    view.draw(axes, error, f"|{solution.fields[0]} − reference|", **style if error.ndim > 1 else {})
    return figure


def _slices_figure(solution: "Solution", view: View, exact: np.ndarray | None) -> Figure:
    names, (across, along) = (*solution.fields, *solution.scope.unknown_fields), view.names
    figure, rows = panels(len(names), len(SLICES), width=2.6, height=2.8, sharey="row")
    for row, shown in zip(rows, (Shown(solution.quantity(name)) for name in names), strict=True):
        for axes, fraction in zip(row, SLICES, strict=True):
            at = round(fraction * (len(view.axes[0]) - 1))
            line = View(solution, [along], {across: view.axes[0][at]} | view.held)
            if exact is not None:
                axes.plot(view.axes[1], exact[at], color="0.75", lw=4, label="reference")
            axes.plot(line.axes[0], shown(**line.points), lw=1.2, label="jaxpinn")
            title = f"{plain(across)} = {view.axes[0][at]:g}" + ", not solved" * line.is_unsolved
            axes.set(title=title, xlabel=plain(along))
        row[0].set_ylabel(shown.label)
    figure.legend(*rows[0, 0].get_legend_handles_labels(), loc="outside upper right", ncols=2)
    return figure
