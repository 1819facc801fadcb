//! A guard is dropped in the cleanup that follows a trap.

use candid::Principal;
use shared::{Guard, LEDGER, pay};

#[ic_cdk::init]
fn init(ledger: Principal) {
    LEDGER.set(ledger);
}

#[ic_cdk::update]
async fn withdraw(amount: u64) -> Result<(), String> {
    let _guard = Guard::take()?;
    pay(amount).await.map_err(|error| error.to_string())
}

ic_cdk::export_candid!();
