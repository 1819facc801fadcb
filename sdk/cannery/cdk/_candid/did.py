"""Types and services as the text of a `.did` file."""

from collections.abc import Iterable, Mapping, Sequence

from cannery.cdk._candid import model
from cannery.cdk._candid.hints import Translator
from cannery.cdk._candid.model import Type
from cannery.cdk._candid.vocabulary import Method

_RESERVED_WORDS = {
    *model.KEYWORDS.values(),
    *model.MODES.values(),
    *("blob", "type", "import", "true", "false"),
}


def service_text(methods: Mapping[str, Method], init: Method | None = None) -> str:
    translator = Translator()
    functions = {name: translator.type_of(method) for name, method in methods.items()}
    init_args = translator.type_of(init).args if init else []
    parts = [part for function in functions.values() for part in function.children()]
    printer = Printer([*init_args, *parts])
    head = f"{printer.sequence(init_args)} -> " if init_args else ""
    lines = [f"  {_quote(name)} : {printer.function(node)};\n" for name, node in functions.items()]
    return f"{printer.definitions()}service : {head}{{\n{''.join(lines)}}}\n"


class Printer:
    """Prints the types under some roots. Classes and recursive types are defined by name."""

    def __init__(self, roots: Iterable[Type]) -> None:
        self._names: dict[Type, str] = {}
        nodes = list(model.reachable(roots))
        for node in nodes:
            if node.name and node.kind in (model.RECORD, model.VARIANT, model.SERVICE):
                self._name(node)
        for node in sorted(nodes, key=lambda node: node.name is None):
            if node not in self._names and self._holds_itself(node):
                self._name(node)

    def _name(self, node: Type) -> None:
        stem = node.name if node.name and _is_identifier(node.name) else "Type"
        name, count = stem, 1
        while name in self._names.values():
            count += 1
            name = f"{stem}_{count}"
        self._names[node] = name

    def _holds_itself(self, node: Type) -> bool:
        """Whether printing it would reach it again before a name stops the descent."""
        seen, pending = set(), node.children()
        while pending:
            child = pending.pop()
            if child not in seen and child not in self._names:
                seen.add(child)
                pending += child.children()
        return node in seen

    def definitions(self) -> str:
        return "".join(f"type {name} = {self._body(node)};\n" for node, name in self._names.items())

    def type(self, node: Type) -> str:
        return self._names.get(node) or self._body(node)

    def sequence(self, nodes: Sequence[Type]) -> str:
        return f"({', '.join(map(self.type, nodes))})"

    def function(self, node: Type) -> str:
        modes = "".join(f" {model.MODES[code]}" for code in sorted(node.modes))
        return f"{self.sequence(node.args)} -> {self.sequence(node.results)}{modes}"

    def _body(self, node: Type) -> str:
        if model.is_primitive(node):
            return str(node)
        if node.kind == model.VEC and node.inner.kind == model.NAT8:
            return "blob"
        if node.kind in (model.OPT, model.VEC):
            return f"{node} {self.type(node.inner)}"
        if node.kind == model.FUNC:
            return f"func {self.function(node)}"
        if node.kind == model.SERVICE:
            items = [f"{_quote(name)} : {self.function(f)}" for name, f in node.methods.items()]
        else:
            items = [self._field(node, field) for field in node.attributes or node.arms]
        return f"{node} {{ {'; '.join(items)} }}" if items else f"{node} {{}}"

    def _field(self, node: Type, field: int) -> str:
        child = node.fields[field]
        label = _quote(node.labels[field]) if field in node.labels else str(field)
        if node.cls is tuple:
            return self.type(child)
        if node.kind == model.VARIANT and child.kind == model.NULL:
            return label
        return f"{label} : {self.type(child)}"


def _is_identifier(name: str) -> bool:
    return name.isascii() and name.isidentifier() and name not in _RESERVED_WORDS


def _quote(name: str) -> str:
    if _is_identifier(name):
        return name
    escaped = (c if c.isprintable() and c not in '"\\' else f"\\u{{{ord(c):x}}}" for c in name)
    return f'"{"".join(escaped)}"'
