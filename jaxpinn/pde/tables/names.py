"""Which of a table's labels, such as `U (m/s)`, stands for which name."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from jaxpinn.errors import InputError
from jaxpinn.pde.tables.table import excerpt

COMMENT_MARKS = "#%!/"
BRACKETED = r"\((?:[^()]|\([^()]*\))*+\)|\[[^\[\]]*\]"
LABEL = re.compile(rf"(?P<name>[^(\[@]*+)(?P<unit>{BRACKETED})?(?:\s*(?:{BRACKETED}))*+\s*(?:@.*)?")

# By these, a column shows that it holds what a letter usually means.
USUAL_WORDS = {
    "t": r".*time.*|date|.*zeit|temps|tiempo|tempo|elapsed.*|(t_)?(ms|sec|seconds|hours|days)|t_s",
    "T": r"temp|.*temp[eé]rat.*",
    "p": r".*pressure.*",
    "r": r"radi(us|al).*",
    "x": r"pos|position|distance",
}
USUAL_UNITS = {
    "t": r"[mµμun]?s|sec(onds?)?|min(utes?)?|hr?|hours?|d|days?|years?",
    "T": r"K|(°|º|deg) ?[CF]|[CF℃℉]|[Kk]elvin|[Cc]elsius",
}


@dataclass(frozen=True)
class Wanted:
    """The columns to read. A `reserved` name is not read, nor taken for one in another case."""

    required: Collection[str]
    optional: Collection[str] = ()
    reserved: Collection[str] = ()

    def find(self, labels: Sequence[str]) -> dict[str, list[int]]:
        """The places of each name that occurs, by its exact spelling or else in any letter case."""
        names = [*self.required, *self.optional]
        known = {*names, *self.reserved}
        bare = [label if label in known else name_in(label) for label in labels]
        found = {}
        for name in names:
            alike = [place for place, word in enumerate(bare) if word.lower() == name.lower()]
            exact = [place for place in alike if bare[place] == name]
            if places := exact or [place for place in alike if bare[place] not in known]:
                found[name] = places
        return found

    def missing(self, labels: Sequence[str]) -> list[str]:
        found = self.find(labels)
        return [name for name in self.required if name not in found]

    def match(self, labels: Sequence[str], source: str) -> tuple[dict[str, int], tuple[str, ...]]:
        """The one place of each name that occurs, and the names of the other columns."""
        found = self.find(labels)
        taken = {place for places in found.values() for place in places}
        others = [label for place, label in enumerate(labels) if place not in taken]
        cased = any(name_in(labels[places[0]]) == name for name, places in found.items())
        for name, places in found.items():
            if len(places) > 1:
                raise InputError(f"{source} has {len(places)} columns named {name!r}.")
            if doubt := _doubt(name, label := labels[places[0]], others, cased):
                raise InputError(
                    f"{source}: the column {excerpt(label)} may not be {name}, since {doubt}. "
                    f"Name the right column {name!r}."
                )
        return {name: places[0] for name, places in found.items()}, tuple(map(name_in, others))


def name_in(label: str) -> str:
    """A label without its unit, COMSOL's `@ Re=100`, quotes and a comment's mark."""
    return _parts(label)[0]


def _parts(label: str) -> tuple[str, str]:
    label = label.strip().strip(f'"{COMMENT_MARKS} \t')
    label = label.strip("'") if label.startswith("'") else label  # but u' is not u
    parts = LABEL.fullmatch(label)
    return (parts["name"].strip(), (parts["unit"] or "")[1:-1].strip()) if parts else (label, "")


def _doubt(name: str, label: str, others: list[str], cased: bool) -> str | None:
    """Why a label in another letter case may be another quantity, as T is beside Time.

    In a header that is `cased` as the problem is, T stands for t only if no other column could.
    """
    if name in (label, name_in(label)) or _has_unit_of(name, label):
        return None
    if _has_unit_of(name_in(label), label):
        return "its unit is that of another quantity"
    words = USUAL_WORDS.get(name)
    for other in others:
        usual = _has_unit_of(name, other) or (words and re.fullmatch(words, name_in(other), re.I))
        if usual or (cased and name in USUAL_UNITS and name_in(other)):
            return f"there is also {excerpt(other)}"
    return None


def _has_unit_of(name: str, label: str) -> bool:
    return name in USUAL_UNITS and bool(re.fullmatch(USUAL_UNITS[name], _parts(label)[1]))
