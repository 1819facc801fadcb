from cannery.cdk import Principal, call, nat, update

reserved = []


@update
async def buy(ledger: Principal, item: str, price: nat) -> nat:
    reserved.append(item)
    return await call(ledger, "charge", price, takes=[nat], returns=nat)
