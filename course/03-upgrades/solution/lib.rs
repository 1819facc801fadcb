use std::cell::RefCell;

use ic_stable_structures::{DefaultMemoryImpl, StableBTreeMap};

thread_local! {
    static BOOK: RefCell<StableBTreeMap<u64, String, DefaultMemoryImpl>> =
        RefCell::new(StableBTreeMap::init(DefaultMemoryImpl::default()));
}

#[ic_cdk::update]
fn sign(message: String) {
    BOOK.with_borrow_mut(|book| book.insert(book.len(), message));
}

#[ic_cdk::query]
fn entries() -> Vec<String> {
    BOOK.with_borrow(|book| book.values().collect())
}

ic_cdk::export_candid!();
