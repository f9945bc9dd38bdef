"""What a workdir holds in place of a problem's code: digests of its traces, and probe values."""

from collections.abc import Mapping, Sequence
from typing import Any

import jax
import numpy as np

from jaxpinn.autodiff.tracing import digests
from jaxpinn.backend.devices import precision
from jaxpinn.pde.conditions import Condition, Dirichlet, Integral, Interface, Neumann, Periodic
from jaxpinn.pde.probing import PROBES, probe, probe_points
from jaxpinn.pde.problem import Problem
from jaxpinn.pde.scope import Scope
from jaxpinn.pde.supports import Measured
from jaxpinn.pde.tabulated import Table
from jaxpinn.pde.terms import Term

STATED_BY_ATTRIBUTES = Condition, Dirichlet, Neumann, Integral, Interface, Periodic


@precision("float64")
def traces(problem: Problem) -> dict[str, Any] | None:
    """A digest of all that the problem computes, and one of its numbers and data alone.

    Only the first can change with the version of JAX. None if a function cannot be seen into.
    """
    reader = _Reader(problem.scope)
    try:
        functions, *conditions = reader.parts(problem)
    except digests.OpaqueError:
        return None
    return {
        "jax": jax.__version__,
        "whole": digests.digest(functions, sorted(map(digests.digest, conditions))),
        "numbers": digests.digest(sorted(reader.numbers)),
    }


@precision("float64")
def of_terms(problem: Problem) -> str | None:
    """A stricter digest, of the terms with their names and in their order."""
    reader, terms = _Reader(problem.scope), problem.terms
    readings = [each for term in terms for each in term.support.readings]
    forms = [(each.arguments, each.recording.keys) for each in problem.scope.functions.values()]
    try:
        read = reader.parts(problem), reader.read([each.sigma for each in readings])
    except digests.OpaqueError:
        return None
    return digests.digest(read, forms, [term.names for term in terms])


def probes(problem: Problem) -> dict[str, list[float]]:
    """Sums of each term's residuals at a few points, for a made-up jet."""
    scope, fields = problem.scope, problem.field_values
    prints = {"fields": probe(scope, fields, probe_points(scope, fields))}
    for term in problem.terms:
        points = probe_points(scope, term)
        parts = np.array_split(probe(scope, term, points), PROBES, axis=-1)
        sums = [*(part.sum(axis=-1) for part in parts), points.coords.sum(axis=-1)[:, :2]]
        prints[", ".join(term.names)] = np.concatenate(sums, axis=None)
    return {name: np.nan_to_num(values).ravel().tolist() for name, values in prints.items()}


class _Reader:
    """Turns the parts of a statement into text, and gathers their numbers on the way."""

    def __init__(self, scope: Scope) -> None:
        self.scope, self.numbers = scope, set[str]()

    def parts(self, problem: Problem) -> list[Any]:
        """Its functions, and then each condition."""
        functions = self.read([problem.equation, problem.definitions, problem.ansatz])
        named = problem.named_conditions().values()
        return [functions, *map(self.condition, named, problem.condition_terms)]

    def condition(self, condition: Any, term: Term) -> Any:
        if isinstance(term.support, Measured):
            return self.read([term.support.points.coords, term.support.points.columns])
        if type(condition) not in STATED_BY_ATTRIBUTES:
            raise digests.OpaqueError
        return type(condition).__name__, self.read(vars(condition))

    def read(self, part: Any) -> Any:
        if part is None or isinstance(part, str):
            return part and str(part)
        if isinstance(part, Table):
            self.numbers.add(number := part.on(self.scope.domain).digest)
            return number
        if callable(part):
            function = self.scope.functions[id(part)]
            jaxpr = function.recording.jaxpr
            self.numbers.update(digests.of_numbers(jaxpr))
            return digests.of_results(jaxpr, function.arguments)
        if isinstance(part, Mapping):
            return [(str(key), self.read(part[key])) for key in sorted(part)]
        if isinstance(part, Sequence):
            return [self.read(item) for item in part]
        self.numbers.add(number := digests.of_array(part))
        return number
