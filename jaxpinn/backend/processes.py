"""Keeping the processes of a cluster in step. Every process must make each of these calls."""

import contextlib
import pickle
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils

from jaxpinn.errors import InputError, StorageError

KINDS = InputError, StorageError, Exception  # of error, which the other processes raise alike
SHORTEST = 2**10  # bytes; a message is padded to a power of two, so that few programs carry them


def agreed(*values: float) -> list[float]:
    """Process 0's values, so that all processes take the same decisions."""
    if jax.process_count() == 1:
        return list(values)
    return multihost_utils.broadcast_one_to_all(np.array(values, np.float32)).tolist()


def gathered(*numbers: int) -> np.ndarray:
    """A row for each process."""
    return multihost_utils.process_allgather(np.array(numbers, np.int32))


def from_all[Result](work: Callable[[], Result]) -> list[Result]:
    """What `work` gives in each process. If it fails in any it fails in all, and none waits."""
    try:
        outcome: Result | Exception = work()
    except Exception as error:
        outcome = error
    for each in (outcomes := _exchanged(outcome)):
        if isinstance(each, Exception):
            raise each from (outcome if isinstance(outcome, Exception) else None)
    return outcomes


@contextlib.contextmanager
def jointly() -> Iterator[None]:
    """If this block fails in any process, it fails in all, and none is left waiting for another.

    The block must need no other process.
    """
    try:
        yield
    except Exception as error:
        _first_failure(error)
        raise
    if failure := _first_failure(None):
        raise failure


class JointStack(contextlib.ExitStack):
    """Enters each context in all processes, or in none."""

    def enter_context(self, context: Any) -> Any:
        with jointly():
            return super().enter_context(context)


def _first_failure(own: Exception | None) -> Exception | None:
    if jax.process_count() == 1:
        return own
    kind = next((kind for kind in KINDS if isinstance(own, kind)), None)
    failures = _exchanged((kind, repr(own) if kind is Exception else str(own)))
    for process, (sent, text) in enumerate(failures):
        if sent:
            return sent(f"Process {process}: {text}")
    return None


def _exchanged(value: Any) -> list[Any]:
    """Each process's."""
    message = pickle.dumps(value)
    bits = gathered(max(len(message) - 1, SHORTEST - 1).bit_length()).max()
    padded = np.frombuffer(message.ljust(2 ** int(bits)), np.uint8)  # pickle ignores the padding
    return [pickle.loads(each.tobytes()) for each in multihost_utils.process_allgather(padded)]
