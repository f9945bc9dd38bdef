"""The plain data of a run: NumPy arrays, numbers and text, so that all of it can be saved."""

import enum
import math
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np

from jaxpinn.adaptivity.meshing import Ending, Meshing
from jaxpinn.adaptivity.stopping import Review
from jaxpinn.backend.streams import Streams
from jaxpinn.estimators.results import Answer, Verdict
from jaxpinn.loss.partition import Partition
from jaxpinn.loss.pointwise import DIFFUSION
from jaxpinn.loss.weighing import Fitting
from jaxpinn.models.mosaic import Mosaic
from jaxpinn.models.snapshot import Snapshot

type Json = dict[str, Any]


class Stage(NamedTuple):
    constants: dict[str, float]
    loops: int = 0  # refinement loops done
    points: int = 0
    mean_residual: float = math.nan  # after the first training; the difficulty ratio compares these
    snapshot: Snapshot | Mosaic | None = None  # of a finished stage before the last

    @classmethod
    def of_mesh(cls, constants: dict[str, float]) -> "Stage":
        return cls({k: value for k, value in constants.items() if (k, value) != (DIFFUSION, 1)})


class Purpose(enum.IntEnum):
    """Of a round of training."""

    TRIAL = 0  # a few steps that show the fields' scales
    OPENING = 1  # the first training of a stage or a cell
    LOOPS = 2  # each refines the points and trains


class Round(NamedTuple):
    """The work in hand on the active cell."""

    purpose: Purpose
    loops: int  # left to do; on a slab, its one fit
    phase: int = 0  # of the recipe's optimisers
    descent: list[np.ndarray] | None = None  # the leaves of the optimiser's state, within a phase


@dataclass
class Strategy:
    """What the controllers of the adaptive loop remember."""

    step: float = math.inf  # of the continuation
    warm: bool = False  # whether the first stage is another solve's answer
    trials: int = 0  # left, for finding the fields' scales
    fitting: Fitting = Fitting.FREE
    settled: bool = False  # whether the last stage has been accepted
    goal: float = math.inf  # a residual to train to, if one is wanted below the usual
    overdue: bool = False  # whether training has overdrawn its share
    slabs: int = 0  # that the present pass may still fit
    indicator: float = math.inf  # after the pass before
    review: Review = field(default_factory=Review)  # the last one
    ended: bool = False  # whether it is a finished run of an earlier format


@dataclass
class Account:
    """What a run has been granted, and has spent."""

    grants: list[int] = field(default_factory=list)
    shares: list[tuple[float, float]] = field(default_factory=list)  # (start, part), nested
    seconds: float = 0.0
    compiling: float = 0.0  # of those seconds
    steps: int = 0
    phases: int = 0
    flops: float = 0.0  # by the model of costs, so the same on every machine
    replayable: bool = True  # whether the grants go back to the start


@dataclass
class State:
    partition: Partition
    rng: Streams
    stages: list[Stage] = field(default_factory=list)  # the last one is in training
    round: Round = field(default=Round(Purpose.OPENING, 1))
    strategy: Strategy = field(default_factory=Strategy)
    account: Account = field(default_factory=Account)
    history: list[Json] = field(default_factory=list)
    scorer: str | None = None
    failure: str | None = None
    answer: Answer | None = None  # the best so far
    judged: float = math.inf  # the root of the loss when a function was last judged
    is_judged: bool = False  # whether that was the present one
    meshing: Meshing | None = None  # if the run began on a mesh

    def copy(self) -> Self:
        """One that later training leaves as it is."""
        account = replace(
            self.account, grants=[*self.account.grants], shares=[*self.account.shares]
        )
        parts = {"rng": replace(self.rng), "strategy": replace(self.strategy), "account": account}
        return replace(self, stages=[*self.stages], history=[*self.history], **parts)  # type: ignore[arg-type]

    @property
    def path(self) -> list[dict[str, float]]:
        """The constants of each stage so far."""
        return [stage.constants for stage in self.stages]

    @property
    def is_on_mesh(self) -> bool:
        return self.meshing is not None and self.meshing.ending is not Ending.PASSED_ON

    def snapshot(self) -> Snapshot | Mosaic:
        """The best answer or, until there is one, the function so far."""
        if self.answer:
            return self.answer.snapshot
        if self.meshing and self.is_on_mesh and (sheets := self.meshing.sheets):
            return Mosaic(self.stages[-1].constants, sheets)
        return self.partition.snapshot()


@dataclass
class Record:
    """What a checkpoint holds."""

    identity: Json  # the problem and settings; equal for the same run
    outline: Json  # how to rebuild the model and the names
    state: State
    verdict: Verdict
