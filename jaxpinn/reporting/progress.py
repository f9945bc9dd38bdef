"""Progress on standard error: a live line in a terminal or notebook, and plain lines in a log."""

import math

import jax
from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

from jaxpinn.training.state import State

LOG_SECONDS = 10.0  # between lines, at first


class Display:
    def __init__(self, show: bool | None, stages: int, time_limit: float) -> None:
        self.console, self.stages, self.time_limit = Console(stderr=True), stages, time_limit
        live = self.console.is_terminal or self.console.is_jupyter
        show = (live if show is None else show) and jax.process_index() == 0
        self.logs, self.next_line = show and not live, 0.0
        columns = (
            SpinnerColumn(),
            BarColumn(12),
            TimeElapsedColumn(),
            TextColumn("{task.description}"),
        )
        self.bar = Progress(
            *columns,
            console=self.console,
            transient=True,
            refresh_per_second=4,
            disable=not (show and live),
        )
        self.line = self.bar.add_task("compiling", total=None)

    def __enter__(self) -> "Display":
        if not self.bar.disable:
            self.bar.start()
        return self

    def __exit__(self, *exception: object) -> None:
        if not self.bar.disable:
            self.bar.stop()

    def update(self, state: State) -> None:
        partition, cell, account = state.partition, state.partition.cell, state.account
        parts = [f"stage {len(state.stages)}" + f"/{self.stages}" * math.isinf(state.strategy.step)]
        if partition.trained:
            parts += [f"finishing, slab {partition.active + 1}"]
        elif partition.cut:
            parts += [f"window {partition.active + 1}/{len(partition.cells)}"]
        parts += [f"step {account.steps}", f"loss {cell.loss:.2e}", f"{cell.params.size} weights"]
        total = self.time_limit if math.isfinite(self.time_limit) else None
        self.bar.update(
            self.line, description="  ".join(parts), total=total, completed=account.seconds
        )
        if self.logs and account.seconds >= self.next_line:
            self.console.out(f"{account.seconds:6.0f} s ", "  ".join(parts), highlight=False)
            self.next_line = account.seconds + max(LOG_SECONDS, account.seconds / 20)
