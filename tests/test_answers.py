"""Evaluating, integrating, drawing and exporting answers, against closed forms."""

import inspect

import jax
import jax.numpy as jnp
import meshio
import numpy as np
import pytest
from numpy import pi
from PIL import Image
from scipy.integrate import quad

import jaxpinn as jp
from jaxpinn.cli import main
from jaxpinn.plots.losses import loss_figure

PLATE = jp.Box(x=(-1, 2), y=(-1, 1)) - jp.Ball(0.3, x=0, y=0).named("hole")
TIMES, RNG = np.linspace(0, 1, 11), np.random.default_rng(0)
X, Y = RNG.uniform([[-1], [-1]], [[2], [1]], (2, 3000))
IN_HOLE = np.hypot(X, Y) < 0.297


def exact_heat(x, t):
    return np.sin(pi * x) * np.exp(-0.1 * pi**2 * t)


@pytest.fixture(scope="module")
def rod(plain_heat):
    """A march of several sheets."""
    return jp.solve(plain_heat, cells="always", stop_at=1e-7)


@pytest.fixture(scope="module")
def plate(tmp_path_factory):
    """u = log r, as it is loaded."""
    wall = jp.Dirichlet(lambda x, y: jnp.log(jnp.hypot(x, y)), at="boundary")
    problem = jp.Problem(lambda u_laplacian: u_laplacian, PLATE, wall, constants={"k": 3})
    jp.solve(problem, stop_at=1e-5).save(folder := tmp_path_factory.mktemp("plate"))
    solution = jp.load(folder)
    solution.folder = folder
    return solution


@pytest.fixture(scope="module")
def fit(tmp_path_factory):
    """A decay, from more readings than are drawn."""
    t = RNG.uniform(0, 2, 3000)
    data = jp.Data({"t": t, "u": np.exp(-t) + 0.01 * RNG.normal(size=len(t))}, sigma=0.01)
    conditions, rate = [jp.Dirichlet(1, at={"t": 0}), data], {"a": jp.Unknown(0.8)}
    problem = jp.Problem(
        lambda u, u_t, a: u_t + a * u, jp.Box(t=(0, 2)), conditions, constants=rate
    )
    jp.solve(problem, stop_at=1e-4).save(folder := tmp_path_factory.mktemp("fit"))
    return jp.load(folder, problem)


def test_a_function_is_evaluated_as_it_is_now(plate):
    for power in 1, 2:
        found = plate(lambda k, u_x, u_y: k * (u_x**2 + u_y**2) ** power, x=X, y=Y)  # noqa: B023
        assert np.isnan(found[IN_HOLE]).all()
        assert np.nanmax(np.abs(found * (X**2 + Y**2) ** power / 3 - 1)) < 1e-2
    assert not plate.scope.functions


def test_integrals_around_a_hole(plate):
    assert plate.integrate(lambda k, u_n: k * u_n, at="hole") == pytest.approx(-6 * pi, 1e-4)
    assert plate.integrate(lambda: 1) == pytest.approx(6 - 0.09 * pi, 1e-9)
    assert plate.integrate("u_x", at={"x": 0.5}) == pytest.approx(2 * np.arctan(2), 1e-5)
    with pytest.warns(UserWarning, match="only known to"):
        plate.integrate(lambda y: 1 / (y + 1), at={"x": 2})


def test_integrals_at_many_times_and_over_time(rod, fit):
    peaks = exact_heat(0.5, TIMES)
    np.testing.assert_allclose(rod.integrate("u", t=TIMES), 2 / pi * peaks, 1e-8)
    np.testing.assert_allclose(rod.integrate("u_n", at="boundary", t=TIMES), -2 * pi * peaks, 1e-6)
    assert rod.integrate(at={"t": 0}) == pytest.approx(2 / pi, 1e-8)
    lost = rod.integrate(lambda k, u_n: -k * u_n, at={"x": 1, "t": (0, 0.5)})
    assert lost == pytest.approx((1 - exact_heat(0.5, 0.5)) / pi, 1e-7)
    rate = fit.constants["a"]
    assert fit.integrate() == pytest.approx((1 - np.exp(-2 * rate)) / rate, 1e-6)


