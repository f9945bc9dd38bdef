"""Grids, refusals, the disk cache and the command."""

import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from jaxpinn_reference import OutOfRangeError, disk_cache, solve
from jaxpinn_reference.__main__ import main
from jaxpinn_reference.accuracy import PUBLISHED
from jaxpinn_reference.catalogue import CATALOGUE

AXES = {"x": np.linspace(-1, 1, 7), "t": np.array([0, 0.01, 0.03])}
NU = {"nu": 0.1}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("JAXPINN_CACHE", str(tmp_path))
    return tmp_path / "reference"


@pytest.mark.parametrize("name", [*PUBLISHED, "fisher"])
def test_axes_may_be_swapped_unsorted_and_repeated(name):
    constants = PUBLISHED.get(name, {})
    u = solve(name, AXES, constants)
    assert u.shape == (7, 3)
    np.testing.assert_array_equal(solve(name, dict(reversed(AXES.items())), constants), u.T)
    rows, columns = [5, 1, 1], [2, 0, 2, 1]
    shuffled = solve(name, {"x": AXES["x"][rows], "t": AXES["t"][columns]}, constants)
    np.testing.assert_allclose(shuffled, u[np.ix_(rows, columns)], atol=1e-14)


@pytest.mark.parametrize(
    ("name", "axes", "constants", "message"),
    [
        ("burgers_1", AXES, {"nu": 0}, r"nu in \[3.1831e-05, 1\], not 0"),
        ("burgers_1", AXES, {"nu": np.nan}, "not nan"),
        ("kdv", AXES, {"lambda1": 6, "lambda2": 0.0025}, r"lambda1 in \[0, 5\]"),
        ("reaction", AXES, {"rho": np.inf}, "finite rho"),
        ("burgers_1", AXES | {"t": [0, 2]}, NU, r"t in \[0, 1\], not 2"),
        ("burgers_1", AXES | {"x": [-3]}, NU, r"x in \[-1, 1\], not -3"),
    ],
)
def test_out_of_range_is_refused_with_the_range(name, axes, constants, message):
    with pytest.raises(OutOfRangeError, match=message):
        solve(name, axes, constants)


@pytest.mark.parametrize(
    ("name", "axes", "constants", "message"),
    [
        ("burgers", AXES, NU, "choose from .*burgers_1"),
        ("helmholtz", AXES, {}, r"axes \['x', 'y'\]"),
        ("burgers_1", AXES, {}, r"constants \['nu'\]"),
        ("fisher", AXES, NU, r"constants \[\]"),
        ("fisher", AXES | {"x": []}, {}, "axis x"),
        ("fisher", AXES | {"x": [[0]]}, {}, "axis x"),
        ("fisher", AXES | {"t": [np.nan]}, {}, "axis t"),
    ],
)
def test_malformed_request_is_explained(name, axes, constants, message):
    with pytest.raises(ValueError, match=message):
        solve(name, axes, constants)


def test_second_solve_is_read_from_the_cache(monkeypatch):
    u = solve("burgers_1", AXES, NU)
    monkeypatch.setitem(CATALOGUE, "burgers_1", replace(CATALOGUE["burgers_1"], function=None))
    np.testing.assert_array_equal(solve("burgers_1", AXES, NU), u)


def test_cache_is_keyed_by_name_constants_axes_and_version(folder, monkeypatch):
    solve("burgers_1", AXES, NU)
    solve("burgers_2", AXES, NU)
    solve("burgers_1", AXES, {"nu": 0.1 + 1e-15})
    solve("burgers_1", AXES | {"x": -AXES["x"]}, NU)
    monkeypatch.setattr(disk_cache, "SOLVER_VERSION", -1)
    solve("burgers_1", AXES, NU)
    assert len(list(folder.iterdir())) == 5


def test_closed_forms_and_uncached_solves_write_nothing(folder):
    solve("fisher", AXES, {})
    solve("burgers_1", AXES, NU, cache=False)
    assert not folder.exists()


@pytest.mark.parametrize(
    "damage",
    [
        lambda data, u: b"",
        lambda data, u: data[:100],
        lambda data, u: data.replace(u[1, 1].tobytes(), bytes(8)),
    ],
    ids=["empty", "truncated", "altered"],
)
def test_damaged_entry_is_recomputed_and_repaired(folder, damage):
    u = solve("burgers_1", AXES, NU)
    (path,) = folder.iterdir()
    path.write_bytes(damage(path.read_bytes(), u))
    np.testing.assert_array_equal(solve("burgers_1", AXES, NU), u)
    with np.load(path) as stored:
        np.testing.assert_array_equal(stored["u"], u)


def test_unwritable_cache_is_ignored(folder):
    folder.write_text("a file where the folder should be")
    assert solve("burgers_1", AXES, NU).shape == (7, 3)


def test_command_compares_with_stored_solutions(tmp_path, capsys):
    u = solve("burgers_1", AXES, {"nu": 0.5 / np.pi})
    np.savez(tmp_path / "burgers_1_nu0.5.npz", u=2 * u.T, **AXES)
    np.savez(tmp_path / "unrelated.npz", u=u)
    main(["--compare", str(tmp_path)])
    _, compared, unrelated = capsys.readouterr().out.splitlines()
    assert compared.split() == ["burgers_1_nu0.5.npz", "5.0e-01"]
    assert "skipped" in unrelated


def test_command_refuses_a_folder_without_solutions(tmp_path, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["--compare", str(tmp_path)])
    assert "no .npz files" in capsys.readouterr().err


@pytest.mark.slow
def test_command_prints_a_row_for_each_case(capsys):
    main(["--only", "burgers_2"])
    assert capsys.readouterr().out.count("burgers_2") == 4


def test_imports_neither_jax_nor_jaxpinn():
    code = "import sys, jaxpinn_reference; assert not {'jax', 'jaxpinn'} & set(sys.modules)"
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, "-c", code], check=True, env=environment)
