"""Candidate scoring in one fused kernel, for GPUs and TPUs."""

from jaxpinn.collocation.kernel.choice import choose_scorer
from jaxpinn.collocation.kernel.fused import FusedScorer

__all__ = ["FusedScorer", "choose_scorer"]
