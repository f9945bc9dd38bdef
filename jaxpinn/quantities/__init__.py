"""Any quantity of a solution: its values, its integrals, its JAX function and its files."""

from jaxpinn.quantities.export import export
from jaxpinn.quantities.function import function_of
from jaxpinn.quantities.integral import integral_of
from jaxpinn.quantities.quantity import Quantity

__all__ = ["Quantity", "export", "function_of", "integral_of"]
