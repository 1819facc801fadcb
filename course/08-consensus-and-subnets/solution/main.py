from cannery.cdk import Principal, call, env_var, nat64, update


def catalog() -> Principal:
    return Principal(env_var("PUBLIC_CANISTER_ID:catalog"))


@update
async def total(items: list[str]) -> nat64:
    prices = await call(
        catalog(), "prices", items, takes=[list[str]], returns=list[nat64], timeout=60
    )
    return sum(prices)
