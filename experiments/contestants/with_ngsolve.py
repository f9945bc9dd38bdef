"""Finite elements in the race. A higher degree comes with smaller elements at singular corners."""

from collections.abc import Callable

import numpy as np

from experiments.contestants.statements import corner_solution
from jaxpinn_reference.benchmarks import flows
from jaxpinn_reference.benchmarks.elements import meshed, ng, polygon, sampled

REYNOLDS_STAGES = 100, 400, 1000


def corner(degree: int, points: np.ndarray) -> Callable[[], np.ndarray]:
    shape = polygon([(-1, -1), (1, -1), (1, 0), (0, 0), (0, 1), (-1, 1)], ["edge"] * 6)
    mesh = meshed(shape, 0.5, near={(0, 0): 0.2**degree})
    space = ng.H1(mesh, order=degree, dirichlet="edge")
    (trial, test), u = space.TnT(), ng.GridFunction(space)
    stiffness = ng.BilinearForm(ng.grad(trial) * ng.grad(test) * ng.dx).Assemble().mat
    u.Set(corner_solution(ng, ng.x, ng.y), ng.BND)
    u.vec.data -= stiffness.Inverse(space.FreeDofs(), "sparsecholesky") * (stiffness * u.vec)
    return lambda: sampled(u, mesh, points.T).T


def cavity(degree: int, points: np.ndarray) -> Callable[[], np.ndarray]:
    square = polygon([(0, 0), (1, 0), (1, 1), (0, 1)], ["wall", "wall", "lid", "wall"])
    square.edges.maxh = 0.06
    mesh = meshed(square, 0.12, near=dict.fromkeys([(0, 1), (1, 1)], 0.25**degree))
    flow = flows.flow_on(mesh, degree, REYNOLDS_STAGES, {"lid": (1, 0)})
    return lambda: sampled(flow, mesh, points.T)[:2].T
