//! `add(a, b)`.

use flow::{Call, Value};

flow::procedure!(add);

fn add(call: Call) -> Value {
    let [a, b] = call.arguments().map(Value::number);
    flow::number(a.checked_add(b).expect("the sum fits in 64 bits"))
}
