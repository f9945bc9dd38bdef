"""Physics-informed neural networks for stiff and high-order PDEs.

Names load on first use, so that the command line can answer `--help` without importing JAX.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jaxpinn import problems as problems
    from jaxpinn.advice import advise as advise
    from jaxpinn.errors import InputError as InputError
    from jaxpinn.errors import StorageError as StorageError
    from jaxpinn.geometry import Ball as Ball
    from jaxpinn.geometry import Box as Box
    from jaxpinn.geometry import Normal as Normal
    from jaxpinn.geometry import Polygon as Polygon
    from jaxpinn.loading import load as load
    from jaxpinn.models.networks import MLP as MLP
    from jaxpinn.pde.conditions import Condition as Condition
    from jaxpinn.pde.conditions import Dirichlet as Dirichlet
    from jaxpinn.pde.conditions import Integral as Integral
    from jaxpinn.pde.conditions import Interface as Interface
    from jaxpinn.pde.conditions import Neumann as Neumann
    from jaxpinn.pde.conditions import Periodic as Periodic
    from jaxpinn.pde.constants import Piecewise as Piecewise
    from jaxpinn.pde.constants import Range as Range
    from jaxpinn.pde.measurements import Data as Data
    from jaxpinn.pde.problem import Problem as Problem
    from jaxpinn.pde.tabulated import Table as Table
    from jaxpinn.pde.unknowns import Unknown as Unknown
    from jaxpinn.recipes import RECIPES as RECIPES
    from jaxpinn.recipes import Recipe as Recipe
    from jaxpinn.solution import Solution as Solution
    from jaxpinn.solver import solve as solve
    from jaxpinn.solver import solve_seeds as solve_seeds

__version__ = "0.10.0"

_EXPORTS = {
    "advice": ["advise"],
    "pde.conditions": ["Condition", "Dirichlet", "Integral", "Interface", "Neumann", "Periodic"],
    "pde.constants": ["Piecewise", "Range"],
    "pde.measurements": ["Data"],
    "pde.tabulated": ["Table"],
    "pde.unknowns": ["Unknown"],
    "errors": ["InputError", "StorageError"],
    "geometry": ["Ball", "Box", "Normal", "Polygon"],
    "loading": ["load"],
    "models.networks": ["MLP"],
    "pde.problem": ["Problem"],
    "recipes": ["RECIPES", "Recipe"],
    "solution": ["Solution"],
    "solver": ["solve", "solve_seeds"],
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = ["problems", *_HOMES]


def __getattr__(name: str) -> Any:
    if name == "problems":
        return importlib.import_module("jaxpinn.problems")
    if name not in _HOMES:
        raise AttributeError(f"module 'jaxpinn' has no attribute {name!r}")
    return getattr(importlib.import_module(f"jaxpinn.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(__all__)
