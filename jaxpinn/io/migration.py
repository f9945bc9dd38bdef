"""Reading formats 1 to 4, which were a tree of tagged JSON over one array of bytes."""

import json
import math
import re
from typing import Any

import numpy as np

from jaxpinn.adaptivity.scaling import MOST_TRIALS
from jaxpinn.adaptivity.slabs import Splitting
from jaxpinn.backend.streams import Streams
from jaxpinn.estimators.results import Answer, Verdict
from jaxpinn.loss.partition import Cell, Partition
from jaxpinn.loss.weighing import Fitting
from jaxpinn.models.model import Frame, Size
from jaxpinn.models.snapshot import Snapshot
from jaxpinn.pde.supports import Points, weighted
from jaxpinn.training.state import Account, Json, Purpose, Record, Round, Stage, State, Strategy

UNCHANGED = {cls.__name__: cls for cls in (Frame, Size, Points, Snapshot, Stage, Verdict)}


def migrate(tree: str, data: np.ndarray) -> Record:
    """An unfinished run goes on from its networks, at the start of the phase that it was in."""
    old = _decode(json.loads(tree), data)
    identity, verdict, run = old["identity"], old["verdict"], old["state"]
    if verdict.tolerance is None:  # formats 1 to 3 have it in the message alone
        stated = re.search(r"is (?:within|above) (\d[\d.e+-]*)[.;](?: |$)", verdict.message)
        verdict.tolerance = float(stated[1]) if stated else None
    stages, tasks = run["stages"], {name: arguments for name, *arguments in run["agenda"]}
    cells = tuple(_cell(window, stages[-1].constants) for window in run["windows"])
    strategy = Strategy(
        step=run.get("stride", math.inf),
        trials=MOST_TRIALS if "rescale" in tasks else int("release" in tasks),
        fitting=Fitting(run.get("fitting", Fitting.FREE)),
        settled="end_stage" not in tasks,
        ended=verdict.status != "interrupted" and bool(verdict.residuals) and identity["adaptive"],
    )
    purpose = Purpose.TRIAL if strategy.trials else Purpose.OPENING
    left = Round(purpose, 1)
    if "plan_loops" not in tasks:
        left = Round(Purpose.LOOPS, *tasks.get("loop", [0]))
    ahead = max(len(identity["curriculum"]) - len(stages), 0) + 1
    parts = Splitting().training_share(run["windowed"]) if identity["adaptive"] else 1, 1 / ahead
    shares = [(run["seconds"], part) for part in parts]
    account = Account([], shares, run["seconds"], steps=run["steps"], replayable=False)
    partition = Partition(run["size"], cells, run["active"], run["windowed"])
    rng = Streams((identity["seed"],), run["draws"])
    kept = {name: run[name] for name in ("history", "scorer", "failure")}
    state = State(partition, rng, stages, left, strategy, account, **kept)
    state.is_judged = bool(verdict.residuals)
    if (answer := run.get("answer")) or state.is_judged:
        error = math.inf if verdict.estimated_error is None else verdict.estimated_error
        snapshot = answer["snapshot"] if answer else partition.snapshot()
        state.answer = Answer(snapshot, verdict, error)
    return Record(identity, old["outline"], state, verdict)


def _cell(window: Json, constants: dict[str, float]) -> Cell:
    interior, *conditions = window["points"]
    points = weighted(interior.coords, {}, interior.weight > 0), *conditions
    kept = {name: window[name] for name in ("damping", "replaced", "loss")}
    network = window["frame"], window["params"], constants
    return Cell(*network, points, tuple(window["weights"]), residual=window["misfit"], **kept)


def _decode(value: Any, data: np.ndarray) -> Any:
    """Every object has one key, which names its type."""
    if isinstance(value, list):
        return [_decode(item, data) for item in value]
    if not isinstance(value, dict):
        return value
    ((kind, contents),) = value.items()
    if kind == "array":
        offset, dtype, shape = contents
        return np.frombuffer(data, dtype, math.prod(shape), offset).reshape(shape).copy()
    if kind == "float":
        return float(contents)
    return UNCHANGED.get(kind, dict)(**{key: _decode(item, data) for key, item in contents.items()})
