"""Figures of a solution. No other module imports Matplotlib, and this one leaves pyplot alone."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from jaxpinn import accuracy
from jaxpinn.geometry import TIME

if TYPE_CHECKING:
    from jaxpinn.solution import Solution

SLICES = 0.0, 0.25, 0.5, 0.75, 1.0
MOST_POINTS_DRAWN = 30_000


class View:
    """The solution on a grid along at most two coordinates, time first; the rest are held midway.

    With two or more coordinates in space, time is held at its end.
    """

    def __init__(self, solution: "Solution") -> None:
        domain, axes = solution.domain, accuracy.grid(solution.domain)
        space = [domain.names[axis] for axis in domain.space]
        self.names = space[:2] if len(space) > 1 or TIME not in axes else [TIME, *space]
        self.held = {
            name: axes[name][-1 if name == TIME else len(axes[name]) // 2]
            for name in domain.names
            if name not in self.names
        }
        self.axes = [axes[name] for name in self.names]
        mesh = dict(zip(self.names, np.meshgrid(*self.axes, indexing="ij"), strict=True))
        self.fields = {name: solution(name, **mesh, **self.held) for name in solution.fields}
        exact = accuracy.reference(solution, axes, solution.record.identity["constants"])
        self.exact = (
            None if exact is None else exact.transpose([*map(domain.names.index, self.names)])
        )

    def draw(self, axes: Any, values: np.ndarray, title: str, **style: Any) -> None:
        held = "".join(f", {name} = {value:g}" for name, value in self.held.items())
        axes.set(title=title + held, xlabel=self.names[0])
        if values.ndim == 1:
            axes.plot(self.axes[0], values)
            return
        extent = [axis[end] for axis in self.axes for end in (0, -1)]
        image = axes.imshow(values.T, origin="lower", extent=extent, aspect="auto", **style)
        axes.set_ylabel(self.names[1])
        axes.figure.colorbar(image, ax=axes)


def solution_figure(solution: "Solution", view: View | None = None) -> Figure:
    view = view or View(solution)
    figure, panels = _panels(len(view.fields))
    for axes, (name, values) in zip(panels[:, 0], view.fields.items(), strict=True):
        view.draw(axes, values, name, cmap="viridis")
    return figure


def error_figure(view: View) -> Figure:
    figure, panels = _panels(1)
    ((name, values),) = view.fields.items()
    error = np.abs(values - view.exact) + 1e-300
    style = {"norm": LogNorm(error.max() / 1e4, error.max(), clip=True), "cmap": "magma"}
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
            axes.set(title=f"{view.names[0]} = {view.axes[0][at]:g}", xlabel=view.names[1])
        row[0].set_ylabel(name)
    figure.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside upper right", ncols=2)
    return figure


def points_figure(solution: "Solution", view: View) -> Figure:
    figure, panels = _panels(1)
    points = np.hstack([window.interior for window in solution.record.state.windows])
    shown = points[[solution.domain.names.index(name) for name in view.names]]
    axes = panels[0, 0]
    if len(shown) == 1:
        axes.hist(shown[0], bins=60)
    else:
        axes.scatter(*shown[:, :: shown.shape[1] // MOST_POINTS_DRAWN + 1], s=1.5, linewidths=0)
        axes.set_ylabel(view.names[1])
    axes.set(title=f"{points.shape[1]} collocation points", xlabel=view.names[0])
    return figure


def loss_figure(solution: "Solution") -> Figure:
    figure, panels = _panels(1, width=8.5)
    axes, stages = panels[0, 0], solution.record.state.stages
    varied = [
        name for name, value in stages[0].constants.items() if value != solution.constants[name]
    ]
    for number, stage in enumerate(stages):
        entries = [e for e in solution.history if e["stage"] == number and e["loss"]]
        label = ", ".join(f"{name} = {stage.constants[name]:.3g}" for name in varied)
        axes.semilogy(
            *([e[key] for e in entries] for key in ("step", "loss")), ".-", ms=2, label=label
        )
    axes.set(title="Loss by stage", xlabel="optimiser step", ylabel="loss")
    if varied:
        figure.legend(loc="outside right upper")
    return figure


def save_all(solution: "Solution", folder: Path) -> None:
    view = View(solution)
    figures = {
        "solution": solution_figure(solution, view),
        "points": points_figure(solution, view),
        "loss": loss_figure(solution),
    }
    if view.exact is not None:
        figures["error"] = error_figure(view)
    if len(view.names) == 2:
        figures["slices"] = slices_figure(view)
    folder.mkdir(exist_ok=True)
    for name, figure in figures.items():
        figure.savefig(folder / f"{name}.png", dpi=120)


def _panels(
    rows: int, columns: int = 1, width: float = 7, height: float = 4, **options: Any
) -> tuple[Figure, Any]:
    figure = Figure(figsize=(width * columns, height * rows), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **options)
