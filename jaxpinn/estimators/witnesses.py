"""Points at the steps and narrow peaks of a statement, which the grids of a mesh could miss."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from jaxpinn.autodiff.taylor import Index
from jaxpinn.estimators.features import NODES, is_narrow
from jaxpinn.estimators.roughness import Jets, profile_of
from jaxpinn.geometry import Face
from jaxpinn.geometry.panels import Nodes
from jaxpinn.loss.statement import Statement
from jaxpinn.models.model import Frame


class Witnesses(NamedTuple):
    term: int  # its number in the statement
    face: Face
    nodes: Nodes  # each weighs as much as the box that it stands for
    axes: np.ndarray  # by coordinate, whether the feature is narrow along it
    may_jump: bool


def stated_witnesses(statement: Statement) -> list[Witnesses]:
    """Those that the statement shows alone, which are looked for once."""
    found = statement.setup.findings
    if Witnesses not in found:
        found[Witnesses] = list(witnesses_of(statement))
    return found[Witnesses]


def witnesses_of(statement: Statement, jets: Jets | None = None) -> Iterator[Witnesses]:
    """Those that the statement shows alone or, with an answer's `jets`, through its fields."""
    domain, ones = statement.domain, np.ones(statement.problem.scope.outputs)
    guesses, rng = np.array(statement.problem.scope.guesses), np.random.default_rng(0)
    offsets, scales = np.append(0 * ones, guesses), np.append(ones, 0 * guesses)
    frame = Frame(domain.low, domain.high, offsets, scales)

    def level(indices: tuple[Index, ...], coords: np.ndarray) -> np.ndarray:
        jet = [np.append(ones, guesses * (not any(index))) for index in indices]
        return np.tile(np.array(jet)[..., None], coords.shape[1])

    for number, term in enumerate(statement.terms):
        profile = profile_of(statement.setup, term.expression)
        faces = term.support.faces or [Face(domain)]
        for face in faces if profile.followed or not jets else ():
            if not is_narrow(boxes := profile.boxes(face, frame, jets or level)):
                continue
            unit, volumes = boxes.points(rng, NODES // (8 if number else 1))
            coords, normals, kept = face.place(unit, domain.low, domain.high)
            kept = kept if number else domain.levels(coords) < 0
            nodes = Nodes(coords, normals, volumes, volumes).taken(kept)
            shortest = boxes.sides.min(axis=1)
            axes = shortest <= shortest.min() ** 0.5
            yield Witnesses(number, face, nodes, axes | bool(face.patches), profile.may_jump)
