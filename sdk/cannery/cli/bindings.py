"""`cannery bindings`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cannery.cli.output import JsonOption, note, report
from cannery.errors import CanneryError, ProjectError, UsageError

if TYPE_CHECKING:
    from cannery.candid import Interface

_FOLDER = "bindings"
_SUFFIXES = ".did", ".wasm", ".gz", ".wat", ".py"


def bindings(
    sources: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="SOURCE",
            help="A canister's name, a .did file or a module. The default is every canister.",
        ),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FOLDER", help="Where to write. [bindings]"),
    ] = None,
    check: Annotated[
        bool, typer.Option("--check", help="Write nothing, and fail if a file is out of date.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Write typed Python for canisters, so that a type checker sees their methods."""
    from cannery.bindings.module import HEADER, write_module
    from cannery.bindings.names import module_name
    from cannery.files import shown, write_atomically

    folder = output or _default_folder()
    written, stale = {}, {}
    for name, interface in _interfaces(sources):
        path = folder / f"{module_name(name)}.py"
        if path in written:
            raise UsageError(f"Two sources would both be written to {shown(path)}. Rename one.")
        before = path.read_text(errors="replace") if path.exists() else None
        if before is not None and not before.startswith(HEADER):
            raise UsageError(f"{shown(path)} is not Cannery's to replace. Move it, or pass -o.")
        class_name, text = write_module(name, interface)
        written[path] = {"name": name, "class": class_name, "path": str(path.absolute())}
        if text != before:
            stale[path] = text

    if check and stale:
        raise CanneryError(f"Out of date: {', '.join(map(shown, stale))}. Run without --check.")
    if stale and not folder.exists():
        write_atomically(folder / "__init__.py", b"")  # or `mypy .` finds each module twice
    for path, text in stale.items():
        write_atomically(path, text.encode())
    lines = (f"{it['name']}: {it['class']} in {shown(path)}" for path, it in written.items())
    report({"bindings": list(written.values())}, "\n".join(lines), as_json=as_json)


def _default_folder() -> Path:
    from cannery.project.root import find_root

    try:
        return find_root() / _FOLDER
    except ProjectError:
        return Path(_FOLDER)


def _own_canisters() -> list[str]:
    from cannery.build.canister import triage
    from cannery.project.manifest import load_project

    project = load_project()
    names, (_, left_out) = [it.name for it in project.select(None)], triage(project)
    for name in filter(left_out.__contains__, names):
        note(left_out[name])
    return [it for it in names if it not in left_out]


def _interfaces(sources: list[str] | None) -> "list[tuple[str, Interface]]":
    from cannery import candid
    from cannery.network import modules

    found = []
    for source in dict.fromkeys(sources or _own_canisters()):
        path = Path(source)
        if is_file := path.name != source or path.suffix in _SUFFIXES:
            interface = candid.load(path) if path.suffix == ".did" else modules.load(path).interface
        else:
            note(f"Building {source}")
            interface = modules.load(source).interface
        if interface:
            found.append((path.name.partition(".")[0] if is_file else source, interface))
        elif sources:
            raise CanneryError(f"{source} carries no Candid. Name its .did file instead.")
        else:
            note(f"{source} carries no Candid, and is left out.")
    return found
