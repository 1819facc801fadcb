"""The System API. In a canister each function is the built-in `_ic0`'s; on the host each refuses.

Blobs are whole `bytes` and cycles are `int`. While a canister is being built, a function that needs
a running one raises `NotRunning`. A call that the IC forbids in the current context traps.
"""

import sys
from typing import NoReturn


class NotRunning(RuntimeError):
    """The System API was called outside a running canister."""


def _refuse() -> NoReturn:
    name = sys._getframe(1).f_code.co_name
    raise NotRunning(f"`ic0.{name}` needs a running canister. Deploy the code and call it.")


def is_running() -> bool:
    """False on the host and at build time."""
    return False


def seed_randomness(seed: bytes, /) -> None:
    """Mixes `seed` into `os.urandom`, which refuses until then, and reseeds `random`."""
    _refuse()


def is_seeded() -> bool:
    return False


def msg_arg_data() -> bytes:
    _refuse()


def msg_caller() -> bytes:
    _refuse()


def msg_method_name() -> str:
    _refuse()


def msg_deadline() -> int:
    _refuse()


def msg_reject_code() -> int:
    _refuse()


def msg_reject_msg() -> str:
    _refuse()


def msg_reply(data: bytes, /) -> None:
    _refuse()


def msg_reject(message: str, /) -> None:
    _refuse()


def accept_message() -> None:
    _refuse()


def msg_cycles_available() -> int:
    _refuse()


def msg_cycles_refunded() -> int:
    _refuse()


def msg_cycles_accept(most: int, /) -> int:
    _refuse()


def cycles_burn(amount: int, /) -> int:
    _refuse()


def canister_self() -> bytes:
    _refuse()


def canister_cycle_balance() -> int:
    _refuse()


def canister_liquid_cycle_balance() -> int:
    _refuse()


def canister_status() -> int:
    _refuse()


def canister_version() -> int:
    _refuse()


def subnet_self() -> bytes:
    _refuse()


def call(
    callee: bytes, method: str, arg: bytes, cycles: int, timeout: int | None, env: int, /
) -> int:
    """Sends a call and returns 0, or else the reject code that says why it was not sent.

    `timeout` is in seconds, or None to wait for ever. `env`, of 32 bits, comes back to `reply` or
    `reject` in `_entry`, and to `cleanup` if that traps.
    """
    _refuse()


def stable_size() -> int:
    """In pages of 64 KiB."""
    _refuse()


def stable_grow(pages: int, /) -> int:
    """The size before, or -1 if it cannot grow."""
    _refuse()


def stable_read(offset: int, size: int, /) -> bytes:
    _refuse()


def stable_write(offset: int, data: bytes | bytearray | memoryview, /) -> None:
    _refuse()


def root_key() -> bytes:
    _refuse()


def certified_data_set(data: bytes, /) -> None:
    _refuse()


def data_certificate() -> bytes | None:
    _refuse()


def time() -> int:
    _refuse()


def global_timer_set(timestamp: int, /) -> int:
    _refuse()


def performance_counter(kind: int, /) -> int:
    _refuse()


def is_controller(principal: bytes, /) -> bool:
    _refuse()


def in_replicated_execution() -> bool:
    _refuse()


def cost_call(method_name_size: int, payload_size: int, /) -> int:
    _refuse()


def cost_create_canister() -> int:
    _refuse()


def cost_http_request(request_size: int, max_response_bytes: int, /) -> int:
    _refuse()


def cost_sign_with_ecdsa(key_name: str, curve: int, /) -> int:
    """Raises `ValueError` for an unknown key or curve, as the next two do."""
    _refuse()


def cost_sign_with_schnorr(key_name: str, algorithm: int, /) -> int:
    _refuse()


def cost_vetkd_derive_key(key_name: str, curve: int, /) -> int:
    _refuse()


def env_var_names() -> list[str]:
    _refuse()


def env_var(name: str, /) -> str | None:
    _refuse()


def debug_print(text: str, /) -> None:
    _refuse()


def trap(message: str, /) -> NoReturn:
    _refuse()


if "_ic0" in sys.builtin_module_names:
    globals().update(item for item in vars(__import__("_ic0")).items() if item[0][0] != "_")
