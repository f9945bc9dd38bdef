"""The one way to cut time: a cell over another span, with the network that it is to start from."""

import math

import numpy as np

from jaxpinn.loss.partition import Cell
from jaxpinn.loss.space import Space


def span(space: Space, cell: Cell) -> tuple[float, float]:
    return float(cell.frame.low[space.time]), float(cell.frame.high[space.time])


def over(space: Space, cell: Cell, start: float, end: float, zoom: bool) -> Cell:
    """With `zoom` it is the same function there. Otherwise the network is stretched to the span."""
    frame, params = cell.frame.with_span(space.time, start, end), cell.params
    if zoom:
        assert space.time is not None
        low, high = span(space, cell)
        shares = space.time, (start - low) / (high - low), (end - low) / (high - low)
        anchor = None if frame.anchor is None else space.model.zoom(frame.anchor, *shares)
        frame, params = frame._replace(anchor=anchor), space.model.zoom(params, *shares)
    return cell.but(frame=frame, params=params, residual=math.inf, trend=(), adjoint=None)


def share_of(space: Space, cell: Cell) -> float:
    """The part of the domain that a cell covers."""
    domain = space.problem.domain
    return float(np.prod(cell.sides / (domain.high - domain.low)))
