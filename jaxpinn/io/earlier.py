"""Checking an earlier solve that a new one is to start from, or to replay."""

from jaxpinn.errors import InputError
from jaxpinn.io.identity import differences, same
from jaxpinn.training.state import Json, Record


def likeness(init: Record, identity: Json, outline: Json) -> tuple[bool, bool]:
    """Whether the unknowns are the same, and whether the domain is. A mismatch is refused."""
    old, new, size = init.identity["problem"], identity["problem"], init.state.partition.size
    cells = len(init.state.partition.networks.cells)

    def features(described: Json, outline: Json) -> Json:
        times = [span for name, *span in described["domain"] if name == "t"]
        return {
            "coordinates": [name for name, *_ in described["domain"]],
            "fields": described["fields"],
            "regions": [name for name, _ in described.get("regions", ())],
            "periodic coordinates": list(outline["periodic"]),
            "use of an ansatz": outline["has_ansatz"],
            "activation": outline["mlp"] and outline["mlp"]["activation"],
            "span of time": cells > 1 and times,
        }

    before, now = features(old, init.outline), features(new, outline)
    before |= {"width": size.width, "depth": size.depth}
    now |= {name: identity[name] or before[name] for name in ("width", "depth")}
    if size.sums and not outline["spreads"]:
        raise InputError("The solution given as init sized its own network. Leave the size out.")
    for name in before:
        if before[name] != now[name]:
            raise InputError(
                f"The solution given as init has {before[name]} for its {name}, and this solve "
                f"has {now[name]}. Leave init out."
            )
    if not same(init.identity["network"], identity["network"], "float32"):
        raise InputError("The solution given as init has another network. Pass the same one.")
    is_alike = [old.get(part) == new.get(part) for part in ("constants", "domain", "shape")]
    return is_alike[0], all(is_alike[1:])


def grants_of(replay: Record, identity: Json, warm: bool) -> list[int]:
    state = replay.state
    if not state.account.replayable:
        raise InputError("The run to replay was begun before 0.5.0, and has no record of its work.")
    if found := list(differences(replay.identity, identity, identity["dtype"])):
        raise InputError(f"The run to replay is a different one ({'; '.join(found[:4])}).")
    if state.strategy.warm != warm:
        raise InputError(f"The run to replay had {'an' if state.strategy.warm else 'no'} init.")
    return state.account.grants
