"""Functions on meshes, and the state of their refinement, as JSON and named arrays."""

from collections.abc import Sequence

import numpy as np

from jaxpinn.adaptivity.meshing import Ending, Level, March, Meshing
from jaxpinn.estimators.mesh_error import BY_FIELD, Tally
from jaxpinn.geometry.mesh import Mesh
from jaxpinn.geometry.tree import Tree
from jaxpinn.loss.emphasis import Emphasis
from jaxpinn.models.mosaic import Sheet
from jaxpinn.training.state import Json

type Arrays = dict[str, np.ndarray]

BY_CELL = "leaves", "regions", "frames"
OPTIONAL = "trust", "coarser", "floors"


def put_sheets(arrays: Arrays, name: str, sheets: Sequence[Sheet | None]) -> Json | None:
    if not (given := [sheet for sheet in sheets if sheet]):
        return None
    meshes = [sheet.mesh for sheet in given]
    for field in "low", "high", *BY_CELL:
        parts = [getattr(mesh, field) for mesh in meshes]
        arrays[f"{name}.{field}"] = np.concat(parts) if field in BY_CELL else np.stack(parts)
    arrays[f"{name}.splits"] = np.concat([mesh.tree.splits for mesh in meshes]).astype(np.int8)
    arrays[f"{name}.weights"] = np.concat([sheet.weights for sheet in given])
    if given[0].unknowns.size:
        arrays[f"{name}.unknowns"] = given[0].unknowns
    _put_breaks(arrays, name, meshes[0].tree)
    counts = {"cells": list(map(len, meshes)), "nodes": [len(mesh.tree.splits) for mesh in meshes]}
    return {"degree": given[0].degree, **counts}


def get_sheets(arrays: Arrays, name: str, entry: Json | None) -> tuple[Sheet, ...]:
    if entry is None:
        return ()

    def parts(field: str, counts: str = "cells") -> list[np.ndarray]:
        return np.split(arrays[f"{name}.{field}"], np.cumsum(entry[counts])[:-1])

    low, high = arrays[f"{name}.low"], arrays[f"{name}.high"]
    trees = [_tree(arrays, name, splits, low.shape[1]) for splits in parts("splits", "nodes")]
    meshes = map(Mesh, low, high, trees, *map(parts, BY_CELL))
    pairs = zip(meshes, parts("weights"), strict=True)
    unknowns = arrays.get(f"{name}.unknowns", np.zeros(0))
    return tuple(Sheet(mesh, entry["degree"], weights, unknowns) for mesh, weights in pairs)


def put_meshing(arrays: Arrays, meshing: Meshing | None) -> Json | None:
    if meshing is None:
        return None
    arrays["meshing.splits"] = np.array(meshing.tree.splits, np.int8)
    _put_breaks(arrays, "meshing", meshing.tree)
    arrays |= {f"meshing.{n}": a for n in OPTIONAL if (a := getattr(meshing, n)) is not None}
    plain = "constants", "work", "solved", "step", "cause", "attempt", "repeats", "enough"
    emphasis = meshing.emphasis
    return {
        **{name: getattr(meshing, name) for name in plain},
        **{n: put_sheets(arrays, f"meshing.{n}", [getattr(meshing, n)]) for n in ("last", "base")},
        "levels": [level._asdict() for level in meshing.levels],
        "emphasis": emphasis and emphasis._asdict() | {"noises": emphasis.noises.tolist()},
        "ending": meshing.ending.name.lower(),
        "march": meshing.march and _put_march(arrays, meshing.march),
    }


def get_meshing(arrays: Arrays, entry: Json | None, dimensions: int) -> Meshing | None:
    if entry is None:
        return None
    changed: Json = {
        **{n: _lone(arrays, f"meshing.{n}", entry[n]) for n in ("last", "base")},
        "levels": tuple(Level(**with_floats(level)) for level in entry["levels"]),
        "solved": tuple(entry["solved"]),
        "step": float(entry["step"]),
        "ending": Ending[entry["ending"].upper()],
        "march": entry["march"] and _get_march(arrays, entry["march"]),
    }
    if emphasis := entry.get("emphasis"):
        changed["emphasis"] = Emphasis(**emphasis | {"noises": np.array(emphasis["noises"], float)})
    changed |= {name: arrays.get(f"meshing.{name}") for name in OPTIONAL}
    tree = _tree(arrays, "meshing", arrays["meshing.splits"], dimensions)
    return Meshing(tree, **entry | changed)


def _put_march(arrays: Arrays, march: March) -> Json:
    tally = march.tally and march.tally._asdict()
    return march._asdict() | {
        "sizes": march.sizes.tolist(),
        "sheets": put_sheets(arrays, "march", march.sheets),
        "error": put_sheets(arrays, "march.error", [march.error]),
        "tally": tally and tally | {name: tally[name].tolist() for name in BY_FIELD},
    }


def _get_march(arrays: Arrays, entry: Json) -> March:
    if tally := entry["tally"]:
        tally = with_floats(tally, "volume", "hidden", "amplification")
        tally |= {name: np.array(tally[name], float) for name in BY_FIELD}
        tally = Tally(**tally)._replace(residuals=with_floats(tally["residuals"]))
    sheets = get_sheets(arrays, "march", entry["sheets"])
    error = _lone(arrays, "march.error", entry["error"])
    span, sizes = tuple(entry["span"]), np.array(entry["sizes"], float)
    return March(
        entry["tolerance"], span, entry["planned"], sizes, sheets, error, tally, entry["work"]
    )


def _put_breaks(arrays: Arrays, name: str, tree: Tree) -> None:
    arrays |= {f"{name}.breaks{axis}": along for axis, along in enumerate(tree.breaks)}


def _tree(arrays: Arrays, name: str, splits: np.ndarray, dimensions: int) -> Tree:
    keys = (f"{name}.breaks{axis}" for axis in range(dimensions))
    return Tree(tuple(splits.tolist()), dimensions, tuple(arrays[k] for k in keys if k in arrays))


def _lone(arrays: Arrays, name: str, entry: Json | None) -> Sheet | None:
    return next(iter(get_sheets(arrays, name, entry)), None)


def with_floats(entry: Json, *names: str) -> Json:
    """JSON holds a number that is not finite as text. This converts the named entries, or all."""
    return entry | {name: float(entry[name]) for name in names or entry if entry[name] is not None}
