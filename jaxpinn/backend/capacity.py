"""What a device can hold and how fast it is, which is all that sizing a solve knows of it."""

import contextlib
import math
import timeit
from collections.abc import Iterator, Mapping
from contextvars import ContextVar
from functools import cache
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxpinn.backend.devices import MODERATE, compile_locally, on_accelerator, precision
from jaxpinn.backend.processes import agreed

FAST = 2**41  # operations a second; in float64, cards are made for well above or below this
SLOW_PRECISION = 8  # times slower than float32
PROBE_ORDER, TIMINGS = 2048, 5
GIB = 2**30


class Capacity(NamedTuple):
    """A speed is that of matrix products, in operations a second, rounded down to a power of 2."""

    kind: str
    memory: float  # the bytes that JAX may use, in whole GiB
    speed: float  # in the precision of the solve
    single_speed: float  # in float32

    @property
    def is_accelerator(self) -> bool:
        return self.kind != HOST.kind

    @property
    def is_fast(self) -> bool:
        return self.speed >= FAST

    @property
    def prefers_single(self) -> bool:
        return self.single_speed >= SLOW_PRECISION * self.speed

    @property
    def entry(self) -> dict[str, Any]:
        """For a run's outline."""
        return {"capacity": self._asdict()} if self.is_accelerator else {}


HOST = Capacity("cpu", math.inf, 1.2e11, 1.2e11)  # not measured, so all CPUs get the same sizes

_assumed = ContextVar[Capacity | None]("capacity", default=None)


def capacity() -> Capacity:
    """That which is assumed, or else the device's in the present precision."""
    return _assumed.get() or measured(str(jnp.result_type(float)))


@contextlib.contextmanager
def assuming(given: Capacity) -> Iterator[None]:
    token = _assumed.set(given)
    try:
        yield
    finally:
        _assumed.reset(token)


def agreed_capacity(outline: Mapping[str, Any]) -> Capacity:
    """Process 0's, with the speeds that a run's outline has recorded for this kind of device.

    Another job on the card would lower them. Every process must make this call.
    """
    found = capacity()
    if not found.is_accelerator:
        return found
    if (entry := outline.get("capacity")) and entry["kind"] == found.kind:
        found = found._replace(speed=entry["speed"], single_speed=entry["single_speed"])
    return Capacity(found.kind, *agreed(*found[1:]))


@cache
def measured(dtype: str) -> Capacity:
    if not on_accelerator():
        return HOST
    device = jax.local_devices()[0]
    limit = (device.memory_stats() or {}).get("bytes_limit")
    memory = GIB * max(limit // GIB, 1) if limit else math.inf
    return Capacity(device.device_kind, memory, _speed(dtype), _speed("float32"))


@cache
def _speed(dtype: str) -> float:
    with precision(dtype):
        matrix = jax.device_put(np.ones((PROBE_ORDER, PROBE_ORDER), dtype))
        product = compile_locally(jnp.matmul, MODERATE)
        timer = timeit.Timer(lambda: product(matrix, matrix).block_until_ready())
        seconds = min(timer.repeat(TIMINGS, number=1))  # the first includes compiling
    return 2.0 ** math.floor(math.log2(2 * PROBE_ORDER**3 / seconds))
