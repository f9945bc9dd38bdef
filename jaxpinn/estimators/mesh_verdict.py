"""The verdict on a function on meshes."""

import math
from collections import Counter
from collections.abc import Sequence
from functools import partial

import numpy as np

from jaxpinn.autodiff.taylor import Index
from jaxpinn.estimators.indicators import indicators_of
from jaxpinn.estimators.mesh_error import Tally, estimate_of
from jaxpinn.estimators.results import Answer, Doubt, ErrorEstimate
from jaxpinn.estimators.status import solving_error, verdict_on
from jaxpinn.estimators.verdict import WELL_POSED
from jaxpinn.estimators.witnesses import Witnesses, witnesses_of
from jaxpinn.linalg.mesh_rows import Weighted
from jaxpinn.linalg.mesh_system import System
from jaxpinn.loss.emphasis import Emphasis
from jaxpinn.loss.mesh_collocation import Collocation
from jaxpinn.loss.mesh_sizes import field_sizes
from jaxpinn.loss.statement import Statement
from jaxpinn.models.mosaic import Mosaic
from jaxpinn.pde.diagnosis import single_precision

FREE = 1e11  # an amplification above this is rounding's: something leaves the rows as they are


def estimate(statement: Statement, mosaic: Mosaic, tally: Tally) -> ErrorEstimate:
    if not statement.is_open and tally.amplification > (WELL_POSED if statement.lacks else FREE):
        raise FloatingPointError(
            "The problem does not determine its answer. It may lack a condition, such as a value "
            "at a point, or be at a resonance."
        )
    return estimate_of(statement, as_stated(statement, tally), partial(jets_of, statement, mosaic))


def as_stated(statement: Statement, tally: Tally) -> Tally:
    """Without the errors of fluxes that were made fields, which count no more than slopes do."""
    fields = statement.problem.fields
    return tally._replace(errors=tally.errors * ~np.isin(fields, fields.fluxes))


def judge(
    statement: Statement, mosaic: Mosaic, found: ErrorEstimate, tolerance: float, thoroughly: bool
) -> Answer:
    """`thoroughly` also looks for features that are narrow in the fields, as melting is."""
    jets = partial(jets_of, statement, mosaic)
    is_due = thoroughly and solving_error(found) <= tolerance
    witnesses = list(witnesses_of(statement, jets)) if is_due else []
    if statement.has_front and statement.zero[1:]:  # its place is seen by the points along it
        witnesses = [each._replace(may_jump=False) for each in witnesses]
    unseen = reviewed(statement, mosaic, witnesses).error if witnesses else 0.0
    if statement.has_front:  # which smaller cells do follow
        found = found._replace(error=max(found.error, unseen))
    elif unseen > tolerance:
        raise FloatingPointError("The equation has a narrow feature in its fields.")
    return answer_from(statement, mosaic, found, tolerance)


def answer_from(
    statement: Statement, mosaic: Mosaic, found: ErrorEstimate, tolerance: float
) -> Answer:
    notice = single_precision(statement.problem)
    doubts = [Doubt(float(np.finfo(np.float32).eps), notice)] if notice else []
    verdict = verdict_on(found._replace(doubts=doubts), tolerance)
    if notice and notice not in verdict.message:
        verdict.message += f" {notice}"
    return Answer(mosaic, verdict, max([solving_error(found), *(each.error for each in doubts)]))


@np.errstate(all="ignore")
def reviewed(statement: Statement, mosaic: Mosaic, witnesses: Sequence[Witnesses]) -> ErrorEstimate:
    """The residuals of a finished function, and as its error what its points have missed."""
    squares, unseen, sizes = Counter[str](), 0.0, np.zeros(statement.fields)
    for before, sheet in zip((None, *mosaic.sheets), mosaic.sheets, strict=False):
        points = Collocation(statement, sheet.mesh, sheet.degree, mosaic.constants, before)
        points = points.but(sheet.unknowns, Emphasis(0.0, statement.sizes_read, 0.0))
        terms = points.linearised(sheet.weights)
        sizes = np.maximum(sizes, field_sizes(points, sheet.weights))
        system = System(Weighted(points, sheet.weights, terms, sizes), points, sheet.weights, terms)
        found = indicators_of(system, witnesses)
        share = np.prod((sheet.mesh.high - sheet.mesh.low) / (mosaic.high - statement.domain.low))
        squares.update({name: share * square for name, square in found.by_term.items()})
        unseen = max(unseen, found.unseen)
    return ErrorEstimate(unseen, 0.0, {name: math.sqrt(each) for name, each in squares.items()})


def jets_of(
    statement: Statement, mosaic: Mosaic, indices: tuple[Index, ...], coords: np.ndarray
) -> np.ndarray:
    """(indices, outputs, points), where every region's outputs are those of the point's own."""
    found = np.empty((len(indices), statement.fields, coords.shape[1]))
    owners = mosaic.owners(coords, statement.time)
    for number in np.unique(owners):
        own = owners == number
        found[..., own] = mosaic.sheets[number].jets_at(statement.shapes, coords[:, own], indices)
    fitted = statement.expansions.jets(mosaic.sheets[0].unknowns, coords, indices)
    return np.hstack([*[found] * max(len(statement.shapes), 1), fitted])
