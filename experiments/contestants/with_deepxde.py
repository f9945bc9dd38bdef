"""DeepXDE on PyTorch, with the conditions built into the network as jaxpinn's are."""

import copy
import time
from functools import partial
from math import pi
from typing import Any

import deepxde as dde
import numpy as np
import torch
import torch._dynamo  # or the first optimiser would import it, on the clock

from experiments.harness.curves import Trace, relative_l2
from experiments.harness.timing import median_ms

PAPER = {"width": 64, "depth": 3, "points": 5000}
RACE = {"width": 20, "depth": 4, "points": 2500}
ADAM_SHARE = 0.1  # of a race
LBFGS_STRIDE = 50  # iterations between two looks at the clock
RESAMPLE_STEPS = 1000
LBFGS_LOSS_WEIGHT = 1e6  # PyTorch discards curvature pairs below an absolute 1e-10
SCORING_CHUNK = 5000


def race(nu: float, seconds: float, seed: int, reference: str) -> dict[str, Any]:
    """Adam, then L-BFGS, on points that are redrawn by their residual (RAD with k = c = 1)."""
    began, trace, steps = time.perf_counter(), Trace(), 0
    model = _burgers(nu, seed, **RACE)
    model.compile("adam", lr=1e-3, verbose=0)
    resampled = 0
    while (now := time.perf_counter() - began) < seconds:
        if steps:
            trace.offer(now, steps, lambda: copy.deepcopy(model.net.state_dict()))
        adam_is_over = now > ADAM_SHARE * seconds
        if steps >= resampled + RESAMPLE_STEPS or (adam_is_over and model.opt_name == "adam"):
            _resample(model)
            resampled = steps
            if adam_is_over:  # afresh, since its history describes the former points
                _start_lbfgs(model, history=100)
        steps += _train(model)

    def error(weights: Any) -> float:
        model.net.load_state_dict(weights)
        parts = np.array_split(exact["points"], len(exact["u"]) // SCORING_CHUNK)
        return relative_l2(np.concatenate([model.predict(part) for part in parts]), exact["u"])

    exact = dict(np.load(reference))
    return trace.finish(now, steps, copy.deepcopy(model.net.state_dict()), error)


def step_time(
    problem: str, optimiser: str, steps: int, repeats: int, gpinn: float = 0.0
) -> dict[str, Any]:
    """On the paper's network and points."""
    build = {"kdv": _kdv, "fourth_order": _fourth_order}.get(
        problem, partial(_burgers, 0.003 / pi, 0)
    )
    model = build(**PAPER)  # type: ignore[operator]
    if gpinn:
        model.data.pde = _with_gradient(model.data.pde, gpinn)
    if optimiser == "adam":
        model.compile("adam", lr=1e-3, verbose=0)
        return {"ms": median_ms(partial(_train, model), steps * repeats)}
    _start_lbfgs(model, history=50, stride=steps)
    taken = []
    milliseconds = median_ms(lambda: taken.append(_train(model)), repeats)
    return {"ms": milliseconds / float(np.median(taken[1:]))}


def selection_time(candidates: int, repeats: int) -> dict[str, Any]:
    """Draw, score and select, all at once or in chunks, whichever is faster."""
    model = _burgers(0.003 / pi, 0, **PAPER)
    model.compile("adam", lr=1e-3, verbose=0)

    def select(chunk: int) -> np.ndarray:
        points = model.data.geom.random_points(candidates)
        return points[np.argpartition(_scores(model, points, chunk), -25)[-25:]]

    return {"ms": min(median_ms(partial(select, n), repeats) for n in (SCORING_CHUNK, candidates))}


def _train(model: dde.Model) -> int:
    """One call of the optimiser, without `Model.train`'s logging. Returns the steps taken."""
    state = model.opt.state[next(model.net.parameters())] if model.opt_name == "L-BFGS" else None
    before = 0 if state is None else state.get("n_iter", 0)
    model.train_step(model.data.train_x, None, None)
    return 1 if state is None else state["n_iter"] - before


def _start_lbfgs(model: dde.Model, history: int, stride: int = LBFGS_STRIDE) -> None:
    dde.optimizers.set_LBFGS_options(maxcor=history, ftol=0, gtol=0)
    dde.optimizers.LBFGS_options.update(iter_per_step=stride, fun_per_step=25 * stride)
    model.compile("L-BFGS", loss_weights=[LBFGS_LOSS_WEIGHT], verbose=0)


def _resample(model: dde.Model) -> None:
    count = len(model.data.train_x)
    points = model.data.geom.random_points(20 * count)
    scores = _scores(model, points, SCORING_CHUNK)
    density = scores / scores.mean() + 1
    rng = np.random.default_rng(torch.randint(2**31, ()).item())
    model.data.replace_with_anchors(rng.choice(points, count, False, density / density.sum()))


def _scores(model: dde.Model, points: np.ndarray, chunk: int) -> np.ndarray:
    parts = np.array_split(points, -(-len(points) // chunk))
    return np.abs(np.concatenate([model.predict(z, operator=model.data.pde) for z in parts]))[:, 0]


def _burgers(nu: float, seed: int, **sizes: int) -> dde.Model:
    def residual(z: Any, u: Any) -> Any:
        u_x, u_t = (dde.grad.jacobian(u, z, j=axis) for axis in (0, 1))
        return u_t + u * u_x - nu * dde.grad.jacobian(u_x, z, j=0)

    model = _model(residual, 2, seed, **sizes)
    model.net.apply_feature_transform(lambda z: torch.hstack([z[:, :1], 2 * z[:, 1:] - 1]))
    model.net.apply_output_transform(
        lambda z, u: -torch.sin(pi * z[:, :1]) + z[:, 1:] * (1 - z[:, :1] ** 2) * u
    )
    return model


def _kdv(**sizes: int) -> dde.Model:
    def residual(z: Any, u: Any) -> Any:
        u_x, u_t = (dde.grad.jacobian(u, z, j=axis) for axis in (0, 1))
        u_xxx = dde.grad.jacobian(dde.grad.jacobian(u_x, z, j=0), z, j=0)
        return u_t + 2.5 * u * u_x + 0.0025 * u_xxx

    def periodic_features(z: Any) -> Any:
        angle = pi * z[:, :1]
        return torch.hstack([torch.cos(angle), torch.sin(angle), 2 * z[:, 1:] - 1])

    model = _model(residual, 3, 0, **sizes)
    model.net.apply_feature_transform(periodic_features)
    model.net.apply_output_transform(lambda z, u: torch.cos(pi * z[:, :1]) + z[:, 1:] * u)
    return model


def _fourth_order(width: int, depth: int, points: int) -> dde.Model:
    """Its conditions are left out, which favours DeepXDE."""

    def residual(z: Any, u: Any) -> Any:
        u_xx, u_yy = (dde.grad.hessian(u, z, i=axis, j=axis) for axis in (0, 1))
        u_yyyy = dde.grad.hessian(u_yy, z, i=1, j=1)
        return u_xx - u_yyyy - (2 - z[:, :1] ** 2) * torch.exp(-z[:, 1:])

    return _model(residual, 2, 0, width, depth, points)


def _with_gradient(residual: Any, weight: float) -> Any:
    def terms(z: Any, u: Any) -> list[Any]:
        value = residual(z, u)
        return [value, *(weight**0.5 * dde.grad.jacobian(value, z, j=axis) for axis in (0, 1))]

    return terms


def _model(residual: Any, inputs: int, seed: int, width: int, depth: int, points: int) -> dde.Model:
    dde.config.set_default_float("float64")
    dde.config.set_random_seed(seed)
    strip = dde.geometry.GeometryXTime(dde.geometry.Interval(-1, 1), dde.geometry.TimeDomain(0, 1))
    network = dde.nn.FNN([inputs, *[width] * depth, 1], "tanh", "Glorot normal")
    return dde.Model(dde.data.TimePDE(strip, residual, [], num_domain=points), network)
