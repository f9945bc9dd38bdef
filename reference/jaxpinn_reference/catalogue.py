"""The problems by name, each with the ranges over which its solution is accurate."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from math import inf, pi

import numpy as np

from jaxpinn_reference import allen_cahn, burgers, closed_forms, kdv

Ranges = Mapping[str, tuple[float, float]]

NUMERICAL_DOMAIN: Ranges = {"x": (-1, 1), "t": (0, 1)}
UNBOUNDED = (-inf, inf)


@dataclass(frozen=True)
class Reference:
    """A solution. Numerical ones take ascending 1-D axes and a `refinement` of their resolution."""

    function: Callable[..., np.ndarray]
    constants: Ranges = field(default_factory=dict)
    coordinates: tuple[str, str] = ("x", "t")
    numerical: bool = False


_ALLEN_CAHN: Ranges = {"rho": (0, 30), "D": (5e-4, 2e-3)}
_BURGERS: Ranges = {"nu": (1e-4 / pi, 1)}

CATALOGUE = {
    "allen_cahn": Reference(
        partial(allen_cahn.solve, initial=allen_cahn.parabolic_cosine), _ALLEN_CAHN, numerical=True
    ),
    "burgers_1": Reference(partial(burgers.solve, k=pi), _BURGERS, numerical=True),
    "burgers_2": Reference(partial(burgers.solve, k=2 * pi), _BURGERS, numerical=True),
    "kdv": Reference(kdv.solve, {"lambda1": (0, 5), "lambda2": (0.002, 0.003)}, numerical=True),
    "reaction": Reference(closed_forms.reaction, {"rho": (0, inf)}),
    "fourth_order": Reference(closed_forms.fourth_order, coordinates=("x", "y")),
    "diffusion": Reference(closed_forms.diffusion),
    "allen_cahn_sine": Reference(
        partial(allen_cahn.solve, initial=allen_cahn.negative_sine), _ALLEN_CAHN, numerical=True
    ),
    "helmholtz": Reference(closed_forms.helmholtz, coordinates=("x", "y")),
    "burgers_wave": Reference(closed_forms.burgers_wave),
    "huxley": Reference(closed_forms.huxley, {"k": UNBOUNDED}),
    "fisher": Reference(closed_forms.fisher),
    "burgers_huxley": Reference(closed_forms.burgers_huxley, {"k": UNBOUNDED}),
    "burgers_fisher": Reference(closed_forms.burgers_fisher),
    "helmholtz_interface": Reference(closed_forms.helmholtz_interface, coordinates=("x", "y")),
}
NAMES = tuple(CATALOGUE)
