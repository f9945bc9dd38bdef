"""The fused kernel, step times, ensembles and time to accuracy on a GPU or a TPU.

python -m experiments.accelerator --output=runs/accelerator

Starting a process on a device is slow, so most cells share this one. The kernel, which could
crash it, and PyTorch, which brings its own CUDA libraries, get their own.
"""

import importlib.util
import os
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from absl import flags

from experiments.harness import driver
from experiments.harness.cells import Cells, Runner
from experiments.harness.curves import time_to_error
from experiments.harness.tables import Table, ratio, text
from experiments.harness.worker import NewProcess, Result, call

APART = NewProcess(timeout=60)
TARGETS = 1e-5, 1e-6, 1e-7
SCORING_SECONDS = 4  # allowed after each race
SHORTEST_RACE = 10
RACES = [*((problem, "float64") for problem in driver.STIFF_PROBLEMS), ("burgers_1", "float32")]


@dataclass(frozen=True)
class Sizes:
    candidates: int = 1_000_000
    points: int = 5000
    seeds: int = 30
    steps: int = 100
    repeats: int = 5
    network: dict[str, int] = field(default_factory=dict)  # in place of every recipe's own


SMALL_SIZES = Sizes(128, 64, 3, 2, 1, {"width": 3, "depth": 1})


