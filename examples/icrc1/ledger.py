"""A fungible token, to the ICRC-1 standard. Whoever installs it is the minting account."""

from dataclasses import dataclass
from hashlib import sha256

from standard import (
    Account,
    BadBurn,
    BadFee,
    CreatedInFuture,
    Duplicate,
    InsufficientFunds,
    Nat,
    Standard,
    Text,
    TooOld,
    TransferArgs,
    TransferError,
    Value,
)

from cannery.cdk import (
    Err,
    Ok,
    StableDict,
    StableList,
    caller,
    canister,
    encode,
    nat,
    nat8,
    nat64,
    query,
    reject,
    time_ns,
    update,
)

MINUTE = 60 * 10**9
TX_WINDOW = 24 * 60 * MINUTE
PERMITTED_DRIFT = 2 * MINUTE
MAX_MEMO_BYTES = 32
DEFAULT_SUBACCOUNT = bytes(32)


@dataclass(frozen=True)
class Token:
    name: str
    symbol: str
    decimals: nat8
    fee: nat


@dataclass(frozen=True)
class Transaction:
    time: nat64
    source: Account
    target: Account
    amount: nat
    fee: nat
    memo: bytes | None
    fingerprint: bytes | None


def normalized(account: Account) -> Account:
    """No subaccount and one of zeros are the same account."""
    if account.subaccount is not None and len(account.subaccount) != len(DEFAULT_SUBACCOUNT):
        reject("A subaccount has 32 bytes.")
    return Account(account.owner) if account.subaccount == DEFAULT_SUBACCOUNT else account


@canister
class Ledger:
    token: Token
    minter: Account
    supply: nat = 0
    balances: StableDict[Account, nat]
    log: StableList[Transaction]
    recent: StableDict[bytes, nat]  # a fingerprint, and its transaction's index in the log
    forgotten: nat = 0  # no transaction before this index is in `recent`

    def __init__(self, token: Token) -> None:
        self.token = token
        self.minter = Account(caller())

    @query
    def icrc1_name(self) -> str:
        return self.token.name

    @query
    def icrc1_symbol(self) -> str:
        return self.token.symbol

    @query
    def icrc1_decimals(self) -> nat8:
        return self.token.decimals

    @query
    def icrc1_fee(self) -> nat:
        return self.token.fee

    @query
    def icrc1_metadata(self) -> list[tuple[str, Value]]:
        return [
            ("icrc1:name", Text(self.token.name)),
            ("icrc1:symbol", Text(self.token.symbol)),
            ("icrc1:decimals", Nat(self.token.decimals)),
            ("icrc1:fee", Nat(self.token.fee)),
            ("icrc1:max_memo_length", Nat(MAX_MEMO_BYTES)),
        ]

    @query
    def icrc1_total_supply(self) -> nat:
        return self.supply

    @query
    def icrc1_minting_account(self) -> Account | None:
        return self.minter

    @query
    def icrc1_balance_of(self, account: Account) -> nat:
        return self.balances.get(normalized(account), 0)

    @query
    def icrc1_supported_standards(self) -> list[Standard]:
        return [Standard("ICRC-1", "https://github.com/dfinity/ICRC-1")]

    @update
    def icrc1_transfer(self, args: TransferArgs) -> Ok[nat] | Err[TransferError]:
        transaction = self.draft(args)
        error = self.check_novelty(args, transaction) or self.check_amounts(args, transaction)
        if error:
            return Err(error)
        self.forget_expired()
        return Ok(self.apply(transaction))

    def draft(self, args: TransferArgs) -> Transaction:
        source, target = normalized(Account(caller(), args.from_subaccount)), normalized(args.to)
        if args.memo and len(args.memo) > MAX_MEMO_BYTES:
            reject(f"A memo has at most {MAX_MEMO_BYTES} bytes.")
        if source == target == self.minter:
            reject("The minting account cannot pay itself.")
        fee = 0 if self.minter in (source, target) else self.token.fee
        is_dated = args.created_at_time is not None
        fingerprint = sha256(encode(caller(), args)).digest() if is_dated else None
        return Transaction(time_ns(), source, target, args.amount, fee, args.memo, fingerprint)

    def check_novelty(self, args: TransferArgs, draft: Transaction) -> TransferError | None:
        if args.created_at_time is None or draft.fingerprint is None:
            return None
        if args.created_at_time < draft.time - TX_WINDOW - PERMITTED_DRIFT:
            return TooOld()
        if args.created_at_time > draft.time + PERMITTED_DRIFT:
            return CreatedInFuture(draft.time)
        earlier = self.recent.get(draft.fingerprint)
        return None if earlier is None else Duplicate(earlier)

    def check_amounts(self, args: TransferArgs, draft: Transaction) -> TransferError | None:
        if args.fee not in (None, draft.fee):
            return BadFee(draft.fee)
        # A burn is free, so without a least amount it would be a free way to fill the log.
        if draft.target == self.minter and draft.amount < self.token.fee:
            return BadBurn(self.token.fee)
        balance = self.balances.get(draft.source, 0)
        if draft.source != self.minter and balance < draft.amount + draft.fee:
            return InsufficientFunds(balance)
        return None

    def apply(self, transaction: Transaction) -> int:
        self.credit(transaction.source, -transaction.amount - transaction.fee)
        self.credit(transaction.target, transaction.amount)
        index = len(self.log)
        self.log.append(transaction)
        if transaction.fingerprint:
            self.recent[transaction.fingerprint] = index
        return index

    def credit(self, account: Account, amount: int) -> None:
        """The minting account has no balance: what leaves it is new, and what enters is gone."""
        if account == self.minter:
            return
        self.supply += amount
        if balance := self.balances.get(account, 0) + amount:
            self.balances[account] = balance
        else:
            self.balances.pop(account, None)

    def forget_expired(self) -> None:
        """Two for each transfer, which keeps up without making any one of them slow."""
        horizon = time_ns() - TX_WINDOW - 2 * PERMITTED_DRIFT
        for index in range(self.forgotten, min(self.forgotten + 2, len(self.log))):
            oldest = self.log[index]
            if oldest.time >= horizon:
                return
            if oldest.fingerprint:
                del self.recent[oldest.fingerprint]
            self.forgotten = index + 1
