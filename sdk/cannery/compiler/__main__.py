"""Builds the Python runtime if need be and prints its folder, for `make wheel` to pack."""

from cannery.compiler.runtime import ensure_runtime

print(ensure_runtime())
