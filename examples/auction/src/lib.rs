//! An auction whose bids are backed by tokens in escrow. `auction.py` is the same in Python.

mod ledger;

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::time::Duration;

use candid::{CandidType, Nat, Principal};
use ic_cdk::api::{canister_self, msg_caller, time};
use ic_cdk::storage::{stable_restore, stable_save};
use ledger::{Account, Transfer, TransferError};
use serde::Deserialize;

const SECOND: u64 = 1_000_000_000;

#[derive(CandidType, Deserialize)]
struct Terms {
    seller: Principal,
    reserve: Nat,
    seconds: u32,
    fee: Nat,
}

#[derive(CandidType, Deserialize, Clone)]
struct Bid {
    bidder: Principal,
    amount: Nat,
}

#[derive(CandidType, Deserialize, Clone)]
struct Status {
    deadline: u64,
    best: Option<Bid>,
    is_paid: bool,
}

#[derive(CandidType)]
enum Refusal {
    Busy,
    Closed,
    Open,
    TooLow,
    Unfunded,
    Leading,
    LedgerFailed,
}

type Outcome = Result<(), Refusal>;

#[derive(CandidType, Deserialize)]
struct Auction {
    terms: Terms,
    status: Status,
}

thread_local! {
    static AUCTION: RefCell<Option<Auction>> = const { RefCell::new(None) };
    static BUSY: RefCell<BTreeSet<Principal>> = const { RefCell::new(BTreeSet::new()) };
}

fn with_auction<T>(action: impl FnOnce(&mut Auction) -> T) -> T {
    AUCTION.with_borrow_mut(|it| action(it.as_mut().expect("set on install and upgrade")))
}

/// Keeps a bidder from emptying an escrow while a bid waits to hear what it holds.
struct Turn(Principal);

impl Turn {
    fn take(bidder: Principal) -> Result<Self, Refusal> {
        let is_free = BUSY.with_borrow_mut(|busy| busy.insert(bidder));
        if is_free { Ok(Self(bidder)) } else { Err(Refusal::Busy) }
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        BUSY.with_borrow_mut(|busy| busy.remove(&self.0));
    }
}

#[ic_cdk::init]
fn init(terms: Terms) {
    let deadline = time() + u64::from(terms.seconds) * SECOND;
    start(Auction { terms, status: Status { deadline, best: None, is_paid: false } });
}

// The state has a fixed size, so saving it whole cannot outgrow an upgrade's limit.
#[ic_cdk::pre_upgrade]
fn pre_upgrade() {
    with_auction(|auction| stable_save((&*auction,))).expect("room in stable memory");
}

#[ic_cdk::post_upgrade]
fn post_upgrade() {
    let (auction,) = stable_restore().expect("what pre_upgrade saved");
    start(auction);
}

fn start(auction: Auction) {
    let left = Duration::from_nanos(auction.status.deadline.saturating_sub(time()));
    AUCTION.set(Some(auction));
    ic_cdk_timers::set_timer(left, async {
        let _ = close().await;
    });
}

#[ic_cdk::query]
fn status() -> Status {
    with_auction(|auction| auction.status.clone())
}

#[ic_cdk::query]
fn escrow(bidder: Principal) -> Account {
    let mut subaccount = [&[bidder.len()], bidder.as_slice()].concat();
    subaccount.resize(32, 0);
    Account { owner: canister_self(), subaccount: Some(subaccount) }
}

#[ic_cdk::update]
async fn bid(amount: Nat) -> Outcome {
    let bidder = msg_caller();
    let _turn = Turn::take(bidder)?;
    let funds = ledger::balance_of(escrow(bidder)).await.map_err(|_| Refusal::LedgerFailed)?;
    // Time has passed and others may have bid, so the checks come after the wait.
    with_auction(|Auction { terms, status }| {
        if time() >= status.deadline {
            return Err(Refusal::Closed);
        }
        if amount < terms.reserve || status.best.as_ref().is_some_and(|it| amount <= it.amount) {
            return Err(Refusal::TooLow);
        }
        if funds < amount.clone() + terms.fee.clone() {
            return Err(Refusal::Unfunded);
        }
        status.best = Some(Bid { bidder, amount });
        Ok(())
    })
}

#[ic_cdk::update]
async fn withdraw(amount: Nat) -> Outcome {
    let bidder = msg_caller();
    let _turn = Turn::take(bidder)?;
    let Status { best, is_paid, .. } = status();
    if !is_paid && best.is_some_and(|it| it.bidder == bidder) {
        return Err(Refusal::Leading);
    }
    pay(bidder, bidder, amount, None).await
}

#[ic_cdk::update]
async fn close() -> Outcome {
    let Status { deadline, best, is_paid } = status();
    if time() < deadline {
        return Err(Refusal::Open);
    }
    if let Some(Bid { bidder, amount }) = best.filter(|_| !is_paid) {
        // Every attempt has the same date, so the ledger carries out only one.
        pay(bidder, with_auction(|it| it.terms.seller), amount, Some(deadline)).await?;
        with_auction(|it| it.status.is_paid = true);
    }
    Ok(())
}

async fn pay(bidder: Principal, owner: Principal, amount: Nat, date: Option<u64>) -> Outcome {
    let (from_subaccount, to) = (escrow(bidder).subaccount, Account { owner, subaccount: None });
    match ledger::transfer(Transfer { from_subaccount, to, amount, created_at_time: date }).await {
        Ok(Ok(_) | Err(Some(TransferError::Duplicate { .. }))) => Ok(()),
        _ => Err(Refusal::LedgerFailed),
    }
}

ic_cdk::export_candid!();
