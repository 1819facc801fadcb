"""Lists what Cannery promises to keep. Run it to write `surface.txt` again.

Python's part is read from the source, so that the listing is the same under every interpreter.
"""

import ast
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, get_args, get_origin
from unittest.mock import Mock

import griffe
import typer
from pydantic import BaseModel

from cannery.cli.app import app as cli
from cannery.pocket_ic.__main__ import _parser as pocket_ic_parser
from cannery.project.config import _File as CanneryToml
from cannery.testing import plugin
from cannery_emulator import gateway, metrics, orders
from cannery_emulator.dashboard import routes as dashboard

ROOT = Path(__file__).parents[2]
LISTING = Path(__file__).with_name("surface.txt")

PUBLIC_MODULES = [
    "cannery",
    "cannery.bindings",
    "cannery.cdk",
    "cannery.cdk.management",
    "cannery.cdk.management.records",
    "cannery.faults",
    "cannery.flow",
    "cannery.testing",
    "cannery.workshop",
]
# Whatever the source has and these do not name is listed, so that nothing is added unnoticed.
PRIVATE_VARIABLES = {"CANNERY_CAMPAIGN_TALLY", "CANNERY_TEST_BUILDS"}
PRIVATE_ROUTES = "/_/control/", "/_/dashboard/"
PRIVATE_DUNDERS = {
    "__candid_methods__", "__deepcopy__", "__dir__", "__doc__", "__init_subclass__", "__module__",
    "__post_init__", "__reduce__", "__repr__", "__slots__",
}  # fmt: skip
# Cannery hands these out, and nobody else makes one.
PRIVATE_CONSTRUCTORS = {
    "Bill", "Budget", "Call", "Canister", "Canisters", "CheckResult", "Checkpoint", "Connection",
    "Counterexample", "Course", "Exploration", "Job", "JobBill", "JobError", "Lesson", "LogRecord",
    "Message", "Outcall", "Profile", "Projection", "QueryStats", "Rehearsal", "Reject", "Report",
    "StoreUsage", "Timer", "Trace", "TypedCall",
}  # fmt: skip
# Signatures mention these, but nobody is handed one.
PRIVATE_MENTIONS = {"PRIMITIVES", "QueryPlan"}

_TYPE_VARIABLES = "TypeVar(", "ParamSpec("


def listing() -> str:
    sections = {
        "Python": Python().lines(),
        "pytest": pytest_plugin(),
        "Commands": commands(),
        "Environment variables": variables(),
        "cannery.toml": sorted(keys(CanneryToml)),
        "HTTP routes": routes(),
        "Metrics": sorted(f"cannery_{name}" for name in metrics._HELP),
        "Wasm procedures": procedure_interface(),
    }
    return "\n".join(
        f"# {title}\n\n" + "".join(f"{line}\n" for line in lines)
        for title, lines in sections.items()
    )


