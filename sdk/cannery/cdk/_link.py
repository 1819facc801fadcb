"""At build time: checks what the decorators noted, and makes the entry points and the Candid."""

from functools import partial
from inspect import (
    Parameter,
    isasyncgenfunction,
    iscoroutinefunction,
    isfunction,
    isgeneratorfunction,
    signature,
    unwrap,
)
from types import MethodType
from typing import cast

from cannery.cdk import _calls, _dispatch, _objects, _stable, _timers
from cannery.cdk._candid import Method, Mode, service_text
from cannery.cdk._decorators import Declaration, Function, declarations, queries
from cannery.cdk._dispatch import Entry
from cannery.cdk._errors import DefinitionError
from cannery.cdk._hints import Hints

_METHODS = "update", "query", "composite_query"
_INSTALLS = "init", "post_upgrade"
_SYSTEM_TASKS = "heartbeat", "on_low_wasm_memory"


def link() -> tuple[dict[str, Entry], str]:
    """The entry points by their Wasm export names, and the Candid service."""
    linker = _Linker()
    classes = [it for it in declarations if it.kind == "canister"]
    if len(classes) > 1:
        raise _error(classes[1], f"There is a @canister class at {_place(classes[0])}. Keep one.")
    for declared in classes:
        instance, members = _objects.instantiate(declared)
        for member in members:
            linker.add(member, instance)
    for declared in declarations:
        if declared.kind != "canister":
            linker.add(declared, None)
    for stub in _calls.stubs:
        stub.check()
    try:
        _stable.prepare()
    except _stable.DeclarationError as error:
        raise DefinitionError(error.message, error.filename, error.lineno) from None
    return linker.finish()


class _Linker:
    def __init__(self) -> None:
        self._entries: dict[str, Entry] = {}
        self._methods: dict[str, Method] = {}
        self._installs: dict[str, Hints] = {}
        self._seen: dict[str, Declaration] = {}

    def add(self, declared: Declaration, instance: object) -> None:
        self._check_unique(declared)
        if instance is None:
            _check_stands_alone(declared)
        _check_shape(declared)
        if declared.kind in _METHODS:
            self._add_method(declared, instance)
        else:
            self._entries[f"canister_{declared.kind}"] = self._hook(declared, instance)

    def finish(self) -> tuple[dict[str, Entry], str]:
        if _stable.declared():
            for kind in _INSTALLS:
                self._entries.setdefault(f"canister_{kind}", _dispatch.install(kind, None, None))
        self._entries["canister_global_timer"] = _timers.call_those_due
        self._entries[f"canister_update {_timers.METHOD}"] = _timers.run_one
        return self._entries, service_text(self._methods, self._init_arguments())

    def _add_method(self, declared: Declaration, instance: object) -> None:
        name = _name(declared)
        hints = Hints(declared.function, in_class=instance is not None).compile()
        function, guard = _bound(declared.function, instance), _guard(declared, instance)
        if _is_async(declared.function):
            entry = _dispatch.async_method(name, function, hints, guard)
        else:
            entry = _dispatch.method(name, function, hints, guard, saves=declared.kind == "update")
        self._entries[f"canister_{declared.kind} {name}"] = entry
        self._methods[name] = hints.method(cast(Mode, declared.kind))
        if declared.kind == "query":
            queries[declared.function] = name

    def _hook(self, declared: Declaration, instance: object) -> Entry:
        kind, function = declared.kind, _bound(declared.function, instance)
        if kind in _INSTALLS:
            hints = Hints(declared.function, in_class=instance is not None, with_result=False)
            self._installs[kind] = hints.compile()
            return _dispatch.install(kind, function, hints)
        if kind == "inspect_message":
            if _required(function) != 1:
                raise _error(declared, "Give @inspect_message one parameter, the method's name.")
            return _dispatch.inspect_message(function)
        if _required(function):
            raise _error(declared, f"Nothing is passed to @{kind}. Remove its parameters.")
        if kind == "pre_upgrade":
            return _dispatch.pre_upgrade(function)
        return _dispatch.system_task(function, is_async=_is_async(declared.function))

    def _init_arguments(self) -> Method | None:
        """Candid has one list of arguments, which tools use to install and to upgrade."""
        lists = [hints.method() for hints in self._installs.values() if hints.parameters]
        if len({service_text({}, arguments) for arguments in lists}) > 1:
            advice = "Give it the same parameters as @init, or none."
            declared = self._seen["@post_upgrade function"]
            raise _error(declared, f"An upgrade is passed the init arguments. {advice}")
        return lists[0] if lists else None

    def _check_unique(self, declared: Declaration) -> None:
        if declared.kind in _METHODS:
            subject, advice = f"method `{_name(declared)}`", "Rename one, or give it `name=`."
        else:
            subject, advice = f"@{declared.kind} function", "Merge the two."
        first = self._seen.setdefault(subject, declared)
        if first is not declared:
            raise _error(declared, f"There is already a {subject}, at {_place(first)}. {advice}")


