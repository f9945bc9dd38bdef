"""Time, turned into units of work. Nothing else in a solve reads the clock.

Every decision that depends on time rests on a whole number that a `Budget` grants and records, so
the same grants give the same bits on a machine of any speed.
"""

import enum
import math
import time
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

from jaxpinn.backend.capacity import HOST, Capacity, capacity
from jaxpinn.backend.processes import agreed
from jaxpinn.training.state import Account

PLENTY = 2**30  # units, where nothing limits them
PAUSE_SECONDS = 1.0  # between returns to the host, for signals, checkpoints and the display
GRACE_SHARE, GRACE_SECONDS = 0.1, 5.0  # by which a verdict may pass the limit
LATE_SHARE = 0.7  # of that grace; the rest is for a wrong prediction
EFFICIENCY = 1 / 4  # of a step beside a matrix product, until one has been timed
SLOWER_COMPILING = 3  # for an accelerator than for a CPU, until a program has been timed


class Cost(NamedTuple):
    """Of one unit of some work."""

    program: Hashable
    flops: float  # zero if they are not known
    compiling: float = 1.0  # beside that of the first program
    fading: float = 0.75  # the weight that each charge leaves to those before, in its pace
    memory: float = 0.0  # bytes, for one seed


class Share(enum.IntEnum):
    """Nested parts of the time limit."""

    ALL = 0
    TRAINING = 1  # the rest is for slabs
    CELL = 2  # one stage of one cell
    PHASE = 3


class Clock:
    """Knows the seconds of the whole solve, and what each kind of work takes."""

    def __init__(self, limit: float, timer: Callable[[], float] = time.perf_counter) -> None:
        self.limit, self.timer, self.origin = limit, timer, timer()
        self.now = self.compiling = self.first_program = self._lap = 0.0
        self.seeds = 1  # that share the time
        self.is_stopped = False
        self._device, self._flops = HOST, EFFICIENCY * HOST.speed
        self._spent: dict[Hashable, tuple[float, float]] = {}  # recent seconds and units

    def resume(self, account: Account) -> None:
        """Count the seconds of earlier attempts too."""
        self.origin -= account.seconds
        self._lap, self.compiling = account.seconds, account.compiling

    def move_to(self, device: Capacity) -> None:
        """A mesh is solved on the host, and a network is trained on the device."""
        if device != self._device:
            self._device, self._flops = device, EFFICIENCY * device.speed

    @property
    def grace(self) -> float:
        return 0 if self.is_stopped else GRACE_SHARE * self.limit + GRACE_SECONDS

    def stop(self) -> None:
        """Make now the limit, with no grace but all that the verdict takes."""
        self.limit, self.is_stopped = self.read(), True

    def read(self) -> float:
        (self.now,) = agreed(self.timer() - self.origin)
        return self.now

    def charge(self, cost: Cost, units: int, typical: bool = False) -> None:
        """For all the time since the last charge. A `typical` pace predicts those of other work."""
        seconds, self._lap = self.read() - self._lap, self.now
        if cost.program not in self._spent:
            compiling = max(seconds - units * self.pace(cost), 0)
            self.compiling += compiling
            self.first_program = self.first_program or compiling * bool(cost.compiling)
            self._spent[cost.program] = 0.0, 0.0
            return
        before, done = (cost.fading * each for each in self._spent[cost.program])
        self._spent[cost.program] = before + seconds, done + units
        if typical and cost.flops and units and seconds:
            self._flops = math.sqrt(self._flops * cost.flops * units / seconds)

    def pace(self, cost: Cost) -> float:
        seconds, units = self._spent.get(cost.program, (0, 0))
        return seconds / units if seconds and units else cost.flops / self._flops

    def to_compile(self, *costs: Cost) -> float:
        return sum(self.first_program * c.compiling for c in costs if c.program not in self._spent)

    def seconds_for(self, cost: Cost, units: int) -> float:
        return self.to_compile(cost) + units * self.seeds * self.pace(cost)

    def units(self, seconds: float, *costs: Cost) -> int:
        """How many of each fit. Work of an unknown pace gets one, which will show it."""
        if seconds <= 0 or math.isinf(seconds):
            return 0 if seconds <= 0 else PLENTY
        pace = self.seeds * sum(map(self.pace, costs))
        return min(round(seconds / pace), PLENTY) if pace else 1


