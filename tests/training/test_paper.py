"""The eight methods against Algorithms 1 to 4."""

import contextlib
import dataclasses
import math
from itertools import pairwise

import jax
import numpy as np
import pytest

import jaxpinn as jp
from jaxpinn.methods import METHODS, scaled_loops
from jaxpinn.recipes import resolve
from jaxpinn.training.paper import curriculum
from jaxpinn.training.refining import reject_stage

LOGISTIC = jp.Problem(
    lambda u, u_t, rho: u_t - rho * u * (1 - u),
    jp.Box(t=(0, 1)),
    constants={"rho": 4},
    curriculum={"rho": [1, 2]},
    ansatz=lambda u, t: 0.2 + t * u,
)
GROWING = {
    "optimiser": "adam", "adam_steps": 20, "loop_adam_steps": 2, "depth": 1,
    "loops": 4, "min_loops": 2, "max_loops": 9, "added": 3, "renewed": 0.0, "candidates": 200,
}  # fmt: skip


def finish(run, until=lambda: False):
    work, result = curriculum(run), None
    with contextlib.suppress(StopIteration):
        while not until():
            job = work.send(result)
            result = jax.device_get(job.alone(*job.arguments))
            run.budget.clock.charge(job.cost, int(result[-1]))
    return run.state


@pytest.mark.parametrize(
    ("ratio", "alpha", "loops"),
    [(1, 1, 50), (1.37, 1, 68), (0.5, 1, 25), (1.21, 0.5, 55), (9, 1, 100), (0.01, 1, 10),
     (1e300, 3, 100), (math.nan, 1, 50)],
)  # fmt: skip
def test_the_loop_count_rule(ratio, alpha, loops):
    assert scaled_loops(50, ratio, alpha, 10, 100) == loops


@pytest.mark.parametrize("name", METHODS)
def test_a_method_makes_its_three_choices(start_run, name):
    run = start_run(LOGISTIC, method=name, **GROWING)
    initial, stages = run.state.partition.cell.interior.copy(), finish(run).stages
    assert [s.constants["rho"] for s in stages] == ([1, 2, 4] if name.startswith("ce") else [4])
    expected = [4 * ("rar" in name)] * len(stages)
    if name.startswith("ced"):
        ratios = [b.mean_residual / a.mean_residual for a, b in pairwise(stages)]
        expected[1:] = [min(max(round(4 * ratio), 2), 9) for ratio in ratios]
        assert expected != [4, 4, 4]
    assert [stage.loops for stage in stages] == expected
    assert run.state.account.steps == 20 * len(stages) + 2 * sum(expected)
    assert run.state.partition.cell.interior.shape[1] == 48 + 3 * sum(expected)
    np.testing.assert_array_equal(run.state.partition.cell.interior[:, :48], initial)


@pytest.mark.parametrize(
    ("method", "loss"), [("ced_rarg", 0.15142087026470735), ("ce_rard", 0.15655477932150608)]
)
def test_the_paper_recipe_gives_the_results_of_0_4_0(method, loss):
    sizes = {"width": 6, "depth": 2, "points": 64, "candidates": 300, "loops": 2}
    settings = {"recipe": "paper", "optimiser": "adam", "budget": 0.002, "method": method}
    solution = jp.solve(LOGISTIC, **sizes, **settings)
    assert solution.history[-1]["loss"] == pytest.approx(loss, rel=1e-9)


def test_a_ratio_adds_a_share_of_the_current_set(start_run):
    run = start_run(LOGISTIC, method="rar_g", **GROWING | {"added": 0, "ratio": 0.25, "points": 64})
    finish(run)
    assert [entry["points"] for entry in run.state.history] == [64, 80, 100, 125, 156]


def test_a_bounded_set_renews_its_oldest_points(start_run):
    run = start_run(LOGISTIC, method="rar_d", **GROWING | {"renewed": 0.5, "added": 10})
    initial = run.state.partition.cell.interior.copy()
    finish(run)
    assert (run.state.partition.cell.interior == initial).tolist() == [[False] * 24 + [True] * 24]


def test_stages_and_refinements_do_not_recompile(start_run, caplog):
    run = start_run(LOGISTIC, method="ce_rard", **GROWING | {"loops": 12, "added": 4})
    with jax.log_compiles():
        finish(run)
    compiled = [record for record in caplog.records if record.getMessage().startswith("Compiling")]
    assert run.state.partition.cell.interior.shape[1] == 48 + 36 * 4
    assert 0 < len(compiled) <= 3 * 4  # start, descend and select, for each of four buffer sizes


def test_the_paper_recipe_is_the_papers_protocol():
    paper = resolve("paper", {}, {})
    assert (paper.depth, paper.width, paper.points, paper.loops) == (3, 64, 5000, 50)
    assert paper.phases(in_loop=False) == [("adam", 15_000), ("lbfgs", 15_000)]
    scaled = resolve("paper", {}, {"budget": 0.05})
    assert scaled.phases(in_loop=True) == [("adam", 50), ("lbfgs", 50)]
    assert (scaled.loops, scaled.selected(9000)) == (50, 25)
    assert resolve("paper", {}, {"ratio": 0.005}).selected(9000) == 45


def test_a_stage_that_is_given_up_is_replaced_by_one_half_as_far(start_run):
    problem = dataclasses.replace(LOGISTIC, constants={"rho": 32}, curriculum={"rho": [1, 2]})
    run = start_run(problem, method="ce_vanilla", **GROWING)
    finish(run, until=lambda: run.at_target)
    reject_stage(run)
    np.testing.assert_array_equal(
        run.state.partition.cell.params, run.state.stages[-2].snapshot.params[0]
    )
    assert [stage.constants["rho"] for stage in run.state.stages] == pytest.approx([1, 2, 8])
