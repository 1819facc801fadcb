"""Compiles a Python canister: runs its top-level code in CPython, and saves the result as Wasm.

Nothing is imported here, because `make wheel` builds the runtime before the native module exists.
"""