@dataclass
class Benchmark:
    cells: Cells
    sizes: Sizes
    seconds: float
    deadline: float

    def scoring(self) -> Table:
        rows = []
        for name, network in self.networks.items():
            task = {"candidates": self.sizes.candidates, "repeats": self.sizes.repeats, **network}
            ours = {"recipe": "paper", **task}
            kernel = self.measure(f"kernel {name}", "probes.evaluation:kernel_time", APART, **ours)
            rivals = {
                "XLA": self.measure(f"XLA {name}", "probes.evaluation:scoring_time", **ours),
                "Plain JAX": self.measure(
                    f"plain JAX {name}", "contestants.plain_jax:scoring_time", **task
                ),
                "PyTorch": {"ms": self.torch.get(f"{name}_scoring_ms")},
            }
            rows.append(
                {
                    "Network": f"{network['depth']} x {network['width']}",
                    "Kernel agrees": kernel.get("agrees"),
                    "Difference": kernel.get("difference"),
                    "Kernel, ms": kernel.get("ms"),
                    **{f"{rival}, ms": result.get("ms") for rival, result in rivals.items()},
                    **{
                        f"{rival} / kernel": ratio(result.get("ms"), kernel.get("ms"))
                        for rival, result in rivals.items()
                    },
                }
            )
            if kernel.get("agrees") is False:
                self.cells.failures.append(f"the kernel's scores with the {name} network")
        note = (
            f"{self.sizes.candidates:,} candidates of burgers_1 in float64. The difference is "
            "relative, from the XLA scorer. On a CPU the kernel is interpreted."
        )
        return Table("scoring", "Scoring", note, rows)

    def steps(self) -> Table:
        few = min(self.sizes.steps, 3)
        results = {
            "Adam": self.adam,
            "Adam in PyTorch": self.adam | {"ms": self.torch.get("adam_ms")},
            "L-BFGS": self.step_time("L-BFGS", optimiser="lbfgs"),
            "Gauss-Newton": self.step_time("Gauss-Newton", optimiser="gauss_newton", steps=few),
            "Gauss-Newton, default recipe": self.step_time(
                "Gauss-Newton default", recipe="fast", points=None, steps=few
            ),
        }
        rows = [
            {
                "Step": name,
                "Weights": result.get("weights"),
                "Points": result.get("points"),
                "ms": result.get("ms"),
                "Over Adam": ratio(result.get("ms"), self.adam.get("ms")),
            }
            for name, result in results.items()
        ]
        return Table("steps", "Step times", "burgers_1 in float64, without compilation.", rows)

    def ensemble(self) -> Table:
        seeds = self.sizes.seeds
        results = {1: self.adam, seeds: self.step_time("ensemble", optimiser="adam", seeds=seeds)}
        rows = [
            {
                "Seeds": count,
                "ms": result.get("ms"),
                "Over one seed": ratio(result.get("ms"), self.adam.get("ms")),
            }
            for count, result in results.items()
        ]
        return Table("ensemble", "Ensembles", "An Adam step of the paper's recipe.", rows)

    def accuracy(self) -> Table:
        rows = []
        for done, (problem, dtype) in enumerate(RACES):
            share = (self.deadline - time.monotonic()) / (len(RACES) - done)
            affordable = max(share - SCORING_SECONDS, SHORTEST_RACE)
            result = self.measure(
                f"{problem} {dtype} {self.seconds:g}s",
                "probes.race:race",
                problem=problem,
                dtype=dtype,
                cells="never",  # a mesh is solved on the host
                seconds=round(min(self.seconds, affordable), 1),
                **self.sizes.network,
            )
            curve = result.get("curve", [])
            rows.append(
                {
                    "Problem": problem,
                    "Precision": dtype,
                    "Limit, s": result.get("limit"),
                    "Took, s": result.get("seconds"),
                    "Compiling, s": result.get("compiling"),
                    **{f"Seconds to {text(e)}": time_to_error(curve, e) for e in TARGETS},
                    "Final error": result.get("error"),
                    "Steps": result.get("steps"),
                    "Status": result.get("status"),
                    "Scorer": result.get("scorer"),
                }
            )
        note = "Relative L2 error on the 2001 x 101 grid; one seed, compilation included."
        return Table("accuracy", "Time to accuracy", note, rows)

    @cached_property
    def networks(self) -> dict[str, dict[str, int]]:
        from experiments.probes.jobs import default_network

        if self.sizes.network:
            return {"paper": self.sizes.network}
        return {"paper": {"width": 64, "depth": 3}, "default": default_network()}

    @cached_property
    def adam(self) -> Result:
        return self.step_time("Adam", optimiser="adam")

    @cached_property
    def torch(self) -> Result:
        if importlib.util.find_spec("torch") is None:
            print("PyTorch is not installed, so it is left out.", flush=True)
            return {}
        counts = {n: getattr(self.sizes, n) for n in ("candidates", "points", "steps", "repeats")}
        return self.measure(
            "PyTorch", "contestants.plain_torch:times", APART, networks=self.networks, **counts
        )

    def step_time(self, name: str, **changes: Any) -> Result:
        counts = {n: getattr(self.sizes, n) for n in ("points", "steps", "repeats")}
        settings = {"recipe": "paper", **counts, **self.sizes.network, **changes}
        return self.measure(name, "probes.steps:step_time", **settings)

    def measure(
        self, name: str, function: str, runner: Runner = call, /, **arguments: Any
    ) -> Result:
        name = f"small {name}" if self.sizes == SMALL_SIZES else name
        return self.cells.measure(name, function, runner, **arguments)


PARTS = driver.define_subset(
    "parts", ["scoring", "steps", "ensemble", "accuracy"], "What to measure, in this order."
)
SECONDS = flags.DEFINE_float("seconds", 40, "The time limit of each problem.", lower_bound=1)
TOTAL = flags.DEFINE_float(
    "total_seconds", 290, "The time limits shrink if the whole command would take longer."
)
SMALL = flags.DEFINE_boolean("small", False, "Tiny sizes, to check on a CPU that all of it runs.")


def measure(cells: Cells) -> Iterator[Table]:
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # processes share the device
    os.environ["JAX_ENABLE_COMPILATION_CACHE"] = "false"
    sizes, seconds = (SMALL_SIZES, 1.0) if SMALL.value else (Sizes(), SECONDS.value)
    benchmark = Benchmark(cells, sizes, seconds, time.monotonic() + TOTAL.value)
    return (getattr(benchmark, part)() for part in PARTS.value)


if __name__ == "__main__":
    driver.run("accelerator", measure)
