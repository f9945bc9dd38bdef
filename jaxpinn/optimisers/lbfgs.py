"""JAXopt's L-BFGS with a zoom line search. No other module imports JAXopt."""

import warnings
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax.numpy as jnp

from jaxpinn.backend.devices import Array
from jaxpinn.loss.objective import Batch, Objective
from jaxpinn.optimisers.descent import Step

with warnings.catch_warnings():
    warnings.simplefilter("ignore", DeprecationWarning)  # it announces that it is unmaintained
    import jaxopt


class LBFGSState(NamedTuple):
    params: Array
    solver: Any


@dataclass(frozen=True)
class LBFGS:
    history: int = 50
    name = "lbfgs"

    def init(self, objective: Objective, params: Array, batch: Batch, damping: Array) -> LBFGSState:
        return LBFGSState(params, self._solver(objective, batch).init_state(params))

    def step(self, objective: Objective, inner: LBFGSState, batch: Batch) -> Step:
        params, state = self._solver(objective, batch).update(*inner)
        descended = state.value < inner.solver.value  # a failed line search may step uphill
        return Step(
            jnp.where(descended, params, inner.params),
            jnp.where(descended, state.value, inner.solver.value),
            LBFGSState(params, state),
            ~descended,
        )

    def _solver(self, objective: Objective, batch: Batch) -> jaxopt.LBFGS:
        return jaxopt.LBFGS(
            lambda params: objective.loss_and_gradient(params, batch),
            value_and_grad=True,
            history_size=self.history,
            linesearch_init="max",
            tol=0,  # the default would end a phase as soon as the loss is small
            implicit_diff=False,
        )
