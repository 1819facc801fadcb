"""The Candid type of a Python type hint."""

from collections import abc
from dataclasses import fields, is_dataclass
from enum import Enum, Flag
from keyword import iskeyword
from types import NoneType, UnionType
from typing import (
    Annotated,
    Any,
    ForwardRef,
    Literal,
    Never,
    NoReturn,
    NotRequired,
    Required,
    Union,
    get_args,
    get_origin,
)

from cannery.cdk._candid import model
from cannery.cdk._candid.model import PRIMITIVES, Arm, Type
from cannery.cdk._candid.reflection import (
    Namespace,
    Resolved,
    field_hints,
    members,
    namespace_of,
    resolve,
)
from cannery.cdk._candid.vocabulary import Case, DeclaredMethod, Func, HintError, Method, Methods
from cannery_emulator.values import Principal, Some, describe

_PLAIN: dict[Any, Type] = {
    NoneType: PRIMITIVES["null"],
    bool: PRIMITIVES["bool"],
    int: PRIMITIVES["int"],
    float: PRIMITIVES["float64"],
    str: PRIMITIVES["text"],
    Principal: PRIMITIVES["principal"],
    Never: PRIMITIVES["empty"],
    NoReturn: PRIMITIVES["empty"],
}
_CLASS_OF_PRIMITIVE: dict[int, Any] = {
    **dict.fromkeys(range(model.NAT, model.FLOAT32, -1), int),
    **{node.kind: cls for cls, node in _PLAIN.items() if isinstance(cls, type)},
    model.FLOAT32: float,
}
_COLLECTIONS: dict[Any, type] = {
    **{cls: cls for cls in (list, set, frozenset, dict)},
    abc.Sequence: list,
    abc.Set: frozenset,
    abc.Mapping: dict,
}
_TAGS: dict[type, str] = {bytes: "Blob", bytearray: "Blob", dict: "Map"}
_MODE_CODES = {name: code for code, name in model.MODES.items()}

_SUPPORTED = (
    "Use int, a sized number, float, bool, str, bytes, Principal, a list, tuple, set or dict of "
    "such types, a dataclass, TypedDict, NamedTuple, Enum, or a union"
)


