import errno
import json

import numpy as np
import orbax.checkpoint as ocp
import pytest

from jaxpinn import InputError, StorageError
from jaxpinn.estimators.results import Verdict
from jaxpinn.io import checkpoints, manifest
from jaxpinn.io.workdir import Workdir
from jaxpinn.training.state import Record

IDENTITY = {"dtype": "float64"}


@pytest.fixture
def save(start_run, coupled):
    state = start_run(coupled).state

    def save(folder, message):
        verdict = Verdict("unconverged", message, np.inf, {"ü": 1e-9}, {"k": np.nan})
        checkpoints.save(folder, checkpoints.pack(record := Record(IDENTITY, {}, state, verdict)))
        return record

    return save


def test_a_record_comes_back_whole(save, tmp_path):
    record = save(tmp_path, "inf")
    found, damaged = checkpoints.restore(tmp_path)
    np.testing.assert_equal(manifest.encode(found), manifest.encode(record))
    np.testing.assert_equal(vars(found.verdict), vars(record.verdict))
    np.testing.assert_equal(vars(found.state.partition.cell), vars(record.state.partition.cell))
    assert not damaged


@pytest.mark.parametrize("part", ["arrays", "description"])
def test_a_damaged_checkpoint_falls_back_and_says_so(save, tmp_path, caplog, part):
    for number in range(3):
        save(tmp_path, str(number))
    assert checkpoints.steps(tmp_path) == [2, 3]
    for path in (tmp_path / "3" / part).rglob("*"):
        if path.is_file():
            path.write_bytes(path.read_bytes()[:10])
    found, damaged = checkpoints.restore(tmp_path)
    assert (found.verdict.message, damaged) == ("1", [3]) and "damaged" in caplog.text


def test_a_newer_format_is_refused(save, tmp_path):
    save(tmp_path, "")
    path = tmp_path / "1" / "description" / "metadata"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": 99}))
    with pytest.raises(InputError, match="version 99"):
        checkpoints.restore(tmp_path)


def test_a_full_disk_is_named_and_loses_nothing(save, tmp_path, monkeypatch):
    save(tmp_path, "first")

    def full(*arguments, **options):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(ocp.CheckpointManager, "save", full)
    with pytest.raises(StorageError, match="disk is full"):
        save(tmp_path, "second")
    assert checkpoints.restore(tmp_path)[0].verdict.message == "first"


def test_a_workdir_takes_one_job_at_a_time(tmp_path):
    with Workdir(tmp_path, IDENTITY), pytest.raises(InputError, match="Another job"):
        Workdir(tmp_path, IDENTITY).__enter__()
    with Workdir(tmp_path, IDENTITY):
        pass


def test_someone_elses_results_are_left_alone(tmp_path):
    (tmp_path / "result.json").write_text("mine")
    with pytest.raises(InputError, match="left alone"):
        Workdir(tmp_path, IDENTITY).__enter__()
    assert [path.name for path in tmp_path.iterdir()] == ["result.json"]
