"""Classical solutions of jaxpinn's built-in problems, to a relative L2 error of 1e-10."""

from jaxpinn_reference.api import OutOfRangeError, solve
from jaxpinn_reference.catalogue import NAMES

__all__ = ["NAMES", "OutOfRangeError", "solve"]
