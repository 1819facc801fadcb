use std::cell::RefCell;
use std::collections::BTreeMap;

thread_local! {
    static TALLY: RefCell<BTreeMap<String, u64>> = RefCell::default();
}

/// Replies with the option's new count.
#[ic_cdk::update]
fn vote(option: String) -> u64 {
    if option.is_empty() {
        ic_cdk::trap("Name an option.");
    }
    TALLY.with_borrow_mut(|tally| {
        let count = tally.entry(option).or_default();
        *count += 1;
        *count
    })
}

#[ic_cdk::query]
fn votes(option: String) -> u64 {
    TALLY.with_borrow(|tally| tally.get(&option).copied().unwrap_or(0))
}

ic_cdk::export_candid!();
