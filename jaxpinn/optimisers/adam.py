"""Optax's Adam on the full batch."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import optax

from jaxpinn.backend.devices import Array
from jaxpinn.loss.objective import Batch, Objective
from jaxpinn.optimisers.descent import Step


class AdamState(NamedTuple):
    params: Array
    moments: Any


@dataclass(frozen=True)
class Adam:
    learning_rate: float = 1e-3
    name = "adam"

    def init(self, objective: Objective, params: Array, batch: Batch, damping: Array) -> AdamState:
        return AdamState(params, optax.adam(self.learning_rate).init(params))

    def step(self, objective: Objective, inner: AdamState, batch: Batch) -> Step:
        loss, gradient = objective.loss_and_gradient(inner.params, batch)
        update, moments = optax.adam(self.learning_rate).update(gradient, inner.moments)
        return Step(inner.params, loss, AdamState(inner.params + update, moments))