class Translator:
    """Turns hints into one graph, in which the same hint is the same node."""

    def __init__(self) -> None:
        self._made: dict[object, Type] = {}
        self._keys: list[tuple[str, Type]] = []
        self._path: list[str] = []

    def type_of(self, hint: Any, namespace: Namespace | None = None) -> Type:
        try:
            node = self._type(hint, namespace or {})
        except RecursionError:
            raise HintError("A hint expands without end.") from None
        except HintError as error:
            place = f"In {' > '.join(self._path)}" if self._path else "In a hint"
            raise HintError(f"{place}, {error}.") from None
        # Only now is every part of a recursive key known.
        for shown, key in self._keys:
            if model.is_mutable(key):
                raise HintError(f"The keys of {shown} can change. Use tuples or frozen classes.")
        return node

    def _type(self, hint: Any, namespace: Namespace) -> Type:
        return self._node(resolve(hint, namespace))

    def _node(self, resolved: Resolved) -> Type:
        hint = resolved.hint
        if isinstance(hint, Type):
            return hint
        if not isinstance(hint, abc.Hashable):
            raise HintError(f"{describe(hint)} is not a type. {_SUPPORTED}")
        key = _identity(resolved)
        if key in _PLAIN:
            return _PLAIN[key]
        if key not in self._made:
            self._made[key] = node = Type(model.EMPTY)
            self._fill(node, resolved)
            node.fields = dict(sorted(node.fields.items()))
        node = self._made[key]
        node.name = node.name or resolved.alias
        return node

    def _fill(self, node: Type, resolved: Resolved) -> None:
        hint, namespace, _ = resolved
        origin, args = resolved.origin, get_args(hint)
        if isinstance(hint, Method):
            self._func(node, hint, namespace)
        elif isinstance(hint, Methods):
            self._service(node, Principal, hint.methods, namespace)
        elif origin in (Union, UnionType, Literal) or _is_subclass(origin, Case):
            self._union(node, members(resolved))
        elif origin in (bytes, bytearray):
            node.kind, node.cls, node.inner = model.VEC, origin, PRIMITIVES["nat8"]
        elif origin in _COLLECTIONS or (origin is tuple and args[1:] == (...,)):
            self._vec(node, _COLLECTIONS.get(origin, tuple), resolved)
        elif origin is tuple and hasattr(hint, "__args__"):
            node.kind, node.cls = model.RECORD, tuple
            node.fields = {at: self._type(arg, namespace) for at, arg in enumerate(args)}
            node.attributes = {at: at for at in node.fields}
        elif origin is Func:
            raise HintError("Func needs its type: Annotated[Func, Method(args, results, mode)]")
        elif origin is Some:
            raise HintError("Some[T] is half of an optional. Write Some[T] | None")
        elif hasattr(origin, "__candid_methods__"):
            node.name = origin.__name__
            self._service(node, origin, origin.__candid_methods__(), namespace)
        elif _is_subclass(origin, Enum) and not issubclass(origin, Flag):
            node.kind, node.name = model.VARIANT, origin.__name__
            for member in origin:
                _add_case(node, _label(member.name), PRIMITIVES["null"], Arm("constant", member))
        elif _is_record(origin):
            self._record(node, resolved)
        else:
            raise HintError(f"{_show(hint)} has no Candid type. {_SUPPORTED}")

    def _vec(self, node: Type, cls: type, resolved: Resolved) -> None:
        args, shown = get_args(resolved.hint), _show(resolved.hint)
        if len(args) != (2 if cls in (dict, tuple) else 1):
            example = "dict[str, int]" if cls is dict else f"{cls.__name__}[int]"
            raise HintError(f"{shown} must say what it holds, as {example} does")
        node.kind, node.cls = model.VEC, cls
        item = tuple.__class_getitem__(args) if cls is dict else args[0]
        node.inner = self._type(item, resolved.namespace)
        if cls in (dict, set, frozenset):
            self._keys.append((shown, self._type(args[0], resolved.namespace)))

    def _record(self, node: Type, resolved: Resolved) -> None:
        cls = resolved.origin
        node.kind, node.name = model.RECORD, cls.__name__
        node.cls = dict if issubclass(cls, dict) else cls
        namespace = namespace_of(cls, resolved.namespace)
        for name, hint in field_hints(resolved).items():
            self._path.append(f"{cls.__name__}.{name}")
            # Under postponed annotations a TypedDict cannot see these two marks itself.
            omissible = get_origin(hint) is NotRequired or (
                name in getattr(cls, "__optional_keys__", ()) and get_origin(hint) is not Required
            )
            if omissible:
                inner = get_args(hint)[0] if get_origin(hint) is NotRequired else hint
                child = self._type(Union[inner, None], namespace)  # noqa: UP007 (may be a string)
            else:
                child = self._type(hint, namespace)
            field = _add_field(node, _label(name), child)
            node.attributes[field] = name
            if omissible:
                node.omissible.add(field)
            self._path.pop()

    def _union(self, node: Type, options: list[Resolved]) -> None:
        present = [option for option in options if option.hint is not NoneType]
        if len(present) == len(options):
            node.kind = model.VARIANT
            for option in options:
                self._add_option(node, option)
            return
        node.kind = model.OPT
        if not present:
            node.inner = PRIMITIVES["empty"]
        elif len(present) > 1:
            either = Union[tuple(_rewrap(option.hint) for option in present)]  # type: ignore[valid-type]  # noqa: UP007
            node.inner = self._type(either, present[0].namespace)
        elif present[0].origin is Some and get_args(present[0].hint):
            node.cls = Some
            node.inner = self._type(get_args(present[0].hint)[0], present[0].namespace)
        else:
            node.inner = self._node(present[0])

    def _add_option(self, variant: Type, option: Resolved) -> None:
        cls, null = option.origin, PRIMITIVES["null"]
        if cls is Literal:
            for constant in get_args(option.hint):
                if not isinstance(constant, str | Enum):
                    raise HintError(f"{constant!r} cannot name a case. Use strings in a Literal")
                label = _label(constant.name) if isinstance(constant, Enum) else constant
                _add_case(variant, label, null, Arm("constant", constant))
        elif _is_subclass(cls, Case):
            self._path.append(cls.__name__)
            payload = self._type(field_hints(option)["value"], namespace_of(cls, option.namespace))
            self._path.pop()
            _add_case(variant, _label(cls.__name__), payload, Arm("boxed", cls))
        elif isinstance(cls, type) and is_dataclass(cls) and not fields(cls):
            _add_case(variant, _label(cls.__name__), null, Arm("bare", cls))
        else:
            payload = self._node(option)
            named = isinstance(cls, type) and cls.__name__ == payload.name
            python = payload.cls or _CLASS_OF_PRIMITIVE.get(payload.kind) or cls
            if not isinstance(python, type):
                raise HintError(f"{payload} cannot be told from other cases. Subclass Case for it")
            label = cls.__name__ if named else _TAGS.get(python) or str(payload).capitalize()
            _add_case(variant, _label(label), payload, Arm("itself", python))

    def _func(self, node: Type, method: Method, namespace: Namespace) -> None:
        if method.mode != "update" and method.mode not in _MODE_CODES:
            raise HintError(f"{method.mode!r} is not update, query, composite_query or oneway")
        if method.mode == "oneway" and method.results:
            raise HintError("a oneway method cannot have results")
        node.kind, node.cls = model.FUNC, Func
        if isinstance(method, DeclaredMethod):
            namespace = method.namespace
        node.args = [self._type(hint, namespace) for hint in method.args]
        node.results = [self._type(hint, namespace) for hint in method.results]
        node.modes = frozenset([] if method.mode == "update" else [_MODE_CODES[method.mode]])

    def _service(
        self, node: Type, cls: type, methods: abc.Mapping[str, Method], namespace: Namespace
    ) -> None:
        node.kind, node.cls = model.SERVICE, cls
        for name in sorted(methods):
            self._path.append(name)
            node.methods[name] = self._type(methods[name], namespace)
            self._path.pop()


