"""The command line, in this process where that is enough and in its own where it is not."""

import json
import re
import shutil

import jax.numpy as jnp
import numpy as np
import pytest

import jaxpinn as jp
from jaxpinn.cli import commands, main, process


@pytest.fixture(autouse=True)
def leave_the_process_alone(monkeypatch):
    monkeypatch.setattr(process, "prepare", lambda **options: None)


@pytest.fixture(scope="module")
def reaction(python, tmp_path_factory):
    workdir = tmp_path_factory.mktemp("runs") / "reaction"
    flags = "--problem=reaction --constant=rho=5 --stop_at=1e-5"
    solve = python("-m", "jaxpinn", "solve", f"--workdir={workdir}", *flags.split())
    out, err = solve.communicate()
    assert solve.returncode == 0, err
    return workdir, out, err


def test_solve_leaves_a_scored_result_and_plots(reaction):
    workdir, out, err = reaction
    result = json.loads((workdir / "result.json").read_text())
    assert result["constants"] == {"rho": 5} and result["relative_l2"] < 1e-3
    assert out.startswith("converged") and all(" cells" in line for line in err.splitlines())
    assert {"constants", "loops", "points", "mean_residual", "relative_l2"} <= set(
        result["stages"][0]
    )
    plots = {path.stem for path in workdir.glob("plots/*.png")}
    assert plots == {"solution", "error", "slices", "points", "loss"}


def test_the_flagfile_repeats_the_run(reaction, python, tmp_path):
    workdir = reaction[0]
    flags = f"--flagfile={workdir}/flags.txt", f"--workdir={tmp_path}"
    again = python("-m", "jaxpinn", "solve", *flags)
    err = again.communicate()[1]
    assert again.returncode == 0, err
    x = np.linspace(0, 6, 50)
    assert np.array_equal(jp.load(tmp_path)(x=x, t=0.3), jp.load(workdir)(x=x, t=0.3))


def test_predict_writes_full_precision(reaction, tmp_path, capsys):
    points, output = tmp_path / "points.csv", tmp_path / "u.csv"
    command = ["predict", f"--workdir={reaction[0]}", f"--points={points}", f"--output={output}"]
    points.write_text("t,x\n0.5,1\n0.25,3\n")
    assert main(command) == 0
    assert output.read_text().startswith("x,t,u\n")
    x, t, u = np.loadtxt(output, delimiter=",", skiprows=1).T
    assert np.array_equal(u, jp.load(reaction[0])(x=x, t=t))
    points.write_text("t,x\n0.5,1\n2,3\n")
    assert main(command) == 2 and "row 3" in capsys.readouterr().err


