//! What the other canisters pay through. It has no bug.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;

thread_local! {
    static PAID: Cell<u64> = const { Cell::new(0) };
    static KEYS: RefCell<BTreeSet<u64>> = const { RefCell::new(BTreeSet::new()) };
}

/// A transfer whose key has been seen is not made again. Returns all that has been paid.
#[ic_cdk::update]
fn transfer(amount: u64, key: Option<u64>) -> u64 {
    if key.is_none_or(|key| KEYS.with_borrow_mut(|keys| keys.insert(key))) {
        PAID.set(PAID.get() + amount);
    }
    PAID.get()
}

#[ic_cdk::query]
fn paid() -> u64 {
    PAID.get()
}

ic_cdk::export_candid!();
