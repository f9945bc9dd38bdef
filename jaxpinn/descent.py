"""What a user's own optimiser needs."""

from jaxpinn.optimisers.descent import Optimiser, Step

__all__ = ["Optimiser", "Step"]
