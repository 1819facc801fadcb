"""The `cannery` command.

Every command's module is imported on every run, and `cannery call` has to start quickly. So a
module imports what is slow (pydantic, YAML, rich, wasmtime) inside the command that needs it.
"""

from cannery.cli.app import main

__all__ = ["main"]
