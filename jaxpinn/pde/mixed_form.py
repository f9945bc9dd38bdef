"""A flux that jumps as it is written, or nearly does, made a field of its own.

The derivative of k u_x, where k jumps, has a spike that no point sees. With q as a field, q − k u_x
is a further equation with no derivative of k, and q is continuous from cell to cell.
"""

import inspect
from collections.abc import Collection
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxpinn.autodiff.functions import UserFunction
from jaxpinn.autodiff.tracing import dependence
from jaxpinn.backend.devices import QUICK, compiler_options, precision
from jaxpinn.pde.fields import Fields
from jaxpinn.pde.probing import CHECKED_POINTS, made_up_jet, probe_points
from jaxpinn.pde.problem import Problem
from jaxpinn.pde.scope import REGION, Scope
from jaxpinn.pde.supports import OnFaces

DEFINED = "AsDefined"  # after a flux's name, for the definition that it is to equal
STEEP = 12.0  # the slope of a coefficient's logarithm, times the range of its field


@precision("float64")
def mixed(problem: Problem, earlier: Collection[str] | None = None) -> Problem:
    """The problem itself if it differentiates no such definition.

    Steepness depends on the constants, so the fluxes of an `earlier` solve take its place.
    """
    named = {name for name, _ in problem.interior.expression.differentiates}
    # A march follows a steep front well enough, and in a solid more fields cost too much.
    is_plain = not problem.fits and problem.domain.time is None and len(problem.domain.names) < 3

    def is_flux(name: str) -> bool:
        reads = _reads(problem.scope, name)
        if reads.abruptly or not (reads.steeply and is_plain):
            return bool(reads.abruptly)
        return _is_steep(problem, name) if earlier is None else name in earlier

    fluxes = [name for name in problem.definitions if name in named and is_flux(name)]
    if not fluxes or problem.ansatz:
        return problem
    stated = UserFunction(problem.equation, "The equation")

    def equation(**given: Any) -> dict[str, Any]:
        own = stated(*map(given.get, stated.arguments))
        defining = {f"definition of {q}": given[q] - given[q + DEFINED] for q in fluxes}
        return (own if isinstance(own, dict) else {"1": own}) | defining

    names = dict.fromkeys([*stated.arguments, *fluxes, *(name + DEFINED for name in fluxes)])
    parameters = [inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY) for name in names]
    equation.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    definitions = {name + DEFINED * (name in fluxes): f for name, f in problem.definitions.items()}
    fields = Fields(problem.fields.kinds, fluxes)
    return replace(problem, equation=equation, fields=fields, definitions=definitions)


def has_positive_coefficients(problem: Problem) -> bool:
    """Whether no flux of a mixed form degenerates, as that of a porous medium does."""
    return all(_log_coefficient(problem, q + DEFINED) is not None for q in problem.fields.fluxes)


def _reads(scope: Scope, name: str) -> dependence.Reads:
    """How a definition reads the coordinates and the fields, if it has any field."""
    expression = scope.lookup(name)
    if not any(field in scope.fields for field, _ in expression.reads):
        return dependence.Reads()
    point = scope.blank_point(expression, [REGION])
    varies = jax.tree.map(lambda _: True, point)._replace(
        columns=dict.fromkeys(point.columns, False), constants=dict.fromkeys(point.constants, False)
    )
    labels = [flag or None for flag in jax.tree.leaves(varies)]
    return dependence.together(dependence.reads(jax.make_jaxpr(expression.evaluate)(point), labels))


def _is_steep(problem: Problem, name: str) -> bool:
    if all(map(any, problem.scope.lookup(name).indices)):  # it reads no value of a field
        return False
    logarithms = _log_coefficient(problem, name)
    return logarithms is not None and np.abs(np.diff(logarithms)).max() * len(logarithms) > STEEP


def _log_coefficient(problem: Problem, name: str) -> np.ndarray | None:
    """That of a flux's derivatives, as the fields go through their range. None if it vanishes."""
    scope, expression = problem.scope, problem.scope.lookup(name)
    points = probe_points(scope, problem.interior, 1)
    jet = made_up_jet(scope, problem.interior, 1)
    coords, columns, jet = jax.tree.map(
        lambda array: np.repeat(array[..., :1], CHECKED_POINTS, -1),
        (points.coords, points.columns, jet),
    )
    jet[(0,) * len(coords)] = np.linspace(*_given_range(problem), CHECKED_POINTS, axis=1)

    def flux(factor: jax.Array) -> jax.Array:
        scaled = {index: each * (factor if any(index) else 1) for index, each in jet.items()}
        given = {key: each[0] for key, each in columns.items()}
        return expression.on_points(coords[:, 0], scaled, given, scope.numbers)

    one = jnp.ones(())
    slope = jax.jit(
        lambda: jax.jvp(flux, (one,), (one,))[1], compiler_options=compiler_options(QUICK)
    )
    coefficients = np.abs(slope())
    return np.log(coefficients) if np.all((coefficients > 0) & np.isfinite(coefficients)) else None


def _given_range(problem: Problem) -> np.ndarray:
    """(2, outputs): the least and greatest level of each field at which a condition holds."""
    scope, ranges = problem.scope, np.ones((2, len(problem.fields)))
    for number in range(len(problem.fields)):
        levels = [np.zeros(0)]
        for term in problem.condition_terms:
            if type(term.support) is OnFaces:
                points = probe_points(scope, term, CHECKED_POINTS)
                is_own = np.arange(scope.outputs) % len(problem.fields) == number
                unit = np.outer(is_own, np.ones(points.coords[0].size))
                jets = (
                    {i: level * unit * (not any(i)) for i in term.expression.indices}
                    for level in (0, 1)
                )
                first, second = (
                    np.asarray(term.compiled_values(points, jet, scope.numbers)) for jet in jets
                )
                levels.append(first[first != second] / (first - second)[first != second])
        if (found := np.concat(levels)).size:
            ranges[:, number] = found.min(), found.max()
    return np.tile(ranges, scope.outputs // len(problem.fields))
