"""RAR-G: the candidates with the largest residuals."""

from jaxpinn.recipes import Recipe
from jaxpinn.sampling import Sampler


def build(recipe: Recipe, candidates: int, count: int) -> Sampler:
    return Sampler(candidates, count, greedy=True)
