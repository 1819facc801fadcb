from cannery.cdk import CallError, Err, Ok, call, env_var, nat64, query, update

coins = 100


async def pay(amount: int) -> None:
    await call(env_var("PUBLIC_CANISTER_ID:ledger"), "pay", amount, takes=[nat64])


@update
async def withdraw(amount: nat64) -> Ok[nat64] | Err[str]:
    """Replies with the amount that was paid."""
    global coins
    if amount > coins:
        return Err("There is not that much in the vault.")
    coins -= amount  # before the await, so that the next withdrawal sees it
    try:
        await pay(amount)
    except CallError as error:
        coins += amount
        return Err(error.message)
    return Ok(amount)


@query
def balance() -> nat64:
    return coins
