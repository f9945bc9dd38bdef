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
        self.bar = Progress(
            *(SpinnerColumn(), BarColumn(12), TimeElapsedColumn()),
            TextColumn("{task.description}"),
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
        account = state.account
        parts = _on_mesh(state) if state.is_on_mesh else self._trained(state)
        total = self.time_limit if math.isfinite(self.time_limit) else None
        self.bar.update(
            self.line, description="  ".join(parts), total=total, completed=account.seconds
        )
        if self.logs and account.seconds >= self.next_line:
            self.console.out(f"{account.seconds:6.0f} s ", "  ".join(parts), highlight=False)
            self.next_line = account.seconds + max(LOG_SECONDS, account.seconds / 20)

    def _trained(self, state: State) -> list[str]:
        partition, cell = state.partition, state.partition.cell
        parts = [f"stage {len(state.stages)}" + f"/{self.stages}" * math.isinf(state.strategy.step)]
        if partition.trained:
            parts += [f"finishing, slab {partition.active + 1}"]
        elif partition.cut:
            parts += [f"window {partition.active + 1}/{len(partition.cells)}"]
        size = f"{cell.params.size} weights"
        return [*parts, f"step {state.account.steps}", f"loss {cell.loss:.2e}", size]


def _on_mesh(state: State) -> list[str]:
    entry, march = state.history[-1], state.meshing and state.meshing.march
    parts = [f"t = {march.span[0]:.3g}" if march else f"stage {len(state.stages)}"]
    parts += [f"step {entry['step']}", f"{entry['cells']} cells", f"{entry['weights']} weights"]
    return parts + ([f"error {state.answer.error:.1e}"] if state.answer else [])
