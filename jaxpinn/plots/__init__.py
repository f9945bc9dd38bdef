"""Pictures of a problem and of its solution. Nothing else in the library imports Matplotlib."""

from jaxpinn.plots.animation import animate, animation_suffixes
from jaxpinn.plots.fields import solution_figure
from jaxpinn.plots.points import problem_figure, refinement_figure
from jaxpinn.plots.workdir import save_all

__all__ = [
    "animate",
    "animation_suffixes",
    "problem_figure",
    "refinement_figure",
    "save_all",
    "solution_figure",
]