def _identity(resolved: Resolved) -> object:
    """Equal for hints that mean the same, which those with strings do only in one module."""
    hint = resolved.hint
    try:
        hash(hint)
    except TypeError:
        hint = repr(hint)
    return (hint, resolved.namespace.get("__name__")) if _has_strings(resolved.hint) else hint


def _has_strings(hint: Any) -> bool:
    if isinstance(hint, str | ForwardRef):
        return True
    return get_origin(hint) is not Literal and any(map(_has_strings, get_args(hint)))


def _rewrap(hint: Any) -> Any:
    """A resolved hint in a form that `typing` accepts."""
    return Annotated[object, hint] if isinstance(hint, Type | Method | Methods) else hint


def _is_subclass(hint: Any, base: type) -> bool:
    return isinstance(hint, type) and issubclass(hint, base)


def _is_record(hint: Any) -> bool:
    marks = ("__dataclass_fields__", "_fields", "__optional_keys__")
    return isinstance(hint, type) and any(hasattr(hint, mark) for mark in marks)


def _show(hint: Any) -> str:
    return hint.__name__ if isinstance(hint, type) else repr(hint).replace("typing.", "")


def _label(name: str) -> str | int:
    """`from_` is Candid's `from`, and `_7_` is the field with the id 7."""
    if name.endswith("_") and iskeyword(name[:-1]):
        return name[:-1]
    number = name[1:-1]
    if name == f"_{number}_" and number.isdecimal() and int(number) <= 0xFFFFFFFF:
        return int(number)
    return name


def _add_field(node: Type, label: str | int, child: Type) -> int:
    field = label if isinstance(label, int) else model.field_id(label)
    if field in node.fields:
        raise HintError(f"{node.label(field)} and {label} have the same Candid id. Rename one")
    node.fields[field] = child
    if isinstance(label, str):
        node.labels[field] = label
    return field


def _add_case(variant: Type, label: str | int, payload: Type, arm: Arm) -> None:
    for field, other in variant.arms.items():
        if arm.form != "constant" and other.python is arm.python:
            raise HintError(
                f"{variant.label(field)} and {label} are both {arm.python.__name__} when the "
                "code runs. Give each a class of its own, such as class Count(Case[nat])"
            )
    variant.arms[_add_field(variant, label, payload)] = arm


def hint_of(value: object) -> Any:
    """The hint that a value suggests, for an argument that was given none."""
    cls = type(value)
    if cls in (NoneType, bool, int, float, str, bytes, bytearray):
        return cls
    if isinstance(value, Case):
        generic: Any = cls
        return generic[hint_of(value.value)] if generic.__parameters__ else cls
    if isinstance(value, Enum) or _is_record(cls):
        return cls
    if hasattr(value, "__principal__"):
        return Principal
    if isinstance(value, Some):
        return Some.__class_getitem__(hint_of(value.value)) | None  # type: ignore[attr-defined]
    if isinstance(value, tuple):
        return tuple.__class_getitem__(tuple(map(hint_of, value)))
    if isinstance(value, abc.Mapping):
        return dict.__class_getitem__((_common_hint(value), _common_hint(value.values())))
    if isinstance(value, abc.Sequence | abc.Set):
        return list.__class_getitem__(_common_hint(value))
    raise HintError(f"The Candid type of {describe(value)} cannot be told. Give it a hint.")


def _common_hint(values: abc.Iterable[object]) -> Any:
    hints = set(map(hint_of, values))
    if len(hints - {NoneType}) > 1:
        raise HintError(f"The items of {describe(values)} differ in type. Give it a hint.")
    optional = NoneType in hints
    hint = (hints - {NoneType} or {Never}).pop()
    return hint | None if optional else hint
