"""How large a network the solver picks. A Gauss-Newton step costs about the cube of its weights."""

import math
from typing import NamedTuple

from jaxpinn.devices import on_accelerator
from jaxpinn.model import Size
from jaxpinn.problem import Problem
from jaxpinn.recipes import Recipe

# By the number of coordinates. Depth suits thin layers; windows and many dimensions need width.
DEPTHS, WINDOW_DEPTH = {1: 3, 2: 5, 3: 5, 4: 3}, 4
WIDENING = 1.25


class Weights(NamedTuple):
    """Numbers of weights for one field of two coordinates."""

    first: int
    window: int
    usual: int  # the most without a time limit, unless the answer is still poor
    most: int


def weights() -> Weights:
    return Weights(2500, 1500, 6000, 9000) if on_accelerator() else Weights(1150, 550, 2000, 5000)


def first_size(problem: Problem, recipe: Recipe, windowed: bool, time_limit: float) -> Size:
    """The recipe's width and depth, where it gives them."""
    dimensions = len(problem.domain.names)
    usual = DEPTHS.get(dimensions, 2)
    depth = recipe.depth or (min(usual, WINDOW_DEPTH) if windowed else usual)
    wanted: float = weights().window if windowed else weights().first
    wanted *= len(problem.fields) ** 0.4
    wanted *= 0.3 if dimensions == 1 else min(dimensions / 2, 2) ** 0.5
    wanted *= 1 if on_accelerator() or dimensions == 1 else min(time_limit / 50, 1) ** 0.6
    width = math.sqrt(wanted / max(depth - 1, 1)) - 1.2 - dimensions / 2 * (dimensions > 4)
    return Size(recipe.width or max(round(width), 6), depth)


def wider(size: Size) -> Size:
    return size._replace(width=round(WIDENING * size.width))
