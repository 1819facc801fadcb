use ic_cdk::api::{msg_cycles_accept, msg_cycles_available};

pub const PRICE: u128 = 1_000_000_000;

#[ic_cdk::update]
fn ask() -> String {
    if msg_cycles_available() < PRICE {
        ic_cdk::trap(format!("Advice costs {PRICE} cycles."));
    }
    msg_cycles_accept(PRICE);
    "Top up before you run out.".to_string()
}

ic_cdk::export_candid!();
