"""From a canister's entry in `icp.yaml` to its finished Wasm module, which `canister` makes.

`cannery compile` imports parts of this package, and must not wait for pydantic with them.
"""