def test_the_jax_function_has_the_callers_precision(rod, plate):
    u, x = rod.function("u"), np.linspace(0.1, 0.9, 11)
    assert list(inspect.signature(u).parameters) == ["x", "t"]
    curvature = jax.jit(jax.vmap(jax.grad(jax.grad(u))))(x, TIMES)
    assert curvature.dtype == np.float32 and not jax.config.jax_enable_x64
    np.testing.assert_allclose(curvature, -(pi**2) * exact_heat(x, TIMES), 1e-5)
    with jax.enable_x64():
        found = np.asarray(jax.jit(plate.function())(y=Y, x=np.append(X[1:], 2.1)))
    assert np.isnan(found[-1]) and found.dtype == np.float64
    np.testing.assert_allclose(found[:-1], plate(x=X[1:], y=Y[:-1]), 0, 1e-13)


def test_an_answer_starts_another_problem(rod):
    conditions = [jp.Dirichlet(0, at="boundary"), jp.Dirichlet(rod.function(t=1), at={"t": 0})]
    later = jp.solve(
        jp.Problem(lambda u_t, u_xx: u_t - 0.1 * u_xx, rod.domain, conditions), stop_at=1e-7
    )
    assert later.status == "converged" and "cells" in later.history[-1]
    np.testing.assert_allclose(later(x=0.3, t=TIMES), exact_heat(0.3, 1 + TIMES), 1e-8)


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda s: s(3, x=0, t=0), "A quantity is a name"),
        (lambda s: s(lambda u_y: u_y, x=0, t=0), "Unknown name 'u_y'"),
        (lambda s: s(lambda u: (u, u), x=0, t=0), "must return one number"),
        (lambda s: s.function("u_n"), "needs a boundary"),
        (lambda s: s.function(t=2), "outside"),
        (lambda s: s.function()(0.5), "missing a required argument: 't'"),
        (lambda s: s.integrate("u"), "Give t="),
        (lambda s: s.integrate("u", x=0, t=0), "leave out x="),
        (lambda s: s.integrate("u_n", t=0), "needs a normal"),
        (lambda s: s.integrate("u", at="wall", t=0), "Unknown place"),
        (lambda s: s.integrate("u", t=[0, 3]), "outside"),
        (lambda s: s.plot(x=0, t=0), "Leave one"),
        (lambda s: s.plot(time=0), "Unknown coordinate"),
        (lambda s: s.plot(part="angle"), "Unknown part"),
        (lambda s: s.plot(t=np.zeros(99)), "up to 24 slices"),
        (lambda s: s.animate("u.png"), "not one of .gif"),
        (lambda s: s.animate("u.gif", t=0), "no time to animate along"),
        (lambda s: s.animate("u.gif", t=[0, 5]), "outside"),
        (lambda s: s.animate("u.gif", fps=0), "fps must be positive"),
        (lambda s: s.export("u.csv", lambda u: u, lambda x: x), "Two columns"),
    ],
)
def test_a_mistake_is_named_and_leaves_no_file(rod, use, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(jp.InputError, match=message):
        use(rod)
    assert not list(tmp_path.iterdir())


def test_a_video_needs_its_writer(rod, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(jp.InputError, match="needs FFmpeg"):
        rod.animate(tmp_path / "u.mp4")


def test_slices_and_films(rod, tmp_path):
    (axes,) = rod.plot("u", t=[0, 1]).axes
    for line, t in zip(axes.lines, (0, 1), strict=True):
        np.testing.assert_allclose(line.get_ydata(), exact_heat(line.get_xdata(), t), 0, 1e-7)
    rod.animate(tmp_path / "u.gif", t=[0, 0.5, 1])
    assert Image.open(tmp_path / "u.gif").n_frames == 3 and len(list(tmp_path.iterdir())) == 1
    assert len(loss_figure(rod).axes[0].lines[-1].get_xdata()) == rod.snapshot.counts.slabs


def test_a_fit_is_drawn_over_its_readings(fit):
    curve, residuals = fit.plot().axes
    t, readings = curve.collections[0].get_offsets().T
    assert np.isin(readings, fit.readings[0].values).all() and len(t) == 2000
    assert "2,000 of 3,000" in residuals.get_title()
    scaled = (readings - np.exp(-fit.constants["a"] * t)) / 0.01
    np.testing.assert_allclose(residuals.collections[0].get_offsets()[:, 1], scaled, 0, 1e-3)


@pytest.mark.slow
def test_an_unknown_field_has_its_band(fit):
    t = np.linspace(0, 2, 30)
    data = jp.Data({"t": t, "u": np.exp(-t) + 0.01 * RNG.normal(size=len(t))}, sigma=0.01)
    rate = {"a": jp.Unknown(0.8, varies_with=("t",))}
    problem = jp.Problem(lambda u, u_t, a: u_t + a * u, fit.domain, data, constants=rate)
    solution = jp.solve(problem, stop_at=1e-4)
    (axes,) = solution.plot("a").axes
    t, ends = axes.collections[0].get_paths()[0].vertices.T
    np.testing.assert_allclose(abs(ends - solution("a", t=t)), 2 * solution.uncertainty("a", t=t))


def area_of(mesh, kind):
    x, y, _ = mesh.points[mesh.cells_dict[kind]].T
    return np.abs(np.sum(x * np.roll(y, 1, 0) - y * np.roll(x, 1, 0), axis=0)).sum() / 2


def test_vtk_cells_cover_the_domain_but_not_its_hole(plate, rod, tmp_path):
    plate.export(path := tmp_path / "u.vtu")
    assert 0 < 6 - 0.09 * pi - area_of(meshio.read(path), "quad") < 0.01
    plate.export(path, x=[-1, 0.5, 2], y=[[-1], [1]])  # the hole is between the corners
    assert area_of(meshio.read(path), "quad") == 3
    rod.export(path, x=TIMES, t=TIMES[:, None])
    assert area_of(meshio.read(path), "quad") == pytest.approx(1)
    rod.export(path, t=0.5)
    assert meshio.read(path).cells_dict["line"].shape == (2000, 2)


def test_predict_joins_scattered_points(plate, tmp_path, monkeypatch):
    monkeypatch.setattr("jaxpinn.cli.process.prepare", lambda: None)
    np.savez(points := tmp_path / "points.npz", x=X[~IN_HOLE], y=Y[~IN_HOLE])
    output = tmp_path / "u.vtk"
    flags = [f"--workdir={plate.folder}", f"--points={points}", f"--output={output}"]
    assert main(["predict", *flags]) == 0
    assert 0 < 6 - 0.09 * pi - area_of(meshio.read(output), "triangle") < 0.1


@pytest.mark.slow
def test_the_drag_of_a_stokeslet():
    conditions = [
        jp.Dirichlet(lambda x, y: x**2 / (x**2 + y**2) - jnp.log(jnp.hypot(x, y)), at="boundary"),
        jp.Dirichlet(lambda x, y: x * y / (x**2 + y**2), at="boundary", field="v"),
        jp.Dirichlet(0.8, at={"x": 2, "y": 1}, field="p"),
    ]

    def stokes(u_laplacian, v_laplacian, p_x, p_y, u_x, v_y):
        return u_laplacian - p_x, v_laplacian - p_y, u_x + v_y

    def traction(p, u_x, u_y, v_x, n_x, n_y):
        return (2 * u_x - p) * n_x + (u_y + v_x) * n_y

    flow = jp.solve(jp.Problem(stokes, PLATE, conditions, fields=("u", "v", "p")), stop_at=1e-6)
    assert flow.integrate(traction, at="hole") == pytest.approx(4 * pi, 1e-5)


@pytest.mark.slow
def test_integrals_of_a_layer_and_of_a_singular_corner():
    ends = [jp.Dirichlet(1, at={"x": 0}), jp.Dirichlet(0, at={"x": 1})]
    layer = jp.solve(jp.Problem(lambda u, u_xx: 1e-10 * u_xx - u, jp.Box(x=(0, 1)), ends))
    assert layer.integrate(lambda u_x: u_x**2) == pytest.approx(5e4, 1e-9)

    def wall(x, y):
        return jnp.hypot(x, y) ** (2 / 3) * jnp.cos(2 / 3 * jnp.arctan2(x + y, y - x))

    ell = jp.Polygon(x=[0, 1, 1, -1, -1, 0], y=[0, 0, 1, 1, -1, -1])
    problem = jp.Problem(lambda u_laplacian: u_laplacian, ell, jp.Dirichlet(wall, at="boundary"))
    corner = jp.solve(problem, stop_at=1e-6)
    energy = 2 * quad(lambda angle: np.cos(angle) ** (-4 / 3), 0, pi / 4)[0]
    assert corner.integrate(lambda u_x, u_y: u_x**2 + u_y**2) == pytest.approx(energy, 1e-5)
    assert corner.integrate("u_n", at={"y": 0}) == pytest.approx(-1, 1e-3)


@pytest.mark.slow
def test_regions_are_integrated_and_looked_up():
    """u = 1 − r² in the shell, and ten times flatter in the core."""
    disk, core = jp.Ball(1, x=0, y=0), jp.Ball(0.5, x=0, y=0)
    seam = jp.Interface(lambda u: u, lambda k, u_n: k * u_n, between=("core", "shell"))
    problem = jp.Problem(
        lambda k, u_laplacian: k * u_laplacian + 4,
        disk,
        [jp.Dirichlet(0, at="boundary"), seam],
        constants={"k": jp.Piecewise(core=10, shell=1)},
        regions={"core": core, "shell": disk - core},
    )
    solution = jp.solve(problem, stop_at=1e-9)
    assert solution.integrate("u", at="core") == pytest.approx(3 * pi / 16 + pi / 320, 1e-9)
    assert solution.integrate("k") == pytest.approx(3.25 * pi, 1e-9)
    slopes = jax.vmap(jax.grad(solution.function()), (0, None))(jnp.array([0.49, 0.51]), 0.0)
    np.testing.assert_allclose(slopes, [-0.098, -1.02], 1e-6)


@pytest.mark.slow
def test_an_answer_is_a_coefficient_that_is_differentiated(plate):
    """The divergence of r grad u vanishes for u = 1 / r."""
    fluxes = {"a": lambda w, u_x: jnp.exp(w) * u_x, "b": lambda w, u_y: jnp.exp(w) * u_y}
    wall = jp.Dirichlet(lambda x, y: 1 / jnp.hypot(x, y), at="boundary")
    definitions = {"w": plate.function(), **fluxes}
    problem = jp.Problem(lambda a_x, b_y: a_x + b_y, PLATE, wall, definitions=definitions)
    solution = jp.solve(problem, stop_at=1e-4)
    assert solution.status == "converged" and "cells" in solution.history[-1]
    assert np.nanmax(np.abs(solution(x=X, y=Y) * np.hypot(X, Y) - 1)) < 1e-3


@pytest.mark.slow
def test_slabs_with_an_ansatz(heat):
    solution = jp.solve(heat, width=8, depth=2, stop_at=1e-8)
    assert solution.snapshot.counts.slabs
    x, t = RNG.random((2, 3000))
    slopes = jax.vmap(jax.grad(solution.function(), 1))(x, t)
    np.testing.assert_allclose(slopes, -0.1 * pi**2 * exact_heat(x, t), 0, 1e-5)
    flows = solution.integrate("u_n", at={"x": 0}, t=TIMES)
    np.testing.assert_allclose(flows, -pi * exact_heat(0.5, TIMES), 1e-5)
    *_, training, slabs = loss_figure(solution).axes[0].lines
    assert max(slabs.get_ydata()) < min(training.get_ydata())


@pytest.mark.slow
def test_complex_values_are_carried_everywhere(rod, tmp_path):
    conditions = [jp.Dirichlet(0, at="boundary"), jp.Dirichlet(rod.function(t=0), at={"t": 0})]
    problem = jp.Problem(
        lambda h_t, h_xx: 1j * h_t + h_xx / 10, rod.domain, conditions, fields={"h": complex}
    )
    wave, phase = jp.solve(problem, stop_at=1e-7), np.exp(-0.1j * pi**2)
    assert wave(x=0.5, t=1) == pytest.approx(phase)
    assert wave.integrate(t=1) == pytest.approx(2 / pi * phase)
    assert complex(jax.jacfwd(wave.function())(0.0, 1.0)) == pytest.approx(pi * phase, 1e-5)
    assert np.isnan(wave.function()(2, 0).imag)
    (line,) = wave.plot(part="imag", t=1).axes[0].lines
    assert line.get_ydata().min() == pytest.approx(phase.imag)
    wave.export(path := tmp_path / "h.npz", x=0.5, t=1)
    assert np.load(path)["h_imag"] == pytest.approx(phase.imag)
