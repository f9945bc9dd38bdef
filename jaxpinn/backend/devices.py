"""Where and how arrays are computed: precision, tiles, and sharding over all devices."""

import contextlib
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

AXIS = "points"
# A tile has this many points x width. A lone core keeps it in its cache; XLA spreads a larger one
# over a device's threads.
CORE_TILE_VALUES, CPU_TILE_VALUES, ACCELERATOR_TILE_VALUES = 2**13, 2**17, 2**23
# LLVM's levels. The least suits programs that hardly run, and the most long runs of small steps.
QUICK, MODERATE, CAREFUL = 0, 1, 3
COMPILER_OPTIONS: dict[str, dict[str, Any]] = {
    # XLA would otherwise use only half of an AVX-512 register.
    "cpu": {"xla_cpu_prefer_vector_width": 512},
    "gpu": {
        # It would otherwise generate and time many kernels for each product, in place of cuBLAS.
        "xla_gpu_enable_triton_gemm": False,
        "xla_gpu_autotune_level": 0,
        "xla_gpu_enable_dynamic_slice_fusion": False,  # which fails for some numbers of seeds
    },
}


type Array = np.ndarray | jax.Array  # on the host, or traced


@contextlib.contextmanager
def precision(dtype: str) -> Iterator[None]:
    """Compute in `dtype` with exact matrix products, leaving global settings as they were."""
    with jax.enable_x64(dtype == "float64"), jax.default_matmul_precision("highest"):
        yield


def epsilon() -> float:
    """Of the present precision."""
    return float(np.finfo(jnp.result_type(float)).eps)


