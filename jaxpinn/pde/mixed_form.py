"""A flux that jumps as it is written, made a field of its own.

The derivative of k u_x, where k jumps, has a spike that no point sees. With q as a field, q − k u_x
is a further equation with no derivative of k, and q is continuous from cell to cell.
"""

import inspect
from dataclasses import replace
from typing import Any

import jax

from jaxpinn.autodiff.functions import UserFunction
from jaxpinn.autodiff.tracing import dependence
from jaxpinn.backend.devices import precision
from jaxpinn.pde.fields import Fields
from jaxpinn.pde.problem import Problem
from jaxpinn.pde.scope import REGION, Scope

DEFINED = "AsDefined"  # after a flux's name, for the definition that it is to equal


@precision("float64")
def mixed(problem: Problem) -> Problem:
    """The problem itself if it differentiates no such definition."""
    named = {name for name, _ in problem.interior.expression.differentiates}
    fluxes = [
        name for name in problem.definitions if name in named and _may_jump(problem.scope, name)
    ]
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


def _may_jump(scope: Scope, name: str) -> bool:
    """With a coordinate or a field, and not only with a constant or the region."""
    expression = scope.lookup(name)
    point = scope.blank_point(expression, [REGION])
    varies = jax.tree.map(lambda _: True, point)._replace(
        columns=dict.fromkeys(point.columns, False), constants=dict.fromkeys(point.constants, False)
    )
    labels = [flag or None for flag in jax.tree.leaves(varies)]
    reads = dependence.together(
        dependence.reads(jax.make_jaxpr(expression.evaluate)(point), labels)
    )
    return bool(reads.abruptly) and any(field in scope.fields for field, _ in expression.reads)
