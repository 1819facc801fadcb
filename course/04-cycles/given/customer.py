"""Asks the oracle, with cycles attached."""

from cannery.cdk import CallError, call, cycles_refunded, env_var, nat, update


@update
async def consult(offer: nat) -> str:
    try:
        advice = await call(env_var("PUBLIC_CANISTER_ID:oracle"), "ask", returns=str, cycles=offer)
    except CallError:
        advice = "The oracle refused."
    return f"{advice} ({cycles_refunded():,} cycles came back.)"
