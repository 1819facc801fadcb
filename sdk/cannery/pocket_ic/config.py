"""The `Network` that an instance's configuration asks for."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from cannery import CanneryError, Checkpoint, Network, Principal
from cannery.pocket_ic import wire
from cannery.pocket_ic.errors import Refusal, unsupported
from cannery.pocket_ic.topology import subnets_for
from cannery_emulator import _native
from cannery_emulator.paths import code_cache_dir
from cannery_emulator.plan import Plan

# PocketIC's: 2021-05-06T19:17:10Z.
_START_NS = 1_620_328_630 * 10**9
_END_NS = 2**64 - 3600 * 10**9
_OPTIONS = "bitcoind_addr", "dogecoind_addr", "mainnet_nns_subnet_id", "disable_ingress_validation"
_LIMITS = "function_name_length_limits", "canister_execution_rate_limiting"


def open_network(
    config: wire.InstanceConfig, saved: Path | None, on_print: Callable[[Principal, bytes], None]
) -> Network:
    """A `saved` instance keeps its own subnets and time."""
    _refuse_what_is_missing(config)
    subnets = subnets_for(config.subnet_config_set)
    start = _load(saved) if saved else _genesis(config, subnets)
    return Network(checkpoint=start, timing="instant", lag=0, on_print=on_print)


def _load(saved: Path) -> Checkpoint:
    """The client named the file, so what is wrong with it is no failure of the server's."""
    try:
        return Checkpoint.load(saved)
    except CanneryError as error:
        raise Refusal(str(error)) from None


def _genesis(config: wire.InstanceConfig, subnets: list[dict[str, Any]]) -> Checkpoint:
    """`Network` has no options for a start time, or for which subnet has which mainnet ids."""
    if not subnets:
        raise Refusal("An instance needs a subnet, or a `state_dir` that holds some.")
    asked = config.initial_time and config.initial_time.timestamp
    start_ns = asked.nanos_since_epoch if asked else _START_NS
    if start_ns < _START_NS:
        raise Refusal(
            "The initial timestamp (unix timestamp in nanoseconds) must be no earlier than "
            f"{_START_NS} (provided {start_ns})."
        )
    if start_ns > _END_NS:
        raise Refusal("The initial timestamp is too late: the IC's clock ends in the year 2554.")
    backtraces = not config.icp_config or config.icp_config.canister_backtrace != "Disabled"
    usual = Plan().genesis(seed="0", time_ns=start_ns, backtraces=backtraces, cycles_ledger=False)
    genesis = json.dumps(json.loads(usual) | {"subnets": subnets})
    return Checkpoint(_native.Network(genesis, code_cache_dir()), "")


def _refuse_what_is_missing(config: wire.InstanceConfig) -> None:
    if features := [f"`{name}`" for name, it in (config.icp_features or {}).items() if it]:
        raise unsupported(
            f"the ICP feature{'s' * (len(features) > 1)} {', '.join(features)}",
            "It has no system canisters, but you can install their modules at their mainnet ids.",
        )
    for option in _OPTIONS:
        if getattr(config, option):
            raise unsupported(f"`{option}`")
    for limit in _LIMITS:
        if getattr(config.icp_config, limit, None) == "Disabled":
            raise unsupported(f"disabling `{limit}`")
