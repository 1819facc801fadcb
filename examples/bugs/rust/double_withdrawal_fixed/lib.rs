//! Debits before it waits, and credits again only if the transfer cannot have been made.

use candid::Principal;
use ic_cdk::call::CallErrorExt;
use shared::{BALANCE, LEDGER, check_funds, pay};

#[ic_cdk::init]
fn init(ledger: Principal) {
    LEDGER.set(ledger);
}

#[ic_cdk::update]
async fn withdraw(amount: u64) -> Result<(), String> {
    check_funds(amount)?;
    BALANCE.set(BALANCE.get() - amount);
    pay(amount).await.map_err(|error| {
        if error.is_clean_reject() {
            BALANCE.set(BALANCE.get() + amount);
        }
        error.to_string()
    })
}

ic_cdk::export_candid!();
