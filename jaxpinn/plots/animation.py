"""A film of a solution, along time or another coordinate."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from subprocess import CalledProcessError
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.animation import FFMpegWriter, PillowWriter
from matplotlib.axes import Axes

from jaxpinn.errors import InputError, finite_number
from jaxpinn.geometry import TIME
from jaxpinn.plots.canvas import panels
from jaxpinn.plots.views import Shown, View, checked, colour_scale, views_of

if TYPE_CHECKING:
    from jaxpinn.solution import Solution

BY_PILLOW, BY_FFMPEG = (".gif", ".webp", ".apng"), (".mp4", ".mov", ".mkv", ".avi")
FRAMES, MOST_FRAMES = 41, 1000  # Pillow holds every frame, at about a megabyte each
COLUMNS, DPI = 2, 100


def animation_suffixes(file: object) -> tuple[str, ...]:
    """Those that can be written here. Refuses a file that only a missing FFmpeg could write."""
    if FFMpegWriter.isAvailable():
        return *BY_PILLOW, *BY_FFMPEG
    if str(file).lower().endswith(BY_FFMPEG):
        raise InputError(f"Writing {file} needs FFmpeg on the path. Install it, or name a .gif.")
    return BY_PILLOW


def animate(
    solution: "Solution",
    path: Path,
    quantities: Sequence[str | Callable],
    given: Mapping[str, Any],
    part: str,
    fps: float,
) -> None:
    """Each quantity has a panel, whose scale stays the same throughout."""
    if finite_number("fps", fps) <= 0:
        raise InputError(f"fps must be positive; got {fps!r}.")
    shown = [Shown(solution.quantity(each), part) for each in quantities or solution.fields]
    views = views_of(solution, solution.domain.names, _frames(solution, given), one=True)
    films = [[each(**view.points) for view in views] for each in shown]
    columns = min(len(shown), COLUMNS)
    figure, grid = panels(-(-len(shown) // columns), columns, width=6.4 if columns == 1 else 5.4)
    artists = [
        _first_frame(axes, views[0], each, film)
        for axes, each, film in zip(grid.flat, shown, films, strict=False)
    ]
    for axes in grid.flat[len(shown) :]:
        axes.remove()
    figure.draw_without_rendering()
    figure.set_layout_engine(None)  # or the panels would shift with their titles
    writer: Any = PillowWriter if path.suffix in BY_PILLOW else FFMpegWriter
    with _reporting(), (writer := writer(fps=fps)).saving(figure, path, DPI):
        for number, view in enumerate(views):
            for artist, each, film in zip(artists, shown, films, strict=True):
                values = film[number]
                artist.set_data(*[view.axes[0], values] if values.ndim == 1 else [values.T])
                artist.axes.set_title(view.title(each.label))
            writer.grab_frame()


@contextmanager
def _reporting() -> Iterator[None]:
    try:
        yield
    except CalledProcessError as error:
        raise InputError(f"FFmpeg failed; name a .gif instead. It said: {error.stderr}") from error


def _frames(solution: "Solution", given: Mapping[str, Any]) -> dict[str, list[float]]:
    """The coordinates to hold, one of them at a value for each frame."""
    domain, held = solution.domain, checked(solution.domain, given)
    if (count := max(map(len, held.values()), default=1)) > MOST_FRAMES:
        raise InputError(f"An animation takes up to {MOST_FRAMES} frames; got {count}.")
    if count > 1:
        return held
    names = [name for name in domain.names if name not in (*domain.space_names, *held)]
    if not names:
        raise InputError(
            "There is no time to animate along. Give a coordinate a value for each frame, as in "
            f"{domain.names[-1]}=np.linspace({domain.low[-1]:g}, {domain.high[-1]:g}, {FRAMES})."
        )
    start, end = domain.bounds[name := TIME if TIME in names else names[0]]
    if name == TIME and solution.reached is not None:
        end = solution.reached
    return {name: np.linspace(start, end, FRAMES).tolist()} | held


def _first_frame(axes: Axes, view: View, shown: Shown, film: list[np.ndarray]) -> Any:
    if len(view.names) == 2:
        return view.draw(axes, film[0], shown.label, **colour_scale(film))
    every = np.concatenate(film)
    axes.update_datalim(np.c_[np.full(len(every), view.axes[0][0]), every])
    return view.draw(axes, film[0], shown.label)
