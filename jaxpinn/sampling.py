"""What a user's own sampler needs."""

from jaxpinn.collocation.sampling import Sampler

__all__ = ["Sampler"]
