"""The worked examples give what the manual says."""

import runpy
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.mark.slow
def test_a_flows_viscosity_and_pressure_are_recovered(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    found = runpy.run_path(EXAMPLES / "flow_from_velocities.py")
    solution = found["solution"]
    assert solution.status == "converged" and "p is free" in solution.message
    assert abs(solution.constants["nu"] - 0.1) < 3 * solution.standard_errors["nu"] < 0.01
    assert found["error"] < 0.1 and (tmp_path / "pressure.png").exists()
