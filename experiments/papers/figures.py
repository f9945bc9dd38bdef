"""The papers' figures: two methods beside the reference, with their errors, slices and losses."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from jaxpinn import accuracy, load
from jaxpinn.geometry import grid

SLICES = 0.5, 0.75  # of the second coordinate


def compare(path: Path, workdirs: Mapping[str, Path], stage: int = -1) -> None:
    """A curriculum is shown at the end of a `stage`."""
    figure = Figure(
        figsize=(4.2 * (2 + len(SLICES)), 3.4 * (len(workdirs) + 1)), layout="constrained"
    )
    (truth, losses, *unused), *rows = figure.subplots(len(workdirs) + 1, 2 + len(SLICES))
    for axes in unused:
        axes.remove()
    for row, (label, folder) in zip(rows, workdirs.items(), strict=True):
        solution = load(folder)
        stages, axes = solution.record.state.stages, grid(solution.domain)
        snapshot = stages[stage if stages[1:] else -1].snapshot or solution.snapshot
        (first, along), (second, across) = axes.items()
        found = solution.evaluate(snapshot, None, {first: along[:, None], second: across})
        exact = accuracy.reference(solution, axes, snapshot.constants)
        assert exact is not None
        maps = {label: (row[0], found), f"{label}: absolute error": (row[1], abs(found - exact))}
        for title, (panel, values) in (
            maps | ({"Reference": (truth, exact)} if row is rows[0] else {})
        ).items():
            extent = across[0], across[-1], along[0], along[-1]
            figure.colorbar(panel.imshow(values, origin="lower", extent=extent, aspect="auto"))
            panel.set(title=title, xlabel=second, ylabel=first)
        for panel, share in zip(row[2:], SLICES, strict=True):
            at = round(share * (len(across) - 1))
            panel.plot(along, exact[:, at], color="0.75", lw=4)
            panel.plot(along, found[:, at])
            panel.set(title=f"{label} at {second} = {across[at]:g}", xlabel=first)
        curve = np.array([(entry["step"], entry["loss"]) for entry in solution.history], float)
        losses.semilogy(*curve.T, label=label)
    losses.set(title="Loss", xlabel="optimiser step")
    losses.legend()
    figure.savefig(path, dpi=110)
