use std::cell::Cell;

const MINUTE_NS: u64 = 60_000_000_000;

thread_local! {
    static COUNT: Cell<u64> = const { Cell::new(0) };
    static DUE: Cell<u64> = const { Cell::new(0) };
}

fn ring() {
    COUNT.set(COUNT.get() + 1);
}

#[ic_cdk::heartbeat]
fn watch_the_clock() {
    let now = ic_cdk::api::time();
    if now >= DUE.get() {
        if DUE.get() != 0 {
            ring();
        }
        DUE.set(now + MINUTE_NS);
    }
}

#[ic_cdk::query]
fn rings() -> u64 {
    COUNT.get()
}

ic_cdk::export_candid!();