class Python:
    """The names in each `__all__`. What those mention, and no module exports, is in <brackets>."""

    def __init__(self) -> None:
        loader = griffe.GriffeLoader(
            search_paths=[ROOT / "sdk", ROOT / "emulator"], allow_inspection=False
        )
        loader.load("cannery_emulator")
        loader.load("cannery")
        self._modules = loader.modules_collection
        self._names: dict[str, str] = {}
        self._reached: dict[str, Any] = {}

    def lines(self) -> Iterator[str]:
        for module in PUBLIC_MODULES:
            for name in self._exports(self._modules[module]):
                yield from self._describe(f"{module}.{name}", self._modules[module][name])
        unnamed: dict[str, list[str]] = {}
        while paths := self._reached.keys() - self._names.keys():
            found = self._reached[min(paths)]
            unnamed[found.path] = list(self._describe(f"<{found.name}>", found))
        for lines in sorted(unnamed.values()):
            yield from lines

    def _exports(self, module: griffe.Module) -> list[str]:
        if module.exports is not None:
            return sorted(map(str, module.exports))
        own = [it.name for it in module.members.values() if not (it.is_alias or it.is_module)]
        return sorted(name for name in own if not name.startswith("_"))

    def _describe(self, name: str, found: Any) -> Iterator[str]:
        found = found.final_target if found.is_alias else found
        if (first := self._names.setdefault(found.path, name)) != name:
            yield f"{name} is {first}"
        elif found.is_class:
            yield from self._class(name, found)
        else:
            yield self._member(name, found)

    def _class(self, name: str, cls: griffe.Class) -> Iterator[str]:
        bases = ", ".join(it for it in map(str, cls.bases) if not it.startswith("_"))
        yield f"class {name}" + (f"({bases})" if bases else "")
        members = dict.fromkeys(_assigned(cls)) | cls.all_members
        if name.startswith("<") or (cls.name in PRIVATE_CONSTRUCTORS and ".records." not in name):
            members.pop("__init__", None)
        for key, member in sorted(members.items()):
            is_dunder = re.fullmatch("__.+__", key) and key not in PRIVATE_DUNDERS
            if key.startswith("_") and not is_dunder:
                continue
            if member is not None and member.is_class:
                yield from self._class(f"{name}.{key}", member)
            else:
                yield f"{name}.{key}" if member is None else self._member(f"{name}.{key}", member)

    def _member(self, name: str, it: Any) -> str:
        if it.is_function:
            self._reach(it.returns)
            for parameter in it.parameters:
                self._reach(parameter.annotation)
                self._reach(parameter.default)
            kinds = sorted(it.labels & {"async", "classmethod", "staticmethod"})
            result = f" -> {it.returns}" if str(it.returns) != "None" else ""
            return f"{name}({', '.join(_parameters(it))}){result}" + "".join(
                f"  [{kind}]" for kind in kinds
            )
        self._reach(it.annotation)
        if it.annotation is not None and not it.parent.is_module:
            return f"{name}: {it.annotation}"
        if it.value is None or it.labels == {"instance-attribute"}:
            return name
        self._reach(it.value)
        is_decorator = isinstance(it.value, griffe.ExprCall) and not name.startswith("<")
        return f"{name}: {it.value.function}" if is_decorator else f"{name} = {it.value}"

    def _reach(self, annotation: Any) -> None:
        parts = annotation.iterate(flat=True) if isinstance(annotation, griffe.Expr) else ()
        for part in parts:
            if isinstance(part, griffe.ExprName) and part.canonical_path.startswith("cannery"):
                try:
                    found = self._modules[part.canonical_path]
                except KeyError:  # a type parameter
                    continue
                found = found.final_target if found.is_alias else found
                is_value = found.is_attribute and not str(found.value).startswith(_TYPE_VARIABLES)
                is_named = found.parent and found.parent.is_module
                if is_named and (found.is_class or is_value) and found.name not in PRIVATE_MENTIONS:
                    self._reached[found.path] = found


def _assigned(cls: griffe.Class) -> Iterator[str]:
    """griffe sees only the attributes that `__init__` sets, one at a time."""
    for it in (cls, *cls.mro()):
        for node in ast.walk(ast.parse(it.source)):
            is_store = isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)
            if is_store and ast.unparse(node.value) == "self":
                yield node.attr


def _parameters(function: griffe.Function) -> Iterator[str]:
    kinds, last = griffe.ParameterKind, None
    is_bound = function.parent.is_class and "staticmethod" not in function.labels
    for it in list(function.parameters)[is_bound:]:
        if last is kinds.positional_only and it.kind is not last:
            yield "/"
        if it.kind is kinds.keyword_only and last not in (it.kind, kinds.var_positional):
            yield "*"
        stars = {kinds.var_positional: "*", kinds.var_keyword: "**"}.get(last := it.kind, "")
        hint = "" if it.annotation is None else f": {it.annotation}"
        default = "" if stars or it.default is None else f" = {it.default}"
        yield f"{stars}{it.name}{hint}{default}"
    if last is kinds.positional_only:
        yield "/"


def pytest_plugin() -> list[str]:
    parser = Mock()
    plugin.pytest_addoption(parser)
    lines = []
    for (flag,), it in (call[-2:] for call in parser.getgroup().addoption.call_args_list):
        lines.append(_option([flag], it.get("metavar"), it.get("default")))
    source = Path(plugin.__file__).read_text()
    for scope, name in re.findall(r"@pytest.fixture(.*)\ndef ([a-z]\w*)", source):
        lines.append(f"fixture {name}{scope}")
    lines += (f"marker {it}" for it in re.findall(r'"markers", "(.*?):', source))
    lessons = (ROOT / "sdk/cannery/workshop/fixtures.py").read_text()
    names = re.findall(r"@pytest.fixture\n +def (\w+)", lessons)
    return sorted(lines + [f"fixture {name}, in a lesson's checks" for name in names])


