from cannery.cdk import CallError, Err, Ok, Principal, call, env_var, nat64, update


def warehouse() -> Principal:
    return Principal(env_var("PUBLIC_CANISTER_ID:warehouse"))


@update
async def buy(item: str) -> Ok[nat64] | Err[str]:
    """Replies with how many are left."""
    try:
        return Ok(await call(warehouse(), "take", item, returns=nat64, timeout=10))
    except CallError as error:
        return Err(error.message)
