"""Says why a canister's code did not build: where, what, and the way out."""

import sys
from dataclasses import dataclass
from importlib.util import decode_source
from pathlib import Path

from cannery.compiler.bundle import Bundle, is_inside
from cannery.compiler.runtime import FUEL
from cannery.compiler.sources import PYTHON_VERSION
from cannery.errors import BuildError
from cannery.files import shown

_MOVE_IT = (
    "Top-level code runs once, while the canister is built. "
    "Move this into a method, or into an `@init` or `@post_upgrade` function."
)
_NO_THREADS = "A canister has one thread. Use `async` methods, `gather` and timers instead."
_NO_NETWORK = "A canister has no sockets. Use the management canister's `http_request` instead."
_ABSENT = {
    **dict.fromkeys(("threading", "_thread", "multiprocessing"), _NO_THREADS),
    **dict.fromkeys(("ssl", "socket"), _NO_NETWORK),
    **dict.fromkeys(("bz2", "lzma"), "Use `zlib` or `gzip` instead."),
    **dict.fromkeys(("sqlite3", "dbm"), "Keep the data in a `StableDict` instead."),
    "subprocess": "A canister cannot start programs. Call another canister instead.",
}


@dataclass(frozen=True)
class Failure:
    """As `native/guest/_canister/build.py` reports it."""

    kind: str
    detail: str
    filename: str | None
    line: int | None


def explain(failure: Failure, main: Path, bundle: Bundle) -> BuildError:
    name = failure.filename or main.name
    file = main.parent / name
    place = name if name.startswith(("/", "<")) else shown(file)
    if failure.line:
        place += f":{failure.line}"
    reason, lines = _reason(failure, bundle), []
    if failure.kind != "raised" and is_inside(name) and file.is_file():
        try:
            lines = decode_source(file.read_bytes()).split("\n")
        except (LookupError, SyntaxError, ValueError):
            if failure.kind == "syntax":
                reason = f"SyntaxError: {failure.detail}. Save the file as UTF-8."
    if failure.line and failure.line <= len(lines):
        reason += f"\n    {lines[failure.line - 1].strip()}"
    return BuildError(f"{place}: {reason}")


def _reason(failure: Failure, bundle: Bundle) -> str:
    detail = failure.detail
    match failure.kind:
        case "definition":
            return detail
        case "syntax":
            return f"SyntaxError: {detail}. Correct it; canisters run Python {PYTHON_VERSION}."
        case "missing" | "unusable":
            return _why_not_importable(detail, bundle)
        case "shadowed":
            return f"`{detail}` is a standard module, so it hides {detail}.py. Rename that file."
        case "not running":
            return f"{detail} {_MOVE_IT}"
        case "endless":
            return (
                f"Top-level code was still running here after {FUEL:,} instructions. It runs "
                "while the canister is built, and has to end. For work that repeats, use a timer."
            )
        case "stopped":
            return f"Python stopped here: {detail}. Have top-level code do less."
        case _:
            return f"Top-level code, which runs while the canister is built, raised:\n{detail}"


def _why_not_importable(name: str, bundle: Bundle) -> str:
    top = name.partition(".")[0]
    for module in (top, top.removeprefix("_")):  # `ssl` fails for want of `_ssl`
        if module in _ABSENT:
            return f"`{module}` cannot work here. {_ABSENT[module]}"
    if compiled := bundle.compiled_file(name):
        return (
            f"`{name}` is a C extension ({compiled.name}), which a canister cannot load. "
            "Use a pure-Python package instead."
        )
    if top in ("cannery", "cannery_emulator"):
        return f"`{name}` is not in a canister. Import from `cannery.cdk` instead."
    if name in sys.stdlib_module_names:
        return f"A canister's Python {PYTHON_VERSION} has no `{name}`. Do without it."
    if not bundle.has_installed:
        return f"There is no module `{name}`. Use the standard library and `cannery.cdk`."
    return (
        f"There is no module `{name}`. Put it beside the canister's main file, or install its "
        "package with pip in the active environment."
    )
