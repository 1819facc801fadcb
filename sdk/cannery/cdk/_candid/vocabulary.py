"""The hints and values for what Candid has and Python lacks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Generic, Literal, NamedTuple, Never, TypeAlias, TypeVar

from cannery.cdk._candid.model import PRIMITIVES
from cannery_emulator.errors import UsageError
from cannery_emulator.values import Principal

T = TypeVar("T")

nat: TypeAlias = Annotated[int, PRIMITIVES["nat"]]
nat8: TypeAlias = Annotated[int, PRIMITIVES["nat8"]]
nat16: TypeAlias = Annotated[int, PRIMITIVES["nat16"]]
nat32: TypeAlias = Annotated[int, PRIMITIVES["nat32"]]
nat64: TypeAlias = Annotated[int, PRIMITIVES["nat64"]]
int8: TypeAlias = Annotated[int, PRIMITIVES["int8"]]
int16: TypeAlias = Annotated[int, PRIMITIVES["int16"]]
int32: TypeAlias = Annotated[int, PRIMITIVES["int32"]]
int64: TypeAlias = Annotated[int, PRIMITIVES["int64"]]
float32: TypeAlias = Annotated[float, PRIMITIVES["float32"]]
float64: TypeAlias = Annotated[float, PRIMITIVES["float64"]]
reserved: TypeAlias = Annotated[object, PRIMITIVES["reserved"]]
empty: TypeAlias = Never

Mode: TypeAlias = Literal["update", "query", "composite_query", "oneway"]


class HintError(UsageError):
    """A type hint has no Candid type. The message names the field and the way out."""


@dataclass(frozen=True)
class Case(Generic[T]):
    """A variant's case, named by its subclass: `class Text(Case[str])` is `Text : text`."""

    value: T


class Ok(Case[T]):
    """`Ok[nat] | Err[str]` is `variant { Ok : nat; Err : text }`."""


class Err(Case[T]):
    """The case of a result that says what went wrong."""


class Func(NamedTuple):
    """A reference to a method. Its hint is `Annotated[Func, Method([str], [nat], "query")]`."""

    principal: Principal
    method: str


@dataclass(frozen=True, eq=False)
class Method:
    """The hints of a method."""

    args: Sequence[Any] = ()
    results: Sequence[Any] = ()
    mode: Mode = "update"


class DeclaredMethod(Method):
    """That of a function. Hints that are strings are looked up in its `namespace`."""

    def __init__(
        self, args: Sequence[Any], results: Sequence[Any], mode: Mode, namespace: dict[str, Any]
    ) -> None:
        super().__init__(args, results, mode)
        self.namespace = namespace


@dataclass(frozen=True, eq=False)
class Methods:
    """Makes a principal a service reference: `Annotated[Principal, Methods({"get": ...})]`."""

    methods: Mapping[str, Method]
