"""The readable files of a workdir: the result, the history and the plots."""

import json
import math
import platform
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from jaxpinn import __version__, accuracy
from jaxpinn.errors import StorageError
from jaxpinn.estimators.results import STATUSES
from jaxpinn.io.workdir import HISTORY, PLOTS, RESULT, Workdir

if TYPE_CHECKING:
    from jaxpinn.solution import Solution


def write(solution: "Solution", workdir: Workdir, plots: bool) -> dict[str, Any]:
    """An interrupted run is neither scored nor plotted, since its time may be short."""
    finished = solution.record.verdict.status != "interrupted"
    workdir.write(HISTORY, "".join(json.dumps(entry) + "\n" for entry in solution.history))
    result = summarise(solution, scored=finished)
    workdir.write(RESULT, json.dumps(result, indent=2, allow_nan=False) + "\n")
    if finished and plots:
        from jaxpinn.plots import save_all

        constants = solution.record.identity["constants"]
        reference = partial(accuracy.reference, solution, constants=constants)
        try:
            save_all(solution, reference, workdir.path / PLOTS)
        except OSError as error:
            raise StorageError.at(workdir.path / PLOTS, error) from error
    return result


def write_ensemble(results: list[dict[str, Any]], workdir: Workdir) -> None:
    """The worst status, and the mean and the sample deviation of the errors."""
    worst = min(results, key=lambda r: (STATUSES.index(r["status"]), -(r["estimated_error"] or 0)))
    summary = {**worst, "message": f"Seed {worst['seed']}, the worst: {worst['message']}"}
    for key in "relative_l2", "max_error", "estimated_error":
        values = [result[key] for result in results]
        known = None not in values
        summary[key] = float(np.mean(values)) if known else None
        has_spread = known and len(values) > 1
        summary[f"{key}_deviation"] = float(np.std(values, ddof=1)) if has_spread else None
    summary["seeds"] = [{key: r[key] for key in ("seed", "status", "relative_l2")} for r in results]
    workdir.write(RESULT, json.dumps(summary, indent=2, allow_nan=False) + "\n")


def summarise(solution: "Solution", scored: bool) -> dict[str, Any]:
    state, identity = solution.record.state, solution.record.identity
    reached = solution.snapshot.constants == identity["constants"]
    snapshots = [stage.snapshot or solution.snapshot for stage in state.stages]
    errors = [accuracy.Errors(None, None)] * (len(snapshots) + 1)
    if scored:
        with ThreadPoolExecutor(2) as pool:  # the classical solvers use one core each
            wanted = [*snapshots[:-1], None] if reached else [*snapshots, None]
            errors = list(pool.map(lambda snapshot: accuracy.errors(solution, snapshot), wanted))
    stages = [
        {
            "constants": stage.constants,
            "loops": stage.loops,
            "points": stage.points,
            "mean_residual": _finite(stage.mean_residual),
            "relative_l2": _finite(error.relative_l2),
        }
        for stage, error in zip(state.stages, errors, strict=False)
    ]
    device = jax.devices()[0]
    return {
        "status": solution.record.verdict.status,
        "message": solution.record.verdict.message,
        "seconds": round(solution.seconds, 2),
        "relative_l2": _finite(errors[-1].relative_l2),
        "max_error": _finite(errors[-1].max_error),
        "estimated_error": _finite(solution.estimated_error),
        "reached": solution.reached,
        "residuals": _each_finite(solution.residuals),
        "problem": solution.record.outline["builtin"],
        "constants": _each_finite(solution.constants | identity["constants"]),
        "standard_errors": _each_finite(solution.standard_errors),
        **{key: identity[key] for key in ("recipe", "method", "seed", "dtype")},
        "steps": state.account.steps,
        **solution.snapshot.counts._asdict(),
        "windows": len(state.partition.networks.cells),
        "scorer": state.scorer,
        "stages": stages,
        "versions": {
            "jaxpinn": __version__,
            "python": platform.python_version(),
            **{name: version(name) for name in ("jax", "jaxlib", "flax", "optax", "numpy")},
        },
        "device": device.device_kind,
        "devices": jax.device_count(),
    }


def _each_finite(values: dict[str, float]) -> dict[str, float | None]:
    return {name: _finite(value) for name, value in values.items()}


def _finite(value: float | None) -> float | None:
    return value if value is not None and math.isfinite(value) else None
