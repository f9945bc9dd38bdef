"""Where shapes begin, end or turn along an axis, so that an integral can be split there."""

import itertools
from collections.abc import Sequence

import numpy as np

from jaxpinn.geometry.domain import Domain
from jaxpinn.geometry.shapes import Ball, Polygon


def breaks(
    shape: Domain, names: Sequence[str], axis: int, low: np.ndarray, high: np.ndarray
) -> np.ndarray:
    """(candidates, boxes): where the shape's section of each box is not smooth along an axis.

    `low` and `high` are (names, boxes). A candidate may be NaN, or lie beyond its box.
    """
    if (name := names[axis]) not in shape.space_names:
        return np.zeros((0, low.shape[1]))
    others = [other for other in shape.space_names if other != name]
    spans = [(low[names.index(other)], high[names.index(other)]) for other in others]
    with np.errstate(invalid="ignore", divide="ignore"):
        if isinstance(shape, Ball):
            return _of_ball(shape, name, dict(zip(others, spans, strict=True)))
        if isinstance(shape, Polygon):
            return _of_polygon(shape, shape.names.index(name), *spans[0])
    return np.tile(np.c_[list(shape.bounds[name])], low.shape[1])


def _of_ball(ball: Ball, name: str, spans: dict[str, tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    """Its section passes a corner of the box's, or touches a side."""
    offsets = [
        np.array([*span, np.clip(ball.centre[other], *span)]) - ball.centre[other]
        for other, span in spans.items()
    ]
    squares = np.array([np.sum(np.square(each), axis=0) for each in itertools.product(*offsets)])
    reach = np.sqrt(ball.radius**2 - squares)
    return ball.centre[name] + np.vstack([-reach, reach])


def _of_polygon(polygon: Polygon, along: int, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """It has a vertex in the box, or an edge through one of its sides."""
    order = [along, 1 - along]
    (x, y), (dx, dy) = polygon.corners[order, :, None], polygon.edges[order, :, None]
    shares = ((side - y) / dy for side in (low, high))
    crossings = (np.where((share >= 0) & (share <= 1), x + share * dx, np.nan) for share in shares)
    return np.vstack([np.where((low <= y) & (y <= high), x, np.nan), *crossings])
