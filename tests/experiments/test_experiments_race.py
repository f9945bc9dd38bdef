"""The race and the ablation: their statements, their classical solvers and their tables."""

import inspect
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from experiments.cases import planes
from experiments.contestants import classical, statements
from experiments.contestants.statements import STATEMENTS, TRUTH
from experiments.harness.standings import leads_table, times_table
from experiments.probes.ablation import without
from jaxpinn import solve

EDGE = np.linspace(0.05, 0.95, 7)


@pytest.mark.parametrize(
    ("name", "case"),
    [("allen_cahn", planes.phase_fronts), ("corner", planes.corner), ("cavity", planes.cavity)],
)
def test_the_peers_have_the_equation_that_jaxpinn_has(name, case):
    def call(equation):
        return np.ravel(equation(*map(given.get, inspect.signature(equation).parameters)))

    problem, rng = case().problem, np.random.default_rng(0)
    names = [field + axes for field in "uvp" for axes in ("", "_t", "_x", "_y", "_xx", "_yy")]
    given = dict(zip(names, rng.normal(size=len(names)), strict=True)) | problem.constants
    given |= {f"{field}_laplacian": given[f"{field}_xx"] + given[f"{field}_yy"] for field in "uv"}
    assert call(STATEMENTS[name].equation) == pytest.approx(call(problem.equation))


@pytest.mark.parametrize(
    ("name", "point", "values"),
    [
        ("burgers", (EDGE, 0), [-np.sin(np.pi * EDGE)]),
        ("burgers", (-1, EDGE), [0]),
        ("corner", (0, EDGE), [0]),
        ("corner", (EDGE, 0), [0]),
        ("cavity", (EDGE, 1), [1, 0]),
        ("cavity", (EDGE, 0), [0, 0]),
        ("cavity", (1, EDGE), [0, 0]),
    ],
)
def test_an_ansatz_meets_its_condition_whatever_the_network_gives(name, point, values):
    fields = STATEMENTS[name].ansatz(np, [3.0, -2.0, 5.0], *point)
    for found, wanted in zip(fields, values, strict=False):
        assert found == pytest.approx(wanted, abs=1e-14)


def test_a_residual_gets_each_derivative_and_each_fitted_constant_by_its_name():
    jet = {(): 2.0, (0,): 3.0, (0, 0): 5.0, (1,): 7.0}
    residuals = STATEMENTS["fit"].residuals(np, (0, 0), lambda _, *axes: jet[axes], np.log([4, 10]))
    assert residuals == pytest.approx([7 + 2 * 2 * 3 - 0.1 * 5])
    assert statements.constants_error(TRUTH | {"a": 1.01}) == pytest.approx(0.01)


@pytest.mark.parametrize("problem", ["burgers", "fit"])
def test_a_classical_solver_stops_at_the_first_resolution_that_meets_the_goal(problem, tmp_path):
    classical.save_reference(problem, reference := str(tmp_path / "reference.npz"))
    *coarse, last = (error for _, error in classical.race(problem, reference, 60, 1e-3)["curve"])
    assert last <= 1e-3 < min(coarse)


def test_the_tables_show_who_reached_what_and_survive_a_failed_run():
    race = {
        "jaxpinn": {"curve": [(2.0, 5e-5), (4.0, 1e-7)]},
        "DeepXDE": {"error": np.nan, "curve": [(1.0, np.nan)]},
        "jinns": {"error": 1e-4, "curve": [(20.0, 1e-3), (40.0, 9e-5), (60.0, 1e-4)]},
        "Classical": {},
    }
    times = [list(row.values())[2:] for row in times_table({"Burgers": race}, 60).rows]
    assert times == [[2, 4, 1e-7], [None] * 3, [20, None, 9e-5], [None] * 3]
    (lead,) = leads_table({"Burgers": race}).rows
    assert list(lead.values()) == ["Burgers", "jinns", 1e-4, 40, 2, 20, 10]


@pytest.mark.slow
def test_without_marking_all_cells_have_one_size():
    with without("even_halving") as settings:
        solution = solve(planes.corner().problem, stop_at=1e-3, **settings)
    mesh = solution.snapshot.sheets[0].mesh
    assert len(mesh) > 3 and len(np.unique(mesh.tree.sides[mesh.leaves], axis=0)) == 1


@pytest.mark.slow
def test_the_ablation_writes_its_table_and_its_picture(tmp_path):
    flags = f"--output={tmp_path}", "--problems=corner", "--seconds=3"
    command = [sys.executable, "-m", "experiments.ablation", *flags]
    report = subprocess.check_output(command, cwd=Path(__file__).parents[2], text=True)
    assert "| `corner` | Marking by the residual |" in report
    assert (tmp_path / "ablation.png").exists()
