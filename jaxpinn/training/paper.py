"""Algorithms 1 to 4 of the curriculum paper, which are one loop with three choices.

    for each stage of the curriculum (or the last alone):
        train
        measure the mean residual ε, and choose the number of loops (fixed, or by ε / the last ε)
        for each loop: select points by their residual (greedily, or by a distribution), and train

The state says where in this a run stands, so it can start again from any checkpoint.
"""

from jaxpinn.training.answers import judge_if_promising
from jaxpinn.training.rounds import train
from jaxpinn.training.run import Run, Work
from jaxpinn.training.stages import end_stage, march, plan_loops
from jaxpinn.training.state import Purpose


def curriculum(run: Run) -> Work[None]:
    while (yield from train(run, on_record=judge_if_promising)):
        if run.state.round.purpose == Purpose.OPENING:
            plan_loops(run)
        elif not run.at_target:
            end_stage(run)
        elif not (run.at_end and run.state.partition.at_last):  # with windows=
            march(run)
        else:
            return
