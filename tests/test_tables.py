import numpy as np
import pytest

from jaxpinn import InputError
from jaxpinn.tables import read_table, write_table


def read(tmp_path, text):
    (path := tmp_path / "points.csv").write_bytes(text.encode())
    return read_table(path, ["x", "t"])


@pytest.mark.parametrize(
    "text",
    [
        "x,t\n0.5,1\n-0.25,2\n",
        "\ufeffX,T\r\n0.5,1\r\n-0.25,2",
        "t\tnote\tx\n1\ta b\t0.5\n2\t\t-0.25\n",
        "x;t\n0,5;1\n-0,25;2\n",
        "Probe points\n\nx,t\n\n0.5,1\n,\n-0.25,2\n\n",
        "Values of x and t\nx,t\n0.5,1\n-0.25,2\n",
        "# x t\n 0.5   1\n-0.25  2\n",
        '"x (m)", "t [s]"\n"0.5", 1\n-2.5e-1, 2\n',
        ",x,t\n0,0.5,1\n1,-0.25,2\n",
        "\tx\tt\n0\t0.5\t1\n1\t-0.25\t2\n",
    ],
)
def test_files_as_people_save_them_read_alike(tmp_path, text):
    columns = read(tmp_path, text).columns
    assert {name: list(values) for name, values in columns.items()} == {
        "x": [0.5, -0.25],
        "t": [1, 2],
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,y\n1,2\n", "no header"),
        ("", "no header"),
        ("x,t\n", "no rows"),
        ("x,t\n1,2\n\n3,\n", "row 4.*t is missing"),
        ("x,t\n1,2\nabc,2\n", "row 3.*'abc'"),
        ("x,t\n0,5,1\n", "row 2.*more cells"),
        ("x,t,x\n1,2,3\n", "2 columns named 'x'"),
        ("x;t\n1,234;1\n", "ambiguous"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


@pytest.mark.parametrize("suffix", ["csv", "tsv", "npz"])
def test_written_columns_read_back_bit_for_bit(tmp_path, suffix):
    rng = np.random.default_rng(0)
    columns = {name: rng.normal(size=50) * 10.0 ** rng.integers(-20, 20, 50) for name in "xt"}
    write_table(tmp_path / f"out.{suffix}", columns)
    np.testing.assert_equal(read_table(tmp_path / f"out.{suffix}", "xt").columns, columns)


def test_a_row_of_units_and_a_typeset_minus(tmp_path):
    (tmp_path / "u.csv").write_text("x;u\nm;m/s^2\n0,5;−2\n1e-3;4\n", encoding="utf-8")
    table = read_table(tmp_path / "u.csv", ["x", "u"])
    assert [list(column) for column in table.columns.values()] == [[0.5, 1e-3], [-2, 4]]
    assert list(table.rows) == [3, 4]
