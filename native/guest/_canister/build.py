"""Imports the user's code, and tells the compiler its interface or what went wrong."""

import errno
import gc
import importlib
import importlib.util
import linecache
import sys
import traceback
from types import ModuleType

import _compiler
import _ic0

from _canister import imports
from cannery.cdk import _entry, _system

_HIDDEN = "<frozen importlib", "/python/packages/_canister/"


def build() -> bool:
    filename = _compiler.ask("main").decode()
    watcher = None
    if folder := _compiler.ask("coverage").decode(errors="replace"):
        from cannery.cdk._lines import Watcher

        watcher = Watcher(folder, _ic0.is_running)
        imports.watchers.append(watcher.watch)
    try:
        module = _import_main(filename)
        imports.import_deferred()
        with imports.packing_densely(True):
            linked = _entry.link(module)
    except BaseException as error:  # noqa: BLE001  (even `sys.exit` is the user's mistake)
        _compiler.ask("failed", ascii(_failure(error)))
        return False
    _compiler.ask("linked", ascii(tuple(linked)))
    if watcher:
        _compiler.ask("lines", ascii(watcher.outlines()))
    return True


def survivors() -> list[object]:
    """All that is left of the build, which the collector will never look at again."""
    imports.finish()
    linecache.clearcache()
    gc.collect()
    objects = gc.get_objects()
    gc.freeze()
    return objects


def _import_main(filename: str) -> ModuleType:
    name = filename.removesuffix(".py")
    if not name.isidentifier() or name in sys.stdlib_module_names or name in sys.modules:
        name = "__canister__"
    loader = imports.ProjectLoader(name, imports.PROJECT + filename)
    module = importlib.util.module_from_spec(importlib.util.spec_from_loader(name, loader))
    sys.modules[name] = module
    loader.exec_module(module)
    return module


def _failure(error: BaseException) -> dict[str, object]:
    """The fields of the compiler's `Failure`."""
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if not frame.filename.startswith(("/", "<"))]
    place = (own[-1].filename, own[-1].lineno) if own else (None, None)
    detail = traceback.format_exception_only(error)[-1].strip()
    match error:
        case imports.RefusedImport():
            kind, detail, *place = error.args
        case _entry.DefinitionError():
            kind, detail, place = "definition", error.message, (error.filename, error.lineno)
        case SyntaxError(filename=str(filename)) if not filename.startswith("<"):
            kind, detail, place = "syntax", error.msg, (filename, error.lineno)
        case ModuleNotFoundError(name=str(name)):
            kind, detail = "missing", name
        case _system.NotRunning():
            kind, detail = "not running", str(error)
        case OSError(errno=errno.ENOTCAPABLE):
            kind, detail = "not running", "The clock needs a running canister."
        case RuntimeError() if frames[-1].name == "urandom":
            kind, detail = "not running", "Secure randomness needs a running canister."
        case RuntimeError() if "can't start new thread" in detail:
            kind, detail = "unusable", "threading"
        case _:
            shown = frames[frames.index(own[0]) :] if own else frames
            lines = traceback.format_list(it for it in shown if not it.filename.startswith(_HIDDEN))
            kind = "raised"
            detail = "".join(lines + traceback.format_exception_only(error)).rstrip()
    return {"kind": kind, "detail": detail, "filename": place[0], "line": place[1]}
