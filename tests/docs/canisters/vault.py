from cannery.cdk import Principal, call, caller, canister, nat, query, trap, update


@canister
class Vault:
    ledger: Principal | None
    funds: dict[Principal, nat]

    def __init__(self, ledger: Principal | None) -> None:
        """With a ledger to pay through, whoever deploys it has 100 in it."""
        self.ledger = ledger
        if ledger:
            self.deposit(100)

    @update
    def deposit(self, amount: nat) -> None:
        self.funds[caller()] = self.funds.get(caller(), 0) + amount

    @update
    async def withdraw(self, amount: nat) -> None:
        if amount > self.funds.get(caller(), 0):
            trap("no funds")
        self.deposit(-amount)
        if self.ledger:
            await call(self.ledger, "transfer", amount, takes=[nat])

    @query
    def total(self) -> nat:
        return sum(self.funds.values())
