//! Checks, waits, and only then debits. A second withdrawal passes the same check meanwhile.

use candid::Principal;
use shared::{BALANCE, LEDGER, check_funds, pay};

#[ic_cdk::init]
fn init(ledger: Principal) {
    LEDGER.set(ledger);
}

#[ic_cdk::update]
async fn withdraw(amount: u64) -> Result<(), String> {
    check_funds(amount)?;
    pay(amount).await.map_err(|error| error.to_string())?;
    BALANCE.set(BALANCE.get().saturating_sub(amount));
    Ok(())
}

ic_cdk::export_candid!();
