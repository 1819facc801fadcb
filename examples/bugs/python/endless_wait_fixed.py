"""Gives up after a few tries."""

from ledger import ledger_at

from cannery.cdk import Principal, update

is_approved = False


@update
async def wait(ledger: Principal) -> bool:
    for _ in range(3):
        if not is_approved:
            await ledger_at(ledger).transfer(0, None)
    return is_approved


@update
def approve() -> None:
    global is_approved
    is_approved = True
