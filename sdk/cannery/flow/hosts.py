"""Host procedures: Cannery's own tools, as functions of their inputs alone."""

import hashlib
import json
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cannery.errors import CanneryError
from cannery.flow.values import Plain, Value, apply, blob
from cannery_emulator import _native

if TYPE_CHECKING:
    from cannery.flow.runtime import Runtime

_PREFIX = b"host "
_SDK = Path(__file__).parents[1]


@dataclass(frozen=True)
class Host:
    """Its version is a digest of its code, so a change to that voids what is remembered."""

    name: str
    function: Callable[..., Plain]
    """Takes the arguments as values, and fails the job by raising a `CanneryError`."""
    sources: tuple[str, ...] | None = None
    """Patterns for its code within the SDK. `None` is all of Cannery, Python and Hypothesis."""
    is_isolated: bool = False
    """Whether it runs in a process of its own."""

    @property
    def procedure(self) -> Value:
        return blob(_PREFIX + f"{self.name} {_version(self.sources)}".encode())

    def apply(self, *arguments: Plain) -> Value:
        return apply(self.procedure, *arguments)

    def call(self, application: Value) -> Value:
        _, procedure, *arguments = application
        if procedure != self.procedure:
            raise CanneryError(
                f"The worker has another version of Cannery's `{self.name}`. Install the same "
                "versions of Cannery, Python and Hypothesis on every machine."
            )
        return Value._of(self.function(*arguments))


def is_host(procedure: Value) -> bool:
    return procedure.size < 1024 and procedure.read().startswith(_PREFIX)


def choose(hosts: Iterable[Host], procedure: Value) -> Host:
    for host in hosts:
        if host.procedure == procedure:
            return host
    raise CanneryError("This job may not use that host procedure.")


def to_json(data: object) -> Value:
    return blob(json.dumps(data, sort_keys=True))


def from_json(value: Value) -> Any:
    return json.loads(value.read())


def own_runtime() -> "Runtime":
    """For a build, which must not fail for want of a cache."""
    from cannery.flow.runtime import Runtime

    try:
        return Runtime()
    except CanneryError:
        return Runtime(store=False)


@cache
def _version(sources: tuple[str, ...] | None) -> str:
    files = [file for it in sources or ["**/*.py"] for file in sorted(_SDK.glob(it))]
    versions = ""
    if sources is None:
        from importlib.metadata import version

        versions = f"{sys.version_info[:2]} {version('hypothesis')}"
        core = Path(_native.__file__)
        files += [core, *sorted(core.parent.rglob("*.py"))]
    handles = "".join(blob(file.read_bytes()).handle for file in files)
    return hashlib.sha256(f"{versions}{handles}".encode()).hexdigest()[:16]
