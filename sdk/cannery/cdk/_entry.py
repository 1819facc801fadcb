"""All that the runtime and the compiler call."""

from types import ModuleType

from cannery.cdk import _link, _tasks
from cannery.cdk._dispatch import Entry
from cannery.cdk._errors import DefinitionError, describe

__all__ = ["DefinitionError", "cleanup", "describe", "link", "reject", "reply", "run"]

_entries: list[Entry] = []


def link(module: ModuleType) -> tuple[list[str], str]:
    """The export name for each index of `run`, and the Candid, once `module` is imported."""
    entries, service = _link.link()
    _entries[:] = entries.values()
    return list(entries), service


def run(index: int) -> None:
    _entries[index]()


def reply(env: int) -> None:
    _tasks.resume(env, replied=True)


def reject(env: int) -> None:
    _tasks.resume(env, replied=False)


def cleanup(env: int) -> None:
    _tasks.abandon(env)
