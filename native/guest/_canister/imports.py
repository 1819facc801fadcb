"""Brings modules into the canister as they are imported, and notes what the project imports."""

import ast
import marshal
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import FileFinder, ModuleSpec, PathFinder, SourceFileLoader
from types import CodeType, ModuleType
from typing import NamedTuple

import _compiler
import _ic0

PROJECT = "/app/"
_HOT = PROJECT, "/python/packages/cannery/", "/python/packages/cannery_emulator/"
# These can be imported, as libraries often do, but not used.
_UNUSABLE = {"_thread", "threading", "socket", "subprocess"}


class RefusedImport(Exception):
    """Its arguments are the reason, the module's name, the file and the line."""


class Deferred(NamedTuple):
    """An import inside a function."""

    statement: CodeType
    package: str
    is_optional: bool


deferred: list[Deferred] = []
watchers: list[Callable[[CodeType], None]] = []
"""Each is given a module's code before it runs."""


@contextmanager
def packing_densely(on: bool) -> Iterator[None]:
    """Whether new objects go among those that most messages use. `dense.c` says why."""
    was_on = _compiler.pack_densely(on)
    try:
        yield
    finally:
        _compiler.pack_densely(was_on)


class Loader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        with packing_densely(False):
            code = self.get_code(self.name)
            if not self.path.startswith(_HOT):
                exec(code, vars(module))
                return
            marshalled = marshal.dumps(code)
            del code
        with packing_densely(True):
            exec(_watched(marshal.loads(marshalled)), vars(module))


class ProjectLoader(Loader):
    """Names files as the project does, wherever its folder was."""

    def source_to_code(self, data: bytes, path: str) -> CodeType:
        filename = path.removeprefix(PROJECT)
        if _ic0.is_running():
            return _watched(compile(data, filename, "exec", dont_inherit=True))
        try:
            tree = ast.parse(data, filename)
        except SyntaxError as error:
            error.filename = filename  # which it lacks for a null byte
            raise
        package = self.name if self.is_package(self.name) else self.name.rpartition(".")[0]
        for node, is_deferred, is_optional in _imports(tree):
            if not is_optional:
                _check(node, filename)
            if is_deferred:
                statement = compile(ast.Module([node], []), filename, "exec")
                deferred.append(Deferred(statement, package, is_optional))
        return compile(tree, filename, "exec", dont_inherit=True)


class Bundler:
    """The last finder: asks the compiler for a module that the canister does not have yet."""

    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None, target: object = None
    ) -> ModuleSpec | None:
        if name in sys.stdlib_module_names or not _compiler.bundle(name):
            return None
        return PathFinder.find_spec(name, path)


def install() -> None:
    sys.meta_path.append(Bundler)
    sys.path_hooks[:] = [_finder]
    sys.path_importer_cache.clear()
    sys.path.insert(1, PROJECT.rstrip("/"))  # after the standard library


def finish() -> None:
    """A running canister loads modules as Python does, so that warnings name the importer."""
    del Loader.exec_module


def import_deferred() -> None:
    """Runs the imports inside the project's functions, so that their modules are bundled."""
    while deferred:
        statement, package, is_optional = deferred.pop(0)
        try:
            exec(statement, {"__package__": package})
        except ImportError:
            if not is_optional:
                raise


def _watched(code: CodeType) -> CodeType:
    for watcher in watchers:
        watcher(code)
    return code


def _finder(folder: str) -> FileFinder:
    loader = ProjectLoader if f"{folder}/".startswith(PROJECT) else Loader
    return FileFinder(folder, (loader, [".py"]))


def _imports(
    parent: ast.AST, is_deferred: bool = False, is_optional: bool = False
) -> Iterator[tuple[ast.Import | ast.ImportFrom, bool, bool]]:
    """Each import, whether it is in a function, and whether it is under an `if` or a `try`."""
    is_deferred |= isinstance(parent, ast.FunctionDef | ast.AsyncFunctionDef)
    is_optional |= isinstance(parent, ast.If | ast.Try)
    for node in ast.iter_child_nodes(parent):
        if isinstance(node, ast.Import | ast.ImportFrom):
            yield node, is_deferred, is_optional
        elif not isinstance(node, ast.expr):
            yield from _imports(node, is_deferred, is_optional)


def _check(node: ast.Import | ast.ImportFrom, filename: str) -> None:
    if isinstance(node, ast.Import):
        names = [alias.name for alias in node.names]
    else:
        names = [] if node.level else [node.module]
    for name in (name.partition(".")[0] for name in names):
        if name in _UNUSABLE:
            raise RefusedImport("unusable", name, filename, node.lineno)
        own = f"{name}.py"
        is_standard = name in sys.stdlib_module_names
        if is_standard and own != filename and os.access(PROJECT + own, os.F_OK):
            raise RefusedImport("shadowed", name, filename, node.lineno)
