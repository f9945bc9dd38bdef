"""`load`: a saved run, checked against the problem and the network that come with it."""

import math
import os
from dataclasses import replace

import flax.linen as nn

from jaxpinn.backend.devices import few_blas_threads, precision
from jaxpinn.errors import InputError
from jaxpinn.io.identity import (
    describe_network,
    describe_problem,
    is_proven,
    rebuild_recipe,
    rebuild_scope,
    same,
)
from jaxpinn.io.workdir import read_record
from jaxpinn.loss.space import Setup
from jaxpinn.models.model import Model
from jaxpinn.models.networks import MLP
from jaxpinn.pde.mixed_form import mixed
from jaxpinn.pde.problem import Problem
from jaxpinn.pde.scope import Scope
from jaxpinn.problems import CATALOGUE
from jaxpinn.solution import Solution
from jaxpinn.training.answers import judge_stored
from jaxpinn.training.budget import Budget, Clock
from jaxpinn.training.options import TOLERANCE
from jaxpinn.training.run import Run
from jaxpinn.training.state import Record


def load(
    path: str | os.PathLike, problem: Problem | None = None, network: nn.Module | None = None
) -> Solution:
    """Read a workdir or a saved solution; this runs no stored code.

    Pass the `problem` if it is your own and has an ansatz (or you want its definitions or its
    readings), and the `network` if it is not the built-in MLP. One that does not match is refused.
    """
    record = read_record(path)
    with precision(record.identity["dtype"]):
        if problem is None:
            scope = _saved_scope(record, path)
            return Solution(record, scope, _model(record, scope, network, path))
        problem = _as_saved(record, problem)
        described = _checked(record, problem, path)
        model = _model(record, problem.scope, network, path)
        if not is_proven(record.identity["problem"], described):
            record = _judged(record, problem, network, path)
        return Solution(record, problem.scope, model, problem.condition_terms)


def _saved_scope(record: Record, path: str | os.PathLike) -> Scope:
    """Evaluating needs only the ansatz, so the rest of a built-in's statement may have changed."""
    identity, build = record.identity, CATALOGUE.get(record.outline["builtin"])
    saved = _functions(identity["problem"])
    for stated in build(**identity["constants"]).statements(identity["recipe"]) if build else ():
        problem = stated.with_constants(**identity["constants"])
        if same(saved, _functions(describe_problem(problem)), identity["dtype"]):
            return problem.scope
    if record.outline["has_ansatz"]:
        raise InputError(f"{path} needs its problem's ansatz: pass problem= (or --problem).")
    return rebuild_scope(identity)


def _functions(described: dict) -> dict:
    """The part of a problem's description that turns a network into its fields."""
    return described | {"probes": {"fields": described["probes"]["fields"]}, "traces": None}


def _as_saved(record: Record, problem: Problem) -> Problem:
    identity = record.identity
    first, *others = problem.statements(identity["recipe"])
    fluxes = identity["problem"].get("fluxes", ())
    for stated in first, *others, *[mixed(first, fluxes)] * bool(fluxes):
        if same(identity["problem"], describe_problem(stated), identity["dtype"]):
            return stated
    return first


def _checked(record: Record, problem: Problem, path: str | os.PathLike) -> dict:
    identity, described = record.identity, describe_problem(problem)
    for name, value in identity["constants"].items():
        if (given := problem.scope.numbers.get(name, value)) != value:
            raise _another_problem(
                path,
                f": {name} was {value!r} and is now {given!r}. If you mean the saved one, pass "
                f"problem.with_constants({name}={value!r})",
            )
    names_agree = problem.scope.numbers.keys() == identity["constants"].keys()
    if not (names_agree and same(identity["problem"], described, identity["dtype"])):
        raise _another_problem(path)
    return described


def _judged(
    record: Record, problem: Problem, network: nn.Module | None, path: str | os.PathLike
) -> Record:
    identity = record.identity
    if network is None and identity["network"] is not None:
        network = MLP(**record.outline["mlp"])
    recipe, gpinn, dtype = rebuild_recipe(identity), identity["gpinn"], identity["dtype"]
    setup = Setup(problem, recipe, network, gpinn, dtype)
    budget = Budget(Clock(math.inf), record.state.account)
    with few_blas_threads():
        run = Run(setup, record.state, budget, record.verdict.tolerance or TOLERANCE)
        if not judge_stored(run, strictly=False):
            raise _another_problem(path, ": the saved answer does not satisfy it")
    answer, was_judged = record.state.answer, bool(record.verdict.residuals)
    return replace(record, verdict=answer.verdict) if answer and was_judged else record


def _another_problem(path: str | os.PathLike, reason: str = "") -> InputError:
    return InputError(f"The problem given is not the one that was solved in {path}{reason}.")


def _model(
    record: Record, scope: Scope, network: nn.Module | None, path: str | os.PathLike
) -> Model:
    identity, mlp = record.identity, record.outline["mlp"]
    if network is None and mlp is None:
        raise InputError(f"{path} was trained with your own network: pass network=.")
    periodic, dtype = tuple(record.outline["periodic"]), identity["dtype"]
    spreads = tuple(record.outline.get("spreads", ()))
    model = Model(network or MLP(**mlp), periodic, scope.outputs, dtype, scope.series, spreads)
    if network and not same(mlp or identity["network"], describe_network(model), dtype):
        raise InputError(f"The network given is not the one that was trained in {path}.")
    return model
