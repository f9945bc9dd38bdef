"""The compiled functions of a run. Seeds of one ensemble share them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial, wraps
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from jaxpinn import plugins
from jaxpinn.balancing import gauge
from jaxpinn.descent import Optimiser, descend, start
from jaxpinn.devices import compile_replicated
from jaxpinn.error_estimate import examine
from jaxpinn.evaluation import Evaluator
from jaxpinn.expressions import Expression, combine
from jaxpinn.formulation import formulate
from jaxpinn.kernel import choose_scorer
from jaxpinn.model import Model, Size
from jaxpinn.networks import MLP
from jaxpinn.objective import Objective
from jaxpinn.problem import Problem
from jaxpinn.recipes import Recipe
from jaxpinn.rough_fit import RoughFit
from jaxpinn.roughness import Profile
from jaxpinn.sampling import Sampler
from jaxpinn.scoring import Scored, Scorer
from jaxpinn.supports import Measured
from jaxpinn.tangent import absorb
from jaxpinn.taylor import Index
from jaxpinn.training.sizing import first_size

FEW_CANDIDATES = 8000


@dataclass(eq=False)
class Phase:
    """An optimiser compiled for one objective, alone and for several seeds at once."""

    optimiser: Optimiser
    objective: Objective
    brief: bool  # whether it will run too little to repay a careful compilation
    pace: float = field(default=0.0, init=False)  # seconds a step, once that is known

    def __post_init__(self) -> None:
        self.start = compile_replicated(partial(start, self.optimiser, self.objective))
        run = partial(descend, self.optimiser, self.objective)
        self.descend = compile_replicated(run, self.brief)
        self.descend_together = compile_replicated(jax.vmap(run), self.brief)


def _once[Built](method: Callable[..., Built]) -> Callable[..., Built]:
    """Cache a method of `Programs` on the instance, so that its results are freed with it."""

    @wraps(method)
    def cached(self: "Programs", *arguments: Any) -> Built:
        if (key := (method, *arguments)) not in self.built:
            self.built[key] = method(self, *arguments)
        return self.built[key]

    return cached


class Programs:
    """A problem and a recipe, turned into compiled functions for each size of network."""

    def __init__(
        self,
        problem: Problem,
        recipe: Recipe,
        network: nn.Module | None,
        gpinn: Mapping[str, float],
        dtype: str,
    ) -> None:
        self.problem, self.recipe, self.formulation = problem, recipe, formulate(problem)
        axes = {name: problem.domain.names.index(name) for name in gpinn}
        self.interior = problem.interior.with_derivatives(axes) if gpinn else problem.interior
        self.gradient_weights = np.sqrt([1.0, *gpinn.values()])
        self.sizes_itself = network is None and not recipe.width
        self.users_network = network is not None
        measured = any(isinstance(term.support, Measured) for term in problem.condition_terms)
        self.fits = measured or bool(problem.scope.unknowns)
        options = {
            name: getattr(recipe, name) for name in ("activation", "input_gain", "bias_deviation")
        }
        self.template = Model(
            MLP(**options) if network is None else network,
            self.formulation.periodic,
            problem.scope.outputs,
            dtype,
            problem.scope.series,
        )
        self.built: dict[tuple, Any] = {}

    def first_size(self, windowed: bool, time_limit: float) -> Size:
        network = self.template.network
        if self.users_network:
            return Size(network.width, network.depth) if self.template.carries_jets else Size(0, 0)
        return first_size(self.problem, self.recipe, windowed, time_limit)

    @_once
    def model(self, size: Size) -> Model:
        return self.template.resized(size)

    @_once
    def objective(self, size: Size, windowed: bool) -> Objective:
        terms = [self.interior, *self.formulation.conditions]
        if windowed:
            terms.append(self.formulation.start_term(self.problem.domain))
        return Objective(self.model(size), tuple(sorted(terms, key=lambda t: len(t.support.signs))))

    @_once
    def phase(self, optimiser: str, size: Size, windowed: bool, brief: bool) -> Phase:
        built = plugins.builder("optimisers", optimiser)(self.recipe)
        return Phase(built, self.objective(size, windowed), brief)

    @_once
    def absorb(self, size: Size, windowed: bool) -> Callable:
        return compile_replicated(partial(absorb, self.objective(size, windowed)), quickly=True)

    @_once
    def gauge(self, size: Size, windowed: bool) -> Callable:
        return compile_replicated(partial(gauge, self.objective(size, windowed)), quickly=True)

    @cached_property
    def rough_fit(self) -> RoughFit:
        problem = self.problem
        terms = problem.interior, *problem.condition_terms
        return RoughFit(terms, len(problem.domain.names), problem.scope.outputs)

    @_once
    def carried(self, size: Size) -> Evaluator:
        """What a time window hands to the next, as (quantities, points)."""
        quantities = self.formulation.carried.values()
        return Evaluator(
            self.model(size), combine(lambda *a: jnp.stack(a), quantities), quickly=True
        )

    @_once
    def examine(self, size: Size, windowed: bool) -> Callable:
        """Findings on the fields, followed by the unknowns or by the carried quantities."""
        scope = self.problem.scope
        parts = [scope.derivative(name, []) for name in (*scope.fields, *scope.unknowns)]
        parts += self.formulation.carried.values() if windowed else ()
        quantities = Evaluator(self.model(size), combine(lambda *a: jnp.stack(a), parts))
        objective = self.objective(size, windowed)
        return compile_replicated(partial(examine, objective, quantities, self.fits), quickly=True)

    @_once
    def jets(self, size: Size, indices: tuple[Index, ...]) -> Evaluator:
        """Derivatives of the outputs before any ansatz, as (indices, outputs, points)."""
        jet = Expression(lambda p: jnp.array([p.jet[i] for i in indices]), frozenset(indices))
        return Evaluator(self.model(size), jet, quickly=True)

    @_once
    def quantity(self, size: Size, name: str, axes: tuple[int, ...]) -> Evaluator:
        return Evaluator(self.model(size), self.problem.scope.derivative(name, axes), quickly=True)

    @_once
    def profile(self, expression: Expression) -> Profile:
        return Profile(self.problem.scope, expression)

    def scorer(self, size: Size, state: Scored, candidates: int, name: str | None) -> Scorer:
        """Chosen at its first use, by a trial on that state."""
        if (key := ("scorer", size, state.frame.anchor is None)) not in self.built:
            term = self.interior if self.recipe.score == "gpinn" else self.problem.interior
            self.built[key] = choose_scorer(self.model(size), term, state, candidates, name)
        return self.built[key]

    @_once
    def selector(self, sampler: Sampler, scorer: Scorer, brief: bool) -> Callable:
        quickly = brief or sampler.candidates < FEW_CANDIDATES
        return compile_replicated(partial(sampler, scorer), quickly)
