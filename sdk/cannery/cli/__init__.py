"""The `cannery` command.

Listing the commands imports all their modules, and `cannery call` has to start quickly. So a
module imports what is slow (pydantic, YAML, rich, wasmtime) inside the command that needs it.
"""

from cannery.cli.entry import main

__all__ = ["main"]
