//! What the vaults have in common.

use std::cell::Cell;

use candid::Principal;
use ic_cdk::call::{Call, CallFailed};

thread_local! {
    pub static LEDGER: Cell<Principal> = const { Cell::new(Principal::anonymous()) };
    pub static BALANCE: Cell<u64> = const { Cell::new(100) };
    pub static BUSY: Cell<bool> = const { Cell::new(false) };
}

pub fn check_funds(amount: u64) -> Result<(), String> {
    (amount <= BALANCE.get()).then_some(()).ok_or("insufficient funds".into())
}

pub async fn pay(amount: u64) -> Result<(), CallFailed> {
    Call::bounded_wait(LEDGER.get(), "transfer").with_arg(amount).await.map(drop)
}

/// Holds `BUSY` until it is dropped, which the CDK also does after a trap.
pub struct Guard(());

impl Guard {
    pub fn take() -> Result<Self, String> {
        if BUSY.replace(true) { Err("busy".into()) } else { Ok(Self(())) }
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        BUSY.set(false);
    }
}
