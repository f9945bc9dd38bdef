"""DeepXDE on PyTorch: in the race, and on the paper's set-up with its conditions built in."""

import copy
import time
from dataclasses import dataclass
from functools import partial
from math import pi
from typing import Any

import deepxde as dde
import numpy as np
import torch
import torch._dynamo  # or the first optimiser would import it, on the clock

from experiments.contestants.statements import STATEMENTS, Samples, Statement, load
from experiments.harness.curves import Trace
from experiments.harness.timing import median_ms

PAPER = {"width": 64, "depth": 3, "points": 5000}
LBFGS_STRIDE = 25  # iterations between two looks at the clock
LBFGS_LOSS_WEIGHT = 1e6  # PyTorch discards curvature pairs below an absolute 1e-10
CANDIDATES_PER_POINT = 20
SCORING_CHUNK = 5000


@dataclass(frozen=True)
class Settings:
    width: int
    depth: int
    points: int
    adam_share: float = 0.1  # of the time
    renewal: int = 1000  # steps after which the points are drawn again
    penalty: float = 1.0  # the weight of the boundary or of the readings


SETTINGS = {
    "burgers": Settings(20, 4, 2500),
    "allen_cahn": Settings(24, 3, 2000),
    "corner": Settings(20, 4, 1000, penalty=10.0),
    "cavity": Settings(24, 3, 1000),
    "fit": Settings(20, 4, 1500, penalty=100.0),
}


def race(problem: str, reference: str, seconds: float, seed: int) -> dict[str, Any]:
    """Adam, then L-BFGS, on points that are redrawn by their residual (RAD with k = c = 1)."""
    stated, settings, exact = STATEMENTS[problem], SETTINGS[problem], load(reference)
    began, trace, steps, renewed = time.perf_counter(), Trace(), 0, 0
    dde.config.set_default_float("float64")
    dde.config.set_random_seed(seed)
    logarithms = [dde.Variable(0.0) for _ in stated.guesses]
    model = _stated(stated, settings, stated.penalised(exact), logarithms)
    weights = np.repeat([1.0, settings.penalty], [len(stated.fields), len(model.data.bcs)])
    options = {"external_trainable_variables": logarithms, "verbose": 0}
    model.compile("adam", lr=2e-3, loss_weights=weights, **options)

    def state() -> tuple:
        constants = stated.constants(np, [each.item() for each in logarithms])
        return copy.deepcopy(model.net.state_dict()), constants

    while (now := time.perf_counter() - began) < seconds:
        if steps:
            trace.offer(now, steps, state)
        adam_is_over = now > settings.adam_share * seconds
        if steps >= renewed + settings.renewal or (adam_is_over and model.opt_name == "adam"):
            _resample(model, stated, settings.points)
            renewed = steps
            if adam_is_over:  # afresh, since its history describes the former points
                _set_lbfgs(history=100)
                model.compile("L-BFGS", loss_weights=LBFGS_LOSS_WEIGHT * weights, **options)
        steps += max(_train(model), 1)

    def error(kept: tuple) -> float:
        model.net.load_state_dict(kept[0])
        return stated.error(exact, model.predict, kept[1])

    return trace.finish(now, steps, state(), error)


def step_time(
    problem: str, optimiser: str, steps: int, repeats: int, gpinn: float = 0.0
) -> dict[str, Any]:
    """On the paper's network and points."""
    build = {"kdv": _kdv, "fourth_order": _fourth_order}.get(problem, _burgers)
    model = build(**PAPER)  # type: ignore[operator]
    if gpinn:
        model.data.pde = _with_gradient(model.data.pde, gpinn)
    if optimiser == "adam":
        model.compile("adam", lr=1e-3, verbose=0)
        return {"ms": median_ms(partial(_train, model), steps * repeats)}
    _set_lbfgs(history=50, stride=steps)
    model.compile("L-BFGS", loss_weights=[LBFGS_LOSS_WEIGHT], verbose=0)
    taken = []
    milliseconds = median_ms(lambda: taken.append(_train(model)), repeats)
    return {"ms": milliseconds / float(np.median(taken[1:]))}


def selection_time(candidates: int, repeats: int) -> dict[str, Any]:
    """Draw, score and select, all at once or in chunks, whichever is faster."""
    model = _burgers(**PAPER)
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


