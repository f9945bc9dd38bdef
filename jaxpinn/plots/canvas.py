"""Figures, and rows of panels on them."""

import io
from collections.abc import Callable, Sequence
from typing import Any

import matplotlib.figure

type Panel = Callable[[Any], object]  # draws on the axes that it is given


class Figure(matplotlib.figure.Figure):
    """One that a notebook shows, though pyplot knows nothing of it."""

    def _repr_png_(self) -> bytes:
        self.savefig(image := io.BytesIO(), format="png")
        return image.getvalue()


def panels(
    rows: int, columns: int = 1, width: float = 7, height: float = 4, **options: Any
) -> tuple[Figure, Any]:
    figure = Figure(figsize=(width * columns, height * rows), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **options)


def figure_of(rows: Sequence[Sequence[Panel]]) -> Figure:
    """Each row's panels share its width."""
    columns = max(map(len, rows))
    size = 7 if columns == 1 else 2.5 + 3.9 * columns, (4 if len(rows) == 1 else 3.6) * len(rows)
    figure = Figure(figsize=size, layout="constrained")
    parts = figure.subfigures(len(rows), squeeze=False)[:, 0] if len(rows) > 1 else [figure]
    for part, row in zip(parts, rows, strict=True):
        for axes, draw in zip(part.subplots(1, len(row), squeeze=False)[0], row, strict=True):
            draw(axes)
    return figure


def plain(name: str) -> str:
    """A user's name, as text that Matplotlib does not read as mathematics."""
    return name.replace("$", r"\$")
