"""Tables, resuming and time to error."""

import csv
import math

import pytest

from experiments.harness.cells import Cells
from experiments.harness.curves import Trace, time_to_error
from experiments.harness.tables import Table, ratio, text, write_report
from experiments.harness.worker import NewProcess

MACHINE = {"hardware": "a CPU", "versions": "Python 3"}


def echo(function, arguments):
    return MACHINE | arguments


def crash(function, arguments):
    raise RuntimeError("out of memory")


@pytest.mark.parametrize(
    ("value", "shown"),
    [
        (None, "–"),
        (True, "yes"),
        (200_000, "200,000"),
        (2.34e-7, "2.3e-7"),
        (2.34e-10, "2.3e-10"),
        (12.345, "12.3"),
        (1234.5, "1,234"),
        (math.inf, "inf"),
    ],
)
def test_numbers_are_rounded_for_reading(value, shown):
    assert text(value) == shown


def test_a_ratio_needs_both_measurements():
    assert [ratio(6, 3), ratio(None, 3), ratio(6, None), ratio(6, 0)] == [2, None, None, None]


def test_a_report_has_every_column_and_its_csv_every_digit(tmp_path):
    table = Table("race", "Race", "A note.", [{"Solver": "a"}, {"Solver": "b", "Error": 1.2345e-6}])
    write_report(tmp_path, "peers", "- Hardware: a CPU", [table])
    report = (tmp_path / "peers.md").read_text(encoding="utf-8")
    assert "- Hardware: a CPU" in report
    assert report.endswith("| Solver | Error |\n| --- | --- |\n| a | – |\n| b | 1.2e-6 |\n")
    with (tmp_path / "race.csv").open() as file:
        assert [row["Error"] for row in csv.DictReader(file)] == ["", "1.2345e-06"]


def test_a_saved_cell_is_not_measured_again(tmp_path):
    first = Cells(tmp_path).measure("Adam, ν = 0.01/π", "", echo, ms=1.5)
    again = Cells(tmp_path)
    assert again.measure("Adam, ν = 0.01/π", "", crash) == first
    assert again.provenance() == "- Hardware: a CPU\n- Versions: Python 3"


def test_a_crash_is_reported_and_the_cell_is_tried_again_next_time(tmp_path, capsys):
    cells = Cells(tmp_path)
    assert cells.measure("large", "", crash) == {}
    assert cells.measure("small", "", echo, ms=1)["ms"] == 1
    assert "out of memory" in capsys.readouterr().out
    assert "FAILED: large" in cells.provenance()
    assert Cells(tmp_path).measure("large", "", echo, ms=2)["ms"] == 2


def test_a_process_that_fails_shows_its_output():
    with pytest.raises(RuntimeError, match=r"(?s)exit code 1.*has no attribute 'missing'"):
        NewProcess()("harness.machine:missing", {})


@pytest.mark.parametrize(
    ("target", "seconds"), [(1e-2, 2), (1e-3, 2), (1e-4, 4), (1e-9, None), (None, None)]
)
def test_time_to_error_is_the_first_time_at_or_below_it(target, seconds):
    assert time_to_error([(1, math.nan), (2, 1e-3), (3, 0.1), (4, 1e-5)], target) == seconds


def test_a_trace_keeps_few_states_and_scores_them_at_the_end():
    trace = Trace()
    for step in range(1, 1200):
        trace.offer(5 + step / 2, step, lambda step=step: step)
    result = trace.finish(605.0, 1200, 1200, lambda state: 1 / state)
    assert 30 < len(result["curve"]) < 100
    assert result["curve"][0] == (5.5, 1)
    assert result["curve"][-1] == (605, 1 / 1200) == (result["seconds"], result["error"])
    assert result["ms_per_step"] == pytest.approx(500)  # without the time before the first step


def test_a_cell_that_another_job_has_claimed_is_passed_over(tmp_path):
    other = Cells(tmp_path)

    def meanwhile(function, arguments):
        return MACHINE | {"seen": other.measure("shared", "", crash)}

    assert Cells(tmp_path).measure("shared", "", meanwhile)["seen"] == {}
    assert not other.failures
