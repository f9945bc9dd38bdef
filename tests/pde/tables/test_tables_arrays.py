"""Dicts, NPZ files, MATLAB files and spreadsheets, and the columns that Data takes."""

import datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest
from scipy.io import savemat

import jaxpinn as jp
from jaxpinn import InputError
from jaxpinn.pde.tables import read_table

DAYS = np.array(["2024-05-01", "2024-05-02"], "datetime64[D]")
X = [0.1 + 0.2, 1.125]


def read(source):
    return {name: list(values) for name, values in read_table(source, ["x", "t"]).columns.items()}


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


@pytest.mark.parametrize(
    "t", [2, [2, 2], ["2", "2.0"], np.ma.array([2, 2]), np.array([2 + 0j, 2]), pd.Series([2, 2])]
)
def test_arrays_of_real_numbers_are_read(t):
    assert read({"X": X, "t (s)": t, "day": DAYS}) == {"x": X, "t": [2, 2]}


@pytest.mark.parametrize(
    ("t", "message"),
    [
        (np.ma.masked_equal([1, -999], -999), "row 2.*t is missing"),
        ([1, np.ma.masked], "row 2.*t is missing"),
        ([1, None], "row 2.*t is missing"),
        (DAYS, "dates"),
        (DAYS - DAYS[0], "durations"),
        (pd.Series(DAYS), "dates"),
        (np.array([DAYS[0], 1], object), "dates"),
        (DAYS.tolist(), "date"),
        ([1, 2 + 1j], "complex"),
        (np.array([1, np.complex64(1j)], object), "complex"),
        (["a", "b"], "real numbers"),
        ([[1], [2]], r"one length and shape.*\(2, 1\)"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*converting a masked element")
def test_what_is_no_real_number_is_refused(t, message):
    with pytest.raises(InputError, match=message):
        read({"x": X, "t": t})


def test_a_temperature_is_not_taken_for_time():
    with pytest.raises(InputError, match="'T' may not be t"):
        read({"x": X, "Time": X, "T": X})


@pytest.mark.parametrize("in_struct", [False, True])
def test_matlab_vectors_may_be_rows_or_columns(tmp_path, in_struct):
    arrays = {"x": np.array([X]), "t": np.array([[1], [2]]), "note": "text"}
    savemat(tmp_path / "a.mat", {"data": arrays} if in_struct else arrays)
    assert read(tmp_path / "a.mat") == {"x": X, "t": [1, 2]}


@pytest.mark.parametrize("turned", [False, True])
def test_values_on_a_grid_get_their_coordinates(tmp_path, turned):
    x, t = np.array([[1], [2]]), np.array([[10, 20, 30]])
    savemat(tmp_path / "a.mat", {"x": x, "t": t, "u": (x + t).T if turned else x + t})
    x, t, u = read_table(tmp_path / "a.mat", ["x", "t"], ["u"]).columns.values()
    assert sorted(u) == [11, 12, 21, 22, 31, 32] and np.array_equal(u, x + t)


@pytest.mark.parametrize(("t", "shape"), [([1, 2], (2, 2)), ([1, 2, 3], (6,)), ([1, 2], (2, 3))])
def test_a_grid_whose_axes_are_in_doubt_is_refused(t, shape):
    with pytest.raises(InputError, match="meshgrid"):
        read_table({"x": X, "t": t, "u": np.ones(shape)}, ["x", "t"], ["u"])


def test_an_array_without_names_is_refused():
    with pytest.raises(InputError, match="a path or a dict"):
        read(np.ones((3, 2)))


def test_text_may_be_called_xls(tmp_path):
    (tmp_path / "a.xls").write_text("x\tt\n1\t2\n")
    assert read(tmp_path / "a.xls") == {"x": [1], "t": [2]}


def test_matlabs_hdf5_format_is_refused_with_the_remedy(tmp_path):
    (tmp_path / "a.mat").write_bytes(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\x02IM")
    with pytest.raises(InputError, match="'-v7'"):
        read(tmp_path / "a.mat")


def test_a_sheet_is_read_like_text(tmp_path):
    rows = [["t against x"], [], [None, "X\n(m)", "t", "note"], [None, "m", "s"]]
    rows += [[None, 1 / 3, 1, '5"\npipe'], [], [None, 1.125, "2,5", '"']]
    path = workbook(tmp_path / "a.XLSX", Notes=[["About x"]], Readings=rows)
    assert read(path) == {"x": [1 / 3, 1.125], "t": [1, 2.5]}


@pytest.mark.parametrize(
    ("sheets", "message"),
    [
        ({"A": [["x", "t"], [1, datetime.date(2024, 5, 1)]]}, "sheet 'A', row 2.*2024-05-01"),
        ({"A": [[], ["x", "t"], [1, 2], ["#N/A", "#N/A"]]}, "row 4.*is missing"),
        ({"A": [["x", "t"], [1, True]]}, "row 2.*True"),
        ({"A": [["x", "t"], [1, 2]], "B": [["x", "t"], [3, 4]]}, r"\['A', 'B'\]"),
        ({"A": [["x", "y"], [1, 2]]}, "sheet 'A' has no header"),
    ],
)
def test_a_bad_workbook_is_refused_with_its_cause(tmp_path, sheets, message):
    with pytest.raises(InputError, match=message):
        read(workbook(tmp_path / "a.xlsx", **sheets))


@pytest.mark.parametrize("kept", [0, 0.1, 0.5, 0.9])
@pytest.mark.parametrize("name", ["a.npz", "a.mat", "a.xlsx"])
def test_a_truncated_file_is_refused(tmp_path, name, kept):
    np.savez(tmp_path / "a.npz", x=X, t=X)
    savemat(tmp_path / "a.mat", {"x": X, "t": X})
    workbook(tmp_path / "a.xlsx", A=[["x", "t"], X])
    whole = (tmp_path / name).read_bytes()
    (tmp_path / name).write_bytes(whole[: int(kept * len(whole))])
    with pytest.raises(InputError, match=f"Cannot read .*{name}: it is damaged"):
        read(tmp_path / name)


def measured(label):
    return jp.Problem(
        lambda u_t, flux_x: u_t + flux_x,
        jp.Box(x=(0, 1), t=(0, 1)),
        {"data": jp.Data({"x": [0.5], "t": [0.5], "u": [1], label: [2]})},
        constants={"u_max": 1.0},
        definitions={"flux": lambda u_x: -u_x},
    )


@pytest.mark.parametrize("label", ["u_x", "U_XX (1/m)", "u_x_t", "u_laplacian", "Flux", "flux_t"])
def test_data_takes_readings_of_a_derivative_or_a_definition(label):
    (term,) = measured(label).condition_terms
    assert [each.quantity for each in term.support.readings] == ["u", label.split()[0].lower()]


@pytest.mark.parametrize(("label", "cause"), [("u_n", "no normal"), ("du/dx", "Name it 'u_x'")])
def test_data_refuses_a_derivative_that_it_cannot_read(label, cause):
    with pytest.raises(InputError, match=cause):
        measured(label)


@pytest.mark.parametrize("label", ["v m/s", "v / (m/s)", "v{m/s}", "v_measured"])
def test_data_does_not_drop_a_field_whose_label_it_cannot_read(label):
    data = jp.Data({"t": [0.5], "u": [1], label: [2]})
    with pytest.raises(InputError, match="none for the field v"):
        jp.Problem(
            lambda u, v, u_t, v_t: {"u": u_t - v, "v": v_t + u},
            jp.Box(t=(0, 1)),
            [data],
            fields=("u", "v"),
        )


@pytest.mark.parametrize("label", ["u_error", "u_max", "U", "fluxes", "v_x"])
def test_data_ignores_other_columns(label):
    assert measured(label).check(lambda x: 1 + 0 * x)["data[u]"] == 0
