"""The cycles ledger, which holds an identity's cycles and pays for canisters with them."""

import time
from typing import Any

from cannery.errors import CanneryError
from cannery.network.client import Client
from cannery.network.reject import Reject
from cannery.project.ids import ConnectedIds, Payment, Record
from cannery_emulator.values import Principal

LEDGER = Principal("um5iw-rqaaa-aaaaq-qaaba-cai")

# The part of its interface that is used here.
_CANDID = """
type Selection = variant { Subnet : record { subnet : principal } };
type Refusal = variant {
  InsufficientFunds : record { balance : nat };
  TooOld;
  CreatedInFuture : record { ledger_time : nat64 };
  TemporarilyUnavailable;
  Duplicate : record { canister_id : opt principal };
  GenericError : record { message : text };
  FailedToCreate : record { error : text };
  FailedToWithdraw : record { rejection_reason : text };
  BadFee : record {};
  InvalidReceiver : record {};
};
service : {
  icrc1_fee : () -> (nat) query;
  icrc1_balance_of : (record { owner : principal }) -> (nat) query;
  withdraw : (record { to : principal; amount : nat }) -> (variant { Ok : nat; Err : Refusal });
  create_canister : (record {
    amount : nat;
    created_at_time : opt nat64;
    creation_args : opt record { subnet_selection : opt Selection };
  }) -> (variant { Ok : record { canister_id : principal }; Err : Refusal });
}
"""
_NO_SUCH_CANISTER = "IC0301"
# How many rounds a creation that an earlier command began is given to end.
_PATIENCE = 60


class Ledger:
    def __init__(self, net: Client, owner: Principal) -> None:
        self._net = net
        self._owner = owner
        self._ledger = net.canister(LEDGER, candid=_CANDID)

    def balance(self) -> int:
        try:
            return int(self._ledger.icrc1_balance_of({"owner": self._owner}))
        except Reject as reject:
            if reject.error_code != _NO_SUCH_CANISTER:
                raise
            raise CanneryError(f"The network has no cycles ledger at {LEDGER}.") from None

    def fee(self) -> int:
        """What it takes for each payment, on top of the amount."""
        return int(self._ledger.icrc1_fee())

    def top_up(self, canister: Principal, amount: int) -> None:
        if refusal := self._ledger.withdraw({"to": canister, "amount": amount}).get("Err"):
            raise CanneryError(f"Cannot top up {canister}. {self._explain(refusal)}")

    def create(
        self, ids: ConnectedIds, name: str, amount: int, subnet: Principal | None, flag: str = ""
    ) -> Principal:
        """Pays for one canister under `name`, however often it is interrupted and run again.

        The payment is written down before it is sent. Sent again, it is answered with the canister.
        """
        earlier = ids.payment(name)
        payment = earlier or Payment(str(self._owner), amount, time.time_ns())
        doubt = (
            f"If it was made, `cannery canister link {name} ID{flag}` names it. If not, `cannery "
            f"canister unlink {name}{flag}` lets the next deploy pay anew."
        )
        if payment.payer != str(self._owner):
            raise CanneryError(f"{payment.payer} began to pay for {name}. Deploy as them. {doubt}")
        for _ in range(_PATIENCE):
            ids.write_payment(name, payment)
            match self._pay(payment, subnet):
                case {"Ok": {"canister_id": made}} | {
                    "Err": {"Duplicate": {"canister_id": Principal() as made}}
                }:
                    ids.write(name, record := Record(made))
                    return record.id
                case {"Err": {"Duplicate": _}}:
                    self._net._pass_a_round()
                case {"Err": {"CreatedInFuture": {"ledger_time": now}}}:
                    payment = payment._replace(created_at_time=now)
                case {"Err": {"TooOld": _}} if earlier:
                    raise CanneryError(
                        f"A deploy began to pay for {name} over a day ago, and the ledger no "
                        f"longer tells how that ended. {doubt}"
                    )
                case answer:
                    ids.write(name, None)
                    raise CanneryError(f"Cannot create {name}. {self._explain(answer['Err'])}")
        raise CanneryError(
            f"The ledger has the payment for {name}, but no canister. The creation is still under "
            f"way, or it failed and was refunded. {doubt}"
        )

    def _pay(self, payment: Payment, subnet: Principal | None) -> Any:
        where = {"subnet_selection": {"Subnet": {"subnet": subnet}}} if subnet else None
        request = {"amount": payment.amount, "created_at_time": payment.created_at_time}
        return self._ledger.create_canister(request | {"creation_args": where})

    def _explain(self, refusal: dict[str, Any]) -> str:
        match refusal:
            case {"InsufficientFunds": {"balance": balance}}:
                return f"{self._owner} has only {balance:,} cycles on the ledger."
            case {"TooOld": _}:
                return "This machine's clock is over a day behind the network's."
            case {"FailedToCreate": {"error": why}} | {
                "FailedToWithdraw": {"rejection_reason": why}
            }:
                return f"The ledger tried, and refunds what is left after its fees: {why}"
            case {"GenericError": {"message": why}}:
                return f"The ledger says: {why}"
        return f"The ledger answers {next(iter(refusal))}."
