"""Calls to the management canister, as a user might make them and nearly so."""

from contextlib import suppress

from cannery import CandidError, Principal
from fuzz.mutations import mangle, mutate
from support.pocket_ic import PROBE, encode

_SETTINGS = {
    "controllers": [Principal.anonymous()],
    "compute_allocation": 1,
    "memory_allocation": 1 << 20,
    "freezing_threshold": 1000,
    "reserved_cycles_limit": 10**12,
    "log_visibility": {"allowed_viewers": [Principal.anonymous()]},
    "wasm_memory_limit": 1 << 30,
    "wasm_memory_threshold": 1 << 16,
    "environment_variables": [{"name": "a", "value": "b"}],
}
_MODE = {"upgrade": {"skip_pre_upgrade": True, "wasm_memory_persistence": {"replace": None}}}
_SNAPSHOT = {
    "wasm_module_size": 8,
    "globals": [{"i32": 0}],
    "wasm_memory_size": 1 << 16,
    "stable_memory_size": 1 << 16,
    "certified_data": b"",
    "global_timer": {"active": 1},
}


def management_call(draw, canister, snapshot, is_sound=False):
    """A method and its argument."""
    of_snapshot = {"snapshot_id": snapshot}
    part = draw.choice(["wasm_module", "wasm_memory", "stable_memory"])
    calls = {
        "provisional_create_canister_with_cycles": {"amount": 10**13, "settings": _SETTINGS},
        "provisional_top_up_canister": {"amount": 10**12},
        "update_settings": {"settings": _SETTINGS},
        "install_code": {"mode": _MODE, "wasm_module": PROBE, "arg": b""},
        "upload_chunk": {"chunk": b"chunk"},
        "take_canister_snapshot": {"replace_snapshot": snapshot},
        "load_canister_snapshot": of_snapshot,
        "read_canister_snapshot_metadata": of_snapshot,
        "read_canister_snapshot_data": {**of_snapshot, "kind": {part: {"offset": 1, "size": 8}}},
        "upload_canister_snapshot_metadata": _SNAPSHOT,
        "upload_canister_snapshot_data": {
            **of_snapshot,
            "kind": {part: {"offset": 0}},
            "chunk": b"a",
        },
        draw.choice(["canister_status", "fetch_canister_logs", "stored_chunks"]): {},
        draw.choice(["stop_canister", "uninstall_code", "delete_canister"]): {},
    }
    method, fields = draw.choice(list(calls.items()))
    named = {} if "create" in method else {"canister_id": canister}
    if not is_sound and draw.random() < 0.8:
        with suppress(CandidError, TypeError):
            return method, encode(method, named | mutate(draw, fields, [2**127, 2**128, 2**200]))
    argument = encode(method, named | fields)
    return method, argument if is_sound else mangle(draw, argument)
