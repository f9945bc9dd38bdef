"""Built-in problems, each stated through the public interface."""

from jaxpinn.problems.catalogue import CATALOGUE
from jaxpinn.problems.stiff import allen_cahn, burgers_1, burgers_2, kdv, reaction

__all__ = ["CATALOGUE", "allen_cahn", "burgers_1", "burgers_2", "kdv", "reaction"]
