"""The Pallas kernels, which score `coords` (coordinates, points) one block of points at a time.

Both take the matrices of `MLP.layers`, and the rest of the state as a flat vector of `scalars`.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.experimental import pallas as pl
from jax.experimental.pallas import mosaic_gpu as plgpu
from jax.experimental.pallas import tpu as pltpu

from jaxpinn.autodiff.taylor import Jet
from jaxpinn.collocation.kernel.program import Program
from jaxpinn.collocation.kernel.tiling import VECTOR, WARPS, Tiling, choose_tiling

GPU_UNROLL = 2  # divides every padded width
TPU_BLOCK_POINTS = 1024


def on_gpu(
    program: Program, layers: Sequence[Array], scalars: Array, coords: Array, interpret: bool
) -> Array:
    """Mosaic GPU has no exact matrix product for every dtype, so the kernel sums outer products."""
    tiling = choose_tiling(program.model.network.width, len(program.indices))

    def padded(layer: Array, rows: int, columns: int) -> Array:
        return jnp.pad(layer, [(0, rows - layer.shape[0]), (0, columns - layer.shape[1])])

    first, *inner, last = layers
    units, count = tiling.units, coords.shape[1]
    blocks = pl.cdiv(count, tiling.points)
    return plgpu.kernel(
        partial(_gpu_kernel, program, _GpuBlock(tiling, interpret)),
        out_type=jax.ShapeDtypeStruct((blocks * tiling.points,), coords.dtype),
        scratch_types=[
            plgpu.SMEM((len(program.indices), *rows, tiling.points), coords.dtype)
            for rows in ([units], [])
        ],
        grid=(blocks,),
        grid_names=("blocks",),
        compiler_params=plgpu.CompilerParams(
            lowering_semantics=plgpu.LoweringSemantics.Lane, reduction_scratch_bytes=0
        ),
        interpret=_gpu_interpreter() if interpret else None,
    )(
        padded(first, len(first), units),
        jnp.stack([padded(layer, 1 + units, units) for layer in inner or [first[:1]]]),  # not empty
        padded(last, 1 + units, last.shape[1]),
        scalars,
        padded(coords, len(coords), blocks * tiling.points),
    )[:count]


def _gpu_kernel(program: Program, block: "_GpuBlock", *refs: Any) -> None:
    """Each layer reads the last one's jet from shared memory, sums in registers and writes back."""
    first, inner, last, scalars, coords, scores, hidden, final = refs
    points, units = block.tiling.points, block.tiling.units
    zero = np.zeros((), coords.dtype)

    def write(ref: Any, jet: Jet) -> None:
        for n, index in enumerate(program.indices):
            block.store(ref.at[n], jet[index])

    def read(ref: Any, *where: Any) -> Jet:
        return {index: block.by_point(ref.at[n, *where]) for n, index in enumerate(program.indices)}

    def activate(jet: Jet, layer: Any) -> None:
        write(hidden, program.activate(jet, block.by_unit(layer.at[0])))

    def sum_over_units(start: Array, weight: Callable, widen: Callable) -> Jet:
        def add(step: Array, sums: Jet) -> Jet:
            for unit in (step * GPU_UNROLL + n for n in range(GPU_UNROLL)):
                factor, jet = weight(1 + unit), read(hidden, unit)
                sums = {index: sums[index] + factor * widen(jet[index]) for index in sums}
            return sums

        return _loop(units // GPU_UNROLL, add, dict.fromkeys(program.indices, start))

    def inner_layer(n: Array, _: None) -> None:
        start = block.widen(block.spread(zero))
        sums = sum_over_units(start, lambda row: block.by_unit(inner.at[n, row]), block.widen)
        activate(sums, inner.at[n])

    def output(n: int) -> Jet:
        sums = sum_over_units(block.spread(zero), lambda row: last[row, n], lambda vector: vector)
        # Left in registers, the sums are put off until the residual, and their operands spill.
        write(final, program.biased(sums, last[0, n]))
        return read(final)

    def weigh(feature: int, vector: Array) -> Array:
        return block.by_unit(first.at[1 + feature]) * block.widen(vector)

    here = pl.ds(lax.axis_index("blocks") * points, points)
    z = [block.by_point(coords.at[axis, here]) for axis in range(coords.shape[0])]
    activate(program.first_layer(scalars, z, block.spread, weigh), first)
    _loop(program.model.network.depth - 1, inner_layer, None)
    outputs = [output(n) for n in range(program.model.outputs)]
    block.store(scores.at[here], program.scores(scalars, z, block.spread, outputs))


class _GpuBlock:
    """Arrays in registers, laid out as the tiling says. The interpreter has no layouts."""

    def __init__(self, tiling: Tiling, interpret: bool) -> None:
        self.tiling, self.interpret = tiling, interpret
        # The last four tiled axes: groups of units, warps, a warp's vectors, a vector's points.
        tiles = (tiling.groups, tiling.points), (tiling.points // WARPS,), (VECTOR,)
        self.layout = plgpu.Layout.TILED(
            plgpu.Tiling(tiles), warp_dims=(-3,), lane_dims=(-4, -2), vector_dim=-1
        )

    def spread(self, value: Any) -> Array:
        """A scalar as (points,)."""
        return self._cast(jnp.broadcast_to(value, self.tiling.points), self.layout.reduce(0))

    def widen(self, vector: Array, axis: int = 1) -> Array:
        """A vector along one axis as (units, points)."""
        shape = self.tiling.units, self.tiling.points
        return self._cast(lax.broadcast_in_dim(vector, shape, (axis,)), self.layout)

    def by_point(self, ref: Any) -> Array:
        """Load (points,)."""
        return self._load(ref, self.layout.reduce(0))

    def by_unit(self, ref: Any) -> Array:
        """Load (units,) as (units, points)."""
        return self.widen(self._load(ref, self.layout.reduce(1)), axis=0)

    def store(self, ref: Any, array: Array) -> None:
        if self.interpret:
            ref[...] = array
        else:
            plgpu.store(ref, array, optimized=False)

    def _load(self, ref: Any, layout: Any) -> Array:
        if self.interpret:
            return ref[...]
        return plgpu.load(ref, layout=layout, optimized=False)

    def _cast(self, array: Array, layout: Any) -> Array:
        return array if self.interpret else plgpu.layout_cast(array, layout)


def _loop(steps: int, body: Callable, carry: Any) -> Any:
    return lax.fori_loop(np.int32(0), np.int32(steps), body, carry) if steps else carry


def _gpu_interpreter() -> Any:
    from jax._src.pallas.mosaic_gpu.interpret.params import InterpretGPUParams  # no public name

    return InterpretGPUParams()


def on_tpu(
    program: Program, layers: Sequence[Array], scalars: Array, coords: Array, interpret: bool
) -> Array:
    def in_blocks(rows: int) -> pl.BlockSpec:
        return pl.BlockSpec((rows, TPU_BLOCK_POINTS), lambda block: (0, block))

    whole = [pl.BlockSpec(memory_space=pltpu.VMEM)] * len(layers)
    return pl.pallas_call(
        partial(_tpu_kernel, program),
        out_shape=jax.ShapeDtypeStruct((1, coords.shape[1]), coords.dtype),
        grid=(pl.cdiv(coords.shape[1], TPU_BLOCK_POINTS),),
        in_specs=[whole, whole, pl.BlockSpec(memory_space=pltpu.SMEM), in_blocks(len(coords))],
        out_specs=in_blocks(1),
        compiler_params=pltpu.CompilerParams(dimension_semantics=["parallel"]),
        interpret=interpret,
    )([layer[1:].T for layer in layers], [layer[:1].T for layer in layers], scalars, coords)[0]


def _tpu_kernel(program: Program, *refs: Any) -> None:
    matrices, biases, scalars, coords, scores = refs

    def spread(value: Any) -> Array:
        return jnp.broadcast_to(value, scores.shape)

    z = [coords[axis : axis + 1] for axis in range(coords.shape[0])]
    jet = program.first_layer(scalars, z, spread, lambda n, row: matrices[0][:, n : n + 1] * row)
    for bias, matrix in zip(biases[:-1], matrices[1:], strict=True):
        product = partial(jnp.dot, matrix[...], precision="highest")
        jet = jax.tree.map(product, program.activate(jet, bias[...]))
    jet = program.biased(jet, biases[-1][...])
    outputs = [
        {index: value[n : n + 1] for index, value in jet.items()}
        for n in range(program.model.outputs)
    ]
    scores[...] = program.scores(scalars, z, spread, outputs)
