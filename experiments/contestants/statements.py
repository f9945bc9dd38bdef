"""The problems of the race, stated once for both peers. `xp` is `torch`, `jax.numpy` or `numpy`."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from math import pi
from typing import Any, NamedTuple

import numpy as np

from experiments.harness.curves import relative_l2

VISCOSITY = 0.01 / pi
GUESSES, TRUTH = {"a": 0.5, "nu": 0.01}, {"a": 1.0, "nu": VISCOSITY}  # of the fit
STRIP = {"x": (-1.0, 1.0), "t": (0.0, 1.0)}


class Samples(NamedTuple):
    points: np.ndarray  # (points, coordinates)
    values: np.ndarray  # (points, the first few fields)


@dataclass(frozen=True)
class Statement:
    """The equation names its arguments as in jaxpinn. The other functions take `xp` first, and the
    coordinates last.
    """

    bounds: Mapping[str, tuple[float, float]]
    equation: Callable[..., Sequence]
    ansatz: Callable[..., Sequence]  # of the network's outputs; it builds in the conditions
    fields: str = "u"
    periodic: str = ""  # coordinates with a period of 2
    weight: Callable = lambda xp, *point: 1  # on the residual; zero outside the domain
    boundary: Callable[[], Samples] | None = None  # where a condition is penalised
    guesses: Mapping[str, float] = field(default_factory=dict)

    def features(self, xp: Any, *point: Any) -> list:
        features = []
        for (name, (low, high)), z in zip(self.bounds.items(), point, strict=True):
            if name in self.periodic:
                features += [xp.cos(pi * z), xp.sin(pi * z)]
            else:
                features.append((2 * z - low - high) / (high - low))
        return features

    def sizes(self, width: int, depth: int) -> list[int]:
        """Of a network's layers."""
        return [len(self.bounds) + len(self.periodic), *[width] * depth, len(self.fields)]

    def constants(self, xp: Any, logarithms: Iterable) -> dict[str, Any]:
        """What is fitted is the logarithm of each unknown over its guess."""
        pairs = zip(self.guesses.items(), logarithms, strict=True)
        return {name: guess * xp.exp(logarithm) for (name, guess), logarithm in pairs}

    def residuals(
        self, xp: Any, point: Sequence, derivative: Callable, logarithms: Sequence
    ) -> list:
        """`derivative` takes the number of a field, and those of up to two equal axes."""
        arguments, axes = self.constants(xp, logarithms), list(self.bounds)
        for name in inspect.signature(self.equation).parameters:
            if name not in arguments:
                arguments[name] = derivative(self.fields.index(name[0]), *map(axes.index, name[2:]))
        return [self.weight(xp, *point) * each for each in self.equation(**arguments)]

    def penalised(self, reference: Samples) -> Samples | None:
        """A fit's readings are its reference."""
        return reference if self.guesses else self.boundary() if self.boundary else None

    def error(self, reference: Samples, predict: Callable, constants: Mapping[str, Any]) -> float:
        if self.guesses:
            return constants_error(constants)
        values = np.asarray(predict(reference.points))
        return relative_l2(values[:, : reference.values.shape[1]], reference.values)


def constants_error(fitted: Mapping[str, Any]) -> float:
    return float(np.max([abs(float(fitted[name]) / true - 1) for name, true in TRUTH.items()]))


def load(path: str) -> Samples:
    with np.load(path) as saved:
        return Samples(**saved)


def burgers(u: Any, u_t: Any, u_x: Any, u_xx: Any, a: Any, nu: Any) -> tuple:
    return (u_t + a * u * u_x - nu * u_xx,)


def phase_start(xp: Any, x: Any, y: Any) -> Any:
    return 0.4 * xp.sin(pi * x) * xp.cos(pi * y) + 0.25 * xp.cos(pi * (2 * x + y))


def corner_solution(xp: Any, x: Any, y: Any) -> Any:
    return (x * x + y * y) ** (1 / 3) * xp.cos(2 / 3 * xp.atan2(x - y, -x - y))


def _from_sine(xp: Any, outputs: Sequence, x: Any, t: Any) -> list:
    return [t * (1 - x**2) * outputs[0] - xp.sin(pi * x)]


def _outer_edges(count: int = 100) -> Samples:
    """Of the L, with so many points on each. The ansatz is zero on the two inner edges."""
    corners = [(0, 1), (-1, 1), (-1, -1), (1, -1), (1, 0)]
    points = np.vstack([np.linspace(*edge, count, endpoint=False) for edge in pairwise(corners)])
    return Samples(points, corner_solution(np, *points.T)[:, None])


def _flow(
    u: Any, u_x: Any, u_y: Any, u_xx: Any, u_yy: Any,
    v: Any, v_x: Any, v_y: Any, v_xx: Any, v_yy: Any, p_x: Any, p_y: Any,
) -> tuple:  # fmt: skip
    along_x = u * u_x + v * u_y + p_x - (u_xx + u_yy) / 1000
    along_y = u * v_x + v * v_y + p_y - (v_xx + v_yy) / 1000
    return along_x, along_y, u_x + v_y


def _under_lid(xp: Any, outputs: Sequence, x: Any, y: Any) -> list:
    across = x * (1 - x)
    lid, bubble = y**4 * across / (across + 3 * (1 - y)), 16 * across * y * (1 - y)
    return [lid + bubble * outputs[0], bubble * outputs[1], outputs[2]]


STATEMENTS = {
    "burgers": Statement(
        STRIP, lambda u, u_t, u_x, u_xx: burgers(u, u_t, u_x, u_xx, **TRUTH), ansatz=_from_sine
    ),
    "allen_cahn": Statement(
        {"x": (-1.0, 1.0), "y": (-1.0, 1.0), "t": (0.0, 1.0)},
        lambda u, u_t, u_xx, u_yy: (u_t - 5 * (u - u**3) - 2e-3 * (u_xx + u_yy),),
        ansatz=lambda xp, outputs, x, y, t: [phase_start(xp, x, y) + t * outputs[0]],
        periodic="xy",
    ),
    "corner": Statement(
        {"x": (-1.0, 1.0), "y": (-1.0, 1.0)},
        lambda u_xx, u_yy: (u_xx + u_yy,),
        ansatz=lambda xp, outputs, x, y: [(xp.hypot(x, y) - x - y) * outputs[0]],
        weight=lambda xp, x, y: ((x < 0) | (y < 0)) * xp.hypot(x, y),
        boundary=_outer_edges,
    ),
    "cavity": Statement(
        {"x": (0.0, 1.0), "y": (0.0, 1.0)},
        _flow,
        fields="uvp",
        ansatz=_under_lid,
        weight=lambda xp, x, y: xp.tanh(10 * xp.hypot(x * (1 - x), 1 - y)),
    ),
    "fit": Statement(STRIP, burgers, ansatz=_from_sine, guesses=GUESSES),
}
