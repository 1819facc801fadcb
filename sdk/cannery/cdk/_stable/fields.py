"""The annotated fields of a canister class, as descriptors over stable structures."""

from typing import Any, get_args

from cannery.cdk._candid.reflection import resolve
from cannery.cdk._candid.vocabulary import HintError
from cannery.cdk._stable.cell import StableCell
from cannery.cdk._stable.errors import DeclarationError
from cannery.cdk._stable.keyed import StableDict, StableSet
from cannery.cdk._stable.sequence import StableList
from cannery.cdk._stable.structure import MISSING, Origin, Structure

_STRUCTURES: dict[Any, Any] = {
    dict: StableDict,
    list: StableList,
    set: StableSet,
    **{cls: cls for cls in (StableDict, StableList, StableSet, StableCell)},
}


class _StructureField:
    """Reads as the structure. Assigning to it replaces what the structure holds."""

    def __init__(self, structure: Structure) -> None:
        self._structure = structure

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else self._structure

    def __set__(self, instance: object, content: Any) -> None:
        if content is not self._structure:  # As after `+=`.
            self._structure._replace(content)


class _ValueField:
    def __init__(self, cell: StableCell[Any]) -> None:
        self._cell = cell

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else self._cell.get()

    def __set__(self, instance: object, value: Any) -> None:
        self._cell.set(value)


def field(
    name: str,
    hint: Any,
    default: Any = MISSING,
    *,
    namespace: dict[str, Any],
    filename: str,
    lineno: int,
) -> _StructureField | _ValueField:
    """A dict, a list or a set is kept entry by entry, and anything else whole, in a cell."""
    try:
        resolved = resolve(hint, namespace)
    except HintError as error:
        raise DeclarationError(f"In the field {name}, {error}.", filename, lineno) from None
    cls = _STRUCTURES.get(resolved.origin, StableCell)
    whole = resolved.origin not in _STRUCTURES
    args = (hint,) if whole else get_args(resolved.hint)
    structure = cls.__new__(cls)
    origin = Origin(namespace if whole else resolved.namespace, filename, lineno)
    Structure.__init__(structure, name, default, origin)
    if len(args) == len(cls.__parameters__):
        structure.__orig_class__ = cls[args]
    return _ValueField(structure) if whole else _StructureField(structure)
