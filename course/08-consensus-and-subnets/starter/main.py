from cannery.cdk import Principal, call, env_var, nat64, update


def catalog() -> Principal:
    return Principal(env_var("PUBLIC_CANISTER_ID:catalog"))


@update
async def total(items: list[str]) -> nat64:
    amount = 0
    for item in items:
        amount += await call(catalog(), "price", item, returns=nat64, timeout=60)
    return amount
