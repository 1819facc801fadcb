//! A key-value store.

use std::cell::RefCell;

use ic_stable_structures::{DefaultMemoryImpl, StableBTreeMap};

thread_local! {
    // An upgrade wipes the heap and keeps stable memory, so the data lives there. This map takes
    // all of it: to add a second structure, give each its own part with a `MemoryManager`.
    static STORE: RefCell<StableBTreeMap<String, u64, DefaultMemoryImpl>> =
        RefCell::new(StableBTreeMap::init(DefaultMemoryImpl::default()));
}

#[ic_cdk::update]
fn insert(key: String, value: u64) {
    STORE.with_borrow_mut(|store| store.insert(key, value));
}

#[ic_cdk::query]
fn lookup(key: String) -> Option<u64> {
    STORE.with_borrow(|store| store.get(&key))
}

// Lets the build read the Candid interface of the methods above. Keep it last.
ic_cdk::export_candid!();
