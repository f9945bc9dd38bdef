"""jinns in the race. Time is one more axis to it, since the initial conditions are built in."""

import time
from collections.abc import Callable
from dataclasses import dataclass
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

from experiments.contestants.statements import STATEMENTS, Samples, Statement, load
from experiments.harness.curves import Trace

MOST_STEPS = 500_000  # jinns allocates its history in advance


@dataclass(frozen=True)
class Settings:
    width: int
    depth: int
    points: int
    ridge: float | None = None  # of the natural gradient; without one, self-scaled Broyden
    renewal: int = 100  # steps after which RAR-D renews a fifth of the points
    offset: float = 0.0  # c of RAR-D
    penalty: float = 1.0  # the weight of the boundary or of the readings


SETTINGS = {
    "burgers": Settings(14, 5, 4000),
    "allen_cahn": Settings(16, 3, 3000, ridge=1e-5, renewal=1, offset=0.01),
    "corner": Settings(12, 4, 1500, ridge=1e-6, renewal=1, offset=0.01),
    "cavity": Settings(14, 4, 1000, ridge=1e-6, renewal=5, offset=0.1),
    "fit": Settings(12, 4, 1500, penalty=100.0),
}


class Network(eqx.Module):
    """It holds the unknowns too, as the natural gradient would leave `eq_params` out."""

    layers: list[tuple[jax.Array, jax.Array]]
    logarithms: jax.Array

    def __call__(self, features: jax.Array) -> jax.Array:
        for kernel, bias in self.layers[:-1]:
            features = jnp.tanh(features @ kernel + bias)
        kernel, bias = self.layers[-1]
        return features @ kernel + bias


class Equation(jinns.loss.PDEStatio):
    """In forward mode, which is faster than jinns's own operators."""

    residuals: Callable = eqx.field(static=True, kw_only=True)

    def equation(self, point: Any, u: Any, params: Any) -> Any:
        def jet(axis: int) -> tuple:
            def along(z: Any) -> Any:
                return u(jnp.stack([*point[:axis], z, *point[axis + 1 :]]), params)

            def with_slope(z: Any) -> Any:
                return jax.jvp(along, (z,), (1.0,))

            (value, slope), (_, curvature) = jax.jvp(with_slope, (point[axis],), (1.0,))
            return value, slope, curvature

        def derivative(field: int, *axes: int) -> Any:
            return jets[axes[0] if axes else 0][len(axes)][field]

        jets = [jet(axis) for axis in range(len(point))]
        return jnp.stack(self.residuals(jnp, point, derivative, params.nn_params.logarithms))


class Watch(jinns.validation.AbstractValidationModule):
    """Shows the weights to the host, which answers whether to stop."""

    call_every: int = eqx.field(static=True, kw_only=True)
    look: Callable = eqx.field(static=True, kw_only=True)

    def __call__(self, params: Any) -> tuple:
        stop = io_callback(self.look, jax.ShapeDtypeStruct((), bool), params.nn_params)
        return self, stop, jnp.zeros(()), True


def race(problem: str, reference: str, seconds: float, seed: int) -> dict[str, Any]:
    jax.config.update("jax_enable_x64", True)
    stated, settings, exact = STATEMENTS[problem], SETTINGS[problem], load(reference)
    began, trace, stride = time.perf_counter(), Trace(), 1 if settings.ridge else 20
    latest: list[Any] = [0.0, 1 - stride, None]  # seconds, steps, weights

    def look(weights: Network) -> np.bool_:
        now = time.perf_counter() - began
        if all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(weights)):
            latest[:] = now, latest[1] + stride, jax.tree.map(np.array, weights)
            trace.offer(now, latest[1], lambda: latest[2])
        return np.bool_(now >= seconds)

    points_key, readings_key, solve_key = jax.random.split(jax.random.PRNGKey(seed), 3)
    pinn, penalised = _pinn(stated, settings, seed), stated.penalised(exact)
    start = _parameters(pinn.init_params)
    jinns.solve(
        n_iter=MOST_STEPS,
        init_params=start,
        data=_points(points_key, stated, settings),
        obs_data=penalised and _observations(readings_key, penalised),
        loss=jinns.loss.LossPDEStatio(
            u=pinn,
            dynamic_loss=Equation(residuals=lambda *arguments: stated.residuals(*arguments)),
            loss_weights=jinns.loss.LossWeightsPDEStatio(
                dyn_loss=1.0, observations=penalised and settings.penalty
            ),
            obs_slice=slice(exact.values.shape[1]),
            params=start,
        ),
        validation=Watch(call_every=stride, look=look),
        key=solve_key,
        verbose=False,
        **_natural_gradient(settings.ridge) if settings.ridge else _broyden(),
    )

    def error(weights: Network) -> float:
        constants = stated.constants(np, weights.logarithms)
        return stated.error(exact, lambda points: predict(points, _parameters(weights)), constants)

    predict = jax.jit(jax.vmap(pinn, (0, None)))
    now, steps, weights = latest
    return trace.finish(now, steps, weights, error)


def _parameters(weights: Network) -> Any:
    return jinns.parameters.Params(nn_params=weights, eq_params={})


def _pinn(stated: Statement, settings: Settings, seed: int) -> Any:
    """With Glorot's initial weights, which do better than Equinox's."""
    rng, sizes = np.random.default_rng(seed), stated.sizes(settings.width, settings.depth)
    layers = [
        (rng.normal(0, np.sqrt(2 / sum(shape)), shape), np.zeros(shape[1]))
        for shape in pairwise(sizes)
    ]
    return jinns.nn.PINN(
        eq_type="PDEStatio",
        eqx_network=jax.device_put(Network(layers, np.zeros(len(stated.guesses)))),
        input_transform=lambda point, _: jnp.stack(stated.features(jnp, *point)),
        output_transform=lambda point, outputs, _: jnp.stack(
            stated.ansatz(jnp, jnp.atleast_1d(outputs), *point)
        ),
    )


def _points(key: jax.Array, stated: Statement, settings: Settings) -> Any:
    every, (low, high) = settings.renewal, zip(*stated.bounds.values(), strict=True)
    refinement = jinns.data.RARParameters(
        method="D",
        k=2.0,
        c=settings.offset,
        novelty_proportion=0.2,
        start_iter=every,
        update_every=every,
    )
    return jinns.data.CubicMeshPDEStatio(
        key=key,
        n=settings.points,
        dim=len(low),
        min_pts=low,
        max_pts=high,
        rar_parameters=refinement,
    )


def _observations(key: jax.Array, samples: Samples) -> Any:
    points, values = jax.device_put(samples)
    return jinns.data.DataGeneratorObservations(
        key=key, observed_pinn_in=points, observed_values=values
    )


def _natural_gradient(ridge: float) -> dict[str, Any]:
    search = optax.scale_by_backtracking_linesearch(max_backtracking_steps=15)
    return {"optimizer": jinns.optimizers.vanilla_ngd(gram_reg=ridge, linesearch=search)}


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
