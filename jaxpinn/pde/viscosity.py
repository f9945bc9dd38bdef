"""A conservation law with a little diffusion, whose limit is its entropy solution."""

from functools import partial
from typing import Any

import jax.numpy as jnp

from jaxpinn.autodiff.expressions import Expression, Point, combine
from jaxpinn.autodiff.taylor import total
from jaxpinn.pde.problem import Problem
from jaxpinn.pde.terms import Term, make_term

VISCOSITY = "artificial viscosity"  # a constant of a stage, which no problem can name
FADING = 8  # the power of the distance from the middle by which it fades towards the boundary


def may_shock(problem: Problem) -> bool:
    """Whether it is of first order on a plain box, with transport and a rate of every field."""
    domain = problem.domain
    reads = [read for read in problem.interior.expression.reads if read[0] in problem.fields]
    if not domain.is_box or problem.regions or problem.ansatz or domain.time is None:
        return False
    evolves = {name for name, index in reads if index[domain.time]} == set(problem.fields)
    moves = any(index[axis] for _, index in reads for axis in domain.space)
    return evolves and moves and max(sum(i) for _, i in reads) == 1 and bool(_conserved(problem))


def viscous_equation(problem: Problem) -> Term:
    """Each quantity q whose rate it reads has q_t − ∇·(ε ∇q) in its place.

    That keeps what is conserved, and so the speed of a shock. At the boundary ε fades to zero, so
    that no further condition is needed.
    """
    scope, conserved = problem.scope, _conserved(problem)
    stated = scope.functions[id(problem.equation)]

    def flux(name: str, axis: int) -> Expression:
        viscosity = Expression(partial(_viscosity, problem, axis))
        return combine(jnp.multiply, [viscosity, scope.derivative(name, [axis])])

    def argument(name: str) -> Expression:
        if name not in conserved:
            return scope.lookup(name)
        parts = [flux(conserved[name], axis).derivative(axis) for axis in scope.domain.space]
        return combine(lambda rate, *terms: rate - total(terms), [scope.lookup(name), *parts])

    expression = combine(stated, map(argument, stated.arguments))
    return make_term("equation", expression, problem.interior.support, scope)


def _conserved(problem: Problem) -> dict[str, str]:
    """By the name of its rate."""
    scope = problem.scope
    rates = {f"{name}_t": name for name in (*scope.fields, *scope.definitions)}
    arguments = scope.functions[id(problem.equation)].arguments
    return {name: rates[name] for name in arguments if name in rates}


def _viscosity(problem: Problem, axis: int, point: Point) -> Any:
    is_periodic = any(term.support.axis == axis for term in problem.condition_terms)
    low, high = problem.domain.low[axis], problem.domain.high[axis]
    offset = (2 * point.coords[axis] - low - high) / (high - low)
    return point.constants.get(VISCOSITY, 1.0) * (1 - (not is_periodic) * offset**FADING)