@pytest.fixture
def predict(reaction, tmp_path, monkeypatch, capsys):
    """Run `predict` in a folder that has points.csv, for its exit code and its messages."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "points.csv").write_text("t,x\n0.25,1\n0.5,3\n")

    def run(*flags):
        usual = f"--workdir={reaction[0]}", "--points=points.csv", "--output=u.csv"
        return main(["predict", *usual, *flags]), capsys.readouterr().err

    return run


def test_predict_refuses_times_that_were_not_solved(predict, reaction, tmp_path, monkeypatch):
    solution = jp.load(reaction[0])
    monkeypatch.setattr(commands, "load", lambda *arguments: solution)
    solution.reached = 0.25
    code, err = predict()
    assert code == 2 and re.search(r"row 3 .*stopped at t = 0\.25", err)
    assert not (tmp_path / "u.csv").exists()
    solution.reached = 0.5
    assert predict() == (0, "")


@pytest.mark.parametrize("saved_in", ["run", "run/seed_0"])
def test_predict_sets_the_constants_that_the_solve_set(predict, reaction, tmp_path, saved_in):
    (tmp_path / "mine.py").write_text("import jaxpinn as jp\nproblem = jp.problems.reaction()")
    shutil.copytree(reaction[0], saved_in)
    (tmp_path / saved_in / "flags.txt").replace("run/flags.txt")
    flags = "--problem=mine.py:problem", f"--workdir={saved_in}"
    assert predict(*flags) == (0, "")
    x, t, u = np.loadtxt("u.csv", delimiter=",", skiprows=1).T
    assert np.array_equal(u, jp.load(reaction[0])(x=x, t=t))
    (tmp_path / "run" / "flags.txt").unlink()  # now the file's own value looks like an edit
    code, err = predict(*flags)
    assert code == 2 and "rho was 5" in err
    assert predict(*flags, "--constant=rho=5") == (0, "")


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--output=.", "it is a folder"),
        ("--output=u.xlsx", "suffix .xlsx"),
        ("--output=./points.csv", "is the --points file"),
        ("--points=.", "Cannot read"),
        ("--constant=rho=5", "needs --problem"),
    ],
)
def test_a_mistake_in_predict_writes_nothing(predict, tmp_path, flag, message):
    code, err = predict(flag)
    assert code == 2 and message in err and len(err.splitlines()) == 1
    assert [path.name for path in tmp_path.iterdir()] == ["points.csv"]


def test_predict_expands_a_tilde(predict, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert predict("--points=~/points.csv", "--output=~/u.csv") == (0, "")
    assert {path.name for path in tmp_path.iterdir()} == {"points.csv", "u.csv"}


def test_numbers_that_are_not_known_are_printed_as_such(reaction, tmp_path, capsys):
    result = json.loads((reaction[0] / "result.json").read_text()) | {
        "constants": {"a": 2.0, "b": 3.0, "c": None},
        "standard_errors": {"a": 0.25, "b": None, "c": None, "field": None},
        "estimated_error": None,
        "relative_l2": None,
    }
    (tmp_path / "result.json").write_text(json.dumps(result))
    commands._print_result(tmp_path)
    _, a, b, c, summary = capsys.readouterr().out.splitlines()
    assert a == "a = 2 ± 0.25" and b.startswith("b = 3 (not to be trusted: the data do not")
    assert c.startswith("c = unknown (") and summary.startswith("relative L2 error unknown;")


def test_problems_lists_the_catalogue(capsys):
    assert main(["problems"]) == 0
    assert "kdv(lambda1=2.5, lambda2=0.0025)" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--problem=burgers1", "Did you mean 'burgers_1'"),
        ("--problem=kdv --method=best", "vanilla, ce_vanilla"),
        ("--problem=kdv --constant=nu=1", "lambda1, lambda2"),
        ("--problem=kdv --constant=lambda1", "name=number"),
        ("--problem=kdv --time_limt=5", "Did you mean '--time_limit'"),
        ("--problem=kdv --seed=one", "--seed"),
        ("--problem=kdv --budget=0", "budget must be"),
        ("--problem=kdv --flagfile=absent.txt", "absent.txt"),
        ("--problem=absent.py:problem", "no file absent.py"),
        ("", "needs --problem"),
    ],
)
def test_a_mistake_gets_one_message_and_code_2(tmp_path, capsys, flags, message):
    assert main(["solve", f"--workdir={tmp_path / 'run'}", *flags.split()]) == 2
    err = capsys.readouterr().err
    assert message in err and len(err.splitlines()) == 1 and not (tmp_path / "run").exists()


def test_a_failed_run_gets_code_1(tmp_path):
    (tmp_path / "bad.py").write_text(
        "import jax.numpy as jnp, jaxpinn as jp\n"
        "problem = jp.Problem(lambda u, x: u - jnp.log(x), jp.Box(x=(-1, 1)))"
    )
    flags = [f"--problem={tmp_path}/bad.py:problem", f"--workdir={tmp_path}/run", "--depth=1"]
    assert main(["solve", *flags]) == 1
    assert "'equation'" in json.loads((tmp_path / "run" / "result.json").read_text())["message"]


def test_help_does_not_import_jax(python):
    script = """
        import sys
        from jaxpinn.cli import main
        main(["solve", "--help"])
        assert "jax" not in sys.modules
    """
    run = python(script=script)
    assert "--learning_rate" in run.communicate()[0] and run.returncode == 0


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("--problem=fourth_order", "order: 4.*Use a plain PINN.*high-order"),
        ("--problem=helmholtz_interface", "interfaces: True"),
        ("--problem=fisher --method=vanilla --points=40", "nonlinear: True.*--gpinn=0.0001"),
    ],
)
def test_advise_gives_a_choice_and_its_reason(capsys, flags, said):
    assert main(["advise", *flags.split()]) == 0
    assert re.search(said, capsys.readouterr().out, re.DOTALL)


def test_labels_are_values_of_the_reference_and_no_part_of_loading(tmp_path, monkeypatch):
    monkeypatch.setattr("jaxpinn.plots.save_all", lambda *arguments: None)
    flags = "--problem=diffusion --recipe=paper_gpinn --labels=50 --width=4 --budget=0.001"
    assert main(["solve", f"--workdir={tmp_path}", *flags.split()]) == 0
    assert "labels[u]" in jp.load(tmp_path).residuals
    labelled = jp.problems.with_labels(jp.problems.diffusion(), 50)
    assert labelled.check(lambda x, t: jnp.sin(jnp.pi * x) * jnp.exp(-t))["labels[u]"] < 1e-15
