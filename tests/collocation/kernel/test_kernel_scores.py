"""The kernels' values, in interpret mode, and their lowering for real devices."""

import os
import re
import subprocess
import sys
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxpinn as jp
from jaxpinn.backend.devices import precision
from jaxpinn.collocation.kernel import FusedScorer
from jaxpinn.collocation.scoring import Scored, Scorer
from jaxpinn.models.model import Frame, Model
from jaxpinn.pde.formulation import formulate

DEVICES = [("gpu", "float64"), ("tpu", "float32")]
STIFF = ["allen_cahn", "burgers_1", "burgers_2", "kdv", "reaction"]


def stiff(name):
    problem = getattr(jp.problems, name)()
    return problem, problem.interior


def gpinn():
    problem, term = stiff("burgers_1")
    return problem, term.with_derivatives({"x": 0, "t": 1})


def system():
    problem = jp.Problem(
        lambda u_t, v, v_t, q_x, x, k: jnp.array([u_t - q_x, v_t - k * v / jnp.cosh(x)]),
        jp.Box(x=(-1, 2), t=(0, 1)),
        fields=("u", "v"),
        constants={"k": 0.7},
        definitions={"q": lambda u, v, u_x: (1 + u**2) ** 1.5 * u_x + v},
    )
    return problem, problem.interior


def arguments(problem, term, dtype, points, **network):
    """A model, and a state and points in which no entry is a zero or a one."""
    rng, fields = np.random.default_rng(0), len(problem.fields)
    network = jp.MLP(**network, outputs=fields, bias_deviation=0.3)
    model = Model(network, formulate(problem).periodic, fields, dtype)
    low, high = problem.domain.low, problem.domain.high
    frame = Frame(low, high, *rng.uniform(0.5, 1.5, (2, fields)))
    weights = rng.uniform(0.5, 1.5, len(term.names))
    state = Scored(model.initial_params(rng), frame, problem.constants, weights)
    coords = rng.uniform(low, high, (points, len(low))).T
    return model, *jax.tree.map(lambda array: np.asarray(array, dtype), (state, coords))


def run(f, *arguments):
    """Unoptimised code compiles sooner."""
    return jax.jit(f, compiler_options={"xla_backend_optimization_level": 0})(*arguments)


def assert_close(found, expected):
    tolerance = 200 * np.finfo(expected.dtype).eps * np.max(expected)
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance, strict=True)


def kernel_calls(problem, term, platform, dtype, **network):
    """The custom calls in the scorer's program, which must do no arithmetic outside them."""
    with precision(dtype):
        model, state, coords = arguments(problem, term, dtype, 5000, **network)
        exported = jax.export.export(
            jax.jit(FusedScorer(model, term, platform)),
            platforms=["cuda" if platform == "gpu" else platform],
            disabled_checks=[jax.export.DisabledSafetyCheck.custom_call("mosaic_gpu_v2")],
        )(state, coords)
    text = exported.mlir_module()
    assert not re.search(r"stablehlo\.(dot_general|tanh|multiply|while)", text)
    return re.findall(r"custom_call @(\w+)", text)


@pytest.mark.parametrize(("platform", "dtype"), DEVICES)
@pytest.mark.parametrize(
    ("case", "network"),
    [
        pytest.param(stiff("kdv"), {"width": 5, "depth": 3}, id="periodic"),
        pytest.param(gpinn(), {"width": 3, "depth": 1}, id="gpinn"),
        pytest.param(system(), {"width": 4, "depth": 2, "activation": "sin"}, id="system"),
    ],
)
def test_scores_match_xla(case, network, platform, dtype):
    problem, term = case
    with precision(dtype):
        points = 1100 if platform == "tpu" else 130  # a whole block and part of another
        model, state, coords = arguments(problem, term, dtype, points, **network)
        fused = FusedScorer(model, term, platform, interpret=True)
        assert_close(run(fused, state, coords), run(Scorer(model, term), state, coords))


def test_state_is_an_argument_inside_a_scan():
    problem, term = stiff("reaction")
    with precision("float32"):
        model, state, coords = arguments(problem, term, "float32", 1, width=3, depth=1)
        states = jax.tree.map(lambda array: np.stack([array, 1.5 * array]), state)
        found, expected = (
            run(partial(jax.lax.map, partial(scorer, coords=coords)), states)
            for scorer in (FusedScorer(model, term, "gpu", interpret=True), Scorer(model, term))
        )
        assert_close(found, expected)


def test_pallas_loads_on_first_use_and_devices_share_the_points():
    program = f"""
import jax, runpy, sys
tests = runpy.run_path({__file__!r})
assert jax.device_count() == 3 and "jax.experimental.pallas" not in sys.modules
tests["test_scores_match_xla"](tests["stiff"]("reaction"), dict(width=3, depth=1), "tpu", "float32")
"""
    environment = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "3"}
    subprocess.run([sys.executable, "-c", program], env=environment, check=True)


@pytest.mark.parametrize(("platform", "dtype"), DEVICES)
@pytest.mark.parametrize(
    "case", [*map(stiff, STIFF), gpinn(), system()], ids=[*STIFF, "gpinn", "system"]
)
def test_lowers_to_one_kernel(case, platform, dtype):
    assert len(kernel_calls(*case, platform, dtype, width=14, depth=6)) == 1


@pytest.mark.parametrize(("platform", "dtype"), [*DEVICES, ("gpu", "float32")])
def test_the_papers_network_lowers(platform, dtype):
    assert len(kernel_calls(*stiff("kdv"), platform, dtype, width=64, depth=3)) == 1


@pytest.mark.parametrize(("platform", "dtype"), DEVICES)
def test_rewritten_primitives_lower(platform, dtype):
    def equation(u, u_x, x, k):
        waves = jnp.sum(jnp.sin(jnp.arange(1, 4) * x)) + jnp.tan(x) + jnp.sinh(u) + jnp.arctan(u)
        kinks = jnp.where(x > 0, k, 2.0) + jax.nn.relu(u) + jnp.abs(u_x) + jnp.clip(u, 0, 1)
        return waves + kinks + jnp.expm1(u) + jax.nn.softplus(u) + jnp.sqrt(x) + u**k + u**-2

    problem = jp.Problem(equation, jp.Box(x=(-1, 1)), constants={"k": 2})
    term = problem.interior.with_derivatives({"x": 0})
    assert len(kernel_calls(problem, term, platform, dtype, width=4, depth=1)) == 1
