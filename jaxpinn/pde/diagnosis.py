"""What a problem's statement shows before it is solved: its kind, and flaws no residual reveals."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from jaxpinn.autodiff.taylor import Index
from jaxpinn.autodiff.tracing.rounding import rounds, single_precision_arrays
from jaxpinn.backend.devices import epsilon, precision
from jaxpinn.errors import FLOAT32_REMEDY
from jaxpinn.geometry import Face, faces, interior
from jaxpinn.geometry.places import STEP
from jaxpinn.pde.conditions import lower_derivatives
from jaxpinn.pde.probing import probe_points, residuals_of
from jaxpinn.pde.problem import Problem
from jaxpinn.pde.supports import Between, OnFaces, OppositeSides, weighted

LINES, STRIDES = 256, 32  # on which coefficients are followed
LEAST_JUMP = 1e-3  # of the coefficient


def order(problem: Problem, in_space: bool = False) -> int:
    """Of the highest derivative of a field in the equation."""
    reads = problem.interior.expression.reads
    return max(_order(problem, index, in_space) for name, index in reads if name in problem.fields)


def is_linear(problem: Problem) -> bool:
    """Whether the equation's second difference vanishes along a made-up jet."""
    term, scope = problem.interior, problem.scope
    coords = probe_points(scope, term, LINES).coords[:, 0]
    rng = np.random.default_rng(0)
    direction = {index: rng.uniform(0.1, 0.3) for index in sorted(term.expression.indices)}
    low, middle, high = (
        _residuals(problem, coords, {index: n * step for index, step in direction.items()})
        for n in range(3)
    )
    sizes = np.abs([low, middle, high]).max(axis=(0, 2))[:, None]
    return bool((np.abs(low - 2 * middle + high) <= 100 * epsilon() * sizes).all())


def is_solved_by_zero(problem: Problem) -> bool:
    return not (problem.ansatz or any(residuals_of(problem.scope, problem.terms, {}).values()))


def flaw(problem: Problem) -> str | None:
    """Why an answer would be wrong even with no residual, and the remedy."""
    regions = problem.scope.regions
    between = [t.support for t in problem.condition_terms if isinstance(t.support, Between)]
    for pair in regions.near_pairs():
        if not any(set(pair) in each.pairs for each in between) and regions.interface(*pair):
            return f"The regions {pair} meet, and nothing joins their fields. Add an Interface."
    if (point := _jump(problem)) is not None:
        return (
            f"A coefficient of the highest derivative jumps at {problem.domain.point_text(point)}, "
            "where a smooth network cannot follow the flux. State regions and an Interface there."
        )
    return None


