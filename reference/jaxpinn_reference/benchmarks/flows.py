"""Steady incompressible flows, by Taylor-Hood elements and Newton's method."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxpinn_reference.benchmarks.elements import meshed, ng, occ, polygon, sampled

LID_CORNERS = {(0, 1): 1e-5, (1, 1): 1e-5}  # the size of elements there
ROUGH_DEGREE = 3  # for the continuation in the Reynolds number
GRAD_DIV = 0.1  # this penalty on the divergence keeps the pressure's error out of the velocity
TOLERANCE, NEWTON_STEPS = 1e-7, 15


def smooth_cavity(degree: int, places: np.ndarray) -> np.ndarray:
    """u, v and p at Re = 100. The pressure is zero at the origin."""
    mesh = meshed(_square(0.05), 0.08, near=LID_CORNERS | {(0, 0): 1e-3})
    flow = flow_on(mesh, degree, [100], {"lid": (4 * ng.x * (1 - ng.x), 0)})
    return sampled(flow, mesh, places) - sampled(flow, mesh, np.zeros((2, 1)))


def cavity(degree: int, places: np.ndarray, reynolds: float = 3200) -> np.ndarray:
    """u and v under a lid of speed 1."""
    mesh = meshed(_square(0.02), 0.08, near=LID_CORNERS)
    stages = np.geomspace(100, reynolds, 8)
    return sampled(flow_on(mesh, degree, stages, {"lid": (1, 0)}), mesh, places)[:2]


def step_flow(degree: int, places: np.ndarray) -> np.ndarray:
    """u, v and p at Re = 100. With v = 0 at the outlet, its natural condition is p = 0."""
    corners = [(0, 0), (4, 0), (4, 2), (2, 2), (2, 1), (0, 1)]
    channel = polygon(corners, ["wall", "outlet", "wall", "wall", "wall", "inlet"])
    channel.edges["outlet"].maxh = 0.05
    mesh = meshed(channel, 0.2, near={(2, 1): 1e-5, (4, 0): 0.01, (4, 2): 0.01})
    flow = flow_on(mesh, degree, [10, 40, 100], {"inlet": (4 * ng.y * (1 - ng.y), 0)})
    return sampled(flow, mesh, places)


def _square(size_at_walls: float) -> occ.TopoDS_Shape:
    square = polygon([(0, 0), (1, 0), (1, 1), (0, 1)], ["wall", "wall", "lid", "wall"])
    square.edges.maxh = size_at_walls
    return square


def flow_on(mesh: ng.Mesh, degree: int, stages: Sequence[float], moving: dict) -> Any:
    """(u, v, p) at the last Reynolds number of `stages`. The other walls are at rest."""
    walls = "|".join(["wall", *moving])
    central = int(np.argmin([math.dist(vertex.point, (0.5, 0.5)) for vertex in mesh.vertices]))
    flow: Any = None
    for order, reynolds in [*((ROUGH_DEGREE, stage) for stage in stages), (degree, stages[-1])]:
        velocities = ng.VectorH1(mesh, order=order, dirichletx=walls, dirichlety=".*")
        space = velocities * ng.H1(mesh, order=order - 1)
        free = space.FreeDofs()
        if "outlet" not in mesh.GetBoundaries():
            free.Clear(velocities.ndof + central)  # one pressure sets the level
        earlier, flow = flow, ng.GridFunction(space)
        if earlier:
            for new, old in zip(flow.components, earlier.components, strict=True):
                new.Set(old)
        edge = ng.GridFunction(space)
        edge.components[0].Set(
            mesh.BoundaryCF(moving, default=(0, 0)), definedon=mesh.Boundaries(walls)
        )
        # The corners are at rest, or else fluid would leak through the walls beside them.
        edge.vec[space.GetDofs(mesh.Boundaries("wall"))] = 0
        flow.vec.data = ng.Projector(free, True) * flow.vec + ng.Projector(free, False) * edge.vec
        _newton(flow, 1 / float(reynolds), free)
    return ng.CF(tuple(flow.components))


def _newton(flow: ng.GridFunction, viscosity: float, free: ng.BitArray) -> None:
    (u, p), (v, q) = flow.space.TnT()
    w = flow.components[0]
    stokes = viscosity * ng.InnerProduct(ng.grad(u), ng.grad(v)) - p * ng.div(v) - q * ng.div(u)
    stokes += GRAD_DIV * ng.div(u) * ng.div(v)
    dx = ng.dx(bonus_intorder=2)
    jacobian = ng.BilinearForm((stokes + (ng.grad(u) * w + ng.grad(w) * u) * v) * dx)
    load = ng.LinearForm(ng.grad(w) * w * v * dx)
    step = ng.GridFunction(flow.space)
    for _ in range(NEWTON_STEPS):
        residual = (load.Assemble().vec - jacobian.Assemble().mat * flow.vec).Evaluate()
        step.vec.data = jacobian.mat.Inverse(free, inverse="umfpack") * residual
        flow.vec.data += step.vec
        if ng.Integrate(step.components[0] ** 2, flow.space.mesh) < TOLERANCE**2:
            return
    raise ArithmeticError(f"Newton's method did not converge at a viscosity of {viscosity:g}")
