import errno
import json

import numpy as np
import orbax.checkpoint as ocp
import pytest

from jaxpinn import InputError, StorageError, storage
from jaxpinn.state import SAVED_TYPES, Verdict
from jaxpinn.workdir import Workdir

IDENTITY = {"dtype": "float64"}


def save(folder, tree):
    storage.save(folder, storage.pack(tree))


def test_a_tree_comes_back_whole(tmp_path):
    tree = {
        "arrays": [np.array([np.pi]), np.zeros((0, 2), np.float32), np.array(True)],
        "array": {"float": -np.inf, "none": None},
        "verdict": Verdict("converged", "ü", 1e-9),
    }
    save(tmp_path, tree)
    found, damaged = storage.restore(tmp_path, SAVED_TYPES)
    np.testing.assert_equal(found, tree)
    assert [a.dtype for a in found["arrays"]] == [np.float64, np.float32, bool] and not damaged


@pytest.mark.parametrize("part", ["arrays", "description"])
def test_a_damaged_checkpoint_falls_back_and_says_so(tmp_path, caplog, part):
    for number in range(3):
        save(tmp_path, np.full(100, number))
    assert storage.steps(tmp_path) == [2, 3]
    for path in (tmp_path / "3" / part).rglob("*"):
        if path.is_file():
            path.write_bytes(path.read_bytes()[:10])
    found, damaged = storage.restore(tmp_path, [])
    assert (found[0], damaged) == (1, [3]) and "damaged" in caplog.text


def test_a_newer_format_and_an_unlisted_type_are_refused(tmp_path):
    save(tmp_path, Verdict("converged", ""))
    with pytest.raises(KeyError):
        storage.restore(tmp_path, [])
    path = tmp_path / "1" / "description" / "metadata"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": 99}))
    with pytest.raises(InputError, match="version 99"):
        storage.restore(tmp_path, SAVED_TYPES)


def test_a_full_disk_is_named_and_loses_nothing(tmp_path, monkeypatch):
    save(tmp_path, "first")

    def full(*arguments, **options):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(ocp.CheckpointManager, "save", full)
    with pytest.raises(StorageError, match="disk is full"):
        save(tmp_path, "second")
    assert storage.restore(tmp_path, [])[0] == "first"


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
