//! The flag is committed at the `await`. A trap after it undoes the line that clears it.

use candid::Principal;
use shared::{BUSY, LEDGER, pay};

#[ic_cdk::init]
fn init(ledger: Principal) {
    LEDGER.set(ledger);
}

#[ic_cdk::update]
async fn withdraw(amount: u64) -> Result<(), String> {
    if BUSY.replace(true) {
        return Err("busy".into());
    }
    let paid = pay(amount).await;
    BUSY.set(false);
    paid.map_err(|error| error.to_string())
}

ic_cdk::export_candid!();
