"""Takes the Python values of records and variants apart, and puts them together."""

from collections.abc import Callable
from dataclasses import fields
from operator import attrgetter, itemgetter, methodcaller
from typing import Any

from cannery.cdk._candid.model import Type
from cannery.cdk._candid.wire import Misfit
from cannery_emulator.values import describe


def misfit(expected: object, value: object) -> Misfit:
    return Misfit(f"expected {expected}, got {describe(value)}")


def getter(record: Type, field: int) -> Callable[[Any], Any]:
    attribute = record.attributes[field]
    if issubclass(record.cls, tuple):
        return itemgetter(list(record.attributes).index(field))
    if field in record.omissible:
        return methodcaller("get", attribute)
    return itemgetter(attribute) if record.cls is dict else attrgetter(attribute)


def builder(record: Type, restoring: bool) -> Callable[[list[Any]], Any]:
    """Makes a record from its fields, given in the order of declaration.

    With `restoring`, a dataclass comes back as it was stored, with no `__post_init__`.
    """
    cls, names = record.cls, list(record.attributes.values())
    if cls is tuple:
        return tuple
    if cls is dict:
        omissible = {record.attributes[field] for field in record.omissible}
        return lambda values: {
            name: value
            for name, value in zip(names, values, strict=True)
            if value is not None or name not in omissible
        }
    if list(getattr(cls, "__match_args__", ())) == names and not hasattr(cls, "__post_init__"):
        return lambda values: cls(*values)
    given = [field.name for field in fields(cls) if field.init]

    def build(values: list[Any]) -> Any:
        named = dict(zip(names, values, strict=True))
        try:
            value = cls.__new__(cls) if restoring else cls(**{key: named.pop(key) for key in given})
        except IndexError as error:  # The decoder would take it for the end of the message.
            raise RuntimeError(f"{cls.__name__}() raised IndexError") from error
        for name, field in named.items():
            object.__setattr__(value, name, field)
        return value

    return build


def chooser(variant: Type) -> Callable[[Any], tuple[int, Any]]:
    """Tells which case a value is, and its payload."""
    arms = variant.arms.items()
    constants = {arm.python: field for field, arm in arms if arm.form == "constant"}
    constant_classes = set(map(type, constants))
    classes = {arm.python: (field, arm.form) for field, arm in arms if arm.form != "constant"}
    expected = f"one of {', '.join(map(variant.label, variant.arms))}"

    def choose(value: Any) -> tuple[int, Any]:
        if type(value) in constant_classes and value in constants:
            return constants[value], None
        for cls in type(value).__mro__:
            if cls in classes:
                field, form = classes[cls]
                return field, value if form == "itself" else None if form == "bare" else value.value
        if isinstance(value, int) and float in classes:  # As in hints, an int does for a float.
            return classes[float][0], value
        raise misfit(expected, value)

    return choose
