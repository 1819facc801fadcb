"""From a canister's entry in `icp.yaml` to its finished Wasm module."""

from cannery.build.canister import build_canister

__all__ = ["build_canister"]
