#[ic_cdk::query]
fn greet(name: String) -> String {
    ic_cdk::println!("{name} is here");
    "Hello, world!".to_string()
}

// Publishes the Candid interface of the methods above. Keep it last.
ic_cdk::export_candid!();
