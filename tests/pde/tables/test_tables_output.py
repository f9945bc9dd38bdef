"""An output loses and changes nothing of the user's."""

import errno
import os
import stat

import meshio
import numpy as np
import pytest

from jaxpinn import InputError
from jaxpinn.pde.tables import read_table, write_table

COLUMNS = {"x": np.array([0.5]), "u": np.array([2.0])}
TEXT = "x,u\n0.5,2.0\n"


@pytest.fixture
def old(tmp_path):
    (path := tmp_path / "old.csv").write_text("old\n")
    return path


@pytest.mark.parametrize("suffix", [".csv", ".TSV", ".npz", ".txt", ".dat", ""])
def test_written_columns_read_back_bit_for_bit(tmp_path, suffix):
    rng = np.random.default_rng(0)
    columns = {x: rng.normal(size=2000) * 10.0 ** rng.integers(-320, 300, 2000) for x in "xt"}
    columns["u"] = np.resize([-0.0, 1.125, 5e-324, np.finfo(float).max, 0.1 + 0.2], 2000)
    write_table(tmp_path / f"out{suffix}", columns)
    found = read_table(tmp_path / f"out{suffix}", list(columns)).columns
    assert all(found[name].tobytes() == columns[name].tobytes() for name in columns)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("u.xlsx", r"\.xlsx is not one of \.csv, .*\.npz"),
        ("u.csv.gz", r"\.gz is not one of"),
        (".", "folder"),
        ("..", "folder"),
        ("/", "folder"),
        ("", "folder"),
        ("new/", "folder"),
        ("old.csv/u.csv", "Not a directory"),
        ("u" * 300 + ".csv", "too long"),
    ],
    ids=lambda text: text[:20],
)
def test_an_unusable_output_is_refused_and_nothing_is_made(old, monkeypatch, name, message):
    monkeypatch.chdir(old.parent)
    with pytest.raises(InputError, match=message):
        write_table(name, COLUMNS)
    assert os.listdir() == ["old.csv"]


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_a_link_is_written_through_and_permissions_stay(old, tmp_path, link):
    old.chmod(0o640)
    link(old, path := tmp_path / "link.csv")
    write_table(path, COLUMNS)
    assert path.samefile(old) and old.read_text() == TEXT
    assert stat.S_IMODE(old.stat().st_mode) == 0o640


def test_a_new_file_has_the_usual_permissions(old, tmp_path):
    write_table(path := tmp_path / "new" / "u.csv", COLUMNS)
    assert path.stat().st_mode == old.stat().st_mode


def test_a_read_only_file_is_left_alone(old, monkeypatch):
    monkeypatch.setattr(os, "access", lambda path, mode: path != old)  # root may write anything
    with pytest.raises(InputError, match="read-only"):
        write_table(old, COLUMNS)
    assert old.read_text() == "old\n"


@pytest.mark.parametrize("name", ["old.csv", "new.csv"])
def test_a_failed_write_leaves_no_trace(old, tmp_path, monkeypatch, name):
    def fill_the_disk(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(np, "array_split", fill_the_disk)  # after the header is written
    with pytest.raises(InputError, match="No space left"):
        write_table(tmp_path / name, COLUMNS)
    assert os.listdir(tmp_path) == ["old.csv"] and old.read_text() == "old\n"


def test_a_tilde_is_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    write_table("~/u.csv", COLUMNS)
    assert os.listdir() == ["home"] and read_table("~/u.csv", ["u"]).columns["u"] == 2


def test_standard_output_keeps_what_is_around_the_table(capfd):
    print("before")
    write_table("/dev/stdout", COLUMNS)
    print("after")
    assert capfd.readouterr().out == f"before\n{TEXT}after\n"


def test_a_pipe_stays_a_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        write_table(pipe, COLUMNS)
        assert reader.read() == TEXT and pipe.is_fifo()


@pytest.mark.parametrize("suffix", ["csv", "npz", "vtu", "vtk"])
def test_any_identifier_may_name_a_column(tmp_path, suffix):
    columns = {name: np.array([0.1]) for name in ("x", "θ", "file")}
    write_table(path := tmp_path / f"u.{suffix}", columns)
    found = meshio.read(path).point_data if "vt" in suffix else read_table(path, columns).columns
    np.testing.assert_equal(found, columns)
