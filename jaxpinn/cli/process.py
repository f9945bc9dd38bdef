"""Process-wide settings, which the command line may make but the library must not."""

import contextlib
import ctypes
import hashlib
import os
import platform
from pathlib import Path

import jax
import platformdirs

from jaxpinn.backend.devices import cores
from jaxpinn.errors import InputError
from jaxpinn.recipes import Recipe

FEW_CORES = 8


def prepare(distributed: bool = False, cache: bool = True, recipe: Recipe | None = None) -> None:
    """Call this before JAX computes anything."""
    jax.config.update("jax_enable_x64", True)  # for arrays that a user's file makes on import
    by_gradients = recipe is not None and recipe.optimiser != "gauss_newton"
    _reuse_memory(in_all_threads=by_gradients)
    if cache:
        _cache_compilations()
    if distributed:
        _join_cluster()
    elif by_gradients:
        _use_a_device_for_each_core()


def _use_a_device_for_each_core() -> None:
    """Gradients by tiles keep only one thread of a device busy."""
    if jax.config.values["jax_num_cpu_devices"] < 0 and cores() <= FEW_CORES:
        with contextlib.suppress(RuntimeError):  # too late, if JAX has started
            jax.config.update("jax_num_cpu_devices", cores())


def _reuse_memory(in_all_threads: bool) -> None:
    """Make glibc keep XLA's large scratch block, which it would map and fault in at every call.

    In all threads that needs a single arena. The compiler's threads queue on it and take half as
    long again, which a Gauss-Newton run would not win back.
    """
    if platform.libc_ver()[0] == "glibc" and cores() <= FEW_CORES:
        trim_threshold, mmap_threshold, arena_max = -1, -3, -8
        options = {arena_max: 1} if in_all_threads else {}
        for option, value in (options | {mmap_threshold: 2**29, trim_threshold: 2**30}).items():
            ctypes.CDLL(None).mallopt(option, value)


def _cache_compilations() -> None:
    """Keep one cache for each model of CPU, whose code may not run on another."""
    if jax.config.values["jax_compilation_cache_dir"]:
        return
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else [platform.processor()]
    features = next((line for line in lines if line.startswith(("flags", "Features"))), lines[0])
    root = Path(os.environ.get("JAXPINN_CACHE") or platformdirs.user_cache_path("jaxpinn"))
    folder = root / "compiled" / hashlib.sha256(features.encode()).hexdigest()[:12]
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError:
        return  # a read-only home only costs time
    jax.config.update("jax_compilation_cache_dir", str(folder))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)


def _join_cluster() -> None:
    """JAX finds its peers under SLURM, MPI and on TPU pods; elsewhere three variables name them."""
    options = {}
    if "JAX_NUM_PROCESSES" in os.environ:
        options = {
            "coordinator_bind_address": os.environ.get("JAX_COORDINATOR_ADDRESS"),
            "num_processes": int(os.environ["JAX_NUM_PROCESSES"]),
            "process_id": int(os.environ.get("JAX_PROCESS_ID", 0)),
            "cluster_detection_method": "deactivate",
        }
    try:
        jax.distributed.initialize(**options)  # type: ignore[arg-type]
    except ValueError as error:
        raise InputError(
            f"--distributed found no cluster ({error}). Outside SLURM or MPI, set "
            "JAX_COORDINATOR_ADDRESS, JAX_NUM_PROCESSES and JAX_PROCESS_ID."
        ) from error
