"""The adaptive loop of the default recipe: solve, estimate, mark and refine.

The partition begins as one cell with one network. Each turn works on one cell, and the best answer
so far is always kept, so a deadline only ends the sequence sooner.
"""

import logging

from jaxpinn.adaptivity.marking import Mark
from jaxpinn.training import refining
from jaxpinn.training.answers import is_accurate_enough, judge_if_promising, judge_present
from jaxpinn.training.choosing import allowance, mark_after_review, mark_cell
from jaxpinn.training.run import Run, Work
from jaxpinn.training.solving import estimate_cell, solve_cell

logger = logging.getLogger("jaxpinn")


def adapt(run: Run) -> Work[None]:
    while not run.state.failure:
        # SOLVE: Gauss-Newton on residual-driven points or, once linearised, a least-squares fit.
        yield from solve_cell(run)

        # ESTIMATE: the cell's residual, now and then its error, and the whole error when it counts.
        astray = estimate_cell(run)
        judge_if_promising(run)
        if is_accurate_enough(run):
            return

        # MARK: what pays best, of the work that the budget grants.
        granted = allowance(run)
        mark = mark_cell(run, granted, astray)
        if mark is Mark.REVIEW:
            judge_present(run)
            mark = mark_after_review(run, granted := allowance(run))
            if mark is not Mark.STOP:
                refining.return_to_networks(run)
        logger.debug("%s %s; %s", mark, run.state.partition, granted)

        # REFINE
        match mark:
            case Mark.TRAIN:
                refining.train_on(run, granted)
            case Mark.ACCEPT_STAGE:
                refining.accept_stage(run)
            case Mark.REJECT_STAGE:
                refining.reject_stage(run)
            case Mark.ACCEPT_CELL:
                refining.accept_cell(run, granted)
            case Mark.REJECT_CELL:
                refining.shorten_cell(run)
            case Mark.WIDEN:
                refining.widen(run)
            case Mark.LINEARISE | Mark.SPLIT:
                refining.begin_pass(run, granted.slabs)
            case Mark.FIT:
                refining.next_slab(run, granted.slabs)
            case Mark.STOP:
                return
