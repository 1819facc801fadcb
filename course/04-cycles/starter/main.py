from cannery.cdk import update

PRICE = 1_000_000_000


@update
def ask() -> str:
    return "Top up before you run out."
