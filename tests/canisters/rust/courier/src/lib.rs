//! An everyday canister: the CDK's own calls, futures and timers, and nothing below them.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use candid::Principal;
use ic_cdk::call::Call;
use ic_cdk::{query, update};

thread_local! {
    static PARCELS: Cell<u64> = const { Cell::new(0) };
    static RECEIPTS: RefCell<Vec<(u64, u64)>> = const { RefCell::new(Vec::new()) };
}

/// Replies with the parcel's number.
#[update]
fn receive() -> u64 {
    PARCELS.set(PARCELS.get() + 1);
    PARCELS.get()
}

#[query]
fn parcels() -> u64 {
    PARCELS.get()
}

/// The time and the number of each parcel that a timer delivered.
#[query]
fn receipts() -> Vec<(u64, u64)> {
    RECEIPTS.with_borrow(Vec::clone)
}

#[update]
async fn send(to: Principal) -> Result<u64, String> {
    let reply = Call::unbounded_wait(to, "receive").await.map_err(|error| error.to_string())?;
    reply.candid().map_err(|error| error.to_string())
}

#[update]
async fn send_many(to: Principal, count: u32) -> Vec<Result<u64, String>> {
    futures_util::future::join_all((0..count).map(|_| send(to))).await
}

#[update]
fn send_after(seconds: u64, to: Principal) {
    ic_cdk_timers::set_timer(Duration::from_secs(seconds), deliver(to));
}

#[update]
fn send_every(seconds: u64, to: Principal) {
    ic_cdk_timers::set_timer_interval(Duration::from_secs(seconds), move || deliver(to));
}

async fn deliver(to: Principal) {
    let number = send(to).await.expect("the parcel was lost");
    RECEIPTS.with_borrow_mut(|receipts| receipts.push((ic_cdk::api::time(), number)));
}

ic_cdk::export_candid!();
