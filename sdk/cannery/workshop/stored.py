"""The versioned files of a course, and of a student's folder."""

from cannery.project.document import Model, Place
from cannery.project.fields import Section

VERSION = 1


class Versioned(Section):
    version: int


def validate(value: object, top: Place, model: type[Model]) -> Model:
    """The version comes first, because a later one may have keys that this one would refuse."""
    found = value.get("version") if isinstance(value, dict) else None
    if found is not None and str(found) != str(VERSION):
        raise top.at("version").error(
            f"This Cannery reads version {VERSION}, not {found!r}. A later one needs an upgrade."
        )
    return top.check(value, model)
