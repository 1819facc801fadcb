"""An SDK and a local emulator for Internet Computer canisters."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cannery.errors import (
        BuildError,
        CandidError,
        CanneryError,
        Halted,
        JobError,
        ProjectError,
        UsageError,
    )
    from cannery.identity import Identity
    from cannery.network.bill import Bill
    from cannery.network.call import Call
    from cannery.network.checkpoint import Checkpoint
    from cannery.network.client import LogRecord
    from cannery.network.handle import Canister
    from cannery.network.local import Network
    from cannery.network.manual import Message
    from cannery.network.outcalls import HttpFailure, HttpResponse, Outcall
    from cannery.network.projection import Projection
    from cannery.network.queries import QueryStats
    from cannery.network.reject import Reject
    from cannery.network.remote import Connection, connect
    from cannery.network.subnets import Subnet
    from cannery.network.trace import Trace
    from cannery.profiles.profile import Profile
    from cannery_emulator.values import Principal, RejectCode, Some

__all__ = [
    "Bill",
    "BuildError",
    "Call",
    "CandidError",
    "Canister",
    "CanneryError",
    "Checkpoint",
    "Connection",
    "Halted",
    "HttpFailure",
    "HttpResponse",
    "Identity",
    "JobError",
    "LogRecord",
    "Message",
    "Network",
    "Outcall",
    "Principal",
    "Profile",
    "ProjectError",
    "Projection",
    "QueryStats",
    "Reject",
    "RejectCode",
    "Some",
    "Subnet",
    "Trace",
    "UsageError",
    "connect",
]

# Each is imported when it is first used, so that a command loads only what it needs.
_HOMES = {
    "cannery.errors": (
        "BuildError",
        "CandidError",
        "CanneryError",
        "Halted",
        "JobError",
        "ProjectError",
        "UsageError",
    ),
    "cannery.identity": ("Identity",),
    "cannery.network.bill": ("Bill",),
    "cannery.network.call": ("Call",),
    "cannery.network.checkpoint": ("Checkpoint",),
    "cannery.network.client": ("LogRecord",),
    "cannery.network.handle": ("Canister",),
    "cannery.network.local": ("Network",),
    "cannery.network.manual": ("Message",),
    "cannery.network.outcalls": ("HttpFailure", "HttpResponse", "Outcall"),
    "cannery.network.projection": ("Projection",),
    "cannery.network.queries": ("QueryStats",),
    "cannery.network.reject": ("Reject",),
    "cannery.network.remote": ("Connection", "connect"),
    "cannery.network.subnets": ("Subnet",),
    "cannery.network.trace": ("Trace",),
    "cannery.profiles.profile": ("Profile",),
    "cannery_emulator.values": ("Principal", "RejectCode", "Some"),
}

if not TYPE_CHECKING:

    def __getattr__(name):
        for home, names in _HOMES.items():
            if name in names:
                globals()[name] = value = getattr(import_module(home), name)
                return value
        raise AttributeError(f"module 'cannery' has no attribute {name!r}")

    def __dir__():
        return __all__