def _set_lbfgs(history: int, stride: int = LBFGS_STRIDE) -> None:
    dde.optimizers.set_LBFGS_options(maxcor=history, ftol=0, gtol=0)
    dde.optimizers.LBFGS_options.update(iter_per_step=stride, fun_per_step=25 * stride)


def _resample(model: dde.Model, stated: Statement, count: int) -> None:
    points = model.data.geom.random_points(CANDIDATES_PER_POINT * count)
    scores = _scores(model, points, SCORING_CHUNK)
    density = (scores / scores.mean() + 1) * (stated.weight(np, *points.T) > 0)
    rng = np.random.default_rng(torch.randint(2**31, ()).item())
    model.data.replace_with_anchors(rng.choice(points, count, False, density / density.sum()))


def _scores(model: dde.Model, points: np.ndarray, chunk: int) -> np.ndarray:
    """The norm of the residuals at each point."""
    parts = np.array_split(points, -(-len(points) // chunk))
    residuals = (model.predict(z, operator=model.data.pde) for z in parts)
    return np.concatenate(
        [np.linalg.norm(np.hstack(r) if isinstance(r, list) else r, axis=1) for r in residuals]
    )


def _stated(
    stated: Statement, settings: Settings, penalised: Samples | None, logarithms: list
) -> dde.Model:
    def columns(array: Any) -> tuple:
        return array.split(1, dim=1)

    def residuals(z: Any, outputs: Any) -> list:
        def derivative(field: int, *axes: int) -> Any:
            if not axes:
                return outputs[:, field : field + 1]
            slope = dde.grad.jacobian(outputs, z, i=field, j=axes[0])
            return dde.grad.jacobian(slope, z, j=axes[1]) if axes[1:] else slope

        return stated.residuals(torch, columns(z), derivative, logarithms)

    conditions = (
        [
            dde.icbc.PointSetBC(penalised.points, values[:, None], component=field)
            for field, values in enumerate(penalised.values.T)
        ]
        if penalised
        else []
    )
    box = dde.geometry.Hypercube(*zip(*stated.bounds.values(), strict=True))
    sizes = stated.sizes(settings.width, settings.depth)
    network = dde.nn.FNN(sizes, "tanh", "Glorot normal")
    network.apply_feature_transform(lambda z: torch.hstack(stated.features(torch, *columns(z))))
    network.apply_output_transform(
        lambda z, outputs: torch.hstack(stated.ansatz(torch, columns(outputs), *columns(z)))
    )
    return dde.Model(dde.data.PDE(box, residuals, conditions, settings.points), network)


def _burgers(**sizes: int) -> dde.Model:
    def residual(z: Any, u: Any) -> Any:
        u_x, u_t = (dde.grad.jacobian(u, z, j=axis) for axis in (0, 1))
        return u_t + u * u_x - 0.003 / pi * dde.grad.jacobian(u_x, z, j=0)

    model = _model(residual, 2, **sizes)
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

    model = _model(residual, 3, **sizes)
    model.net.apply_feature_transform(periodic_features)
    model.net.apply_output_transform(lambda z, u: torch.cos(pi * z[:, :1]) + z[:, 1:] * u)
    return model


def _fourth_order(width: int, depth: int, points: int) -> dde.Model:
    """Its conditions are left out, which favours DeepXDE."""

    def residual(z: Any, u: Any) -> Any:
        u_xx, u_yy = (dde.grad.hessian(u, z, i=axis, j=axis) for axis in (0, 1))
        u_yyyy = dde.grad.hessian(u_yy, z, i=1, j=1)
        return u_xx - u_yyyy - (2 - z[:, :1] ** 2) * torch.exp(-z[:, 1:])

    return _model(residual, 2, width, depth, points)


def _with_gradient(residual: Any, weight: float) -> Any:
    def terms(z: Any, u: Any) -> list[Any]:
        value = residual(z, u)
        return [value, *(weight**0.5 * dde.grad.jacobian(value, z, j=axis) for axis in (0, 1))]

    return terms


def _model(residual: Any, inputs: int, width: int, depth: int, points: int) -> dde.Model:
    dde.config.set_default_float("float64")
    dde.config.set_random_seed(0)
    strip = dde.geometry.GeometryXTime(dde.geometry.Interval(-1, 1), dde.geometry.TimeDomain(0, 1))
    network = dde.nn.FNN([inputs, *[width] * depth, 1], "tanh", "Glorot normal")
    return dde.Model(dde.data.TimePDE(strip, residual, [], num_domain=points), network)