def command_tree(command: Any = None, path: str = "cannery") -> Iterator[tuple[str, Any]]:
    command = command or typer.main.get_command(cli)
    yield path, command
    for name, inner in sorted(getattr(command, "commands", {}).items()):
        if not inner.hidden:
            yield from command_tree(inner, f"{path} {name}")


def commands() -> Iterator[str]:
    for path, command in command_tree():
        arguments = [_argument(it) for it in command.params if it.param_type_name == "argument"]
        others = ["[...]"] if command.context_settings.get("allow_extra_args") else []
        yield " ".join([path, *arguments, *others])
        options = [it for it in command.params if it.param_type_name == "option" and not it.hidden]
        yield from sorted(
            f"{path} " + _option(it.opts + it.secondary_opts, _value(it), it.default)
            for it in options
        )
    yield from sorted(
        "cannery-pocket-ic "
        + _option(it.option_strings, it.nargs != 0 and (it.metavar or "VALUE"), it.default)
        for it in pocket_ic_parser()._actions
        if it.dest != "help"
    )


def _argument(it: Any) -> str:
    name = _choices(it) or it.metavar or it.name.upper()
    if " " in name and it.nargs == -1:  # it spells out its own form
        return name
    name = name.strip("[].")
    default = "" if it.default is None else f"={it.default}"
    return (name if it.required else f"[{name}{default}]") + "..." * (it.nargs == -1)


def _value(option: Any) -> str | None:
    if option.is_flag:
        return None
    return (_choices(option) or option.metavar or "VALUE") + "..." * option.multiple


def _choices(parameter: Any) -> str:
    hint = parameter.type_descriptor.annotation
    return "|".join(get_args(hint)) if get_origin(hint) is Literal else ""


def _option(flags: list[str], value: Any, default: Any) -> str:
    text = ", ".join(sorted(flags, key=lambda it: not it.startswith("--")))
    text += f" {value}" if value else ""
    return text if default is None or default is False else f"{text} = {default}"


def variables() -> list[str]:
    files = [*ROOT.glob("sdk/**/*.py"), *ROOT.glob("emulator/**/*.py")]
    found = {it for file in files for it in re.findall(r'"(CANNERY_\w+)"', file.read_text("utf-8"))}
    return sorted(found - PRIVATE_VARIABLES)


def keys(table: type[BaseModel], prefix: str = "") -> Iterator[str]:
    for name, field in table.model_fields.items():
        key, hint = prefix + (field.alias or name), field.annotation
        while get_args(hint):
            key += {list: "[]", dict: ".<name>"}.get(get_origin(hint), "")
            hint = get_args(hint)[get_origin(hint) is dict]
        if isinstance(hint, type) and issubclass(hint, BaseModel):
            yield from keys(hint, f"{key}.")
        else:
            yield key if field.default is None else f"{key} = {field.default!r}"


def routes() -> list[str]:
    cluster, folder = Mock(), Path()
    app = gateway.create_app(cluster)
    metrics.add_routes(app, cluster, folder)
    orders.add_routes(app, "", dashboard.add_routes(app, cluster, folder, "", ""))
    lines = []
    for route in app.routes:
        if not route.path.startswith(PRIVATE_ROUTES):
            query = [f"{it.name}={it.default or ''}" for it in route.dependant.query_params]
            path = re.sub("{.*?}", "<id>", route.path) + ("?" + "&".join(query)) * bool(query)
            lines += (f"{method} {path}" for method in route.methods)
    return sorted(lines)


def procedure_interface() -> list[str]:
    source = (ROOT / "native/crates/flow/src/abi.rs").read_text()
    [module], [export] = (re.findall(f'{it}: &str = "(.*)"', source) for it in ("MODULE", "EXPORT"))
    return [f"export {export}(i64) -> i64"] + [
        f"import {module}.{name}({', '.join(['i64'] * int(count))}) -> i64"
        for name, count in sorted(re.findall(r'\("(\w+)", (\d)\),', source))
    ]


if __name__ == "__main__":
    LISTING.write_text(listing(), "utf-8")
