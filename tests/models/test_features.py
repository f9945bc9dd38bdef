import jax
import jax.numpy as jnp
import numpy as np

from jaxpinn.geometry.panels import gauss_grid
from jaxpinn.models.features import FrozenNetwork


def test_the_units_are_orthonormal():
    unit, shares = gauss_grid(3, 6)
    (units,) = FrozenNetwork(3, 5).units(2 * unit - 1, [(0, 0, 0)])
    np.testing.assert_allclose((units * shares) @ units.T, np.eye(56), atol=1e-13)


def test_jets_match_nested_autodiff_of_the_flax_module(x64):
    network, halves, x = FrozenNetwork(2, 6, 2), np.array([0.5, 3.0]), np.array([0.3, -0.8])
    shape = network.init(jax.random.key(0), x)["params"]["weights"].shape
    weights = np.random.default_rng(0).normal(size=shape)

    def fields(z):
        return network.apply({"params": {"weights": weights}}, z / halves)

    third = jax.jacfwd(jax.hessian(fields))(jnp.asarray(x * halves))
    jet = network.jets(weights[None], x[:, None], halves[:, None], [(0, 0), (2, 1)])
    np.testing.assert_allclose(jet[0, 0][:, 0], fields(x * halves), rtol=1e-12)
    np.testing.assert_allclose(jet[2, 1][:, 0], third[:, 0, 0, 1], rtol=1e-12)
