"""MARK: putting the state of a run and the budget's grants before the controllers."""

import math

from jaxpinn.adaptivity.marking import Allowance, Mark, Marker, Options
from jaxpinn.adaptivity.slabs import Splitting, can_split, linearisation
from jaxpinn.adaptivity.stopping import Stopping
from jaxpinn.adaptivity.time_stepping import TimeStep
from jaxpinn.adaptivity.widening import Sizing
from jaxpinn.estimators.roughness import profile_of
from jaxpinn.estimators.status import LOST
from jaxpinn.loss.cutting import share_of
from jaxpinn.training import costs
from jaxpinn.training.answers import reserve_verdict
from jaxpinn.training.budget import Share
from jaxpinn.training.run import Run
from jaxpinn.training.stages import continuation


def allowance(run: Run) -> Allowance:
    budget, partition, networks = run.budget, run.state.partition, run.state.partition.networks
    space, slabs = run.setup.space_of(networks), 0
    if linear := linearisation(space):  # each slab is to be judged too, as are those of this pass
        verdict, in_pass = costs.of_estimate(linear), partition.trained and not partition.at_last
        budget.reserve(verdict, partition.active + 1 if in_pass else 0)
        slabs = budget.grant(Share.ALL, costs.of_slab(linear), verdict)
    reserve_verdict(run)
    if linear and not run.state.answer and math.isinf(run.state.strategy.indicator):  # a first pass
        least = len(partition.cells) - (partition.active + 1 if partition.trained else 0)
        slabs = max(slabs, least * budget.allows_late(costs.of_slab(linear), least))
    name = (space.recipe.phases(in_loop=True) or [("", 0)])[0][0]
    step = costs.of_step(space, name, len(networks.cell.points[0].weight))
    shares = [budget.allows(share, step) for share in (Share.ALL, Share.CELL, Share.TRAINING)]
    small = costs.of_step(run.setup.space(Sizing().first_size(run.setup, True), True))
    new, wider = budget.allows(Share.ALL, small, costs.NEW_STEPS), [False, False]
    if wide := Sizing().wider(space):
        needs = (Share.CELL, costs.NEW_STEPS), (Share.ALL, costs.NEW_STEPS * len(networks.cells))
        wider = [budget.allows(share, costs.of_wider_step(wide), steps) for share, steps in needs]
    return Allowance(budget.is_limited(), *shares, new, *wider, slabs)  # type: ignore[call-arg]


def mark_cell(run: Run, granted: Allowance, astray: bool) -> Mark:
    partition, before = run.state.partition, run.state.strategy.indicator
    if not partition.trained:
        return Marker().of_network(partition, _options(run, granted, astray), granted)
    if not partition.at_last:
        return Mark.FIT if granted.slabs else Mark.REVIEW
    is_wanted = math.isinf(before) or partition.residual > _wanted(run, granted.limited)
    plan = can_split(run.space) and Splitting().plan(partition, granted.slabs, run.space.floor)
    return Mark.SPLIT if is_wanted and plan and Marker().pays(partition, before) else Mark.REVIEW


def mark_after_review(run: Run, granted: Allowance) -> Mark:
    networks, answer = run.state.partition.networks, run.state.answer
    space = run.setup.space_of(networks)
    stalled, ahead = networks.cut or Marker().has_levelled(networks.cell), 0.0
    if stalled and (wide := Sizing().wider(space)):
        ahead = costs.NEW_STEPS * len(networks.cells) * costs.of_step(wide).flops
    is_enough = answer is not None and answer.error <= _wanted(run, granted.limited, ahead)
    if is_enough or networks.residual < space.floor or not granted.any_step:
        return Mark.STOP
    return Stopping().mark(networks, run.state.strategy.review, stalled, granted)


def _wanted(run: Run, limited: bool, ahead: float = 0.0) -> float:
    flops = (run.state.account.flops + ahead) / Sizing().factor ** 3  # as many steps as on a CPU
    return run.stop_at or max(Stopping().wanted(run.space.eps, limited, flops), run.space.floor)


def _options(run: Run, granted: Allowance, astray: bool) -> Options:
    state, partition, space, marker = run.state, run.state.partition, run.space, Marker()
    has_slabs, is_ode = linearisation(space) is not None, not space.problem.domain.space
    goal = min(max(marker.goal, marker.slab_gain * run.stop_at), marker.ready)
    goal = min(goal * share_of(space, partition.cell), state.strategy.goal) * has_slabs
    may_jump = profile_of(run.setup, run.setup.interior.expression).may_jump
    settled = marker.ode_settled if is_ode and partition.cut else marker.settled
    # In many dimensions, what stalls a network is its size and not its span of time.
    is_time_to_blame = astray or not space.size.sums
    return Options(
        settled=max(settled, space.floor),
        goal=max(goal, space.floor),
        floor=space.floor,
        ready=LOST if may_jump else marker.ready,  # a jump's residual hardly harms the answer
        stage_is_open=not state.strategy.settled,
        overdue=state.strategy.overdue,
        is_whole=run.at_target and run.at_end,
        can_shorten=is_time_to_blame and TimeStep().can_shorten(space, partition.cell),
        can_retreat=not partition.cut and continuation(run).rejected(state.path) is not None,
        can_fit=has_slabs and Splitting().plan(partition, granted.slabs, space.floor) is not None,
        astray=astray,
    )
