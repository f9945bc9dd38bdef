"""The register of built-in problems, which lets them be named, reloaded and scored."""

from collections.abc import Callable
from functools import wraps

from jaxpinn.pde.constants import SPECIAL
from jaxpinn.pde.problem import Problem

CATALOGUE: dict[str, Callable[..., Problem]] = {}


def builtin[**Constants](build: Callable[Constants, Problem]) -> Callable[Constants, Problem]:
    """Register a function from constants to a problem under its own name."""

    @wraps(build)
    def named(*args: Constants.args, **constants: Constants.kwargs) -> Problem:
        problem = build(*args, **constants)
        if not any(isinstance(value, SPECIAL) for value in (*args, *constants.values())):
            problem.builtin = build.__name__
        return problem

    CATALOGUE[build.__name__] = named
    return named
