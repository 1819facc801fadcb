"""What a running canister knows of itself and of the message at hand."""

from cannery.cdk import _system, _tasks
from cannery_emulator.values import Principal

_NO_ARGUMENTS = b"DIDL\x00\x00"
_SEED_BYTES = 32


def caller() -> Principal:
    """Who called the method, before an `await` and after. In a timer, the canister itself."""
    return Principal.from_bytes(_system.msg_caller())


def canister_id() -> Principal:
    return Principal.from_bytes(_system.canister_self())


def is_controller(principal: Principal | None = None) -> bool:
    """Whether `principal`, or else the caller, controls this canister. It can be a guard."""
    return _system.is_controller(_system.msg_caller() if principal is None else bytes(principal))


def time_ns() -> int:
    """Nanoseconds since 1970. It stands still between one `await` and the next."""
    return _system.time()


def env_var(name: str) -> str | None:
    """One of the environment variables in the canister's settings."""
    return _system.env_var(name)


def instructions() -> int:
    """How many this call has executed so far, across its `await`s."""
    return _system.performance_counter(1)


def cycles_balance() -> int:
    return _system.canister_cycle_balance()


def cycles_available() -> int:
    """What the caller attached that has not been accepted. It goes back with the reply."""
    return _system.msg_cycles_available()


def accept_cycles(most: int | None = None) -> int:
    """Takes up to `most` of the attached cycles, or all of them, and says how many it took."""
    return _system.msg_cycles_accept(cycles_available() if most is None else most)


def cycles_refunded() -> int:
    """What came back with the call that was just awaited."""
    return _system.msg_cycles_refunded()


def set_certified_data(data: bytes) -> None:
    """Has the subnet sign up to 32 bytes, usually the root of a hash tree."""
    _system.certified_data_set(data)


def data_certificate() -> bytes | None:
    """The subnet's signature over the certified data. Only a query call has one."""
    return _system.data_certificate()


async def seed_randomness() -> None:
    """Seeds `random`, `secrets`, `os.urandom` and `uuid4` from `raw_rand`, until an upgrade.

    `init` and `post_upgrade` cannot await, so there it is `set_timer(0, seed_randomness)`.
    """
    reply = await _tasks.exchange(b"", "raw_rand", _NO_ARGUMENTS, 0, None)
    _system.seed_randomness(reply[-_SEED_BYTES:])  # a lone blob ends its Candid message
