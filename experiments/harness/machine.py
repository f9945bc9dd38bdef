"""The hardware, the versions and the memory of this process."""

import os
import platform
import resource
import sys
from importlib import metadata
from pathlib import Path

LIBRARIES = "jaxpinn", "jax", "deepxde", "torch", "jinns"


def hardware() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    models = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    host = f"{next(models, platform.machine())}, {cores} core{'s' * (cores != 1)}"
    jax = sys.modules.get("jax")
    if jax and jax.default_backend() != "cpu":
        return f"{jax.device_count()} x {jax.devices()[0].device_kind} with {host}"
    return host


def versions() -> str:
    """Of Python and of the libraries that are loaded."""
    loaded = [
        f"{name} {getattr(sys.modules[name], '__version__', None) or metadata.version(name)}"
        for name in LIBRARIES
        if name in sys.modules
    ]
    return ", ".join([*loaded, f"Python {platform.python_version()}"])


def peak_megabytes(of_children: bool = False) -> float:
    """Peak resident memory. A process starts from its parent's, so drivers stay small."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN if of_children else resource.RUSAGE_SELF)
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
