"""A record as a JSON manifest and named arrays. `docs/format.md` describes every field."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from jaxpinn.adaptivity.stopping import Review
from jaxpinn.backend.streams import Streams
from jaxpinn.estimators.results import Answer, Verdict
from jaxpinn.io.meshes import Arrays, get_meshing, get_sheets, put_meshing, put_sheets, with_floats
from jaxpinn.loss.partition import Cell, Partition
from jaxpinn.loss.weighing import Fitting
from jaxpinn.models.model import Frame, Size
from jaxpinn.models.mosaic import Mosaic
from jaxpinn.models.snapshot import Snapshot
from jaxpinn.pde.supports import Points
from jaxpinn.training.state import Account, Json, Purpose, Record, Round, Stage, State, Strategy

CELL_NUMBERS = "damping", "loss", "residual", "mean_residual"


def encode(record: Record) -> tuple[Json, Arrays]:
    state, arrays, answer = record.state, dict[str, np.ndarray](), record.state.answer
    strategy, (purpose, loops, phase, leaves) = state.strategy, state.round
    arrays |= {f"optimiser.{number}": np.asarray(leaf) for number, leaf in enumerate(leaves or ())}
    if answer and answer.covariance is not None:
        arrays["covariance"] = answer.covariance
    arrays["grants"] = np.array(state.account.grants, np.int64)
    stages = [
        stage._asdict() | {"snapshot": _put_function(arrays, f"stage{number}", stage.snapshot)}
        for number, stage in enumerate(state.stages)
    ]
    training = {
        "partition": _put_partition(arrays, "cells", state.partition),
        "networks": _put_partition(arrays, "networks", state.partition.trained),
        "round": {"purpose": purpose.name.lower(), "loops": loops, "phase": phase},
        "optimiser_arrays": None if leaves is None else len(leaves),
        "strategy": asdict(strategy) | {"fitting": strategy.fitting.name.lower()},
        "account": {name: value for name, value in vars(state.account).items() if name != "grants"},
        "meshing": put_meshing(arrays, state.meshing),
        "random": asdict(state.rng),
        "best": answer and {"verdict": asdict(answer.verdict), "error": answer.error},
        **{name: getattr(state, name) for name in ("scorer", "failure", "judged", "is_judged")},
    }
    manifest = {
        "identity": record.identity,
        "outline": record.outline,
        "verdict": asdict(record.verdict),
        "solution": _put_function(arrays, "solution", state.snapshot()),
        "stages": stages,
        "history": state.history,
        "training": training,
    }
    return _plain(manifest), arrays


def decode(manifest: Json, arrays: Arrays) -> Record:
    training, stages = manifest["training"], []
    for number, stage in enumerate(manifest["stages"]):
        snapshot = stage["snapshot"] and _any_function(arrays, f"stage{number}", stage["snapshot"])
        stages.append(Stage(**with_floats(stage | {"snapshot": snapshot}, "mean_residual")))
    networks = training["networks"] and _partition(arrays, "networks", training["networks"])
    partition = _partition(arrays, "cells", training["partition"]).but(trained=networks)
    count, given = training["optimiser_arrays"], training["round"]
    leaves = None if count is None else [arrays[f"optimiser.{number}"] for number in range(count)]
    strategy = with_floats(training["strategy"], "step", "goal", "indicator")
    width, residual = strategy["review"]
    strategy |= {
        "fitting": Fitting[strategy["fitting"].upper()],
        "review": Review(width, float(residual)),
    }
    state = State(
        partition,
        Streams(tuple(training["random"]["key"]), training["random"]["count"]),
        stages,
        Round(Purpose[given["purpose"].upper()], given["loops"], given["phase"], leaves),
        Strategy(**strategy),
        Account(arrays["grants"].tolist(), **training["account"]),
        manifest["history"],
        meshing=get_meshing(arrays, training.get("meshing"), len(partition.cell.sides)),
        judged=float(training["judged"]),
        **{name: training[name] for name in ("scorer", "failure", "is_judged")},
    )
    if best := training["best"]:
        solution = _any_function(arrays, "solution", manifest["solution"])
        verdict, error = _verdict(best["verdict"]), float(best["error"])
        state.answer = Answer(solution, verdict, error, arrays.get("covariance"))
    return Record(manifest["identity"], manifest["outline"], state, _verdict(manifest["verdict"]))


def _put_function(arrays: Arrays, name: str, snapshot: Snapshot | Mosaic | None) -> Json | None:
    if snapshot is None:
        return None
    if isinstance(snapshot, Mosaic):
        return {"constants": snapshot.constants, "mesh": put_sheets(arrays, name, snapshot.sheets)}
    for field, rows in zip(Frame._fields, zip(*snapshot.frames, strict=True), strict=True):
        if rows[0] is not None:
            arrays[f"{name}.{field}"] = np.stack(rows)
    arrays[f"{name}.weights"] = np.stack(snapshot.params)
    return {"constants": snapshot.constants, **snapshot.size._asdict()}


def _any_function(arrays: Arrays, name: str, entry: Json) -> Snapshot | Mosaic:
    if "mesh" in entry:
        return Mosaic(entry["constants"], get_sheets(arrays, name, entry["mesh"]))
    return _function(arrays, name, entry)


def _function(arrays: Arrays, name: str, entry: Json) -> Snapshot:
    columns = [arrays[key] for field in Frame._fields if (key := f"{name}.{field}") in arrays]
    size = Size(**{field: entry[field] for field in Size._fields if field in entry})
    frames = [Frame(*row) for row in zip(*columns, strict=True)]
    return Snapshot(entry["constants"], size, frames, list(arrays[f"{name}.weights"]))


def _put_partition(arrays: Arrays, name: str, partition: Partition | None) -> Json | None:
    """A slab draws its conditions and weights anew at each fit, so they are left out."""
    if partition is None:
        return None
    cells, terms = partition.cells, []
    for number, first in enumerate(partition.cell.points[: 1 if partition.trained else None]):
        points, key = [cell.points[number] for cell in cells], f"{name}.term{number}"
        arrays[f"{key}.coords"] = np.concatenate([each.coords for each in points], -1)
        arrays[f"{key}.weight"] = np.concatenate([each.weight for each in points])
        for place, column in enumerate(first.columns):
            arrays[f"{key}.column{place}"] = np.hstack([each.columns[column] for each in points])
        if not partition.trained:
            arrays[f"{key}.factors"] = np.stack([cell.weights[number] for cell in cells])
        terms.append({"counts": [len(each.weight) for each in points], "columns": [*first.columns]})
    if cells[0].adjoint is not None:
        arrays[f"{name}.adjoint"] = cells[0].adjoint
    plain = *CELL_NUMBERS, "replaced", "trend"
    return {
        "function": _put_function(arrays, name, partition.snapshot()),
        "active": partition.active,
        "cut": partition.cut,
        "terms": terms,
        "cells": [{field: getattr(cell, field) for field in plain} for cell in cells],
    }


def _partition(arrays: Arrays, name: str, entry: Json) -> Partition:
    function, cells = _function(arrays, name, entry["function"]), []
    for row, numbers in enumerate(entry["cells"]):
        points, weights = [], []
        for number, term in enumerate(entry["terms"]):
            key, start = f"{name}.term{number}", sum(term["counts"][:row])
            own = np.s_[..., start : start + term["counts"][row]]
            columns = {c: arrays[f"{key}.column{n}"][own] for n, c in enumerate(term["columns"])}
            coords, weight = (arrays[f"{key}.{part}"][own] for part in ("coords", "weight"))
            points.append(Points(coords, columns, weight))
            weights += [arrays[f"{key}.factors"][row]] if f"{key}.factors" in arrays else []
        numbers = with_floats(numbers, *CELL_NUMBERS)
        numbers["trend"] = tuple(map(float, numbers["trend"]))
        numbers["adjoint"] = None if row else arrays.get(f"{name}.adjoint")
        network = function.frames[row], function.params[row], function.constants
        cells.append(Cell(*network, tuple(points), tuple(weights), **numbers))
    return Partition(function.size, tuple(cells), entry["active"], entry["cut"])


def _verdict(entry: Json) -> Verdict:
    tables = {name: with_floats(entry[name]) for name in ("residuals", "standard_errors")}
    return Verdict(**with_floats(entry | tables, "estimated_error"))


def _plain(value: Any) -> Any:
    """JSON has no number that is not finite, so those become text."""
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, Sequence) and not isinstance(value, str):
        return [_plain(item) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value
