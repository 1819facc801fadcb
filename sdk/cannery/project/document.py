"""YAML, JSON and TOML files, read so that a complaint can name file, line, field and cause."""

import json
import re
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from difflib import get_close_matches
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar

import yaml
from yaml.composer import Composer, ComposerError
from yaml.reader import ReaderError

from cannery.errors import ProjectError, suggest
from cannery.files import lookalike, read_text, shown

if TYPE_CHECKING:  # `cannery call` may read a file, but checks no model
    from pydantic import BaseModel
    from pydantic_core import ErrorDetails

Model = TypeVar("Model", bound="BaseModel")

_NULL, _MERGE = "tag:yaml.org,2002:null", "tag:yaml.org,2002:merge"

# pydantic's own words for these are about Python.
_WORDING = {
    "missing": "This field is required.",
    "model_type": "Expected `key: value` pairs.",
    "model_attributes_type": "Expected `key: value` pairs.",
    "dict_type": "Expected `key: value` pairs.",
    "list_type": "Expected a list.",
    "string_type": "Expected text.",
    "path_type": "Expected a path.",
    "int_parsing": "Expected a whole number.",
    "bool_parsing": "Expected true or false.",
    "union_tag_not_found": "The field 'type' is required.",
}


@dataclass(frozen=True)
class Place:
    """A field of a YAML or JSON file."""

    file: Path
    node: yaml.Node | None
    line: int = 1
    field: str = ""
    base: Path | None = None

    @property
    def folder(self) -> Path:
        """Where the paths that are written here start."""
        return self.base or self.file.parent

    def child(self, key: str | int) -> Self | None:
        """The item or field under this one, if the file has it."""
        if isinstance(self.node, yaml.SequenceNode) and isinstance(key, int):
            item = self.node.value[key]
            field = f"{self.field}[{key}]"
            return replace(self, node=item, line=item.start_mark.line + 1, field=field)
        if isinstance(self.node, yaml.MappingNode):
            for name, value in reversed(self.node.value):  # merged keys come first, and lose
                if name.value == key:
                    return replace(self.absent(key), node=value, line=name.start_mark.line + 1)
        return None

    def at(self, *keys: str | int) -> Self:
        """The deepest place along `keys`. Those that name a union's arm are passed over."""
        place = self
        for key in keys:
            place = place.child(key) or place
        return place

    def error(self, message: str) -> ProjectError:
        field = f" {self.field}:" if self.field else ""
        return ProjectError(f"{shown(self.file)}:{self.line}:{field} {message}")

    def refusal(self, feature: str, way_round: str) -> ProjectError:
        return self.error(f"Cannery does not support {feature}. Remove this, or {way_round}.")

    def check(self, value: object, model: type[Model]) -> Model:
        """The `value` found here, as a `model`. Its validators get this place as their context."""
        from pydantic import ValidationError

        try:
            return model.model_validate(value, context=self)
        except ValidationError as error:
            raise self._explain(error.errors()[0]) from None

    def _explain(self, problem: "ErrorDetails") -> ProjectError:
        keys, details = problem["loc"], problem.get("ctx", {})
        place = self.at(*keys)
        message = _WORDING.get(problem["type"], f"{problem['msg']}.")
        match problem["type"]:
            case "missing":
                if slip := place._misspelt(str(keys[-1])):
                    return slip
                place = place.absent(keys[-1])
            case "union_tag_not_found" if slip := place._misspelt("type"):
                return slip
            case "unknown_key":
                key = details["key"]
                place = place.at(key)
                message = f"Unknown key. {suggest(key.lower(), details['known'])}{lookalike(key)}"
            case "union_tag_invalid":
                tag, known = details["tag"], details["expected_tags"].replace("'", "").split(", ")
                place = place.at("type")
                message = f"Unknown type {tag!r}. {suggest(tag.lower(), known)}"
            case "value_error":
                message = str(details["error"])
        return place.error(message)

    def _misspelt(self, missing: str) -> ProjectError | None:
        """A key such as `type` is looked for first, before the others are known to be unknown."""
        for key, _ in self.node.value if isinstance(self.node, yaml.MappingNode) else ():
            if nearest(key.value, [missing]):
                return self.at(key.value).error(f"Unknown key. Did you mean {missing!r}?")
        return None

    def absent(self, key: str | int) -> Self:
        return replace(self, node=None, field=f"{self.field}.{key}".removeprefix("."))


def nearest(key: str, known: Iterable[str]) -> str | None:
    """What `key` is a slip for, where it might also be a key that Cannery has no use for."""
    return next(iter(get_close_matches(key.lower(), known, cutoff=0.75)), None)


