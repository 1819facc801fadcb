//! The cycles ledger's balances, transfers and creation. It keeps no blocks, only their count.

use std::collections::BTreeMap;
use std::time::Duration;

use candid::Nat;
use cannery_protocol::{MANAGEMENT, Principal, SubnetKind, SubnetSpec, Time, encoding};
use ic_management_canister_types::CanisterIdRecord;
use serde::{Deserialize, Serialize};

use super::ledger_types::*;
use super::{Cue, Performance, Turn, default_subnets, reply};

/// What an account holds until it is first used, so that nobody needs a faucet.
const OPENING_BALANCE: u128 = 1_000_000_000_000_000_000;
const FEE: u128 = 100_000_000;
const NAME: &str = "Trillion Cycles";
const SYMBOL: &str = "TCYCLES";
const DECIMALS: u8 = 12;
const MAX_MEMO: usize = 32;
const DRIFT: Duration = Duration::from_secs(60);
/// How long a transaction is known for a duplicate.
const WINDOW: Duration = Duration::from_secs(24 * 3600 + 60);

type Holder = (Principal, Subaccount);
type Fingerprint = [u8; 32];

#[derive(Default, Serialize, Deserialize)]
pub struct Ledger {
    balances: BTreeMap<Holder, u128>,
    blocks: u64,
    recent: BTreeMap<Fingerprint, Receipt>,
    /// By block, those that wait for the management canister.
    errands: BTreeMap<u64, Errand>,
}

#[derive(Serialize, Deserialize)]
struct Receipt {
    block: u64,
    created_at: Time,
    canister: Option<Principal>,
}

#[derive(Serialize, Deserialize)]
struct Errand {
    debit: Debit,
    is_creation: bool,
}

#[derive(Serialize, Deserialize)]
struct Debit {
    from: Holder,
    amount: u128,
    /// Only a transaction that says when it was made can be a duplicate.
    stamp: Option<(Time, Fingerprint)>,
}

impl Debit {
    /// Two are the same transaction if their `purpose` is too.
    fn new(
        turn: &Turn,
        (from, amount, created_at): (Option<Subaccount>, &Nat, Option<u64>),
        purpose: impl Serialize,
    ) -> Self {
        let from = (turn.invocation.message.caller, from.unwrap_or_default());
        let amount = u128::try_from(&amount.0).unwrap_or(u128::MAX);
        let stamp = |time| {
            (Time(time), blake3::hash(&encoding::encode(&(from, amount, time, purpose))).into())
        };
        Self { from, amount, stamp: created_at.map(stamp) }
    }
}

fn holder(account: &Account) -> Holder {
    (account.owner, account.subaccount.unwrap_or_default())
}

fn check_memo(memo: Option<&[u8]>) -> Result<(), String> {
    match memo.unwrap_or_default().len() {
        0..=MAX_MEMO => Ok(()),
        _ => Err(format!("memo length exceeds the maximum of {MAX_MEMO} bytes")),
    }
}

/// An errand is answered when it is done.
fn reply_if_refused<E: candid::CandidType>(begun: Result<(), E>) -> Performance {
    begun.map_or_else(|error| reply(Err::<candid::Empty, E>(error)), |()| Ok(None))
}

