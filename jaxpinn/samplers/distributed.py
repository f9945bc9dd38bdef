"""RAR-D: candidates drawn with a density that follows the residual."""

from jaxpinn.recipes import Recipe
from jaxpinn.sampling import Sampler


def build(recipe: Recipe, candidates: int, count: int) -> Sampler:
    return Sampler(candidates, count, greedy=False, exponent=recipe.exponent, offset=recipe.offset)
