"""Built-in problems, each stated through the public interface.

Every module here is loaded, so a new file with a `@builtin` function adds a problem.
"""

import importlib
import pkgutil
from collections.abc import Callable

from jaxpinn.pde.problem import Problem
from jaxpinn.problems.catalogue import CATALOGUE
from jaxpinn.problems.labels import with_labels

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")

__all__ = ["CATALOGUE", "with_labels", *CATALOGUE]


def __getattr__(name: str) -> Callable[..., Problem]:
    if name not in CATALOGUE:
        raise AttributeError(f"There is no built-in problem {name!r}; there are {list(CATALOGUE)}.")
    return CATALOGUE[name]


def __dir__() -> list[str]:
    return sorted(__all__)
