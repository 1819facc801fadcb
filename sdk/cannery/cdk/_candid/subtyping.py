"""Whether every value of one type is also a value of another."""

from collections.abc import Callable, Iterator

from cannery.cdk._candid import model
from cannery.cdk._candid.model import Type

# The step to a part, and its two types. `None` is a part that is not there.
_Part = tuple[str, Type | None, Type | None]
_WIDENINGS = {(model.NAT, model.INT), (model.SERVICE, model.PRINCIPAL)}


def why_not_subtype(
    old: Type, new: Type, *, lossless: bool = False, spend: Callable[[int], None] | None = None
) -> tuple[str, str] | None:
    """The path to a part that does not fit and what is wrong with it, or `None` if all fit.

    Candid lets any type stand for any `opt`, and reads what does not fit as `null`. With
    `lossless` that rule is off.
    """
    # No rule offers a choice, so a pair that was met before can be taken as settled.
    seen = {(old, new)}
    pending = [("", old, new)]
    while pending:
        path, old, new = pending.pop()
        if new.kind == model.RESERVED or old.kind == model.EMPTY:
            continue
        if new.kind == model.OPT:
            if not lossless or old.kind in (model.NULL, model.RESERVED):
                continue
        elif old.kind != new.kind:
            if (old.kind, new.kind) in _WIDENINGS:
                continue
            return path, f"was {old} and is now {new}"
        elif old.modes != new.modes:
            return path, "is now another kind of method"
        for step, before, after in _parts(old, new):
            if spend:
                spend(1)
            if after is None:
                return path + step, "is a case that is gone"
            if before is None:
                if after.kind not in model.NULLABLE:
                    return path + step, "is new and not optional"
            elif (before, after) not in seen:
                seen.add((before, after))
                pending.append((path[-200:] + step, before, after))
    return None


def _parts(old: Type, new: Type) -> Iterator[_Part]:
    if new.kind in (model.OPT, model.VEC):
        step = "[]" if new.kind == model.VEC else ""
        yield step, old.inner if old.kind == new.kind else old, new.inner
    elif new.kind == model.RECORD:
        for field, after in new.fields.items():
            yield f".{new.label(field)}", old.fields.get(field), after
    elif new.kind == model.VARIANT:
        for field, before in old.fields.items():
            yield f".{old.labels.get(field) or new.label(field)}", before, new.fields.get(field)
    elif new.kind == model.SERVICE:
        for name, after in new.methods.items():
            yield f".{name}", old.methods.get(name), after
    elif new.kind == model.FUNC:
        for given, taken in (new.args, old.args), (old.results, new.results):
            for position, after in enumerate(taken):
                yield f".{position}", given[position] if position < len(given) else None, after
