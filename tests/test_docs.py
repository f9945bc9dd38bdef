"""The code of the README, the manual and the notebooks runs."""

import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

import jaxpinn as jp
from jaxpinn import optimisers, plugins, recipes, samplers
from jaxpinn.methods import METHODS, Method

ROOT = Path(__file__).parents[1]
PAGES = [
    page
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    if "```python" in page.read_text("utf-8")
]
TINY = {"width": 5, "depth": 1, "points": 64, "gauss_newton_steps": 3, "loops": 1}
NOTEBOOKS = {
    "stiff_methods": f"methods, rho, settings = ['ced_rard'], 3, {TINY}",
    "pinn_or_gpinn": f"counts, settings = [15], {TINY}; del settings['points']",
    "inverse_problem": f"settings = {TINY | {'adaptive': False}}",
}


def blocks(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_page_runs_on_a_small_budget(page, monkeypatch, tmp_path):
    solve = jp.solve
    monkeypatch.setattr(jp, "solve", lambda p, **k: solve(p, **k | TINY, adaptive=False), False)
    monkeypatch.chdir(tmp_path)
    names = {}
    for block in blocks(page):
        exec(block, names)
    assert names.keys() - {"__builtins__"}


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_a_notebook_runs_and_shows_a_plot(name, tmp_path):
    notebook = nbformat.read(ROOT / "docs" / "notebooks" / f"{name}.ipynb", 4)
    (budget,) = [cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", ())]
    budget.source = NOTEBOOKS[name]
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert any("image/png" in output.get("data", ()) for output in outputs)
    assert not [output for output in outputs if "Warning" in output.get("text", "")]


def test_one_file_adds_an_optimiser_and_one_a_sampler(heat, tmp_path, monkeypatch):
    files = blocks(ROOT / "docs" / "architecture.md")
    for package, name, text in zip((optimisers, samplers), ("sgd", "early"), files, strict=True):
        (tmp_path / f"{name}.py").write_text(text, "utf-8")
        monkeypatch.setattr(package, "__path__", [*package.__path__, str(tmp_path)])
    assert {"adam", "greedy"} <= {*plugins.names("optimisers"), *plugins.names("samplers")}
    monkeypatch.setitem(recipes.OPTIMISERS, "sgd", ("sgd",))  # as finding the files would
    monkeypatch.setitem(METHODS, "early", Method(False, "early"))
    solution = jp.solve(heat, optimiser="sgd", method="early", budget=0.002, adaptive=False, **TINY)
    assert [entry["optimiser"] for entry in solution.history] == ["sgd", "sgd"]
