from cannery.cdk import Err, Ok, Principal, env_var, nat64, update


def warehouse() -> Principal:
    return Principal(env_var("PUBLIC_CANISTER_ID:warehouse"))


@update
async def buy(item: str) -> Ok[nat64] | Err[str]:
    """Replies with how many are left."""
    return Ok(99)
