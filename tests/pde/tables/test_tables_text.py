"""Text files are read right, or refused with the cause."""

import pytest

from jaxpinn import InputError
from jaxpinn.pde.tables import read_table

CLEAN = {"x": [0.5, -0.25], "t": [1, 2]}


@pytest.fixture
def read(tmp_path):
    def read(text, required="xt", optional="", reserved="", encoding="utf-8"):
        (path := tmp_path / "points.csv").write_bytes(text.encode(encoding))
        table = read_table(path, list(required), list(optional), list(reserved))
        return {name: list(values) for name, values in table.columns.items()}

    return read


@pytest.mark.parametrize(
    "text",
    [
        # Separators, letter case and line ends
        "x,t\n0.5,1\n-0.25,2\n",
        "\ufeffX,T\r\n0.5,1\r\n-0.25,2",
        "x,t\r0.5,1\r-0.25,2\r\x1a",
        "t\tnote\tx\n1\ta b\t0.5\n2\t\t-0.25\n",
        "x\t\tt\n0.5\t1\n-0.25\t\t2\n",
        "# x t\n 0.5   1\n-0.25  2\n",
        "#\tx\tt\n0.5\t1\n-0.25\t2\n",
        ",x,t\n0,0.5,1\n1,-0.25,2\n",
        "#,x,t\n0,0.5,1\n1,-0.25,2\n",
        "\tx\tt\n0\t0.5\t1\n1\t-0.25\t2\n",
        "x,t\n0.5,1,\n-0.25,2,,\n",
        "id, x, t\n1, 0.5, 1, \n2, -0.25, 2, \n",
        "x\tt\tnote\n0.5\t1\ta\t\n-0.25\t2\tb c\t\n",
        "| x | t |\n|---|---|\n| 0.5 | 1 |\n| -0.25 | 2 |\n",
        "id,x,t,note\n1,0.5,1\n2,-0.25,2\n",
        "id x t note\n1 0.5 1 good\n2 -0.25 2\n",
        "x t air temperature\n0.5 1 20\n-0.25 2 21\n",
        "Probe no.   x     t\n7   0.5   1\n8   -0.25   2\n",
        # Titles, comments and empty rows
        "Probe points\n\nx,t\n\n0.5,1\n,\n  \n\t\n-0.25,2\n\n",
        "Values of x and t\nx,t\n0.5,1\n-0.25,2\n",
        "Run 3: t against x\n2024-05-01\nx t\n0.5 1\n-0.25 2\n",
        "Probe t x\nid x t\n7 0.5 1\n8 -0.25 2\n",
        "Grid, t, x\nid,x,t\n7,0.5,1\n8,-0.25,2\n",
        "sep=;\nx;t\n0.5;1\n-0.25;2\n",
        '"An open quote\nx,t\n0.5,1\n-0.25,2\n',
        "# a setting: 1\n" * 150 + "x,t\n0.5,1\n-0.25,2\n",
        'x,t\n# t, x\n% a "note, 5\n0.5,1\n#9,9\n-0.25,2\n# end',
        "# Probe t x\n# x, t, u\n0.5, 1, 9\n-0.25, 2, 9\n",
        "# x t\n# t against x\n0.5 1\n-0.25 2\n",
        "id,x,t\n1,0.5,1\n#2,9,9\n3,-0.25,2\n",
        "id,x,t\n#1,0.5,1\n#2,-0.25,2\n",
        "id,x,t\n1,0.5,1\n#N/A,-0.25,2\n",
        "! x t\n! a note\n0.5 1\n// another\n-0.25 2\n\0\0",
        "# x t\n0.5 1\n# x t\n-0.25 2\n",
        # Units
        'x,"t\n(s)"\n0.5,1\n-0.25,2\n',
        '"x\n(m)";"t\n(s)";"air\nspeed"\n0,5;1;9\n-0,25;2;9\n',
        "x,t\nm/(s K),(ms)*2\n0.5,1\n-0.25,2\n",
        '"x (m)", "t [s]"\n"0.5", 1\n-2.5e-1, 2\n',
        "x (m)  t (s)\n0.5 1\n-0.25 2\n",
        "k (W / (m K)) x [m] t [s]\n9 0.5 1\n9 -0.25 2\n",
        "x,u(x,t),t,w\n0.5,9,1,8\n-0.25,9,2,8\n",
        "x,t\nmetres,seconds\n0.5,1\n-0.25,2\n",
        "x t u\n# a note\n[m] [s] [1/s]\n0.5 1 9\n-0.25 2 9\n",
        "x,T (s),Time\n0.5,1,12:00\n-0.25,2,12:01\n",
        "X,T,Temperature\n0.5,1,300\n-0.25,2,301\n",
        # Numbers
        "x;t\n0,5;1\n-0,25;2\n",
        "x;t\nm;m/s^2\n0,5;1,000\n−0,25;2,000\n",
        'x,t\n"0,5",1\n"-0,25",2\n',
        "x t\n5.0D-01 1.0d+00\n-2.5D-01 2D0\n",
        # Quotes
        'x,t,note\n0.5,1,5" pipe\n-0.25,2,6" pipe\n',
        'x,t,note\n0.5,1,"two\n# lines, 3"\n-0.25,2,"a ""b"", c"\n',
    ],
    ids=lambda text: text[-60:],
)
def test_files_as_people_save_them_read_alike(read, text):
    assert read(text) == CLEAN


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,y\n1,2\n", r"no header.*\(s\) t; the nearest is 'x,y'"),
        ("1 2\n3 4\n", "no header.*first line is '1 2'"),
        ("# t against x\n1 2 3\n", "no header"),
        ("", "no header.*empty"),
        ("x,t\n", "no rows"),
        ("x,t", "no rows"),
        ("x,t\n1,2\n\n3,\n", "row 4.*t is missing"),
        ("x,t\nnan,nan\n1,2\n", "row 2.*x is missing"),
        ("\tx\tt\n0\t0.5\t\n1\t0.7\t\n", "row 2.*t is missing"),
        ("x,t\n1,2\nabc,2\n", "row 3.*'abc'"),
        ("x,t\n1,2\n#N/A,2\n", "row 3.*x is missing"),
        ("x,t\n1,2\n#DIV/0!,2\n", "row 3.*'#DIV/0!'"),
        ("x,t\n1,2\n#####,2\n", "row 3.*'#####'"),
        ("x,t\n1,True\n2,False\n", "row 2.*'True'"),
        ("x,t\n1,2024-05-01\n2,2024-05-02\n", "row 2.*'2024-05-01', not a number"),
        ("x,t\n1,1_0\n", "row 2.*'1_0'"),
        ("x,t\n1,2\x005\n", "row 2.*not plain text"),
        ("x,t\n1,1+2j\n", "row 2.*not a number"),
        ("x,t\n1,2\nx,t\n3,4\n5,6\n7,8\n", "row 3.*not a number"),
        ("x,t\n0,5,1\n", "row 2.*more cells"),
        ("x,t\n1,2,,,,5\n", "row 2.*more cells"),
        ("x,t\n1,2\n\n1,2,3,4,5,6\n", "row 4.*more cells"),
        ("x,t,x\n1,2,3\n", "2 columns named 'x'"),
        ("probe no x t u\n1 2 3 4\n", "row 2.*4 cells under a header of 5 words"),
        ("x t u\n1 2 3\n4 6\n", "row 3.*2 cells under a header of 3 words"),
        ("Probe x t\npos time err\n1 2 3\n", "row 2.*'time'"),
        ("# x t a\n# t x b\n1 2 3\n", "either row 1 or row 2"),
        ("x t data\n% t x err\n1 2 3\n", "either row 1 or row 2"),
        ('note,x,t\n",-1,2\n"a",3,4\n', "row 2.*quote"),
        ("x;t\n1,234;1\n", "row 2.*'1,234'.*ambiguous"),
        ("x;t\n0,5;1\n1.500;2\n", "row 3.*'1.500'.*ambiguous"),
        ("x;t\n0,5;1.500\n", "row 2.*'1.500'.*ambiguous"),
        ("x;t;u\n1;1.500;0,5\n", "row 2.*'1.500'.*ambiguous"),
        ("x;t\n1.234,5;1\n", "row 2.*thousands"),
        ('x,t,note\n1,2,"\n3,4,"\n5,6,a\n', "row 2.*quote"),
        ('note,x,t\n"a,1,2\nb",3,4\n', "row 2.*quote"),
        ('x,t,note\n1,2,a\n3,4,"b\n5,6,c\n', "row 3.*quote"),
        ('x,t,a,b\n1,2,5","b\n3,4,6",c\n', "row 2.*quote"),
        ("Time,x,T\n1,2,300\n", "'T' may not be t.*'Time'"),
        ("Dauer (s);X;T\n1;2;300\n", "'T' may not be t.*Dauer"),
        ("tau,x,T\n1,2,300\n", "'T' may not be t.*'tau'"),
        ("# x t\n1 2\n\n# t x\n3 4\n", "row 4.*second header"),
        ('x,t,note\n1,2,"a\n3,,b"\n5,6,c\n', "row 2.*quote"),
        ('x,t,"note\n1,2,a\n3,4,5"\n5,6,c\n3,,c', "row 5.*t is missing"),
        ("x,T (°C)\n1,300\n", "may not be t.*unit"),
        ("x,T\nm,K\n1,300\n", "may not be t.*unit"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@pytest.mark.parametrize(
    "header",
    [
        "% x y u (m/s) v (m/s) p (Pa)",
        "% X      Y      u (m/s)      v (m/s)      p (Pa)",
        "% x y u @ Re=100 v @ Re=100 p @ Re=100",
        "% x y u (m/s) @ t=0, Re=1 v (m/s) @ t=0, Re=1 p (Pa) @ t=0, Re=1",
        "% x    y    u @ 1: Re=100    v @ 1: Re=100    p @ 1: Re=100",
    ],
)
def test_comsol_columns_keep_their_names(read, header):
    text = f"% Dimension: 2\n% Description: Velocity, x, y\n{header}\n1 2 3 4 5\n"
    assert read(text, "xy", "uvp") == {"x": [1], "y": [2], "u": [3], "v": [4], "p": [5]}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
def test_the_encodings_of_excel(read, encoding):
    text = "x (µm)\té (°C)\r\n0.5\t20\r\n"
    assert read(text, "xé", encoding=encoding) == {"x": [0.5], "é": [20]}


def test_a_title_that_mentions_the_only_coordinate(read):
    assert read("Profile x\n\nx u\nm K\n1 2\n", "x", "u") == {"x": [1], "u": [2]}
    assert read("Profile along x\nx\n1\n2\n", "x") == {"x": [1, 2]}


@pytest.mark.parametrize("comment", ["# x in metres", "# x from left", "% x measured twice"])
def test_a_comment_that_mentions_a_coordinate(read, comment):
    text = f"x u err\n{comment}\n1 2 9\n{comment}\n3 4 9\n"
    assert read(text, "x", "u") == {"x": [1, 3], "u": [2, 4]}


def test_a_lone_faulty_value_is_not_a_unit(read):
    with pytest.raises(InputError, match=r"row 2.*'abc'"):
        read("x\nabc\n1\n", "x")


def test_a_columns_own_decimal_point_outranks_commas_elsewhere(read):
    assert read("x;ids\n0.5;1,2\n1.125;3,4\n", "x") == {"x": [0.5, 1.125]}


def test_a_name_is_not_taken_for_a_similar_one(read):
    assert read("x,T,t,u'\n1,2,3,4\n", optional="Tu") == {"x": [1], "t": [3], "T": [2]}
    with pytest.raises(InputError, match="no header"):
        read("x,T\n1,300\n", reserved="T")


@pytest.mark.parametrize("before", ["", "x,t\n", "x,t\n" + "1,2\n" * 300])
@pytest.mark.parametrize("piece", ["x ", "1,", "(", "1", '"'])
def test_a_very_long_line_gets_a_short_message(read, before, piece):
    with pytest.raises(InputError, match="row") as refusal:
        read(before + piece * 200_001)
    assert len(str(refusal.value)) < 500


def test_rows_keep_their_numbers_in_the_file(tmp_path):
    (tmp_path / "u.csv").write_text('Title\nx,u,note\nm,K,\n1,2,"a\nb"\n# c\n\n3,4,\n')
    table = read_table(tmp_path / "u.csv", ["x", "u"])
    assert list(table.rows) == [4, 8] and table.ignored == ("note",)