def _check_stands_alone(declared: Declaration) -> None:
    function, kind = unwrap(declared.function), declared.kind
    if not isfunction(function):
        raise _error(declared, f"@{kind} goes above a `def`, not {function!r}.")
    scope = function.__qualname__.rpartition(".")[0]
    if scope and not scope.endswith("<locals>"):
        advice = f"Put @canister above the class, and @{kind} above any other decorator."
        raise _error(declared, f"`{function.__name__}` is in the class `{scope}`. {advice}")
    # A check that callers silently bypass would be worse than an error.
    outer = function.__globals__.get(function.__name__, function)
    if not scope and all(outer is not it.function for it in declarations):
        advice = f"Put @{kind} above every other decorator, and do not use the name again."
        problem = f"`{function.__name__}` is wrapped or replaced, which callers would not see."
        if function.__name__ != "<lambda>":
            raise _error(declared, f"{problem} {advice}")


def _check_shape(declared: Declaration) -> None:
    function, kind = declared.function, declared.kind
    if isgeneratorfunction(function) or isasyncgenfunction(function):
        raise _error(declared, f"`{function.__name__}` yields. Return a list instead.")
    if not _is_async(function) or kind in ("update", "composite_query", *_SYSTEM_TASKS):
        return
    if kind == "query":
        advice = "Use @composite_query to call other queries, or @update, or drop `async`."
    elif kind in _INSTALLS:
        advice = "Drop `async`, and start what must wait with `set_timer(0, function)`."
    else:
        advice = "Drop `async`."
    raise _error(declared, f"`{function.__name__}` is async, but @{kind} cannot wait. {advice}")


def _guard(declared: Declaration, instance: object) -> Entry | None:
    if (guard := declared.guard) is None:
        return None
    if callable(guard) and not _is_async(guard):
        if _required(guard) == 0:
            return cast(Entry, guard)
        if _required(guard) == 1 and instance is not None:
            return partial(cast(Function, guard), instance)
    advice = "a plain function that returns a bool, with no parameter but a class's `self`"
    raise _error(declared, f"The guard of `{declared.function.__name__}` must be {advice}.")


def _name(declared: Declaration) -> str:
    return declared.name or getattr(declared.function, "__name__", "")


def _bound(function: Function, instance: object) -> Function:
    return function if instance is None else MethodType(function, instance)


def _is_async(function: Function) -> bool:
    return iscoroutinefunction(function) or iscoroutinefunction(unwrap(function))


def _required(function: Function) -> int:
    variadic = Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD
    parameters = signature(function).parameters.values()
    return sum(it.default is Parameter.empty and it.kind not in variadic for it in parameters)


def _place(declared: Declaration) -> str:
    return f"{declared.filename}:{declared.lineno}"


def _error(declared: Declaration, message: str) -> DefinitionError:
    return DefinitionError(message, declared.filename, declared.lineno)