def read_yaml(file: Path) -> tuple[object, Place]:
    """What a file holds, and the place that it all hangs from."""
    text = read_text(file)
    top = Place(file, None)
    try:
        loader = _Loader(text)
        node = loader.get_single_node()
        value = None if node is None else loader.construct_document(node)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        reason = ", ".join(filter(None, [error.context, error.problem]))
        cause = _unfinished_merge(text) or _yaml_cause(text, line)
        raise replace(top, line=line).error(f"This is not valid YAML: {reason}.{cause}") from None
    except ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        raise replace(top, line=line).error(f"This is not valid YAML: {error.reason}.") from None
    except RecursionError:
        raise top.error("This is nested too deeply.") from None
    return {} if value is None else value, replace(top, node=node)


def read_json(file: Path) -> tuple[object, Place]:
    """As `read_yaml`. JSON is YAML too, which is how its lines are known."""
    text, top = read_text(file), Place(file, None)
    try:
        value = json.loads(text)
        # Escapes are where the two differ, and they make no difference to lines.
        plain = re.sub(r"\\(?!u0000).|[^\t\n -~]", "_", text, flags=re.DOTALL).expandtabs(1)
        return value, replace(top, node=_Loader(plain, unique=False).get_single_node())
    except json.JSONDecodeError as error:
        message = f"This is not valid JSON: {error.msg}.{json_cause(error)}"
        raise replace(top, line=error.lineno).error(message) from None
    except RecursionError:
        raise top.error("This is nested too deeply.") from None
    except yaml.MarkedYAMLError as error:
        if "NUL" in str(error.problem) and error.problem_mark:
            line = error.problem_mark.line + 1
            raise replace(top, line=line).error("A value holds a NUL.") from None
        return value, top


def json_cause(error: json.JSONDecodeError) -> str:
    """A sentence to append to the parser's own, or nothing."""
    rest = error.doc[error.pos :]
    if not error.doc.strip():
        return " The file is empty."
    if rest.startswith(("//", "/*", "#")):
        return " JSON has no comments."
    if rest.startswith(("}", "]")):
        return " Is there a comma after the last item?"
    return _unfinished_merge(error.doc) or lookalike(rest[:1])


def toml_cause(error: Exception, text: str) -> str:
    """As `json_cause`. The parser tells the line only in its message."""
    if not (found := re.search(r"\(at line (\d+), column \d+\)$", str(error))):
        return ""
    return _unfinished_merge(text) or lookalike(text.split("\n")[int(found[1]) - 1])


def _yaml_cause(text: str, line: int) -> str:
    """To YAML an odd space is a part of a word, so the parser may stumble only lines later."""
    for number, row in enumerate(text.split("\n")[:line], start=1):
        for odd in re.findall(r"(?:^ *|[:-])([^ -~])", row):
            if cause := lookalike(odd, f"Line {number}"):
                return cause
        if number == line and re.match(r" *\t", row):
            return " Indent with spaces, not tabs."
    return ""


def _unfinished_merge(text: str) -> str:
    return " A merge is unfinished." if re.search(r"^<{7} ", text, re.MULTILINE) else ""


class _Loader(Composer, yaml.CSafeLoader):
    """Leaves scalars as text for the models to read, so `no` and `1.10` stay what was typed.

    libyaml parses, as PyYAML's own scanner refuses tabs that YAML allows. Python composes, as
    libyaml's composer would overflow the C stack on deep nesting.
    """

    yaml_implicit_resolvers = {  # noqa: RUF012 (PyYAML does not declare it a ClassVar)
        first: [(tag, pattern) for tag, pattern in resolvers if tag in (_NULL, _MERGE)]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    # An explicit tag such as `!!int` is then refused by name.
    yaml_constructors: ClassVar[dict[str | None, Any]] = {
        tag: construct
        for tag, construct in yaml.SafeLoader.yaml_constructors.items()
        if tag is None or tag.endswith((":null", ":str", ":seq", ":map"))
    }

    def __init__(self, text: str, *, unique: bool = True) -> None:
        self._unique = unique
        yaml.CSafeLoader.__init__(self, text)
        Composer.__init__(self)

    def compose_scalar_node(self, anchor: Any) -> yaml.ScalarNode:
        """Refuses an escaped NUL, which no path or command can hold."""
        node = super().compose_scalar_node(anchor)
        if "\0" in node.value:
            raise ComposerError(problem="a value holds a NUL", problem_mark=node.start_mark)
        return node

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        """Refuses a repeated key, where PyYAML would silently keep the last."""
        node = super().compose_mapping_node(anchor)
        seen = set()
        for key, _ in node.value:
            if self._unique and isinstance(key.value, Hashable):
                if key.value in seen:
                    problem = f"the key {key.value!r} is given twice"
                    raise ComposerError(problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
        return node
