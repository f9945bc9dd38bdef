"""One seed's run: its agenda, and the operations on windows and points that tasks are made of."""

import copy
import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import jax
import numpy as np

from jaxpinn import plugins
from jaxpinn.balancing import Gauge
from jaxpinn.evaluation import Evaluator
from jaxpinn.methods import METHODS
from jaxpinn.model import Frame, Model
from jaxpinn.objective import Batch, Objective
from jaxpinn.sampling import Sampler, Selection
from jaxpinn.scoring import Scored
from jaxpinn.state import Fitting, RunState, Window
from jaxpinn.supports import Points, WindowStart, weighted
from jaxpinn.terms import Term
from jaxpinn.training.buffers import store_interior
from jaxpinn.training.programs import Programs
from jaxpinn.training.weighing import weigh

GAUGED_POINTS = 512
RESIDUALS_PER_WEIGHT = 4
CANDIDATES_PER_POINT = 5
MOST_AUTOMATIC_POINTS = 40_000
HURRIED_SECONDS = 20
ROUND_LOOPS = 10  # between two looks at the misfit

TASKS: dict[str, Callable[..., None]] = {}


def task(function: Callable[..., None]) -> Callable[..., None]:
    """Let a function of a run and plain arguments stand on the agenda, by name."""
    TASKS[function.__name__] = function
    return function


