"""jinns on Burgers' equation, with the conditions built into the network as jaxpinn's are."""

import time
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import jinns
import jinns.validation
import numpy as np
import optax
from jax.experimental import io_callback

from experiments.harness.curves import Trace, relative_l2

LAYER_SIZES = 2, 14, 14, 14, 14, 14, 1
POINTS = 4000
RESAMPLE_STEPS = {"natural_gradient": 1, "broyden": 100}
CLOCK_STEPS = {"natural_gradient": 2, "broyden": 25}
MOST_STEPS = 500_000  # jinns allocates its history in advance


class Burgers(jinns.loss.PDENonStatio):
    """In forward mode, which is faster than jinns's own `BurgersEquation`."""

    def equation(self, t_x: Any, u: Any, params: Any) -> Any:
        t, x = t_x

        def with_slope(x: Any) -> Any:
            return jax.jvp(lambda x: u(jnp.stack([t, x]), params), (x,), (1.0,))

        (value, u_x), (_, u_xx) = jax.jvp(with_slope, (x,), (1.0,))
        u_t = jax.jvp(lambda t: u(jnp.stack([t, x]), params), (t,), (1.0,))[1]
        return u_t + value * u_x - params.eq_params.nu * u_xx


class Watch(jinns.validation.AbstractValidationModule):
    """Shows the weights to the host, which answers whether to stop."""

    call_every: int = eqx.field(static=True, kw_only=True)
    look: Callable = eqx.field(static=True, kw_only=True)

    def __call__(self, params: Any) -> tuple:
        stop = io_callback(self.look, jax.ShapeDtypeStruct((), bool), params.nn_params)
        return self, stop, jnp.zeros(()), True


def race(nu: float, seconds: float, seed: int, reference: str, optimiser: str) -> dict[str, Any]:
    jax.config.update("jax_enable_x64", True)
    began, trace = time.perf_counter(), Trace()
    latest: list[Any] = [0.0, 1 - CLOCK_STEPS[optimiser], None]  # seconds, steps, weights

    def look(weights: Any) -> np.bool_:
        now, steps = time.perf_counter() - began, latest[1] + CLOCK_STEPS[optimiser]
        latest[:] = now, steps, jax.tree.map(np.array, weights)
        trace.offer(now, steps, lambda: latest[2])
        return np.bool_(now >= seconds)

    def parameters(weights: Any) -> Any:
        return jinns.parameters.Params(nn_params=weights, eq_params={"nu": jnp.array(nu)})

    network_key, points_key, solve_key = jax.random.split(jax.random.PRNGKey(seed), 3)
    pinn, weights = _network(network_key, np.random.default_rng(seed))
    start = parameters(weights)
    jinns.solve(
        n_iter=MOST_STEPS,
        init_params=start,
        data=_points(points_key, RESAMPLE_STEPS[optimiser]),
        loss=jinns.loss.LossPDENonStatio(
            u=pinn,
            dynamic_loss=Burgers(Tmax=1),
            loss_weights=jinns.loss.LossWeightsPDENonStatio(dyn_loss=1.0),
            params=start,
        ),
        validation=Watch(call_every=CLOCK_STEPS[optimiser], look=look),
        key=solve_key,
        verbose=False,
        **_natural_gradient() if optimiser == "natural_gradient" else _broyden(),
    )

    exact = dict(np.load(reference))
    predict = jax.jit(jax.vmap(lambda z, weights: pinn(z[::-1], parameters(weights)), (0, None)))
    now, steps, weights = latest
    return trace.finish(
        now, steps, weights, lambda kept: relative_l2(predict(exact["points"], kept), exact["u"])
    )


def _network(key: jax.Array, rng: np.random.Generator) -> tuple[Any, Any]:
    """Glorot's initial weights stand in for Equinox's."""

    def ansatz(t_x: Any, u: Any, params: Any) -> Any:
        return -jnp.sin(jnp.pi * t_x[1]) + t_x[0] * (1 - t_x[1] ** 2) * u

    def glorot(leaf: jax.Array) -> jax.Array:
        deviation = np.sqrt(2 / sum(leaf.shape)) if leaf.ndim == 2 else 0
        return jnp.asarray(rng.normal(0, deviation, leaf.shape))

    layers: list[tuple] = []
    for sizes in pairwise(LAYER_SIZES):
        layers += [(eqx.nn.Linear, *sizes), (jnp.tanh,)]
    pinn, weights = jinns.nn.PINN_MLP.create(
        key=key, eqx_list=tuple(layers[:-1]), eq_type="PDENonStatio", output_transform=ansatz
    )
    return pinn, jax.tree.map(glorot, weights)


def _points(key: jax.Array, every: int) -> Any:
    """RAR-D renews a fifth of them at a time."""
    refinement = jinns.data.RARParameters(
        method="D", k=2.0, c=0.0, novelty_proportion=0.2, start_iter=every, update_every=every
    )
    strip = {"dim": 1, "min_pts": (-1.0,), "max_pts": (1.0,), "tmin": 0.0, "tmax": 1.0}
    return jinns.data.CubicMeshPDENonStatio(
        key=key, n=POINTS, nb=None, ni=None, method="uniform", rar_parameters=refinement, **strip
    )


def _natural_gradient() -> dict[str, Any]:
    search = optax.scale_by_backtracking_linesearch(max_backtracking_steps=15)
    return {"optimizer": jinns.optimizers.vanilla_ngd(gram_reg=1e-5, linesearch=search)}


def _broyden() -> dict[str, Any]:
    variable = jinns.solver.GetJinnsVariableName
    return {
        "optimizer": jinns.optimizers.scale_by_SSBroyden_family(method="SSBroyden"),
        "extra_optax_args_and_kwargs": {
            "value": variable("train_loss_value"),
            "grad_pt": variable("grads"),
            "batch": variable("batch"),
            "loss": variable("loss"),
            "value_fn": callback_value,
            "grad_fn": callback_gradient,
        },
    }


def callback_value(params: Any, batch: Any, loss: Any) -> Any:
    """jinns requires this prefix of the name, and a function with no closure."""
    return loss.evaluate(params, batch)[0]


def callback_gradient(params: Any, batch: Any, loss: Any) -> Any:
    return jax.grad(callback_value)(params, batch, loss)
