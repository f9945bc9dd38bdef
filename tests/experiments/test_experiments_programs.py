"""Every program of a default solve lowers for accelerators, and its costs are read rightly."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxpinn as jp
from experiments.compiled import cards
from experiments.compiled.capture import programs_of
from experiments.compiled.costs import costs_of
from jaxpinn.backend.devices import COMPILER_OPTIONS

NETWORK = {"cells": "never", "width": 6, "depth": 2, "stop_at": 1e-5}
TRAINING = {"sensitivities", "take", "linearised_error", "fit_slab"}


@pytest.mark.parametrize(
    ("backend", "options", "expected"),
    [
        ("gpu", {"stop_at": 1e-4}, {"values", "_linearised"}),
        ("gpu", NETWORK, TRAINING),
        pytest.param("tpu", NETWORK, TRAINING, marks=pytest.mark.slow),  # which is in float32
    ],
    ids=["cells", "network", "float32"],
)
def test_every_program_lowers_for_cuda_and_tpu(backend, options, expected):
    programs = programs_of(jp.problems.diffusion(), backend, **options)
    assert expected <= {program.name.rpartition(" ")[2] for program in programs}
    for program in programs:
        for platform in "cuda", "tpu":
            text = program.lowered(platform).as_text()
            assert "lapack" not in text and "callback" not in text, program.name


def factorising(rows):
    factor = jax.lax.linalg.cholesky(rows @ rows.T, symmetrize_input=False)
    solved = jax.scipy.linalg.solve_triangular(factor, rows, lower=True)
    return jax.lax.while_loop(lambda a: a.sum() < 1, jnp.exp, jnp.linalg.qr(solved.T, "r"))


@pytest.mark.parametrize("card", [None, *cards.CARDS])
def test_costs_are_those_of_the_textbook(card):
    if card and not cards.plugin():
        pytest.skip(cards.MISSING)
    placed = card and jax.sharding.make_single_device_sharding(cards.device_of(card))
    traced = jax.jit(factorising).trace(jax.ShapeDtypeStruct((100, 900), "f4", sharding=placed))
    lowered = traced.lower(lowering_platforms=("cuda" if card else "cpu",))
    costs = costs_of(lowered.compile(COMPILER_OPTIONS["gpu"]))
    in_library = 100**3 / 3 + 100**2 * 900 + 2 * 100**2 * (900 - 100 / 3)
    assert costs["factorising"] == pytest.approx(in_library)
    assert costs["flops"] == pytest.approx(in_library + 2 * 100**2 * 900, rel=0.02)
    assert (costs["arguments"], costs["results"]) == (4 * 100 * 900, 4 * 100 * 100)
    assert (costs["host_calls"], costs["host_branches"]) == (0, 1)


def test_a_call_to_the_host_is_counted():
    calling = jax.jit(lambda x: jax.pure_callback(np.sin, x, x))
    assert costs_of(calling.lower(np.float32(1)).compile())["host_calls"] == 1