@contextlib.contextmanager
def few_blas_threads(most: int = 0) -> Iterator[None]:
    """Idle BLAS threads spin after each factorisation, and take cores from XLA's own."""
    with _thread_pools().limit(limits=most or max(cores() // 4, 1), user_api="blas"):
        yield


@cache
def _thread_pools() -> Any:
    import scipy.linalg  # noqa: F401  (loads the library that XLA calls)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def on_all_cores[Item, Result](
    f: Callable[[Item], Result], items: Sequence[Item], most: int | None = None
) -> list[Result]:
    """`map` in threads, for a function that spends its time in BLAS. Few items get just one."""
    most = most or (1 if len(items) < 4 else len(items))
    if (threads := min(most, len(items), cores())) < 2:
        return list(map(f, items))
    with ThreadPoolExecutor(threads, initializer=np.seterr, initargs=("ignore",)) as pool:
        return list(pool.map(f, items))


def on_accelerator() -> bool:
    return jax.default_backend() != "cpu"


def tile_size(width: int) -> int:
    """How many points to push through a network of this width at once."""
    values = CPU_TILE_VALUES if jax.local_device_count() < cores() else CORE_TILE_VALUES
    values = ACCELERATOR_TILE_VALUES if on_accelerator() else values
    return 2 ** round(np.log2(max(values / width, 32)))


@cache
def mesh() -> Mesh:
    return Mesh(np.array(jax.devices()), (AXIS,))


def compile_replicated(f: Callable, effort: int = MODERATE) -> Callable:
    """`jax.jit` for a function whose arguments and results are the same on every device."""
    options: dict[str, Any] = {"compiler_options": compiler_options(effort)}
    if mesh().size > 1:
        everywhere = NamedSharding(mesh(), PartitionSpec())
        options |= {"in_shardings": everywhere, "out_shardings": everywhere}
    return jax.jit(f, **options)


def compile_locally(f: Callable, effort: int = QUICK) -> jax.stages.Wrapped:
    """`jax.jit` for a function that each process runs alone."""
    return jax.jit(f, compiler_options=compiler_options(effort))


def compiler_options(effort: int) -> dict[str, Any]:
    options = COMPILER_OPTIONS.get(jax.default_backend(), {})
    return options if on_accelerator() else options | {"xla_backend_optimization_level": effort}


@jax.custom_jvp
def transposed_times(matrix: jax.Array, others: Any) -> Any:
    """matrixᵀ times each of the others, twice as fast on a CPU for storing the transpose first."""
    stored = jax.lax.optimization_barrier(matrix.T)
    return jax.tree.map(lambda other: stored @ other, others)


@transposed_times.defjvp
def _tangents(primals: tuple, tangents: tuple) -> tuple[Any, Any]:
    """No transpose is stored here, so that a backward pass multiplies by the matrix as it is."""
    (matrix, others), (d_matrix, d_others) = primals, tangents
    slopes = jax.tree.map(lambda a, d_a: matrix.T @ d_a + d_matrix.T @ a, others, d_others)
    return transposed_times(matrix, others), slopes


def shard_points(arrays: Any) -> Any:
    """Spread the last axis of each array over the devices."""

    def spread(array: jax.Array) -> jax.Array:
        spec = PartitionSpec(*[None] * (array.ndim - 1), AXIS)
        return jax.lax.with_sharding_constraint(array, NamedSharding(mesh(), spec))

    return arrays if mesh().size == 1 else jax.tree.map(spread, arrays)


def filled_up(array: jax.Array, padding: str = "constant") -> jax.Array:
    """Pad the last axis to as many entries for each device."""
    extra = -array.shape[-1] % mesh().size
    return jnp.pad(array, [(0, 0)] * (array.ndim - 1) + [(0, extra)], padding) if extra else array


def on_each_device(f: Callable, given: tuple, out: Any) -> Callable:
    """`f` on each device's parts of its arguments, which the specs `given` and `out` name."""
    if mesh().size == 1:
        return f
    return jax.shard_map(f, mesh=mesh(), in_specs=given, out_specs=out, check_vma=False)


def map_tiles(f: Callable, shared: Any, arrays: Any, tile: int) -> Any:
    """`f(shared, arrays)` for an `f` that treats each point (last axis) alone, tile by tile."""
    count = jax.tree.leaves(arrays)[0].shape[-1]

    def local(shared: Any, tiles: Any) -> Any:
        first = jax.tree.map(lambda a: a[0], tiles)
        if len(jax.tree.leaves(tiles)[0]) == 1:
            return jax.tree.map(lambda a: a[None], f(shared, first))
        # Each tile is fetched a turn early: fused with its slicing, `f` would not be vectorised.
        ahead = jax.tree.map(lambda a: jnp.roll(a, -1, axis=0), tiles)
        return jax.lax.scan(lambda tile, following: (following, f(shared, tile)), first, ahead)[1]

    def join(tiles: jax.Array) -> jax.Array:
        return jnp.moveaxis(tiles, 0, -2).reshape(*tiles.shape[1:-1], -1)[..., :count]

    tiles = jax.tree.map(lambda array: _cut(array, tile, "edge"), arrays)
    return jax.tree.map(join, _on_tiles(local, PartitionSpec(AXIS))(shared, tiles))


def sum_tiles(f: Callable, shared: Any, arrays: Any, weight: jax.Array, tile: int) -> Any:
    """The sum of `f(shared, arrays, weight)` over tiles of points (last axis).

    A point of weight zero must add nothing; tiles that hold only such points are skipped.
    """

    def local(shared: Any, tiles: Any) -> Any:
        first = jax.tree.map(lambda a: a[0], tiles)

        def add(sums: Any, tile: Any) -> tuple[Any, None]:
            def more() -> Any:
                return jax.tree.map(jnp.add, sums, f(shared, *tile))

            return jax.lax.cond(jnp.any(tile[1] != 0), more, lambda: sums), None

        if len(tiles[1]) == 1:
            sums = f(shared, *first)
        else:
            zeros = jax.tree.map(jnp.zeros_like, jax.eval_shape(f, shared, *first))
            sums = jax.lax.scan(add, zeros, tiles)[0]
        return sums if mesh().size == 1 else jax.lax.psum(sums, AXIS)

    def deal(tiles: jax.Array) -> jax.Array:
        """Deal tiles out like cards, so that every device gets its share of the empty ones."""
        return tiles.reshape(-1, mesh().size, *tiles.shape[1:]).swapaxes(0, 1).reshape(tiles.shape)

    f = jax.jit(f)  # traced once for the shapes and the loop
    tiles = jax.tree.map(lambda a: _cut(a, tile, "edge"), arrays), _cut(weight, tile, "constant")
    return _on_tiles(local, PartitionSpec())(shared, jax.tree.map(deal, tiles))


def stacked[Tree](trees: Sequence[Tree], length: int = 0) -> Tree:
    """Along a new first axis, padded with the last to a length."""
    padded = *trees, *[trees[-1]] * (length - len(trees))
    return jax.tree.map(lambda *leaves: np.stack(leaves), *padded)


def nth[Tree](stack: Tree, number: jax.Array | np.integer | int) -> Tree:
    return jax.tree.map(lambda leaf: leaf[number], stack)


def _cut(array: jax.Array, tile: int, padding: str) -> jax.Array:
    """Pad the last axis and cut it into equal tiles, as many for each device."""
    count, devices = array.shape[-1], mesh().size
    tiles = devices * -(-count // (tile * devices))
    length = -(-count // tiles)
    length += -length % 8 if tiles > 1 else 0
    array = jnp.pad(array, [(0, 0)] * (array.ndim - 1) + [(0, tiles * length - count)], padding)
    return jnp.moveaxis(array.reshape(*array.shape[:-1], tiles, length), -2, 0)


def _on_tiles(f: Callable, out: PartitionSpec) -> Callable:
    return on_each_device(f, (PartitionSpec(), PartitionSpec(AXIS)), out)
