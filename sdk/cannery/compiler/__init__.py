"""Compiles a Python canister: runs its top-level code in CPython, and saves the result as Wasm."""

from cannery.compiler.canister import compile_canister

__all__ = ["compile_canister"]
