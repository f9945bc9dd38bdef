import os
import subprocess
import sys
import textwrap
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxpinn as jp
from jaxpinn.backend import devices
from jaxpinn.loss.space import Setup
from jaxpinn.training.budget import Budget, Clock
from jaxpinn.training.run import Run
from jaxpinn.training.starting import begin, first_state
from jaxpinn.training.state import Account

HEAT = """
import jax.numpy as jnp
import jaxpinn as jp

problem = jp.Problem(
    lambda u_t, u_xx, k: u_t - k * u_xx,
    jp.Box(x=(0, 1), t=(0, 1)),
    {"walls": jp.Dirichlet(0, at="boundary")},
    constants={"k": 0.1},
    curriculum={"k": [0.02]},
    ansatz=lambda u, x, t: jnp.sin(jnp.pi * x) + t * u,
)
"""


def pytest_configure(config):
    # xdist would leave to the last the files that have only a few long tests.
    config.option.loadscopereorder = False
    # Compiling a network outlasts the training in any but a slow test, so it is not optimised.
    if config.option.markexpr == "not slow":
        jax.config.update("jax_disable_most_optimizations", True)
        options = devices.compiler_options
        devices.compiler_options = lambda effort: options(devices.QUICK)


@pytest.fixture(scope="session", autouse=True)
def private_caches(tmp_path_factory):
    """Tests leave the user's caches alone, and share their own to save compiling."""
    base = tmp_path_factory.getbasetemp()
    cache = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "cache"
    os.environ["JAXPINN_CACHE"] = str(cache)
    jax.config.update("jax_compilation_cache_dir", str(cache / "in_process"))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)


@pytest.fixture(scope="module")
def no_plots():
    """Those of a workdir take longer than most solves."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("jaxpinn.plots.save_all", lambda *arguments: None)
        yield


@pytest.fixture
def x64():
    with devices.precision("float64"):
        yield


@pytest.fixture(scope="session")
def heat():
    """The heat equation, whose solution is sin(πx) exp(−k π² t)."""
    names = {}
    exec(HEAT, names)
    return names["problem"]


@pytest.fixture(scope="session")
def heat_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("user") / "heat.py"
    path.write_text(HEAT)
    return path


@pytest.fixture(scope="session")
def small():
    """Settings for a solve of a few seconds."""
    return {"width": 8, "depth": 2, "points": 256, "adaptive": False, "gauss_newton_steps": 12}


@pytest.fixture(scope="session")
def relative_error():
    return lambda found, exact: np.linalg.norm(found - exact) / np.linalg.norm(exact)


@pytest.fixture
def start_run(x64):
    """A run with its first points drawn, and untrained."""

    def start(problem, network=None, gpinn=None, **settings):
        defaults = {"width": 5, "depth": 2, "points": 48, "balance": False, "adaptive": False}
        setup = Setup(problem, jp.Recipe(**defaults | settings), network, gpinn or {}, "float64")
        budget = Budget(Clock(np.inf), Account())
        run = Run(setup, first_state(setup, 0, budget), budget, 1e-3)
        next(begin(run), None)
        return run

    return start


@pytest.fixture
def start_cell(start_run):
    """The space and the one cell of such a run."""

    def start(problem, **settings):
        run = start_run(problem, **settings)
        return run.space, run.state.partition.cell

    return start


@pytest.fixture(scope="session")
def plain_heat():
    """The heat equation with no ansatz, for any k."""
    start = jp.Dirichlet(lambda x: jnp.sin(jnp.pi * x), at={"t": 0})
    return jp.Problem(
        lambda u_t, u_xx, k: u_t - k * u_xx,
        jp.Box(x=(0, 1), t=(0, 1)),
        {"walls": jp.Dirichlet(0, at="boundary"), "start": start},
        constants={"k": 0.1},
        curriculum={"k": [0.02]},
    )


@pytest.fixture(scope="session")
def heat_error(relative_error):
    def error(solution):
        x, t = np.meshgrid(np.linspace(0, 1, 41), np.linspace(0, 1, 53))
        exact = np.sin(np.pi * x) * np.exp(-solution.constants["k"] * np.pi**2 * t)
        return relative_error(solution(x=x, t=t), exact)

    return error


@pytest.fixture(scope="session")
def coupled():
    """A system with a definition, mixed derivatives, a flux and a penalised seam."""
    return jp.Problem(
        lambda u, v, u_t, v_xt, q_x, a: {"u": u_t - q_x + a * v, "v": v_xt + u * v},
        jp.Box(x=(0, 2), y=(0, 1), t=(0, 1)),
        {
            "seam": jp.Periodic("x"),
            "start": jp.Dirichlet(lambda x: jnp.exp(x), at={"t": 0}),
            "flux": jp.Neumann(1, at={"y": 0}, field="v"),
        },
        fields=("u", "v"),
        constants={"a": 0.7},
        definitions={"q": lambda u, u_x: (1 + u**2) * u_x},
    )


@pytest.fixture(scope="session")
def python():
    """Start a fresh interpreter on a script, or on arguments such as `-m jaxpinn`."""

    def start(*arguments, script=None, **environment):
        command = ["-c", textwrap.dedent(script)] if script else []
        return subprocess.Popen(
            [sys.executable, *command, *map(str, arguments)],
            env=os.environ | environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    return start


# A short job spends most of its time in compiling, drawing plots and collecting JAX's garbage.
LEAN = """
    import gc, sys, types
    gc.disable()
    sys.modules["jaxpinn.plots"] = types.SimpleNamespace(save_all=lambda *arguments: None)
    from jaxpinn.backend import devices
    from jaxpinn.cli import run
    options = devices.compiler_options
    devices.compiler_options = lambda effort: options(devices.QUICK)
    run()
"""


@pytest.fixture(scope="session")
def lean_jaxpinn(python):
    """Start the command line in a process of its own, which draws no plots."""
    return partial(python, script=LEAN, JAX_DISABLE_MOST_OPTIMIZATIONS="1")
