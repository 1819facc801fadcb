"""Polls until it is approved. While it is stopping, no approval can reach it."""

from ledger import ledger_at

from cannery.cdk import Principal, update

is_approved = False


@update
async def wait(ledger: Principal) -> bool:
    while not is_approved:
        await ledger_at(ledger).transfer(0, None)
    return True


@update
def approve() -> None:
    global is_approved
    is_approved = True
