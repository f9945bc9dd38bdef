"""Burgers' residual as it is usually written in JAX: `vmap` of nested `grad`."""

from itertools import pairwise
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from experiments.harness.timing import median_ms
from jaxpinn.backend.devices import precision

NU = 0.003 / np.pi


def scoring_time(width: int, depth: int, candidates: int, repeats: int) -> dict[str, Any]:
    rng = np.random.default_rng(0)
    layers = [
        (rng.normal(0, np.sqrt(2 / sum(shape)), shape), np.zeros(shape[1]))
        for shape in pairwise([2, *[width] * depth, 1])
    ]
    x, t = rng.uniform(-1, 1, candidates), rng.uniform(0, 1, candidates)
    with precision("float64"):
        arguments, scores = jax.device_put((layers, x, t)), jax.jit(jax.vmap(_score, (None, 0, 0)))
        return {"ms": median_ms(lambda: scores(*arguments).block_until_ready(), repeats)}


def _field(layers: list, x: jax.Array, t: jax.Array) -> jax.Array:
    hidden = jnp.stack([x, 2 * t - 1])
    for kernel, bias in layers[:-1]:
        hidden = jnp.tanh(hidden @ kernel + bias)
    kernel, bias = layers[-1]
    return -jnp.sin(jnp.pi * x) + t * (1 - x**2) * (hidden @ kernel + bias)[0]


def _score(layers: list, x: jax.Array, t: jax.Array) -> jax.Array:
    u, (u_x, u_t) = jax.value_and_grad(_field, (1, 2))(layers, x, t)
    u_xx = jax.grad(jax.grad(_field, 1), 1)(layers, x, t)
    return jnp.abs(u_t + u * u_x - NU * u_xx)
