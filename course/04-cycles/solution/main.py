from cannery.cdk import accept_cycles, cycles_available, trap, update

PRICE = 1_000_000_000


@update
def ask() -> str:
    if cycles_available() < PRICE:
        trap(f"Advice costs {PRICE} cycles.")
    accept_cycles(PRICE)
    return "Top up before you run out."
