"""A trained solution: evaluate it, plot it and save it."""

import os
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxpinn import fitted
from jaxpinn.backend.devices import precision
from jaxpinn.errors import InputError, require_choice
from jaxpinn.io.workdir import PLOTS, RESULT, Workdir
from jaxpinn.models.evaluation import Evaluator, MosaicEvaluator
from jaxpinn.models.model import Model, Size
from jaxpinn.models.mosaic import Mosaic
from jaxpinn.models.snapshot import Snapshot
from jaxpinn.pde.scope import Scope
from jaxpinn.pde.tables import check_output, write_table
from jaxpinn.reporting import report
from jaxpinn.training.state import Record

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

CHUNK = 2**18  # points held at once, beyond the arguments and the result


class Solution:
    """The answer to a problem, as a function of its coordinates.

    Attributes:
        status: "converged", "unconverged", "interrupted" or "failed".
        message: The cause of the status and, if one is needed, the remedy.
        estimated_error: The relative L2 error as estimated with no reference, if it was judged.
        residuals: Each term's scaled residual on fresh points.
        standard_errors: Of each unknown; for an unknown field, their root mean square.
        reached: The last time that was solved, if training stopped before the end; else None.
        history: A dict for each optimiser phase, and every 250 steps within one.
    """

    def __init__(self, record: Record, scope: Scope, model: Model) -> None:
        self.record, self.scope, self._model = record, scope, model
        self.domain, self.fields = scope.domain, scope.fields
        self.status, self.message = record.verdict.status, record.verdict.message
        self.estimated_error = record.verdict.estimated_error
        self.residuals = record.verdict.residuals
        self.history, self.seconds = record.state.history, record.state.account.seconds
        self.snapshot = record.state.snapshot()
        self.standard_errors = (
            dict.fromkeys(scope.unknowns, np.nan) | record.verdict.standard_errors
        )
        time, end = self.domain.time, self.snapshot.high
        unfinished = time is not None and end[time] < self.domain.high[time]
        self.reached = float(end[time]) if unfinished else None
        self._evaluators: dict[tuple[str, Size | None], Callable[..., np.ndarray]] = {}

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
            given = self._law_arguments(name, coordinates)
            return fitted.law_band(self.scope, name, given[0], self._covariance, given[1])
        arrays = self._broadcast(self._unneeded(name) | coordinates)
        self._refuse_beyond_bounds(coords := np.reshape(arrays, (len(arrays), -1)))
        return fitted.field_band(self.scope, name, self._covariance, coords).reshape(
            arrays[0].shape
        )

    def law_range(self, name: str) -> np.ndarray:
        """The least and the largest value of the field of an unknown law, which is NaN beyond."""
        require_choice("law", name, self.scope.laws)
        assert isinstance(self.snapshot, Mosaic)
        return fitted.law_range(self.scope, name, self.snapshot.sheets[0].unknowns)

    def __call__(self, name: str | None = None, /, **coordinates: Any) -> np.ndarray:
        """A field (by default the only one, or u), definition, unknown or derivative, broadcast.

        It is NaN at points that lie within the domain's bounds but not in it, as in a hole, and
        at times beyond those `reached`. An unknown law takes its field in place of coordinates.
        """
        if name in self.scope.laws and self.scope.laws[name] in coordinates:
            return fitted.law_at(self.scope, name, *self._law_arguments(name, coordinates))
        return self.evaluate(self.snapshot, name, coordinates)

    def evaluate(
        self, snapshot: Snapshot | Mosaic, name: str | None, coordinates: dict[str, Any]
    ) -> Any:
        """The same, for the function as it was at the end of any stage."""
        if name is None and len(self.fields) > 1 and "u" not in self.fields:
            raise InputError(f"Name the field to evaluate, one of {self.fields}.")
        name = name or (self.fields[0] if len(self.fields) == 1 else "u")
        with precision(self._model.dtype):
            evaluator = self._evaluator(name, snapshot)
            unneeded = self._unneeded(name)
            arrays = self._broadcast(unneeded | coordinates)
            values = np.empty(arrays[0].shape, self._model.dtype)
            for start in range(0, values.size, CHUNK):
                coords = np.stack([array.flat[start : start + CHUNK] for array in arrays])
                self._refuse_beyond_bounds(coords)
                part = evaluator(snapshot, coords, self.domain.time)
                if not self.domain.is_box and unneeded.keys() <= coordinates.keys():
                    part[self.domain.outside(coords)] = np.nan
                if (time := self.domain.time) is not None and not unneeded:
                    part[coords[time] > self._last_time(snapshot)] = np.nan
                values.reshape(-1)[start : start + CHUNK] = part
        return values

    def export(self, path: str | os.PathLike, /, *names: str, **coordinates: Any) -> None:
        """Write the named quantities, or all fields, at points to a CSV, TSV, NPZ or VTK file."""
        path = check_output(path)
        points = dict(
            zip(self.domain.names, map(np.ravel, self._broadcast(coordinates)), strict=True)
        )
        names = names or (*self.fields, *self.scope.unknown_fields)
        values = {name: self(name, **points) for name in names}
        write_table(path, points | values, self.domain.space_names)

    def plot(self, *, cells: bool = False) -> "Figure":
        """A Matplotlib figure of the fields or, with `cells`, of where the solver has refined."""
        from jaxpinn import plots

        return plots.refinement_figure(self) if cells else plots.solution_figure(self)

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
        answer, count = self.record.state.answer, sum(each.size for each in self.scope.series)
        is_known = answer and answer.covariance is not None
        return answer.covariance if is_known else np.full((count, count), np.nan)  # type: ignore[union-attr, return-value]

    def _law_arguments(self, name: str, given: dict[str, Any]) -> tuple[np.ndarray, Any]:
        if list(given) != [field := self.scope.laws[name]]:
            raise InputError(f"The law {name} takes {field} alone; got {list(given)}.")
        assert isinstance(self.snapshot, Mosaic)
        return self.snapshot.sheets[0].unknowns, given[field]

    def _last_time(self, snapshot: Snapshot | Mosaic) -> float:
        time = self.domain.time
        end = snapshot.high[time]
        return float(end) if end < self.domain.high[time] else np.inf

    def _evaluator(self, name: str, snapshot: Snapshot | Mosaic) -> Callable[..., np.ndarray]:
        size = snapshot.size if isinstance(snapshot, Snapshot) else None
        if (name, size) not in self._evaluators:
            is_fitted = name in self.scope.unknowns
            expression = self.scope.derivative(name, []) if is_fitted else self.scope.lookup(name)
            if expression.uses_normal:
                raise InputError(f"{name} needs a boundary; name the derivative, such as u_x.")
            self._evaluators[name, size] = (
                Evaluator(self._model.resized(size), expression)
                if size
                else MosaicEvaluator(self.scope.regions, self.scope.expansions, expression)
            )
        return self._evaluators[name, size]

    def _unneeded(self, name: str) -> dict[str, float]:
        """Values for the coordinates that an unknown does not vary with, and so may be left out."""
        unknown = self.scope.unknowns.get(name) or self.scope.unknowns.get(name.partition("_")[0])
        if unknown is None or (name in self.scope.declared and name not in self.scope.unknowns):
            return {}
        if set(unknown.varies_with) & set(self.fields):
            return {}
        bounds = self.domain.bounds.items()
        return {z: low for z, (low, _) in bounds if z not in unknown.varies_with}

    def _broadcast(self, coordinates: dict[str, Any]) -> tuple[np.ndarray, ...]:
        names = self.domain.names
        for name in coordinates:
            require_choice("coordinate", name, names)
        if missing := [name for name in names if name not in coordinates]:
            raise InputError(f"The coordinate {missing[0]} is missing; give each of {names}.")
        try:
            given = (np.asanyarray(coordinates[name]) for name in names)
            real = (array.astype(float, casting="same_kind", copy=False) for array in given)
            return np.broadcast_arrays(*(np.ma.filled(array, np.nan) for array in real))
        except (TypeError, ValueError) as error:
            raise InputError(f"Coordinates must be real numbers that broadcast: {error}") from None

    def _refuse_beyond_bounds(self, coords: np.ndarray) -> None:
        if (beyond := self.domain.beyond_bounds(coords)).any():
            point = self.domain.point_text(coords[:, np.argmax(beyond)])
            raise InputError(
                f"The point {point} is outside {self.domain}, where nothing was solved."
            )
