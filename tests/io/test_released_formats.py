"""What an earlier release saved must still open."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import orbax.checkpoint as ocp
import pytest
from scipy.special import eval_gegenbauer, eval_legendre

import jaxpinn as jp
from jaxpinn.problems import CATALOGUE
from jaxpinn.recipes import SETTINGS

pytestmark = pytest.mark.usefixtures("no_plots")

PAPER = {"recipe": "paper", "points": 64, "candidates": 200, "budget": 0.02, "loops": 3}
RELEASED = Path(__file__).parent / "released"


def test_format_1_a_solution_of_the_reaction_equation_opens(relative_error):
    solution = jp.load(RELEASED / "format_1")
    x, t = np.meshgrid(np.linspace(0, 2 * np.pi, 41), np.linspace(0, 1, 11))
    start = np.exp(-8 * (x / np.pi - 1) ** 2)
    exact = start / (start + (1 - start) * np.exp(-solution.constants["rho"] * t))
    assert solution.status == "converged" and solution.history
    assert relative_error(solution(x=x, t=t), exact) < 1e-3


def test_format_1_resumes(tmp_path):
    saved = jp.load(shutil.copytree(RELEASED / "format_1", tmp_path / "run"))
    (tmp_path / "run" / "run.json").write_text(json.dumps(saved.record.identity))
    settings = {
        name: saved.record.identity[name] for name in SETTINGS.keys() & saved.record.identity.keys()
    }
    again = jp.solve(jp.problems.reaction(rho=5), workdir=tmp_path / "run", **settings)
    assert again.history == saved.history and again.status == "converged"


def test_format_2_a_fit_in_two_regions_of_a_shape_opens():
    """Δu = 0 in a disk, with a flux of 1 along x through conductivities 1 and then 4."""
    solution = jp.load(RELEASED / "format_2")
    assert solution.constants["k[right]"] == pytest.approx(4, rel=1e-3)
    assert 0 < solution.standard_errors["k[right]"] < 1e-2
    found = solution(x=[-0.5, 0.4, 0.9], y=[0, 0.2, 0.9])
    np.testing.assert_allclose(found, [-0.5, 0.1, np.nan], atol=1e-3)


def test_format_3_a_solution_that_was_finished_in_slabs_opens(relative_error):
    solution = jp.load(RELEASED / "format_3")
    x, t = np.meshgrid(np.linspace(0, 1, 41), np.linspace(0, 1, 31))
    exact = np.sin(np.pi * x) * np.exp(-0.1 * np.pi**2 * t)
    assert solution.status == "converged" and relative_error(solution(x=x, t=t), exact) < 1e-6


def stepped(place):
    walls = [jp.Dirichlet(0, at="boundary")]
    return jp.Problem(
        lambda u_xx, x: u_xx + jnp.where(x > place, 1.0, 0.0), jp.Box(x=(0, 1)), walls
    )


def test_format_4_a_solution_opens_for_its_own_problem_alone(relative_error):
    solution, x = jp.load(RELEASED / "format_4", stepped(0.3)), np.linspace(0, 1)
    exact = x * 0.7**2 / 2 - np.maximum(x - 0.3, 0) ** 2 / 2
    assert solution.status == "converged" and relative_error(solution(x=x), exact) < 1e-3
    with pytest.raises(jp.InputError, match="not the one that was solved"):
        jp.load(RELEASED / "format_4", stepped(0.3001))


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("format_3_unfinished", {}),
        ("format_3_marching", {"windows": 3}),
        ("format_4_unfinished", {"method": "rar_d"}),
        pytest.param("format_3_adam", PAPER, marks=pytest.mark.slow),
    ],
)
def test_an_unfinished_run_goes_on_from_its_network(
    name, settings, plain_heat, heat_error, tmp_path
):
    saved = jp.load(workdir := shutil.copytree(RELEASED / name, tmp_path / "run"))
    solution = jp.solve(plain_heat, workdir=workdir, width=5, depth=2, stop_at=1e-4, **settings)
    count, old = len(saved.history), saved.record.state.partition.cell
    assert saved.status == "interrupted" and solution.history[:count] == saved.history
    assert solution.history[count]["loss"] < 10 * min(old.loss, 1e-3)  # from scratch, about 0.1
    assert heat_error(solution) < (3e-4 if name != "format_3_adam" else 1e-2)
    assert jp.load(workdir).status == solution.status != "interrupted"
    with pytest.raises(jp.InputError, match="no record of its work"):
        jp.solve(plain_heat, replay=solution, width=5, depth=2, **settings)


def test_a_built_in_whose_statement_has_changed_strands_nothing(tmp_path, monkeypatch):
    """Its former ansatz and curriculum stay among its variants."""
    build = CATALOGUE["reaction"]

    def restated(**constants):
        old = build(**constants)
        former = {"ansatz": old.ansatz, "curriculum": old.curriculum}
        new = replace(old, ansatz=None, curriculum={}, variants={"0.1": former})
        new.builtin = "reaction"
        return new

    before = jp.load(workdir := shutil.copytree(RELEASED / "format_1", tmp_path / "run"))
    (workdir / "run.json").write_text(json.dumps(identity := before.record.identity))
    monkeypatch.setitem(CATALOGUE, "reaction", restated)
    settings = {name: identity[name] for name in SETTINGS.keys() & identity.keys()}
    for after in jp.load(workdir), jp.solve(restated(rho=5), workdir=workdir, **settings):
        assert after(x=2.0, t=0.5) == before(x=2.0, t=0.5) and after.status == "converged"


def test_format_5_is_read_as_the_manual_says(heat_error):
    """The slabs of a solution, evaluated with NumPy from the named arrays alone."""
    (folder,) = (RELEASED / "format_5" / "checkpoints").iterdir()
    described = json.loads((folder / "description" / "metadata").read_text())
    arrays = ocp.StandardCheckpointHandler().restore(folder / "arrays")
    width, depth = (described["contents"]["solution"][name] for name in ("width", "depth"))
    low, high, offset, scale, weights, anchor = (
        np.asarray(arrays[f"solution.{name}"])[-1]
        for name in ("low", "high", "offset", "scale", "weights", "anchor")
    )

    def network(flat, point):
        values = 2 * (point - low) / (high - low) - 1
        for layer, outputs in enumerate([width] * depth + [1]):
            matrix, flat = np.split(flat, [(1 + len(values)) * outputs])
            values = np.append(1, values) @ matrix.reshape(-1, outputs)
            values = np.tanh(values) if layer < depth else values
        return values

    tangent = network(anchor + 1e-30j * (weights - anchor), np.array([0.3, 1.0]))
    solution = jp.load(RELEASED / "format_5")
    (by_hand,) = offset + scale * (tangent.real + 1e30 * tangent.imag)
    assert (
        by_hand == pytest.approx(solution(x=0.3, t=1.0), rel=1e-9) and heat_error(solution) < 1e-6
    )


def test_format_6_is_read_as_the_manual_says(heat_error):
    """A cell of the last span, evaluated with NumPy from the named arrays alone."""
    (folder,) = (RELEASED / "format_6" / "checkpoints").iterdir()
    mesh = json.loads((folder / "description" / "metadata").read_text())["contents"]["solution"][
        "mesh"
    ]
    arrays = ocp.StandardCheckpointHandler().restore(folder / "arrays")
    (centre, half), (weights,) = (
        np.asarray(arrays[f"solution.{n}"])[-1] for n in ("frames", "weights")
    )
    degrees = np.array([(n - k, k) for n in range(mesh["degree"] + 1) for k in range(n + 1)])
    units = np.prod(np.sqrt(2 * degrees + 1) * eval_legendre(degrees, [0.3, -0.6]), axis=1)
    solution, (x, t) = jp.load(RELEASED / "format_6"), centre + half * [0.3, -0.6]
    assert solution(x=x, t=t) == pytest.approx(weights @ units, rel=1e-12)
    assert solution.status == "converged" and heat_error(solution) < 1e-6


def test_format_8_is_read_as_the_manual_says():
    """A superposition for Poisson's equation in four dimensions, evaluated with NumPy alone."""
    (folder,) = (RELEASED / "format_8" / "checkpoints").iterdir()
    contents = json.loads((folder / "description" / "metadata").read_text())["contents"]
    width, sums, degree = (contents["solution"][name] for name in ("width", "sums", "degree"))
    arrays = ocp.StandardCheckpointHandler().restore(folder / "arrays")
    offset, scale, flat = (
        np.asarray(arrays[f"solution.{n}"])[0] for n in ("offset", "scale", "weights")
    )
    shapes = [(2 + sums, width), (1 + width, width), (1 + width, 1), (1 + sums,)]
    shapes += [(1 + degree, 4), (degree, sums, 4), (2, 4)]
    parts = np.split(flat, np.cumsum([np.prod(shape) for shape in shapes])[:-1])
    *layers, linear, factors, inner, pairs = map(np.reshape, parts, shapes)

    x, orders = np.array([0.1, 0.5, 0.7, 0.9]), np.c_[: degree + 1]
    alpha = 1 / (2 * np.square(contents["outline"]["spreads"])) - 1
    squares = alpha / (orders + alpha) * eval_gegenbauer(orders, alpha, 1)
    units = eval_gegenbauer(orders, alpha, 2 * x - 1) / np.sqrt(squares)
    z = np.append(
        np.prod(1 + (factors * units).sum(axis=0) / 2), np.einsum("nki,ni->k", inner, units[1:]) / 2
    )
    z[1] += sum(row @ (units[1] * np.roll(units[1], -s)) for s, row in enumerate(pairs, 1)) / 4
    values = z
    for number, layer in enumerate(layers):
        values = np.append(1, np.tanh(values) if number else values) @ layer
    solution = jp.load(RELEASED / "format_8")
    assert solution(x=x) == pytest.approx((offset + scale * (values + linear @ z))[0], rel=1e-12)
    assert solution(x=x) == pytest.approx(np.sin(np.pi / 2 * x).sum(), rel=1e-3)


def test_format_7_a_fit_on_a_mesh_with_a_break_opens():
    """u_t + k u is a step at t = 0.7, and k = 1.5 was fitted to 40 readings with noise of 0.01."""
    solution, t = jp.load(RELEASED / "format_7"), np.linspace(0, 2)
    k, error = solution.constants["k"], solution.standard_errors["k"]
    assert solution.status == "converged" and abs(k - 1.5) < 2 * error < 0.02
    assert solution.covariance["k"]["k"] == pytest.approx(error**2)
    exact = np.exp(-k * t) + (1 - np.exp(-k * (t - 0.7).clip(0))) / k
    np.testing.assert_allclose(solution(t=t), exact, atol=1e-8)
