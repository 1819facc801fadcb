//! The arithmetic, which takes far fewer instructions in Rust.

/// The prime factors of `number`, smallest first.
#[ic_cdk::query]
fn factorize(number: u64) -> Result<Vec<u64>, String> {
    if number < 2 {
        return Err(format!("{number} has no prime factors"));
    }
    let (mut factors, mut rest, mut divisor) = (Vec::new(), number, 2);
    while divisor <= rest / divisor {
        if rest.is_multiple_of(divisor) {
            factors.push(divisor);
            rest /= divisor;
        } else {
            divisor += 1;
        }
    }
    factors.push(rest);
    Ok(factors)
}

ic_cdk::export_candid!();
