pub const PRICE: u128 = 1_000_000_000;

#[ic_cdk::update]
fn ask() -> String {
    "Top up before you run out.".to_string()
}

ic_cdk::export_candid!();
