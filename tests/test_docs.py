"""The code of the README, the manual and the notebooks runs."""

import json
import re
from functools import partial
from pathlib import Path

import nbformat
import numpy as np
import pytest
from nbclient import NotebookClient

import jaxpinn as jp

ROOT = Path(__file__).parents[1]
TAUGHT = {"tutorial", "solving"}  # these run as they are written
PAGES = [
    page
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    if "```python" in page.read_text("utf-8") and page.stem not in TAUGHT
]
TINY = {"width": 5, "depth": 1, "points": 64, "gauss_newton_steps": 3, "loops": 1}
NOTEBOOKS = {
    "stiff_methods": f"methods, rho, settings = ['ced_rard'], 3, {TINY}",
    "pinn_or_gpinn": f"counts, settings = [15], {TINY}; del settings['points']",
    "inverse_problem": f"settings = {TINY | {'adaptive': False}}",
}


def blocks(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


def run(page):
    names = {}
    for block in blocks(page):
        exec(block, names)
    return names


def test_the_tutorial_gives_what_it_says(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    found = run(ROOT / "docs" / "tutorial.md")
    solution, hotter, fit = found["solution"], found["hotter"], found["fit"]
    assert {solution.status, hotter.status, fit.status} == {"converged"}
    assert found["error"] < 1e-6
    gradient = 800 * np.pi * np.exp(-1.2e-3 * np.pi**2 * 60)
    assert [found["gradient"], found["loss"]] == pytest.approx([gradient, 90 * gradient], rel=1e-4)
    assert hotter(x=0.05, t=120) - solution(x=0.05, t=120) > 1
    assert abs(fit.constants["kappa"] - 1.2e-5) < fit.standard_errors["kappa"] < 1e-7
    assert found["again"](x=0.05, t=60) == solution(x=0.05, t=60)


def test_the_guides_sweep_follows_the_boundary_layer(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    slopes = run(ROOT / "docs" / "solving.md")["slopes"]
    exact = [-1 / (eps * np.expm1(-1 / eps)) for eps in (0.1, 0.03, 0.01)]
    assert list(slopes.values()) == pytest.approx(exact, rel=1e-6)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_page_runs_to_a_rough_accuracy(page, monkeypatch, tmp_path):
    monkeypatch.setattr(jp, "solve", partial(jp.solve, stop_at=1e-2), False)
    monkeypatch.chdir(tmp_path)
    assert run(page).keys() - {"__builtins__"}


@pytest.mark.parametrize(
    "name",
    [pytest.param(n, marks=pytest.mark.slow) if n != "stiff_methods" else n for n in NOTEBOOKS],
)
def test_a_notebook_runs_and_shows_a_plot(name, tmp_path):
    notebook = nbformat.read(ROOT / "docs" / "notebooks" / f"{name}.ipynb", 4)
    (budget,) = [cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", ())]
    budget.source = NOTEBOOKS[name]
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert any("image/png" in output.get("data", ()) for output in outputs)
    assert not [output for output in outputs if "Warning" in output.get("text", "")]


def test_an_optimiser_and_a_sampler_come_from_the_users_own_file(
    heat, lean_jaxpinn, heat_file, tmp_path
):
    (own := tmp_path / "own.py").write_text(
        "".join(blocks(ROOT / "docs" / "extending.md")[:2]), "utf-8"
    )
    flags = [f"--{name}={value}" for name, value in TINY.items()]
    flags += [
        f"--problem={heat_file}:problem",
        f"--workdir={tmp_path / 'run'}",
        "--noadaptive",
        "--method=rar_g",
    ]
    job = lean_jaxpinn(
        "solve",
        *flags,
        f"--optimiser={own}:sgd",
        f"--sampler={own}:early",
        "--budget=0.002",
        "--renewed=0",
        "--added=40",
    )
    assert (job.communicate()[1], job.returncode)[1] == 0
    solution = jp.load(tmp_path / "run", heat)
    assert [entry["optimiser"] for entry in solution.history] == ["sgd", "sgd"]
    assert solution.record.state.partition.cell.interior[1, 64:].max() < 0.5


def test_the_manual_names_every_field_of_format_5():
    (folder,) = (ROOT / "tests/io/released/format_5/checkpoints").iterdir()
    described = json.loads((folder / "description" / "metadata").read_text())
    manual = (ROOT / "docs" / "format.md").read_text("utf-8")
    training = described["contents"]["training"]
    parts = described, described["contents"], training, training["strategy"], training["account"]
    assert not [name for part in parts for name in part if f"`{name}`" not in manual]