class Run:
    def __init__(
        self, programs: Programs, seed: int, state: RunState, time_limit: float = math.inf
    ) -> None:
        self.programs, self.seed, self.state, self.time_limit = programs, seed, state, time_limit
        self.problem, self.recipe = programs.problem, programs.recipe
        self.method = METHODS[self.recipe.method]
        self.time, self.hurried = self.problem.domain.time, time_limit <= HURRIED_SECONDS

    def copy(self) -> "Run":
        """One to try things on, with no history."""
        state = copy.deepcopy(replace(self.state, history=[], descent=None, answer=None))
        twin = copy.copy(self)
        twin.state = state
        return twin

    def then(self, *tasks: list[Any]) -> None:
        """Put `[function, *arguments]` entries at the front of the agenda, in order."""
        self.state.agenda[:0] = [[function.__name__, *arguments] for function, *arguments in tasks]

    def rng(self) -> np.random.Generator:
        self.state.draws += 1
        return np.random.default_rng([self.seed, self.state.draws])

    def share(self, fraction: float, until: float = math.inf) -> float:
        """The second at which a fraction of the time left (before `until`) is spent."""
        if fraction >= 1 or math.isinf(end := min(until, self.time_limit)):
            return until  # so that a later, larger limit extends the last share
        return self.state.seconds + fraction * (end - self.state.seconds)

    @property
    def has_time(self) -> bool:
        return self.state.seconds < self.state.share_ends

    @property
    def loop_seconds(self) -> float:
        """How long a loop of training has lately taken; zero until that is known."""
        seconds = np.diff([entry["seconds"] for entry in self.state.history[-20:]])
        return float(np.median(seconds)) if len(seconds) else 0.0

    @property
    def window(self) -> Window:
        return self.state.windows[self.state.active]

    @property
    def misfit(self) -> float:
        """Of the worst window."""
        return max(window.misfit for window in self.state.windows)

    @property
    def window_share(self) -> float:
        """The part of the domain that the active window covers."""
        frame, domain = self.window.frame, self.problem.domain
        return float(np.prod((frame.high - frame.low) / (domain.high - domain.low)))

    @property
    def constants(self) -> dict[str, float]:
        return self.state.stages[-1].constants

    @property
    def at_target(self) -> bool:
        return self.constants == self.problem.stages[-1]

    @property
    def at_end(self) -> bool:
        """Whether the windows reach the end of time."""
        return bool((self.state.windows[-1].frame.high >= self.problem.domain.high).all())

    @property
    def model(self) -> Model:
        return self.programs.model(self.state.size)

    @property
    def objective(self) -> Objective:
        return self.programs.objective(self.state.size, self.state.windowed)

    @property
    def equations(self) -> int:
        """How many hold at a point."""
        return len(self.problem.interior.names) // max(len(self.problem.regions), 1)

    @property
    def point_count(self) -> int:
        automatic = self.points_for(RESIDUALS_PER_WEIGHT * self.model.size)
        return self.recipe.points or min(automatic, MOST_AUTOMATIC_POINTS)

    def points_for(self, residuals: int) -> int:
        """How many interior points give that many, rounded up to suit tiles and devices."""
        return 64 * math.ceil(residuals / self.equations / 64)

    def batch(self, points: list[Points] | None = None) -> Batch:
        window = self.window
        batch = Batch(
            tuple(points or window.points), tuple(window.weights), self.constants, window.frame
        )
        return self.cast(batch)

    def cast(self, tree: Any) -> Any:
        return jax.tree.map(lambda leaf: np.asarray(leaf, self.model.dtype), tree)

    def reset_points(self) -> None:
        """Give the active window uniform points, and weights to match."""
        self.window.points = self.uniform_points(self.point_count)
        self.window.replaced, self.window.influence = 0, None
        if self.method.refinement and not self.recipe.renewed:
            store_interior(self.window, self.window.interior, spare=1)
        self.balance()

    def uniform(self, count: int) -> np.ndarray:
        """Points (coordinates, count) inside the active window."""
        support = self.problem.interior.support
        return support.draw(self.rng(), *self.window.frame[:2], count).coords[:, 0]

    def uniform_points(self, count: int) -> list[Points]:
        return self.with_conditions(weighted(self.uniform(count)[:, None], {}))

    def with_conditions(self, interior: Points) -> list[Points]:
        return [interior, *(self._draw(term, interior) for term in self.objective.terms[1:])]

    def redraw_conditions(self) -> None:
        self.window.points = self.with_conditions(self.window.points[0])

    def balance(self, always: bool = False) -> None:
        """Weigh the terms of the active window; a gPINN penalty follows its equation."""
        window = self.window
        window.weights = weights = [np.ones(len(term.names)) for term in self.objective.terms]
        if self.recipe.balance or always:
            gauges, fitting = self.gauges(self.uniform_points(GAUGED_POINTS)), self.state.fitting
            weights = weigh(window, self.model, self.objective.terms, gauges, Fitting(fitting))
        equations = weights[0][: len(self.problem.interior.names)]
        window.weights = [
            np.outer(self.programs.gradient_weights, equations).ravel(),
            *(self.recipe.condition_weight * weight for weight in weights[1:]),
        ]

    def gauges(self, points: list[Points]) -> list[Gauge]:
        gauge = self.programs.gauge(self.state.size, self.state.windowed)
        return jax.device_get(gauge(self.window.params, self.batch(points)))

    def balanced_sizes(self, gauges: list[Gauge]) -> list[np.ndarray]:
        """By term, the root mean square of each weighted residual."""
        parts = zip(self.window.weights, gauges, strict=True)
        return [weight * np.linalg.norm(gauge.residuals, axis=1) for weight, gauge in parts]

    def slopes(self) -> np.ndarray:
        """(equations, the network's outputs): the response to a smooth disturbance of one."""
        responses = self.gauges(self.uniform_points(GAUGED_POINTS))[0].responses
        return (responses / self.window.frame.scale)[:, : self.model.outputs]

    def select(
        self, sampler: Sampler | None = None, pool: np.ndarray | None = None, seldom: bool = False
    ) -> Selection:
        """Score fresh candidates in the active window: uniform ones, or those of a `pool`."""
        window, recipe = self.window, self.recipe
        if sampler is None:
            capacity = len(window.points[0].weight)
            count = recipe.selected(capacity)
            candidates = max(recipe.candidates or CANDIDATES_PER_POINT * capacity, count)
            build = plugins.builder("samplers", self.method.refinement or "distributed")
            sampler = build(recipe, candidates, count)
        weights = window.weights[0] / window.weights[0][0]
        state = self.cast(Scored(window.params, window.frame, self.constants, weights))
        scorer = self.programs.scorer(self.state.size, state, sampler.candidates, self.state.scorer)
        self.state.scorer = scorer.name
        seed = self.rng().integers(2**32, size=2, dtype=np.uint32)
        if pool is None and not self.problem.domain.is_box:
            pool = self.uniform(sampler.candidates)
        selector = self.programs.selector(sampler, scorer, seldom or self.hurried)
        return jax.device_get(selector(state, seed, self.cast(pool)))

    def by_residual(self, count: int) -> np.ndarray:
        """Points of the active window, about half drawn by their residual and half uniformly."""
        sampler = Sampler(8 * count, count, greedy=False, offset=1.0)
        return self.select(sampler, seldom=not self.state.windowed).coords

    def measure(self) -> float:
        """Set the active window's misfit, a root mean square, and return the plain mean."""
        found, weight = self.select(), float(self.window.weights[0][0])
        self.window.misfit = weight * float(found.rms_residual)
        return weight * float(found.mean_residual)

    def evaluate(self, evaluator: Evaluator, window: Window, coords: np.ndarray) -> np.ndarray:
        params, frame, constants = self.cast((window.params, window.frame, self.constants))
        return evaluator.in_window(params, frame, constants, coords)

    def throughout(self, evaluator: Evaluator, coords: np.ndarray) -> np.ndarray:
        """The same, at points of any window."""
        return evaluator(self.state.snapshot(), coords, self.time)

    def carried(self, window: Window, coords: np.ndarray) -> np.ndarray:
        """What a window would hand to the next at these points: (quantities, points)."""
        return self.evaluate(self.programs.carried(self.state.size), window, coords)

    def refine(self) -> None:
        """Add the selected points to the set or, in a bounded set, let them replace the oldest."""
        window, interior = self.window, self.window.interior
        count = interior.shape[1]
        chosen = self.select().coords[:, : self.recipe.selected(count)]
        if not self.recipe.renewed:
            store_interior(window, np.hstack([interior, chosen]))
            return
        renewed = math.ceil(self.recipe.renewed * count)
        chosen = chosen[:, :renewed]
        interior[:, (window.replaced + np.arange(chosen.shape[1])) % renewed] = chosen
        window.replaced += chosen.shape[1]
        store_interior(window, interior)
        self.redraw_conditions()

    def window_frame(self, start: float, end: float) -> Frame:
        """The active window's frame over another span of time."""
        return self.window.frame.with_span(self.time, start, end)

    def _draw(self, term: Term, interior: Points) -> Points:
        """A condition's points. A window's start takes its values from the window before."""
        rng, count = self.rng(), len(interior.weight)
        share = min(4 * count ** -(1 / max(len(interior.coords), 2)), 1 / len(self.objective.terms))
        count = self.recipe.condition_points or 8 * math.ceil(count * share / 8)
        points = term.support.draw(rng, *self.window.frame[:2], count)
        if not isinstance(term.support, WindowStart):
            return points
        coords = points.coords[:, 0]
        half = min(coords.shape[1] // 2, len(interior.weight))  # these follow the refined points
        space = list(self.problem.domain.space)
        coords[space, :half] = rng.choice(interior.coords[space, 0], half, False, axis=1)
        values = self.carried(self.state.windows[max(self.state.active - 1, 0)], coords)
        columns = dict(zip(self.programs.formulation.carried, values[:, None], strict=True))
        return weighted(coords[:, None], columns, self.state.active > 0)
