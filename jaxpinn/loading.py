"""`load`: a saved run, checked against the problem and the network that come with it."""

import os
from dataclasses import replace

import flax.linen as nn

from jaxpinn.devices import few_blas_threads, precision
from jaxpinn.errors import InputError
from jaxpinn.identity import (
    describe_network,
    describe_problem,
    is_proven,
    rebuild_recipe,
    rebuild_scope,
    same,
)
from jaxpinn.model import Model
from jaxpinn.networks import MLP
from jaxpinn.problem import Problem
from jaxpinn.problems import CATALOGUE
from jaxpinn.problems.labels import LABELS
from jaxpinn.scope import Scope
from jaxpinn.solution import Solution
from jaxpinn.state import Record
from jaxpinn.training.judgement import judge_afresh
from jaxpinn.training.programs import Programs
from jaxpinn.training.run import Run
from jaxpinn.workdir import read_record


def load(
    path: str | os.PathLike, problem: Problem | None = None, network: nn.Module | None = None
) -> Solution:
    """Read a workdir or a saved solution; this runs no stored code.

    Pass the `problem` if it is your own and has an ansatz (or you want its definitions), and the
    `network` if it is not the built-in MLP. One that does not match is refused.
    """
    record = read_record(path)
    with precision(record.identity["dtype"]):
        if problem is None:
            scope = _saved_scope(record, path)
            return Solution(record, scope, _model(record, scope, network, path))
        problem = problem.for_recipe(record.identity["recipe"])
        described = _checked(record, problem, path)
        model = _model(record, problem.scope, network, path)
        if not is_proven(record.identity["problem"], described):
            record = _judged(record, problem, network, path)
        return Solution(record, problem.scope, model)


def _saved_scope(record: Record, path: str | os.PathLike) -> Scope:
    identity, saved = record.identity, record.identity["problem"]
    if record.outline["builtin"] not in CATALOGUE:
        if record.outline["has_ansatz"]:
            raise InputError(f"{path} needs its problem's ansatz: pass problem= (or --problem).")
        return rebuild_scope(identity)
    problem = CATALOGUE[record.outline["builtin"]](**identity["constants"])
    problem = problem.for_recipe(identity["recipe"]).with_constants(**identity["constants"])
    # Labels are data, which evaluating does not need.
    probes = {k: v for k, v in saved["probes"].items() if not k.startswith(f"{LABELS}[")}
    if not same(
        saved | {"probes": probes, "traces": None}, describe_problem(problem), identity["dtype"]
    ):
        raise _another_problem(path)
    return problem.scope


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
    programs = Programs(problem, recipe, network, gpinn, dtype)
    with few_blas_threads():
        verdict = judge_afresh(Run(programs, identity["seed"], record.state), record.verdict)
    if verdict is None:
        raise _another_problem(path, ": the saved answer does not satisfy it")
    return replace(record, verdict=verdict)


def _another_problem(path: str | os.PathLike, reason: str = "") -> InputError:
    return InputError(f"The problem given is not the one that was solved in {path}{reason}.")


def _model(
    record: Record, scope: Scope, network: nn.Module | None, path: str | os.PathLike
) -> Model:
    identity, mlp = record.identity, record.outline["mlp"]
    if network is None and mlp is None:
        raise InputError(f"{path} was trained with your own network: pass network=.")
    periodic, dtype = tuple(record.outline["periodic"]), identity["dtype"]
    model = Model(network or MLP(**mlp), periodic, scope.outputs, dtype, scope.series)
    if network and not same(mlp or identity["network"], describe_network(model), dtype):
        raise InputError(f"The network given is not the one that was trained in {path}.")
    return model