impl Ledger {
    pub fn perform(&mut self, turn: &mut Turn) -> Performance {
        let method = match turn.cue {
            Cue::Method(method) => method,
            Cue::Answer(block) => return self.conclude(block, turn),
        };
        match method {
            "icrc1_name" => reply(NAME),
            "icrc1_symbol" => reply(SYMBOL),
            "icrc1_decimals" => reply(DECIMALS),
            "icrc1_fee" => reply(FEE),
            "icrc1_metadata" => reply([
                ("icrc1:decimals", Value::Nat(DECIMALS.into())),
                ("icrc1:name", Value::Text(NAME)),
                ("icrc1:symbol", Value::Text(SYMBOL)),
                ("icrc1:fee", Value::Nat(FEE.into())),
                ("icrc1:max_memo_length", Value::Nat(MAX_MEMO.into())),
            ]),
            "icrc1_minting_account" => reply(None::<Account>),
            "icrc1_supported_standards" => {
                reply([Standard { name: "ICRC-1", url: "https://github.com/dfinity/ICRC-1" }])
            }
            "icrc1_total_supply" => {
                reply(self.balances.values().copied().fold(0, u128::saturating_add))
            }
            "icrc1_balance_of" => reply(self.balance(holder(&turn.argument()?))),
            "icrc1_transfer" => {
                let transfer: Transfer = turn.argument()?;
                check_memo(transfer.memo.as_ref().map(|it| it.as_slice()))?;
                reply(self.transfer(&transfer, turn))
            }
            "deposit" => reply(self.deposit(&turn.argument()?, turn)?),
            "withdraw" => reply_if_refused(self.withdraw(&turn.argument()?, turn)),
            "create_canister" => reply_if_refused(self.create(turn.argument()?, turn)),
            _ => Err(format!("This version of Cannery lacks the cycles ledger's {method}.")),
        }
    }

    fn balance(&self, holder: Holder) -> u128 {
        self.balances.get(&holder).copied().unwrap_or(OPENING_BALANCE)
    }

    fn credit(&mut self, holder: Holder, amount: u128) {
        self.balances.insert(holder, self.balance(holder).saturating_add(amount));
    }

    fn next_block(&mut self) -> u64 {
        self.blocks += 1;
        self.blocks - 1
    }

    /// Takes the amount and the fee, and returns the block.
    fn debit(&mut self, &Debit { from, amount, stamp }: &Debit, now: Time) -> Result<u64, Refusal> {
        self.recent.retain(|_, receipt| receipt.created_at + WINDOW >= now);
        if let Some(&Receipt { block, canister, .. }) = stamp.and_then(|it| self.recent.get(&it.1))
        {
            return Err(Refusal::Duplicate { of: block.into(), canister });
        }
        let balance = self.balance(from);
        let left = balance.checked_sub(amount.saturating_add(FEE));
        let left = left.ok_or(Refusal::InsufficientFunds(balance))?;
        match stamp {
            Some((time, _)) if time + WINDOW < now => return Err(Refusal::TooOld),
            Some((time, _)) if time > now + DRIFT => return Err(Refusal::CreatedInFuture(now.0)),
            _ => {}
        }
        let block = self.next_block();
        self.balances.insert(from, left);
        let receipt = |(created_at, key)| (key, Receipt { block, created_at, canister: None });
        self.recent.extend(stamp.map(receipt));
        Ok(block)
    }

    fn transfer(&mut self, it: &Transfer, turn: &Turn) -> Result<u128, TransferError> {
        if it.to.owner == MANAGEMENT {
            let message =
                format!("Owner of the account {MANAGEMENT} cannot be part of transactions");
            return Err(TransferError::GenericError { error_code: 100_001, message });
        }
        if it.fee.as_ref().is_some_and(|fee| *fee != FEE) {
            return Err(TransferError::BadFee { expected_fee: FEE });
        }
        let (to, terms) = (holder(&it.to), (it.from_subaccount, &it.amount, it.created_at_time));
        let debit = Debit::new(turn, terms, ("transfer", to, it.fee.is_some(), &it.memo));
        let block = self.debit(&debit, turn.invocation.time)?;
        self.credit(to, debit.amount);
        Ok(block.into())
    }

    fn deposit(&mut self, it: &Deposit, turn: &mut Turn) -> Result<Deposited, String> {
        check_memo(it.memo.as_ref().map(|it| it.as_slice()))?;
        let (to, attached) = (holder(&it.to), turn.invocation.message.cycles_available);
        let amount = attached.0;
        if amount < FEE {
            return Err(format!(
                "The requested amount {amount} to be deposited is less than the cycles ledger fee: {FEE}"
            ));
        } else if amount == FEE {
            return Err(format!(
                "Cannot deposit 0 cycles (amount: {amount}, cycles ledger fee: {FEE})"
            ));
        }
        turn.changes.accepted = attached;
        self.credit(to, amount - FEE);
        Ok(Deposited { balance: self.balance(to), block_index: self.next_block().into() })
    }

