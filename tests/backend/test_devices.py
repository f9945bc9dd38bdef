"""The options that programs are compiled with."""

import jax
import numpy as np
import pytest

from jaxpinn.backend import devices


@pytest.mark.parametrize("platform", devices.COMPILER_OPTIONS)
def test_xla_knows_the_options_of_every_platform(platform):
    """It refuses a name that it has dropped, on any device, and so would fail every solve."""
    double = jax.jit(lambda x: 2 * x, compiler_options=devices.COMPILER_OPTIONS[platform])
    assert double(np.float32(3)) == 6


@pytest.mark.parametrize("effort", [devices.QUICK, devices.CAREFUL])
@pytest.mark.parametrize(("platform", "tuning"), [("gpu", 0), ("tpu", None)])
def test_a_gpu_compiles_without_autotuning(monkeypatch, effort, platform, tuning):
    monkeypatch.setattr(jax, "default_backend", lambda: platform)
    assert devices.compiler_options(effort).get("xla_gpu_autotune_level") == tuning
