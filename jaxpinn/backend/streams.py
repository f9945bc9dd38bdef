"""Random numbers that depend on a key and a count alone, so that a run can resume anywhere."""

from dataclasses import dataclass

import numpy as np


@dataclass
class Streams:
    """Each call gives a new generator."""

    key: tuple[int, ...]
    count: int = 0

    def __call__(self) -> np.random.Generator:
        self.count += 1
        return np.random.default_rng([*self.key, self.count])

    def fork(self, purpose: str, number: int = 0) -> "Streams":
        """Independent streams, whose use leaves these as they are."""
        return Streams((*self.key, 0, *purpose.encode(), number))

    def seed(self) -> np.ndarray:
        """The data of a JAX key."""
        return self().integers(2**32, size=2, dtype=np.uint32)
