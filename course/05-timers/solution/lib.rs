use std::cell::Cell;
use std::time::Duration;

thread_local! {
    static COUNT: Cell<u64> = const { Cell::new(0) };
}

fn ring() {
    COUNT.set(COUNT.get() + 1);
}

#[ic_cdk::init]
fn start() {
    ic_cdk_timers::set_timer_interval(Duration::from_secs(60), || async { ring() });
}

#[ic_cdk::post_upgrade]
fn restart() {
    start();
}

#[ic_cdk::query]
fn rings() -> u64 {
    COUNT.get()
}

ic_cdk::export_candid!();