    fn withdraw(&mut self, it: &Withdrawal, turn: &mut Turn) -> Result<(), WithdrawalError> {
        if let [_, .., 2] = it.to.as_slice() {
            return Err(WithdrawalError::InvalidReceiver { receiver: it.to });
        }
        if it.amount == 0u8 {
            let message = "The withdraw_from 0 cycles is not possible".into();
            return Err(WithdrawalError::GenericError { error_code: 100_002, message });
        }
        let terms = (it.from_subaccount, &it.amount, it.created_at_time);
        let debit = Debit::new(turn, terms, ("withdrawal", it.to));
        let block = self.debit(&debit, turn.invocation.time)?;
        let receiver = CanisterIdRecord { canister_id: it.to };
        turn.call_management("deposit_cycles", receiver, debit.amount, block);
        self.errands.insert(block, Errand { debit, is_creation: false });
        Ok(())
    }

    fn create(&mut self, it: Creation, turn: &mut Turn) -> Result<(), CreationError> {
        let terms = (it.from_subaccount, &it.amount, it.created_at_time);
        let debit = Debit::new(turn, terms, "creation");
        let block = self.debit(&debit, turn.invocation.time)?;
        let CreationArgs { settings, subnet_selection } = it.creation_args.unwrap_or_default();
        let subnet = select(subnet_selection, &turn.invocation.subnet)
            .map_err(|error| self.fail_creation(&debit, block, error))?;
        let mut settings = settings.unwrap_or_default();
        settings.controllers.get_or_insert(vec![debit.from.0]);
        let creation = PlacedCreation { settings: Some(settings), subnet };
        turn.call_management("create_canister", creation, debit.amount, block);
        self.errands.insert(block, Errand { debit, is_creation: true });
        Ok(())
    }

    fn conclude(&mut self, block: u64, turn: &Turn) -> Performance {
        let Errand { debit, is_creation } = self.errands.remove(&block).ok_or("No such call.")?;
        let reject = turn.invocation.message.input.clone().and_then(Result::err);
        match (is_creation, reject) {
            (true, None) => {
                let CanisterIdRecord { canister_id } = turn.argument()?;
                if let Some(receipt) = debit.stamp.and_then(|it| self.recent.get_mut(&it.1)) {
                    receipt.canister = Some(canister_id);
                }
                reply(Ok::<_, CreationError>(Created { block_id: block.into(), canister_id }))
            }
            (true, Some(reject)) => {
                reply(Err::<Created, _>(self.fail_creation(&debit, block, reject.message)))
            }
            (false, None) => reply(Ok::<_, WithdrawalError>(u128::from(block))),
            (false, Some(reject)) => reply(Err::<u128, _>(WithdrawalError::FailedToWithdraw {
                fee_block: self.refund(&debit),
                rejection_code: reject.code().into(),
                rejection_reason: reject.message,
            })),
        }
    }

    fn fail_creation(&mut self, debit: &Debit, block: u64, error: String) -> CreationError {
        let (fee_block, refund_block) = (Some(block.into()), self.refund(debit));
        CreationError::FailedToCreate { fee_block, refund_block, error }
    }

    /// It costs a second fee. Returns its block, if anything is left to give back.
    fn refund(&mut self, debit: &Debit) -> Option<u128> {
        self.credit(debit.from, debit.amount.checked_sub(FEE).filter(|&left| left > 0)?);
        Some(self.next_block().into())
    }
}

fn select(selection: Option<Selection>, spec: &SubnetSpec) -> Result<Principal, String> {
    let mut peers = spec.peers.iter();
    match selection {
        Some(Selection::Subnet { subnet }) => {
            let found = peers.any(|peer| peer.id == subnet).then_some(subnet);
            found.ok_or_else(|| format!("There is no subnet {subnet} on this network."))
        }
        Some(Selection::Filter { subnet_type: Some(kind) }) => {
            let found =
                peers.find(|peer| peer.kind == SubnetKind::Fiduciary && kind == "fiduciary");
            found.map(|peer| peer.id).ok_or_else(|| format!("No subnet is of the type {kind}."))
        }
        _ => Ok(default_subnets(spec)[0]),
    }
}
