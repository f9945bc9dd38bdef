"""Taylor-mode jets against nested forward mode, closed forms and finite differences."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxpinn as jp
from jaxpinn.autodiff.taylor import ACTIVATIONS, chain_rule, closure, compose
from jaxpinn.models.model import Frame, Model, Size

pytestmark = pytest.mark.usefixtures("x64")


class Opaque(jp.MLP):
    """The same function, but not the built-in type, so it goes through nested forward mode."""


def setting(periodic, outputs, rng):
    low = rng.uniform(-2, 0, len(periodic))
    frame = Frame(low, low + rng.uniform(1, 3, len(low)), *rng.uniform(0.5, 2, (2, outputs)))
    return frame, rng.uniform(0, 1, (len(low), 7))


def test_the_closure_holds_only_what_the_named_derivatives_need():
    assert closure([(2, 0), (0, 1)]) == ((0, 0), (0, 1), (1, 0), (2, 0))
    assert set(closure([(1, 1)])) == {(0, 0), (0, 1), (1, 0), (1, 1)}


@pytest.mark.parametrize(("index", "bell"), [((3,), 5), ((5,), 52), ((2, 2), 15), ((1, 1, 4), 203)])
def test_the_chain_rule_has_a_term_for_each_partition(index, bell):
    assert sum(chain_rule(index).values()) == bell


def test_sin_of_a_product_has_its_closed_form():
    x, y = 0.7, 1.3
    inner = {(0, 0): jnp.array(x * y), (1, 0): y, (0, 1): x, (1, 1): 1.0}
    jet = compose(ACTIVATIONS["sin"], inner, closure([(2, 1)]))
    assert jet[2, 1] == pytest.approx(-2 * y * np.sin(x * y) - x * y**2 * np.cos(x * y))


@pytest.mark.parametrize(
    ("activation", "periodic", "named"),
    [
        ("tanh", (False,), [(5,)]),
        ("tanh", (True, False), [(3, 0), (1, 2)]),
        ("adaptive_tanh", (False, False), [(2, 0), (0, 1)]),
        ("sin", (False, False, True), [(1, 1, 1), (0, 0, 2)]),
    ],
)
def test_jets_and_their_jacobian_match_nested_forward_mode(activation, periodic, named):
    rng, indices = np.random.default_rng(len(periodic)), closure(named)
    options = {"width": 4, "depth": 2, "activation": activation, "outputs": 2}
    taylor, nested = (Model(kind(**options), periodic, 2, "float64") for kind in (jp.MLP, Opaque))
    assert taylor.carries_jets and not nested.carries_jets
    params = rng.normal(0, 0.7, taylor.size)
    frame, coords = setting(periodic, 2, rng)
    cotangent = {index: rng.normal(size=(2, 7)) for index in indices}

    def both(model):
        blocks = model.jacobian(params, frame, coords, indices, cotangent)
        return model.jets(params, frame, coords, indices), jnp.vstack(blocks)

    found, expected = jax.jit(lambda: both(taylor))(), jax.jit(lambda: both(nested))()
    jax.tree.map(
        lambda a, b: np.testing.assert_allclose(a, b, rtol=1e-9, atol=1e-9), found, expected
    )


def test_any_flax_module_has_the_derivatives_of_finite_differences():
    model = Model(
        nn.Sequential([nn.Dense(5), nn.softplus, nn.Dense(1)]), (False,) * 2, 1, "float64"
    )
    rng, h = np.random.default_rng(0), 1e-4
    params, (frame, coords) = model.initial_params(rng), setting(model.periodic, 1, rng)
    jets = jax.jit(lambda z: model.jets(params, frame, z, closure([(1, 1)])))
    corners = [
        a * b * jets(coords + h * np.array([[a], [b]]))[0, 0] for a in (-1, 1) for b in (-1, 1)
    ]
    np.testing.assert_allclose(jets(coords)[1, 1], sum(corners) / (4 * h * h), atol=1e-6)
    assert params.dtype == np.float64


def test_widening_keeps_the_function():
    rng, narrow = np.random.default_rng(0), Model(jp.MLP(3, 3), (True, False), 2, "float64")
    wide, params = narrow.resized(Size(7, 3)), rng.normal(size=narrow.size)
    embedded = narrow.network.embed(params, wide.network, rng.normal(size=wide.size), narrow.inputs)
    frame, coords = setting(narrow.periodic, 2, rng)
    before, after = (
        model.jets(weights, frame, coords, [(0, 0)])[0, 0]
        for model, weights in ((narrow, params), (wide, embedded))
    )
    np.testing.assert_allclose(before, after, rtol=1e-13)
