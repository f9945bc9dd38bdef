"""A trained solution: evaluate it, integrate it, plot it and save it."""

import os
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from jaxpinn import fitted
from jaxpinn.errors import InputError, require_choice
from jaxpinn.geometry import Place
from jaxpinn.io.workdir import PLOTS, RESULT, Workdir
from jaxpinn.models.model import Model
from jaxpinn.models.mosaic import Mosaic
from jaxpinn.models.snapshot import Snapshot
from jaxpinn.pde.scope import Scope
from jaxpinn.pde.tables.writing import check_output, written
from jaxpinn.pde.terms import Term
from jaxpinn.quantities import Quantity, export, function_of, integral_of
from jaxpinn.quantities.coordinates import broadcast, refuse_beyond_bounds
from jaxpinn.reporting import report
from jaxpinn.training.state import Record

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

type Named = str | Callable | None  # a quantity


class Solution:
    """The answer to a problem, as a function of its coordinates.

    Attributes:
        status: "converged", "unconverged", "interrupted" or "failed"; "running" in a callback.
        message: The cause of the status and, if one is needed, the remedy.
        estimated_error: The relative L2 error as estimated with no reference, if it was judged.
        residuals: Each term's scaled residual on fresh points.
        standard_errors: Of each unknown; for an unknown field, their root mean square.
        reached: The last time that was solved, if training stopped before the end; else None.
        history: A dict for each optimiser phase, every 250 steps within one, and each slab or mesh.
        readings: Each measured column of a fit, unless it was loaded without its problem.
    """

    def __init__(
        self, record: Record, scope: Scope, model: Model, terms: Sequence[Term] = ()
    ) -> None:
        self.record, self.scope, self._model = record, scope, model
        self.domain, self.fields = scope.domain, scope.shown_fields
        self.status, self.message = record.verdict.status, record.verdict.message
        self.estimated_error = record.verdict.estimated_error
        self.residuals = record.verdict.residuals
        self.history, self.seconds = record.state.history, record.state.account.seconds
        self.snapshot = record.state.snapshot()
        self.standard_errors = dict.fromkeys(scope.unknowns, np.nan)
        self.standard_errors |= record.verdict.standard_errors
        time, end = self.domain.time, self.snapshot.high
        unfinished = time is not None and end[time] < self.domain.high[time]
        self.reached = float(end[time]) if unfinished else None
        self.readings = [readings for term in terms for readings in term.support.readings]
        self._quantities: dict[str, Quantity] = {}

    def __repr__(self) -> str:
        return f"<Solution {self.status}: {self.message}>"

    @cached_property
    def constants(self) -> dict[str, float]:
        """The constants that are numbers, and the fitted value of each unknown one."""
        names = self.scope.unknown_constants
        return self.snapshot.constants | {name: float(self(name)) for name in names}

    @property
    def covariance(self) -> "pd.DataFrame":
        """Of the unknown constants, by their names: `covariance["a"]["b"]`."""
        return fitted.covariance_table(self.scope, self._covariance)

    def uncertainty(self, name: str, /, **coordinates: Any) -> np.ndarray:
        """The standard error of an unknown field at points, or of a law at values of its field."""
        require_choice("unknown", name, self.scope.unknowns)
        if name in self.scope.laws:
            return self._law(name).band(self._covariance, coordinates)
        arrays = broadcast(self.domain, self.quantity(name).unneeded | coordinates)
        refuse_beyond_bounds(self.domain, coords := np.reshape(arrays, (len(arrays), -1)))
        band = fitted.field_band(self.scope, name, self._covariance, coords)
        return band.reshape(arrays[0].shape)

    def law_range(self, name: str) -> np.ndarray:
        """The least and the largest value of the field of an unknown law, which is NaN beyond."""
        require_choice("law", name, self.scope.laws)
        return self._law(name).range

    def __call__(self, quantity: Named = None, /, **coordinates: Any) -> np.ndarray:
        """A quantity at points, whose coordinates broadcast. A vector lies along the last axis.

        It is a field (by default the only one, or u), a derivative, a definition or an unknown, or
        a function with named arguments, such as `lambda u_x, u_y: u_x**2 + u_y**2`.

        It is NaN at points that lie within the domain's bounds but not in it, as in a hole, and
        at times beyond those `reached`. An unknown law takes its field in place of coordinates.
        """
        if isinstance(name := quantity, str) and self.scope.laws.get(name) in coordinates:
            return self._law(name).at(coordinates)
        return self.quantity(quantity).at(coordinates)

    def evaluate(
        self, snapshot: Snapshot | Mosaic, quantity: Named, coordinates: dict[str, Any]
    ) -> np.ndarray:
        """The same, for the function as it was at the end of any stage."""
        return self.quantity(quantity).at(coordinates, snapshot)

    def function(self, quantity: Named = None, /, **held: float) -> Callable[..., jax.Array]:
        """A quantity as a pure JAX function of the coordinates, other than any that are `held`.

        It works under `jit`, `grad` and `vmap`, and as a value or coefficient of another problem.
        It is NaN outside the domain. That of an unknown law takes the law's field.
        """
        return function_of(self.quantity(quantity), held)

    def integrate(self, quantity: Named = None, /, at: Place | None = None, **held: Any) -> Any:
        """A quantity's integral over the domain in space or, if there is no space, over time.

        Args:
            quantity: A name, or a function with named arguments, which may include normals.
            at: A place, as in a condition, or the name of a region.
            **held: The time, and the value of each `Range`. Arrays give an array of integrals.
        """
        return integral_of(self.quantity(quantity), at, held, self.estimated_error)

    def export(
        self, path: str | os.PathLike, /, *quantities: str | Callable, **coordinates: Any
    ) -> None:
        """Write quantities, or all fields, at points to a CSV, TSV, NPZ or VTK file.

        Coordinates that are left out span a grid, if the others are single numbers.
        """
        quantities = quantities or (*self.fields, *self.scope.unknown_fields)
        export(check_output(path), [*map(self.quantity, quantities)], coordinates)

    def plot(
        self, /, *quantities: str | Callable, cells: bool = False, part: str = "abs", **held: Any
    ) -> "Figure":
        """A Matplotlib figure. That of a fit has its readings, residuals and uncertainties.

        Args:
            *quantities: Names, or functions with named arguments; by default the fields.
            cells: Whether to show where the solver has refined.
            part: Of a complex quantity: "abs", "real" or "imag".
            **held: A value for each coordinate to slice at. One of them may have several.
        """
        from jaxpinn import plots

        draw = plots.refinement_figure if cells else plots.solution_figure
        return draw(self, quantities, held, part)

    def animate(
        self,
        path: str | os.PathLike,
        /,
        *quantities: str | Callable,
        fps: float = 10,
        part: str = "abs",
        **held: Any,
    ) -> None:
        """Write a film: a GIF, WebP or APNG file or, with FFmpeg, a video such as MP4.

        The arguments are those of `plot`. It runs through time, or through the values of the one
        coordinate that is given several, at `fps` frames a second.
        """
        from jaxpinn import plots

        target = check_output(path, plots.animation_suffixes(path))
        with written(target) as draft:
            named = draft.with_suffix(target.suffix.lower())  # writers go by the suffix
            plots.animate(self, named, quantities, held, part, fps)
            named.replace(draft)

    def quantity(self, what: Named) -> Quantity:
        """What a name or a function means here. Only names are kept, since a closure may change."""
        if what is None and len(self.fields) > 1 and "u" not in self.fields:
            raise InputError(f"Name the field to evaluate, one of {self.fields}.")
        if what is None:
            what = self.fields[0] if len(self.fields) == 1 else "u"
        if not isinstance(what, str):
            return Quantity(self.scope, self._model, self.snapshot, what)
        if what not in self._quantities:
            self._quantities[what] = Quantity(self.scope, self._model, self.snapshot, what)
        return self._quantities[what]

    def save(self, path: str | os.PathLike) -> None:
        """Write a folder that `load` reads.

        One that holds a different run, or a better answer from the same settings, is refused.
        """
        with Workdir(path, self.record.identity) as workdir:
            workdir.refuse_to_worsen(self.record)
            workdir.save(self.record)
            if (workdir.path / RESULT).exists():
                report.write(self, workdir, plots=(workdir.path / PLOTS).exists())

    @property
    def _covariance(self) -> np.ndarray:
        if (answer := self.record.state.answer) and answer.covariance is not None:
            return answer.covariance
        return np.full((sum(each.size for each in self.scope.series),) * 2, np.nan)

    def _law(self, name: str) -> fitted.Law:
        return fitted.Law(self.scope, name, self.snapshot)