def shortage(problem: Problem) -> str | None:
    """Where there are fewer conditions than equations of this order usually need.

    That alone proves nothing: an axis of symmetry needs none, and data can stand in for them.
    """
    domain, terms = problem.domain, problem.condition_terms
    if problem.ansatz is not None:
        return None
    seams = {term.support.axis for term in terms if isinstance(term.support, OppositeSides)}
    on_fields = [t for t in terms if any(name in problem.fields for name, _ in t.expression.reads)]
    placed = [term for term in on_fields if type(term.support) is OnFaces]
    partial = [face for term in placed for face in term.support.faces if face.spans]
    if (time := domain.time) is not None and time not in seams:
        needed = len(lower_derivatives(problem.scope, problem.interior.expression, time, 0))
        inside = _drawn([interior(domain)], partial)[0]
        given = np.zeros(inside.shape[1])
        for term in placed:
            held = [face.spanned(inside) for face in term.support.faces if time in face.fixed]
            given += len(term.names) * np.any(held, axis=0)
        if given.min() < needed:
            return "the start"
    if not domain.surface() or not (highest := order(problem, in_space=True)):
        return None
    coords, normals = _drawn(faces(domain, "boundary"), partial)
    counts = highest * np.abs(normals[list(seams)]).max(axis=0, initial=0).round()
    for term in placed:
        counts += len(term.names) * np.any([face.holds(coords) for face in term.support.faces], 0)
    from_one_end = len(domain.names) == 1 and counts.sum() >= highest
    if (counts.min() < highest // 2 and not from_one_end) or not counts.any():
        return domain.point_text(coords[:, counts.argmin()])
    return None


def directions_of_time(problem: Problem) -> dict[int, str]:
    """The ways that time runs from its conditions, if they are all at one instant."""
    domain, supports = problem.domain, [term.support for term in problem.condition_terms]
    if domain.time is None or any(s.axis == domain.time for s in supports):
        return {}
    instants = {face.fixed.get(domain.time) for s in supports for face in s.faces} - {None}
    if len(instants) != 1:
        return {}
    (instant,), (start, end) = instants, domain.bounds["t"]
    ways = (1, "forwards", end), (-1, "backwards", start)
    return {sign: name for sign, name, limit in ways if instant != limit}


@precision("float64")
def single_precision(problem: Problem) -> str | None:
    """A notice of the first function whose float32 numbers cap the accuracy."""
    for function in problem.scope.functions.values():
        if rounds(function.recording.jaxpr):
            names = ", ".join(dict.fromkeys(single_precision_arrays(function.function)))
            which = f"the float32 array {names}" if names else "a float32 number"
            return (
                f"{function.what} uses {which}, which caps the accuracy at seven digits. "
                f"{FLOAT32_REMEDY}"
            )
    return None


def _drawn(places: Sequence[Face], partial: Sequence[Face]) -> np.ndarray:
    """Points and normals on the places, and between each two ends of the spans of some faces."""
    domain, rng = places[0].domain, np.random.default_rng(0)
    pieces = list(places)
    for axis in {axis for face in partial for axis in face.spans}:
        ends = {z for face in partial for z in face.spans.get(axis, ())}
        ends |= {domain.low[axis], domain.high[axis]}
        for span in itertools.pairwise(sorted(ends)):
            if span[1] - span[0] > STEP * (domain.high - domain.low)[axis]:
                pieces += [replace(f, spans={axis: span}) for f in places if axis not in f.fixed]
    drawn = [face.draw(rng, domain.low, domain.high, 32) for face in pieces if face.kept]
    return np.concatenate(drawn, axis=-1)


def _jump(problem: Problem) -> np.ndarray | None:
    """Follow the leading coefficient along lines in space, and bisect its steepest stride."""
    domain, space = problem.domain, list(problem.domain.space)
    if order(problem, in_space=True) < 2:
        return None
    indices = problem.interior.expression.indices
    leading = {i: 1e3 * (1 + i[space[0]]) for i in indices if _order(problem, i, True) >= 2}

    def coefficient(coords: np.ndarray) -> np.ndarray:
        return _residuals(problem, coords, leading) - _residuals(problem, coords, {})

    ends = probe_points(problem.scope, problem.interior, 2 * LINES).coords[:, 0]
    start, end = np.split(ends, 2, axis=1)
    direction = np.zeros_like(start)
    direction[space] = (end - start)[space] / STRIDES
    with np.errstate(all="ignore"):
        values = np.array([coefficient(start + n * direction) for n in range(STRIDES + 1)])
        if (values == values[0]).all():
            return None
        unit = np.nanmax(np.abs(values), axis=(0, 2))[:, None]

        def change(first: np.ndarray, second: np.ndarray) -> np.ndarray:
            return np.nan_to_num(np.abs(first - second) / unit).max(axis=-2)

        strides = change(values[:-1], values[1:])
        start = start + strides.argmax(axis=0) * direction
        before, after = coefficient(start), coefficient(start + direction)
        for _ in range(round(-np.log2(epsilon()) / 2.2)):
            direction /= 2
            middle = coefficient(start + direction)
            onward = change(middle, after) > change(before, middle)
            start += onward * direction
            before, after = np.where(onward, middle, before), np.where(onward, after, middle)
        local = change(before, 0 * before)
        jumps = change(before, after) > np.maximum(strides.max(axis=0) / 4, LEAST_JUMP * local)
        rounding = 100 * epsilon() * np.abs(_residuals(problem, start, {}))
        jumps &= (np.abs(before - after) > rounding).any(axis=0)
    reach = 1e-6 * domain.size * direction / np.linalg.norm(direction, axis=0)
    sides = start - reach, start + direction + reach
    jumps &= np.equal(*map(problem.scope.regions.owners, sides))
    jumps &= np.maximum(*map(domain.levels, sides)) < 0
    return start[:, jumps.argmax()] if jumps.any() else None


def _residuals(problem: Problem, coords: np.ndarray, raised: dict[Index, float]) -> np.ndarray:
    """The equation's, for one jet at all points, with some of the fields' entries raised."""
    term, scope = problem.interior, problem.scope
    rows = np.arange(scope.outputs + len(scope.unknowns))[:, None] * np.ones(coords.shape[1])
    weights = (rows < scope.outputs) / (1 + rows)
    jet = {i: scope.tamed(0.5 + weights * raised.get(i, 0), i) for i in term.expression.indices}
    points = weighted(coords[:, None], {})
    return np.asarray(term.compiled_values(points, jet, scope.numbers), float)


def _order(problem: Problem, index: Index, in_space: bool) -> int:
    return sum(index[axis] for axis in problem.domain.space) if in_space else sum(index)
