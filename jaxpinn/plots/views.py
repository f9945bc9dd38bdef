"""Slices of a solution's domain, and drawing a quantity on one."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colorbar import Colorbar

from jaxpinn.errors import InputError, finite_number, require_choice
from jaxpinn.geometry import TIME, Domain, grid
from jaxpinn.models.mosaic import Mosaic
from jaxpinn.plots.canvas import plain

if TYPE_CHECKING:
    from jaxpinn.quantities import Quantity
    from jaxpinn.solution import Solution

PARTS: dict[str, tuple[Any, str]] = {
    "abs": (np.abs, "|{}|"),
    "real": (np.real, "Re {}"),
    "imag": (np.imag, "Im {}"),
}
CELL_POINTS, MOST_CELL_POINTS = 9, 2**16  # of a curve, in each cell that it crosses and in all
OUTLYING = 2e-4  # of an image's points


class Shown:
    """A quantity with real values: of a complex one, a `part`."""

    def __init__(self, quantity: "Quantity", part: str = "abs") -> None:
        require_choice("part", part, PARTS)
        self.quantity, self.name = quantity.single(), quantity.name
        self.part, form = PARTS[part if quantity.is_complex else "real"]
        self.label = (form if quantity.is_complex else "{}").format(plain(quantity.name))

    def __call__(self, **coordinates: Any) -> np.ndarray:
        return self.part(self.quantity.at(coordinates))


class View:
    """A grid along one or two coordinates, with the others `held`."""

    def __init__(self, solution: "Solution", names: Sequence[str], held: Mapping[str, float]):
        self.solution, self.names, self.held = solution, list(names), dict(held)
        axes = grid(solution.domain)
        self.axes = [axes[name] for name in names] if len(names) == 2 else [self._line()]
        self.points = dict(zip(names, np.ix_(*self.axes), strict=True)) | self.held

    @property
    def place(self) -> str:
        said = [f"{plain(name)} = {value:.4g}" for name, value in self.held.items()]
        return ", ".join(said if len(said) <= 3 else [*said[:2], "…"])

    @property
    def is_unsolved(self) -> bool:
        reached = self.solution.reached
        return reached is not None and self.held.get(TIME, reached) > reached

    def title(self, label: str) -> str:
        return ", ".join(filter(None, [label, self.place]))

    def holds(self, coords: np.ndarray) -> np.ndarray:
        """Which of `coords` (coordinates, points) lie in it."""
        domain, found = self.solution.domain, np.ones(coords.shape[1], bool)
        for name, value in self.held.items():
            row = coords[domain.names.index(name)]
            found &= np.abs(row - value) <= 1e-6 * np.ptp(domain.bounds[name])
        return found

    def crosses(self, frames: np.ndarray) -> np.ndarray:
        """The frames (cells, 2, coordinates) that it passes through, along its own coordinates."""
        names = self.solution.domain.names
        for name, value in self.held.items():
            centres, halves = frames[:, :, names.index(name)].T
            frames = frames[np.abs(value - centres) <= halves * (1 + 1e-9)]
        return frames[:, :, [*map(names.index, self.names)]]

    def draw(
        self, axes: Axes, values: np.ndarray, label: str, extend: str = "neither", **style: Any
    ) -> Any:
        """A curve, or an image with its scale."""
        axes.set(title=self.title(label), xlabel=plain(self.names[0]))
        self.mark_unsolved(axes)
        if values.ndim == 1:
            return axes.plot(self.axes[0], values, **style)[0]
        across, up = self.axes
        extent = across[0], across[-1], up[0], up[-1]
        squat = 1 / 6 < np.ptp(across) / np.ptp(up) < 6
        to_scale = set(self.names) <= set(self.solution.domain.space_names)
        image = axes.imshow(values.T, origin="lower", extent=extent, **style)
        axes.set_aspect("equal" if to_scale and squat else "auto")
        axes.set(ylabel=plain(self.names[1]), xlim=extent[:2], ylim=extent[2:])
        add_scale(axes, image, extend)
        return image

    def mark_unsolved(self, axes: Axes) -> None:
        if (reached := self.solution.reached) is None:
            return
        if self.names[0] == TIME:
            axes.axvspan(reached, self.axes[0][-1], color="0.85", hatch="/", fill=False)
        if self.names[0] == TIME or self.is_unsolved:
            note = f"not solved beyond t = {reached:g}"
            axes.text(0.98, 0.5, note, ha="right", transform=axes.transAxes, backgroundcolor="w")

    def _line(self) -> np.ndarray:
        """Even points, and more in each cell, so that no spike falls between them."""
        bounds, snapshot = self.solution.domain.bounds[self.names[0]], self.solution.snapshot
        even = np.linspace(*bounds, 2001)
        if not isinstance(snapshot, Mosaic):
            return even
        crossed = self.crosses(snapshot.frames)[..., 0]
        more = crossed[:, :1] + crossed[:, 1:] * np.linspace(-1, 1, CELL_POINTS)
        return np.union1d(even, more.clip(*bounds)[:: more.size // MOST_CELL_POINTS + 1])


def add_scale(axes: Axes, image: Any, extend: str = "neither") -> Colorbar:
    """A colour bar as tall as the axes, whatever their aspect."""
    return axes.figure.colorbar(image, cax=axes.inset_axes((1.04, 0, 0.04, 1)), extend=extend)


def colour_scale(images: Sequence[np.ndarray]) -> dict[str, Any]:
    """One for all. It leaves out a few points that would take most of it, as a singular corner."""
    finite = [part for part in (each[np.isfinite(each)] for each in images) if part.size]
    if not finite:
        return {}
    ends = np.array([np.quantile(part, [0, OUTLYING, 1 - OUTLYING, 1]) for part in finite])
    (least, low), (high, most) = ends[:, :2].min(axis=0), ends[:, 2:].max(axis=0)
    below, above = (bool(0 < high - low < gap) for gap in (low - least, most - high))
    extend = ("neither", "min", "max", "both")[below + 2 * above]
    return {"vmin": low if below else least, "vmax": high if above else most, "extend": extend}


def arrange(domain: Domain, names: Sequence[str]) -> tuple[list[str], list[str]]:
    """Of some coordinates, those to draw along and the others. Time comes first in either."""
    space = [name for name in domain.space_names if name in names]
    rest = sorted((name for name in names if name not in space), key=lambda n: n != TIME)
    shown = [*space, *rest][:2]
    return sorted(shown, key=lambda n: n != TIME), [n for n in [*rest, *space] if n not in shown]


def checked(domain: Domain, given: Mapping[str, Any]) -> dict[str, list[float]]:
    """The values at which each coordinate is to be held. One may have several."""
    held = {}
    for name, values in given.items():
        require_choice("coordinate", name, domain.names)
        listed = values if isinstance(values, list | tuple | range) or np.ndim(values) else [values]
        held[name] = [finite_number(f"The coordinate {name}", value) for value in listed]
        if not held[name]:
            raise InputError(f"Give {name} at least one value.")
    if len(several := [name for name, values in held.items() if len(values) > 1]) > 1:
        raise InputError(f"Only one coordinate may have several values; got {several}.")
    return held


def views_of(
    solution: "Solution", names: Sequence[str], held: Mapping[str, list[float]], one: bool = False
) -> list[View]:
    """Of a quantity that varies with `names`: one for each of the values that are `held`.

    If over two coordinates are left, the first of the surplus takes three values, unless only `one`
    view is wanted, and the rest are held midway.
    """
    domain, held = solution.domain, {name: held[name] for name in held if name in names}
    shown, others = arrange(domain, [name for name in names if name not in held])
    if not shown:
        raise InputError(f"Leave one of the coordinates {tuple(names)} free, to draw along.")
    for name in others:
        is_stepped = not one and all(len(values) == 1 for values in held.values())
        shares = [0.25, 0.5, 0.75] if name in domain.space_names else [0, 0.5, 1]
        shares = shares if is_stepped else [1 if name == TIME else 0.5]
        held[name] = list(np.interp(shares, (0, 1), domain.bounds[name]))
    count = max(map(len, held.values()), default=1)
    return [
        View(solution, shown, {name: values[n % len(values)] for name, values in held.items()})
        for n in range(count)
    ]