class Budget:
    """One run's claim on the clock. With a `script` of earlier grants, it repeats those."""

    def __init__(self, clock: Clock, account: Account, script: Sequence[int] | None = None) -> None:
        self.clock, self.account, self.script = clock, account, script
        self._reserved: tuple[Cost, int] | None = None
        self._is_whole = True

    def reserve(self, cost: Cost, units: int, is_whole: bool = True) -> None:
        """Keep back the verdict's time. Until there is a whole function, `ALL` includes it."""
        self._reserved, self._is_whole = (cost, units), is_whole

    def open(self, share: Share, part: float) -> None:
        """From now on, a share is this part of what is left of the one around it."""
        self.account.shares[share - 1 :] = [(self._working(), part)]

    def renew(self, share: Share) -> None:
        """The same part, of what is left now."""
        self.account.shares[share - 1] = self._working(), self.account.shares[share - 1][1]

    def grant(self, share: Share, *costs: Cost, most: int = PLENTY) -> int:
        """How many units of this work fit into what is left of a share."""
        return self._granted(min(self._fitting(share, *costs), most))

    def allows(self, share: Share, cost: Cost, units: int = 1) -> bool:
        return self.grant(share, cost, most=units) == units

    def next_piece(self, cost: Cost, most: int, least: int) -> int:
        """Units to do before the next pause. They are to be `record`ed once they are done."""
        to_pause = max(self.clock.units(PAUSE_SECONDS, cost), 1)
        return self.offer(max(min(self._fitting(Share.PHASE, cost), to_pause, most), least))

    def allows_verdict(self) -> bool:
        self.clock.read()
        return bool(self._granted(self._has_time_for_verdict()))

    def allows_late(self, cost: Cost, units: int) -> bool:
        """For the first slabs, which gain enough digits to be given most of the grace."""
        seconds = self.clock.read() + self.clock.seconds_for(cost, units)
        return bool(self._granted(seconds + self._verdict_seconds() < self._latest))

    def grant_late(self, cost: Cost) -> int:
        """How many units fit, with most of the grace."""
        return self._granted(self.clock.units(self._latest - self.clock.read(), cost))

    def has_seconds(self, seconds: float) -> bool:
        """For compiling what takes so long for a CPU."""
        seconds *= SLOWER_COMPILING if capacity().is_accelerator else 1
        return bool(self._granted(self.clock.read() + seconds < self.clock.limit))

    def whole_seconds(self, most: int) -> int:
        """Of the limit."""
        return self._granted(math.ceil(min(self.clock.limit, most)))

    def is_limited(self) -> bool:
        return self.whole_seconds(PLENTY) < PLENTY

    def offer(self, units: int) -> int:
        if self.script is None:
            return int(units)
        return self.script[len(self.account.grants)] if self.has_script_left else 0

    def record(self, units: int) -> int:
        self.account.grants.append(units)
        return units

    @property
    def has_script_left(self) -> bool:
        return len(self.account.grants) < len(self.script or ())

    @property
    def _latest(self) -> float:
        return self.clock.limit + LATE_SHARE * self.clock.grace

    def _granted(self, units: int) -> int:
        return self.record(self.offer(units))

    def _working(self) -> float:
        """Shares count seconds without compilation, so that it costs them all alike."""
        return self.clock.read() - self.clock.compiling

    def _verdict_seconds(self) -> float:
        return self.clock.seconds_for(*self._reserved) if self._reserved else 0.0

    def _has_time_for_verdict(self) -> bool:
        last = self.clock.limit + self.clock.grace
        return self.clock.is_stopped or self.clock.now + self._verdict_seconds() < last

    def _fitting(self, share: Share, *costs: Cost) -> int:
        if math.isinf(self.clock.limit):
            return PLENTY
        now, verdict = self._working(), self._verdict_seconds() * self._has_time_for_verdict()
        others = [cost for cost in costs if not self._reserved or cost != self._reserved[0]]
        last = self.clock.limit - self.clock.compiling - self.clock.to_compile(*others)
        end = before_verdict = last - max(verdict / 2, verdict - GRACE_SECONDS / 2)
        for start, part in self.account.shares[:share]:
            end = start + part * (end - start)
        end = min(end, before_verdict) if share or self._is_whole else last
        return self.clock.units(end - now, *costs)
