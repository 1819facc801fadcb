"""A lesson's Markdown as a tree of `[tag, attributes, children]`, since the page takes no HTML."""

import shlex
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

Json = dict[str, Any]

_PARSER = MarkdownIt("commonmark", {"html": False}).enable("table")


def tree(text: str) -> list[Any]:
    return _children(SyntaxTreeNode(_PARSER.parse(text)))


def _children(parent: SyntaxTreeNode) -> list[Any]:
    return [it for node in parent.children for it in _convert(node)]


def _convert(node: SyntaxTreeNode) -> list[Any]:
    match node.type:
        case "text":
            return [node.content]
        case "softbreak":
            return [" "]
        case "code_inline":
            return [["code", {}, [node.content]]]
        case "fence" if node.info.strip() == "sh":
            lines = [{"text": it, "action": action(it)} for it in node.content.splitlines()]
            return [["commands", {"lines": lines}, []]]
        case "fence" | "code_block":
            return [["listing", {"language": node.info.strip(), "code": node.content.rstrip()}, []]]
        case "link" if str(node.attrs["href"]).startswith(("http://", "https://")):
            return [["a", {"href": node.attrs["href"], "target": "_blank"}, _children(node)]]
        case "inline" | "link" | "image":
            return _children(node)
        case "paragraph" if node.hidden:  # in a tight list
            return _children(node)
    return [[node.tag, {"start": node.attrs.get("start")}, _children(node)]]


def action(command: str) -> Json | None:
    """What the page does in place of that command, if it can."""
    try:
        words = [it for it in shlex.split(command, comments=True) if it != "--trace"]
    except ValueError:
        return None
    if is_anonymous := words[-2:] == ["--identity", "anonymous"]:
        del words[-2:]
    match words:
        case ["cannery", "deploy"] | ["cannery", "deploy", "--mode", "upgrade"]:
            return {"kind": "deploy", "reinstall": False}
        case ["cannery", "deploy", "--mode", "reinstall"]:
            return {"kind": "deploy", "reinstall": True}
        case ["cannery", "workshop", "test"]:
            return {"kind": "check"}
        case ["cannery", "call", name, method, *rest] if len(rest) < 2:
            arguments = rest[0] if rest else "()"
            call = {"name": name, "method": method, "arguments": arguments}
            if not arguments.startswith("-"):
                return {"kind": "call", **call, "anonymous": is_anonymous}
    return None
