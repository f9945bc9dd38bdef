"""Solving and scoring one of `experiments.cases`."""

import importlib
from typing import Any

from jaxpinn.cli.process import prepare
from jaxpinn.solver import solve


def solve_case(case: str, seconds: float, seed: int = 0, **arguments: Any) -> dict[str, Any]:
    """`case` is `module.function`, and `arguments` are that function's."""
    prepare(cache=False)
    module, _, name = case.partition(".")
    stated = getattr(importlib.import_module(f"experiments.cases.{module}"), name)(**arguments)
    solution = solve(stated.problem, time_limit=seconds, seed=seed, **stated.options)
    state = solution.record.state
    fits = [
        f"{name} = {solution.constants[name]:.8g} ± {solution.standard_errors[name]:.2g} "
        f"(true {value:.8g})"
        for name, value in stated.constants.items()
    ]
    return {
        "error": stated.error(solution),
        "estimate": solution.estimated_error,
        "status": solution.status,
        "seconds": solution.seconds,
        "stages": len(state.stages),
        "windows": len(state.partition.networks.cells),
        "weights": solution.snapshot.counts.weights,
        "cells": solution.snapshot.counts.cells,
        "fitted": "; ".join(fits) or None,
    }
