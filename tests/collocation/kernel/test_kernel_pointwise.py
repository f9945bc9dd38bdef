"""Replaying a function of one point gives what JAX gives."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxpinn.backend.devices import precision
from jaxpinn.collocation.kernel.pointwise import on_block

X = np.array([-30, -2, -0.5, -1e-20, 0, 1e-9, 0.3, 1, 7, 800])
FUNCTIONS = {
    "powers": lambda x: [x**y for y in (0, 1, 2, -3, 0.0, 2.0, 3.0, -1.0, 1.5, x)],
    "elementary": lambda x: [
        f(x) for f in (jnp.sqrt, jnp.log1p, jnp.expm1, jnp.cosh, jnp.sinh, jnp.tan, jnp.arctan)
    ],
    "derivatives": lambda x: [
        jax.jvp(f, (x,), (x,))[1]
        for f in (jax.nn.relu, jax.nn.softplus, jax.checkpoint(lambda x: x * jnp.sin(x)))
    ],
    "arrays": lambda x: [
        *jnp.stack([x, 2 * x])[::-1],
        jnp.sum(np.array([0.5, 2, 3]) * jnp.cos(jnp.arange(3) * x)),
    ],
}


def replayed(f):
    return on_block(f, lambda value: jnp.broadcast_to(value, X.shape), X)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_values(name):
    with precision("float64"):
        found = jax.jit(lambda: replayed(FUNCTIONS[name]))()
        np.testing.assert_allclose(found, jax.jit(jax.vmap(FUNCTIONS[name]))(X), rtol=1e-13)


def test_a_missing_primitive_is_named():
    with precision("float64"), pytest.raises(NotImplementedError, match="lgamma"):
        replayed(jax.lax.lgamma)
