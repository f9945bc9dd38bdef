"""The plain data of a run: NumPy arrays, numbers and text, so that all of it can be saved."""

import enum
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from jaxpinn.model import Frame, Size
from jaxpinn.supports import Points

STATUSES = "failed", "interrupted", "unconverged", "converged"  # worst first
CLEARLY_WORSE = 3  # times an estimate; equal runs differ by less


class Fitting(enum.IntEnum):
    """How far the fit to measurements has come."""

    HELD = 0  # unknowns stay at their guesses
    FREE = 1
    NOISE_AWARE = 2  # what is left of the misfit is taken for noise, if it looks like that


@dataclass
class Window:
    """One network and its points. A problem that is solved whole has a single window."""

    frame: Frame
    params: np.ndarray
    points: list[Points]  # by term; the interior ones are first
    weights: list[np.ndarray]  # by term
    damping: float = 1e-2
    replaced: int = 0  # how many interior points refinement has replaced
    loss: float = math.inf
    misfit: float = math.inf  # the balanced residual on fresh points
    influence: np.ndarray | None = None  # rows of coordinates, then the harm of a residual there

    @property
    def interior(self) -> np.ndarray:
        """The interior points (coordinates, count), without the buffer's padding."""
        return self.points[0].coords[:, 0, self.points[0].weight > 0]


@dataclass
class Snapshot:
    """The trained function at one moment: a frame and parameters for each time window."""

    constants: dict[str, float]
    size: Size
    frames: list[Frame]
    params: list[np.ndarray]

    def owners(self, coords: np.ndarray, time: int | None) -> np.ndarray:
        """The number of the window that holds each of `coords` (coordinates, points)."""
        if len(self.frames) == 1:
            return np.zeros(coords.shape[1], np.int16)
        ends = [frame.high[time] for frame in self.frames[:-1]]
        return np.searchsorted(ends, coords[time]).astype(np.int16)


@dataclass
class Stage:
    constants: dict[str, float]
    loops: int = 0  # refinement loops done
    points: int = 0
    mean_residual: float = math.nan  # after the first training; the difficulty ratio compares these
    snapshot: Snapshot | None = None  # of a finished stage


class Doubt(NamedTuple):
    """An error that residuals at random points do not show, with its cause, place and remedy."""

    error: float
    message: str


class Survey(NamedTuple):
    """Norms over the whole domain, relative to the field's own, for the worst field."""

    error: float
    amplification: float  # the error that a residual of one could hide
    residuals: dict[str, float]  # by term: the relative change of the fields that would cause it
    noise: float = 0.0  # the same, of what is noise in the measurements
    scatter: float = 0.0  # the error that this noise causes
    standard_errors: Mapping[str, float] = {}  # by unknown, in its own units
    uncertainties: Mapping[str, float] = {}  # the same, relative to its value
    misfits: Mapping[str, float] = {}  # by term of measurements: its residual, noise included
    conflict: float = 0.0  # how far apart the conditions may be, given how they are missed
    leverage: float = 1.0  # by which a residual harms a small field more than the others
    worst_field: str = ""
    sizes: Sequence[float] = ()  # by field, what its error is relative to
    is_all_error: bool = False  # whether correcting the fields would leave next to nothing
    doubts: Sequence["Doubt"] = ()
    lost_by: float | None = None  # the end of the first of several windows that is not fitted


@dataclass
class Answer:
    """A finished function. Training can go on from the windows that it was made of."""

    snapshot: Snapshot
    survey: Survey
    steps: int  # of training, when it was made


@dataclass
class RunState:
    size: Size
    windows: list[Window] = field(default_factory=list)
    active: int = 0  # the window in training
    windowed: bool = False
    stages: list[Stage] = field(default_factory=list)  # the last one is in training
    agenda: list[list[Any]] = field(default_factory=list)  # [task name, *arguments], next first
    descent: list[Any] | None = None  # the leaves of the optimiser's state, within a phase
    share_ends: float = math.inf  # the second by which the present stage or window should end
    misfits: list[float] = field(default_factory=list)  # after each sweep at this width
    narrower_misfit: float = math.inf  # the best before the last widening
    stride: float = math.inf  # the logarithm of the largest ratio of constants between stages
    fitting: int = Fitting.FREE
    draws: int = 0  # random generators made so far
    steps: int = 0
    seconds: float = 0.0
    history: list[dict[str, Any]] = field(default_factory=list)
    scorer: str | None = None
    failure: str | None = None
    answer: Answer | None = None

    def snapshot(self) -> Snapshot:
        frames, params = zip(*((w.frame, w.params) for w in self.windows), strict=True)
        return Snapshot(self.stages[-1].constants, self.size, list(frames), list(params))


@dataclass
class Verdict:
    status: str
    message: str
    estimated_error: float | None = None
    residuals: dict[str, float] = field(default_factory=dict)  # balanced, on fresh points, by term
    standard_errors: dict[str, float] = field(default_factory=dict)  # by unknown
    tolerance: float | None = None

    def __post_init__(self) -> None:
        if self.tolerance is None:  # formats 1 to 3 have it in the message alone
            stated = re.search(r"is (?:within|above) (\d[\d.e+-]*)[.;](?: |$)", self.message)
            self.tolerance = float(stated[1]) if stated else None

    def is_clearly_worse(self, other: "Verdict") -> bool:
        if STATUSES.index(self.status) < STATUSES.index(other.status):
            return True
        own, others = (v.estimated_error for v in (self, other))
        return others is not None and (own is None or own > CLEARLY_WORSE * others)


@dataclass
class Record:
    """What a checkpoint holds."""

    identity: dict[str, Any]  # the problem and settings, as JSON; equal for the same run
    outline: dict[str, Any]  # how to rebuild the model and the names
    state: RunState
    verdict: Verdict


SAVED_TYPES = (
    Record,
    Verdict,
    RunState,
    Answer,
    Survey,
    Doubt,
    Stage,
    Snapshot,
    Window,
    Points,
    Frame,
    Size,
)
